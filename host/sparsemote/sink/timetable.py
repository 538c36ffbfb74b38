"""The sink's core for nodes that sleep between their reports, and so must be told of the next one in advance.

The errors' covariance does not depend on what the readings are, so a policy can choose rounds that have yet to come.
The timetable keeps a draft of them, and a node's order is its next place in the draft. Orders that were given stand.
The rest of the draft is thrown away and made again, around those orders, when a node goes missing or turns up.
If those are very few of the nodes, it is only mended.

A node with no place in the draft, such as a forbidden one, is given a round that orders have not filled. It then takes
one of that round's places, so that the count holds.
"""

import math
from typing import Any

import numpy as np

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.selection.covariance import Covariance
from sparsemote.selection.policies import NO_NODES, Belief, Requiring, RoundRobinPolicy, SdpPolicy
from sparsemote.selection.promise import LifetimePolicy
from sparsemote.selection.rota import Prospect, Rota
from sparsemote.selection.shares import Motion
from sparsemote.sink.core import SinkCore
from sparsemote.tracking.model import Estimate

_NONE = -2  # in place of a round: the first is 0, and before it the timetable is in round -1
_HORIZON = 4  # rotations that are drafted at most, where shares say when the other nodes are due
_BLIND_HORIZON = 64  # and where only the policy's choices do
_MOST_MENDED = 0.01  # of the nodes. In a large network a few come and go in every round, and drafts are dear.
_REST = 2  # rotations, of a node whose sensor gives nothing


class Timetable(SinkCore):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        nodes, policy = self._nodes, self._policy
        self.most_a_round = nodes  # that the air has room for
        self.longest_gap = 1024  # the most rounds that an order can span
        self._orders = np.full(nodes, _NONE)  # the round of each node's standing order
        self._answers = np.full(nodes, _NONE)  # the round that a node is told if it reports in this one
        self._paid = np.zeros(nodes, bool)  # a report is in the books for this round
        self._came = np.zeros(nodes, bool)  # in this round
        self._read = NO_NODES  # in this round
        self._rota = Rota(policy, self._required, nodes) if isinstance(policy, SdpPolicy | LifetimePolicy) else None
        self._rotation = Requiring(RoundRobinPolicy(), self._required)
        self._motion: Motion | None = None  # None while nodes are simply taken in turn
        self._belief: Belief | None = None  # the tracker's, of this round
        self._draft = np.zeros((0, nodes), bool)  # a row for each round after this one
        self._drafted_for = np.zeros(nodes, bool)  # the nodes that can have places in it
        self._strays = np.zeros(nodes, bool)  # those whose last order is for a round in which it has no place for them
        self._beyond: Prospect | None = None  # the round after the draft's last; None if the draft is outdated

    @property
    def usual_gap(self) -> int:
        """The rounds between a typical node's reports."""
        return min(math.ceil(self._nodes / min(self._count, self.most_a_round)), self.longest_gap)

    @property
    def due(self) -> Indices:
        """The rounds until each node's order: 0 is this round, and -1 is for a node that has none."""
        return np.where(self._orders == _NONE, -1, self._orders - self._round)

    @property
    def shares(self) -> Floats | None:
        """The share of the rounds in which each node is now meant to report, under `sdp` or `lifetime`."""
        return self._rota.shares if self._rota and self._motion else None

    @property
    def rmse_bound(self) -> float | None:
        """The least RMSE on unread nodes that the tracker's model allowed with any shares, over the rounds so far."""
        rota = self._rota
        return float(np.sqrt(rota.bounds_sum / rota.solutions)) if rota and rota.solutions else None

    @property
    def late_after(self) -> int:
        """By then it has missed its turn, and the two tries that follow."""
        return max(2 * self.usual_gap + 1, super().late_after)

    def absent(self) -> Indices:
        return np.flatnonzero(self.due < 0)

    def failed_wakes(self, node: int, silent_rounds: int) -> float:
        """Once in each usual gap."""
        return max(0, silent_rounds // self.usual_gap - 1)

    def restore(self, due: Indices) -> None:
        """Before the first round, which is 1: the orders that the nodes hold from an earlier sink."""
        self._orders = np.where(due > 0, self._round + due, _NONE)

    def select(self) -> Indices:
        """Begin a round. Returns the nodes whose orders fall in it, and prepares their next."""
        self._end_round()
        self._round += 1
        self._belief = self._tracker.predict()
        self._orders[self._orders < self._round] = _NONE
        self._paid = self._orders == self._round
        self.asked = np.flatnonzero(self._paid)
        self._energy_j = self._after_round(self._energy_j, self.asked)
        self._draft = self._draft[1:]
        self._prepare(self._paid)
        return self.asked

    def observe(self, rows: Indices, readings: Floats) -> Estimate:
        self._read = rows // self._rows_a_node
        return self._tracker.observe(rows, readings)

    def order(self, node: int) -> int:
        """The node has reported in this round, asked or not. Returns in how many rounds it is to report next."""
        if self._round >= 0:
            if not self._paid[node] and self._budget and self._energy_j is not None:
                self._energy_j[node] -= self._budget.cost_j[node]
                if self._beyond and self._beyond.energy_j is not None:
                    self._beyond.energy_j[node] -= self._budget.cost_j[node]
            self._paid[node] = self._came[node] = True
        if self._orders[node] <= self._round:
            if self._answers[node] == _NONE:
                self._welcome()
            self._orders[node] = self._answers[node]
            row = self._orders[node] - self._round - 1
            self._strays[node] = row < len(self._draft) and not self._draft[row, node]
        return int(self._orders[node] - self._round)

    def _end_round(self) -> None:
        if self._round >= 0 and self._rota and self._motion:
            self._rota.book(self._paid)
        self._came[self._required] = False  # they never rest
        self._silence.record(np.flatnonzero(self._came), self._read)
        self._came[:], self._read = False, NO_NODES

    def _welcome(self) -> None:
        """Answers for all nodes that have no order, so that none depends on who else has come."""
        strangers = self._orders == _NONE
        if self._round < 0:
            self._prepare(strangers)
            return
        for node in np.flatnonzero(strangers).tolist():
            self._find_room(node, self.longest_gap if node in self._forbidden else 1)

    @property
    def _places(self) -> int:
        """Of a round that is drafted now."""
        return min(self._nodes if self._needs_everyone() else self._count, self.most_a_round)

    def _prepare(self, awake: Flags) -> None:
        """Draft rounds until these nodes have their next places, and make those their answers."""
        self._follow_motion()
        able = self._able(awake | (self._orders != _NONE))
        changed = int(np.count_nonzero((able != self._drafted_for) | self._strays))
        rota = self._rota if self._motion else None
        if rota and self._motion and (changed or not self._beyond or self._round % self.usual_gap == 0):
            rota.review(self._motion, able, self._energy_j, self._places, self._round + 1, self.longest_gap)
        if not self._beyond or changed > (_MOST_MENDED * self._nodes if rota else 0):
            self._draft, self._beyond = self._draft[:0], self._next_round()
        elif changed:
            self._mend(self._beyond.debts, able)
        self._drafted_for, self._strays[:] = able, False
        beyond, waiting = self._beyond, awake & able & ~self._draft.any(axis=0)
        horizon = min((_HORIZON if rota else _BLIND_HORIZON) * self.usual_gap, self.longest_gap)
        while not len(self._draft) or (waiting.any() and len(self._draft) < horizon):
            row = self._choose(beyond, able)
            self._pass(beyond, row)
            self._draft = np.concatenate([self._draft, row[None]])
            waiting &= ~row
        placed = awake & able & ~waiting
        self._answers = np.where(placed, self._round + 1 + self._draft.argmax(axis=0), _NONE)
        for node in np.flatnonzero(awake & ~placed).tolist():
            gap: float = self.longest_gap
            if able[node]:
                gap = len(self._draft) + 1 + (rota.wait(beyond, node) if rota else 0)
            elif node not in self._forbidden:
                gap = _REST * self.usual_gap
            self._find_room(node, gap)

    def _mend(self, debts: Floats, able: Flags) -> None:
        """Fit the draft to the orders that stand. Places are given and taken by debt alone."""
        for round_, row in enumerate(self._draft, self._round + 1):
            ordered, free = self._orders == round_, np.flatnonzero(able & (self._orders < round_))
            debts -= row
            ranked = free[np.lexsort((debts[free], ~row[free], ~np.isin(free, self._required)))]
            row[:] = ordered
            row[ranked[: max(0, self._places - int(ordered.sum()))]] = True
            debts += row

    def _follow_motion(self) -> None:
        """Once a rotation, and as soon as the tracker has learned it."""
        if self._policy and self._learning and (not self._motion or self._round % self.usual_gap == 0):
            known, self._motion = self._motion, self._learning.motion(self._places)
            if bool(known) != bool(self._motion):
                self._beyond = None

    def _able(self, present: Flags) -> Flags:
        """Those that the policy may choose. A node whose sensor gives nothing rests, if enough others are left."""
        present[self._forbidden] = False
        sound = present & (self._silence.lengths == 0)
        return sound if self._motion and sound.sum() >= self._places else present

    def _next_round(self) -> Prospect:
        covariance: Covariance = np.empty((0, 0))
        debts = np.zeros(self._nodes)
        if self._motion and self._belief:
            covariance = self._motion.after(self._belief.covariance, self.asked)
        elif self._motion:
            covariance = self._motion.change * self.usual_gap
        if self._rota and self._round >= 0:
            debts = self._rota.debts + self._paid - self._rota.shares
        return Prospect(self._round + 1, covariance, self._energy_j, debts)

    def _choose(self, prospect: Prospect, able: Flags) -> Flags:
        row: Flags = self._orders == prospect.round
        free, motion = able & (self._orders < prospect.round), self._motion
        places = min(self._places - int(row.sum()), int(free.sum()))
        if places <= 0:
            return row
        if not motion or not self._policy:
            unknown = Belief(np.empty((self._nodes, 0)), np.empty(0), 1.0)
            chosen = self._rotation.select(self._outlook(unknown, free, prospect.energy_j, prospect.round), places)
        elif self._rota:
            chosen = self._rota.select(prospect, motion.noise_variance, able, free, row, places + int(row.sum()))
        else:
            outlook = self._outlook(
                Belief.of(prospect.covariance, motion.noise_variance), free, prospect.energy_j, prospect.round
            )
            chosen = self._policy.select(outlook, places)[: self.most_a_round - int(row.sum())]
        row[chosen] = True
        return row

    def _pass(self, prospect: Prospect, row: Flags) -> None:
        """Move on to the round after, given that these nodes report."""
        nodes = np.flatnonzero(row)
        prospect.round += 1
        prospect.energy_j = self._after_round(prospect.energy_j, nodes)
        if self._motion:
            prospect.covariance = self._motion.after(prospect.covariance, nodes)
        if self._rota:
            prospect.debts += row - self._rota.shares

    def _find_room(self, node: int, gap: float) -> None:
        """Answer with the round nearest to this gap that orders have not filled."""
        gaps = np.maximum(self._orders, self._answers) - self._round
        gaps[self._required] = 0
        loads = np.bincount(gaps[gaps > 0], minlength=self.longest_gap + 1)[1 : self.longest_gap + 1]
        roomy = 1 + np.flatnonzero(loads <= max(self._places - len(self._required) - 1, loads.min()))
        self._answers[node] = self._round + roomy[np.abs(roomy - gap).argmin()]
