"""One Kalman filter, with its covariance in full. Its state is the readings, noise included, so a reading is exact."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.jit import kernel
from sparsemote.selection.covariance import JITTER, Covariance, in_full
from sparsemote.tracking.kalman.dynamics import READING_VARIANCE, Dynamics
from sparsemote.tracking.kalman.silence import confine

_NO_TRANSITION = np.empty((0, 0))


class Unrest(NamedTuple):
    """How much livelier than in a model the nodes have lately been."""

    shared: Floats  # a factor on each node's noise
    own: Floats  # times its variance in the model: further noise, which it shares with no other node


class Filter:
    def __init__(self, model: Dynamics, values: Floats, running_mean: Floats | None, variances: Floats) -> None:
        self.mean = values.copy() if running_mean is None else np.concatenate([values, running_mean])
        self.covariance = np.diag(np.concatenate([variances, np.zeros(len(self.mean) - len(values))]))
        self._nodes = len(values)
        self.adopt(model)

    def adopt(self, model: Dynamics) -> None:
        self.model = model
        transition = _NO_TRANSITION if model.transition is None else model.transition
        self._noise = np.ascontiguousarray(in_full(model.noise))
        matrices = transition.copy(), transition.T.copy(), model.drive.copy()  # each in C order
        self._terms = *matrices, float(model.decay), float(model.recency or 0)

    @property
    def values(self) -> Floats:
        return self.mean[: self._nodes]

    @property
    def variances(self) -> Floats:
        return self.covariance.diagonal()[: self._nodes]

    @staticmethod
    def blend(members: Sequence["Filter"], weights: Floats, factors: Floats) -> Covariance:
        """Their mean covariance, with each node's deviation times its factor."""
        mixed = np.zeros((len(factors), len(factors)))
        for member, weight in zip(members, weights.tolist(), strict=True):
            _add(mixed, member.covariance, weight, factors, factors, 0.0)
        return mixed

    def predict(self, waves: Floats, unrest: Unrest) -> None:
        """`waves` are the coming round's harmonics, of which a model with no cycle takes only the first."""
        _move(self.mean, self.covariance, waves, *self._terms)
        _add(self.covariance, self._noise, 1.0, *unrest, 1.0)

    def jolt(self, rounds: float, unrest: Unrest) -> None:
        """Add the noise of so many rounds."""
        _add(self.covariance, self._noise, rounds, *unrest, rounds)

    def left_out(self, nodes: Indices, readings: Floats, found: Floats) -> Floats:
        """How far each reading is from what the past and the round's other readings foretell, and the variance.

        Those two rows go into `found`. Returns what `update` needs.
        """
        return _left_out(self.mean, self.covariance, nodes, readings, found)

    def update(self, nodes: Indices, readings: Floats, whitener: Floats) -> None:
        _update(self.mean, self.covariance, nodes, readings, whitener)

    def confine(self, nodes: Indices, least: Floats, most: Floats) -> None:
        confine(self.mean, self.covariance, nodes, least, most)


@kernel
def _add(total: Floats, part: Floats, weight: float, factors: Floats, own: Floats, own_weight: float) -> None:
    for i in range(len(factors)):
        factor = weight * factors[i]
        for j in range(len(factors)):
            total[i, j] += factor * factors[j] * part[i, j]
        total[i, i] += own_weight * own[i] * part[i, i]


@kernel
def _move(
    mean: Floats,
    covariance: Floats,
    waves: Floats,
    transition: Floats,
    transposed: Floats,
    drive: Floats,
    decay: float,
    recency: float,
) -> None:
    n, size = len(drive), len(mean)
    values = np.empty(n)
    for i in range(n):
        value = 0.0 if len(transition) else decay * mean[i]
        for j in range(transition.shape[1]):
            value += transition[i, j] * mean[j]
        for j in range(drive.shape[1]):
            value += drive[i, j] * waves[j]
        values[i] = value
    for i in range(n):
        if size > n:
            mean[n + i] += recency * (mean[i] - mean[n + i])
        mean[i] = values[i]
    if not len(transition):
        for i in range(n if decay < 1 else 0):
            for j in range(n):
                covariance[i, j] *= decay * decay
        return
    moved, rest = np.dot(transition, covariance), 1 - recency
    spread = np.dot(moved, transposed)
    for i in range(size - n):
        upper, lower, row = covariance[i], covariance[n + i], moved[i]
        for j in range(n):
            values[j] = recency * (recency * upper[j] + rest * (upper[n + j] + lower[j])) + rest * rest * lower[n + j]
        for j in range(n):
            lower[n + j] = values[j]
        for j in range(n):
            upper[n + j] = recency * row[j] + rest * row[n + j]
    for i in range(n):
        for j in range(n):
            covariance[i, j] = (spread[i, j] + spread[j, i]) / 2
    for i in range(size - n):
        for j in range(n):
            covariance[n + i, j] = covariance[j, n + i]


@kernel
def _left_out(mean: Floats, covariance: Floats, nodes: Indices, readings: Floats, found: Floats) -> Floats:
    """Returns the inverse Cholesky factor of these nodes' covariance, which is made a row at a time."""
    count = len(nodes)
    root, whitener = np.empty((count, count)), np.empty((count, count))
    for i in range(count):
        row = whitener[i]
        found[0, i] = found[1, i] = 0.0
        for j in range(count):
            row[j] = 1.0 if j == i else 0.0
        variance = covariance[nodes[i], nodes[i]] * (1 + JITTER) + READING_VARIANCE
        for j in range(i):
            entry = covariance[nodes[i], nodes[j]]
            for k in range(j):
                entry -= root[i, k] * root[j, k]
            root[i, j] = entry = entry * whitener[j, j]
            variance -= entry * entry
            for k in range(j + 1):
                row[k] -= entry * whitener[j, k]
        scale, surprise = 1 / math.sqrt(max(variance, READING_VARIANCE)), 0.0
        for k in range(i + 1):
            row[k] *= scale
            surprise += row[k] * (readings[k] - mean[nodes[k]])
        for k in range(i + 1):
            found[0, k] += row[k] * surprise
            found[1, k] += row[k] * row[k]
    for i in range(count):
        found[1, i] = 1 / found[1, i]
        found[0, i] *= found[1, i]
    return whitener


@kernel
def _update(mean: Floats, covariance: Floats, nodes: Indices, readings: Floats, whitener: Floats) -> None:
    count, size = len(nodes), len(mean)
    rows, transposed, surprises = np.empty((count, size)), np.empty((size, count)), np.empty(count)
    for i in range(count):
        node, surprise = nodes[i], 0.0
        for k in range(i + 1):
            surprise += whitener[i, k] * (readings[k] - mean[nodes[k]])
        surprises[i] = surprise
        for j in range(size):
            rows[i, j] = covariance[node, j]
    gain = np.dot(whitener, rows)
    for i in range(count):
        for j in range(size):
            transposed[j, i] = gain[i, j]
            mean[j] += surprises[i] * gain[i, j]
    told = np.dot(transposed, gain)
    for i in range(size):
        for j in range(size):
            covariance[i, j] -= told[i, j]
