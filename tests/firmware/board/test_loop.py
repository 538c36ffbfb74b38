"""What the loop itself does, on the stand-in board. The node's part is tested in the emulator."""

import re

import pytest

from sparsemote_node.link.words import NO_READING, read_word
from tests.support.heap import WITH_HEAP
from tests.support.slots import put_slot

# One node with no sink: it founds a network of its own, and solves every round.
ALONE = """
network = { nodes = 1 }
signal = { kind = "sparse", samples = 1, nonzeros = 1, rows = 4, resolution = 0.01 }
channel = { modem = "transparent", bitrate = 115200, baud = 115200, slack_ms = 10 }
protocol = { period_s = 1.2, deadline_s = 0.2 }
node = { step_ms = 1 }
"""
# The heap is locked for two rounds, after one to warm up, but for the cipher, whose hash objects cannot be reused.
LOCKED_ROUNDS = f"""{WITH_HEAP}
def rounds(count):
    last = loop.node.role.station.clock.round + count
    while loop.node.role.station.clock.round < last:
        loop.serve()
        loop.follow()
loop.node.role.station.session.found(0)
rounds(1)
Siv.seal, Siv.open = with_heap(Siv.seal), with_heap(Siv.open)
micropython.heap_lock()
try:
    rounds(2)
finally:
    micropython.heap_unlock()
"""
TRYING_THE_HEAP = """
seen = [None]
def work():
    try:
        seen[0] = not bytearray(99)
    except MemoryError:
        seen[0] = True
    return 0
loop.node.work = work
loop.serve()
loop.read_sensor()
"""


@pytest.fixture
def alone(tmp_path):
    (tmp_path / "alone.toml").write_text(ALONE)
    return tmp_path / "alone.toml"


def coded(tmp_path, code):
    (tmp_path / "mine.py").write_text(code)
    return {"board.sensor": "code", "board.code": tmp_path / "mine.py"}


def test_what_the_users_code_raises_or_returns_wrongly_is_no_reading(loop_bench, alone, tmp_path):
    code = "def start(): return 'soon'\ndef read(row): return (2.5, None, 1 << 40, -40)[row]"
    bench = loop_bench(coded(tmp_path, code) | {"signal.rows": 5}, scenario=alone)
    printed = bench.transport.exec("assert loop.sensor.start() == 0\nloop.read_sensor()")
    readings = bench.eval("bytes(loop.readings)")
    assert [read_word(readings, at) for at in range(0, 15, 3)] == [NO_READING] * 3 + [-40, NO_READING]
    assert all(word in printed for word in (b"soon", b"2.5", b"IndexError"))


def test_each_result_is_handed_over_once_even_if_on_result_raises(stand_in, alone, tmp_path):
    code = (
        "def read(row): return 0\ndef on_result(round_, entries, trusted):\n print('round', round_, entries)\n 1 // 0"
    )
    board = stand_in()
    put_slot(board, alone, coded(tmp_path, code), boots=True)
    board.power_on()
    board.wait_until(lambda: board.record.output.count(b"ZeroDivisionError") >= 3)
    rounds = [int(number) for number in re.findall(rb"round (\d+) \[", board.record.output)]
    assert len(rounds) >= 3
    assert rounds == sorted(set(rounds))
    assert board.record.boots == 2


def test_a_hung_sensor_meets_the_watchdog(stand_in, alone, tmp_path):
    board = stand_in()
    put_slot(board, alone, coded(tmp_path, "import time\ndef read(row): time.sleep(60)"), boots=True)
    board.power_on()
    board.wait_until(lambda: board.record.bites)
    feeds = board.record.feeds
    board.wait_until(lambda: board.record.feeds > feeds + 1)


@pytest.mark.parametrize(("kind", "modem", "sensor"), [("pico", "e22", "ds18b20"), ("esp32", "hc-12", "code")])
def test_a_steady_round_allocates_nothing(loop_bench, alone, tmp_path, kind, modem, sensor):
    """The radio is woken, used and put to sleep in each round."""
    changes = coded(tmp_path, "def read(row): return 7") if sensor == "code" else {"board.sensor": sensor}
    changes |= {"channel.modem": modem, "channel.baud": 9600, "protocol.period_s": 2, "protocol.deadline_s": 1}
    changes |= {"board.battery_pin": 27}
    bench = loop_bench(changes, scenario=alone, kind=kind, modem=modem)
    frames = bench.radiate(LOCKED_ROUNDS)
    assert len(frames) >= 2
    assert bench.stand_in.record.sleeps >= 2
    assert bench.eval("loop.node.role.solved_round") >= 1
    assert bench.eval("bytes(loop.readings)")[:3] not in (bytes(3), b"\0\0\x80")


@pytest.mark.parametrize(("more", "locked"), [("", True), ("def setup(pin): pin.irq(print)", False)])
def test_the_node_works_under_the_heaps_lock_unless_the_users_code_has_callbacks(
    loop_bench, alone, tmp_path, more, locked
):
    bench = loop_bench(coded(tmp_path, f"def read(row): return len([row] * 99)\n{more}"), scenario=alone)
    bench.exec(TRYING_THE_HEAP)
    assert bench.eval("seen[0]") == locked
    assert read_word(bench.eval("bytes(loop.readings)"), 0) == 99


def test_an_esp32_c3_sleeps_only_without_a_usb_host(stand_in, alone):
    boards = [stand_in(kind="esp32-c3", usb_host=usb_host) for usb_host in (True, False)]
    for board in boards:
        put_slot(board, alone, {}, boots=True)
        board.power_on()
    boards[1].wait_until(lambda: boards[1].record.sleeps > 2 and boards[0].record.feeds > boards[1].record.feeds / 2)
    assert boards[0].record.sleeps == 0
