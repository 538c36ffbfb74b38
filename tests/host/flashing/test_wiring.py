"""Wiring that a board cannot have. The stand-in, which is written from the ports' source, is the second opinion."""

from pathlib import Path

import pytest

import sparsemote
from sparsemote import InputError
from sparsemote.flashing.wiring import wiring
from sparsemote.hardware.boards import BOARDS
from sparsemote.scenario.loading import load_scenario
from tests.support.bench import prompt

ADC = {"sensor": "adc"}
LORA, ESPNOW = {"channel.modem": "sx1262"}, {"channel.modem": "espnow"}


def in_board(keys):
    return {key if "." in key else f"board.{key}": value for key, value in keys.items()}


@pytest.mark.parametrize(
    ("board", "keys", "message"),
    [
        ("pico", {"uart": 1}, "board.tx_pin is 0 by default, .* UART 1's TX needs pin 4, 8 or 20$"),
        ("pico", {"uart": 2}, "board.uart is 2, .* UART 0 or 1$"),
        ("pico", {"tx_pin": 1, "rx_pin": 0}, "board.tx_pin is 1, .* pin 0, 12, 16 or 28$"),
        ("pico", {"rx_pin": 15}, "board.rx_pin is 15, .* pin 1, 13 or 17$"),
        ("pico", ADC | {"sensor_pin": 15}, "board.sensor_pin is 15, .* pin 26, 27 or 28$"),
        ("pico", {"sensor_pin": 30}, "board.sensor_pin is 30"),
        ("pico", {"sensor_pin": "X7"}, "board.sensor_pin is 'X7'"),
        ("pico", {"sensor_pin": "GP2"}, "pin 2 .* twice, by board.mode_pins and board.sensor_pin"),
        ("pico", {"battery_pin": 5}, "board.battery_pin is 5, .* pin 26, 27, 28 or 29$"),
        ("pico", {"channel.baud": 14400}, "channel.baud is 14400, but the e22 takes 1200, "),
        ("pico-w", {"battery_pin": 29}, "board.battery_pin is 29, .* pin 26, 27 or 28$"),
        ("pico2-w", {"battery_pin": 29}, "board.battery_pin is 29"),
        ("pico2-w", {"mode_pins": [23, 3]}, "board.mode_pins is 23"),
        ("esp32", {"uart": 0}, "board.uart is 0, .* UART 1 or 2$"),
        ("esp32", {"tx_pin": 34}, "board.tx_pin is 34"),
        ("esp32", {"rx_pin": 9}, "board.rx_pin is 9"),
        ("esp32", {"busy_pin": 3}, "board.busy_pin is 3"),
        ("esp32", {"mode_pins": [18, 35]}, "board.mode_pins is 35, .* an output needs"),
        ("esp32", {"sensor_pin": 36}, "board.sensor_pin is 36, .* sensor ds18b20 needs"),
        ("esp32", ADC | {"sensor_pin": 22}, "board.sensor_pin is 22"),
        ("esp32-c3", {"uart": 2}, "board.uart is 2, .* UART 1$"),
        ("esp32-c3", {"sensor_pin": 18}, "board.sensor_pin is 18"),
        ("esp32-c3", {"battery_pin": 8}, "board.battery_pin is 8, .* pin 0, 1, 2, 3 or 4$"),
        ("pyboard", {"uart": 2}, "pin X3 .* twice, by board.uart and board.mode_pins"),
        ("pyboard", {"uart": 5}, "board.uart is 5, .* UART 1, 2, 3, 4 or 6$"),
        ("pyboard", {"sensor_pin": 7}, "board.sensor_pin is 7, .* pin X1, "),
        ("pyboard", {"sensor_pin": "A0"}, "pin X1 .* twice"),
        ("pyboard", {"tx_pin": "X1"}, "remove board.tx_pin"),
        ("pyboard", ADC | {"sensor_pin": "Y3"}, "board.sensor_pin is 'Y3'"),
        ("pico-w", ESPNOW, "the pico-w has no ESP-NOW: it takes an esp32, "),
        ("esp32", ESPNOW | ADC | {"sensor_pin": 4}, "board.sensor_pin is 4, .* beside ESP-NOW needs pin 32, "),
        ("esp32", LORA | {"nss_pin": 34}, "board.nss_pin is 34, .* an output needs"),
        ("esp32", LORA | {"dio1_pin": 18}, "pin 18 .* twice, by board.sck_pin and board.dio1_pin"),
        ("esp32", LORA | {"busy_pin": False}, "cannot be driven without its BUSY pin"),
        ("esp32", {"sensor": "sht4x", "scl_pin": 35}, "board.scl_pin is 35, .* I2C needs"),
        ("esp32-s3", LORA | {"sensor_pin": 13}, "pin 13 .* twice, by board.busy_pin and board.sensor_pin"),
        ("heltec-wsl3", LORA | {"nss_pin": 5}, "wired on the board: remove board.nss_pin"),
        ("heltec-wsl3", LORA | {"sensor": "sht4x", "sda_pin": 9}, "board.sda_pin is 9"),
        ("heltec-wsl3", LORA | {"sensor_pin": 36}, "board.sensor_pin is 36"),
        ("heltec-wsl3", LORA | {"tcxo_v": 2}, "board.tcxo_v is 2, but an SX1262 gives 1.6, "),
        ("heltec-wsl3", LORA | {"channel.spreading_factor": 12, "protocol.frame_bytes": 99}, "on the air for 3941 ms"),
    ],
)
def test_impossible_wiring_is_not_built(tmp_path, monkeypatch, board, keys, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        sparsemote.build("field-five", board, "out", changes=in_board(keys))
    assert list(tmp_path.iterdir()) == []


def test_pin_0_is_a_pin_false_is_none_and_a_name_is_its_number():
    keys = {"battery_pin": False, "busy_pin": 0, "tx_pin": "GP14", "mode_pins": [2, "GPIO5"]}
    wired = wiring(load_scenario("field-five", in_board(keys)), BOARDS["pico2"])
    assert repr([wired["battery_pin"], wired["busy_pin"], wired["line"]["tx"], wired["mode_pins"]]) == (
        "[None, 0, 14, [2, 5]]"
    )


@pytest.mark.parametrize("kind", BOARDS)
def test_the_stand_in_is_recognised_and_takes_every_pin_that_is_allowed(stand_in, kind):
    pinout, board = BOARDS[kind].pinout, stand_in(kind=kind)
    (found,) = sparsemote.boards([board.port]).boards
    assert (found.model, found.kind(None, kind)) == ("esp32-s3" if kind == "heltec-wsl3" else kind, kind)
    code = [f"Pin({pin!r}, Pin.OUT)" for pin in pinout.outputs] + [f"Pin({pin!r}, Pin.IN)" for pin in pinout.inputs]
    code += [f"ADC(Pin({pin!r}))" for pin in (*pinout.analog, *pinout.supply)]
    code += [
        f"assert Pin({name!r})._id == Pin({pin!r})._id" for name, pin in pinout.aliases.items() if pin in pinout.inputs
    ]
    for uart, (sending, receiving) in pinout.uarts.items():
        ends = [f"tx={pin}" for pin in sending] + [f"rx={pin}" for pin in receiving]
        safe = f"UART({uart}, 9600, {ends[0]}, {ends[-1]})"
        code += [f"UART({uart}, 9600)"] if kind == "pyboard" else [f"{safe}.init({end})" for end in ends]
    with prompt(board) as transport:
        transport.exec("\n".join(code))
    assert board.record.boots == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"board.uart": 0}, "on the esp32 a modem can have UART 1 or 2"), ({}, "does not say what sensor")],
)
def test_flash_refuses_before_it_writes_anything(stand_in, changes, message):
    """Such wiring is right for a Pico, which the scenario assumes."""
    if not changes:
        Path("pair.toml").write_text(Path("pair.toml").read_text().replace('sensor = "ds18b20"', ""))
    board = stand_in(kind="esp32")
    with pytest.raises(InputError, match=message):
        sparsemote.flash("pair.toml", [board.port], changes=changes)
    with pytest.raises(InputError, match=message):
        sparsemote.build("pair.toml", "esp32", "out", changes=changes)
    assert sorted(path.name for path in Path().rglob("*")) == ["board-0", "pair.toml"]


def test_logs_beyond_the_boards_adc_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs.csv").write_text(
        "time,a,b\n" + "".join(f"{row},{2.7 + row % 7 / 50},{2.8 + row % 5 / 50}\n" for row in range(60))
    )
    Path("volts.toml").write_text('signal = { kind = "field", readings = "logs.csv" }\nboard = { sensor = "adc" }')
    with pytest.raises(InputError, match=r"gives 0\.15 to 2\.45"):
        sparsemote.build("volts.toml", "esp32", "out")
    assert list(sparsemote.build("volts.toml", "pyboard", "out").folders) == ["a", "b"]


@pytest.mark.parametrize(
    ("code", "callbacks"),
    [
        ("from machine import ADC\nimport time, struct", False),
        ("from machine import Timer as Clock", True),
        ("import machine\nmachine.Pin(5).irq(print)", True),
        ("import my_anemometer", True),
        ("def start():\n    import _thread", True),
    ],
)
def test_code_that_may_run_by_itself_is_told_from_code_that_cannot(tmp_path, code, callbacks):
    (tmp_path / "mine.py").write_text(code)
    scenario = load_scenario("field-five", {"board.code": tmp_path / "mine.py"})
    assert wiring(scenario, BOARDS["pico"])["callbacks"] == callbacks
