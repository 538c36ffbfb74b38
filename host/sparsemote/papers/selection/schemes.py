"""The ways to select and reconstruct that the study compares."""

from typing import Protocol

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.reference.em import learn
from sparsemote.reference.omp import solve_omp
from sparsemote.selection.newton import relax_by_newton
from sparsemote.selection.policies import Belief, Outlook, Policy
from sparsemote.selection.problem import SLACK, Problem, largest
from sparsemote.selection.promise import LifetimePolicy
from sparsemote.tracking.model import Model
from sparsemote.tracking.pooled import Pooled

RANDOM, SHARED, SEPARATE, OURS, BOUND = "random", "paper", "paper with separate alphas", "lifetime policy", "bound"
ROTATION, FULLEST = "round-robin", "fullest battery first"

_TOLERANCE = 1e-4
_INSIDE = 0.01  # of the way from the threshold to the richest nodes' share


class Scheme(Protocol):
    def select(self, energy_j: Floats, count: int) -> Indices: ...

    def reconstruct(self, nodes: Indices, readings: Floats) -> dict[str, Floats]:
        """The field, by the name of each solver."""


class Conventional:
    """Any nodes, and each round's field by EM and by OMP."""

    def __init__(self, basis: Floats, rng: np.random.Generator) -> None:
        self._basis = basis
        self._rng = rng

    def select(self, energy_j: Floats, count: int) -> Indices:
        return self._rng.choice(len(energy_j), count, replace=False)

    def reconstruct(self, nodes: Indices, readings: Floats) -> dict[str, Floats]:
        return _by_both(self._basis, nodes, readings, learn(self._basis[nodes], readings).mean)


class Optimized:
    """Algorithm 2: problem (22) under the last fit, and the nodes with the largest weights.

    With `shared` alphas each cosine and sine have one, as they do in the complex DFT. Then even weights solve the
    problem, and meet its threshold exactly. An interior-point solver such as the paper's comes to them from inside the
    energy constraint, and its last digits rank the nodes. A threshold a little inside gives that ranking on purpose.

    It selects by the true noise variance. Eq. 14's sinks towards 0, and then even weights win whatever the alphas are.
    """

    def __init__(self, basis: Floats, noise_variance: float, shared: bool) -> None:
        self._basis = basis
        self._shared = shared
        self._variances, self._noise_variance = np.ones(len(basis)), noise_variance

    def select(self, energy_j: Floats, count: int) -> Indices:
        shares, threshold = energy_j / energy_j.sum(), count / len(energy_j)
        if self._shared:
            threshold += _INSIDE * (np.sort(shares)[-count:].sum() - threshold)
        rows = self._basis * np.sqrt(self._variances / self._noise_variance)
        problem = Problem(rows, np.eye(len(rows)), self._variances, count, shares, threshold - SLACK)
        return largest(relax_by_newton(problem, None, _TOLERANCE).weights, count)

    def reconstruct(self, nodes: Indices, readings: Floats) -> dict[str, Floats]:
        learned = learn(self._basis[nodes], readings)
        self._variances = learned.variances
        if self._shared:
            frequencies = (np.arange(len(self._basis)) + 1) // 2
            self._variances = (np.bincount(frequencies, learned.variances) / np.bincount(frequencies))[frequencies]
        return _by_both(self._basis, nodes, readings, learned.mean)


class OnPooledPrior:
    """A policy of ours, or a baseline for it."""

    def __init__(self, model: Model, policy: Policy) -> None:
        self._tracker = Pooled(model)
        self._policy = policy
        self._belief = self._tracker.predict()

    def select(self, energy_j: Floats, count: int) -> Indices:
        belief = self._belief
        self._belief = Belief(belief.basis, belief.variances, belief.noise_variance)
        able = np.ones(len(energy_j), bool)
        if isinstance(self._policy, LifetimePolicy):
            self._policy.lengthen(belief, energy_j, able, count)
        return self._policy.select(Outlook(belief, able, energy_j), count)

    def reconstruct(self, nodes: Indices, readings: Floats) -> dict[str, Floats]:
        estimate = self._tracker.observe(nodes, readings)
        self._belief = self._tracker.predict()
        return {"pooled": estimate.values}


def _by_both(basis: Floats, nodes: Indices, readings: Floats, em_mean: Floats) -> dict[str, Floats]:
    return {"EM": basis @ em_mean, "OMP": solve_omp(basis[nodes], readings).readings(basis)[0]}
