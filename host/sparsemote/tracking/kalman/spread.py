"""The covariance of a table's columns, where rows may be few for the nodes.

Each eigenvalue of the correlation is replaced by the variance that held-out rows show in its direction. The small ones
are otherwise far too small, and a filter trusts them most.
"""

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.selection.covariance import MOST_IN_FULL, Covariance, Modal, independent, scaled

LEAST_VARIANCE = 1.0  # values are in sensor steps, and nothing is known more finely than one
FOLDS = 4
USUAL_MODES = 32
_WORTH = 1.3  # the factor by which as many modes again must cut the nodes' own variances
_LEAST_SHARE = 1e-4  # of a node's variance, in any direction


def covariance(deviations: Floats, modes: int = USUAL_MODES, least: float = LEAST_VARIANCE) -> Covariance:
    """That of a large field keeps so many `modes`. `least` is added to each variance."""
    sizes = np.sqrt(np.einsum("tn,tn->n", deviations, deviations) / len(deviations) + least)
    rows = deviations / sizes
    shape = _in_full(rows) if len(sizes) <= MOST_IN_FULL else _by_modes(rows, modes)
    return scaled(shape, sizes / np.sqrt(shape.diagonal())) + independent(np.full(len(sizes), least))


def modes_needed(deviations: Floats) -> int:
    """More than usual if they take much off each node's own variance, as where nodes stand in small groups."""
    if deviations.shape[1] <= MOST_IN_FULL:
        return USUAL_MODES
    rows = deviations / np.sqrt(np.mean(deviations**2, axis=0) + LEAST_VARIANCE)
    taught, held = np.array_split(rows, [len(rows) - len(rows) // FOLDS])
    energies = np.cumsum(np.sum((held @ strongest(taught, MOST_IN_FULL)) ** 2, axis=0))
    counts = np.minimum(np.arange(USUAL_MODES, MOST_IN_FULL + 1, USUAL_MODES), min(len(energies), len(rows.T) // 2))
    left = np.maximum(np.vdot(held, held) - energies[counts - 1], 0) / (len(rows.T) - counts)
    return int(counts[np.argmin(left * _WORTH ** (counts / USUAL_MODES))])


def strongest(rows: Floats, count: int) -> Floats:
    """The leading right singular vectors, as columns: a few steps of subspace iteration from a fixed start."""
    single, rng = rows.astype(np.float32), np.random.default_rng(0)
    directions = rng.standard_normal((rows.shape[1], min(count, *rows.shape)))
    for _ in range(3):
        pulled = (single.T @ (single @ directions.astype(np.float32))).astype(float)
        powers, turn = np.linalg.eigh(pulled.T @ pulled)
        directions = pulled @ (turn / np.sqrt(np.maximum(powers, 1e-14 * powers[-1] + 1e-30)))[:, ::-1]
    return directions


def _ascending(values: Floats) -> Floats:
    """Their isotonic regression: at each place, the largest of the least means of the runs that hold it."""
    sums, places = np.concatenate([[0], np.cumsum(values)]), np.arange(len(values) + 1)
    means = (sums[1:] - sums[:-1, None]) / np.maximum(places[1:] - places[:-1, None], 1)  # [first, last]
    least = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(np.maximum.accumulate(least).diagonal())


def _in_full(rows: Floats) -> Floats:
    grams = np.array([fold.T @ fold for fold in np.array_split(rows, FOLDS)])
    whole = grams.sum(axis=0)
    axes = np.linalg.eigh(whole - grams)[1]
    held_out, directions = np.sum(axes * (grams @ axes), axis=(0, 1)) / len(rows), np.linalg.eigh(whole)[1]
    return np.asarray((directions * (_ascending(held_out) + _LEAST_SHARE)) @ directions.T)


def _by_modes(rows: Floats, modes: int) -> Modal:
    halves, nodes = np.array_split(rows, 2), rows.shape[1]
    modes = min(modes, len(halves[1]))
    held_out, own = np.zeros(modes), np.zeros(nodes)
    for taught, held in (halves, halves[::-1]):
        directions = strongest(taught, modes)
        strengths = held @ directions
        rest = held - strengths @ directions.T
        held_out += np.einsum("tk,tk->k", strengths, strengths) / len(rows)
        own += np.einsum("tn,tn->n", rest, rest) / len(rows) * nodes / (nodes - modes)
    directions = strongest(rows, modes)
    variances = np.maximum(-_ascending(-held_out) - own @ directions**2, _LEAST_SHARE)
    return Modal(directions * np.sqrt(variances), own + _LEAST_SHARE)
