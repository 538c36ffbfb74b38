"""The folder of a plan, and what its page draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sparsemote.errors import some
from sparsemote.report.display import page_of
from sparsemote.report.drawing import BLUE, GREEN, GREY, INK, MARKERS, ORANGE, PURPLE, Axis, Curve, Picture
from sparsemote.report.field import quantity_data, rounds_data, shown_rounds
from sparsemote.report.files import Content
from sparsemote.report.page import packed, render_page
from sparsemote.report.plan import LESS_OFTEN, PLAN_TABLES, POINTS_TABLES, SCHEDULE, SEND_ON_DELTA, TOLERANCE, Plan
from sparsemote.report.several import table_files
from sparsemote.report.wording import counted, number, titled

_MOST_ROWS = 32  # of the chart of who was read
_OFTEN = 1.5  # times the mean share of rounds read
_WAYS = {SCHEDULE: BLUE, TOLERANCE: GREEN, SEND_ON_DELTA: PURPLE, LESS_OFTEN: INK}
_RING: dict[str, Any] = {"colour": ORANGE, "kind": "dots", "size": 17, "width": 2.5, "hollow": True}


def plan_files(plan: Plan, title: str) -> dict[str, Content]:
    tables, page = table_files(plan, PLAN_TABLES + POINTS_TABLES), plan_page(plan, title)
    return {**tables, **plan.scenario_files, "summary.json": plan.summary, "report.html": page}


@page_of.register
def plan_page(plan: Plan, title: str) -> str:
    parts = list(plan.quantities.values()) or [plan]
    shown, sites = sorted(shown_rounds(parts)), parts[0].sites.reset_index()
    sound = sites[sites["share_missing"] <= sites["share_missing"].median()].sort_values("rmse_unread")
    data = rounds_data(plan.reported.index, shown) | {
        "names": sites["id"].tolist(),
        "places": None if plan.positions is None else packed(plan.positions, "f8"),
        "typical": int(sound.index[sound["rmse_unread"].count() // 2]),
        "ranked": sites.sort_values("share_read", ascending=False, kind="stable").index[:_MOST_ROWS].tolist(),
        "quantities": [_quantity(part, shown, len(parts)) for part in parts],
    }
    charts = [list(_pictures(part)) for part in parts]
    values = {"plan": plan, "parts": parts, "charts": charts, "turnover": turnover(parts[0])}
    return render_page("plan.html", title, plan.summary["settings"], data, **values)


def turnover(plan: Plan) -> str:
    """Whether the same nodes are read in each round, and which of them the plan leans on."""
    sent, shares = (plan.selected | plan.reported).to_numpy(bool), plan.sites["share_read"]
    if not sent.any():
        return "No node was read."
    if sent.all():
        return "Every node was read in every round."
    if (sent == sent[0]).all():
        return f"Every round read the same {counted(sent[0].sum(), 'node')}: {some(list(shares.index[sent[0]]))}."
    new, never = (sent[1:] & ~sent[:-1]).sum(axis=1).mean(), list(shares.index[shares == 0])
    words = (
        f"The set of nodes changes from round to round. A round read {number(sent.sum(axis=1).mean())} of the "
        f"{len(shares):,} on average, of which {number(new, 2)} had not been read in the round before. "
    )
    if often := shares[shares > _OFTEN * shares.mean()].sort_values(ascending=False, kind="stable").index.tolist():
        words += f"The plan leans most on {some(often)}, read in up to {shares.max():.0%} of the rounds. "
    else:
        words += f"No site stands out: none was read in more than {shares.max():.0%} of the rounds. "
    if never:
        return f"{words}It never read {some(never)}."
    return f"{words}Every node was read at times, so the plan needs them all. To keep only some, pass --fixed."


def _quantity(plan: Plan, shown: list[int], quantities: int) -> dict[str, Any]:
    codes = {"read": plan.reported.to_numpy(), "suspect": plan.suspect.to_numpy()}
    limits = [plan.summary["settings"][key] for key in ("alarm_below", "alarm_above")]
    return quantity_data(
        plan, shown, codes, plan.positions, quantities=quantities, limits=limits, telling=codes["suspect"]
    ) | {
        "sharesRead": packed(plan.sites["share_read"]),
        "errors": packed(plan.sites["rmse_unread"]),
        "suspects": packed(plan.sites["suspect_readings"], "i4"),
        "suspectsReplayed": packed(plan.suspect.sum(), "i4"),
    }


def _pictures(plan: Plan) -> Iterator[Picture]:
    summary = plan.summary
    if summary["ways"] and summary["ways"]["points"]:
        yield _by_way(plan)
    if plan.curve["rmse_unread"].isna().all():
        return
    error = Axis(titled("RMSE on unread nodes", summary["unit"]), include=[0])
    yield _by_count(plan, error)
    if summary["lifetime_bound"] is not None or not summary["ways"]:
        yield _by_lifetime(plan, error)


def _by_way(plan: Plan) -> Picture:
    ways = plan.summary["ways"]
    points, curves = pd.DataFrame(ways["points"]), []
    for marker, (way, colour) in zip(MARKERS, _WAYS.items(), strict=False):
        own = points[points["way"] == way]
        notes = [plan.way_in_words({"way": way, "setting": setting}) for setting in own["setting"]]
        curves.append(Curve(way, own["battery_days"], own["rmse_all"], colour, marker=marker, notes=notes))
    curves.append(Curve("the error compared at", [], [ways["rmse_all"]], GREY, "level", "dotted"))
    if best := ways["recommended"]:
        curves.append(Curve("recommended", [best["battery_days"]], [best["rmse_all"]], **_RING))
    top = float(min(1.1 * points["rmse_all"].max(), 3 * ways["rmse_all"]))
    error = Axis(titled("RMSE over all cells", plan.summary["unit"]), range=(0, top) if top else None)
    caption = (
        "Each point is a replay, and its days are those of the first battery to empty. With a tolerance or "
        "send-on-delta a node wakes in every round, and no error is larger than the setting."
    )
    return Picture("Error against battery days", caption, Axis("battery life (days)"), error, curves)


def _by_count(plan: Plan, error: Axis) -> Picture:
    summary, errors = plan.summary, plan.curve["rmse_unread"]
    count, others = summary["read_a_round"], plan.baselines["rmse_unread"].iloc[1:]
    curves = [
        Curve("sparsemote", errors.index, errors, marker="circle"),
        Curve("this plan", [count], [errors[count]], **_RING),
        *(
            Curve(str(name), [count], [other], INK, "dots", marker=marker, size=8, hollow=True)
            for marker, (name, other) in zip(MARKERS[1:], others.items(), strict=False)
        ),
    ]
    caption = f"Over the first {summary['compared_rounds']} replayed rounds."
    if not (summary["settings"]["select"] or summary["settings"]["target_error"]):
        caption = "Past the ringed point, another 3% of the nodes takes off less than 2% of the worst error."
    return Picture("Error against nodes read", caption, Axis("nodes read a round", "whole"), error, curves)


def _by_lifetime(plan: Plan, error: Axis) -> Picture:
    summary, curve = plan.summary, plan.curve.dropna(subset="rmse_unread")
    unit, counts, errors = (summary["period_s"] or 86_400) / 86_400, curve.index.to_numpy(), curve["rmse_unread"]
    if summary["lifetime_bound"] is None:
        label, lifetimes = "lifetime (times that of reading all)", summary["nodes"] / counts
        caption = (
            "No batteries were given. This is the most that selection can give: reports are taken to be the only drain."
        )
    else:
        label = titled("lifetime", "days" if summary["period_s"] else "rounds")
        lifetimes, caption = curve["lifetime_rounds"].to_numpy() * unit, "The time until the first battery is empty."
    chosen, labels = counts == summary["read_a_round"], list(map(str, counts))
    curves = [
        Curve("by the number of nodes read", lifetimes, errors, marker="circle", labels=labels),
        Curve("this plan", lifetimes[chosen], errors[chosen], **_RING),
    ]
    if summary["promises"]:
        promises = pd.DataFrame(summary["promises"], dtype=float)
        name, lasting = (
            f"reading {summary['read_a_round']}, by the lifetime promised",
            promises["lifetime_rounds"] * unit,
        )
        curves.append(Curve(name, lasting, promises["rmse_unread"], GREEN, dash="dashed", marker="square"))
    across = Axis(label, "log" if np.max(lifetimes) > 8 * np.min(lifetimes) > 0 else None)
    return Picture("Error against lifetime", f"{caption} Labels give the nodes read a round.", across, error, curves)
