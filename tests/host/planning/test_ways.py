"""Plans with a guarantee, and the four ways to make batteries last."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sparsemote
from sparsemote import InputError
from sparsemote.cli import app
from sparsemote.planning.ways import Point, _search
from tests.support.fields import as_table, field

LOGS = as_table(field("daily", np.random.default_rng(0), 90, 6))
LOGS.iloc[60:66, 2] = np.nan
CELLS = pd.DataFrame({"id": LOGS.columns, "battery_mah": 2400, "volts": 3.6})


@pytest.fixture(scope="module")
def within_one(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    return sparsemote.plan(LOGS, nodes=CELLS, tolerance=1, out=folder), folder


def test_a_tolerance_is_kept_and_a_run_sends_the_same_reports(within_one):
    plan, folder = within_one
    errors = (plan.estimates - LOGS.iloc[54:]).abs()
    assert errors.max(axis=None) == pytest.approx(plan.summary["worst_error"])
    assert 0.5 < plan.summary["worst_error"] <= 1
    assert plan.selected.sum(axis=None) < plan.reported.sum(axis=None) < 0.6 * plan.reported.size
    run = sparsemote.run(folder)
    np.testing.assert_array_equal(pd.read_csv(folder / "reported.csv", index_col=0), run.reported)
    np.testing.assert_array_equal(plan.estimates, run.estimates)
    assert plan.summary["battery_days"] == pytest.approx(run.summary["battery_days"], rel=0.03)


def test_the_ways_are_priced_as_plans_of_their_own_would_be(within_one):
    summary = within_one[0].summary
    ways = summary["ways"]
    best = {point["way"]: point for point in ways["best"]}
    assert list(best) == ["schedule", "tolerance", "send-on-delta", "every node, less often"]
    assert all(point["rmse_all"] <= summary["rmse_all"] for point in best.values())
    assert ways["recommended"]["worst_error"] <= 1
    schedule = sparsemote.plan(LOGS, nodes=CELLS, select=best["schedule"]["setting"]).summary
    assert schedule["battery_days"] == pytest.approx(best["schedule"]["battery_days"])
    unguarded = max(schedule["battery_days"], best["every node, less often"]["battery_days"])
    assert ways["guarantee_costs_days"] == pytest.approx(unguarded - summary["battery_days"])
    # Every hour a wake of 27 mC, and 20 uA between, whatever it reports.
    assert all(best[way]["mah_a_day"] > 24 * (27 / 3600 + 0.02) for way in ("tolerance", "send-on-delta"))


def test_alarms_with_a_count_leave_no_estimate_on_the_wrong_side(tmp_path):
    LOGS.to_csv(tmp_path / "logs.csv")
    options = ["--select", "1", "--alarm-below", "12.5", "--alarm-above", "20", "--board", "pico", "--modem", "e22"]
    command = ["plan", str(tmp_path / "logs.csv"), *options, "--out", str(tmp_path / "out")]
    assert "an alarm below 12.5" in CliRunner().invoke(app, command).output
    estimates, reported = (
        pd.read_csv(tmp_path / "out" / name, index_col=0) for name in ("estimates.csv", "reported.csv")
    )
    truth = LOGS.iloc[54:].to_numpy()
    known = ~np.isnan(truth)
    assert np.unique(np.digitize(truth[known], [12.5, 20])).tolist() == [0, 1, 2]
    assert ((estimates.to_numpy() < 12.5) == (truth < 12.5))[known].all()
    assert ((estimates.to_numpy() > 20) == (truth > 20))[known].all()
    np.testing.assert_array_equal(reported, sparsemote.run(tmp_path / "out").reported)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 0}, "--tolerance"),
        ({"tolerance": 1, "fixed": True}, "remove --fixed"),
        ({"alarm_below": 3, "alarm_above": 2}, "--alarm-below must be less"),
        ({"tolerance": 1, "changes": {"protocol.exchange": "direct"}}, "need a star"),
        ({"tolerance": 1e-9}, "the sensor can keep none under"),
        ({"tolerance": 1, "nodes": CELLS, "days": 1e4}, "with this guarantee the batteries last"),
    ],
)
def test_a_guarantee_that_cannot_be_kept_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        sparsemote.plan(LOGS[:50], **options)


@pytest.mark.parametrize("power", [0.3, 1, 2])
@pytest.mark.parametrize("start", [1, 7, 40])
@pytest.mark.parametrize(("aim", "cheapest"), [(0.5, None), (12.5, 12), (99, 40)])
def test_a_few_replays_find_the_cheapest_setting_that_meets_the_aim(power, start, aim, cheapest):
    points = _search(lambda wait: Point("", wait, 0, wait**power, 0, 0, 0, True), range(1, 41), start, aim**power)
    assert max((point.setting for point in points if point.setting <= aim), default=None) == cheapest
    assert len(points) <= 4


def test_a_setting_with_no_error_does_not_end_the_search():
    def play(wait):  # a field that moves in jumps: any wait at all brings much of the error
        return Point("", wait, 0, 0 if wait == 1 else wait**0.1, 0, 0, 0, True)

    assert max(point.setting for point in _search(play, range(1, 41), 30, 4.5**0.1) if point.setting < 4.5) > 1
