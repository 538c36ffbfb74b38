"""A plan's estimates at places that have no node, and how well it would tell the nodes' own places without them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from sparsemote.arrays import Floats
from sparsemote.data.nodes import read_points
from sparsemote.errors import InputError, some
from sparsemote.planning.site import Site
from sparsemote.planning.sources import Source, located
from sparsemote.report.files import plain
from sparsemote.report.metrics import coverage_95, misses, rmse
from sparsemote.report.plan import Plan
from sparsemote.spatial.field import FieldMap, can_map
from sparsemote.spatial.kriging import inverse_distance
from sparsemote.tracking.kalman.learner import rows_lacking


def load_places(points: Source | None, nodes: Source | None) -> pd.DataFrame | None:
    if points is None:
        return None
    if nodes is None:
        raise InputError("--points needs the nodes' positions: pass --nodes a file with id,x,y or id,lat,lon")
    return read_points(located(points), located(nodes))


def with_map(plan: Plan, site: Site, places: pd.DataFrame | None) -> Plan:
    """The plan of one quantity with its summary's `map`, and with its points if there are `places`."""
    history = np.where(site.history.wild, np.nan, site.history.readings)
    truth = site.replayed[: len(plan.estimates)]
    # Until a node has given a reading, its estimate says only what the others do.
    read = plan.reported.to_numpy(bool) & ~np.isnan(truth.readings)
    heard = np.logical_or.accumulate(read) | ~np.isnan(history).all(axis=0)
    values, used = np.where(heard, plan.estimates, np.nan), heard[-1]
    rows = np.vstack([history, values]) if rows_lacking(history) else history
    if plan.positions is None or not can_map(plan.positions, rows):
        if places is not None:
            raise InputError("--points needs readings from nodes at two places at least, in the rows to learn from")
        return replace(plan, summary=plan.summary | {"map": None})

    positions, values, std = plan.positions[used], values[:, used], plan.std.to_numpy()[:, used]
    field = FieldMap(positions, rows[:, used], truth.turn)
    checked = _left_out(field, positions, values, std, np.where(truth.wild, np.nan, truth.readings)[:, used])
    summary = plan.summary | {"map": plain(checked)}
    if places is None:
        return replace(plan, summary=summary)
    stencil = field.at(places[["x", "y"]].to_numpy())
    points, points_std = (
        pd.DataFrame(table, plan.estimates.index, list(places.index)) for table in field.estimate(stencil, values, std)
    )
    summary["warnings"] = [*summary["warnings"], *_warnings(site, places, field.opacity(stencil), summary["map"])]
    return replace(plan, summary=summary, points=points, points_std=points_std, places=places[["x", "y"]])


def by_inverse_distance(distances: Floats, values: Floats, turn: float | None, power: float = 2) -> Floats:
    """The baseline, from the nodes that have a value. `distances` has a row a place and a column a node."""
    weights, known = inverse_distance(distances, power).T, ~np.isnan(values)
    if turn:
        return np.asarray(np.angle(np.nan_to_num(np.exp(2j * np.pi * values / turn)) @ weights) * turn / (2 * np.pi))
    shares = known @ weights
    return np.asarray(np.nan_to_num(values) @ weights / np.where(shares > 0, shares, np.nan))


def _left_out(field: FieldMap, positions: Floats, values: Floats, std: Floats, truth: Floats) -> dict[str, Any]:
    """Each node's readings against what the other nodes' estimates give for its place."""
    estimates, bars = field.estimate(field.left_out, values, std)
    distances = np.where(field.layout.same_site, np.inf, cdist(positions, positions))
    rival = misses(by_inverse_distance(distances, values, field.turn), truth, field.turn)
    errors = np.where(np.isnan(rival), np.nan, misses(estimates, truth, field.turn))
    return {"rmse": rmse(errors), "rmse_inverse_distance": rmse(rival), "coverage_95": coverage_95(errors, bars)}


def _warnings(site: Site, places: pd.DataFrame, opacity: Floats, checked: dict[str, Any]) -> Iterator[str]:
    if far := list(places.index[opacity == 0]):
        yield (
            f"Place {some(far)} is far from every node, so its estimates are guesses with wide error bars. "
            "Check its position."
        )
    depths = [table["depth"] for table in (site.nodes.loc[site.ids], places) if "depth" in table]
    if depths and pd.concat(depths).nunique() > 1:
        yield "The estimates at --points ignore depth. If it matters, plan the nodes of each depth on their own."
    if (coverage := checked["coverage_95"]) is not None and coverage < 0.9:
        yield f"The error bars at --points may be too narrow: with nodes left out they hold {coverage:.0%}, not 95%."
