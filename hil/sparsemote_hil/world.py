"""What a stand-in board's sensors are exposed to."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Climate(NamedTuple):
    celsius: float
    humidity: float = 50  # percent
    hpa: float = 1013.25


@dataclass
class World:
    celsius: float | None = 20  # None if the parts are unplugged
    humidity: float = 50
    hpa: float = 1013.25
    volts: float = 1.65
    battery_v: float = 3.9
    own_celsius: dict[int | str, float | None] = field(default_factory=dict)  # by a part's address or a probe's code

    def celsius_at(self, part: int | str) -> float | None:
        return self.own_celsius.get(part, self.celsius)

    def climate_at(self, part: int | str) -> Climate | None:
        celsius = self.celsius_at(part)
        return None if celsius is None else Climate(celsius, self.humidity, self.hpa)
