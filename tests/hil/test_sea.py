"""The NM3's stand-in by its makers' documents, and `sea-twelve` on stand-ins in real time."""

import math
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pandas as pd
import pytest

import sparsemote
from sparsemote.errors import NodeError
from sparsemote.live import nm3 as nm3_line
from sparsemote.network.secret import network_key
from sparsemote_hil.ether import Ether
from sparsemote_hil.line import Framing
from sparsemote_hil.nm3 import NM3
from sparsemote_hil.timeline import Timeline

SHORT_START = {"channel.wake_ms": 100}


class Water:
    """Modems at these distances along a line. Time passes only in `wait`, so no test depends on the host's speed."""

    def __init__(self, *places_m, **options):
        self.now_s = 0.0
        self.ether = Ether(0)
        self.ether.timeline = Timeline(lambda: None, self.monotonic)
        self.modems = [NM3((metres, 0, 0), **options) for metres in places_m]
        self.outputs = [Output() for _ in places_m]
        for station, modem in enumerate(self.modems):
            self.ether.seat(station, modem, self.outputs[station])
            modem.power_on()
            modem.drive({"EN": 1})

    def monotonic(self):
        return self.now_s

    def wait(self, seconds):
        """Return what each modem put out meanwhile."""
        self.now_s += seconds
        with self.ether.timeline.present():
            pass
        return [output.taken() for output in self.outputs]

    def write(self, station, data, baud=9600):
        self.modems[station].hear(data, Framing(baud))


class Output(bytearray):
    def hear(self, data, sent):
        self.extend(data)

    def taken(self):
        data = bytes(self)
        self.clear()
        return data


def test_a_packet_takes_its_time_and_sounds():
    """64 bytes take 1.105 s, and 1,500 m another second."""
    water, packet = Water(0, 1500, 2100, start_s=0), b"\r\n#B$?" + bytes(range(58))
    water.write(0, b"$A007")
    water.write(0, b"$B64" + packet)
    assert water.wait(2.1) == [b"#A007\r\n$B64\r\n", b"", b""]
    assert water.wait(5) == [b"", b"#B00764" + packet + b"Q56D+001\r\n", b""]


@pytest.mark.parametrize("command", [b"$B01", b"$B65", b"$Bx", b"$A256", b"$U25602", b"$Z"])
def test_a_bad_command_is_an_error(command):
    water = Water(0, start_s=0)
    water.write(0, command)
    assert (water.wait(2), water.ether.frames) == ([b"E\r\n"], [])


def test_it_is_deaf_while_it_starts_sends_or_receives_and_forgets_half_a_command():
    water = Water(0, 0)
    water.wait(6.9)
    water.write(0, b"$?")
    assert water.wait(0.2) == [b"", b""]
    water.write(0, b"$B02a")
    water.wait(0.2)
    water.write(0, b"b")
    water.write(0, b"$B02ab", baud=19200)
    assert water.wait(1) == [b"", b""]
    water.write(0, b"$B02ab$?")
    water.wait(0.1)
    water.write(1, b"$?")
    assert water.wait(1) == [b"", b"#B25502abQ56D+001\r\n"]


def test_packets_collide_where_they_meet_and_one_that_is_cut_off_is_lost():
    water = Water(0, 900, 1800, start_s=0, suffix=b"")
    water.write(0, b"$B02ab")
    water.write(2, b"$B02cd")
    assert water.wait(3) == [b"$B02\r\n#B25502cd\r\n", b"", b"$B02\r\n#B25502ab\r\n"]
    assert [modem.collisions for modem in water.modems] == [0, 2, 0]
    water.write(0, b"$B02ab")
    water.wait(0.2)
    water.modems[0].drive({"EN": 0})
    assert water.wait(3) == [b"", b"", b""]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"wires": {"EN": None}}, "pins X1 (to the modem) and X2 (from it), and that its supply is on while pin X3"),
        ({"wires": {"EN": "3V3"}}, "stays on while pin X3 is low"),
        ({"modem": NM3(start_s=0, loose=1)}, "stays on while pin X3 floats"),
    ],
)
def test_the_self_test_finds_a_supply_that_is_not_switched(stand_in, options, words):
    board = stand_in(**{"kind": "pyboard", "modem": NM3(start_s=0)} | options)
    (problem,) = sparsemote.flash("sea-twelve", [board.port], node="1", changes=SHORT_START).problems
    assert words in problem


def test_the_sink_says_when_no_nm3_is_on_its_port(monkeypatch, tmp_path):
    monkeypatch.setattr(nm3_line, "PATIENCE_S", 0.1)
    monkeypatch.chdir(tmp_path)
    network_key(tmp_path / "air.key", create=True)
    with Ether(1) as ether, pytest.raises(NodeError, match="no NM3 answers"):
        sparsemote.live_sink("sea-twelve", ether.ports[0], "out", key="air.key")


def deploy(stand_in, truths):
    """Flash a pyboard for each temperature, and run the sink until all have joined. Returns, of each as it then
    sleeps, whether its modem has power and the level of its switch's pin.

    Their sleeps are cut short one board at a time, and again if a busy host has made one miss its answer.
    """
    joined, ended = set(), Event()

    def watch(overview, news):
        joined.update(re.findall(r"Node (\d+) asked to join", str(news)))
        if len(joined) == len(truths) or (waking.done() and waking.exception()):
            raise KeyboardInterrupt

    def wake(name, board):
        board.usb_host = False
        board.power_on()
        while not (name in joined or ended.is_set()):
            board.wait_until(lambda: board.in_deep_sleep or name in joined or ended.is_set(), 600)
            if name not in joined and board.in_deep_sleep:
                board.skip_sleep()

    with Ether(len(truths) + 1) as ether, ThreadPoolExecutor(1) as pool:
        ether.fit(len(truths), NM3(start_s=0), EN=1)
        boards = {}
        for node, truth in enumerate(truths):
            modem = NM3((300 * math.cos(node), 300 * math.sin(node), 50))
            board = boards[str(node + 1)] = stand_in(kind="pyboard", modem=modem, uart=ether.ports[node])
            board.sense(truth)
            results = sparsemote.flash("sea-twelve", [board.port], node=str(node + 1))
            assert results.problems == []
            assert (
                "modem nm3: answers on a supply of 5.0 V, and is off in sleep"
                in results.flashed[0].installed.parts.seen
            )
            board.power_cut()
        waking = pool.submit(lambda: [wake(*named) for named in boards.items()])
        try:
            sparsemote.live_sink("sea-twelve", ether.ports[-1], "out", rounds=1, watch=watch)
        finally:
            ended.set()
        waking.result()
        for board in boards.values():
            board.wait_until(lambda board=board: board.in_deep_sleep, 600)
        return [(board.radio.powered, board.level("X3")) for board in boards.values()]


def test_sea_twelve_from_flash_to_the_sinks_tables(stand_in):
    truths = [4.25, 11.5]
    assert deploy(stand_in, truths) == [(False, None)] * len(truths)
    readings = pd.read_csv("out/readings.csv", index_col=0)
    assert readings.shape == (1, 12)
    assert readings.iloc[0].dropna().tolist() == truths
