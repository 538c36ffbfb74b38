"""Filling a table's gaps, so that models can be fitted to it: stochastic expectation-maximization."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from sparsemote.arrays import Floats
from sparsemote.selection.covariance import JITTER, Covariance, Modal, divided, square_root, unshared
from sparsemote.tracking.kalman.cycle import harmonics
from sparsemote.tracking.kalman.spread import covariance

_STEPS = 30


@dataclass(frozen=True)
class Filler:
    """x' = transition @ x + drive @ harmonics + noise, which is the model that gaps are drawn from."""

    transition: Floats  # a matrix, or only its diagonal
    drive: Floats
    period: float | None
    noise: Covariance

    def carry(self, rows: Floats, backwards: bool = False) -> Floats:
        """Each row times the transition, or its transpose."""
        if self.transition.ndim == 1:
            return rows * self.transition
        return rows @ (self.transition if backwards else self.transition.T)


def fit_filler(rows: Floats, period: float | None, modes: int) -> Filler:
    """Each node on its own past."""
    waves = harmonics(np.arange(1.0, len(rows)), period)
    fitting = np.linalg.pinv(waves)
    earlier, later = fitting @ rows[:-1], fitting @ rows[1:]
    before, after = rows[:-1] - waves @ earlier, rows[1:] - waves @ later
    slopes = np.clip(np.einsum("tn,tn->n", before, after) / (np.einsum("tn,tn->n", before, before) + 1e-6), -1, 1)
    return Filler(slopes, (later - slopes * earlier).T, period, covariance(after - slopes * before, modes))


def interpolate(rows: Floats) -> Floats:
    """Each node keeps its distance from the field's common movement. A node with no reading is the others' mean."""
    known = ~np.isnan(rows)
    counts = known.sum(axis=0)
    if not counts.any():
        return np.zeros_like(rows)
    filled = np.where(known, rows, 0)
    centre = filled.sum(axis=0) / np.maximum(counts, 1)
    values = (filled - centre) * known
    scale = np.sqrt(np.einsum("tn,tn->n", values, values) / np.maximum(counts, 1)) + 1e-9
    present = known.sum(axis=1)
    common = _lines(np.where(present, values @ (1 / scale) / np.maximum(present, 1), np.nan))
    for node in np.flatnonzero((counts > 0) & (counts < len(rows))).tolist():
        shared, gaps = scale[node] * common, ~known[:, node]
        filled[gaps, node] = (shared + _lines(rows[:, node] - shared))[gaps]
    if not counts.all():
        filled[:, counts == 0] = filled[:, counts > 0].mean(axis=1, keepdims=True)
    return filled


def draw(rows: Floats, guess: Floats, model: Filler, first_round: int, rng: np.random.Generator) -> Floats:
    """The gaps drawn from their posterior under the model. Its mean would make the field look too smooth.

    A draw is the least-squares path after noise is added to every step. Conjugate gradients find it from the guess;
    each node's own chain in time is the preconditioner, so a long gap takes no more steps than a short one.
    """
    free = np.isnan(rows)
    free[:, free.all(axis=0)] = False
    free[0] = False
    nodes, rounds = np.nonzero(free.T)
    if not len(nodes):
        return guess
    noise, cells, path = model.noise, rounds * rows.shape[1] + nodes, np.zeros(rows.shape)

    def pull(steps: Floats) -> Floats:
        weighted = divided(steps, noise)
        weighted[:-1] -= model.carry(weighted[1:], backwards=True)
        return np.asarray(weighted.take(cells - rows.shape[1]))

    own = 1 / unshared(noise)
    if model.transition.ndim == 1:
        linking, carried = own * model.transition, own * model.transition**2
    else:
        weighted = divided(model.transition.T, noise)
        linking, carried = weighted.diagonal(), np.vecdot(weighted, model.transition.T)
    linked = (np.diff(rounds, append=0) == 1) & (np.diff(nodes, append=-1) == 0)
    *chain, _ = lapack.dpttrf(
        (own + carried)[nodes] * (1 + JITTER), -(linking[nodes] * linked)[: max(len(nodes) - 1, 1)]
    )
    pushes = harmonics(first_round + np.arange(1.0, len(rows)), model.period) @ model.drive.T
    residual = pull(_shocks(noise, len(pushes), rng) + pushes + model.carry(guess[:-1]) - guess[1:])
    change, direction, before, enough = np.zeros(len(cells)), np.zeros(len(cells)), 1.0, 0.0
    for _ in range(_STEPS):
        proposal = lapack.dpttrs(*chain, residual)[0]
        if (size := float(residual @ proposal)) <= enough:
            break
        direction, before, enough = proposal + size / before * direction, size, len(cells) / _STEPS**2
        path.put(cells, direction)
        pulled = pull(path[1:] - model.carry(path[:-1]))
        length = size / float(direction @ pulled)
        change += length * direction
        residual -= length * pulled
    filled = guess.copy()
    filled[rounds, nodes] += change
    return filled


def _shocks(noise: Covariance, rounds: int, rng: np.random.Generator) -> Floats:
    own = rng.standard_normal((rounds, len(noise)))
    if isinstance(noise, Modal):
        return np.asarray(own * np.sqrt(noise.own) + rng.standard_normal((rounds, len(noise.modes.T))) @ noise.modes.T)
    return own @ square_root(noise).T


def _lines(series: Floats) -> Floats:
    known = np.flatnonzero(~np.isnan(series))
    return np.asarray(np.interp(np.arange(len(series)), known, series[known]))
