"""The covariance of a field's nodes: a full matrix, or for a large field a few modes and a variance for each node.

Both kinds can be added, be multiplied by a number, and give their `diagonal` and `trace`. The functions here do the
rest. With k modes none of that costs more than k squared a node.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from sparsemote.arrays import Floats, Indices

MOST_IN_FULL = 128  # nodes
JITTER = 1e-9  # of a variance: added before a matrix is factored, so that rounding leaves it positive definite


@dataclass(frozen=True)
class Modal:
    """modes @ modes.T + diag(own)"""

    modes: Floats  # a row a node
    own: Floats
    __array_ufunc__ = None  # so that NumPy's operators leave the work to these

    def __len__(self) -> int:
        return len(self.own)

    def __add__(self, other: "Covariance") -> "Covariance":
        if isinstance(other, Modal):
            return Modal(np.hstack([self.modes, other.modes]), self.own + other.own)
        return in_full(self) + other

    def __mul__(self, factor: float) -> "Modal":
        return Modal(self.modes * factor**0.5, self.own * factor)

    __radd__, __rmul__ = __add__, __mul__

    def diagonal(self) -> Floats:
        return np.asarray(np.vecdot(self.modes, self.modes) + self.own)

    def trace(self) -> float:
        return float(self.diagonal().sum())

    @cached_property
    def projector(self) -> Floats:
        """From the nodes' values to the likeliest strength of each mode."""
        weighted = self.modes.T / self.own
        root = whitener(np.eye(len(weighted)) + weighted @ self.modes)
        return np.asarray(root.T @ root @ weighted)


Covariance: TypeAlias = Floats | Modal


def whitener(matrix: Floats) -> Floats:
    """The inverse of its lower Cholesky factor."""
    return np.asarray(lapack.dtrtri(lapack.dpotrf(matrix, lower=True)[0], lower=True)[0]) if len(matrix) else matrix


def independent(variances: Floats) -> Covariance:
    return np.diag(variances) if len(variances) <= MOST_IN_FULL else Modal(np.empty((len(variances), 0)), variances)


def in_full(covariance: Covariance) -> Floats:
    if isinstance(covariance, Modal):
        return np.asarray(covariance.modes @ covariance.modes.T + np.diag(covariance.own))
    return covariance


def scaled(covariance: Covariance, factors: Floats) -> Covariance:
    """Of the nodes' values, each times its factor."""
    if isinstance(covariance, Modal):
        return Modal(covariance.modes * factors[:, None], covariance.own * factors**2)
    return np.asarray(covariance * factors * factors[:, None])


def weighted_sum(covariances: Sequence[Covariance], weights: Sequence[float] | Floats) -> Covariance:
    return reduce(operator.add, (float(weight) * each for weight, each in zip(weights, covariances, strict=True)))


def mean_of(covariances: Sequence[Covariance], weights: Floats) -> Covariance:
    """Of one field. Their modes are then much alike, so those with the most weight stand for all."""
    modal = [each for each in covariances if isinstance(each, Modal)]
    if not modal:
        return weighted_sum(covariances, weights)
    return Modal(modal[weights.argmax()].modes, weights @ [each.own for each in modal])


def square_root(covariance: Covariance) -> Floats:
    """A row a node, and a column for each of some independent causes of variance 1."""
    if isinstance(covariance, Modal):
        return np.hstack([covariance.modes, np.diag(np.sqrt(covariance.own))])
    jitter = JITTER * np.maximum(covariance.diagonal(), JITTER * covariance.trace()) + np.finfo(float).tiny
    return np.asarray(np.linalg.cholesky(covariance + np.diag(jitter)), np.float64)


def divided(rows: Floats, covariance: Covariance) -> Floats:
    """The rows times its inverse."""
    if isinstance(covariance, Modal):
        return np.asarray((rows - rows @ covariance.projector.T @ covariance.modes.T) / covariance.own)
    root = whitener(covariance)
    return np.asarray(rows @ (root.T @ root))


def unshared(covariance: Covariance) -> Floats:
    """Each node's variance when all the others are known."""
    if isinstance(covariance, Modal):
        return np.asarray(covariance.own / (1 - np.vecdot(covariance.modes, covariance.projector.T)))
    return np.asarray(1 / np.sum(whitener(covariance) ** 2, axis=0))


def folding(strengths: Floats) -> tuple[Floats, Floats]:
    """How to add new modes to old ones and have no more than the new: the sum is old @ first + new @ second.

    `strengths` is the new ones' projector times the old. The sum keeps all that goes with the new modes' strengths.
    What it leaves out is small and is spread thinly, so it can be put down to each node on its own.
    """
    second = whitener(np.eye(len(strengths)) + strengths @ strengths.T).T
    return strengths.T @ second, second


def after_round(errors: Covariance, nodes: Indices, noise: float, decay: float, change: Covariance) -> Covariance:
    """The nodes are read, with noise of this variance. Then the errors shrink by `decay`, and gain the `change`."""
    if isinstance(errors, Modal) and isinstance(change, Modal):
        modes, own, read = errors.modes.copy(), errors.own.copy(), errors.modes[nodes]
        spread = own[nodes] + noise
        modes[nodes], own[nodes] = read * (noise / spread)[:, None], own[nodes] * noise / spread
        modes = modes @ (decay * whitener(np.eye(modes.shape[1]) + read.T / spread @ read).T)
        first, second = folding(change.projector @ modes)
        kept = modes @ first + change.modes @ second
        left_out = np.vecdot(modes, modes) + np.vecdot(change.modes, change.modes) - np.vecdot(kept, kept)
        return Modal(kept, decay**2 * own + change.own + np.maximum(left_out, 0))
    errors = in_full(errors)
    rows = errors.take(nodes, 0)
    block = rows.take(nodes, 1)
    block.flat[:: len(nodes) + 1] = block.diagonal() * (1 + JITTER) + noise
    gain = whitener(block) @ rows
    return decay**2 * (errors - gain.T @ gain) + in_full(change)
