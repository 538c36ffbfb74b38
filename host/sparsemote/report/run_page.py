"""The folder of a run, and the numbers that its page draws, thinned so that it can be mailed."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from sparsemote.arrays import Floats, Indices
from sparsemote.hardware.boards import BOARDS
from sparsemote.report.faults import fault_onset
from sparsemote.report.files import Content
from sparsemote.report.metrics import rmse, unread_errors
from sparsemote.report.page import render_page
from sparsemote.report.results import RUN_TABLES, Results
from sparsemote.report.several import table_files
from sparsemote.report.verdict import verdict
from sparsemote.sink.compare import TOLERANCE

MOST_CELLS = 40_000  # of each table with a row a round
MOST_ROUNDS = 500
MOST_FRAMES = 100_000
MOST_LINKS = 8000
MOST_POINTS = 1000  # of a curve over the rounds
_MOST_SWEEPS = 200  # of the map's layout
_MOST_PAIRS = 40_000_000  # in all sweeps together


def run_files(results: Results, title: str) -> dict[str, Content]:
    summary, first = results.summary, next(iter(results.quantities.values()), results)
    page = render_page(
        "run.html", title, summary["settings"], pictures=[],
        summary=summary, headlines=results.headlines(), verdict=verdict(first), data=figures(first), boards=BOARDS,
    )  # fmt: skip
    return table_files(results, RUN_TABLES) | {
        "trace.pcapng": results.trace,
        "summary.json": summary,
        "report.html": page,
    }


def figures(results: Results) -> dict[str, Any]:
    summary, frames, nodes = results.summary, results.frames, results.summary["nodes"]
    rounds, stations = len(results.rounds), len(results.delivery)
    errors = _errors(results, results.estimates, "error")
    onsets = [(at, fault["kind"]) for fault in summary["settings"]["faults"] if 0 < (at := fault_onset(fault)) < rounds]
    first_frames = np.append(np.searchsorted(frames["start_ms"], results.rounds["start_ms"]), len(frames))
    shown = _shown_rounds(results, errors, [at for at, _ in onsets])
    kept = dict(zip(shown, _kept_frames(np.diff(first_frames)[shown]), strict=True))
    shown.sort()
    places = _station_places(results)
    links, all_links = strongest_links(results.delivery, MOST_LINKS)
    estimated = [at for at, round_ in enumerate(shown) if results.estimates.iloc[round_].notna().any()]
    return {
        "names": [*results.alive.columns, *["sink"] * (stations - nodes)],
        "nodes": nodes,
        "signal": summary["settings"]["signal"]["kind"],
        "field": results.is_field,
        "places": [_numbers(place, 6) for place in places - places.min(axis=0)],
        "metres": results.positions is not None,
        "links": links,
        "allLinks": all_links,
        "rounds": rounds,
        "shown": [
            _round(results, round_, frames.iloc[first_frames[round_] : first_frames[round_ + 1]], kept[round_])
            for round_ in shown
        ],
        "opening": max(estimated, default=0),
        "onsets": onsets,
        "curves": _curves(results, errors),
        "errorName": "relative error" if summary["rmse_unread"] is None else "RMSE on unread nodes",
        "tolerance": TOLERANCE,
        "bytes": _numbers(np.bincount(frames["station"], frames["bytes"], stations) / rounds, 4),
    }


def _shown_rounds(results: Results, errors: "pd.Series[float]", onsets: list[int]) -> list[int]:
    """As many as fit: the telling ones first, and then an even spread in a mixed order."""
    table = results.rounds
    room = min(MOST_ROUNDS, MOST_CELLS // max(results.truth.shape[1], results.summary["nodes"]))
    short = np.flatnonzero(table["complete"] < table["stations"])[:1].tolist()
    telling = [len(table) - 1, int(errors.fillna(0).argmax()), 0, *short, *onsets]
    first = list(dict.fromkeys(telling))[:room]
    spread = np.linspace(0, len(table) - 1, len(table) if len(table) <= room else room - len(first) + 2)
    return list(dict.fromkeys([*first, *np.random.default_rng(0).permutation(spread).round().astype(int).tolist()]))


def _kept_frames(frames: Indices) -> list[int]:
    """Rounds keep their frames in turn until the budget is spent. None crowds out the second and the third."""
    if frames.sum() > MOST_FRAMES:
        frames = np.minimum(frames, MOST_FRAMES // min(len(frames), 3))
    kept: list[int] = np.where(frames.cumsum() <= MOST_FRAMES, frames, 0).tolist()
    return kept


def _round(results: Results, round_: int, frames: pd.DataFrame, kept_frames: int) -> dict[str, Any]:
    row, label, kept = results.rounds.iloc[round_], results.truth.index[round_], frames.iloc[:kept_frames]
    sent = np.bincount(frames["station"], frames["bytes"], len(results.delivery))
    return {
        "round": round_,
        "time": f"{label:%Y-%m-%d %H:%M:%S}" if isinstance(label, pd.Timestamp) else "",
        "complete": int(row["complete"]),
        "stations": int(row["stations"]),
        "truth": _numbers(results.truth.iloc[round_], 7),
        "estimate": _numbers(results.estimates.iloc[round_], 7),
        "std": _numbers(results.std.iloc[round_], 3),
        "asked": np.flatnonzero(results.selected.iloc[round_] | results.reported.iloc[round_]).tolist(),
        "dead": np.flatnonzero(~results.alive.iloc[round_]).tolist(),
        "battery": None if results.battery_j is None else _numbers(results.battery_j.iloc[round_], 5),
        "bytes": sent.astype(int).tolist(),
        "frames": {
            "count": len(frames),
            "collided": int((frames["collisions"] > 0).sum()),
            "station": kept["station"].tolist(),
            "startMs": (kept["start_ms"] - int(row["start_ms"])).tolist(),
            "airMs": (kept["end_ms"] - kept["start_ms"]).tolist(),
            "bytes": kept["bytes"].tolist(),
            "collisions": kept["collisions"].tolist(),
        },
    }


def _errors(results: Results, table: pd.DataFrame, relative: str) -> "pd.Series[float]":
    if results.summary["rmse_unread"] is None:
        return results.rounds[relative]
    errors = unread_errors(table, results.truth, results.selected | results.reported, results.summary.get("full_turn"))
    return pd.Series([rmse(row) for row in errors])


def _curves(results: Results, errors: "pd.Series[float]") -> dict[str, Any]:
    """A point stands for `step` rounds, and is the worst of them, so that thinning hides no trouble."""
    table, battery_j = results.rounds, results.battery_j
    step = -(-len(table) // MOST_POINTS)
    highest = {
        "error": errors,
        "reference": _errors(results, results.reference, "reference_error"),
        "difference": table["difference"],
    }
    lowest = {
        "complete": 100 * table["complete"] / table["stations"].clip(lower=1),
        "alive": 100 * table["alive"] / results.summary["nodes"],
    }
    if battery_j is not None:
        lowest |= {"least": battery_j.min(axis=1), "median": battery_j.median(axis=1), "most": battery_j.max(axis=1)}
    starts = np.arange(0, len(table), step)
    return {"step": step} | {
        name: _numbers(worst.reduceat(curve.to_numpy(float), starts), 5)
        for worst, curves in ((np.fmax, highest), (np.fmin, lowest))
        for name, curve in curves.items()
    }


def _numbers(values: ArrayLike, digits: int) -> list[float | None]:
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in np.asarray(values).tolist()]


def _station_places(results: Results) -> Floats:
    """Results hold no place for the sink, so among placed nodes it is drawn amid those that it reaches best."""
    places, delivery = results.positions, results.delivery
    if places is None:
        ring = results.summary["settings"]["network"]["topology"] == "harary"
        return _circle(len(delivery)) if ring else spread_by_hops(delivery)
    if len(delivery) == len(places):
        return places
    return np.vstack([places, np.average(places, axis=0, weights=delivery[-1, :-1] ** 4 + 1e-12)])


def spread_by_hops(delivery: Floats) -> Floats:
    """Places whose distances follow the hops between stations: stress majorization, from a circle."""
    hops, places = shortest_path(delivery > 0, directed=False, unweighted=True), _circle(len(delivery))
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    for _ in range(min(_MOST_SWEEPS, _MOST_PAIRS // hops.size)):
        pulls = hops / np.maximum(cdist(places, places), 1e-9)
        places = (pulls.sum(axis=1)[:, None] * places - pulls @ places) / len(places)
    return places.round(4)


def strongest_links(delivery: Floats, most: int) -> tuple[list[tuple[int, int, int]], int]:
    """Up to `most` links as both ends and the percentage that arrives, a mean of both ways; and how many there are.

    Links that are as strong as each other are thinned evenly.
    """
    chances = (delivery + delivery.T) / 2
    ends, others = np.nonzero(np.triu(chances, 1))
    percents = np.ceil(100 * chances[ends, others]).astype(int)
    kept = np.sort(np.lexsort((np.random.default_rng(0).random(len(ends)), -percents))[:most])
    return list(zip(ends[kept].tolist(), others[kept].tolist(), percents[kept].tolist(), strict=True)), len(ends)


def _circle(stations: int) -> Floats:
    angles = 2 * np.pi * np.arange(stations) / stations
    return np.column_stack([np.sin(angles), np.cos(angles)]).round(4)
