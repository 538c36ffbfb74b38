"""The `sdp` and `lifetime` policies, for rounds that are chosen in advance.

The semidefinite program gives each node its share of the rounds. A node's debt is the reports that it has made beyond
its share. Each round is the set that leaves the least variance, at a price for debt. No debt grows beyond one report
either way while another node can take the place.
"""

from dataclasses import dataclass

import numpy as np

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.selection.covariance import Covariance
from sparsemote.selection.policies import SdpPolicy, by_covariance, request
from sparsemote.selection.promise import DEBT_PRICE, LifetimePolicy
from sparsemote.selection.shares import Motion, solve_shares

_REVIEW = 16  # rotations from one solution of the shares to the next
_MOST_TURNOVER = 0.05  # of the nodes: if more have come or gone, the shares are solved at once
_MOST_DEBT = 2  # reports, either way, that are remembered
_LAST_REVIEWS = 32  # before a promise ends, from which single reports count


@dataclass
class Prospect:
    """A round that has yet to come, as it will begin."""

    round: int
    covariance: Covariance  # of the errors
    energy_j: Floats | None
    debts: Floats


class Rota:
    def __init__(self, policy: SdpPolicy | LifetimePolicy, required: Indices, nodes: int) -> None:
        self._policy = policy
        self._required = required
        self.shares = np.zeros(nodes)  # of the able nodes, summing to the count
        self.debts = np.zeros(nodes)  # after the rounds that have been booked
        self.solutions, self.bounds_sum = 0, 0.0  # of their bounds on the mean square error of unread nodes
        self._solved = np.zeros(nodes)
        self._solved_for = np.zeros(nodes, bool)
        self._next_review = -1
        self._promise_ending = False

    def review(
        self, motion: Motion, able: Flags, energy_j: Floats | None, count: int, round_: int, longest_gap: int
    ) -> None:
        """Bring the shares up to date, for rounds from this one on."""
        nodes = int(able.sum())
        if nodes <= count:
            self.shares = able.astype(float)
            return
        if round_ >= self._next_review or np.sum(able != self._solved_for) > _MOST_TURNOVER * nodes:
            self._next_review = round_ + _REVIEW * nodes // count
            self._solve(motion, able, energy_j, count, round_, longest_gap)
        shares = np.where(self._solved_for, self._solved, count / nodes) * able
        self.shares = np.minimum(shares * count / shares.sum(), 1)

    def book(self, reported: Flags) -> None:
        """A round has ended."""
        self.debts = np.minimum(np.maximum(self.debts + reported - self.shares, -_MOST_DEBT), _MOST_DEBT)

    def select(
        self, prospect: Prospect, noise_variance: float, able: Flags, free: Flags, ordered: Flags, count: int
    ) -> Indices:
        """`count` nodes: the `ordered` ones, and the rest from those that are `free`."""
        debts = prospect.debts - self.shares  # of a node that is left out
        plentiful, threshold, solvent = np.zeros(len(able)), -1.0, free
        if self._promise_ending and isinstance(self._policy, LifetimePolicy) and prospect.energy_j is not None:
            allowance = self._policy.allowance(prospect.energy_j, able, count, prospect.round)
            plentiful, threshold, solvent = allowance.plentiful, allowance.threshold, free & allowance.solvent
        forced = np.concatenate([np.flatnonzero(ordered), self._required[free[self._required]]])
        allowed = solvent & ((debts < 0) | (plentiful > 0))
        allowed[forced] = True
        if (short := count - int(allowed.sum())) > 0:
            others = np.flatnonzero(free & ~allowed)
            allowed[others[np.lexsort((debts[others], ~solvent[others]))[:short]]] = True
        behind = np.flatnonzero(debts <= -1)
        asked = request(allowed, count, plentiful, threshold, forced, behind[debts[behind].argsort(kind="stable")])
        return by_covariance(prospect.covariance, noise_variance, asked, DEBT_PRICE / count * debts)

    def wait(self, prospect: Prospect, node: int) -> float:
        """The rounds from this one until the node's share is half a report ahead of it."""
        return float(max(prospect.debts[node] + 0.5, 0) / max(self.shares[node], 1e-9))

    def _solve(
        self, motion: Motion, able: Flags, energy_j: Floats | None, count: int, round_: int, longest_gap: int
    ) -> None:
        policy, required = self._policy, self._required[able[self._required]][:count]
        most, wealth, threshold = able.astype(float), np.zeros(len(able)), -1.0
        if isinstance(policy, SdpPolicy):
            wealth, threshold = policy.energy_shares(energy_j, able, count)
        elif energy_j is not None:
            policy.lengthen(motion, energy_j, able, count, round_)
            allowance = policy.allowance(energy_j, able, count, round_)
            self._promise_ending = allowance.rounds < _LAST_REVIEWS * (self._next_review - round_)
            most = np.maximum(allowance.pace, able / longest_gap)
            most[required] = 1
            # Books can be too cautious, so the count is made up from batteries that they call empty.
            most += (able - most) * max(0, count - most.sum()) / max(np.sum(able - most), 1)
        even = (count - len(required)) / (able.sum() - len(required))
        least = np.minimum(np.maximum(even / motion.patience, 1 / longest_gap), even / motion.patience.min())
        least[required] = 1
        solver = policy.solver if isinstance(policy, SdpPolicy) else "newton"
        shares = solve_shares(motion, count, least, most, wealth, threshold, solver)
        self._solved, self._solved_for = shares.weights, able
        self.solutions += 1
        self.bounds_sum += float(shares.lower_bound / (able.sum() - count))
