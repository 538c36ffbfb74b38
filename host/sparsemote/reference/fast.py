"""The `fast` solver in floating point: the firmware's schedule on numbers of our own."""

import math
from functools import partial

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.reference import factor
from sparsemote.reference.posterior import Posterior
from sparsemote_node.solver import fast

_LEAST_ENERGY = 2.0**-80  # of the residual, against 1 for the measurements: below it lies rounding
_LEAST_SHARE = 2.0**-fast.INDEPENDENCE_BITS


def solve_fast(
    matrix: Floats, measurements: Floats, most_columns: int | None = None, bounded: bool = False
) -> Posterior:
    """With `bounded`, it does no more work than a node would."""
    rows, width = matrix.shape
    if not measurements.any():
        return Posterior.zero(width, converged=rows > 0)
    columns, column_norms = _unit_rows(matrix)
    values, scale = _unit_rows(measurements[:, None])
    capacity = min(fast.capacity(rows, width), most_columns or width)
    numbers = _FloatArithmetic(columns, values[0], capacity)
    schedule = fast.FastSchedule(numbers, width, capacity, bounded)
    schedule.finish()
    size, deviation = numbers.count, math.sqrt(numbers.noise)
    active = numbers.active[:size]
    units = scale / column_norms[active]
    root = (numbers.factor[:size, :size] * (deviation * units)).T
    return Posterior(width, active, numbers.mean[:size] * units, root, deviation * float(scale[0]), schedule.converged)


def _unit_rows(matrix: Floats) -> tuple[Floats, Floats]:
    """The columns as rows of norm 1, and the norms that they had."""
    columns, norms = np.empty(matrix.shape[::-1]), np.empty(matrix.shape[1])
    factor.transpose(np.ascontiguousarray(matrix, np.float64), columns, norms)
    return columns, norms


class _FloatArithmetic:
    """See `fast.Arithmetic`. Columns and measurements have norm 1. The first `count` entries of a buffer are in use."""

    def __init__(self, columns: Floats, values: Floats, capacity: int) -> None:
        self.blocked = False
        self.count = 0
        self.active = np.empty(capacity, np.intp)
        self.factor = np.zeros((capacity + 1, capacity))
        self._columns, self._values = columns, values
        self._whitened, self._residual = np.empty(capacity), np.empty(len(values))
        state = (columns, values, self.active, self.factor, self._whitened)
        self._fitted = np.empty((3, capacity))
        self.mean, self._variance, self._z = self._fitted[0], self._fitted[1], self._fitted[2]
        self._listed = np.empty(fast.shortlist_length(capacity), np.intp)
        self._admit_next, self._fit = partial(factor.admit_next, *state, self._listed), partial(factor.fit, *state)
        self._ranks = self._admitted = 0  # of the shortlist: how many it has, and the last that went in
        self._winners = np.empty(capacity, np.intp)
        self._best = (math.inf, self.active[:0])
        self._pressures = np.zeros(len(columns))
        self.refresh()

    def size(self) -> int:
        return self.count

    def shortlist(self) -> int:
        self.blocked = False
        self._ranks = factor.shortlist(self._columns.dot(self._residual), self.active, self.count, self._listed)
        self._admitted = -1
        return self._ranks

    def admit(self, rank: int, threshold: int) -> bool:
        """The schedule goes on asking until a column goes in, so one compiled call answers up to that one."""
        if rank > self._admitted:
            found = self._admit_next(self.count, rank, self._ranks, threshold * self.noise, _LEAST_SHARE)
            self._admitted = found[0]
            self.count += self._admitted < self._ranks
            self.blocked |= found[1]
        return rank == self._admitted

    def refresh(self) -> None:
        found = self._fit(self.count, self._fitted, self._residual, _LEAST_ENERGY)
        self.noise, self._weakest, self._least_z = found

    def reestimate(self) -> None:
        self._rebuild(factor.ridges(self._fitted, self.count, fast.LEAST_Z), 0.0)

    def remove_weakest(self, below: int) -> int:
        if self._least_z >= below:
            return -1
        position: int = self._weakest
        factor.remove(self.active, self.factor, self._whitened, self.count, position)
        self.count -= 1
        self.refresh()
        return position

    def count_above(self, threshold: int) -> int:
        return factor.count_above(self._z, self.count, threshold)

    def explains(self, column_bits: int) -> bool:
        rows = len(self._values)
        return -rows * math.log2(rows * self.noise) >= fast.FIT_BITS + column_bits * self.count

    def note_evidence(self, first: bool) -> None:
        cost = len(self._values) * math.log2(self.noise) + fast.CHOICE_BITS * self.count
        cost += factor.bits(self._z, self.count)
        if first or cost < self._best[0]:
            self._best = (cost, self.active[: self.count].copy())

    def restore_best(self) -> None:
        columns = self._best[1]
        self.active[: len(columns)] = columns
        self._rebuild(np.zeros(len(columns)), _LEAST_SHARE)

    def explore(self, first: bool) -> int:
        if not 0 < len(self.active) < len(self._columns):
            return -1
        if first:
            self._pressures[:] = self.count = 0
            self.refresh()
        self._pressures = 7 / 8 * self._pressures + self._columns.dot(self._residual)
        claims, size = self._pressures.copy(), self.count
        claims[self.active[:size]] += self.mean[:size] / np.sqrt(self._variance[:size])  # the signed sqrt(z v)
        count = factor.largest(claims, self._winners, len(self._winners))
        kept: int = factor.line_up(self.active, size, self._winners, count)
        self._rebuild(np.zeros(count), _LEAST_SHARE)
        return kept if self.count else -1

    def _rebuild(self, ridges: Floats, least_share: float) -> None:
        """From the first columns of `active`, one for each ridge."""
        chosen = self._columns.take(self.active[: len(ridges)], axis=0)
        gram, moments = chosen.dot(chosen.T), chosen.dot(self._values)
        self.count = factor.rebuild(gram, moments, ridges, self.active, self.factor, self._whitened, least_share)
        self.refresh()
