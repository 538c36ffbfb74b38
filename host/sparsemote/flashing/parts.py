"""The self-test's second half: boot a slot's loop on its board, and try the modem, the battery and the sensors."""

from dataclasses import dataclass, field
from typing import Any

from sparsemote.errors import BoardError
from sparsemote.flashing.connection import Connection
from sparsemote.flashing.sensor_bench import SensorBench
from sparsemote.flashing.wiring import BAUDS, MODE_PINS, wiring
from sparsemote.hardware.boards import Board
from sparsemote.hardware.pins import Pin
from sparsemote.live.fleet import Fleet
from sparsemote.live.nm3 import supply_v

_NM3_PIECE_MS = 1000  # of its start, that one call of its driver's `wake` waits out
_E22_BITRATES = (300, 1200, 2400, 4800, 9600, 19200, 38400, 62500)  # by their codes
_E22_ADDRESSED = 0x40  # in REG3: it takes each packet's first three bytes for an address
_TUNING = ", at {frequency_khz} kHz, SF{spreading_factor} and {power_dbm} dBm"
_RADIO_FAULTS = {  # by the firmware's name for the check that failed
    "busy": "stays busy: check its supply, BUSY on pin {busy}, NSS on pin {nss} and NRESET on pin {reset}",
    "spi": "does not answer: check NSS on pin {nss}, SCK on pin {sck}, MOSI on pin {mosi}, MISO on pin {miso} and "
    "BUSY on pin {busy}",
    "oscillator": "cannot start its oscillator: set board.tcxo_v to its TCXO's voltage, or to false for a crystal",
    "dio1": "does not signal: check DIO1 on pin {dio1}",
    "reset": "cannot be reset: check NRESET on pin {reset}",
    "sleep": "does not stay asleep: check BUSY on pin {busy}, and put 10 kOhm from NSS on pin {nss} to 3.3 V",
    "receiver": "does not start its receiver: check its supply",
}


@dataclass(frozen=True)
class Parts:
    seen: list[str] = field(default_factory=list)  # a line for each part that works, or cannot be tried
    faults: list[str] = field(default_factory=list)  # one for each that does not, with the pins to check


def try_parts(connection: Connection, slot: str, fleet: Fleet, board: Board, node: str, may_sleep: bool) -> Parts:
    """Raise BoardError if the fault is the firmware's."""
    connection.enter(slot, "board.trial", "board.radio_trial", "board.sensor_trial")
    wired = wiring(fleet.scenario, board, node)
    bench, sensors = _Bench(connection, fleet, board, wired), SensorBench(connection, fleet, board, node, wired)
    if sensors.load_code():
        connection.run(f"trial = Trial({slot!r}, {may_sleep})")
        bench.try_modem()
        bench.try_battery()
        sensors.try_all()
    return Parts(bench.parts.seen + sensors.seen, bench.parts.faults + sensors.faults)


def try_packet_radio(connection: Connection, wired: dict[str, Any], radio: str, nap: str) -> Parts:
    """`radio` and `nap` are expressions on the board: the driver, and a call that puts it and the board to sleep."""
    name, failed = wired["radio"], connection.value(f"try_radio({radio}, {wired!r}, lambda: {nap})")
    if failed:
        pins = dict(
            zip(("nss", "sck", "mosi", "miso", "reset", "busy", "dio1"), wired.get("spi_pins", ()), strict=False)
        )
        return Parts(faults=[f"the {name} {_RADIO_FAULTS[failed].format(**pins)}"])
    tuning = _TUNING.format(**wired["tuning"]) if name == "sx1262" else ""
    return Parts(seen=[f"radio {name}: listens after a sleep{tuning}"])


class _Bench:
    """The host's side of the firmware's `Trial`."""

    def __init__(self, connection: Connection, fleet: Fleet, board: Board, wired: dict[str, Any]) -> None:
        self.parts = Parts()
        self._connection, self._pinout, self._wiring = connection, board.pinout, wired
        self._modem, self._modem_name = fleet.scenario.modem, fleet.scenario.modem_name

    def try_modem(self) -> None:
        name = self._modem_name
        if self._wiring["radio"] == "nm3":
            self._try_nm3()
        elif self._modem.packets:
            found = try_packet_radio(self._connection, self._wiring, "trial.loop.radio", "trial.loop.nap(50)")
            self.parts.seen.extend(found.seen)
            self.parts.faults.extend(found.faults)
        elif self._wiring["power"] is None:
            self.parts.seen.append(f"modem {name}: not tried, since it takes no commands as it is wired")
        elif fault := self._modem_fault():
            self.parts.faults.append(f"the {name} {fault}")
        else:
            self.parts.seen.append(
                f"modem {name}: answers before and after a sleep, set to {self._modem.power_dbm} dBm"
            )

    def try_battery(self) -> None:
        """Having none is no fault, since a board on USB needs none."""
        if (pin := self._wiring["battery_pin"]) is not None:
            millivolts = self._connection.value("trial.loop.chip.battery_mv()")
            found = f"{millivolts / 1000:.2f} V" if millivolts else f"no voltage that the ADC can read on pin {pin}"
            self.parts.seen.append(f"battery: {found}")

    def _try_nm3(self) -> None:
        pin = self._wiring["supply_pin"]
        for _ in range(0, self._modem.wake_ms, _NM3_PIECE_MS):  # in calls that the board can answer in time
            self._connection.run("trial.loop.radio.wake()")
        volts = {when: supply_v(output) for when, output in self._connection.value(f"trial.nm3({pin!r})").items()}
        if volts["on"] is None:
            tx, rx = self._uart_pins()
            switch = "" if pin is None else f", and that its supply is on while pin {pin} is high"
            self.parts.faults.append(
                f"the nm3 does not answer: check its supply, and the RS-232 converter on pins {tx} (to the modem) and "
                f"{rx} (from it){switch}"
            )
        elif volts.get("low") is not None:
            self.parts.faults.append(
                f"the nm3 stays on while pin {pin} is low, and would empty the battery: check the switch in its supply"
            )
        elif volts.get("floating") is not None:
            self.parts.faults.append(
                f"the nm3 stays on while pin {pin} floats, as it does in deep sleep: put 100 kOhm from there to ground"
            )
        else:
            off = "it is never switched off" if pin is None else "is off in sleep"
            self.parts.seen.append(f"modem nm3: answers on a supply of {volts['on']:.1f} V, and {off}")

    def _uart_pins(self) -> list[Pin]:
        ends = zip(("tx", "rx"), self._pinout.uarts[self._wiring["uart"]], strict=True)
        return [self._wiring["line"].get(end, min(pins)) for end, pins in ends]

    def _modem_fault(self) -> str:
        wired, seen = self._wiring, self._connection.value("trial.modem()")
        is_e22, modes = wired["radio"] == "e22", zip(MODE_PINS[wired["radio"]], wired["mode_pins"], strict=True)
        mode_pins = ", ".join(f"{name} on pin {pin}" for name, pin in modes)
        if not seen["at_boot"]:
            tx, rx = self._uart_pins()
            baud = "" if is_e22 else f", and that it is set to {self._modem.baud} baud"
            return f"does not answer: check its supply, RXD on pin {tx}, TXD on pin {rx}, {mode_pins}{baud}"
        if seen["asleep"] or seen["awake"]:
            return f"does not leave its mode for commands: check {mode_pins}"
        if not seen["after_sleep"]:
            raise BoardError(
                f"the board on {self._connection.port} failed its self-test: its modem answered before a sleep, but "
                "not after. Unless a wire is loose, set board.light_sleep = false"
            )
        if not seen["power_set"]:
            return f"does not keep a power of {self._modem.power_dbm} dBm, so the node will not send"
        if not seen["idle"]:
            return f"does not show that it is idle: check AUX on pin {wired['busy_pin']}, or set board.busy_pin = false"
        return self._e22_fault(seen["after_sleep"]) if is_e22 else ""

    def _e22_fault(self, registers: bytes) -> str:
        """A scenario's bitrate that the E22 does not have is the user's own measure, and is not compared."""
        modem, baud, bitrate = self._modem, BAUDS[registers[0] >> 5], _E22_BITRATES[registers[0] & 7]
        if baud != modem.baud:
            return f"is set to {baud} baud, but channel.baud is {modem.baud}"
        if bitrate != modem.bitrate and modem.bitrate in _E22_BITRATES:
            return f"is set to {bitrate} bit/s on the air, but channel.bitrate is {modem.bitrate}"
        return "is set to fixed-point transmission, and must be transparent" if registers[3] & _E22_ADDRESSED else ""
