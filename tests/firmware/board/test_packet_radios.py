"""The drivers of the SX1262, ESP-NOW and the SHT4x, on real MicroPython and the stand-in parts."""

import pytest

from sparsemote_hil.espnow import BROADCAST, EspNow
from tests.support.others_drivers import Wired, lorarf, lorarf_send

LORA = {"channel.modem": "sx1262", "channel.spreading_factor": 7, "board.sensor": "sht4x"}
ESPNOW = {"channel.modem": "espnow", "board.sensor": "sht4x"}
PACKET = bytes(range(21))
SEND = f"radio.send(bytearray({PACKET + b'not this'!r}), {len(PACKET)})"
SET_TX = 0x83


def heltec(loop_bench, changes=(), **options):
    return loop_bench(LORA | dict(changes), **{"kind": "heltec-wsl3"} | options)


def awaken(board):
    board.exec("radio.wake(); radio.hears()")  # which waits until the chip is no longer busy


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({}, {}),
        ({"kind": "pico", "oscillator": "crystal"}, {"board.tcxo_v": False}),
        *(({"kind": kind, "oscillator": "tcxo"}, {}) for kind in ("esp32", "esp32-c3", "esp32-s3", "pyboard")),
    ],
)
def test_our_driver_and_lorarf_hear_each_other(loop_bench, options, changes):
    board = heltec(loop_bench, changes, **options)
    chip, other = board.stand_in.sx1262, Wired(board.ether, 1)
    lora = lorarf(other)
    lora.request(lora.RX_CONTINUOUS)
    board.stand_in.wait_until(lambda: not other.busy())
    board.exec(f"loop.nap(5); {SEND}; radio.hears()")
    assert lora.wait(60)
    assert (lora.get(lora.available()), board.ether.frames[0].dbm) == (PACKET, 14)
    lora.standby()
    for chip.strength_dbm, data in ((-70, b"an answer"), (-121, bytes(range(100)))):
        lorarf_send(lora, data)
        assert (board.received(), board.eval("radio.strength_dbm"), board.received()) == (data, chip.strength_dbm, b"")
    assert chip.complaints == []


def up_to_sending(chip):
    """The last command of each kind, and the last write to each register, before the first SetTx."""
    commands = chip.commands[: [command[0] for command in chip.commands].index(SET_TX) + 1]
    return {command[: 3 if command[0] == 0x0D else 1].hex(): command for command in commands}


@pytest.mark.parametrize(
    ("region", "mhz", "factor", "bandwidth_khz", "dbm"),
    [("eu868", 866.5, 7, 125, 14), ("eu869", 869.525, 11, 125, 22), ("us915", 915, 8, 500, 22)],
)
def test_our_commands_are_lorarfs(loop_bench, region, mhz, factor, bandwidth_khz, dbm):
    changes = {"channel.region": region, "channel.spreading_factor": factor, "channel.power_dbm": dbm}
    board = heltec(loop_bench, changes | {"protocol.period_s": 3600})
    other = Wired(board.ether, 1)
    board.exec("radio.send(bytearray(b'hello'), 5)")
    lorarf_send(lorarf(other, mhz, factor, bandwidth_khz, dbm), b"hello")
    ours, theirs = up_to_sending(board.stand_in.sx1262), up_to_sending(other.chip)
    reads = {"11", "1d", "c0"}
    # Ours clears the oscillator's error, listens, and keeps the clock on. Theirs writes two registers' defaults.
    assert (ours.keys() - theirs.keys() - reads, theirs.keys() - ours.keys() - reads) == (
        {"07", "82", "93"},
        {"0d0736", "0d0740"},
    )
    differing = {name for name in (ours.keys() & theirs.keys()) - reads if not theirs[name].startswith(ours[name])}
    # By choice: the interrupts, the clock in standby, the image calibrated only once, and the amplifier's ramp.
    expected = {"08", "80", "89", "8e"}
    expected |= {"95"} if dbm == 14 else set()  # theirs shrinks the amplifier, which suits only some boards
    expected |= {"0d0889"} if bandwidth_khz == 500 else set()  # theirs mistakes the bandwidth's code for hertz
    assert differing == expected
    assert len({(frame.data, frame.dbm, frame.tuning) for frame in board.ether.frames}) == 1
    assert (len(board.ether.frames), board.stand_in.sx1262.complaints) == (2, [])


def test_a_damaged_or_overlong_packet_is_dropped(loop_bench):
    board = heltec(loop_bench)
    lora = lorarf(Wired(board.ether, 1))
    awaken(board)
    board.stand_in.sx1262.damages = 1
    for data, expected in ((b"damaged", 0), (bytes(9), 0), (bytes(8), 8)):
        lorarf_send(lora, data)
        assert board.eval("radio.receive(bytearray(8))") == expected


def test_a_sleeping_sx1262_is_left_alone_until_it_is_needed(loop_bench):
    board = heltec(loop_bench)
    chip = board.stand_in.sx1262
    board.exec(f"{SEND}; radio.sleep()")
    assert chip.meter.read()[0]["tx"] == pytest.approx(0.0566, abs=0.0002)
    commands = len(chip.commands)
    board.build_loop()
    board.exec("radio.receive(buffer); loop.nap(30)")
    assert (set(chip.meter.read()[0]), len(chip.commands), chip.complaints) == ({"sleep"}, commands, [])


def test_a_heltecs_sx1262_sleeps_when_another_radio_is_used(loop_bench):
    assert heltec(loop_bench, ESPNOW | {"channel.spreading_factor": None}).stand_in.sx1262.mode == "sleep"


def test_a_dead_sx1262_costs_packets_and_raises_nothing(loop_bench):
    board = heltec(loop_bench, wires={"NSS": "3V3"})
    with board.ether.timeline.present():
        board.stand_in.sx1262.drive(nss=1, nreset=0)
        board.stand_in.sx1262.drive = lambda nss, nreset: None
    board.exec(SEND)
    assert (board.received(), board.eval("radio.hears()"), board.ether.frames) == (b"", False, [])
    del board.stand_in.sx1262.drive


def test_the_sx1262_and_the_sht4x_need_no_heap(loop_bench):
    board = heltec(loop_bench)
    board.exec(
        "import micropython\ndef use(data):\n micropython.heap_lock()\n"
        " radio.send(data, 5); radio.wait(1); radio.receive(data); radio.sleep(); loop.chip.battery_mv()\n"
        " time.sleep_ms(loop.sensor.start()); loop.read_sensor(); micropython.heap_unlock()\nuse(bytearray(64))"
    )
    assert len(board.ether.frames) == 1


def test_espnow_carries_whole_packets_and_sleeps(loop_bench):
    board = loop_bench(ESPNOW, kind="esp32")
    present, wifi = board.ether.timeline.present, board.stand_in.espnow
    with present():
        other = EspNow(board.ether, 1, b"\2" * 6)
        other.switch(True, True)
        other.activate(True)
        other.add_peer(BROADCAST)
    board.ether.receivers[1] = other.receive

    def send(*packets):
        with present():
            for packet in packets:
                other.send(BROADCAST, packet)
        board.settle()

    assert wifi.meter.state == "off"
    board.exec(SEND)
    assert other.take(250)[1] == PACKET
    wifi.strength_dbm = -71
    send(b"one", bytes(1470), bytes(range(250)))
    assert [board.received() for _ in range(4)] == [b"one", b"", bytes(range(250)), b""]
    assert board.eval("radio.strength_dbm") == -71
    send(b"stale")
    board.exec("loop.nap(30)")
    assert wifi.meter.state == "off"
    awaken(board)
    send(b"fresh")
    assert (board.received(), wifi.complaints) == (b"fresh", [])


def read(board):
    board.exec("loop.nap(loop.sensor.start())")
    return board.eval("loop.sensor.read(0)")


def test_the_sht4x_has_power_only_while_it_is_read(loop_bench):
    board = heltec(loop_bench)
    part = board.stand_in.on_i2c[0x44]
    for celsius, steps in ((-40, -4000), (-0.01, -1), (21.37, 2137), (125, 12500), (None, None)):
        board.stand_in.sense(celsius)
        assert (part.meter.state, read(board), part.meter.state) == ("off", steps, "off")
    board.stand_in.sense(20)
    part.damages = 1
    assert (read(board), read(board)) == (None, 2000)


def test_a_slow_sensor_keeps_its_supply_through_a_light_sleep(loop_bench):
    board = heltec(loop_bench, {"board.sensor": "ds18b20"})
    board.exec("loop.sensor.start(); machine.lightsleep(1)")
    assert (board.stand_in.on_i2c[0x44].meter.read()[0]["starting"], board.stand_in.level(36)) == (
        pytest.approx(0.001),
        0,
    )


@pytest.mark.parametrize("kind", ["heltec-wsl3", "heltec-wsl3.2"])
def test_both_revisions_of_the_heltec_give_their_battery(loop_bench, kind):
    board = heltec(loop_bench, kind=kind)
    board.stand_in.sense(battery_v=3.6)
    assert [board.eval("loop.chip.battery_mv()") for _ in range(2)] == pytest.approx([3600] * 2, abs=10)
    assert board.stand_in.level(37) is None
