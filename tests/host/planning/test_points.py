import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import sparsemote
from sparsemote.data.nodes import read_points
from sparsemote.errors import InputError
from sparsemote.live.fleet import load_fleet
from tests.support.fields import as_table, placed_field


def site(nodes, rows=100, seed=0):
    positions, values = placed_field(np.random.default_rng(seed), rows, nodes)
    readings = as_table(values.round(2))
    return readings, pd.DataFrame(positions, pd.Index(readings.columns, name="id"), ["x", "y"])


def rms(errors):
    return np.sqrt(np.nanmean(np.square(errors)))


def test_nodes_that_are_taken_away_are_told_better_than_by_inverse_distance(tmp_path):
    readings, nodes = site(40)
    away, kept = list(nodes.index[:16]), list(nodes.index[16:])
    plan = sparsemote.plan(readings[kept], nodes=nodes.loc[kept], points=nodes.loc[away], select=8, out=tmp_path)
    points, std = (pd.read_csv(tmp_path / name, index_col=0) for name in ("points.csv", "points-std.csv"))
    assert list(points.columns) == away
    assert points.index.equals(pd.read_csv(tmp_path / "estimates.csv", index_col=0).index)
    truth, weights = readings[away].to_numpy()[60:], cdist(nodes.loc[kept], nodes.loc[away]) ** -2
    assert rms(points - truth) < rms(plan.estimates.to_numpy() @ weights / weights.sum(axis=0) - truth)
    assert 0.9 < np.mean(np.abs(points - truth) < 1.96 * std) < 0.99

    checked = json.loads((tmp_path / "summary.json").read_text())["map"]
    apart = cdist(nodes.loc[kept], nodes.loc[kept])
    weights = np.where(apart < 0.15 * np.median(np.sort(apart)[:, 2]), np.inf, apart) ** -2  # not from the same site
    rival = rms(plan.estimates.to_numpy() @ weights / weights.sum(axis=0) - readings[kept].to_numpy()[60:])
    assert checked["rmse_inverse_distance"] == pytest.approx(rival)
    assert checked["rmse"] == pytest.approx(rms(points - truth), rel=0.25)
    assert any(f"inverse-distance weighting gives {rival:.3g}" in words for _, words in plan.headlines())


def test_points_share_the_nodes_projection_across_the_date_line(tmp_path):
    nodes = pd.DataFrame({"id": ["a", "b", "c"], "lat": [0, 0, 1], "lon": [179, -179, 180]})
    points = pd.DataFrame({"name": ["on b", "lost"], "Latitude": [0, 1], "Longitude": [181, 0]})
    readings = site(3, 50)[0].set_axis(nodes["id"], axis=1)
    plan = sparsemote.plan(readings, nodes=nodes, points=points, select=1, train=0, out=tmp_path)
    assert plan.points["on b"].to_numpy() == pytest.approx(plan.estimates["b"].to_numpy())
    assert [warning for warning in plan.summary["warnings"] if warning.startswith("Place 'lost' is far")]
    both = {"air": readings, "soil": readings / 2}
    plan = sparsemote.plan(both, nodes=nodes, points=points, select=1, out=tmp_path, overwrite=True)
    written = {path.stem: pd.read_csv(path)["on b"].to_numpy() for path in tmp_path.glob("points*")}
    assert written.keys() == {"points-air", "points-soil", "points-std-air", "points-std-soil"}
    assert written["points-soil"] == pytest.approx(plan.estimates["soil"]["b"].to_numpy())


@pytest.mark.parametrize(
    ("nodes", "points", "cause"),
    [
        ({"x": [0], "y": [0]}, {"lat": [1], "lon": [1]}, "placed by x and y"),
        ({"lat": [0], "lon": [0]}, {"x": [1], "y": [1]}, "placed by lat and lon"),
        ({"battery_j": [1]}, {"x": [1], "y": [1]}, "needs the nodes' positions"),
        ({"x": [0], "y": [0]}, {"x": [1, 2], "y": [1, 2]}, "each place one row"),
        ({"x": [0], "y": [0]}, {"x": [np.nan], "y": [1]}, "not a number"),
    ],
)
def test_points_that_cannot_be_placed_are_refused(nodes, points, cause):
    with pytest.raises(InputError, match=cause):
        read_points(pd.DataFrame({"id": "p", **points}), pd.DataFrame({"id": "a", **nodes}))


def test_points_need_nodes_at_two_places():
    readings, nodes = site(2, 40)
    with pytest.raises(InputError, match="pass --nodes"):
        sparsemote.plan(readings, points=nodes)
    with pytest.raises(InputError, match="two places"):
        sparsemote.plan(readings, nodes=nodes * 0, points=nodes, select=1)


def test_a_node_with_no_history_starts_from_its_place_in_plan_run_and_the_sink(tmp_path):
    readings, nodes = site(12, 80)
    nodes.loc["n0"] = nodes.loc["n1"]
    readings["n1"] += 3
    readings["n0"] = (readings["n1"] + 0.5).where(np.arange(80) >= 60)
    plan = sparsemote.plan(readings, nodes=nodes, select=4, sensor="ds18b20", out=tmp_path)
    for result in (plan, sparsemote.run(tmp_path / "scenario.toml")):
        assert result.estimates["n0"].iloc[:12].to_numpy() == pytest.approx(result.estimates["n1"].iloc[:12].to_numpy())
        read = result.selected["n0"].astype(bool) & plan.truth["n0"].notna().to_numpy()
        assert read.any()
        assert result.estimates["n0"][read].to_numpy() == pytest.approx(plan.truth["n0"][read.to_numpy()], abs=0.04)
    deployment = load_fleet(tmp_path / "scenario.toml").deployment
    core = deployment.sink_core(deployment.history, 0)
    core.select()
    assert core.observe(np.array([1]), np.array([19.0])).values[0] == pytest.approx(19)
