"""What the loop asks of a sensor, and the drivers. Each is imported only if the wiring names it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Sensor(Protocol):
        def start(self) -> int:
            """Begin a conversion; return the milliseconds until `read` may be called. The chip may sleep meanwhile."""

        def read(self, __channel: int) -> int | None:
            """One of the things that it measures, in sensor steps, or None for no reading."""


class Sensors:
    """All of a node's parts as one `Sensor`, whose channels are the rows of a sample. They convert at once."""

    def __init__(self, parts: "list[Sensor]", sources: "list[list[int]]") -> None:
        """`sources` has each quantity's part and channel. A lone one fills every row; its channel -1 is the row."""
        self.parts, self._sources = parts, sources

    def start(self) -> int:
        wait_ms = 0
        for part in self.parts:
            wait_ms = max(wait_ms, part.start())
        return wait_ms

    def read(self, row: int) -> "int | None":
        part, channel = self._sources[row % len(self._sources)]
        return self.parts[part].read(row if channel < 0 else channel)


def build_sensor(wiring: "dict[str, Any]", rows: int) -> "Sensor":
    """`rows` are read after each start."""
    sensors = Sensors([_build_driver(part, wiring) for part in wiring["sensors"]], wiring["sources"])
    if wiring.get("sensor_power_pin") is None:
        return sensors

    from sparsemote_node.sensor.switched import Supplied

    return Supplied(sensors, wiring, rows)


def _build_driver(part: "dict[str, Any]", wiring: "dict[str, Any]") -> "Sensor":
    name = part["name"]
    if name in ("sht3x", "sht4x"):
        from sparsemote_node.sensor.sht import SHT

        return SHT(wiring["i2c_pins"], part["address"], name == "sht4x")
    if name == "bme280":
        from sparsemote_node.sensor.bme280 import BME280

        return BME280(wiring["i2c_pins"], part["address"])
    if name == "ds18b20":
        from sparsemote_node.sensor.ds18b20 import Thermometers

        return Thermometers(part["pin"], part["probes"])
    if name == "code":
        from sparsemote_node.sensor.custom import Custom

        return Custom()

    from sparsemote_node.sensor.analog import Analog

    return Analog(part["pin"], wiring["adc_steps"], part["settle_ms"])
