"""The rounds that have been committed, for any thread to read while the sink runs.

It shares the state's one connection, and holds that for a few rounds at a time, so the radio never waits for a reader.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.live.fleet import Fleet
from sparsemote.live.state import Round, State


@dataclass(frozen=True)
class Series:
    """Of one quantity at one node. What is not known is NaN."""

    times_ms: Indices  # Unix
    readings: Floats
    estimates: Floats
    std: Floats
    every: int  # 1 if no round was left out


class Archive:
    def __init__(self, state: State, fleet: Fleet) -> None:
        self._state, self._fleet = state, fleet

    @property
    def count(self) -> int:
        """Of the rounds, which are numbered from 1."""
        return self._state.committed

    def rounds(self, after: int = 0, until: int | None = None) -> Iterator[Round]:
        """Those after the first number, up to and with the second."""
        return self._state.rounds(after, self.count if until is None else min(until, self.count))

    def before(self, time_ms: float) -> int:
        """How many rounds began before that Unix time."""
        return bisect_left(range(1, self.count + 1), time_ms, key=self._state.time_ms)

    def series(
        self, node: str, quantity: str, since_ms: float = 0, until_ms: float = math.inf, most: int = 1000
    ) -> Series:
        """The rounds between those times. Of more than `most`, every so many are taken, counted back from the last."""
        names = [each.name for each in self._fleet.quantities]
        cell = self._fleet.ids.index(node) * len(names) + names.index(quantity)
        after, until = self.before(since_ms), self.before(until_ms + 1)
        every = max(1, math.ceil((until - after) / most))
        rows = [
            (round_.time_ms, round_.readings[cell], round_.estimates[cell], round_.std[cell])
            for number in reversed(range(until, after, -every))
            for round_ in self.rounds(number - 1, number)
        ]
        times_ms, readings, estimates, std = np.reshape(rows, (-1, 4)).T
        return Series(times_ms.astype(np.int64), readings, estimates, std, every)
