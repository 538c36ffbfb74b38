"""Sensors by name: what each measures, and what it draws.

Times are the data sheets' longest, rounded up. Currents are their typical ones, and none was measured by us. The
BME280's follows from Bosch's 3.6 uA at one reading a second. A reading's time on the wires is that of its bytes, at
100 kHz on I2C and at 70 us a bit on 1-Wire.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

ADC_STEPS = 65535
ADC_STEP_V = 3.3 / ADC_STEPS
ANY_COUNT = (-(2**23), 2**23)


@dataclass(frozen=True)
class Output:
    """One of the things that a part measures."""

    unit: str
    step: float  # what one count is worth in that unit
    counts: tuple[int, int]  # the least and the most that it gives


@dataclass(frozen=True)
class Part:
    outputs: Mapping[str, Output] = field(default_factory=dict)  # in the order of its driver's channels
    addresses: tuple[int, ...] = ()  # on I2C, the usual one first
    start_ms: int = 0  # from when it has power until it takes a command
    convert_ms: int = 0  # that its driver waits for a reading
    converting_ma: float = 0  # meanwhile, on top of the rest
    resting_ma: float = 0
    bus_ms: float = 0  # that a reading's commands and result take on the wire, with the board awake


_SHT = {"temperature": Output("°C", 0.01, (-4000, 12_500)), "humidity": Output("%", 0.01, (0, 10_000))}
_BME = _SHT | {"temperature": Output("°C", 0.01, (-4000, 8500)), "pressure": Output("hPa", 0.01, (30_000, 110_000))}
_PROBE = {"temperature": Output("°C", 1 / 16, (-55 * 16, 125 * 16))}

SENSORS = {
    "adc": Part(start_ms=1),
    "ds18b20": Part(_PROBE, start_ms=1, convert_ms=760, converting_ma=1, resting_ma=0.00075, bus_ms=12),
    "sht4x": Part(_SHT, (0x44, 0x45, 0x46), start_ms=1, convert_ms=10, converting_ma=0.32, resting_ma=8e-5, bus_ms=1),
    "sht3x": Part(_SHT, (0x44, 0x45), start_ms=2, convert_ms=17, converting_ma=0.6, resting_ma=2e-4, bus_ms=1),
    "bme280": Part(_BME, (0x76, 0x77), start_ms=2, convert_ms=11, converting_ma=0.33, resting_ma=1e-4, bus_ms=7),
    "code": Part(start_ms=1),
}


@dataclass(frozen=True)
class Sensor:
    """All of a node's parts as one. They convert at once, so a reading takes as long as the slowest."""

    step: float | None = None  # what one count of the first quantity is worth, where its part fixes that
    counts: tuple[int, int] = ANY_COUNT  # the least and the most that it gives
    convert_ms: int = 0
    converting_ma: float = 0  # on average over that time
    resting_ma: float = 0
    bus_share: float = 0  # the time on the wires, as a share of that time


def as_one(parts: Collection[Part], step: float | None, counts: tuple[int, int]) -> Sensor:
    convert_ms = max((part.convert_ms for part in parts), default=0)
    return Sensor(
        step,
        counts,
        convert_ms,
        converting_ma=sum(part.converting_ma * part.convert_ms for part in parts) / max(convert_ms, 1),
        resting_ma=sum(part.resting_ma for part in parts),
        bus_share=sum(part.bus_ms for part in parts) / max(convert_ms, 1),
    )
