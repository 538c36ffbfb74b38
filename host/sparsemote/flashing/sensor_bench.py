"""The self-test of a board's sensors: each quantity's reading with its unit, or else what to check."""

import json
from typing import Any

from sparsemote.errors import BoardError
from sparsemote.flashing.connection import Connection, ProgramError
from sparsemote.hardware.boards import Board
from sparsemote.hardware.sensors import ADC_STEP_V, SENSORS
from sparsemote.live.fleet import Fleet
from sparsemote.scenario.quantities import Quantity
from sparsemote_node.link.words import NO_READING

_LONGEST_NAP_MS = 4000  # in one call, which the board must answer in time
_START, _READ = "wait_ms = trial.loop.sensor.start()", "trial.loop.read_sensor()"
_I2C_KEYS = ("sensor", "sensor_address")
_BMP280_ID = b"\x58"
_ALL_ADDRESSES = 112  # which seem to answer while SDA is held low
_PROBE = SENSORS["ds18b20"].outputs["temperature"]


class SensorBench:
    """It needs the firmware's `Trial`, as `trial`, and the functions of its `sensor_trial`."""

    def __init__(self, connection: Connection, fleet: Fleet, board: Board, node: str, wired: dict[str, Any]) -> None:
        self.seen: list[str] = []
        self.faults: list[str] = []
        self._connection, self._fleet, self._pinout = connection, fleet, board.pinout
        self._node, self._wiring = node, wired
        self._parts: list[dict[str, Any]] = wired["sensors"]
        self._has_code = any(part["name"] == "code" for part in self._parts)
        self._printed = ""  # by the user's code
        self._probes: dict[int, dict[bytes, int | None]] = {}  # what was found on each wire, by its part
        switch = wired.get("sensor_power_pin")
        self._supply = "its supply" if switch is None else f"its supply, which pin {switch} switches"

    def load_code(self) -> bool:
        """Return whether the trial can go on."""
        return not self._has_code or self._run("import user")

    def try_all(self) -> None:
        if not self._convert():
            return
        for index, part in enumerate(self._parts):
            if part["name"] == "ds18b20":
                self._probes[index] = self._connection.value(f"find_probes({_driver(index)})")
        if not self._run(_READ):
            return
        steps, measured = self._connection.value("trial.steps()"), self._fleet.scenario.measured
        failed: dict[int, list[tuple[Quantity, int]]] = {}  # each with its channel, by their part
        for row, reading in enumerate(steps):  # a lone quantity may have several rows
            quantity, (index, channel) = measured[row % len(measured)], self._wiring["sources"][row % len(measured)]
            if reading == NO_READING or self._is_crowded(index):
                failed.setdefault(index, []).append((quantity, row if channel < 0 else channel))
            elif row < len(measured):
                self.seen.append(self._reading(quantity, index, channel, reading))
        self.faults += [self._fault(index, lacking) for index, lacking in failed.items()]
        self._try_switch()

    def _convert(self) -> bool:
        if not self._run(_START):
            return False
        if (wait_ms := self._connection.value("wait_ms")) > 1000 * self._fleet.deployment.period_s:
            self.faults.append(f"the sensor asks for {wait_ms} ms, which is longer than a round")
            return False
        for left_ms in range(wait_ms, 0, -_LONGEST_NAP_MS):
            self._connection.run(f"trial.loop.nap({min(left_ms, _LONGEST_NAP_MS)})")
        return True

    def _run(self, code: str) -> bool:
        """The user's code may fail for want of a part: that is a fault, and ends the trial."""
        try:
            self._printed += self._connection.run(code)
        except BoardError as error:
            if not self._has_code:
                raise
            self._connection.restart()
            hangs = "does not return, and the watchdog would reset the board"
            how = f"fails:\n{error.printed}" if isinstance(error, ProgramError) else hangs
            self.faults.append(f"your code {how}")
            return False
        return True

    def _try_switch(self) -> None:
        if (pins := self._wiring.get("bus_pins")) and (high := self._connection.value(f"staying_high({pins!r})")):
            self.faults.append(
                f"pin {' and '.join(map(str, high))} would feed the sensors while pin "
                f"{self._wiring['sensor_power_pin']} has them switched off: take their supply and every pull-up from "
                "that switch, or set board.sensor_power_pin = false"
            )

    def _reading(self, quantity: Quantity, index: int, channel: int, steps: int) -> str:
        part, named = self._parts[index], self._fleet.scenario.quantities
        sensor = "bmp280" if self._is_bmp280(index) else part["name"]
        if code := part.get("probes") and part["probes"][channel]:
            sensor += f" {bytes(code).hex()}"
        if len(SENSORS[part["name"]].outputs) > 1 and quantity.measures != quantity.name:
            sensor += f"'s {quantity.measures}"
        value = f"{steps * (quantity.step or ADC_STEP_V):.6g} {quantity.unit or ''}".rstrip()
        return f"{quantity.name}, sensor {sensor}: {value}" if named else f"sensor {sensor}: {value}"

    def _is_bmp280(self, index: int) -> bool:
        is_bosch = self._parts[index]["name"] == "bme280"
        return is_bosch and bytes(self._connection.value(f"list({_driver(index)}.chip_id)")) == _BMP280_ID

    def _is_crowded(self, index: int) -> bool:
        """Probes that all answer a call to any agree only while they are equally warm."""
        return self._parts[index].get("probes") == [[]] and len(self._probes[index]) > 1

    def _fault(self, index: int, lacking: list[tuple[Quantity, int]]) -> str:
        part, names = self._parts[index], " and ".join(quantity.name for quantity, _ in lacking)
        nothing = f"gives no reading of {names}" if self._fleet.scenario.quantities else "gives no reading"
        if part["name"] == "code":
            return f"read({lacking[0][1]}) in your code {nothing}\n{self._printed.strip()[-500:]}".strip()
        if part["name"] == "adc":
            low_v, high_v = self._pinout.adc_range_v
            return f"the analog sensor {nothing}: pin {part['pin']} is not between {low_v:g} and {high_v:g} V"
        if part["name"] == "ds18b20":
            return f"the ds18b20 {nothing}: {self._wire_fault(index, lacking)}"
        return f"the {part['name']} {nothing}: {self._i2c_fault(index, lacking[0][0])}"

    def _wire_fault(self, index: int, lacking: list[tuple[Quantity, int]]) -> str:
        part, found = self._parts[index], self._probes[index]
        named = {bytes(code) for code in part["probes"] if code}
        unnamed = [
            f"{code.hex()} {'with no reading' if steps is None else f'at {steps * _PROBE.step:g} {_PROBE.unit}'}"
            for code, steps in found.items()
            if code not in named
        ]
        pin, wanted = part["pin"], [(quantity, part["probes"][channel]) for quantity, channel in lacking]
        check = f"check {self._supply}, DQ on pin {pin}, and 4.7 kOhm from DQ to its supply"
        unfound = [quantity.name for quantity, code in wanted if code is None or (code and bytes(code) not in found)]
        if self._is_crowded(index):
            return f"pin {pin} has several probes, {', '.join(unnamed)}. Leave one, or give each its own quantity"
        if not (found and unfound):
            return check
        absent = [bytes(code).hex() for quantity, code in wanted if code and quantity.name in unfound]
        missing = f"the probe {' and '.join(absent)} does not answer. " if absent else ""
        if not unnamed:
            return f"{missing}Every probe that answers on pin {pin} serves another quantity: {check}"
        tables = " and ".join(f"[quantities.{_toml_key(name)}.probes]" for name in unfound)
        return (
            f"{missing}pin {pin} has probes that the scenario does not name: {', '.join(unnamed)}. Warm one in your "
            f'hand to tell them apart. Write {_toml_key(self._node)} = "CODE" under {tables}, and flash again'
        )

    def _i2c_fault(self, index: int, quantity: Quantity) -> str:
        part = self._parts[index]
        name, address = part["name"], part["address"]
        if self._is_bmp280(index) and quantity.measures == "humidity":
            return "it is a BMP280, which is often sold as a BME280 but measures only temperature and pressure"
        answering = self._scan(index)
        free = answering - {other.get("address") for other in self._parts}
        sensor_key, address_key = (self._fleet.scenario.key_for(quantity.name, key) for key in _I2C_KEYS)
        if address in answering:
            alike = [other for other, kind in SENSORS.items() if other != name and address in kind.addresses]
            remedy = f'If it is an {alike[0]}, set {sensor_key} = "{alike[0]}"' if alike else "It may be another part"
            return f"something answers at {address:#x}, but not as a working {name}. {remedy}"
        if others := sorted(free & set(SENSORS[name].addresses)):
            return f"nothing answers at {address:#x}, but something does at {others[0]:#x}: set {address_key} to that"
        sda, scl = self._wiring["i2c_pins"]
        return (
            f"check {self._supply}, SDA on pin {sda}, SCL on pin {scl}, 10 kOhm from each to its supply, and that its "
            f"address is {address:#x}"
        )

    def _scan(self, index: int) -> set[int]:
        """The addresses that answer. It takes a conversion of its own, during which the supply is on."""
        if not self._convert():
            return set()
        addresses = self._connection.value(f"{_driver(index)}.device.bus.scan()")
        self._connection.run(_READ)
        return set() if len(addresses) == _ALL_ADDRESSES else set(addresses)


def _driver(index: int) -> str:
    return f"trial.loop.sensor.parts[{index}]"


def _toml_key(name: str) -> str:
    return name if name.isascii() and name.replace("_", "").isalnum() else json.dumps(name, ensure_ascii=False)
