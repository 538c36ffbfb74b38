"""Variational sparse Bayesian learning, to be read beside the consensus paper.

Eqs. 26-32 (centralized) and 45-50 (at a node) are the same updates, on the sums A, B, C of eq. 33 or on a node's
estimates of them. `sparsemote.papers.consensus` lists how we read them.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from sparsemote.arrays import Floats
from sparsemote.reference.posterior import Posterior, unit_columns
from sparsemote_node.solver.fast import FIT_BITS, capacity
from sparsemote_node.solver.variational import MOST_SWEEPS, STILL_BITS

HYPERPRIOR = 1e-6  # a, b, rho and delta


@dataclass(frozen=True)
class Moments:
    """Eq. 33."""

    gram: Floats  # A = H'H
    products: Floats  # B = H'y
    energy: float  # C = y'y
    rows: int  # M

    @staticmethod
    def of(matrix: Floats, measurements: Floats) -> "Moments":
        return Moments(matrix.T @ matrix, matrix.T @ measurements, float(measurements @ measurements), len(matrix))


@dataclass(frozen=True)
class Beliefs:
    mean: Floats  # m
    covariance: Floats  # Sigma
    precisions: Floats  # E[alpha]
    noise_precision: float  # E[beta]

    @staticmethod
    def initial(width: int) -> "Beliefs":
        """Step 1 of Algorithm 1. The precisions are not used before the first sweep replaces them."""
        return Beliefs(np.zeros(width), np.eye(width), np.ones(width), 1.0)


def sweep(moments: Moments, beliefs: Beliefs) -> Beliefs:
    """Eqs. 28-32 and then 26-27; at a node, eqs. 47-50 and then 45-46."""
    mean, covariance, gram = beliefs.mean, beliefs.covariance, moments.gram
    precisions = (HYPERPRIOR + 1 / 2) / (HYPERPRIOR + (covariance.diagonal() + mean**2) / 2)
    misfit = moments.energy - 2 * mean @ moments.products + np.vdot(gram, covariance) + mean @ gram @ mean
    noise_precision = (HYPERPRIOR + moments.rows / 2) / (HYPERPRIOR + max(float(misfit), 0.0) / 2)
    covariance = _inverse(np.diag(precisions) + noise_precision * gram)
    return Beliefs(noise_precision * covariance @ moments.products, covariance, precisions, noise_precision)


def _inverse(matrix: Floats) -> Floats:
    lower, failed = lapack.dpotrf(matrix, lower=1)
    if failed:  # a filter with negative weights can leave A indefinite for a few steps
        return np.asarray(np.linalg.inv(matrix), np.float64)
    half = lapack.dpotri(lower, lower=1)[0]
    return np.asarray(half + np.tril(half, -1).T)


def solve_variational(matrix: Floats, measurements: Floats, sweeps: int | None = None) -> Posterior:
    """As the node runs it: on columns of norm 1 and measurements of mean square 1, and by default stopping early."""
    rows, width = matrix.shape
    if not measurements.any():
        return Posterior.zero(width, converged=rows > 0)
    columns, column_norms = unit_columns(matrix)
    values, norm = unit_columns(measurements[:, None])
    moments, beliefs = Moments.of(columns, values[:, 0] * math.sqrt(rows)), Beliefs.initial(width)
    still = False
    for _ in range(sweeps or MOST_SWEEPS):
        previous, beliefs = beliefs.mean, sweep(moments, beliefs)
        still = bool(np.linalg.norm(beliefs.mean - previous) < 2.0**-STILL_BITS * np.linalg.norm(beliefs.mean))
        if still and not sweeps:
            break
    leaning = int(np.count_nonzero(beliefs.precisions * beliefs.covariance.diagonal() < 0.1))
    scale = float(norm[0]) / math.sqrt(rows)
    units = scale / column_norms
    root = np.linalg.cholesky(beliefs.covariance) * units[:, None]
    noise_deviation = scale / math.sqrt(beliefs.noise_precision)
    converged = still and rows * math.log2(beliefs.noise_precision) >= FIT_BITS and 0 < leaning <= capacity(rows, width)
    return Posterior(width, np.arange(width), beliefs.mean * units, root, noise_deviation, converged)
