"""From a scenario's quantities to the parts on a board, and to the part and channel that each quantity is read from."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sparsemote.errors import InputError, some
from sparsemote.flashing.pin_ledger import PinLedger, listed
from sparsemote.hardware.pins import Pin, Pinout
from sparsemote.hardware.sensors import ADC_STEP_V, SENSORS
from sparsemote.scenario.measures import check_output
from sparsemote.scenario.quantities import Quantity
from sparsemote.scenario.schema import BoardKeys, Scenario

_RISE_MS = 2  # of a switched supply
_VOLTS = ("v", "volt", "volts")
_BY_ROW = -1  # in place of a channel


class SensorWiring:
    """`analog` are the pins that the ADC can read, and `beside` says why they are fewer than usual."""

    def __init__(self, scenario: Scenario, pinout: Pinout, pins: PinLedger, analog: list[Pin], beside: str) -> None:
        self._scenario, self._pinout, self._pins = scenario, pinout, pins
        self._analog, self._beside = analog, beside
        self._parts: list[dict[str, Any]] = []
        self._sources: dict[tuple[int, int], str] = {}  # the quantity of each part and channel, in a report's order

    def wire(self, node: str | None) -> dict[str, Any]:
        """The user's own sensor is switched only if the scenario says so: its code may expect a steady supply."""
        scenario, pinout, wired = self._scenario, self._pinout, dict[str, Any]()
        boards = [alone.board for alone in scenario.apart]
        if any(keys.address for keys in boards):
            wired["i2c_pins"] = [self._pins.take(key, pinout.outputs, "I2C") for key in ("sda_pin", "scl_pin")]
        for quantity, keys in zip(scenario.measured, boards, strict=True):
            self._sources[self._source(quantity, keys, node)] = quantity.name
        wires = [part for part in self._parts if part["name"] == "ds18b20"]
        for part in wires:
            if part["probes"] == [None]:  # alone on its wire, it needs no code
                part["probes"] = [[]]
        if any(keys.sensor != "code" for keys in boards) or scenario.board.sensor_power_pin is not None:
            own = [] if pinout.defaults.sensor_power_pin is None else [pinout.defaults.sensor_power_pin]
            wired["sensor_power_pin"] = self._pins.take("sensor_power_pin", [*pinout.outputs, *own], "an output")
        if wired.get("sensor_power_pin") is not None:
            wired["sensor_start_ms"] = _RISE_MS + max(SENSORS[part["name"]].start_ms for part in self._parts)
            wired["bus_pins"] = [*wired.get("i2c_pins", ()), *(part["pin"] for part in wires)]
        return wired | {"sensors": self._parts, "sources": list(self._sources)}

    def _source(self, quantity: Quantity, keys: BoardKeys, node: str | None) -> tuple[int, int]:
        check_output(quantity, keys.part)
        if keys.address:
            return self._on_i2c(quantity, keys)
        if keys.sensor == "ds18b20":
            return self._on_one_wire(quantity, keys, node)
        if keys.sensor == "code":
            part = self._find(name="code")
            part = self._add(name="code") if part is None else part
            return part, len(self._quantities_of(part)) if self._scenario.quantities else _BY_ROW
        if quantity.step in (None, ADC_STEP_V) and (quantity.unit or "V").strip().lower() not in _VOLTS:
            raise InputError(
                f"quantities.{quantity.name}.unit is {quantity.unit!r}, but the adc gives volts: set "
                f"quantities.{quantity.name}.resolution to what 3.3 V / 65535 is worth in that unit"
            )
        pin = self._claim(quantity, keys, self._analog, f"sensor adc{self._beside}")
        return self._add(name="adc", pin=pin, settle_ms=keys.settle_ms or 0), 0

    def _on_i2c(self, quantity: Quantity, keys: BoardKeys) -> tuple[int, int]:
        part = self._find(address=keys.address)
        part = self._add(name=keys.sensor, address=keys.address) if part is None else part
        source, there = (part, list(keys.part.outputs).index(str(quantity.measures))), self._parts[part]["name"]
        if there == keys.sensor and source not in self._sources:
            return source
        other = self._sources.get(source) or self._quantities_of(part)[0]
        clash = f"the {there} of {other} and the {keys.sensor} of {quantity.name} are both at {keys.address:#x}"
        if there == keys.sensor:
            clash = f"{other} and {quantity.name} are both the {quantity.measures} of the {there} at {keys.address:#x}"
        free = [hex(address) for address in keys.part.addresses if self._find(address=address) is None]
        moved = f", or set quantities.{quantity.name}.sensor_address to {listed(free)}" if free else ""
        raise InputError(f"{clash}: give one of them another sensor{moved}")

    def _on_one_wire(self, quantity: Quantity, keys: BoardKeys, node: str | None) -> tuple[int, int]:
        part = self._find(name="ds18b20", pin=self._pins.known_as(self._pin(keys)))
        if part is None:
            pin = self._claim(quantity, keys, self._pinout.outputs, "sensor ds18b20")
            part = self._add(name="ds18b20", pin=pin, probes=[])
        code = _probes(self._scenario).get((quantity.name, node))
        self._parts[part]["probes"].append(list(bytes.fromhex(code)) if code else None)
        return part, len(self._quantities_of(part))

    def _pin(self, keys: BoardKeys) -> Pin:
        return self._pinout.defaults.sensor_pin if keys.sensor_pin is None else keys.sensor_pin

    def _claim(self, quantity: Quantity, keys: BoardKeys, legal: Collection[Pin], use: str) -> Pin:
        key = self._scenario.key_for(quantity.name, "sensor_pin")
        if key.startswith("board.") and any("pin" in part for part in self._parts):  # that key cannot serve two
            key = f"quantities.{quantity.name}.sensor_pin"
        return self._pins.claim(key, self._pin(keys), legal, use, by_default=keys.sensor_pin is None)

    def _find(self, **wanted: object) -> int | None:
        return next((index for index, part in enumerate(self._parts) if wanted.items() <= part.items()), None)

    def _add(self, **part: object) -> int:
        self._parts.append(part)
        return len(self._parts) - 1

    def _quantities_of(self, part: int) -> list[str]:
        return [name for (index, _), name in self._sources.items() if index == part]


def check_probes(scenario: Scenario, ids: Collection[str]) -> None:
    """Raise InputError if a DS18B20's code is given for no node, or twice."""
    probes = _probes(scenario)
    counts = Counter(probes.values())
    for (name, node), code in probes.items():
        if node not in ids and node not in scenario.network.exclude:
            raise InputError(f"quantities.{name}.probes names node {node!r}, but the nodes are {some(list(ids))}")
        if counts[code] > 1:
            places = [f"{name} of node {node!r}" for (name, node), other in probes.items() if other == code]
            raise InputError(f"the probe {code} is given for {' and '.join(places)}: each needs its own")


def _probes(scenario: Scenario) -> dict[tuple[str, str | None], str]:
    """Their codes, by quantity and node."""
    quantities = (scenario.quantities or {}).items()
    return {(name, node): code for name, keys in quantities for node, code in (keys.probes or {}).items()}
