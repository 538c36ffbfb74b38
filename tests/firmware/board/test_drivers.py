"""The drivers and the chip's quirks, against the parts' data sheets and on the stand-in boards."""

import runpy
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from sparsemote_hil.inside.crc import crc8
from sparsemote_hil.modems import E22, HC12
from sparsemote_node.settings import BY_OTHER, BY_POWER, BY_WATCHDOG

PLAIN = {"channel.modem": "transparent"}
STRAPS = {"e22": {"M0": 0, "M1": 0}, "hc-12": {"SET": 1}, "transparent": {}}
FRAME = bytes(range(4, 34))
SEND = f"radio.send(bytearray({FRAME + b'not this'!r}), {len(FRAME)})"


def quick(modem):
    return E22(air_bps=62500) if modem == "e22" else modem


@pytest.mark.parametrize(
    ("scratchpad", "degrees"),
    [
        ("9101 4b46 7fff 0f10", 25.0625),
        ("5eff 4b46 7fff 0210", -10.125),
        ("90fc 4b46 7fff 1010", -55),
        ("5005 4b46 7fff 1010", 85),
        ("5005 4b46 7fff 0c10", None),  # after power-on
        ("ff07 4b46 7fff 0110", None),  # a conversion that failed
        ("0000 0000 0000 0000", None),  # the line is shorted
    ],
)
@pytest.mark.parametrize("damage", [0, 4])
def test_the_thermometer(monkeypatch, scratchpad, degrees, damage):
    assert crc8(bytes.fromhex("5005 4b46 7fff 0c10")) == 0x1C  # what a real part sends after power-on
    data, sent = bytes.fromhex(scratchpad), []

    def fill(buffer):
        buffer[:] = data + bytes([crc8(data) ^ damage])

    wire = SimpleNamespace(reset=lambda: True, writebyte=sent.append, write=sent.extend, readinto=fill, crc8=crc8)
    monkeypatch.setitem(sys.modules, "machine", SimpleNamespace(Pin=int))
    monkeypatch.setitem(sys.modules, "onewire", SimpleNamespace(OneWire=lambda _: wire))
    thermometer = runpy.run_path(find_spec("sparsemote_node.sensor.ds18b20").origin)["Thermometers"](26, [[]])
    assert thermometer.start() >= 750
    assert thermometer.read(0) == (None if damage or degrees is None else 16 * degrees)
    assert sent == [0xCC, 0x44, 0xCC, 0xBE]


@pytest.mark.parametrize(
    ("kind", "battery_pin", "inside", "outside"),
    [
        ("pico", 27, [0.01, 1.2, 3.29], [0, 3.4]),
        ("esp32", 34, [0.16, 1.2, 2.44], [0, 0.14, 2.46, 3.3]),
        ("esp32-c3", 1, [0.01, 1.2, 2.49], [0, 2.6]),
        ("pyboard", "X19", [0.01, 1.2, 3.29], [0, 3.4]),
    ],
)
def test_an_adc_gives_volts_or_no_reading(loop_bench, kind, battery_pin, inside, outside):
    keys = {"board.sensor": "adc", "board.battery_pin": battery_pin, "board.battery_range_v": 6.6}
    bench = loop_bench(PLAIN | keys, kind=kind, wires={"BATTERY": battery_pin})
    for volts in inside + outside:
        bench.stand_in.sense(volts=volts, battery_v=2 * volts)
        steps, millivolts = bench.eval("loop.sensor.read(0), loop.chip.battery_mv()")
        if volts in inside:
            assert (steps * 3.3 / 65535, millivolts / 2000) == pytest.approx((volts, volts), abs=0.002)
        else:
            assert (steps, millivolts) == (None, 0)


@pytest.mark.parametrize(
    ("kind", "modem", "dbm"),
    [
        *((kind, "e22", 13) for kind in ("pico", "pico2-w", "esp32", "esp32-c3", "pyboard")),
        ("pico", "hc-12", 8),
        ("esp32", "hc-12", 8),
        ("pico2", "transparent", None),
    ],
)
def test_a_frame_gets_out_before_a_sleep_and_frames_pass_after_it(loop_bench, kind, modem, dbm):
    bench = loop_bench({"channel.modem": modem}, kind=kind, modem=quick(modem))
    bench.ether.fit(1, quick(modem), **STRAPS[modem])
    linger = "time.sleep_ms(100)" if modem == "hc-12" else ""  # as a node does: SET would cut its frame off
    frames = bench.radiate(f"{SEND}\n{linger}\nloop.nap(400)")
    assert bench.stand_in.radio.mode == ("normal" if modem == "transparent" else "asleep")
    assert bool(bench.stand_in.record.sleeps) == (kind not in ("pyboard", "esp32-c3"))
    frames += bench.radiate(SEND)
    assert [(frame.data, frame.dbm) for frame in frames] == [(FRAME, dbm)] * 2
    bench.send(FRAME * 3)  # more than a pyboard's buffer holds by default
    assert bench.received() == FRAME * 3


def test_what_came_while_the_radio_slept_is_not_heard_late(loop_bench):
    bench = loop_bench(PLAIN | {"board.light_sleep": False})
    bench.exec("radio.sleep()")
    bench.send(FRAME)
    assert bench.received() == b""
    bench.exec("radio.wake()")
    assert bench.received() == b""


@pytest.mark.parametrize(
    ("name", "make", "changes", "writes"),
    [
        ("e22", E22, {"channel.power_dbm": 10}, 1),
        ("e22", E22, {"channel.power_dbm": 22}, 0),
        ("e22", lambda: E22(baud=57600), {"channel.power_dbm": 17, "channel.baud": 57600}, 1),
        ("hc-12", HC12, {"channel.power_dbm": -1}, 1),
        ("hc-12", HC12, {"channel.power_dbm": 20}, 0),
        ("hc-12", lambda: HC12(baud=1200), {"channel.power_dbm": 11, "channel.baud": 1200}, 1),
    ],
)
def test_the_power_is_set_and_saved_at_most_once(loop_bench, name, make, changes, writes):
    bench = loop_bench({"channel.modem": name} | changes, modem=make())
    bench.exec("radio.sleep()")
    bench.settle()
    assert bench.stand_in.radio.mode == "asleep"
    bench.stand_in.power_on()
    assert bench.stand_in.radio.dbm == changes["channel.power_dbm"]
    bench.connect()
    bench.build_loop()
    assert [(frame.data, frame.dbm) for frame in bench.radiate(SEND)] == [(FRAME, changes["channel.power_dbm"])]
    assert bench.stand_in.radio.flash_writes == writes


def test_a_modem_sends_nothing_until_it_has_confirmed_its_power(loop_bench):
    """Its TXD is on a pin that the UART at first does not listen to."""
    bench = loop_bench({}, modem=quick("e22"), wires={"TXD": 13})
    assert bench.radiate(SEND) == []
    bench.exec("radio.sleep(); radio._uart.init(rx=13)")
    assert [(frame.data, frame.dbm) for frame in bench.radiate(SEND)] == [(FRAME, 13)]


@pytest.mark.parametrize(
    ("changes", "wires"),
    [({"board.busy_pin": False}, {"AUX": None}), ({"board.mode_pins": [2]}, {"M1": 2})],
)
def test_an_e22_with_fewer_wires_sleeps_and_wakes(loop_bench, changes, wires):
    bench = loop_bench(changes, modem=quick("e22"), wires=wires)
    bench.exec("loop.nap(50)")
    assert bench.stand_in.radio.mode == "asleep"
    assert [frame.data for frame in bench.radiate(SEND)] == [FRAME]


@pytest.mark.parametrize("kind", ["pico", "pico2-w", "esp32", "pyboard"])
def test_each_reset_has_its_cause_and_a_new_seed(loop_bench, kind):
    bench = loop_bench(PLAIN, kind=kind, prepare="seed = random_seed()")
    seen = [bench.eval("reset_cause(), seed")]
    for code in ("machine.reset()", "WDT(timeout=20)"):
        bench.restart(code)
        bench.build_loop()
        seen.append(bench.eval("reset_cause(), seed"))
    assert [cause for cause, _ in seen] == [BY_POWER, BY_OTHER, BY_WATCHDOG]
    assert len({seed for _, seed in seen}) == 3
    if kind == "esp32":
        assert not bench.eval("__import__('network').WLAN().active()")
