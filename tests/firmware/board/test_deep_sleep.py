"""A star's node through deep sleep, on the stand-in board. It has no sink, so it calls, gives up and sleeps."""

import struct
from pathlib import Path

import pytest
import serial

import sparsemote
from sparsemote.live.fleet import load_fleet
from sparsemote_hil.ether import Ether
from sparsemote_node.link.cipher import Siv
from sparsemote_node.link.framing import Deframer
from tests.support.bench import prompt
from tests.support.slots import SLOT, put_slot

STAR = {"protocol.exchange": "star", "protocol.period_s": 600, "board.sensor": "adc", "board.light_sleep": False}
E22 = STAR | {"channel.modem": "e22", "channel.bitrate": 62500, "channel.baud": 9600, "channel.slack_ms": 50}
SLOW = STAR | {"channel.slack_ms": 100}  # so that its calls are far enough apart for a deep sleep
ENDLESS = {"sleep_drift_ppm": -999_000}  # a sleep ends only when the test skips it


def asleep(board):
    """For good: a pyboard's watchdog first bites."""
    board.wait_until(lambda: board.in_deep_sleep and not board.record.watched and board.in_deep_sleep)


def wake_once(board):
    board.skip_sleep()
    asleep(board)


def last_report(ether, changes):
    """Its ticket, and the milliseconds since the node drew that, as docs/reference/wire.md lays them out."""
    fleet = load_fleet("pair.toml", changes)
    stream, data = Deframer(64), bytearray(ether.frames[-1].data)
    at = 0
    while at < len(data) and not stream.length:
        at = stream.feed(data, at, len(data))
    assert Siv(fleet.deployment.node_key(fleet.air_key(bytes(32)), 0)).open(stream.message, 2, stream.length)
    ticket, low, high = struct.unpack_from("<4sHH", stream.message, 2)
    return ticket, 64 * ((high & 0x3FFF) << 16 | low)


@pytest.fixture
def ether():
    with Ether(2) as ether:
        yield ether


@pytest.fixture
def sleeper(stand_in, ether):
    def make(changes, **options):
        board = stand_in(uart=ether.ports[0], **{"usb_host": False} | ENDLESS | options)
        put_slot(board, "pair.toml", changes, boots=True)
        board.power_on()
        asleep(board)
        return board

    return make


def test_a_wake_is_silent_and_leaves_the_modem_and_the_flash_alone(sleeper, ether):
    board, commands = sleeper(E22, kind="esp32", modem="e22"), []
    files = {path: path.stat().st_mtime_ns for path in board.folder.rglob("*")}
    obey = board.radio._obey
    board.radio._obey = lambda command: commands.append(command) or obey(command)
    board.record.output.clear()
    tickets = set()
    for _ in range(2):
        frames = len(ether.frames)
        wake_once(board)
        board.wait_until(lambda frames=frames: board.radio.mode == "asleep" and len(ether.frames) > frames)
        tickets.add(last_report(ether, E22)[0])
        assert [(board.level(pin), board.times_let_go(pin)) for pin in (18, 19)] == [(1, 0)] * 2
    assert (len(tickets), commands, board.record.wifi_starts, board.record.output) == (1, [], 1, b"")
    assert {path: path.stat().st_mtime_ns for path in board.folder.rglob("*")} == files


@pytest.mark.parametrize(("kind", "mishap"), [("esp32-c3", "a flipped bit"), ("pyboard", "a brown-out")])
def test_the_state_and_the_time_last_through_a_wake_and_nothing_else(sleeper, ether, kind, mishap):
    def next_report():
        frames = len(ether.frames)
        while len(ether.frames) == frames:
            wake_once(board)
        return (*last_report(ether, SLOW), board.rtc_s)

    board = sleeper(SLOW, kind=kind, version=(1, 26, 0))
    ticket, since_ms, clock_s = next_report()
    board.skip_sleep(late_s=5000)
    asleep(board)
    assert last_report(ether, SLOW)[0] == ticket
    assert (last_report(ether, SLOW)[1] - since_ms) / 1000 == pytest.approx(board.rtc_s - clock_s, abs=30)
    assert board.rtc_s - clock_s > 5000

    if mishap == "a brown-out":
        board.brown_out()
        asleep(board)
    else:
        board.retained[5] ^= 1
    assert next_report()[0] != ticket


def test_a_heltecs_radio_and_sensor_stay_off_through_its_sleeps(stand_in):
    """NSS is pin 8, and the sensors have power while pin 36 is low."""
    board = stand_in(kind="heltec-wsl3", **ENDLESS)
    put_slot(board, "lora-thirty", {"channel.spreading_factor": 7}, boots=True)
    board.power_on()
    asleep(board)
    wake_once(board)
    assert (board.sx1262.mode, board.sx1262.meter.read()[0]["tx"] > 0) == ("sleep", True)
    assert [(board.level(pin), board.times_let_go(pin)) for pin in (8, 36)] == [(1, 0)] * 2


def test_the_radio_is_not_built_until_the_node_listens(stand_in, loop_bench):
    bench = loop_bench(E22, scenario="pair.toml", kind="esp32", modem="e22")
    bench.exec("radio.sleep(); kept = Retained(); kept.state, kept.saved_ms = loop.node.save(), rtc_ms() - 99999")
    bench.exec("loop = Loop(settings, key, wiring, loop.chip, kept); loop.serve()")
    assert bench.eval("loop.node.wanted_sample") == 0
    bench.exec("loop.follow(); loop.serve()")
    assert bench.eval("loop.radio is None and loop.node.listening")
    bench.exec("loop.follow()")
    assert bench.stand_in.radio.mode == "normal"


def test_a_node_that_keeps_failing_sleeps_for_longer_each_time(sleeper, tmp_path):
    (tmp_path / "mine.py").write_text("1 // 0")
    board = sleeper(E22 | {"board.code": "mine.py"}, kind="esp32", modem="e22")
    written = (board.folder / SLOT / "error.txt").stat().st_mtime_ns
    wake_once(board)
    assert (board.level(18), board.level(19)) == (1, 1)
    assert board.record.deep_sleeps_ms == [15_000, 30_000]
    assert (board.folder / SLOT / "error.txt").stat().st_mtime_ns == written


def test_a_pico_that_keeps_failing_rests_in_light_sleep(stand_in):
    board = stand_in()
    put_slot(board, "pair.toml", {}, boots=True)
    (board.folder / SLOT / "settings.bin").write_bytes(b"")
    board.power_on()
    board.wait_until(lambda: b"rests for 30 s" in board.record.output)
    assert board.record.sleeps >= 15 // 4


def test_flash_resets_a_sleeping_board_behind_a_bridge_and_starts_it_afresh(stand_in, monkeypatch):
    board = stand_in(kind="esp32", hurried=False)
    put_slot(board, "pair.toml", SLOW, boots=True)
    with prompt(board) as transport:
        transport.serial.write(b"machine.deepsleep()\4")
        asleep(board)
    for line in ("dtr", "rts"):
        monkeypatch.setattr(serial.Serial, f"_update_{line}_state", lambda port: board.set_lines(port.dtr, port.rts))
    results = sparsemote.flash("pair.toml", [board.port], changes=SLOW)
    assert (results.problems, results.flashed[0].board.node) == ([], "1")
    board.wait_until(lambda: b"sparsemote: starting /sparsemote/b" in board.record.output)


@pytest.mark.parametrize("kind", ["esp32-s3", "pyboard"])
def test_a_board_with_its_own_usb_needs_its_button_and_then_stays_awake(sleeper, kind):
    board = sleeper(SLOW, kind=kind)
    board.plug_in()
    (problem,) = sparsemote.boards([board.port]).problems
    assert "press its reset button (RST or EN)" in problem
    sleeps, feeds = board.record.deep_sleeps, board.record.feeds
    board.press_reset()
    board.wait_until(lambda: board.record.feeds > feeds + 2 and Path(board.port).exists())
    assert [found.node for found in sparsemote.boards([board.port]).boards] == ["1"]
    assert board.record.deep_sleeps == sleeps
