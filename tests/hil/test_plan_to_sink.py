"""The main job in real time: logs, a plan, strict stand-in boards with modems from the factory, and the live sink."""

import numpy as np
import pandas as pd
import pytest

import sparsemote
from sparsemote.flashing import firmware
from sparsemote_hil.ether import Ether
from tests.support.slots import shortened

NODES = ["roof", "shed", "pond"]
DEGREES, VOLTS = [18, 19.5, 20.25], [0.6, 1.25, 2.2]
STRAPS = {"e22": {"M0": 0, "M1": 0}, "hc-12": {"SET": 1}}
PERIODS_S = {"e22": 6, "hc-12": 3}


def logs(means, period_s):
    swing = np.sin(np.arange(200) / 9)[:, None] + np.random.default_rng(1).normal(0, 0.1, (200, len(means)))
    times = pd.date_range(end=pd.Timestamp.now("UTC").floor("s"), periods=200, freq=f"{period_s}s")
    return pd.DataFrame(means + swing * min(means) / 4, times, NODES)


def deploy(stand_in, kind, modem, sensor, truths):
    """Until the sink has a reading of each node. Returns the boards, and the frames that they sent."""
    changes = {"protocol.period_s": PERIODS_S[modem], "protocol.frame_bytes": 40}
    sparsemote.plan(
        logs(truths, PERIODS_S[modem]), select=2, board=kind, modem=modem, sensor=sensor, changes=changes, out="plan"
    )

    def stop_when_all_are_heard(overview, news):
        heard.update(node for node, value in overview.readings.items() if not np.isnan(value))
        if len(heard) == len(NODES):
            raise KeyboardInterrupt

    with Ether(len(NODES) + 1) as ether:
        ether.fit(len(NODES), modem, **STRAPS[modem])
        boards, heard = [stand_in(kind=kind, modem=modem, uart=port) for port in ether.ports[:-1]], set()
        for board, truth in zip(boards, truths, strict=True):
            board.sense(truth) if sensor == "ds18b20" else board.sense(volts=truth)
        results = sparsemote.flash("plan/scenario.toml", [board.port for board in boards])
        assert results.problems == []
        for board in boards:
            board.usb_host, board.record.sleeps = False, 0
            board.power_on()
        sparsemote.live_sink("plan/scenario.toml", ether.ports[-1], "out", rounds=25, watch=stop_when_all_are_heard)
        return boards, [frame for frame in ether.frames if frame.station < len(NODES)]


@pytest.mark.parametrize(
    ("kind", "modem", "sensor", "truths", "within", "dbm"),
    [
        ("pico", "e22", "ds18b20", DEGREES, 0, 13),
        ("esp32", "e22", "adc", VOLTS, 0.002, 13),
        ("pico", "hc-12", "ds18b20", DEGREES, 0, 8),
    ],
    ids=["pico", "esp32-adc", "hc-12"],
)
def test_the_sink_records_the_true_values(stand_in, kind, modem, sensor, truths, within, dbm):
    boards, frames = deploy(stand_in, kind, modem, sensor, truths)
    readings = pd.read_csv("out/readings.csv", index_col=0)[NODES]
    assert readings.min().tolist() == pytest.approx(truths, abs=within)
    assert readings.max().tolist() == pytest.approx(truths, abs=within)
    assert {frame.dbm for frame in frames} == {dbm}
    assert [(board.record.sleeps > 0, board.record.bites, board.radio.flash_writes) for board in boards] == [
        (True, 0, 1)
    ] * len(NODES)


def test_without_the_picos_clock_restored_after_sleep_that_fails(stand_in, monkeypatch):
    def without_the_fix(code, *rest):
        return cross_compile(code.replace(shortened("machine.freq(self._cpu_hz)").encode(), b"pass"), *rest)

    cross_compile = firmware.cross_compile
    monkeypatch.setattr(firmware, "cross_compile", without_the_fix)
    with pytest.raises(AssertionError, match="answered before a sleep, but not after"):
        deploy(stand_in, "pico", "e22", "ds18b20", DEGREES)
