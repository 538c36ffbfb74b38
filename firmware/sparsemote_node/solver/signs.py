"""A matrix of +-1 that any node can make from a seed: row r is the same wherever it is made.

Eight rows of a column share a byte, in which a set bit is -1. A column's norm is the root of the row count, so one
exponent serves all columns.
"""

from sparsemote_node.solver.factor import Factor
from sparsemote_node.solver.problem import Problem
from sparsemote_node.solver.scalars import log2
from sparsemote_node.viper import PAD, halfwords, micropython, ptr8, ptr16, ptr32, words


class Signs:
    fraction_bits = 0

    def __init__(self, width: int, most_rows: int, seed: int) -> None:
        self.width = width
        self.bits = bytearray((most_rows + 7 >> 3) * width)  # rows 0-7 of every column, then rows 8-15, and so on
        self._seed = seed
        self._made = halfwords(most_rows)  # 1 + the row that each place holds: most rounds bring the same rows
        self._sums = words(32)  # each signed sum of four residuals, for both halves of a byte
        self._ones = bytearray(256)  # how many bits of each byte are set
        for byte in range(256):
            self._ones[byte] = self._ones[byte >> 1] + (byte & 1)
        self._exponent = 0

    def generate(self, rows: ptr16, count: int) -> None:
        _generate(self.bits, self._made, rows, count, self.width, self._seed)

    def load(self, problem: Problem) -> None:
        problem.normalize()
        self.generate(problem.rows, problem.count)
        self._exponent = 0
        while problem.count >> 2 * self._exponent:
            self._exponent += 1

    def exponent(self, column: int) -> int:
        return self._exponent

    def measure(self, problem: Problem, factor: Factor) -> None:
        _measure(
            self.bits, self._ones, problem.values, factor.columns, factor.gram, factor.moment,
            factor.size, problem.count, self.width, self._exponent,
        )  # fmt: skip

    def subtract(self, problem: Problem, factor: Factor) -> int:
        _subtract(
            self.bits, factor.columns, factor.mean, problem.residual, problem.values,
            factor.size, problem.count, self.width, self._exponent, PAD,
        )  # fmt: skip
        return problem.residual_energy()

    def score(self, problem: Problem, factor: Factor, scores: ptr32) -> int:
        _score(scores, self._sums, self.bits, problem.residual, problem.count, self.width)
        return (problem.residual_bits << 16) + (log2(problem.count) >> 1)


@micropython.viper
def _generate(bits: ptr8, made: ptr16, rows: ptr16, count: int, width: int, seed: int) -> int:
    """Sixteen columns from six Feistel rounds over (row, block). A product has a 16-bit and a 15-bit factor."""
    while count:
        count -= 1
        row = rows[count]
        if made[count] - 1 - row:
            made[count] = row + 1
            at = (count >> 3) * width
            end = at + width
            mask = 1 << (count & 7)
            block = 0
            while at - end:
                mixed = row
                other = block
                key = seed & 0x7FFF
                left = 6
                while left:
                    left -= 1
                    key = key * 0x2545 + (seed >> 15) + 0x3C6F & 0xFFFF
                    product = (mixed ^ key) * 0x6D2B
                    product = (product >> 13 ^ product ^ other) & 0xFFFF
                    other = mixed
                    mixed = product
                block += 1
                stop = at + 16 if at + 16 < end else end
                while at - stop:
                    byte = bits[at]
                    bits[at] = (-(mixed & 1) ^ byte) & mask ^ byte
                    mixed >>= 1
                    at += 1
    return 0


@micropython.viper
def _measure(
    bits: ptr8, ones: ptr8, values: ptr32, columns: ptr16, gram: ptr32, moment: ptr32,
    size: int, count: int, width: int, exponent: int,
) -> int:  # fmt: skip
    """A Gram entry is agreements less disagreements, under 1 in Q30 because count < 4**exponent.

    The moment's sum is at most 2**23 times the root of the count, since the values have a norm below 1.
    """
    own = columns[size]
    start = size * (size + 1) >> 1
    last = mask = 0
    if count:
        last = (count - 1 >> 3) * width
        mask = 255 >> (-count & 7)
    position = size + 1
    while position:
        position -= 1
        other = columns[position]
        total = ones[(bits[last + own] ^ bits[last + other]) & mask]
        at = last
        while at:
            at -= width
            total = ones[bits[at + own] ^ bits[at + other]] + total
        gram[start + position] = count - (total << 1) << 30 - (exponent << 1)
    total = 0
    while count:
        count -= 1
        total += (1 - (bits[(count >> 3) * width + own] << 1 >> (count & 7) & 2)) * values[count]
    moment[size] = total << 7 - exponent
    return 0


@micropython.viper
def _subtract(
    bits: ptr8, columns: ptr16, mean: ptr32, residual: ptr32, values: ptr32,
    size: int, count: int, width: int, exponent: int, pad: int,
) -> int:  # fmt: skip
    """The means' absolute sum is under 2**30, and the exponent is at least 1."""
    whole = 1 << exponent >> 1
    position = size
    while position:
        position -= 1
        whole += mean[position]
    while count:
        count -= 1
        start = (count >> 3) * width
        mask = 1 << (count & 7)
        negative = 0
        position = size
        while position:
            position -= 1
            if bits[columns[position] + start] & mask:
                negative += mean[position]
        residual[count] = values[count] - (whole - negative - negative << pad >> pad + exponent)
    return 0


@micropython.viper
def _score(scores: ptr32, sums: ptr32, bits: ptr8, residual: ptr32, count: int, width: int) -> int:
    """Two table look-ups stand for eight rows. A residual has 15 bits, and there are at most 4096."""
    column = width
    while column:
        column -= 1
        scores[column] = 0
    row = 0
    while row - (count + 7 & -8):
        first = (row & 4) << 2
        span = 1 << (row & 3)
        if span & 1:
            sums[first] = 0
        value = residual[row] if row < count else 0
        at = first + span
        while at - first:
            at -= 1
            sums[at + span] = sums[at] - value
            sums[at] = sums[at] + value
        row += 1
        if not row & 7:
            at = ((row >> 3) - 1) * width
            column = width
            while column:
                column -= 1
                byte = bits[at + column]
                scores[column] = sums[byte & 15] + sums[(byte >> 4) + 16] + scores[column]
    return 0
