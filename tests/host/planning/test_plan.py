import json

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits
from typer.testing import CliRunner

import sparsemote
from sparsemote import InputError
from sparsemote.cli import app
from tests.support.browser import own_text
from tests.support.fields import field

IDS = ["a", "<b>", '=c"', "d", "e", "f", "g", "h"]


def logs(kind="daily", rows=100, seed=0):
    values = field(kind, np.random.default_rng(seed), rows, 8)
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=rows, freq="h", name="time"), IDS)


def batteries(joules, idle_j=0.01):
    table = {"x": np.arange(8.0), "y": np.arange(8.0) % 3, "cost_j": np.linspace(0.5, 2, 8)}
    return pd.DataFrame({"id": IDS, **table, "battery_j": joules, "idle_j": idle_j})


def rms(errors):
    return np.sqrt(np.nanmean(np.square(errors)))


@pytest.fixture(scope="module")
def gappy():
    table = logs()
    table.iloc[55:90, 3] = table.iloc[::7, 1] = np.nan
    return table, sparsemote.plan(table, select=2)


def test_the_figures_are_those_of_the_tables(gappy):
    table, plan = gappy
    errors = (plan.estimates - table.iloc[60:]).where(plan.selected == 0)
    assert (plan.selected.sum(axis=1) == 2).all()
    assert plan.summary["rmse_unread"] == pytest.approx(rms(errors))
    held, misses = table.iloc[:60].ffill().iloc[-1].to_numpy().copy(), []
    for round_, row in enumerate(table.iloc[60:].to_numpy()):
        read = np.arange(8) // 2 == round_ % 4
        held = np.where(read & ~np.isnan(row), row, held)
        misses.append((held - row)[~read])
    assert plan.baselines.loc["last value, in rotation", "rmse_unread"] == pytest.approx(rms(misses))
    assert rms(errors) < 0.6 * rms(misses)


def test_cells_that_were_not_selected_change_nothing(gappy):
    table, plan = gappy
    changed = table.copy()
    noise = np.random.default_rng(0).choice([np.nan, 1e6, -3.0], plan.selected.shape)
    changed.iloc[60:] = np.where(plan.selected == 1, table.iloc[60:], noise)
    other = sparsemote.plan(changed, select=2)
    for name in ("estimates", "std", "selected"):
        pd.testing.assert_frame_equal(getattr(other, name), getattr(plan, name), check_exact=True)


@pytest.mark.parametrize("options", [{"nodes": batteries(9.0)}, {"fixed": True}, {"train": 0.1}])
def test_a_run_of_the_written_scenario_is_the_plan(gappy, tmp_path, options):
    plan = sparsemote.plan(gappy[0].iloc[:80], select=3, out=tmp_path, **options)
    run = sparsemote.run(tmp_path / "scenario.toml")
    for name in ("estimates", "std", "selected"):
        np.testing.assert_array_equal(getattr(run, name), getattr(plan, name))
    assert "<b>" not in own_text(tmp_path / "report.html")


def test_the_promised_lifetime_is_kept():
    nodes = batteries(8.0)
    plan = sparsemote.plan(logs(), nodes=nodes, select=2, lifetime=0.9)
    bound = sparsemote.lifetime_bound(nodes["battery_j"], nodes["cost_j"], 2, idle=0.01)
    assert 0.9 * bound <= len(plan.selected) == plan.summary["lifetime_rounds"] <= bound < 40
    assert (plan.selected.sum().to_numpy() * nodes["cost_j"] + 0.01 * len(plan.selected) <= 8).all()


def test_a_battery_that_pays_for_whole_reports_pays_for_them_all():
    nodes = batteries(5.0, idle_j=0).assign(cost_j=1.0)
    assert sparsemote.plan(logs(), nodes=nodes, select=2, lifetime=1).summary["lifetime_rounds"] == 8 * 5 // 2


def test_a_fixed_set_stops_when_its_first_battery_is_empty():
    nodes = batteries(5.5, idle_j=0).assign(cost_j=1.0, id=[name.upper() for name in IDS])
    plan = sparsemote.plan(logs(), nodes=nodes, select=2, fixed=True)
    assert len(plan.selected) == plan.summary["lifetime_rounds"] == plan.summary["lifetime_promised"] == 5
    assert plan.summary["battery_ran_out"]


def test_the_promise_allows_for_reading_everyone_at_first():
    nodes = batteries(30.0, idle_j=0).assign(cost_j=1.0)
    summary = sparsemote.plan(logs(rows=60), nodes=nodes, select=2, train=0).summary
    assert summary["lifetime_promised"] == summary["lifetime_rounds"] == 24 + 8 * (30 - 24) // 2
    with pytest.raises(InputError, match="at most 2 days, not 3"):
        sparsemote.plan(logs(rows=60), nodes=nodes, select=2, train=0, days=3)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(12, {}, "too short"), (12, {"target_error": 1}, "too short"), (50, {"target_error": 1e-9}, "out of reach")],
)
def test_no_saving_is_claimed_without_evidence(rows, options, message):
    summary = sparsemote.plan(logs(rows=rows), **options).summary
    assert summary["read_a_round"] == 8
    assert [message in warning for warning in summary["warnings"]] == [True]


def test_a_node_named_like_a_position_reaches_the_run(tmp_path):
    table = logs(rows=45).rename(columns={"h": "x"})
    sparsemote.plan(table, select=2, columns=list(table.columns), out=tmp_path)
    assert sparsemote.run(tmp_path / "scenario.toml").estimates.shape == (18, 8)


def test_the_date_order_holds_for_the_nodes_file_in_a_plan_and_a_run(tmp_path):
    logs(rows=60).to_csv(tmp_path / "logs.csv")
    pd.DataFrame({"id": IDS, "end": ["02/01/2024"] + [""] * 7}).to_csv(tmp_path / "nodes.csv", index=False)
    (tmp_path / "s.toml").write_text(
        '[network]\ntopology = "disc"\npositions = "nodes.csv"\n[protocol]\nexchange = "direct"\n'
        '[signal]\nkind = "field"\nreadings = "logs.csv"\ntrain = 0.6\ndate_order = "day-first"\n'
    )
    plan = sparsemote.plan(tmp_path / "logs.csv", nodes=tmp_path / "nodes.csv", select=2, date_order="day-first")
    for truth in (plan.truth, sparsemote.run(tmp_path / "s.toml").truth):
        assert truth["a"].last_valid_index() == pd.Timestamp("2024-01-02 23:00")


def test_a_high_level_does_not_coarsen_the_readings():
    summary = sparsemote.plan(logs() / 10 + 101_325, select=2).summary
    assert summary["rmse_unread"] < 0.6 * summary["rmse_last_value"]


def test_days_are_promised_and_idle_drain_is_pointed_out():
    plan = sparsemote.plan(logs(rows=60), nodes=batteries(1e5, idle_j=20), select=2, days=100)
    assert 2400 < 0.99 * plan.summary["lifetime_bound"] <= plan.summary["lifetime_promised"]  # the rest is free
    rivals = plan.baselines.loc[["round-robin", "fullest battery first"], "lifetime_rounds"]
    assert (rivals <= plan.summary["lifetime_bound"]).all()
    assert (rivals > 0.9 * plan.summary["lifetime_bound"]).all()
    assert any("Idle drain" in warning for warning in plan.summary["warnings"])


def test_a_target_gets_the_fewest_nodes(gappy):
    target = 0.8 * gappy[1].summary["rmse_unread"]
    plan = sparsemote.plan(gappy[0], target_error=target)
    fewer = sparsemote.plan(gappy[0], select=plan.summary["read_a_round"] - 1)
    assert plan.summary["rmse_unread"] <= target < fewer.summary["rmse_unread"]


def test_with_no_count_it_draws_the_curve_and_recommends():
    plan = sparsemote.plan(logs(rows=70))
    assert plan.curve["rmse_unread"].iloc[-1] < plan.curve["rmse_unread"].iloc[0]
    assert plan.summary["read_a_round"] in plan.curve.index[:-1]


def test_fixed_keeps_one_logger_of_each_group():
    rng = np.random.default_rng(0)
    table = logs()
    table[:] = np.repeat(rng.normal(size=(100, 2)), 4, axis=1) + rng.normal(0, 0.05, (100, 8))
    plan = sparsemote.plan(table, select=2, fixed=True)
    assert [IDS.index(name) // 4 for name in plan.summary["kept"]] == [0, 1]
    assert plan.sites["rmse_unread"].drop(plan.summary["kept"]).between(0.04, 0.12).all()


def test_faults_decks_and_winning_baselines_are_named():
    table = logs("slow", 150)
    table.iloc[120, 4] = 0.016
    table.iloc[:10, 5] += 20
    warnings = " ".join(sparsemote.plan(table, select=2).summary["warnings"])
    assert "Node e has a suspect reading: 0.016 at 2024-01-06 00:00" in warnings
    assert "first 10 readings of node f" in warnings
    nodes = batteries([3.0] * 7 + [1000.0], idle_j=0)
    nodes.loc[7, "cost_j"] = 1
    plan = sparsemote.plan(logs("independent"), nodes=nodes, select=1)
    assert any("A baseline wins" in warning for warning in plan.summary["warnings"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": 9}, "only 8 nodes"),
        ({"select": 0}, "--select = 0"),
        ({"select": 2, "target_error": 1}, "alternatives"),
        ({"target_error": np.nan}, "--target-error"),
        ({"train": 1}, "--train"),
        ({"lifetime": 0.9}, "need batteries"),
        ({"days": 9, "nodes": batteries(9.0)}, "last at most"),
        ({"exclude": ["z"]}, "'z'"),
        ({"nodes": batteries(9.0)[1:]}, "no row for node 'a'"),
        ({"fixed": True, "train": 0.1}, "raise --train"),
        ({"selct": 2}, "--selct is not an option of plan; did you mean --select"),
    ],
)
def test_bad_questions_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        sparsemote.plan(logs(rows=50), **options)


def test_the_command_reads_its_options_and_spares_the_input(tmp_path):
    logs(rows=70).to_csv(tmp_path / "readings.csv")
    command = ["plan", str(tmp_path / "readings.csv"), "--select", "2", "--exclude", "a", "--start", "2024-01-01T10:00"]
    assert CliRunner().invoke(app, [*command, "--out", str(tmp_path / "out")]).exit_code == 0
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (summary["nodes"], summary["training_rows"], summary["rounds"]) == (7, 36, 24)
    refused = CliRunner().invoke(app, [*command, "--out", str(tmp_path), "--overwrite"])
    assert "would spoil your own" in str(refused.exception)


def test_molene(real_data):
    summary = sparsemote.plan(real_data / "molene" / "readings.csv", select=9).summary
    assert summary["rmse_unread"] < 0.9 * 0.80  # PySensors, tuned, with the gaps filled
    assert 0.92 <= summary["coverage_95"] <= 0.98


class Eastward:
    """The cheap nodes east of a line that moves with the round, and in every fourth round none."""

    def select(self, outlook, count):
        wanted = (outlook.positions[:, 0] >= outlook.round % 8) & (outlook.cost_j < 1.9) & (outlook.round % 4 != 3)
        return np.flatnonzero(wanted & outlook.able)


def test_a_policy_of_ones_own_is_planned_and_run_alike(tmp_path, bare_plans):
    own = {"selection.policy": Eastward}
    plan = sparsemote.plan(logs(rows=45), nodes=batteries(100.0), select=2, changes=own, out=tmp_path)
    assert plan.selected.sum(axis=1).tolist()[:9] == [7, 6, 5, 0, 3, 2, 1, 0, 7]
    assert plan.summary["run_command"].endswith("test_plan:Eastward")
    run = sparsemote.run(plan)
    np.testing.assert_array_equal(run.estimates, plan.estimates)
    assert run.summary["lifetime_rounds"] == len(plan.selected) == 18
    assert run.summary["battery_days"] == pytest.approx(plan.summary["battery_days"])


def test_send_on_delta_gets_as_many_reports():
    """On ramps of 2 a round, 2 reports a round of 8 nodes are one in every four rounds, after errors of 2, 4 and 6."""
    table = logs()
    table[:] = 2 * np.arange(100.0)[:, None] + np.arange(8)
    rival = sparsemote.plan(table, select=2).baselines.loc["send-on-delta"]
    assert (rival["worst_error"], rival["rmse_unread"]) == pytest.approx((6, rms([2, 4, 6])))


def cells(mah):
    return pd.DataFrame({"id": IDS, "battery_mah": mah, "volts": 3.6})


@pytest.mark.parametrize(
    "options",
    [
        {"nodes": cells([2400] * 7 + [1500])},
        {"board": "esp32-s3", "modem": "espnow", "train": 0.1},
        {"board": "pico", "modem": "e22", "fixed": True, "changes": {"protocol.exchange": "star"}},
    ],
)
def test_a_run_of_a_planned_star_is_the_plan(gappy, tmp_path, bare_plans, options):
    plan = sparsemote.plan(gappy[0][:70], select=3, out=tmp_path, **options)
    run = sparsemote.run(tmp_path / "scenario.toml")
    assert 'exchange = "star"' in (tmp_path / "scenario.toml").read_text()
    for name in ("selected", "estimates", "std"):
        np.testing.assert_array_equal(getattr(run, name), getattr(plan, name))
    assert run.summary["mah_a_day"] == pytest.approx(plan.summary["mah_a_day"], rel=0.03)


def test_batteries_alone_are_planned_on_the_reference_hardware(bare_plans):
    summary = sparsemote.plan(logs(), nodes=cells(0.8), select=2, train=0.2).summary
    assert "board heltec-wsl3, modem sx1262" in summary["hardware"]
    assert any("the reference hardware" in warning for warning in summary["warnings"])
    assert summary["battery_ran_out"]
    assert summary["lifetime_promised"] <= summary["lifetime_rounds"]
    assert 0 < summary["rmse_unread_bound"] < summary["rmse_unread"]


def test_a_plan_keeps_to_the_duty_cycle(bare_plans):
    """At SF9 an answer is on the air for 165 ms, so that 1% of a minute has room for three."""
    table = logs(rows=60).set_axis(pd.date_range("2024-01-01", periods=60, freq="min", name="time"))
    assert sparsemote.plan(table, board="heltec-wsl3").curve.index.max() == 3
    with pytest.raises(InputError, match="duty cycle of 1%: --select at most 3"):
        sparsemote.plan(table, board="heltec-wsl3", select=4)


def test_a_star_with_a_node_out_of_reach_is_warned_of():
    nodes = pd.DataFrame({"id": IDS, "x": [0.0] * 7 + [900], "y": np.arange(8)})
    summary = sparsemote.plan(
        logs(rows=45), nodes=nodes, select=2, modem="espnow", changes={"network.range_m": 500}
    ).summary
    assert any("Node 'h' does not reach the sink" in warning for warning in summary["warnings"])
    assert summary["ways"] is None


def test_a_field_that_never_moves_is_planned_on_batteries_that_only_reports_drain():
    plan = sparsemote.plan(0 * logs(rows=45) + 3, nodes=batteries(90.0, idle_j=0), select=2)
    assert plan.summary["lifetime_promised"] >= 0.9 * plan.summary["lifetime_bound"]
    assert plan.baselines["lifetime_rounds"].idxmax() == "send-on-delta"


def test_a_plan_works_on_one_thread_and_leaves_the_callers_as_they_were():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    during = []
    with threadpool_limits(2):
        before = threads()
        sparsemote.plan(logs(rows=45), select=2, progress=lambda *_: during or during.append(threads()))
        assert (during, threads()) == ([{1}], before)
