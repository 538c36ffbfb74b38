"""The compiled loops of `fast` in floating point. The firmware's `solver/factor.py` gives the formulas.

`columns` has a row for each column of the matrix, and `active` lists those in use. `factor` is R, the inverse Cholesky
factor of their Gram matrix plus their ridges, is zero above its diagonal, and has a spare last row to work in.
`whitened` is R times their products with the measurements.
"""

import math

import numba
import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.jit import cached, kernel

_BLOCK = 16  # columns transposed together, so that each line of the matrix is fetched once


@kernel
def _dot(one: Floats, other: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += one[i] * other[i]
    return total


@kernel
def _add(out: Floats, weight: float, other: Floats, count: int) -> None:
    for i in range(count):
        out[i] += weight * other[i]


@cached(numba.njit, error_model="numpy")
def _divide(vector: Floats, divisor: float) -> None:
    """Kept exact: regrouped, two divisions could become one by a number that overflows."""
    for i in range(len(vector)):
        vector[i] /= divisor


@kernel
def transpose(matrix: Floats, columns: Floats, norms: Floats) -> None:
    """Fill `columns` at norm 1, as `unit_columns` would."""
    rows, width = matrix.shape
    for first in range(0, width, _BLOCK):
        block = columns[first : first + _BLOCK]
        for row in range(rows):
            line = matrix[row, first : first + _BLOCK]
            for i in range(len(block)):
                block[i, row] = line[i]
        for i in range(len(block)):
            column, peak = block[i], 1.0
            energy = _dot(column, column, rows)
            if not 1e-200 < energy < 1e200:
                peak = 0.0
                for value in column:
                    peak = max(peak, abs(value))
                peak = peak or 1.0
                _divide(column, peak)
                energy = max(_dot(column, column, rows), 1.0)
            inverse = 1 / math.sqrt(energy)
            for row in range(rows):
                column[row] *= inverse
            norms[first + i] = peak * math.sqrt(energy)


@kernel
def largest(scores: Floats, listed: Indices, length: int) -> int:
    """List the columns whose scores are furthest from 0, best first; return how many."""
    count, least = 0, 0.0
    for column in range(len(scores)):
        score = abs(scores[column])
        if score > least:
            count = min(count + 1, length)
            at = count - 1
            while at and abs(scores[listed[at - 1]]) < score:
                listed[at] = listed[at - 1]
                at -= 1
            listed[at] = column
            if count == length:
                least = abs(scores[listed[count - 1]])
    return count


@kernel
def shortlist(scores: Floats, active: Indices, size: int, listed: Indices) -> int:
    """The `largest` of the columns that are not active."""
    for i in range(size):
        scores[active[i]] = 0.0
    return largest(scores, listed, len(listed))


@kernel
def count_above(z: Floats, size: int, threshold: int) -> int:
    count = 0
    for i in range(size):
        count += z[i] > threshold
    return count


@kernel
def ridges(fitted: Floats, size: int, least_z: int) -> Floats:
    """The noise variance over each squared coefficient, from what `fit` filled in."""
    found = np.empty(size)
    for i in range(size):
        found[i] = 1 / (fitted[1, i] * max(fitted[2, i], least_z))
    return found


@kernel
def line_up(active: Indices, size: int, winners: Indices, count: int) -> int:
    """Make the winners active. The first active columns stay for as long as they are winners; return how many do."""
    kept = 0
    while kept < size and active[kept] in winners[:count]:
        kept += 1
    size = kept
    for column in winners[:count]:
        if column not in active[:kept]:
            active[size] = column
            size += 1
    return kept


@kernel
def _project(factor: Floats, whitened: Floats, size: int, overlaps: Floats, moment: float) -> tuple[float, float]:
    """Turn a column's overlaps into l. Return s, the share of its energy that is its own, and q."""
    for row in range(size - 1, -1, -1):
        overlaps[row] = _dot(factor[row], overlaps, row + 1)
    return 1.0 - _dot(overlaps, overlaps, size), moment - _dot(overlaps, whitened, size)


@kernel
def _append(factor: Floats, whitened: Floats, size: int, projected: Floats, share: float, product: float) -> None:
    new, pivot = factor[size], 1.0 / math.sqrt(share)
    for i in range(size):
        new[i] = 0.0
    for row in range(size):
        _add(new, -pivot * projected[row], factor[row], row + 1)
    new[size], whitened[size] = pivot, pivot * product


@kernel
def admit(
    columns: Floats, values: Floats, active: Indices, factor: Floats, whitened: Floats,
    size: int, column: int, least_gain: float, least_share: float,
) -> int:  # fmt: skip
    """1 if the column went in. 0 if it takes no more than `least_gain` off the energy, and -1 if there is no room."""
    new, overlaps = columns[column], factor[-1]
    for i in range(size):
        overlaps[i] = _dot(columns[active[i]], new, len(new))
    share, product = _project(factor, whitened, size, overlaps, _dot(new, values, len(new)))
    if product * product <= least_gain * max(share, least_share):
        return 0
    if size == len(active) or share <= least_share:
        return -1
    _append(factor, whitened, size, overlaps, share, product)
    active[size] = column
    return 1


@kernel
def admit_next(
    columns: Floats, values: Floats, active: Indices, factor: Floats, whitened: Floats, listed: Indices,
    size: int, first: int, end: int, least_gain: float, least_share: float,
) -> tuple[int, bool]:  # fmt: skip
    """Try the listed columns in turn until one goes in. Return its rank or else `end`, and whether one had no room."""
    blocked = False
    for rank in range(first, end):
        outcome = admit(columns, values, active, factor, whitened, size, listed[rank], least_gain, least_share)
        if outcome > 0:
            return rank, blocked
        blocked |= outcome < 0
    return end, blocked


@kernel
def rebuild(
    gram: Floats, moments: Floats, ridges: Floats, active: Indices, factor: Floats, whitened: Floats, least_share: float
) -> int:
    """Leave out each column that adds too little to those before it; return how many stay."""
    size = 0
    for i in range(len(gram)):
        share, product = _project(factor, whitened, size, gram[i], moments[i])
        if share + ridges[i] > least_share:
            _append(factor, whitened, size, gram[i], share + ridges[i], product)
            active[size] = active[i]
            size += 1
        else:
            for later in range(i + 1, len(gram)):
                for j in range(size, later - (i - size)):
                    gram[later, j] = gram[later, j + 1]
    return size


@kernel
def remove(active: Indices, factor: Floats, whitened: Floats, size: int, position: int) -> None:
    """Rotations gather all of the position's column of R into one row, and that row goes."""
    gathered, pivot, carried = factor[-1], factor[position, position], whitened[position]
    for i in range(size):
        gathered[i] = factor[position, i] if i < position else 0.0
    for row in range(position + 1, size):
        old, new = factor[row], factor[row - 1]
        length = math.sqrt(pivot * pivot + old[position] * old[position])
        cosine, sine, pivot = pivot / length, old[position] / length, length
        for i in range(position):
            new[i] = old[i]
        beyond, closed = old[position + 1 :], new[position:]
        for i in range(row - position):
            closed[i] = beyond[i]
        for i in range(row):
            new[i], gathered[i] = cosine * new[i] - sine * gathered[i], cosine * gathered[i] + sine * new[i]
        whitened[row - 1], carried = cosine * whitened[row] - sine * carried, cosine * carried + sine * whitened[row]
        active[row - 1] = active[row]


@kernel
def fit(
    columns: Floats, values: Floats, active: Indices, factor: Floats, whitened: Floats,
    size: int, fitted: Floats, residual: Floats, least_energy: float,
) -> tuple[float, int, float]:  # fmt: skip
    """Fill in the residual, and each active column's mean, d and z. Return the noise, the weakest column and its z."""
    mean, variance, z, rows = fitted[0], fitted[1], fitted[2], len(values)
    for row in range(size):
        line, weight = factor[row], whitened[row]
        mean[row] = variance[row] = 0.0
        for i in range(row + 1):
            mean[i] += weight * line[i]
            variance[i] += line[i] * line[i]
    for i in range(rows):
        residual[i] = values[i]
    for i in range(size):
        _add(residual, -mean[i], columns[active[i]], rows)
    noise = max(_dot(residual, residual, rows), least_energy) / (rows - size)
    weakest, least_z = 0, math.inf
    for i in range(size):
        z[i] = mean[i] * mean[i] / (variance[i] * noise)
        if z[i] < least_z:
            weakest, least_z = i, z[i]
    return noise, weakest, least_z


@kernel
def bits(z: Floats, size: int) -> float:
    """The sum of the logarithms that are positive."""
    total = 0.0
    for i in range(size):
        total += math.log2(max(z[i], 1.0))
    return total
