"""A tolerance and alarms in the emulator. Errors are worked out here, and not by the run's own scoring."""

import numpy as np
import pandas as pd
import pytest

import sparsemote
from sparsemote import InputError
from sparsemote.planning.replay import Truth, replay
from sparsemote.tracking.model import Standing
from tests.support.networks import emulator_of, setup_of
from tests.support.traces import packets
from tools.bench.tolerance import send_on_delta

SMALL = {"network.nodes": 8, "signal.history": 60, "rounds": 60}
WANDERING = {"kind": "drift", "ppm": 10_000, "wander_ppm": 5000}


def run(selection, backend="python", **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return sparsemote.run("lora-thirty", backend=backend, changes=SMALL | {"selection": selection} | changes)


def played(selection, **changes):
    setup = setup_of("lora-thirty", **SMALL | {"selection": selection} | changes)
    emulator = emulator_of(setup)
    return emulator, list(emulator.rounds(setup.world.inputs()))


def replayed(selection, **changes):
    setup = setup_of("lora-thirty", **SMALL | {"selection": selection} | changes)
    truth = Truth(setup.world.readings, np.zeros(setup.world.readings.shape, bool), setup.model.turn)
    return replay(setup.sink_core(setup.history, 1), truth, setup.model, 0, None, lambda *_: None)


def logs(tmp_path, rows, **keys):
    pd.DataFrame(rows).rename_axis("time").add_prefix("n").to_csv(tmp_path / "logs.csv")
    signal = {"kind": "field", "readings": str(tmp_path / "logs.csv"), "train": 0.5} | keys
    return {"signal": signal, "network": {"radius_m": 100}, "board": {"kind": "heltec-wsl3"}, "rounds": None}


@pytest.mark.parametrize(
    ("selection", "history"),
    [
        ({"tolerance": 0.8}, 0),
        ({"tolerance": 1.5, "count": 1, "alarm_below": 16.3, "heartbeat": 4}, 120),
        ({"alarm_below": 16.3, "alarm_above": 21}, 60),
    ],
)
def test_without_loss_the_guarantee_holds_and_a_replay_gives_the_same_reports(selection, history):
    results, same = run(selection, signal__history=history), replayed(selection, **{"signal.history": history})
    estimates, truth, reported = (table.to_numpy() for table in (results.estimates, results.truth, results.reported))
    assert np.abs(estimates - truth).max() <= selection.get("tolerance", np.inf)
    for limit in {selection.get("alarm_below"), selection.get("alarm_above")} - {None}:
        clear = np.abs(truth - limit) > 0.005  # half of the SHT4x's step
        assert 0 < (truth < limit).mean() < 1
        assert (np.sign(estimates - limit) != -np.sign(truth - limit))[clear].all()
    assert results.reported.rolling(selection.get("heartbeat", 36)).sum().min().min() >= 1
    assert 0 < results.selected.to_numpy().mean() < reported.mean() < 0.6
    assert not results.lapsed.any(axis=None)
    assert (same.reported == reported).all()
    assert (same.estimates == estimates).all()
    unread = (estimates - truth)[reported == 0]
    assert results.summary["rmse_unread"] == pytest.approx(np.sqrt(np.mean(unread**2)))
    assert results.summary["worst_error"] == np.abs(unread).max()


def test_both_backends_send_the_same_bytes_and_the_terms_go_once():
    keys = {"network__nodes": 3, "signal__history": 150, "rounds": 12}
    ours, theirs = (
        run({"tolerance": 0.7, "alarm_above": 20}, backend, **keys) for backend in ("python", "micropython")
    )
    assert ours.trace == theirs.trace
    sizes = [len(wire) for _, _, wire in packets(ours.trace)]
    assert sizes[:6] == [21, 33] * 3
    assert set(zip(sizes[6::2], sizes[7::2], strict=True)) == {(24, 21)}
    alarms = run({"alarm_above": 20}, **keys)
    assert {len(wire) for _, _, wire in list(packets(alarms.trace))[6:]} == {21, 17}


def test_forecasts_beat_send_on_delta_and_the_bars_are_honest():
    result = replayed({"tolerance": 1.5}, **{"signal.history": 240, "rounds": 150})
    reports, rmse = send_on_delta(result.truth.readings, 1.5, None)
    assert result.reported.sum() <= 0.6 * reports
    assert result.rmse_all <= rmse
    assert 0.92 <= result.coverage <= 0.98


def test_a_random_walk_is_held(tmp_path):
    rows = np.random.default_rng(1).normal(size=(500, 8)).cumsum(axis=0)
    result = replayed({"tolerance": 1.7}, **logs(tmp_path, rows))
    assert result.reported.sum() <= 1.02 * send_on_delta(result.truth.readings, 1.7, None)[0]


@pytest.mark.parametrize("seed", range(2))
def test_a_tolerance_of_a_step_and_a_half_has_no_higher_error_than_send_on_delta(tmp_path, seed):
    """Like the soil: still at night, and smooth by day."""
    random = np.random.default_rng(seed)
    days = np.maximum(np.sin(np.arange(720)[:, None] / 72 * 2 * np.pi), 0) ** 2
    rows = np.rint(days * random.uniform(8, 30, 4) + random.normal(0, 0.05, (720, 4)).cumsum(axis=0)) / 10
    result = replayed({"tolerance": 0.15}, **logs(tmp_path, rows))
    reports, rmse = send_on_delta(result.truth.readings, 0.15, None)
    assert result.rmse_all <= rmse
    assert result.reported.sum() < 0.95 * reports


@pytest.mark.parametrize(("domain", "turn"), [("degrees", 360), ("radians", 2 * np.pi)])
def test_a_direction_that_keeps_turning(tmp_path, domain, turn):
    turns = np.arange(240)[:, None] / 40 + np.random.default_rng(0).normal(0, 0.005, (240, 4))
    result = replayed({"tolerance": turn / 20}, **logs(tmp_path, turns % 1 * turn, domain=domain))
    apart = np.abs(np.angle(np.exp(2j * np.pi * (result.estimates - result.truth.readings) / turn)))
    assert apart.max() <= 2 * np.pi / 20
    assert 0 <= result.estimates.min() <= result.estimates.max() <= turn
    assert result.reported.mean() < 0.15


def test_light_is_never_forecast_below_zero(tmp_path):
    rows = np.maximum(np.sin(np.arange(300)[:, None] / 24 * 2 * np.pi), 0) * np.random.default_rng(0).uniform(50, 90, 4)
    result = replayed({"tolerance": 8}, **logs(tmp_path, rows, domain="non-negative"))
    assert result.estimates.min() >= 0
    assert np.abs(result.estimates - rows[150:]).max() <= 8


def test_a_lone_reading_far_past_a_limit_is_believed():
    stuck = {"kind": "stuck-sensor", "nodes": [3], "value": -35, "from_round": 10, "until_round": 20}
    results = run({"alarm_below": 0}, rounds=24, faults=[stuck])
    assert results.reported["3"][10:21].sum() <= 3
    assert results.estimates["3"][10:20].max() < -25
    assert results.estimates["3"][20:].min() > 5
    assert (results.estimates - results.truth).drop(columns="3").abs().max(axis=None) < 8


def test_a_dead_node_and_a_dead_sensor_are_told_from_quiet_ones():
    faults = [{"kind": kind, "nodes": [node], "from_round": 5} for node, kind in ((1, "death"), (2, "dead-sensor"))]
    _, outcomes = played({"tolerance": 3, "heartbeat": 6}, rounds=14, faults=faults)
    estimates = [outcome.sink.estimate for outcome in outcomes]
    assert [estimate.standings[1] for estimate in estimates[6:]] == [Standing.NO_READING] * 8
    assert [estimate.standings[0] for estimate in estimates[10:]] == [Standing.OVERDUE] * 4
    assert not any(estimate.lapsed[2:].any() for estimate in estimates)
    assert estimates[-1].std[:2].min() > 3 / 1.96 > estimates[-1].std[2:].max()


def test_a_fifth_of_the_frames_lost_with_wandering_clocks():
    results = run({"tolerance": 1.5}, rounds=400, channel__loss=0.2, faults=[WANDERING])
    kept = ((results.estimates - results.truth).abs() <= 1.5).mean(axis=None)
    assert results.summary["guarantee"]["kept"] == pytest.approx(kept)
    assert kept >= 0.999


def test_a_sink_that_runs_out_of_answers_claims_nothing_false():
    results = run({"tolerance": 0.5}, rounds=50, network__nodes=16, channel__duty_cycle=0.0005)
    wrong, lapsed = (results.estimates - results.truth).abs() > 0.5, results.lapsed == 1
    assert lapsed.any(axis=None)
    assert not (wrong & ~lapsed).any(axis=None)
    assert any("duty cycle" in warning for warning in results.summary["warnings"])


def test_a_look_costs_a_wake_and_no_radio():
    results = run({"alarm_below": -30}, rounds=73)
    spent = results.summary["joules_a_node_a_round"]
    assert spent["wake"] == pytest.approx(3.3 * 0.027, rel=0.02)
    assert results.summary["frames"] == 2 * results.reported.sum(axis=None) == 2 * 3 * 8
    assert spent["listen"] + spent["receive"] < 3 / 73 * 3.3 * 0.008 * 0.3


@pytest.mark.parametrize("selection", [{"tolerance": 1}, {"alarm_below": -30}])
def test_days_without_the_sink_cost_at_most_twice_the_usual(selection):
    keys = {"network.nodes": 3, "rounds": 200}
    usual, alone = (
        played(selection, **keys, faults=each)[0] for each in ([], [{"kind": "sink-loss", "from_round": 9}])
    )
    assert (28_512 - alone.meter.left_j <= 2 * (28_512 - usual.meter.left_j)).all()


@pytest.mark.parametrize(
    ("selection", "changes", "words"),
    [
        ({"tolerance": 1}, {"protocol__exchange": "direct"}, 'tolerance needs protocol.exchange = "star"'),
        ({"tolerance": 0.001}, {}, "can keep none under 0.01"),
        ({"alarm_below": 5, "alarm_above": 5}, {}, "less than alarm_above"),
        ({"alarm_above": 1e9}, {}, "readings reach only"),
        ({"alarm_above": 5}, {"signal__domain": "degrees"}, "directions"),
    ],
)
def test_terms_that_cannot_be_kept_are_refused(selection, changes, words):
    with pytest.raises(InputError, match=words):
        run(selection, **changes)
