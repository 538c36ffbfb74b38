"""Problem (22) of the selection paper: the set of nodes whose readings leave the least posterior variance.

minimize   tr (basis' diag(w) basis / noise_variance + diag(precisions))**-1
subject to sum(w) = count,  shares . w >= threshold,  w in {0, 1}, or in [0, 1] when relaxed

Required and forbidden nodes are no part of a Problem: what the required ones tell is in `known`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from sparsemote.arrays import Floats, Indices
from sparsemote.errors import InputError

SLACK = 1e-12  # equal shares must meet the threshold count / N despite rounding
TOO_WIDE = "the precisions and the noise variance lie too far apart for a float: raise the least of them"


@dataclass(frozen=True)
class Moments:
    """The posterior at some weights, in units of the noise.

    The nodes' covariance is P = root root'. With Q = spread spread', the objective's gradient is -diag Q and its
    Hessian is 2 P * Q, entry by entry.
    """

    objective: float
    root: Floats
    spread: Floats
    mixing: Floats  # spread = root mixing

    def gradient(self) -> Floats:
        return np.asarray(-np.vecdot(self.spread, self.spread))


@dataclass(frozen=True)
class Problem:
    rows: Floats  # the basis times the prior deviations over the noise's: a reading adds its row's outer product
    known: Floats  # the information before any choice: I, and the required nodes' outer products
    variances: Floats  # of the coefficients, before any reading
    count: int
    shares: Floats  # of the network's remaining energy, a node
    threshold: float  # less SLACK
    least: Floats | float = 0.0  # the limits of the relaxed weights
    most: Floats | float = 1.0

    def moments(self, weights: Floats) -> Moments:
        weighted = self.rows * np.sqrt(weights)[:, None]
        information = weighted.T @ weighted
        information += self.known
        upper, failed = lapack.dpotrf(information.T, overwrite_a=True)
        if failed:
            raise InputError(TOO_WIDE)
        inverse = lapack.dtrtri(upper, overwrite_c=True)[0]
        # BLAS takes columns where NumPy keeps rows, so it works on the transposes, which need no copy.
        root, mixing = blas.dtrmm(1.0, inverse, self.rows.T, trans_a=True).T, inverse.T * np.sqrt(self.variances)
        return Moments(float(np.vdot(mixing, mixing)), root, blas.dtrmm(1.0, mixing.T, root.T).T, mixing)

    def lower_bound(self, weights: Floats, objective: float, gradient: Floats, energy_price: float) -> float:
        """No feasible set does better than this, whatever the weights in [0, 1] and the price from 0 up.

        The objective is convex, so it lies above its tangent at the weights. With the energy constraint priced in, the
        tangent is least on the nodes with the least slopes.
        """
        # Prices are huge where shares are nearly equal, and only their differences keep their digits.
        spare = self.shares - self.threshold / self.count
        return float(objective - gradient @ weights + self.cheapest(gradient - energy_price * spare))

    def cheapest(self, prices: Floats) -> float:
        """The least of prices . w, over weights within their limits that sum to the count."""
        if isinstance(self.least, float) and isinstance(self.most, float) and (self.least, self.most) == (0, 1):
            return float(np.sort(prices)[: self.count].sum())  # the usual limits, in a tenth of the time
        order, least = np.argsort(prices), np.broadcast_to(self.least, len(prices))
        room = (self.most - least)[order]
        taken = np.clip(self.count - least.sum() - (room.cumsum() - room), 0, room)
        return float(prices @ least + prices[order] @ taken)


@dataclass(frozen=True)
class Relaxation:
    weights: Floats
    lower_bound: float


def largest(values: Floats, count: int) -> Indices:
    """The paper's rounding, when the values are the relaxed weights."""
    return np.argsort(-values, kind="stable")[:count]
