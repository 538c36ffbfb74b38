"""A second look at a solver's answer, for a matrix that the caller chose.

The solvers take columns to be about as unlike each other as random ones, and what they leave over to be noise. Where
either is in doubt, `fast` tries the problem in easier forms, and `rivals` weighs the answers and their neighbours. The
best set of columns is kept, the others widen the error bars, and a close race is not `converged`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.jit import kernel
from sparsemote.reference.posterior import unit_columns, unseen_deviation
from sparsemote.reference.rivals import Rivals, Subset
from sparsemote_node.solver.fast import COLUMN_BITS, FIT_BITS, SURE, capacity

_STRONG = 8  # deviations from 0
_TOWERING = 500
_CLEAR = 0.03  # of the measurements' norm: a residual so small leaves no room for another answer
_OUTSIDE = 0.15  # of a column's energy
_NEAREST = 64  # columns, of which pairs are tried
_FAR = 0.25  # of the answer's norm: a rival this far from it is another answer
_MOST_ODDS = 0.03  # of all such rivals together
_VAGUE = 0.6  # of the answer's norm: error bars that rivals widen beyond this say little
_RATIOS = np.logspace(-12, 3, 46)  # of the noise's variance to the coefficients', among which the dense fit chooses


@dataclass(frozen=True)
class Recovery:
    coefficients: Floats
    std: Floats  # where a coefficient was set to 0: how large it could be and yet go unseen
    noise_variance: float
    converged: bool  # False: do not trust the coefficients. Too few rows, no sparse signal, or several that fit.


Solve = Callable[[Floats, Floats], Recovery]


@dataclass(frozen=True)
class Solvers:
    asked: Solve
    fast: Solve  # in the same arithmetic
    resolution: float  # of that arithmetic: a residual below this share of the measurements is its rounding
    greedy: bool  # `asked` picks columns and stops by itself. Any other's coefficients stand, but not its error bars.


def scrutinized(matrix: Floats, measurements: Floats, solvers: Solvers) -> Recovery:
    result, fast = solvers.asked(matrix, measurements), solvers.fast
    std, noise = result.std.copy(), math.sqrt(result.noise_variance)
    alike, crowded, strong, towering = _survey(
        np.ascontiguousarray(matrix), result.coefficients, std, unseen_deviation(noise, matrix.shape[1])
    )
    # A few strong columns, or any number that tower over the noise, may be an offset that hides the rest of the signal.
    hiding = (
        result.converged
        and (strong <= min(SURE, capacity(*matrix.shape) // 4) or towering == strong)
        and noise * math.sqrt(len(matrix)) > solvers.resolution * np.hypot.reduce(measurements)
    )
    if crowded and not alike:
        widening = _clear_widening(matrix, measurements, result) if solvers.greedy and not hiding else None
        alike = widening is None
        std *= 1 if widening is None else widening
    if not ((alike or hiding or not solvers.greedy) and measurements.any()):
        return Recovery(result.coefficients, std, result.noise_variance, result.converged)

    (columns, norms), (unit_values, scale) = unit_columns(matrix), unit_columns(measurements[:, None])
    values = unit_values[:, 0]
    rivals, first = Rivals(columns, values), _significant(result, norms, len(values))
    rivals.consider(first)
    dense = _Dense(columns, values) if alike else None
    if dense:
        rivals.consider(_significant(fast(dense.whiten(columns), dense.whiten(values)), 1.0, len(values)))
    if rivals.best.support:
        strongest = Subset(columns, values, _strongest(rivals.best))
        rest = [strongest.outside(columns) * (strongest.shares > 1e-12), strongest.outside(values)]
        rest = [*map(_Dense(*rest).whiten, rest)] if alike else rest
        found = [*strongest.support, *_significant(fast(*rest), 1.0, len(values))]
        rivals.consider(found[: capacity(*matrix.shape)])
    if solvers.greedy and rivals.best.support and rivals.best.support != set(first):
        result = _on_columns(solvers.asked, matrix, measurements, rivals.best.active)
    result = _among_rivals(result, rivals, scale / norms)
    return result if not dense or dense.yields_to(rivals.best) else replace(result, converged=False)


@kernel
def _survey(matrix: Floats, coefficients: Floats, std: Floats, unseen: float) -> tuple[bool, bool, int, int]:
    """All that an ordinary problem needs, in one compiled call. It raises `std` to what could go unseen.

    Return whether the columns are alike, whether the rows are too few for that to show in their overlaps, how many
    coefficients are strong, and how many tower. A column of zeros counts as alike, since any others mimic it.
    """
    rows, width = matrix.shape
    energies = np.zeros(width)
    for row in range(rows):
        line = matrix[row]
        for column in range(width):
            energies[column] += line[column] * line[column]
    sizes = np.abs(coefficients)
    used = np.flatnonzero(sizes > std)
    strong, towering = int(np.sum(sizes > _STRONG * std)), int(np.sum(sizes > _TOWERING * std))
    if not (len(used) and energies.min() > 1e-140 and energies.max() < 1e140):
        return True, False, strong, towering
    inverses = 1 / energies
    for column in range(width):
        floor = unseen * math.sqrt(inverses[column])
        if sizes[column] <= floor:
            std[column] = max(std[column], floor)
    crowded = len(used) >= SURE and _most_spanned(len(used), rows) > 1
    return _alike(matrix, used, inverses), crowded, strong, towering


@kernel
def _most_spanned(size: int, rows: int) -> float:
    return (size + 7 * math.sqrt(2 * size) + 8) / rows


@kernel
def _alike(matrix: Floats, used: Indices, inverses: Floats) -> bool:
    """Whether the columns in use are unlike random ones, whose squared overlaps are chi-squared over the rows.

    `inverses` are 1 over the columns' energies. Each limit is one that a Gaussian matrix all but never passes.
    """
    (rows, width), size = matrix.shape, len(used)
    chosen, peaks = np.empty((size, rows)), 0.0
    for position, own in enumerate(used):
        scale = math.sqrt(inverses[own])
        for row in range(rows):
            chosen[position, row] = entry = matrix[row, own] * scale
            peaks += entry * entry * entry * entry
    products, spanned, close, limit = np.dot(chosen, matrix), np.zeros(width), 0, min(0.45, 25 / rows)
    for position, own in enumerate(used):
        line = products[position]
        line[own] = 0
        for column in range(width):
            overlap = line[column] * line[column] * inverses[column]
            spanned[column] += overlap
            close += overlap > limit
    return bool(
        close > 0  # two columns are much the same
        or rows * spanned.mean() > 1.25 * size  # all have something in common
        or spanned.max() > _most_spanned(size, rows)  # one is a mixture of those in use
        or rows * peaks > 6 * size  # those in use lie in a few rows
    )


def _clear_widening(matrix: Floats, measurements: Floats, result: Recovery) -> Floats | None:
    """If the answer leaves very little over and its columns mimic no other, nor any pair: a factor on each error bar.

    The more of a column those in use can mimic, the more of it goes unseen. And they were picked for leaving little
    over in these very rows, which flatters the noise.
    """
    rows, used = len(matrix), result.coefficients != 0
    if not result.converged or result.noise_variance * rows > _CLEAR**2 * (measurements @ measurements):
        return None
    frame, columns = np.linalg.qr(matrix[:, used])[0], matrix / np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    within = frame.T @ columns
    outside = np.where(used, 1, 1 - np.einsum("ij,ij->j", within, within))
    if outside.min() < _OUTSIDE:
        return None
    nearest = np.argsort(outside)[: min(_NEAREST, len(used) - used.sum())]
    leftovers = (columns[:, nearest] - frame @ within[:, nearest]) / np.sqrt(outside[nearest])
    if np.square(np.triu(leftovers.T @ leftovers, 1)).max(initial=0) > 1 - _OUTSIDE:  # two together lie within
        return None
    return np.where(used, (rows / max(rows - used.sum(), 1)) ** 0.25, outside**-0.5)


def _significant(result: Recovery, norms: Floats | float, rows: int) -> list[int]:
    """As many of the largest coefficients as the rows can support, of those that are not about 0."""
    sizes = np.abs(result.coefficients)
    clear = np.flatnonzero(sizes > result.std)
    return list(clear[np.argsort(-(sizes * norms)[clear])[: capacity(rows, len(sizes))]].tolist())


def _strongest(fit: Subset) -> list[int]:
    """The columns before the largest drop in strength. Beside them, the rest may have passed for noise."""
    strengths = np.abs(fit.coefficients[fit.active]) / fit.deviations
    order = np.argsort(-strengths)
    levels = np.log1p(np.append(strengths[order], _STRONG))
    return list(fit.active[order[: 1 + np.diff(levels).argmin()]].tolist())


def _on_columns(solve: Solve, matrix: Floats, measurements: Floats, active: Indices) -> Recovery:
    result = solve(matrix[:, active], measurements)
    coefficients, std = np.zeros((2, matrix.shape[1]))
    coefficients[active], std[active] = result.coefficients, result.std
    return replace(result, coefficients=coefficients, std=std)


def _among_rivals(result: Recovery, rivals: Rivals, units: Floats) -> Recovery:
    """Each coefficient's variance gains that of a two-way choice, between the answer and its most telling rival."""
    found, best = result.coefficients / units, rivals.best
    variances, far_odds, energy = np.zeros(len(found)), 0.0, found @ found
    for odds, generous_odds, coefficients in rivals.plausible():
        gaps = np.square(coefficients - found)
        variances = np.maximum(variances, generous_odds / (1 + generous_odds) * gaps)
        far_odds += odds * (gaps.sum() > _FAR**2 * energy)
    # The more of a column the active ones can mimic, the more of it goes unseen: up to the measurements' own size.
    unseen = np.minimum(unseen_deviation(math.sqrt(best.noise_variance), len(found)) / np.sqrt(best.shares), 1)
    unseen[best.active] = best.deviations
    own = np.maximum(result.std / units, unseen)
    pinned = far_odds < _MOST_ODDS and variances[best.active].sum() < _VAGUE**2 * energy
    return replace(result, std=np.sqrt(own**2 + variances) * units, converged=bool(result.converged and pinned))


class _Dense:
    """The explanation that is not sparse: all coefficients come from one Gaussian, and the noise from another."""

    def __init__(self, columns: Floats, values: Floats) -> None:
        self._rows, self._width = columns.shape
        self._left, self._gains, self._right = np.linalg.svd(columns, full_matrices=False)
        self._parts = values @ self._left
        beyond = np.square(values - self._left @ self._parts).sum()
        spreads = 1 + self._gains**2 / _RATIOS[:, None]  # over the noise's variance
        noises = np.maximum((np.sum(self._parts**2 / spreads, axis=1) + beyond) / self._rows, 1e-300)
        bits = np.log2(spreads).sum(axis=1) + self._rows * np.log2(noises)
        best = bits.argmin()
        self._spreads, self._ratio = spreads[best], _RATIOS[best]
        self._noise_variance, self._bits = noises[best], bits[best]

    def whiten(self, vectors: Floats) -> Floats:
        """Scale down what the columns have in common, as far as the noise allows."""
        return np.asarray(vectors - self._left * (1 - self._spreads**-0.5) @ (self._left.T @ vectors))

    def yields_to(self, sparse: Subset) -> bool:
        """Whether the sparse fit is better by more than a failed search would be, or else says the same."""
        gain = self._bits - self._rows * math.log2(sparse.noise_variance)
        mean = self._parts * self._gains / (self._ratio * self._spreads) @ self._right
        open_directions = self._width - np.sum(1 - 1 / self._spreads)
        gap = np.square(mean - sparse.coefficients).sum() + open_directions * self._noise_variance / self._ratio
        same = gap < _FAR**2 * np.square(sparse.coefficients).sum()
        return bool(same or gain >= FIT_BITS + COLUMN_BITS * len(sparse.active))
