"""The folder of a plan, and the pictures on its page."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, NullLocator

from sparsemote.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, Picture, new_axes, with_legend
from sparsemote.report.files import Content
from sparsemote.report.metrics import DEVIATIONS_95
from sparsemote.report.page import render_page
from sparsemote.report.plan import LESS_OFTEN, PLAN_TABLES, POINTS_TABLES, SCHEDULE, SEND_ON_DELTA, TOLERANCE, Plan
from sparsemote.report.several import table_files

_MOST_LABELS = 80
_SHOWN_ROUNDS = 150
_ERROR = "RMSE on unread nodes"
_WAYS = {SCHEDULE: ("o-", BLUE), TOLERANCE: ("s-", GREEN), SEND_ON_DELTA: ("^--", PURPLE), LESS_OFTEN: ("D--", INK)}
_RING: dict[str, Any] = {"marker": "o", "ls": "", "ms": 13, "mfc": "none", "mew": 2, "c": ORANGE, "label": "this plan"}


def plan_files(plan: Plan, title: str) -> dict[str, Content]:
    first = next(iter(plan.quantities.values()), plan)
    page = render_page(
        "plan.html", title, plan.summary["settings"], pictures=_pictures(first), plan=first, summary=plan.summary
    )
    tables = table_files(plan, PLAN_TABLES + POINTS_TABLES)
    return {**tables, **plan.scenario_files, "summary.json": plan.summary, "report.html": page}


def _pictures(plan: Plan) -> Iterator[Picture]:
    summary, sites = plan.summary, plan.sites.dropna(subset="rmse_unread")
    if summary["ways"] and summary["ways"]["points"]:
        caption = (
            "Each point is a replay, and its days are those of the first battery to empty. With a tolerance or "
            "send-on-delta a node wakes in every round, and no error is larger than the setting."
        )
        yield Picture("Error against battery days", caption, _by_way(summary["ways"]))
    if plan.positions is not None and len(sites):
        caption = "How often each node was read, and its error when it was not. An empty ring has no such reading."
        yield Picture("The map", caption, _maps(plan))
    if len(sites):
        errors = sites["rmse_unread"][sites["share_missing"] <= sites["share_missing"].median()].sort_values()
        node = errors.index[len(errors) // 2]
        yield Picture("One node", f"Node {node}, whose error is typical.", _series(plan, node))
    if plan.curve["rmse_unread"].isna().all():
        return
    over = f"Over the first {summary['compared_rounds']} replayed rounds."
    if not (summary["settings"]["select"] or summary["settings"]["target_error"]):
        over = "Past the ringed point, another 1% of the nodes takes off less than 1% of the worst error."
    yield Picture("Error against nodes read", over, _by_count(plan))
    if summary["lifetime_bound"] is None and summary["ways"]:
        return
    if summary["lifetime_bound"] is None:
        caption = (
            "No batteries were given. This is the most that selection can give: reports are taken to be the only drain."
        )
    else:
        caption = "The time until the first battery is empty."
    yield Picture("Error against lifetime", f"{caption} Labels give the nodes read a round.", _by_lifetime(plan))


def _maps(plan: Plan) -> Figure:
    assert plan.positions is not None
    in_km = np.ptp(plan.positions, axis=0).max() > 5000
    x, y = (plan.positions / (1000 if in_km else 1)).T
    wide = np.ptp(x) > 2.5 * np.ptp(y)
    figure = Figure(figsize=(10, 6 if wide else 4.4), layout="constrained")
    panels = figure.subplots(*((2, 1) if wide else (1, 2)), sharex=True, sharey=True)
    size = float(np.clip(3500 / len(x), 10, 110))
    beside: dict[str, Any] = {"xytext": (6, 0), "va": "center"} if wide else {"xytext": (0, 6), "ha": "center"}
    for axes, column, title in zip(
        panels, ("share_read", "rmse_unread"), ("share of rounds read", _ERROR), strict=True
    ):
        values = plan.sites[column].to_numpy()
        axes.scatter(x, y, size, "none", edgecolors=INK, linewidths=0.5)
        top = min(np.nanmax(values), 2 * np.nanquantile(values, 0.95)) or None  # or one node hides the rest
        dots = axes.scatter(x, y, size, values, cmap="viridis", vmin=0, vmax=top)
        axes.set(title=title, xlabel="km" if in_km else "metres", aspect=1 if np.ptp(y) and not wide else "auto")
        figure.colorbar(dots, ax=axes, shrink=0.8, extend="max" if top and top < np.nanmax(values) else "neither")
        for name, place in zip(plan.sites.index, zip(x, y, strict=True), strict=True) if len(x) <= _MOST_LABELS else ():
            axes.annotate(f"{name:.10}", place, textcoords="offset points", size=5.5, parse_math=False, **beside)
        axes.margins(0.07, 0.12)
    return figure


def _series(plan: Plan, node: str) -> Figure:
    figure, axes = new_axes("", "reading")
    truth, estimate, std, read = (
        table[node].iloc[:_SHOWN_ROUNDS].to_numpy() for table in (plan.truth, plan.estimates, plan.std, plan.reported)
    )
    index = plan.truth.index[:_SHOWN_ROUNDS]
    if isinstance(index, pd.DatetimeIndex):
        index, locator = index.tz_localize(None), AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    times, margin = index.to_numpy(), DEVIATIONS_95 * std
    axes.fill_between(times, estimate - margin, estimate + margin, color=BLUE, alpha=0.2, lw=0, label="95% band")
    axes.plot(times, estimate, color=BLUE, lw=1.2, label="estimate")
    axes.plot(times, truth, color=INK, lw=0.8, label="logged")
    if read.any():
        axes.plot(times[read == 1], truth[read == 1], "o", ms=3.5, color=ORANGE, label="read")
    return with_legend(figure)


def _by_way(ways: dict[str, Any]) -> Figure:
    figure, axes = new_axes("days", "RMSE over all cells")
    points = pd.DataFrame(ways["points"])
    for way, (style, color) in _WAYS.items():
        curve = points[points["way"] == way]
        axes.plot(curve["battery_days"], curve["rmse_all"], style, ms=4, color=color, label=way)
    axes.axhline(ways["rmse_all"], color=GREY, lw=0.8, ls=":", label="the error compared at")
    if best := ways["recommended"]:
        axes.plot(best["battery_days"], best["rmse_all"], **_RING)[0].set_label("recommended")
    axes.xaxis.set_major_locator(AutoLocator())
    axes.set(ylim=(0, min(1.1 * points["rmse_all"].max(), 3 * ways["rmse_all"]) or None))
    return with_legend(figure)


def _by_count(plan: Plan) -> Figure:
    figure, axes = new_axes("nodes read a round", _ERROR)
    count, errors = plan.summary["read_a_round"], plan.curve["rmse_unread"]
    axes.plot(errors.index, errors, "o-", color=BLUE, label="sparsemote")
    axes.plot(count, errors[count], **_RING)
    for marker, (name, error) in zip("xs^*Dv+", plan.baselines["rmse_unread"].iloc[1:].items(), strict=False):
        axes.plot(count, error, marker, mfc="none", color=INK, label=name)
    axes.margins(y=0.1)
    axes.set_ylim(bottom=0)
    return with_legend(figure)


def _by_lifetime(plan: Plan) -> Figure:
    summary, curve = plan.summary, plan.curve.dropna(subset="rmse_unread")
    unit = (summary["period_s"] or 86_400) / 86_400
    if summary["lifetime_bound"] is None:
        label, lifetimes = "lifetime, in times that of reading every node", summary["nodes"] / curve.index.to_numpy()
    else:
        label, lifetimes = "days" if summary["period_s"] else "rounds", curve["lifetime_rounds"].to_numpy() * unit
    figure, axes = new_axes(label, _ERROR)
    axes.xaxis.set_major_locator(AutoLocator())
    if lifetimes.max() > 8 * lifetimes.min() > 0:
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
    axes.plot(lifetimes, curve["rmse_unread"], "o-", color=BLUE, label="by the number of nodes read")
    for count, lifetime, error in zip(curve.index, lifetimes, curve["rmse_unread"], strict=True):
        axes.annotate(str(count), (lifetime, error), (-7, 5), textcoords="offset points", ha="right", size=8)
        if count == summary["read_a_round"]:
            axes.plot(lifetime, error, **_RING)
    if summary["promises"]:
        promises = pd.DataFrame(summary["promises"], dtype=float)
        label = f"reading {summary['read_a_round']}, by the lifetime promised"
        axes.plot(promises["lifetime_rounds"] * unit, promises["rmse_unread"], "s--", ms=4, color=GREEN, label=label)
    axes.margins(y=0.15)
    axes.set_ylim(bottom=0)
    return with_legend(figure)
