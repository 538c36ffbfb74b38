"""A star in real time: a gateway and three nodes on strict stand-ins, in which a deep sleep ends the interpreter."""

import re

import numpy as np
import pandas as pd
import pytest

import sparsemote
from sparsemote.flashing import firmware
from sparsemote.live import gateway
from sparsemote_hil.ether import Ether

NODES = ["1", "2", "3"]
FIRST, LATER = [18.01, -4.5, 30.25], [18.33, -4.07, 29.5]
# The band without a duty cycle, for rounds that a test can wait for.
LORA = {"network.nodes": 3, "selection.count": 2, "channel.region": "us915", "channel.spreading_factor": 7}
PERIOD = {"protocol.period_s": 6}
HUMIDITIES, BOTH = [35.5, 64.21, 98], {"quantities": {"temperature": {}, "humidity": {}}}


def flash(scenario, boards, changes, **options):
    assert sparsemote.flash(scenario, [board.port for board in boards], changes=changes, **options).problems == []


def asleep_microamps(board):
    """That its SX1262 draws, on average over part of a deep sleep."""
    while True:
        board.wait_until(lambda: board.in_deep_sleep)
        boots, _ = board.record.boots, board.sx1262.meter.read()
        seconds, charge_mc = board.sx1262.meter.read()
        if board.in_deep_sleep and board.record.boots == boots:
            return 1000 * charge_mc / sum(seconds.values())


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(gateway, "PATIENCE_S", 60)


def deploy(stand_in, ether, scenario, kind, changes):
    """The gateway, and the nodes as they are switched on in the field."""
    hub, *boards = [stand_in(kind=kind, uart=port) for port in ether.ports]
    flash(scenario, [hub], changes, gateway=True)
    flash(scenario, boards, changes)
    for board, celsius, humidity in zip(boards, FIRST, HUMIDITIES, strict=False):
        board.sense(celsius, humidity=humidity)
        board.usb_host = False
        board.power_on()
    hub.sx1262.strength_dbm = hub.espnow.strength_dbm = -77
    return hub, boards


def recorded(table="readings"):
    readings = pd.read_csv(f"out/{table}.csv", index_col=0)
    return [tuple(readings[node].dropna().unique()) for node in readings]


@pytest.mark.parametrize(
    ("scenario", "kind", "changes", "dbm"),
    [("lora-thirty", "heltec-wsl3", LORA | PERIOD | BOTH, 14), ("desk-three", "esp32", PERIOD, 20)],
    ids=["sx1262", "espnow"],
)
def test_the_sink_records_the_true_values_across_a_deep_sleep(stand_in, scenario, kind, changes, dbm):
    def change_each_in_its_sleep(overview, news):
        for node, board, later in zip(NODES, boards, LATER, strict=True):
            if not np.isnan(reading := overview.readings.get(node, np.nan)):
                heard[node] = round(reading, 2)
            if node in heard and board.in_deep_sleep:
                board.sense(later)
        if list(map(heard.get, NODES)) == LATER:
            raise KeyboardInterrupt

    with Ether(len(NODES) + 1) as ether:
        (hub, boards), heard = deploy(stand_in, ether, scenario, kind, changes), {}
        sparsemote.live_sink(scenario, hub.port, "out", changes=changes, rounds=100, watch=change_each_in_its_sleep)
        if kind == "heltec-wsl3":
            assert [asleep_microamps(board) for board in boards] == pytest.approx([0.16] * len(NODES))
        assert {frame.dbm for frame in ether.frames} == {dbm}
    if "quantities" in changes:
        assert recorded("readings-humidity") == [(humidity,) for humidity in HUMIDITIES]
    temperatures = recorded("readings-temperature" if "quantities" in changes else "readings")
    assert temperatures == list(zip(FIRST, LATER, strict=True))
    assert set(pd.read_csv("out/status.csv")["signal_dbm"].dropna()) == {-77}
    for board in (hub, *boards):
        assert (board.sx1262.complaints, board.espnow.complaints, board.record.bites) == ([], [], 0)


@pytest.mark.parametrize(
    ("scenario", "kind", "changes"), [("lora-thirty", "heltec-wsl3", LORA), ("desk-three", "esp32", {})]
)
def test_packet_radios_carry_the_frames_of_the_other_exchanges(stand_in, scenario, kind, changes):
    def stop_when_both_are_heard(overview, news):
        heard.update(node for node, value in overview.readings.items() if not np.isnan(value))
        if len(heard) == 2:
            raise KeyboardInterrupt

    changes = changes | {
        "network.nodes": 2,
        "protocol.exchange": "direct",
        "protocol.period_s": 3,
        "channel.slack_ms": 120,
    }
    with Ether(3) as ether:
        (hub, boards), heard = deploy(stand_in, ether, scenario, kind, changes), set()
        sparsemote.live_sink(scenario, hub.port, "out", changes=changes, rounds=60, watch=stop_when_both_are_heard)
    assert recorded() == [(celsius,) for celsius in FIRST[:2]]
    assert [(board.sx1262.complaints, board.record.sleeps > 0) for board in boards] == [([], True)] * 2


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(re.escape(rb"self.command(b'\x84\x00')"), b"pass"), (rb"hold=\w+", b"hold=False")],
    ids=["never-told-to-sleep", "nss-not-held"],
)
def test_a_radio_left_awake_shows_in_the_charge(stand_in, monkeypatch, right, wrong):
    def with_the_fault(code, *rest):
        return cross_compile(re.sub(right, wrong, code), *rest)

    cross_compile = firmware.cross_compile
    monkeypatch.setattr(firmware, "cross_compile", with_the_fault)
    board = stand_in(kind="heltec-wsl3")
    flash("lora-thirty", [board], {}, node="1", unwired=True)
    assert asleep_microamps(board) == pytest.approx(600)
