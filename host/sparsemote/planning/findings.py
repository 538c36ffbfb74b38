"""What a user should know before trusting a plan, in sentences. Nothing here feeds back into the estimates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sparsemote.arrays import Flags
from sparsemote.data.stretches import odd_ends
from sparsemote.errors import some
from sparsemote.fixed.numbers import to_steps
from sparsemote.planning.baselines import PLAN
from sparsemote.planning.choice import Choice
from sparsemote.planning.planner import Planner
from sparsemote.planning.site import Site
from sparsemote.report.plan import SEND_ON_DELTA
from sparsemote.tracking.kalman.learner import LEAST_ROWS, rows_lacking
from sparsemote_node.link.words import NO_READING

_MOST_LISTED = 8
_LITTLE_GAIN = 1.5  # times the lifetime of reading every node


def faults_and_events(site: Site) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The nodes with suspect readings. It was an event if they lasted and varied, and the node then came back."""
    faults: list[dict[str, Any]] = []
    events: list[dict[str, Any]] = []
    for node in np.flatnonzero(site.suspect.any(axis=0)):
        series, wild = site.table[site.ids[node]], site.truth.wild[:, node]
        lasting = site.suspect[:, node] & ~wild
        if is_event := _came_back(series, lasting):
            events.append(_described(series, lasting))
        if (odd := wild if is_event else wild | lasting).any():
            faults.append(_described(series, odd))
    return sorted(faults, key=lambda fault: -fault["readings"]), events


def _came_back(series: "pd.Series[float]", odd: Flags) -> bool:
    if not odd.any() or (odd.sum() > 2 and series[odd].nunique() == 1):
        return False
    departures = (series - series.median()).abs()
    after = departures.iloc[np.flatnonzero(odd)[-1] + 1 :]
    return bool(after.median() < departures[odd].median() / 2)


def _described(series: "pd.Series[float]", odd: Flags) -> dict[str, Any]:
    readings = series[odd]
    worst = readings.iloc[int(np.argmax(np.abs(readings - series.median())))]
    when = {"first": str(readings.index[0]), "last": str(readings.index[-1])}
    return {"node": series.name, "readings": len(readings), **when, "worst": worst}


def about_readings(site: Site, found: list[dict[str, Any]], events: list[dict[str, Any]]) -> Iterator[str]:
    yield from site.notes
    for event in events[:_MOST_LISTED]:
        yield (
            f"Node {event['node']} had a local event: between {event['first']} and {event['last']} it parted from the "
            f"field, as far as {event['worst']:g}, and came back. Those readings count as real."
        )
    for fault in found[:_MOST_LISTED]:
        if fault["readings"] == 1:
            yield f"Node {fault['node']} has a suspect reading: {fault['worst']:g} at {fault['first']}."
        else:
            yield (
                f"Node {fault['node']} may have a failing sensor: {fault['readings']} readings from {fault['first']} "
                f"to {fault['last']} part from the field, as far as {fault['worst']:g}. --exclude leaves it out."
            )
    if more := [fault["node"] for fault in found[_MOST_LISTED:]]:
        yield f"Node {some(more)} also has suspect readings; summary.json lists them."
    failing = {fault["node"]: fault["readings"] for fault in found}  # a fault that began earlier explains an odd end
    ends = [] if site.world.model.turn else odd_ends(site.table)
    stretches = [stretch for stretch in ends if failing.get(stretch.node, 0) <= stretch.rows]
    for stretch in stretches[:_MOST_LISTED]:
        yield (
            f"The {'first' if stretch.side == 'start' else 'last'} {stretch.rows} readings of node {stretch.node}, "
            f"{stretch.first} to {stretch.last}, look like time on deck. If so, cut them with --{stretch.side}, or "
            f"with that node's {stretch.side} in the nodes file."
        )
    if more := [stretch.node for stretch in stretches[_MOST_LISTED:]]:
        yield f"Node {some(more)} also seems to have logged on deck."
    world = site.world
    if site.too_short:
        yield (
            f"The log is too short to plan from: the tracker reads every node until it has {LEAST_ROWS} rows, so no "
            "error could be measured. Log for longer, or pass a shorter --interval."
        )
    elif lacking := rows_lacking(world.history):
        yield f"The tracker needs {LEAST_ROWS} rows to learn from, so it read every node in its first {lacking} rounds."
    elif late := [name for name, gaps in zip(site.ids, np.isnan(world.history).T, strict=True) if gaps.all()]:
        start = "a guess" if site.positions is None else "estimated from its position"
        yield f"Node {some(late)} has no reading in the training rows, and is {start} until it is first read."
    if beyond := np.sum((to_steps(world.readings, world.model.step) == NO_READING) & ~np.isnan(world.readings)):
        yield f"{beyond} readings are too far beyond those of the training rows for a sensor's range, and are left out."


def _about_watch(site: Site, choice: Choice) -> Iterator[str]:
    setup, reports = site.selecting(choice.keys), choice.replay.sent[1:].sum(axis=1)
    assert setup.stations.star
    room, an_hour = setup.stations.star[1].most_a_round, max(1, round(3600 / setup.period_s))
    if (busiest := pd.Series(reports).rolling(an_hour).mean().max()) > room:
        yield (
            f"The busiest hour has {busiest:.3g} reports a round, and the air has room for {room}. Some would go "
            "unanswered, and the guarantee could lapse: use a wider tolerance or a faster radio, and try it with `run`."
        )


def about_plan(planner: Planner, choice: Choice, compared: pd.DataFrame) -> Iterator[str]:
    yield from planner.site.base.range_warnings
    if planner.site.base.stations.star and (cut_off := planner.site.cut_off):
        yield (
            f"Node {some(cut_off)} does not reach the sink, though the replay reads it. A star has no relays: "
            "move the sink, or pass --set protocol.exchange=direct."
        )
    own = compared.iloc[0]
    for name, other in compared.drop(PLAN).iterrows():
        if other["rmse_unread"] < 0.995 * own["rmse_unread"] - planner.site.world.model.step:
            price = ""
            if planner.question.fixed:
                price = ", but it needs every logger"
            elif planner.site.has_batteries and other["lifetime_rounds"] < own["lifetime_rounds"]:
                price = f", but lasts {other['lifetime_rounds']:.0f} rounds against {own['lifetime_rounds']:.0f}"
            if name == SEND_ON_DELTA and planner.site.base.scenario.measured[1:]:
                price = f" if all of its reports are timed for this quantity alone{price}"
            errors = f"{other['rmse_unread']:.3g} against {own['rmse_unread']:.3g}"
            remedy = ""
            if name == SEND_ON_DELTA and not (planner.question.tolerance or planner.question.fixed):
                remedy = " Its nodes must wake in every round. To plan for nodes that do, pass --tolerance."
            yield f'A baseline wins on your data: "{name}" has an error of {errors}{price}.{remedy}'
    if choice.replay.coverage < 0.9:
        yield f"The error bars are too narrow here: they hold {choice.replay.coverage:.0%} of the readings, not 95%."
    if choice.keys.watches:
        yield from _about_watch(planner.site, choice)
        return
    count, nodes = choice.keys.count or 0, len(planner.site.ids)
    budget = planner.budget(count)
    if choice.rmse_one_fewer and count == nodes:
        yield f"--target-error is out of reach with any node unread: leaving one gives {choice.rmse_one_fewer:.3g}."
    if budget and count < nodes:
        idle_share = budget.idle_j.sum() / (budget.idle_j.sum() + budget.cost_j.mean() * count)
        gain = (planner.bound(count) or 0) / max(planner.bound(nodes) or 0, 1)
        if idle_share > 0.5 and gain < _LITTLE_GAIN:
            yield (
                f"Idle drain leaves selection little to save: it is {min(idle_share, 0.99):.0%} of the energy, and "
                f"reading {count} of {nodes} nodes lasts at most {gain:.2f} times as long as reading them all."
            )
