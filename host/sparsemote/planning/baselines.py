"""What a user could do without selection, on the same rows and for the same number of reports."""

import math
from bisect import bisect_left
from dataclasses import replace

import numpy as np
import pandas as pd

from sparsemote.arrays import Flags, Floats
from sparsemote.fixed.numbers import to_steps
from sparsemote.jit import kernel
from sparsemote.planning.planner import Planner, fixed_set
from sparsemote.planning.replay import Replay
from sparsemote.planning.site import Site
from sparsemote.report.battery import steady_shares
from sparsemote.report.plan import LESS_OFTEN, SEND_ON_DELTA
from sparsemote.scenario.schema import SelectionKeys
from sparsemote.selection.lifetime import fullest_first_lifetime
from sparsemote.selection.policies import FullestPolicy
from sparsemote.tracking.kalman.learner import rows_lacking
from sparsemote.tracking.kalman.screen import quantiles
from sparsemote_node.link.words import NO_READING

PLAN = "this plan"
_HALVINGS = 12  # of the search for a delta, over nine orders of magnitude


def baselines(planner: Planner, keys: SelectionKeys, planned: Replay, rounds: int) -> pd.DataFrame:
    """A row a method, the plan first, over the first `rounds`. No baseline is stopped by an empty battery."""
    site, count = planner.site, planner.usual_count(keys, planned)
    even = planner.lasts(np.full(len(site.ids), count / len(site.ids)))
    at_random, in_turn = SelectionKeys(policy="random", count=count), SelectionKeys(policy="round-robin", count=count)
    setup = site.selecting(keys)
    own = planner.lasts(steady_shares(setup, planned.sent, planned.promised), setup.costs)
    if even and own and (bound := planner.bound(count)):  # steady shares would spend parts of reports
        even, own = min(even, bound), min(own, bound) if keys.policy == "lifetime" and not keys.watches else own
    methods = {
        PLAN: (planned.first(rounds), own),
        "last value, in rotation": (last_value(site, count, rounds), even),
        "round-robin": (planner.baseline(in_turn, rounds), even),
        "random nodes": (planner.baseline(at_random, rounds), even),
        LESS_OFTEN: (less_often(planner, len(site.ids) / count, rounds), even),
    }
    if budget := planner.budget(count):
        fullest = planner.baseline(in_turn, rounds, FullestPolicy())
        methods["fullest battery first"] = fullest, fullest_first_lifetime(budget, count)
    moved = as_many_on_delta(site, int(planned.sent[:rounds].sum()), rounds)
    reporting = moved.selected.mean(axis=0) if moved.selected.any() else np.full(len(site.ids), 1 / len(moved))
    methods[SEND_ON_DELTA] = moved, planner.lasts(reporting, site.looking_costs if setup.stations.star else None)
    if not planner.question.fixed and not rows_lacking(site.world.history):
        fixed = fixed_set([site], count)
        played = planner.baseline(fixed, rounds)
        methods["the best fixed set"] = played, planner.promise(fixed, played)
    rows = [(name, played.rmse, played.worst, lasts) for name, (played, lasts) in methods.items()]
    return pd.DataFrame(rows, columns=["method", "rmse_unread", "worst_error", "lifetime_rounds"]).set_index("method")


def last_value(site: Site, count: int, rounds: int) -> Replay:
    """Nodes are read in turn, and each keeps its last reading. One that has given none takes the others' median."""
    truth, nodes = site.replayed[:rounds], len(site.ids)
    selected: Flags = (np.arange(nodes) - count * np.arange(len(truth.readings))[:, None]) % nodes < count
    held = pd.DataFrame(np.vstack([site.last_readings, np.where(selected, truth.readings, np.nan)])).ffill()
    estimates = held.to_numpy(copy=True)[1:]
    lacking = np.isnan(estimates).any(axis=1)
    part = estimates[lacking]
    estimates[lacking] = np.where(np.isnan(part), quantiles(part, 0.5)[0][:, None], part)
    return Replay(truth, estimates, np.zeros(estimates.shape), selected)


def send_on_delta(site: Site, delta: float, rounds: int, heartbeat: float = math.inf) -> Replay:
    """A node reports when it has moved by more than `delta` since its last report, which the sink holds meanwhile."""
    truth, held = site.replayed[:rounds], site.last_readings
    shape, held = truth.readings.shape, np.where(np.isnan(held), quantiles(held, 0.5)[0], held)
    played = Replay(truth, np.empty(shape), np.zeros(shape), np.empty(shape, bool))
    terms = float(delta), float(heartbeat), float(truth.turn or 0)
    _hold(np.array(truth.readings.T, order="C"), held, *terms, played.estimates, played.selected)
    return played


@kernel
def _hold(
    series: Floats, first: Floats, delta: float, heartbeat: float, turn: float, estimates: Floats, reports: Flags
) -> None:
    """`series` has a row a node, and the two results a column."""
    for node in range(len(series)):
        held, age = first[node], 0
        for round_ in range(series.shape[1]):
            reading, age = series[node, round_], age + 1
            miss = (held - reading + turn / 2) % turn - turn / 2 if turn else held - reading
            reports[round_, node] = age >= heartbeat or not (abs(miss) <= delta or math.isnan(reading))
            if reports[round_, node]:
                held, age = held if math.isnan(reading) else reading, 0
            estimates[round_, node] = held


def as_many_on_delta(site: Site, reports: int, rounds: int) -> Replay:
    """With the least delta that needs no more than this many reports. It is found with hindsight, in its favour."""
    least = site.world.model.step / 2
    deltas = np.geomspace(least, 1e9 * least, 2**_HALVINGS)
    found = bisect_left(
        deltas[:-1],
        True,
        key=lambda delta: int(np.count_nonzero(send_on_delta(site, delta, rounds).selected)) <= reports,
    )
    return send_on_delta(site, deltas[found], rounds)


def less_often(planner: Planner, wait: float, rounds: int) -> Replay:
    """All nodes report together, `wait` rounds apart on average, and the tracker predicts the rounds between."""
    blank, tracker, step = last_value(planner.site, 0, rounds), planner.tracker(), planner.site.world.model.step
    nodes = blank.selected.shape[1]
    reading = np.diff(np.floor(np.arange(len(blank) + 1) / wait + 1e-9)) > 0
    estimates = np.empty_like(blank.estimates)
    for round_, steps in enumerate(to_steps(blank.truth.readings, step)):
        rows = np.flatnonzero((steps != NO_READING) & reading[round_])
        tracker.predict()
        estimates[round_] = tracker.observe(rows, np.multiply(steps[rows], step, dtype=np.float64)).values
    return replace(blank, estimates=estimates, selected=np.repeat(reading[:, None], nodes, axis=1))
