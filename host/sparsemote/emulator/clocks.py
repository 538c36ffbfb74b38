"""Each station's own clock. Unless it wanders, it is in whole numbers, so that a run is the same everywhere."""

import math

import numpy as np

from sparsemote_node.settings import TICK_MASK

_BILLION = 10**9
_DAILY = math.tau / 86_400_000  # radians a millisecond


class Clocks:
    def __init__(
        self, drift_ppm: list[float], wander_ppm: list[float], within_ms: int, rng: np.random.Generator
    ) -> None:
        """Each starts somewhere else and wraps `within_ms`, so that every run tries the wrap."""
        self._origins: list[int] = (TICK_MASK - rng.integers(within_ms + 1, size=len(drift_ppm))).tolist()
        self._rates = [_BILLION + round(1000 * ppm) for ppm in drift_ppm]
        self._wanders = [ppm / 1e6 for ppm in wander_ppm]
        self._phases = [rng.uniform(0, math.tau) if ppm else 0 for ppm in wander_ppm]
        self.drifting = any(drift_ppm) or any(wander_ppm)

    def tick(self, station: int, now_ms: int) -> int:
        if not self.drifting:
            return self._origins[station] + now_ms & TICK_MASK
        return self._origins[station] + self._counted(station, now_ms) & TICK_MASK

    def rate(self, station: int, now_ms: int) -> float:
        """Ticks a millisecond."""
        swing = self._wanders[station] * math.cos(_DAILY * now_ms + self._phases[station])
        return self._rates[station] / _BILLION + swing

    def after(self, station: int, now_ms: int, ticks: int) -> int:
        """When the station's clock has moved on by that much."""
        if not self.drifting:
            return now_ms + ticks
        target = self._counted(station, now_ms) + ticks
        if not self._wanders[station]:
            return max(now_ms, -(-target * _BILLION // self._rates[station]))
        then_ms = now_ms
        while abs(short := target - self._counted(station, then_ms)) > 2:
            then_ms += short  # the rate is within a few percent of 1
        return next(at for at in range(then_ms, then_ms + 6) if self._counted(station, at) >= target)

    def shortest_ms(self, ticks: int) -> int:
        """No clock moves on by that much in less."""
        fastest = max(self._rates) + round(_BILLION * max(self._wanders))
        return (ticks - 1) * _BILLION // fastest if self.drifting else ticks

    def _counted(self, station: int, now_ms: int) -> int:
        steady, wander = now_ms * self._rates[station], self._wanders[station]
        swing = round(_BILLION * wander / _DAILY * math.sin(_DAILY * now_ms + self._phases[station])) if wander else 0
        return (steady + swing) // _BILLION
