"""Which part is on which pin of a board. Wiring that the board cannot have is refused."""

import ast
from pathlib import Path
from typing import Any

from sparsemote.data.text import read_text
from sparsemote.errors import InputError
from sparsemote.flashing.pin_ledger import PinLedger, listed
from sparsemote.flashing.sensor_wiring import SensorWiring
from sparsemote.hardware.boards import BOARDS, Board
from sparsemote.hardware.modems import TCXO_VOLTS
from sparsemote.hardware.pins import Pin
from sparsemote.scenario.schema import Scenario
from sparsemote_node.radio import LONGEST_AIRTIME_MS

MODE_PINS = {"e22": ("M0", "M1"), "hc12": ("SET",), "transparent": ()}  # by the firmware's driver
_DRIVERS = {"pins": "e22", "at": "hc12", "spi": "sx1262", "wifi": "espnow", "supply": "nm3"}
_USUAL_TCXO_V = 1.8
BAUDS = (1200, 2400, 4800, 9600, 19200, 38400, 57600, 115200)  # of the HC-12, and of the E22 by its codes
_NM3_BAUD = 9600
_RX_BUFFER_BYTES = 512
_MOST_CODE_BYTES = 200_000
_PLAIN_MODULES = {"array", "dht", "ds18x20", "machine", "math", "micropython", "onewire", "struct", "time"}
_CALLBACK_NAMES = {"irq", "Timer", "USBDevice", "schedule", "__import__", "eval", "exec", "getattr"}


def wiring(scenario: Scenario, board: Board, node: str | None = None) -> dict[str, Any]:
    """As the firmware's loop, chip and drivers read it. Nodes differ only in the codes of their DS18B20 probes."""
    keys, pins = scenario.board, PinLedger(scenario, board)
    senses = any(quantity.sensor == "code" for quantity in scenario.measured)
    code = _checked_code(keys.code, senses) if keys.code else None
    wired = {
        **_radio(scenario, board, pins),
        **_sensors_and_battery(scenario, board, pins, node),
        "code": code is not None,
        "callbacks": code is not None and _may_have_callbacks(code),
        "light_sleep": keys.light_sleep and board.asleep_ma is not None,
        "deep_sleep": scenario.changed("board", kind=board.name).deep_sleeps,
    }
    return wired | {"held_pins": _held_pins(wired)}


def radio_wiring(scenario: Scenario, board: Board) -> dict[str, Any]:
    """The part that a gateway needs."""
    return _radio(scenario, board, PinLedger(scenario, board))


def _radio(scenario: Scenario, board: Board, pins: PinLedger) -> dict[str, Any]:
    modem, pinout = scenario.modem, board.pinout
    radio = _DRIVERS.get(str(modem.control), "transparent")
    wired = {"radio": radio, "wake_ms": modem.wake_ms}
    if radio == "espnow" and not pinout.has_espnow:
        able = [name for name, other in BOARDS.items() if other.pinout.has_espnow]
        raise InputError(f"the {board.name} has no ESP-NOW: it takes an {listed(able)}")
    if (airtime_ms := modem.airtime_ms(scenario.protocol.frame_bytes)) > LONGEST_AIRTIME_MS and radio == "sx1262":
        raise InputError(
            f"a frame would be on the air for {airtime_ms} ms, and a board's watchdog allows {LONGEST_AIRTIME_MS}: "
            "lower protocol.frame_bytes or channel.spreading_factor"
        )
    if radio == "sx1262" or pinout.has_sx1262:
        wired |= {"spi_pins": pins.take_spi(radio == "sx1262"), "tcxo": _tcxo(scenario), "tuning": modem.tuning}
    if radio == "nm3":
        return wired | _nm3(scenario, board, pins)
    return wired if modem.packets else wired | _serial_modem(scenario, board, pins, radio)


def _nm3(scenario: Scenario, board: Board, pins: PinLedger) -> dict[str, Any]:
    """The first mode pin drives the switch in its supply. It is not held in deep sleep: floating, it is off."""
    if scenario.modem.baud != _NM3_BAUD:
        raise InputError(f"channel.baud is {scenario.modem.baud}, but the nm3 takes {_NM3_BAUD}")
    wired, switches = _uart(scenario, pins), pins.given["mode_pins"]
    supply_pin = pins.take("mode_pins", board.pinout.outputs, "an output", switches[0]) if switches else None
    return wired | {"supply_pin": supply_pin}


def _uart(scenario: Scenario, pins: PinLedger) -> dict[str, Any]:
    line = pins.take_uart() | {"baudrate": scenario.modem.baud, "rxbuf": _RX_BUFFER_BYTES, "timeout": 0}
    return {"uart": pins.given["uart"], "line": line}


def _serial_modem(scenario: Scenario, board: Board, pins: PinLedger, radio: str) -> dict[str, Any]:
    modem, pinout = scenario.modem, board.pinout
    if radio != "transparent" and modem.baud not in BAUDS:
        raise InputError(f"channel.baud is {modem.baud}, but the {scenario.modem_name} takes {listed(BAUDS)}")
    wired = _uart(scenario, pins)
    mode_pins = pins.given["mode_pins"][: len(MODE_PINS[radio])]
    has_busy_pin = radio == "e22" or scenario.board.busy_pin is not None
    return wired | {
        "mode_pins": [pins.take("mode_pins", pinout.outputs, "an output", pin) for pin in mode_pins],
        "busy_pin": pins.take("busy_pin", pinout.inputs, "an input") if has_busy_pin else None,
        "power": _power(scenario, radio) if mode_pins and len(mode_pins) == len(MODE_PINS[radio]) else None,
    }


def _tcxo(scenario: Scenario) -> int | None:
    """The code of its voltage, or None for a crystal."""
    volts = _USUAL_TCXO_V if scenario.board.tcxo_v is None else scenario.board.tcxo_v
    if volts and volts not in TCXO_VOLTS:
        raise InputError(f"board.tcxo_v is {volts:g}, but an SX1262 gives {listed(TCXO_VOLTS)}. A crystal is false")
    return TCXO_VOLTS.index(volts) if volts else None


def _sensors_and_battery(scenario: Scenario, board: Board, pins: PinLedger, node: str | None) -> dict[str, Any]:
    pinout = board.pinout
    lost = pinout.wifi_analog if scenario.modem.control == "wifi" else ()
    analog, beside = [pin for pin in pinout.analog if pin not in lost], " beside ESP-NOW" if lost else ""
    wired = SensorWiring(scenario, pinout, pins, analog, beside).wire(node)
    battery_pin = pins.take("battery_pin", [*analog, *pinout.supply], f"the ADC{beside}")
    return wired | {
        "adc_steps": board.adc_steps,
        "battery_pin": battery_pin,
        "battery_gate_pin": pinout.battery_gate_pin if battery_pin in pinout.supply else None,
        "battery_range_mv": round(1000 * pins.given["battery_range_v"]),
    }


def _held_pins(wired: dict[str, Any]) -> list[Pin]:
    """Those that keep a part asleep or off while they are high: mode pins, an SX1262's NSS, the sensor's switch."""
    pins = [*wired.get("mode_pins", ()), *wired.get("spi_pins", ())[:1], wired.get("sensor_power_pin")]
    return [pin for pin in pins if pin is not None]


def power_by_hand(scenario: Scenario) -> str:
    """How to give the scenario's power to a modem on a serial adapter. Empty for one that has no such setting."""
    dbm = scenario.modem.power_dbm
    if dbm is None or scenario.modem.packets:
        return ""
    if scenario.modem_name == "e22":
        return f"with M0 low and M1 high, send it the bytes C0 04 01 0{_power(scenario, 'e22')} at 9600 baud"
    return f"with SET low, send it AT+P{scenario.modem.levels_dbm.index(dbm) + 1}"


def _power(scenario: Scenario, radio: str) -> int | None:
    """In the driver's terms. An E22 numbers its levels from the loudest down."""
    modem = scenario.modem
    return sorted(modem.levels_dbm, reverse=True).index(modem.power_dbm or 0) if radio == "e22" else modem.power_dbm


def _checked_code(path: Path, senses: bool) -> ast.Module:
    """It is parsed, and never run."""
    try:
        tree = ast.parse(read_text(path, _MOST_CODE_BYTES))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    if senses and "read" not in defined:
        raise InputError(f'{path} must define read(row), since a sensor is "code"')
    return tree


def _may_have_callbacks(code: ast.Module) -> bool:
    """Whether some of it could run by itself, while the loop has the heap locked. Of a library that is not known."""
    modules, names = set[str](), set[str]()
    for node in ast.walk(code):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            modules.add(str(node.module))
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.Name | ast.Attribute):
            names.add(node.id if isinstance(node, ast.Name) else node.attr)
    return bool(modules - _PLAIN_MODULES or names & _CALLBACK_NAMES)
