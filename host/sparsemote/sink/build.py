"""The tracker and the policy that a scenario asks for."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.data.nodes import node_indices
from sparsemote.errors import InputError, some
from sparsemote.scenario.schema import SelectionKeys
from sparsemote.scenario.seeds import Stream, generator
from sparsemote.selection.build import make_policy
from sparsemote.selection.lifetime import Budget
from sparsemote.selection.policies import Policy, Requiring
from sparsemote.sink.core import SinkCore
from sparsemote.sink.timetable import Timetable
from sparsemote.sink.watch import WatchingTimetable
from sparsemote.tracking.angles import AngleTracker, UndecidedTracker
from sparsemote.tracking.kalman.learner import rows_lacking
from sparsemote.tracking.kalman.tracker import KalmanTracker
from sparsemote.tracking.model import Model
from sparsemote.tracking.newcomers import Newcomers
from sparsemote.tracking.pooled import Pooled
from sparsemote.tracking.several import Several
from sparsemote.tracking.tracker import Learning, Memoryless, Tracker


def build_tracker(model: Model, history: Floats, positions: Floats | None = None) -> Tracker:
    """`history` has a row for each round before the first, and may have none. `positions` must be the true ones."""
    if model.parts:
        return Several([build_tracker(part, history[:, model.columns(part)], positions) for part in model.parts])
    tracker = _tracker(model, history)
    if positions is not None and isinstance(tracker, Learning) and np.isnan(history).all(axis=0).any():
        return Newcomers(tracker, positions, history, model.domain)
    return tracker


def _tracker(model: Model, history: Floats) -> Tracker:
    if model.solver == "tracker":
        if model.domain is None:
            return UndecidedTracker(history, model.step)
        if model.turn:
            return AngleTracker(history, model.step, model.turn)
        return KalmanTracker(history, model.step, (0 if model.domain == "non-negative" else -math.inf, math.inf))
    pooled = model.is_field and model.solver == "fast" and not (model.prior or model.own_solver)
    return Pooled(model) if pooled else Memoryless(model)


def most_selected(keys: SelectionKeys, model: Model, history: Floats, own: Policy | None = None) -> int:
    """The most nodes that the core may ask for in one round. The nodes' buffers are made for that many."""
    learning = model.solver == "tracker" and any(
        rows_lacking(history[:, model.columns(part)]) for part in model.quantities
    )
    return model.nodes if keys.policy == "all" or learning or own else keys.count or model.nodes


def core_around(
    tracker: Tracker,
    keys: SelectionKeys,
    seed: int,
    ids: list[str],
    model: Model,
    budget: Budget | None,
    own: Policy | None = None,
    room_for_all: bool = True,
    ahead: bool = False,
    positions: Floats | None = None,
) -> SinkCore:
    """`own` is the user's policy, in place of the one that the keys name.

    Without `room_for_all` in the nodes' buffers, no more than the count are asked, even while the tracker learns.
    With `ahead` the core is a `Timetable`. For nodes that watch, each quantity's tracker must be `Bands`.
    """
    core: Callable[..., SinkCore] = Timetable if ahead else SinkCore
    if keys.watches:
        core = WatchingTimetable
    count = keys.count or model.nodes
    required = node_indices("selection.required", keys.required, ids)
    forbidden = node_indices("selection.forbidden", keys.forbidden, ids)
    if both := [name for name in keys.required if name in keys.forbidden]:
        raise InputError(f"node {some(both)} is in both selection.required and selection.forbidden; keep one")
    if keys.policy == "all":
        if keys.forbidden:
            raise InputError('selection.forbidden needs a policy other than "all"; or use network.exclude')
        return core(model.nodes, tracker, None, model.nodes, budget, rows_a_node=model.rows_a_node, required=required)
    if count > (allowed := model.nodes - len(forbidden)):
        raise InputError(f"selection.count is {count}, but only {allowed} nodes may be asked")
    policy = make_policy(
        keys.policy,
        rng=generator(seed, Stream.POLICY),
        threshold=keys.threshold,
        solver=keys.solver,
        budget=budget and _without(budget, forbidden),
        count=count,
        lifetime=keys.lifetime,
        required=required,
    )
    return core(
        model.nodes,
        tracker,
        Requiring(own, required) if own else policy,
        count,
        budget,
        rows_a_node=model.rows_a_node,
        required=required,
        forbidden=forbidden,
        needs_everyone=tracker.needs_everyone if room_for_all and isinstance(tracker, Learning) else lambda: False,
        positions=positions,
    )


def _without(budget: Budget, nodes: Indices) -> Budget:
    """These nodes can pay for no report, so that no promise counts on them."""
    cost_j = budget.cost_j.astype(float)
    cost_j[nodes] = 2 * budget.battery_j[nodes]
    return replace(budget, cost_j=cost_j)
