"""Each node's share of the rounds: problem (22) for a field that is followed over time.

A node that is read in the share w of the rounds, evenly, has on average moved by a variance of d (1 - w) / w since its
last reading, where d is half the variance that a round adds to it and that no other node shows. Take that for the noise
of a reading which is always at hand. With C the field's covariance and D and W diagonal, the error's covariance is

    C - C (C - D + D / W)**-1 C.

That is a constant plus the posterior of a field with covariance C - D, read with weights W and noise D. So its trace is
problem (22), and the relaxed weights are the shares. They need no rounding.

In a large field the modes are taken for known, which keeps the bound a bound. The problem then falls apart by node.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.selection.covariance import Covariance, Modal, after_round
from sparsemote.selection.newton import relax_by_newton
from sparsemote.selection.policies import Belief, principal_components
from sparsemote.selection.problem import Problem, Relaxation
from sparsemote.selection.schur import relax_by_cvxpy
from sparsemote.selection.select import Solver

_TOLERANCE = 1e-4
_SLIVER = 1e-4  # of a share: the room between its limits that an interior-point method needs


@dataclass(frozen=True)
class Motion:
    """The field's departure from what can be foreseen shrinks by `decay` in each round, and gains a random change."""

    change: Covariance  # its covariance
    decay: float
    noise_variance: float
    patience: Floats  # how many rotations each node may go unread

    def after(self, covariance: Covariance, nodes: Indices) -> Covariance:
        """The errors' covariance as the next round begins, from that of this one, in which the nodes are read."""
        return after_round(covariance, nodes, self.noise_variance, self.decay, self.change)


@dataclass(frozen=True)
class Shares:
    weights: Floats  # a node
    lower_bound: float  # on the variance left in a round, summed over the nodes, with any shares within their limits


def solve_shares(
    motion: Motion, count: int, least: Floats, most: Floats, wealth: Floats, threshold: float, solver: Solver
) -> Shares:
    """Shares between `least` and `most` that sum to `count`, and with which wealth . shares reaches the threshold.

    A node whose most is 0 is no part of the problem. The threshold gives way to the limits.
    """
    if isinstance(motion.change, Modal):
        return _each_by_itself(
            motion.change.own / 2, motion.decay, count, np.minimum(least, most), most, wealth, threshold
        )
    read: Flags = most > 0
    change, most = motion.change[np.ix_(read, read)], most[read]
    spread, own = change / (1 - motion.decay**2), 0.5 / np.linalg.inv(change).diagonal()
    own *= min(1.0, 0.9 * np.linalg.eigvalsh(spread / np.sqrt(np.outer(own, own)))[0])  # C - D is a covariance
    root = np.linalg.cholesky(spread - np.diag(own))
    seen = solve_triangular(root, spread, lower=True)
    variances, turn = np.linalg.eigh(seen @ seen.T)
    rows = root @ turn / np.sqrt(own)[:, None]
    problem = Problem(rows, np.eye(len(own)), np.maximum(variances, 0), count, wealth[read], threshold)
    relaxation, weights = _within(problem, least[read], most, solver), np.zeros(len(read))
    weights[read] = relaxation.weights
    return Shares(weights, max(0.0, relaxation.lower_bound - float(variances.sum() - spread.trace())))


def _each_by_itself(
    own: Floats, decay: float, count: int, least: Floats, most: Floats, wealth: Floats, threshold: float
) -> Shares:
    """Node i is left with d (1 - w) / (f + (1 - f) w), where f = d / C. The best w has the node's price for slope."""
    fading, own = (1 - decay**2) / 2, own * (most > 0)
    slopes = np.maximum(own / own.max(), _TOLERANCE**3)

    def summing_to_count(premium: float) -> Floats:
        """`premium` is added to the price of the poorest node, and nothing to the richest's."""
        prices = premium * (wealth.max() - wealth) / (np.ptp(wealth) or 1)

        def shares(price: float) -> Floats:
            roots = np.sqrt(slopes / np.maximum(prices + price, _TOLERANCE**5))
            return np.asarray(np.minimum(np.maximum((roots - fading) / (1 - fading), least), most))

        return shares(_least(lambda price: bool(shares(price - premium).sum() <= count)) - premium)

    weights = summing_to_count(0)
    if wealth @ weights < threshold:
        weights = summing_to_count(_least(lambda premium: bool(wealth @ summing_to_count(premium) >= threshold)))
    return Shares(weights, float(np.sum(own * (1 - weights) / (fading + (1 - fading) * weights))))


def _least(enough: Callable[[float], bool]) -> float:
    """The least price that is enough, or else the highest that is tried."""
    low, high = _TOLERANCE**4, _TOLERANCE**-2
    while high > low * (1 + 1e-9):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def least_variance(field: Motion | Belief, count: int, least: Floats, most: Floats) -> float:
    """That any shares between these limits can leave. A belief is of a field that is fresh in each round."""
    no_wealth, read = np.zeros(len(most)), most > 0
    if isinstance(field, Motion):
        return solve_shares(field, count, least, most, no_wealth, -1.0, "newton").lower_bound
    rows, variances = principal_components(field)
    problem = Problem(rows[read], np.eye(len(variances)), variances, count, no_wealth[read], -1.0)
    return _within(problem, least[read], most[read], "newton").lower_bound


def _within(problem: Problem, least: Floats, most: Floats, solver: Solver) -> Relaxation:
    problem = replace(problem, least=np.minimum(least, (1 - _SLIVER) * most), most=most)
    problem = replace(problem, threshold=min(problem.threshold, -(1 - _SLIVER) * problem.cheapest(-problem.shares)))
    if most.sum() < problem.count + _SLIVER:
        return Relaxation(most, problem.moments(most).objective)
    return relax_by_cvxpy(problem) if solver == "cvxpy" else relax_by_newton(problem, None, _TOLERANCE)
