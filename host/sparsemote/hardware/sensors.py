"""Sensors by name. Their currents are typical ones, and none was measured by us."""

from dataclasses import dataclass

ADC_STEPS = 65535
ADC_STEP_V = 3.3 / ADC_STEPS


@dataclass(frozen=True)
class Sensor:
    step: float | None = None  # what one count is worth, where the part fixes that
    counts: tuple[int, int] = (-(2**23), 2**23)  # the least and the most that it gives
    convert_ms: int = 0  # that its driver waits for a reading
    converting_ma: float = 0  # meanwhile, on top of the rest
    resting_ma: float = 0


SENSORS = {
    "adc": Sensor(counts=(0, ADC_STEPS)),
    "ds18b20": Sensor(step=1 / 16, counts=(-55 * 16, 125 * 16), convert_ms=760, converting_ma=1, resting_ma=0.00075),
    "sht4x": Sensor(step=0.01, counts=(-4000, 12_500), convert_ms=10, converting_ma=0.32, resting_ma=0.00008),
    "code": Sensor(),
}
