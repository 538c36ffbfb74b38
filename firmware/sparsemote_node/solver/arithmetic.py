"""The numbers of the `fast` solver, in integers. `fast.Arithmetic` says what each operation means.

For an active column with mean m and variance d v, z = m**2 / (d v). For a candidate whose product with the residual is
q, and of whose energy the active columns leave s, z = q**2 / (s v). The noise variance v is the residual's energy over
the rows that the fit has not used up.
"""

from sparsemote_node.solver.factor import Factor
from sparsemote_node.solver.fast import (
    CHOICE_BITS,
    FIT_BITS,
    INDEPENDENCE_BITS,
    LEAST_Z,
    FastSchedule,
    capacity,
    shortlist_length,
)
from sparsemote_node.solver.problem import Problem
from sparsemote_node.solver.scalars import excess, exponentials, log2, logarithms, mix
from sparsemote_node.solver.search import copy, largest, press
from sparsemote_node.viper import PAD, const, halfwords, ptr16, ptr32, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sparsemote_node.solver.problem import Matrix

MOST_COLUMNS = const(256)  # keeps sums of logarithms within 30 bits
_MOST_LOG_Z = const(62 << 16)


class FixedFast:
    def __init__(self, matrix: "Matrix", problem: Problem, bounded: bool = True) -> None:
        most = min(MOST_COLUMNS, capacity(problem.most_rows, matrix.width))
        self.matrix = matrix
        self.factor = Factor(most, matrix.width)
        self.log_noise = 0  # log2 v, Q16
        self.blocked = False
        self._problem = problem
        self._scores = words(matrix.width)  # while exploring, the pressures in Q18
        self._listed = halfwords(max(most, shortlist_length(most)))
        self._best = halfwords(most)
        self._log_d = words(most)  # Q16, of d in Q16
        self._log_z = words(most)  # Q16
        self._work = words(most)
        self._borrowed = False  # `explore` has overwritten some of the factor's Gram rows
        self._capacity = self._best_size = self._best_cost = 0
        self._schedule = FastSchedule(self, matrix.width, most, bounded)

    def start(self) -> None:
        self._capacity = min(MOST_COLUMNS, capacity(self._problem.count, self.matrix.width))
        self.refresh()

    def step(self) -> bool:
        return self._schedule.step()

    def converged(self) -> bool:
        return self._schedule.converged or (self._problem.blank and self._problem.count > 0)

    def exponent(self, position: int) -> int:
        return self.matrix.exponent(self.factor.columns[position])

    def size(self) -> int:
        return self.factor.size

    def shortlist(self) -> int:
        factor, length = self.factor, shortlist_length(self._capacity)
        self.blocked = False
        self.matrix.score(self._problem, factor, self._scores)
        return largest(self._scores, self._listed, factor.columns, factor.size, self.matrix.width, length, PAD)

    def admit(self, rank: int, threshold: int) -> bool:
        return self._admit(self._listed[rank], threshold)

    def refresh(self) -> None:
        factor, log_z = self.factor, self._log_z
        size = factor.size
        self.log_noise = self.matrix.subtract(self._problem, factor) - log2(self._problem.count - size)
        logarithms(log_z, factor.mean, size, PAD)
        logarithms(self._log_d, factor.variance, size, PAD)
        mix(log_z, log_z, 2, self._log_d, -1, -self.log_noise - (30 << 16), 0, size, PAD)

    def reestimate(self) -> None:
        factor, work, least = self.factor, self._work, log2(LEAST_Z)
        excess(work, self._log_z, factor.size, least, _MOST_LOG_Z, PAD)
        mix(work, work, 1, self._log_d, 1, least, 0, factor.size, PAD)
        exponentials(factor.ridge, work, factor.size, -2, 46 << 16, PAD)
        factor.rebuild(0, factor.size)
        self.refresh()

    def remove_weakest(self, below: int) -> int:
        work, listed, size = self._work, self._listed, self.factor.size
        mix(work, self._log_z, -1, work, 0, 1 << 24, 0, size, PAD)
        if not largest(work, listed, listed, 0, size, 1, PAD) or self._log_z[listed[0]] >= log2(below):
            return -1
        if self._borrowed:
            self._measure_again()
        self.factor.remove(listed[0])
        self.refresh()
        return listed[0]

    def count_above(self, threshold: int) -> int:
        return excess(self._work, self._log_z, self.factor.size, log2(threshold), 1, PAD)

    def explains(self, column_bits: int) -> bool:
        rows = self._problem.count
        gain = rows * (self._problem.log_energy - self.log_noise - log2(rows) >> 4)
        return gain >= FIT_BITS + column_bits * self.factor.size << 12

    def note_evidence(self, first: bool) -> None:
        size = self.factor.size
        # In Q12: 4096 rows times a logarithm of -41 at least stay within 30 bits.
        cost = self._problem.count * (self.log_noise >> 4) + (CHOICE_BITS * size << 12)
        cost += excess(self._work, self._log_z, size, 0, _MOST_LOG_Z, PAD) >> 4
        if first or cost < self._best_cost:
            self._best_cost, self._best_size = cost, size
            copy(self._best, self.factor.columns, size)

    def restore_best(self) -> None:
        self._refill(self._best, 0, self._best_size)

    def explore(self, first: bool) -> int:
        factor, width = self.factor, self.matrix.width
        columns, claims = factor.columns, factor.gram  # whose old rows only a removal needs
        if not 0 < self._capacity < width:
            return -1
        if first:
            self._refill(columns, 0, 0)
        log_unit = self.matrix.score(self._problem, factor, claims)
        log_scale = (self.log_noise >> 1) + (18 << 16) + (log_unit & 0xFFFF)
        exponentials(self._work, self._log_z, factor.size, 1, log_scale, PAD)
        down, eighths = max(0, (log_unit >> 16) - 18), 0 if first else 7
        press(self._scores, claims, columns, factor.mean, self._work, factor.size, width, down, eighths, PAD)
        count = largest(claims, self._listed, columns, 0, width, self._capacity, PAD)
        kept = self._line_up(claims, count) if count else 0
        self._refill(columns, kept, count)
        return kept if factor.size else -1

    def _line_up(self, claims: ptr32, count: int) -> int:
        """Make the listed columns the factor's, leaving its first ones where they are; return how many those are."""
        columns, listed, size = self.factor.columns, self._listed, min(self.factor.size, count)
        least, kept = claims[listed[count - 1]], 0
        while kept < size and abs(claims[columns[kept]]) >= least:
            claims[columns[kept]] = 0
            kept += 1
        size, rank = kept, 0
        while size < count:
            if claims[listed[rank]]:
                columns[size] = listed[rank]
                size += 1
            rank += 1
        return kept

    def _measure_again(self) -> None:
        factor, size = self.factor, self.factor.size
        for position in range(size):
            factor.size = position
            self.matrix.measure(self._problem, factor)
        factor.size, self._borrowed = size, False

    def _admit(self, column: int, threshold: int) -> bool:
        """A threshold of 0 lets any column pass."""
        factor = self.factor
        left, size = factor.left, factor.size
        factor.columns[size] = column
        factor.ridge[size] = 0
        self.matrix.measure(self._problem, factor)
        if not factor.project():
            return False
        least = (left[2] if left[2] >> 28 else 1 << 28) >> INDEPENDENCE_BITS
        if threshold and 2 * log2(left[1]) - log2(max(left[0], least)) - self.log_noise <= log2(threshold) + (30 << 16):
            return False
        if size < self._capacity and left[0] > least and factor.append():
            return True
        self.blocked = True
        return False

    def _refill(self, columns: ptr16, kept: int, count: int) -> None:
        self.factor.truncate(kept)
        self.factor.strained, self._borrowed = False, kept > 0
        for i in range(kept, count):
            self._admit(columns[i], 0)
        self.refresh()
