"""What the self-test says of a board's modem, sensor and battery."""

import re
from pathlib import Path

import pytest
import serial

import sparsemote
from sparsemote_hil.ether import Ether
from sparsemote_hil.modems import E22

E22_KEYS = "--set channel.modem=e22 --set channel.baud=9600 --set channel.bitrate=2400 --set protocol.period_s=60"
HC12_KEYS = "--set channel.modem=hc-12 --set channel.baud=9600"


@pytest.fixture
def flash(command):
    return lambda board, options="": command(f"flash pair.toml --port {board.port} --node 1 {options}")


def test_a_board_that_is_wired_well_shows_its_reading_and_battery(stand_in, flash):
    board = stand_in(modem="e22")
    board.sense(-3.25, battery_v=3.7)
    status, printed = flash(board, E22_KEYS)
    assert status == 0
    assert all(words in printed for words in ("self-test passed", "ds18b20: -3.25 °C\n", "battery: 3.70 V", "13 dBm"))
    assert (board.record.sleeps > 0, board.record.boots) == (True, 1)


@pytest.mark.parametrize(
    ("options", "keys", "words"),
    [
        ({"wires": {"RXD": 1, "TXD": 0}}, E22_KEYS, "RXD on pin 0, TXD on pin 1, M0 on pin 2, M1 on pin 3"),
        ({"kind": "pyboard", "wires": {"M0": None}}, E22_KEYS, "does not answer: check its supply, RXD on pin X1, "),
        ({"wires": {"M1": None}}, E22_KEYS, "does not leave its mode for commands: check M0 on pin 2, M1 on pin 3"),
        ({"wires": {"M0": "GND"}}, E22_KEYS, "does not leave its mode for commands"),
        ({"wires": {"AUX": None}}, E22_KEYS, "check AUX on pin 4"),
        ({"modem": E22(baud=19200)}, E22_KEYS, "is set to 19200 baud, but channel.baud is 9600"),
        ({"modem": E22(air_bps=1200)}, E22_KEYS, "is set to 1200 bit/s on the air"),
        ({"modem": "hc-12", "wires": {"SET": "GND"}}, HC12_KEYS, "mode for commands: check SET on pin 2"),
        ({"modem": "hc-12", "wires": {"SET": None}}, HC12_KEYS, "SET on pin 2, and that it is set to 9600 baud"),
        ({"probes": 2}, "", "pin 26 has several probes, 28"),
        ({"wires": {"DQ": 27}}, "", "the ds18b20 gives no reading: check its supply, DQ on pin 26"),
        ({"kind": "esp32"}, "--set board.sensor=adc", "pin 32 is not between 0.15 and 2.45 V"),
    ],
)
def test_what_is_miswired_is_named_and_the_firmware_is_installed(stand_in, flash, options, keys, words):
    board = stand_in(**{"modem": "e22"} | options)
    board.sense(volts=3)
    status, printed = flash(board, keys)
    (error,) = [line for line in printed.splitlines() if line.startswith("error: node '1'")]
    assert (status, words in error, "self-test passed" in printed) == (1, True, False)
    board.wait_until(lambda: board.record.feeds > 1)


def test_a_bare_board_is_flashed_with_unwired_and_tested_later(stand_in, flash):
    board = stand_in(modem="e22", wires=dict.fromkeys(("RXD", "TXD", "M0", "M1", "AUX", "DQ")))
    assert flash(board, f"{E22_KEYS} --unwired")[0] == 0
    board.wires = {}
    board.power_on()
    status, printed = flash(board, E22_KEYS)
    assert (status, "up to date, self-test passed" in printed) == (0, True)


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [
        ("def start(): return 5000\ndef read(row): print('ok'); return 2150", 0, "sensor code: 21.5\n"),
        ("def read(row): return 1 // 0", 1, "ZeroDivisionError"),
        ("def start(): return 10**6\ndef read(row): return 1", 1, "longer than a round"),
        ("raise OSError('no such part')\ndef read(row): pass", 1, "your code fails:\nTraceback"),
    ],
)
def test_the_users_sensor_is_read(stand_in, flash, code, status, words):
    Path("mine.py").write_text(code)
    keys = "--set board.sensor=code --set board.code=mine.py --set signal.resolution=0.01 --set protocol.period_s=60"
    outcome = flash(stand_in(), keys)
    assert (outcome[0], words in outcome[1]) == (status, True)


def test_the_users_code_is_not_run_unless_it_is_the_sensor(stand_in, flash):
    Path("mine.py").write_text("raise OSError")
    assert flash(stand_in(), "--set board.code=mine.py")[0] == 0


@pytest.mark.parametrize(
    ("modem", "keys", "dbm"), [("e22", f"{E22_KEYS} --set channel.power_dbm=10", 10), ("hc-12", HC12_KEYS, 8)]
)
def test_the_sinks_modem_takes_its_power_as_build_says(stand_in, command, modem, keys, dbm):
    printed = command(f"build pair.toml --board esp32 {keys}")[1]
    straps, hexadecimal, text = re.search(
        r"sink's modem .* with (.*), send it (?:the bytes (.*) at|(AT.*)\.)", printed
    ).groups()
    with Ether(1) as ether, serial.Serial(ether.ports[0], 9600, timeout=30) as port:
        radio = ether.fit(
            0, modem, **{pin: int(level == "high") for pin, level in re.findall(r"(\w+) (low|high)", straps)}
        )
        port.write(text.encode() if text else bytes.fromhex(hexadecimal))
        port.read(4)
    assert (radio.dbm, radio.flash_writes) == (dbm, 1)


def test_a_node_that_cannot_set_its_power_and_another_kind_of_board_are_pointed_out(stand_in, flash):
    board = stand_in(kind="esp32", modem="e22", wires={"M0": "GND", "M1": "GND"})
    status, printed = flash(board, f"{E22_KEYS} --set board.mode_pins=[] --set board.kind=pico --board pico")
    assert status == 0
    assert "cannot set its modem's power. Set each to 13 dBm" in printed
    assert "board.kind is pico, so its battery figures do not hold for the esp32" in printed
    assert sparsemote.build("pair.toml", "pico", "out", changes={"board.kind": "pico"}).notes == []


LORA = """
network = { nodes = 2 }
signal = { kind = "synthetic", history = 0 }
channel = { modem = "sx1262" }
protocol = { exchange = "star", period_s = 600 }
board = { sensor = "sht4x" }
"""


def test_a_heltec_shows_its_radio_sensor_and_battery_and_sends_nothing(stand_in, flash):
    Path("pair.toml").write_text(LORA)
    board = stand_in(kind="heltec-wsl3.2")
    board.sense(-3.25, battery_v=3.6)
    status, printed = flash(board)
    assert status == 0
    assert all(words in printed for words in ("866500 kHz, SF9 and 14 dBm", "sht4x: -3.25 °C\n", "battery: 3.60 V"))
    assert "sink's modem" not in printed


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"oscillator": None}, "the sx1262 stays busy: check its supply, BUSY on pin 26"),
        ({"wires": {"MOSI": 19, "MISO": 23}}, "does not answer: check NSS on pin 27, SCK on pin 18, MOSI on pin 23"),
        ({"wires": {"DIO1": None}}, "check DIO1 on pin 21"),
        ({"wires": {"NRESET": None}}, "cannot be reset: check NRESET on pin 25"),
        ({"oscillator": "crystal"}, "set board.tcxo_v to its TCXO's voltage, or to false for a crystal"),
        ({"wires": {"SDA": 33, "SCL": 32}}, "gives no reading: check its supply, SDA on pin 32, SCL on pin 33"),
        ({"i2c": {0x45: "sht4x"}}, "but something does at 0x45: set board.sensor_address to that"),
        ({"i2c": {0x44: "sht3x"}}, 'If it is an sht3x, set board.sensor = "sht3x"'),
        ({"kind": "heltec-wsl3", "wires": {"PULL_UP": "3V3"}}, "pin 2 and 3 would feed the sensors while pin 36 has"),
    ],
)
def test_what_is_miswired_on_spi_or_i2c_is_named(stand_in, flash, options, words):
    Path("pair.toml").write_text(LORA)
    status, printed = flash(stand_in(**{"kind": "esp32", "oscillator": "tcxo"} | options))
    (error,) = [line for line in printed.splitlines() if line.startswith("error: node '1'")]
    assert (status, words in error) == (1, True), error


def test_flash_shows_every_quantity_and_the_probes_that_are_yet_to_be_named(stand_in, flash):
    tables = """
[quantities]
air = {}
rh = {}
p = { sensor = "bme280", unit = "kPa" }
damp = { sensor = "bme280", measures = "humidity" }
[quantities.deep]
sensor = "ds18b20"
[quantities."soil 5 cm"]
sensor = "ds18b20"
"""
    Path("pair.toml").write_text(LORA + tables)
    board = stand_in(kind="heltec-wsl3", i2c={0x44: "sht4x", 0x76: "bmp280"}, probes=2)
    warm, cold = board.probe_codes
    board.sense(-3.25, humidity=64.2, hpa=871.3)
    board.sense(30.5, part=warm)
    status, printed = flash(board)
    assert status == 1
    for words in (
        "air, sensor sht4x's temperature: -3.25 °C\n",
        "rh, sensor sht4x's humidity: 64.2 %\n",
        "p, sensor bmp280's pressure: 87.1",
        "the bme280 gives no reading of damp: it is a BMP280",
        f"{warm} at 30.5 °C",
        f"{cold} at -3.25 °C",
        'Write 1 = "CODE" under [quantities.deep.probes] and [quantities."soil 5 cm".probes]',
        "Node '1', '2' will not read a DS18B20",
    ):
        assert words in printed
    named = f'[quantities.deep.probes]\n1 = "{warm}"\n[quantities."soil 5 cm".probes]\n1 = "{cold}"'
    Path("pair.toml").write_text(LORA + tables + named)
    board.sense(None, part=cold)
    printed = flash(board)[1]
    assert f"deep, sensor ds18b20 {warm}: 30.5 °C" in printed
    assert f"no reading of soil 5 cm: the probe {cold} does not answer" in printed
