"""The Kalman filter of a large field, whose errors are a few modes and a part that is each node's own.

A reading keeps that form exactly. A round's noise brings new modes, into which the old ones are folded.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsemote.arrays import Floats, Indices
from sparsemote.selection.covariance import JITTER, Covariance, Modal, folding, mean_of, scaled, whitener
from sparsemote.tracking.kalman.dynamics import READING_VARIANCE, Dynamics
from sparsemote.tracking.kalman.filter import Unrest
from sparsemote.tracking.kalman.silence import as_readings
from sparsemote.tracking.kalman.spread import LEAST_VARIANCE

_SINGLE = np.float32  # of the modes, which are most of the work. What is factored or summed over rounds is double.


class ModalFilter:
    """It has the methods of `Filter`. The state's parts are the values, and their running mean if there is one."""

    def __init__(self, model: Dynamics, values: Floats, running_mean: Floats | None, variances: Floats) -> None:
        self._mean = np.array([values] if running_mean is None else [values, running_mean])
        parts, nodes = self._mean.shape
        self._modes: NDArray[Any] = np.zeros((parts, nodes, 0), _SINGLE)
        self._own = np.zeros((parts, parts, nodes))
        self._own[0, 0] = variances
        self.adopt(model)

    def adopt(self, model: Dynamics) -> None:
        noise = model.noise
        assert isinstance(noise, Modal)
        self.model, self._noise_variances = model, noise.diagonal()
        self._noise_modes, self._projector = noise.modes.astype(_SINGLE), noise.projector.astype(_SINGLE)
        memory = [] if model.recency is None else [[model.recency, 1 - model.recency]]
        self._step = np.array([model.slopes or [model.decay], *memory])  # of one node's parts, by themselves
        self._own_step = np.kron(self._step, self._step)
        self._across = None
        if model.transition is not None and model.view is not None:
            self._across = model.transition, model.view, model.transition.astype(_SINGLE), model.view.astype(_SINGLE)

    @property
    def values(self) -> Floats:
        return np.asarray(self._mean[0])

    @property
    def variances(self) -> Floats:
        return np.asarray(np.vecdot(self._modes[0], self._modes[0]) + self._own[0, 0])

    @staticmethod
    def blend(members: Sequence["ModalFilter"], weights: Floats, factors: Floats) -> Covariance:
        return scaled(mean_of([Modal(member._modes[0], member._own[0, 0]) for member in members], weights), factors)

    def predict(self, waves: Floats, unrest: Unrest) -> None:
        drive, parts, mean, modes = self.model.drive, len(self._step), self._mean, self._modes
        self._mean = self._step.dot(mean)
        self._mean[0] += drive.dot(waves[: drive.shape[1]])
        self._modes = self._step.astype(_SINGLE).dot(modes.reshape(parts, -1)).reshape(modes.shape)
        self._own = self._own_step.dot(self._own.reshape(parts**2, -1)).reshape(self._own.shape)
        if self._across:  # the nodes' own errors average out in the view
            transition, view, single_transition, single_view = self._across
            self._mean[0] += transition @ (mean @ view.T).ravel()
            self._modes[0] += single_transition @ np.concatenate(single_view @ modes)
        self.jolt(1.0, unrest)

    def jolt(self, rounds: float, unrest: Unrest) -> None:
        old, factors = self._modes, unrest.shared * rounds**0.5
        self._own[0, 0] += self._noise_variances * (factors**2 + rounds * unrest.own)
        factors = factors.astype(_SINGLE)
        first, second = folding((self._projector / factors @ old[0]).astype(float))
        self._modes = kept = old @ first.astype(_SINGLE)
        kept[0] += self._noise_modes @ second.astype(_SINGLE) * factors[:, None]
        self._own += np.vecdot(old[:, None], old) - np.vecdot(kept[:, None], kept)
        np.maximum(self._own[0, 0], LEAST_VARIANCE, out=self._own[0, 0])  # whatever rounding has done

    def left_out(self, nodes: Indices, readings: Floats, found: Floats) -> Floats:
        read, spread = self._modes[0, nodes].astype(float), self._own[0, 0, nodes] + READING_VARIANCE
        root = _posterior_root(read, spread)
        pulls, gaps = read @ root / spread[:, None], readings - self._mean[0, nodes]
        found[1] = 1 / np.maximum(1 / spread - np.vecdot(pulls, pulls), JITTER / spread)
        found[0] = (gaps / spread - pulls @ (gaps @ pulls)) * found[1]
        return root

    def update(self, nodes: Indices, readings: Floats, root: Floats) -> None:
        self._measure(nodes, readings - self._mean[0, nodes], self._own[0, 0, nodes] + READING_VARIANCE, root)

    def confine(self, nodes: Indices, least: Floats, most: Floats) -> None:
        read, own, values = self._modes[0, nodes].astype(float), self._own[0, 0, nodes], self._mean[0, nodes]
        gaps, noises = as_readings(read, own, least - values, most - values)
        self._own[0, 0, nodes] = own
        self._measure(nodes, gaps, own + noises, _posterior_root(read, own + noises))

    def _measure(self, nodes: Indices, gaps: Floats, spread: Floats, root: Floats) -> None:
        """`spread` is each reading's variance, were the modes known."""
        read, own = self._modes[0, nodes] @ root, self._own[:, 0].take(nodes, 1)
        strengths, gains = gaps / spread @ read, own / spread
        self._mean[:, nodes] += gains * (gaps - read @ strengths)
        self._own[:, :, nodes] -= gains[:, None] * own
        self._modes = modes = self._modes @ root.astype(_SINGLE)
        self._mean += modes @ strengths.astype(_SINGLE)
        modes[:, nodes] -= (gains[:, :, None] * read).astype(_SINGLE)


def _posterior_root(read: Floats, spread: Floats) -> Floats:
    """Of the covariance of the modes' strengths, once these rows have been read."""
    weighted = read / np.sqrt(spread)[:, None]
    return whitener(np.eye(read.shape[1]) + weighted.T @ weighted).T
