"""Schedules for a site, and their replays. A schedule is made from the history alone."""

import math
from bisect import bisect_left
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.emulator.setup import Setup
from sparsemote.errors import InputError
from sparsemote.hardware.power import DAY_S, uses_in_words
from sparsemote.network.budget import Costs
from sparsemote.planning.question import DEFAULT_LIFETIME, Question
from sparsemote.planning.replay import Replay, Truth, replay
from sparsemote.planning.site import Site
from sparsemote.report.battery import days_in_words, steady_shares
from sparsemote.scenario.plugins import Plugins
from sparsemote.scenario.schema import SelectionKeys
from sparsemote.selection.build import promised_rounds
from sparsemote.selection.covariance import Covariance, square_root, weighted_sum
from sparsemote.selection.lifetime import Budget, lifetime_bound, steady_lifetime
from sparsemote.selection.policies import Belief, Outlook, Policy, SdpPolicy
from sparsemote.sink.build import build_tracker
from sparsemote.tracking.angles import components
from sparsemote.tracking.kalman.gaps import interpolate
from sparsemote.tracking.kalman.learner import LEAST_ROWS, rows_lacking
from sparsemote.tracking.kalman.spread import covariance, modes_needed
from sparsemote.tracking.tracker import Tracker

CHANCE = 0.05  # the share by which an error commonly moves with the nodes that happen to be read
_VALIDATED_SHARE = 0.3  # of the history
_VALIDATION_ROWS = 600  # that teach the tracker on which two policies are tried
_SIDE_WORK = 6_000  # rounds times nodes, for a replay that only stands beside the plan
_SEARCH_WORK = 100_000  # and for one from which a count is recommended


class Planner:
    def __init__(self, site: Site, question: Question, progress: Callable[[int, int], None] | None) -> None:
        self.site = site
        self.question = question
        self.side_rounds = int(np.clip(_SIDE_WORK / len(site.ids), 40, 600))
        self.search_rounds = int(np.clip(_SEARCH_WORK / len(site.ids), 200, 1000))
        self._budgets: dict[int, Budget | None] = {}  # by count
        self._tick = progress or (lambda done, total: None)
        # Every schedule has these keys. By themselves they ask a node for nothing but its heartbeat.
        heartbeat = site.base.scenario.selection.model_dump(include={"heartbeat"}, exclude_none=True)
        self.watch = SelectionKeys.model_validate(question.watch | heartbeat)
        self._taught = build_tracker(site.world.model, site.world.history, site.positions)

    def at(self, site: Site) -> "Planner":
        """For the same readings on other hardware."""
        other = copy(self)
        other.site, other._budgets = site, {}
        return other

    def reading(self, count: int) -> "Planner":
        """For a count that is given."""
        other = copy(self)
        other.question = self.question.model_copy(update={"select": count, "target_error": None})
        return other

    def schedule(self, count: int, validate: bool = True) -> SelectionKeys:
        """A count of 0 is for nodes that watch and are asked nothing."""
        if not count:
            return self.watch
        return self._chosen(count, validate).model_copy(update=self.watch.model_dump(exclude_unset=True))

    def _chosen(self, count: int, validate: bool) -> SelectionKeys:
        if self.watch.watches:  # no lifetime can be promised, since the readings decide who reports
            return SelectionKeys.model_validate({"policy": self.site.policy or "sdp", "count": count})
        if self.question.fixed:
            return fixed_set([self.site], count)
        if self.site.policy not in (None, "lifetime"):
            return SelectionKeys.model_validate({"policy": self.site.policy, "count": count})
        if self.site.has_batteries:
            return SelectionKeys(policy="lifetime", count=count, lifetime=self._share(count))
        chosen, rotation = SelectionKeys(policy="sdp", count=count), SelectionKeys(policy="round-robin", count=count)
        if not validate or count == len(self.site.ids) or not self._validation:
            return chosen
        tracker, rows = self._validation
        own, in_rotation = (
            self._replay(tracker, self.site.selecting(keys), rows, None).rmse for keys in (chosen, rotation)
        )
        return rotation if in_rotation < (1 - CHANCE) * own else chosen

    def replay(self, keys: SelectionKeys, rounds: int | None = None) -> Replay:
        return self.replay_on(self.site, self._taught, keys, self.site.replayed[:rounds])

    def replay_on(self, site: Site, tracker: Tracker, keys: SelectionKeys, rows: Truth) -> Replay:
        setup = replace(site.selecting(keys), plugins=deepcopy(site.base.plugins))  # a policy begins afresh
        return self._replay(tracker, setup, rows, setup.budget)

    def baseline(self, keys: SelectionKeys, rounds: int, own: Policy | None = None) -> Replay:
        """It is not stopped by an empty battery."""
        setup = replace(self.site.selecting(keys), plugins=Plugins(policy=own))
        return self._replay(self._taught, setup, self.site.replayed[:rounds], None)

    def usual_count(self, keys: SelectionKeys, played: Replay) -> int:
        """The reports of a round, once the tracker has learned. A user's policy or a watch need not keep to a count."""
        if keys.count and not (keys.watches or self.site.base.plugins.policy):
            return keys.count
        return int(
            np.clip(round(steady_shares(self.site.selecting(keys), played.sent).sum()), 1, self.site.most_on_air)
        )

    def tracker(self) -> Tracker:
        """One that has learned the history and seen nothing else."""
        return deepcopy(self._taught)

    def budget(self, count: int) -> Budget | None:
        """As `run` and the live sink will have it. The count decides how long frames are."""
        if count not in self._budgets:
            self._budgets[count] = self._reading(min(count, self.site.most_on_air)).budget
        return self._budgets[count]

    def bound(self, count: int) -> int | None:
        budget = self.budget(count)
        return lifetime_bound(budget.battery_j, budget.cost_j, count, idle=budget.idle_j) if budget else None

    def promise(self, keys: SelectionKeys, played: Replay) -> int | None:
        """The rounds that the batteries will last under this schedule."""
        if keys.watches or not keys.count or not (budget := self.budget(keys.count)):
            return None
        if keys.policy == "lifetime":
            return min(
                max(promised_rounds(budget, keys.count, keys.lifetime), played.promised), self._reach(keys.count)
            )
        if keys.required:
            return self.lasts(np.isin(self.site.ids, keys.required).astype(float))
        return self.lasts(steady_shares(self.site.selecting(keys), played.selected))

    def lasts(self, shares: Floats, costs: Costs | None = None) -> int | None:
        """The rounds until a battery is empty, if each node is read in this share of them."""
        if (battery_j := self.site.base.network.battery_j) is None:
            return None
        budget = costs.budget(battery_j) if costs else self.budget(max(1, round(shares.sum())))
        assert budget
        return steady_lifetime(budget, shares)

    def most_affordable(self) -> int:
        """The most nodes a round that the air has room for, and with which the batteries last as long as was asked."""
        counts = range(self.site.most_on_air, 0, -1)
        if self.watch.watches or not self.site.has_batteries or self._reach(counts[0]) >= self._rounds_asked:
            return counts[0]
        if self._reach(1) < self._rounds_asked:
            raise self._out_of_reach(1, "fit larger batteries or other hardware, or sample less often with --interval")
        return counts[bisect_left(counts, True, key=lambda count: self._reach(count) >= self._rounds_asked)]

    def _reading(self, count: int) -> Setup:
        return self.site.selecting(SelectionKeys(policy="round-robin", count=count))

    @property
    def _rounds_asked(self) -> int:
        return math.ceil(self.question.days * DAY_S / self.site.period_s) if self.question.days else 1

    def _reach(self, count: int) -> int:
        """The bound, given that every node reports until the tracker has learned enough."""
        budget, learning = self.budget(count), rows_lacking(self.site.world.history)
        assert budget
        learning += bool(learning and self.site.base.stations.star)  # the last orders were given while it learned
        if (paid := self.lasts(np.ones(len(self.site.ids))) or 0) < learning:
            return paid
        left_j = np.maximum(budget.battery_j - learning * (budget.cost_j + budget.idle_j), 0)
        return learning + lifetime_bound(left_j, budget.cost_j, count, idle=budget.idle_j)

    def _share(self, count: int) -> float:
        if self._reach(count) < self._rounds_asked:
            raise self._out_of_reach(count, f"read at most {self.most_affordable()}")
        bound = self.bound(count) or 1
        return self._rounds_asked / bound if self.question.days else self.question.lifetime or DEFAULT_LIFETIME

    def _out_of_reach(self, count: int, remedy: str) -> InputError:
        if not self.question.days:
            return InputError(
                f"the batteries cannot pay for one round of {count} reports: check their size and the costs"
            )
        setup, nodes = self._reading(count), len(self.site.ids)
        drain = setup.power.drain(setup.costs.a_round(np.full(nodes, count / nodes)), self.site.period_s)
        most, every = (days_in_words(self.site.days(self._reach(reading)) or 0) for reading in (count, nodes))
        caution = "" if setup.costs.exact else "by the sink's budget, which holds back a reserve for loss and relays, "
        return InputError(
            f"{caution}reading {count} a round the batteries last at most {most}, not {self.question.days:g}, and "
            f"reading every node {every}. That is with {setup.power.hardware}, where a node uses "
            f"{drain.mah_a_day:.3g} mAh a day: {uses_in_words(drain.uses_mah_a_day)}. For more, {remedy}"
        )

    @cached_property
    def _validation(self) -> tuple[Tracker, Truth] | None:
        history = self.site.world.history
        split = len(history) - min(int(_VALIDATED_SHARE * len(history)), self.side_rounds)
        if rows_lacking(taught := history[:split][-_VALIDATION_ROWS:]):
            return None
        return build_tracker(self.site.world.model, taught), self.site.history[split:]

    def _replay(self, tracker: Tracker, setup: Setup, rows: Truth, budget: Budget | None) -> Replay:
        core = setup.core_around(deepcopy(tracker), self.question.seed)
        if budget and (full_j := setup.network.battery_j) is not None:
            budget = replace(budget, battery_j=full_j)  # the sink's reserve is in the batteries too
        return replay(core, rows, setup.model, setup.fewest, budget, self._tick)


def fixed_set(sites: list[Site], count: int) -> SelectionKeys:
    """The nodes that tell most of the others over the history, of those that mostly answered. A site is a quantity."""
    ids, histories = sites[0].ids, [site.world.history for site in sites]
    if any(map(rows_lacking, histories)):
        raise InputError(f"--fixed needs {LEAST_ROWS} rows to learn from: raise --train")
    spreads = [_spread(site) for site in sites]
    root = square_root(weighted_sum(spreads, [spreads[0].trace() / each.trace() for each in spreads]))
    belief = Belief(root, np.ones(root.shape[1]), 1.0)
    answers = np.mean(~np.isnan(np.vstack(histories)), axis=0)
    able = answers >= min(0.8 * np.median(answers), np.sort(answers)[-count])
    kept = np.sort(SdpPolicy().select(Outlook(belief, able, None), count))
    return SelectionKeys(
        policy="round-robin",
        count=count,
        required=[ids[node] for node in kept],
        forbidden=[name for node, name in enumerate(ids) if node not in kept],
    )


def _spread(site: Site) -> Covariance:
    """The nodes' covariance, in sensor steps."""
    history, model = np.where(site.suspect_in_history, np.nan, site.world.history), site.world.model
    filled = [interpolate(part / model.step) for part in (components(history, model.turn) if model.turn else [history])]
    deviations = [part - part.mean(axis=0) for part in filled]
    return weighted_sum([covariance(part, modes_needed(part)) for part in deviations], [1] * len(filled))
