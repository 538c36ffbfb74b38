"""The posterior over the active columns, held as R, the inverse Cholesky factor of A + diag(ridge).

A is the Gram matrix of the active columns and B their products with the readings (eq. 34 of the consensus paper); a
ridge is a coefficient's prior precision times the noise variance. Then the mean (eq. 36) is R'RB, and the covariance
(eq. 35) is the noise variance times R'R. R grows by a row for each column:

    l = R A[:, j]     s = A[j, j] - l.l     p = (s + ridge[j])**-0.5     new row = [-p R'l, p]

A product of two 30-bit numbers is formed from 15-bit halves and comes out divided by 2**30, so Q23 times Q30 is Q23.
The two cross terms are each under 2**30, and 0x6000 rounds them and stands in for the low halves' product.

Sums cannot overflow because a row is refused unless it keeps these bounds: |R[r, i]| < 64, each row's absolute sum
< 255, each variance < 8192, and the absolute sum of the means < 128.
"""

from sparsemote_node.solver.growth import accumulate, new_row
from sparsemote_node.viper import PAD, halfwords, micropython, ptr16, ptr32, words


class Factor:
    def __init__(self, capacity: int, least_words: int = 0) -> None:
        """`gram` gets `least_words` at least, for an owner who borrows it."""
        spare = capacity + 1  # one more column can be tried than can be held
        self.size = 0  # active columns
        self.strained = False  # a column was dropped because it broke the bounds
        self.columns = halfwords(spare)  # each position's column of the matrix
        self.gram = words(max(least_words, spare * (spare + 1) // 2))  # A, lower triangle by rows, Q30 in (-1, 1)
        self.moment = words(spare)  # B, Q30 in (-1, 1)
        self.ridge = words(spare)  # Q30 in [0, 1)
        self.mean = words(spare)  # Q23
        self.variance = words(spare)  # the diagonal of R'R, Q16
        self.left = words(3)  # of the column last projected, in Q30: s, its product with the residual, and A[j, j]
        self._rows = words(capacity * spare // 2)  # R, lower triangle by rows, Q23
        self._whitened = words(spare)  # R B, Q30 in (-1, 1)
        self._projected = words(spare)  # l, Q30 in (-1, 1)

    def clear(self) -> None:
        self.size = 0
        self.strained = False

    def project(self) -> int:
        """Fill `left` for the first inactive column. 0 if the active columns leave nothing of it."""
        return _project(self._rows, self.gram, self.moment, self._whitened, self._projected, self.left, self.size, PAD)

    def append(self) -> bool:
        """Activate the column just projected, with its ridge. False, and no change, if it would break the bounds."""
        size, rows, whitened = self.size, self._rows, self._whitened
        if not new_row(rows, self._projected, whitened, self.left, self.ridge, size, PAD):
            return False
        self.size, mean, variance = size + 1, self.mean, self.variance
        mean[size] = variance[size] = 0
        if accumulate(rows, variance, mean, whitened, size, size + 1, 1, PAD):
            return True
        self.truncate(size)
        return False

    def rebuild(self, first: int, size: int) -> None:
        """Work out the rows from `first` again, for the first `size` columns."""
        self.truncate(first)
        while self.size < size:
            if not (self.project() and self.append()):
                self.strained = True
                size -= 1
                self._delete(self.size, size)

    def remove(self, position: int) -> None:
        self._delete(position, self.size - 1)
        self.rebuild(position, self.size - 1)

    def _delete(self, position: int, size: int) -> None:
        _delete(self.gram, self.columns, self.moment, self.ridge, position, size)

    def truncate(self, size: int) -> None:
        # The same rounded products are taken off as were put on, so nothing is left behind.
        if size:
            accumulate(self._rows, self.variance, self.mean, self._whitened, size, self.size, -1, PAD)
        self.size = size


@micropython.viper
def _project(
    rows: ptr32, gram: ptr32, moment: ptr32, whitened: ptr32, projected: ptr32, left: ptr32, size: int, pad: int
) -> int:
    """An entry of l is bounded by R's row sum. It, and the running s and q, are checked against 1 after each term."""
    column = size * (size + 1) >> 1
    s = gram[column + size]
    q = moment[size] << pad >> pad
    left[2] = s
    row = 0
    while row - size:
        start = row * (row + 1) >> 1
        total = 0
        i = row + 1
        while i:
            i -= 1
            a = rows[start + i] << pad >> pad
            b = gram[column + i] << pad >> pad
            if b & 0x7FFF:
                total += ((a & 0x7FFF) * (b >> 15) + (b & 0x7FFF) * (a >> 15) + 0x6000 >> 15) + (a >> 15) * (b >> 15)
            else:  # as always with a matrix of signs
                b >>= 15
                total += ((a & 0x7FFF) * b + 0x6000 >> 15) + (a >> 15) * b
        if (total >> 23) + 1 >> 1:
            return 0
        projected[row] = total << 7
        a = total >> 8
        total = (total & 255) << 7
        b = whitened[row] << pad >> pad
        s -= (a * total + 0x3000 >> 14) + a * a
        q -= ((b >> 15) * total + (b & 0x7FFF) * a + 0x6000 >> 15) + (b >> 15) * a
        if s + 1024 >> 31 | (q >> 31 ^ q) + 1 >> 30:  # rounding may take the s of a dependent column below 0
            return 0
        row += 1
    left[0] = (s >> 31 ^ -1) & s
    left[1] = q
    return 1


@micropython.viper
def _delete(gram: ptr32, columns: ptr16, moment: ptr32, ridge: ptr32, position: int, size: int) -> int:
    """Close the gap that a column leaves among `size` others. Values are only copied."""
    at = position * (position + 1) >> 1
    row = position
    while row - size:
        columns[row] = columns[row + 1]
        moment[row] = moment[row + 1]
        ridge[row] = ridge[row + 1]
        row += 1
        beyond = -position
        while beyond + position - row:
            gram[at] = gram[(beyond >> 31) + 1 + at + row]
            at += 1
            beyond += 1
    return 0
