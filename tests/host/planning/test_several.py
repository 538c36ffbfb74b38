"""Several quantities, from the logs through `plan` to `run`. Errors are worked out here, from the files."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sparsemote
from sparsemote import InputError
from sparsemote.cli import app
from tests.support.fields import as_table, field


@pytest.fixture(scope="module")
def logs():
    rng = np.random.default_rng(5)
    warm, damp = (as_table(field(kind, rng, 150, 10)) for kind in ("daily", "plain"))
    damp.iloc[100:110, 3] = np.nan
    return {"temperature": warm.round(2), "humidity": (3 * damp + 10).round(1)}


@pytest.fixture
def files(logs, tmp_path):
    for name, table in logs.items():
        table.to_csv(tmp_path / f"{name}.csv")
    return [str(tmp_path / f"{name}.csv") for name in logs]


def table(path):
    return pd.read_csv(path, index_col=0).to_numpy()


def test_a_file_each_gives_tables_each_and_a_scenario_that_run_repeats(files, logs, tmp_path):
    out = tmp_path / "plan"
    said = CliRunner().invoke(app, ["plan", *files, "--select", "3", "--out", str(out)])
    assert said.exit_code == 0, said.output
    assert "humidity: RMSE on unread nodes" in said.output
    assert not {"estimates.csv", "std.csv", "readings.csv"} & {path.name for path in out.iterdir()}
    selected, summary = table(out / "selected.csv") == 1, json.loads((out / "summary.json").read_text())
    assert (selected.sum(axis=1) == 3).all()
    sparsemote.run(out, out=tmp_path / "run")
    for name, logged in logs.items():
        truth, estimates = logged.to_numpy()[90:], table(out / f"estimates-{name}.csv")
        assert np.array_equal(table(out / f"readings-{name}.csv"), logged, equal_nan=True)
        assert np.nanmax(np.abs(estimates - truth)[selected]) < 1e-3
        error = np.sqrt(np.nanmean(np.square(estimates - truth)[~selected]))
        assert summary["quantities"][name]["rmse_unread"] == pytest.approx(error, rel=1e-3)
        assert error < 1.25 * sparsemote.plan(logged, select=3).summary["rmse_unread"]
        for kind in ("estimates", "std"):
            assert np.allclose(table(tmp_path / "run" / f"{kind}-{name}.csv"), table(out / f"{kind}-{name}.csv"))


def test_each_keeps_its_own_guarantee_in_the_plan_and_on_the_air(files, logs, tmp_path):
    options = ["--tolerance", "Humidity=1.5", "--alarm-below", "temperature=13", "--sensor", "sht4x"]
    said = CliRunner().invoke(app, ["plan", *files, *options, "--out", str(tmp_path / "plan")])
    assert said.exit_code == 0, said.output
    assert "battery_mah" in said.output  # how to get the days, which no file has given
    ran = sparsemote.run(tmp_path / "plan")
    warm, damp = (each.to_numpy()[90:] for each in logs.values())
    assert 0.05 < (warm < 13).mean() < 0.95
    assert np.nanmax(np.abs(ran.estimates["humidity"].to_numpy() - damp)) <= 1.5
    assert np.array_equal(ran.estimates["temperature"].to_numpy() < 13 - 1e-9, warm < 13)
    assert np.array_equal(ran.reported, table(tmp_path / "plan" / "reported.csv"))
    assert ran.reported.to_numpy().mean() < 0.7


def test_a_quantity_counts_the_same_in_any_unit(logs):
    scaled = logs | {"humidity": 1024 * logs["humidity"]}
    assert sparsemote.plan(scaled, select=3).selected.equals(sparsemote.plan(logs, select=3).selected)


def test_a_target_for_one_quantity_sets_the_count(logs):
    target = 1.02 * sparsemote.plan(logs, select=6).summary["quantities"]["humidity"]["rmse_unread"]
    found = sparsemote.plan(logs, target_error={"humidity": target}).summary
    assert found["quantities"]["humidity"]["rmse_unread"] <= target
    assert 4 <= found["read_a_round"] <= 8


def test_one_set_of_loggers_is_kept_for_all(logs):
    plan = sparsemote.plan(logs, select=4, fixed=True)
    assert sorted(plan.selected.columns[plan.selected.all()]) == sorted(plan.summary["kept"])
    assert len(plan.summary["kept"]) == 4


def test_the_columns_of_one_file_are_quantities_with_their_units(logs, tmp_path):
    long = pd.concat({"T (°C)": logs["temperature"].stack(), "RH (%)": logs["humidity"].stack()}, axis=1)
    long.rename_axis(["time", "node"]).to_csv(tmp_path / "logs.csv")
    plan = sparsemote.plan(tmp_path / "logs.csv", value_column=["T", "RH*"], select=3)
    assert {name: part.summary["unit"] for name, part in plan.quantities.items()} == {"T": "°C", "RH": "%"}
    assert np.array_equal(plan.estimates["RH"], sparsemote.plan(logs, select=3).estimates["humidity"])


def test_tables_of_other_quantities_do_not_outlast_an_overwrite(files, tmp_path):
    sparsemote.plan(files, select=3, out=tmp_path / "plan")
    sparsemote.plan(files[0], select=3, out=tmp_path / "plan", overwrite=True)
    assert not list((tmp_path / "plan").glob("*-*.csv"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tolerance": {"pressure": 1}}, "--tolerance names .*pressure.* quantities are .*temperature"),
        ({"tolerance": {"humidity": -1}}, "--tolerance = -1"),
        ({"alarm_below": 5, "alarm_above": {"humidity": 4}}, "--alarm-below must be less"),
        ({"changes": {"quantities.wind.unit": "m/s"}}, "names 'wind'"),
        ({"changes": {"quantities.humidity.readings": "other.csv"}}, "plan takes no --set"),
        ({"sensor": "ds18b20"}, "humidity seems to be none of that"),
        ({"value_column": ["a", "b", "c"]}, "3 times for 2 files"),
        ({"tolerance": {"humidity": 1e-9}}, "humidity: selection.tolerance is 1e-09"),
    ],
)
def test_an_option_that_fits_no_quantity_is_refused(logs, options, words):
    with pytest.raises(InputError, match=words):
        sparsemote.plan(logs, **options)


@pytest.mark.parametrize("names", [["a", "A"], ["a", "../b"], list("abcdefghi")])
def test_names_must_suit_files(logs, names):
    with pytest.raises(InputError, match=r"same name|cannot name|1 to 8"):
        sparsemote.plan(dict.fromkeys(names, logs["humidity"]))


def test_headers_that_also_name_the_quantity_find_their_rows_in_the_nodes_file(logs):
    ids = [f"Block A / row {row} (low)" for row in range(10)]
    nodes = pd.DataFrame({"id": ids, "x": 10.0 * np.arange(10), "y": 0.0})
    headed = {name: own.set_axis([f"{node} {name}" for node in ids], axis=1) for name, own in logs.items()}
    for given in headed, headed["humidity"]:
        plan = sparsemote.plan(given, nodes=nodes[::-1], select=3)
        assert list(plan.selected.columns) == ids
        assert list(plan.positions[:, 0]) == list(nodes["x"])
    with pytest.raises(InputError, match=r"no row for node 'Block A / row 0.* but has one for 'Block B / row 0"):
        sparsemote.plan(headed["humidity"], nodes=nodes.assign(id=nodes["id"].str.replace("A", "B")))


def test_a_sheet_with_a_column_for_each_node_and_quantity(logs, tmp_path):
    ids = [*"abcdefghi", "Pond (low)"]
    warm, damp = (own.set_axis(ids, axis=1) for own in logs.values())
    pd.concat([warm.add_suffix(" Temperature (°C)"), damp.add_suffix(" Humidity (%)")], axis=1).to_csv(
        tmp_path / "a.csv"
    )
    plan = sparsemote.plan(tmp_path / "a.csv", value_column=["temperature", "humidity"], select=3)
    assert list(plan.selected.columns) == ids
    assert [part.summary["unit"] for part in plan.quantities.values()] == ["°C", "%"]
    assert np.array_equal(plan.estimates, sparsemote.plan(logs, select=3).estimates)
    with pytest.raises(InputError, match="'t', which is not a column"):
        sparsemote.plan(tmp_path / "a.csv", value_column="t")
    long = pd.concat({"least temperature": warm.stack(), "most temperature": warm.stack() + 1}, axis=1)
    with pytest.raises(InputError, match="'temperature', which is not a column"):
        sparsemote.plan(long.rename_axis(["time", "node"]).reset_index(), value_column="temperature")


def test_a_quantity_without_a_tolerance_is_told_why_send_on_delta_beats_it(logs):
    walks = logs["humidity"] * 0 + np.random.default_rng(1).normal(size=(150, 10)).cumsum(axis=0)
    warnings = sparsemote.plan(logs | {"humidity": walks}, tolerance={"temperature": 0.5}).summary["warnings"]
    [said] = [text for text in warnings if text.startswith("humidity") and "send-on-delta" in text]
    assert "for this quantity alone" in said
    assert "pass --tolerance" in said


def test_the_headlines_say_that_the_points_were_estimated(logs):
    nodes = pd.DataFrame({"id": logs["humidity"].columns, "x": 10.0 * np.arange(10), "y": 0.0})
    plan = sparsemote.plan(logs, nodes=nodes, points=pd.DataFrame({"id": ["hollow"], "x": [15], "y": [5]}), select=3)
    said = dict(plan.headlines())["humidity: Places without a node"]
    assert said.startswith("1 place,")
    assert said.endswith(f" {1.96 * plan.points_std['humidity', 'hollow'].median():.3g}")


def test_a_run_claims_no_guarantee_for_a_quantity_that_has_none(logs):
    ran = sparsemote.run(sparsemote.plan(logs, tolerance={"humidity": 2}), changes={"rounds": 10})
    assert [label for label, _ in ran.headlines() if "Guarantee" in label] == ["humidity: Guarantee"]
    assert dict(ran.headlines())["Nodes read a round"] == f"{ran.reported.sum(axis=1).mean():.1f} of 10"


def test_building_a_plan_that_names_no_sensor_asks_for_one(logs, tmp_path):
    sparsemote.plan(logs, tolerance=1, out=tmp_path / "plan")
    with pytest.raises(InputError, match="does not say what sensor"):
        sparsemote.build(tmp_path / "plan", "heltec-wsl3", tmp_path / "built")
