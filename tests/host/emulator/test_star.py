"""`star` in the emulator. Packets are read as docs/reference/wire.md lays them out."""

import numpy as np
import pytest

import sparsemote
from sparsemote import InputError
from sparsemote.hardware.boards import BOARDS
from tests.support.networks import emulator_of, setup_of
from tests.support.traces import clear_bodies, packets

WANDERING = {"kind": "drift", "ppm": 10_000, "wander_ppm": 5000}


def run(name="lora-thirty", backend="python", **changes):
    return sparsemote.run(name, backend=backend, changes={key.replace("__", "."): v for key, v in changes.items()})


def played(**changes):
    setup = setup_of("lora-thirty", **{"signal__history": 60} | changes)
    emulator = emulator_of(setup)
    return emulator, list(emulator.rounds(setup.world.inputs()))


def test_lora_thirty_by_hand():
    """Times on air at SF9 are from Semtech's calculator: 185.3 ms for 21 bytes, and 164.9 for 17."""
    awake_s = BOARDS["heltec-wsl3"].start_ms / 1000 + 0.010  # the firmware's start, and the SHT4x
    report_mc = 27 + 42 * awake_s + 130 * 0.1853 + 50 * (0.035 + 0.020 + 0.1649)  # to wake, to turn, to hear
    always_mah = 0.020 * 24 + 0.02 * 2400 / 365.25
    fifth, everyone = run(rounds=300).summary, run(rounds=20, selection__policy="all").summary
    assert everyone["mah_a_day"] == pytest.approx(always_mah + 144 * report_mc / 3600, rel=0.01)
    assert always_mah + 144 / 5 * report_mc / 3600 <= fifth["mah_a_day"] <= 1.2
    assert fifth["battery_days"] >= max(2.7 * everyone["battery_days"], 5 * 365.25)
    assert fifth["battery_days_reading_all"] == pytest.approx(everyone["battery_days"], rel=0.01)
    assert (fifth["nodes_complete"], fifth["collisions"], fifth["frames"]) == (1, 0, 2 * 6 * 300)


def test_loss_costs_retries_and_hardly_a_reading():
    results = run(rounds=300, channel__loss=0.1, faults=[WANDERING])
    assert 1.2 > run(rounds=30).summary["mah_a_day"] < results.summary["mah_a_day"] <= 1.35
    assert results.summary["nodes_complete"] >= 0.98


def test_without_deep_sleep_the_charge_is_light_sleeps():
    assert run(rounds=10, board__deep_sleep=False).summary["mah_a_day"] == pytest.approx(24 * 1 + 0.5, abs=0.3)


@pytest.mark.parametrize(("board", "modem"), [("pico", "e22"), ("pyboard", "hc-12"), ("esp32-c3", "espnow")])
def test_every_kind_of_radio_carries_it_from_a_cold_start(board, modem):
    keys = {"network__nodes": 8, "selection__count": 2, "board__kind": board, "channel": {"modem": modem}}
    emulator, outcomes = played(rounds=12, cold_start=True, **keys)
    assert not emulator.searching
    assert [(len(outcome.sink.selected), len(outcome.sink.rows)) for outcome in outcomes[-6:]] == [(2, 2)] * 6


def test_the_sink_learns_each_clock():
    """Unlearned, a clock that is 1.5% off would be 45 s from its slot after five rounds."""
    fast = {"kind": "drift", "nodes": [1], "ppm": 15_000}
    slow = {"kind": "drift", "nodes": [2], "ppm": -15_000}
    emulator, _ = played(rounds=40, cold_start=True, faults=[fast, slow])
    late = emulator.radio.log.query("station < 2 and start_ms > 20 * 600_000")
    into_round_s = (late["start_ms"] % 600_000 / 1000).groupby(late["station"])
    assert into_round_s.count().min() >= 2
    assert (into_round_s.max() - into_round_s.min()).max() < 1


def test_a_day_without_the_sink_costs_at_most_twice_a_usual_one():
    keys = {"network__nodes": 10, "selection__count": 2, "rounds": 144}
    usual, _ = played(**keys)
    for cold_start in (False, True):
        alone, _ = played(faults=[{"kind": "sink-loss"}], cold_start=cold_start, **keys)
        assert (28_512 - alone.meter.left_j).max() <= 2 * (28_512 - usual.meter.left_j).min()


def test_a_long_period_outlasts_the_wrap_of_the_ticks():
    """A node sleeps for up to 30 days, and ticks wrap in 12."""
    keys = {"selection": {"policy": "round-robin", "count": 1}, "protocol__period_s": 86_400, "rounds": 70}
    _, outcomes = played(faults=[WANDERING], **keys)
    assert [outcome.sink.rows.tolist() for outcome in outcomes] == [o.sink.selected.tolist() for o in outcomes]
    assert len({outcome.sink.rows[0] for outcome in outcomes}) == 30


def test_more_nodes_than_slots_do_not_collide():
    keys = {"network__nodes": 200, "selection": {"policy": "round-robin", "count": 20}, "protocol__period_s": 60}
    emulator, outcomes = played(rounds=25, channel={"modem": "sx1262", "region": "eu869"}, board__kind="pico", **keys)
    assert emulator.radio.log["collisions"].sum() == 0
    assert {len(outcome.sink.rows) for outcome in outcomes} == {20}


def test_a_node_out_of_the_sinks_range_is_named_though_a_neighbour_could_relay():
    summary = run(rounds=3, network__range_m=700).summary
    assert any("no path" in warning for warning in summary["warnings"])
    assert not run("demo", rounds=1, protocol__exchange="direct").summary["warnings"]


def test_no_reading_is_in_clear_and_the_trace_can_be_read():
    results = run("desk-three", rounds=20, faults=[{"kind": "stuck-sensor", "nodes": [1, 2, 3], "value": 21.37}])
    word = (2137).to_bytes(3, "little")
    sent = [
        (data, body)
        for (station, _, data), body in zip(packets(results.trace), clear_bodies(results.trace), strict=True)
        if station < 3
    ]
    assert len(sent) >= 40
    assert {(len(data), data[0] >> 4, body[10:]) for data, body in sent} == {(21, 8, word)}
    assert not any(word in data for data, _ in sent)
    assert len({data[12:15] for data, _ in sent}) == len(sent)


def test_micropython_sends_the_same_bytes(micropython):
    keys = {"rounds": 12, "channel__loss": 0.2, "cold_start": True, "faults": [WANDERING]}
    assert run("desk-three", "micropython", **keys).trace == run("desk-three", **keys).trace


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"protocol__period_s": 60}, "6 reports needs 105 s, for a duty cycle of 1%"),
        ({"protocol__period_s": 60, "channel__duty_cycle": 1}, "duty cycle of 1%"),
        ({"protocol__period_s": 5, "channel__region": "us915", "selection__count": 30}, "for slots"),
        ({"protocol__deadline_s": 1}, "deadline_s is 1"),
        ({"channel__power_dbm": 20}, "region eu868 allows 14"),
        ({"channel__frequency_mhz": 868.6}, "from 865.0625 to 868.5375"),
        ({"channel__modem": "e22"}, "sx1262|has 10, 13"),
        ({"protocol__solver": "prior"}, "plans ahead with the tracker"),
        ({"protocol__authenticate": False}, "always authenticates"),
        ({"network__rekey": [31]}, "network.rekey"),
        ({"protocol__exchange": "direct", "network__rekey": [1]}, "share one key"),
    ],
)
def test_what_cannot_work_or_is_not_legal_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        run(rounds=1, **changes)


def test_the_budget_is_what_the_meter_sees():
    for loss in (0, 0.2):
        setup = setup_of("lora-thirty", rounds=150, channel__loss=loss, signal__history=60)
        emulator = emulator_of(setup)
        asked = sum(np.isin(range(30), outcome.sink.selected) for outcome in emulator.rounds(setup.world.inputs()))
        foreseen_j = 150 * setup.budget.idle_j + asked * setup.budget.cost_j
        assert (28_512 - emulator.meter.left_j).sum() == pytest.approx(foreseen_j.sum(), rel=0.03)
