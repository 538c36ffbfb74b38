"""The part of the sink that selects and observes. It knows no frames."""

from collections.abc import Callable

import numpy as np

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.selection.lifetime import ROUNDING, Budget
from sparsemote.selection.policies import NO_NODES, Belief, Outlook, Policy, Requiring
from sparsemote.selection.promise import LifetimePolicy
from sparsemote.sink.bands import Bands
from sparsemote.tracking.model import Estimate
from sparsemote.tracking.tracker import Learning, Tracker

_RESTS = np.array([0, 0, 0, 2, 4, 8, 16])  # rounds, by the misses in a row: two are common on a lossy channel
_CHANCE_MISSES = 3  # at 10% loss, one run of asks in 10,000 has more


class Silence:
    """A node that keeps giving no reading rests for 2, 4, 8 rounds and so on, and is tried once after each rest."""

    def __init__(self, nodes: int) -> None:
        self._misses = np.zeros(nodes, int)
        self._rests = np.zeros(nodes, int)  # rounds to go
        self.longest_rest = 0  # no node has more rounds to go

    @property
    def lengths(self) -> Indices:
        """Of the rest that each node has earned."""
        return _RESTS.take(self._misses, mode="clip")

    def resting(self, able: Flags, count: int) -> Flags:
        """Of the able nodes. Those nearest the end of their rest are woken if fewer than `count` would be left."""
        resting = np.flatnonzero(able & (self._rests > 0))
        short = max(0, count - int(able.sum()) + len(resting))
        flags = np.zeros(len(able), bool)
        flags[resting[np.argsort(self._rests[resting], kind="stable")[short:]]] = True
        return flags

    def record(self, asked: Indices, heard: Indices) -> None:
        if self.longest_rest:
            self._rests, self.longest_rest = np.maximum(self._rests - 1, 0), self.longest_rest - 1
        self._misses[asked] += 1
        self._misses[heard] = 0
        self._rests[asked] = rests = _RESTS.take(self._misses[asked], mode="clip")
        self.longest_rest = max([self.longest_rest, *rests.tolist()])


class SinkCore:
    def __init__(
        self,
        nodes: int,
        tracker: Tracker,
        policy: Policy | None,
        count: int,
        budget: Budget | None,
        *,
        rows_a_node: int = 1,
        required: Indices = NO_NODES,
        forbidden: Indices = NO_NODES,
        needs_everyone: Callable[[], bool] = lambda: False,
        positions: Floats | None = None,
    ) -> None:
        """With no policy, every node reports. Required nodes are never rested, and forbidden ones never asked."""
        self._nodes = nodes
        self._tracker = tracker
        self._learning = tracker if isinstance(tracker, Learning) else None
        self._policy = policy
        self._count = count
        self._budget = budget
        self._rows_a_node = rows_a_node
        self._required = required
        self._forbidden = forbidden
        self._needs_everyone = needs_everyone
        self._energy_j = None if budget is None else budget.battery_j.copy()
        self._positions = positions
        self._round = -1
        self._earlier_rounds = 0  # of the sinks before this one
        self._silence = Silence(nodes)
        self.bands: list[Bands] = []  # of each quantity, if the nodes watch
        self.asked = NO_NODES  # by the last `select`

    @property
    def promised(self) -> int:
        """The rounds that the `lifetime` policy has promised by now, or else 0."""
        return self._earlier_rounds + self._policy.promised if isinstance(self._policy, LifetimePolicy) else 0

    @property
    def late_after(self) -> int:
        """A node is late when it has been expected in so many rounds in a row, and not heard."""
        return _CHANCE_MISSES + 1

    def absent(self) -> Indices:
        """The nodes that are expected in this round although they were not asked."""
        return NO_NODES

    def failed_wakes(self, node: int, silent_rounds: int) -> float:
        """How often a node that has just come unasked is likely to have tried in vain since it was last heard."""
        return 0

    def resume(self, energy_j: Floats, rounds: int) -> None:
        """Before the first round: the batteries have already been through these rounds, and hold this much."""
        self._energy_j = energy_j.copy()
        self._earlier_rounds = rounds
        if isinstance(self._policy, LifetimePolicy):
            self._policy.rounds -= rounds

    def select(self) -> Indices:
        """This round's nodes, ascending. The round and their reports are booked now."""
        self._round += 1
        belief, able = self._tracker.predict(), np.ones(self._nodes, bool)
        if isinstance(self._policy, LifetimePolicy) and self._budget and self._energy_j is not None:
            able = self._energy_j + ROUNDING * self._budget.battery_j >= self._budget.idle_j + self._budget.cost_j
        able[self._forbidden] = False
        if self._policy is None:
            nodes = np.arange(self._nodes)
        elif (room := np.count_nonzero(able)) < self._count:
            nodes = self._beyond_the_books(able)
        elif self._needs_everyone() or (room == self._count and not isinstance(self._policy, Requiring)):
            nodes = np.flatnonzero(able)
        else:
            self._lengthen_promise(belief, able)
            nodes = np.sort(self._policy.select(self._outlook_with_rests(belief, able), self._count))
        self._energy_j = self._after_round(self._energy_j, nodes)
        self.asked = nodes
        return nodes

    def observe(self, rows: Indices, readings: Floats) -> Estimate:
        """Take the readings that came."""
        asked = np.setdiff1d(self.asked, self._required, assume_unique=True) if len(self._required) else self.asked
        self._silence.record(asked, rows // self._rows_a_node)
        return self._tracker.observe(rows, readings)

    def _lengthen_promise(self, belief: Belief, able: Flags) -> None:
        if isinstance(self._policy, LifetimePolicy) and self._policy.review_is_due() and self._energy_j is not None:
            field = self._learning.motion(self._count) if self._learning else belief
            if field:
                self._policy.lengthen(field, self._energy_j, able, self._count)

    def _after_round(self, energy_j: Floats | None, reporting: Indices) -> Floats | None:
        if not self._budget or energy_j is None:
            return None
        energy_j = energy_j - self._budget.idle_j
        energy_j[reporting] -= self._budget.cost_j[reporting]
        return energy_j

    def _outlook(self, belief: Belief, able: Flags, energy_j: Floats | None, round_: int) -> Outlook:
        cost_j, idle_j = (self._budget.cost_j, self._budget.idle_j) if self._budget else (None, None)
        return Outlook(belief, able, energy_j, self._earlier_rounds + round_, cost_j, idle_j, self._positions)

    def _beyond_the_books(self, able: Flags) -> Indices:
        """Books can be too cautious. So the count is made up from those that still answer and have the most left."""
        assert self._budget
        assert self._energy_j is not None
        others = ~able
        others[self._forbidden] = False
        short = self._count - int(able.sum())
        trying = np.flatnonzero(others & ~self._silence.resting(others, short))
        reports_left = self._energy_j[trying] / self._budget.cost_j[trying]
        return np.union1d(np.flatnonzero(able), trying[np.argsort(-reports_left, kind="stable")[:short]])

    def _outlook_with_rests(self, belief: Belief, able: Flags) -> Outlook:
        if not self._silence.longest_rest:
            return self._outlook(belief, able, self._energy_j, self._round)
        resting = self._silence.resting(able, self._count)
        if not resting.any() or not isinstance(self._policy, LifetimePolicy):
            return self._outlook(belief, able & ~resting, self._energy_j, self._round)
        # The promise counts on every battery. So a resting node can still be asked, but is shown as teaching nothing.
        return self._outlook(belief.without(resting), able, self._energy_j, self._round)
