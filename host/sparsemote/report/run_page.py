"""The folder of a run, and the numbers that its page draws, thinned so that it can be mailed."""

from typing import Any

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats, Indices
from sparsemote.hardware.boards import BOARDS
from sparsemote.report.display import page_of
from sparsemote.report.fates import CUT_OFF, DEAD, FATES, MISSED, SENSOR, Fate, tally
from sparsemote.report.faults import fault_onset
from sparsemote.report.field import quantity_data, rounds_data, shown_rounds
from sparsemote.report.files import Content
from sparsemote.report.layout import station_places, strongest_links
from sparsemote.report.metrics import unread_errors
from sparsemote.report.page import packed, render_page
from sparsemote.report.results import RUN_TABLES, Results
from sparsemote.report.several import table_files
from sparsemote.report.verdict import verdict
from sparsemote.sink.compare import TOLERANCE

MOST_FRAMES = 100_000
MOST_LINKS = 4000
MOST_POINTS = 1000  # of a curve over the rounds
_MOST_ROWS = 32  # of the chart of who missed which rounds


def run_files(results: Results, title: str) -> dict[str, Content]:
    tables, page = table_files(results, RUN_TABLES), run_page(results, title)
    return {**tables, "trace.pcapng": results.trace, "summary.json": results.summary, "report.html": page}


@page_of.register
def run_page(results: Results, title: str) -> str:
    summary, parts = results.summary, list(results.quantities.values()) or [results]
    counts = tally(results.fates)
    return render_page(
        "run.html", title, summary["settings"], _figures(parts, counts),
        summary=summary, parts=parts, verdicts=list(map(verdict, parts)), nodes=_node_rows(counts), boards=BOARDS,
    )  # fmt: skip


def _figures(parts: list[Results], counts: pd.DataFrame) -> dict[str, Any]:
    results = parts[0]
    summary, frames, table = results.summary, results.frames, results.rounds
    rounds, stations, step = len(table), len(results.delivery), -(-len(table) // MOST_POINTS)
    onsets = [(at, fault["kind"]) for fault in summary["settings"]["faults"] if 0 < (at := fault_onset(fault)) < rounds]
    short = np.flatnonzero(table["complete"] < table["stations"])[:1].tolist()
    by_worth = shown_rounds(parts, [*short, *(at for at, _ in onsets)])
    shown, (links, all_links) = sorted(by_worth), strongest_links(results.delivery, MOST_LINKS)
    estimated = np.flatnonzero(results.estimates.iloc[shown].notna().any(axis=1))
    return rounds_data(table.index, shown) | {
        "names": [*results.alive.columns, *["sink"] * (stations - summary["nodes"])],
        "nodes": summary["nodes"],
        "signal": summary["settings"]["signal"]["kind"],
        "field": results.is_field,
        "places": packed(station_places(results), "f8"),
        "metres": results.positions is not None,
        "links": links,
        "allLinks": all_links,
        "opening": int(estimated.max(initial=0)),
        "onsets": onsets,
        "step": step,
        "tolerance": TOLERANCE,
        "quantities": [_quantity(part, shown, len(parts), step) for part in parts],
        "curves": _curves(results, step),
        "complete": table["complete"].iloc[shown].tolist(),
        "stations": table["stations"].iloc[shown].tolist(),
        "fateWords": list(FATES.values()),
        "fates": packed(results.fates.iloc[shown], "u1"),
        "troubled": _troubled(results.fates, counts, step),
        "battery": None if results.battery_j is None else packed(results.battery_j.iloc[shown]),
        "meanBytes": packed(np.bincount(frames["station"], frames["bytes"], stations) / rounds),
        **_radio(results, by_worth),
    }


def _quantity(results: Results, shown: list[int], quantities: int, step: int) -> dict[str, Any]:
    summary = results.summary
    levels = [summary["settings"]["selection"][key] for key in ("alarm_below", "alarm_above")]
    limits = [level.get(summary["quantity"]) if isinstance(level, dict) else level for level in levels]
    codes = {"fate": results.fates.to_numpy()} if results.is_field else {}
    relative = summary["rmse_unread"] is None
    sites = results.positions if results.sited and results.is_field else None
    cells = quantity_data(results, shown, codes, sites, quantities=quantities, limits=limits, is_field=results.is_field)
    return cells | {
        "relative": relative,
        "error": _worst(np.fmax, results.rounds["error"] if relative else _rmse(results, results.estimates), step),
        "reference": _worst(
            np.fmax, results.rounds["reference_error"] if relative else _rmse(results, results.reference), step
        ),
    }


def _rmse(results: Results, table: pd.DataFrame) -> Floats:
    """Of each round's unread nodes."""
    errors = unread_errors(table, results.truth, results.selected | results.reported, results.summary.get("full_turn"))
    return np.sqrt(pd.DataFrame(errors**2).mean(axis=1).to_numpy())


def _worst(worse: np.ufunc, curve: "Floats | pd.Series[float]", step: int) -> dict[str, Any]:
    """A point stands for `step` rounds, and is the worst of them, so that thinning hides no trouble."""
    return packed(worse.reduceat(np.asarray(curve, float), np.arange(0, len(curve), step)))


def _curves(results: Results, step: int) -> dict[str, Any]:
    table = results.rounds
    lowest = {
        "complete": 100 * table["complete"] / table["stations"].clip(lower=1),
        "alive": 100 * table["alive"] / results.summary["nodes"],
    }
    if results.battery_j is not None:
        left_j = results.battery_j.to_numpy()
        lowest |= {"least": left_j.min(axis=1), "median": np.median(left_j, axis=1), "most": left_j.max(axis=1)}
    curves = {name: _worst(np.fmin, curve, step) for name, curve in lowest.items()}
    return curves | {"difference": _worst(np.fmax, table["difference"], step)}


def _troubled(fates: pd.DataFrame, counts: pd.DataFrame, step: int) -> dict[str, Any]:
    """The nodes with the most trouble, and a fate of each for every `step` rounds: a bad one if there is any."""
    troubles = counts.loc[:, Fate.EMPTY :].sum(axis=1).to_numpy()
    worst = np.argsort(-troubles, kind="stable")[: min(_MOST_ROWS, np.count_nonzero(troubles))]
    codes = np.maximum.reduceat(fates.to_numpy()[:, worst], np.arange(0, len(fates), step))
    return {"nodes": worst.tolist(), "all": int(np.count_nonzero(troubles)), "fates": packed(codes.T, "u1")}


def _node_rows(counts: pd.DataFrame) -> list[tuple[str, list[int], str]]:
    """Each node's name, its rounds read and of each kind of trouble, and the causes."""
    kinds = counts.T.groupby([kind or cause for kind, cause in FATES.values()]).sum().T
    rounds = kinds[[FATES[Fate.READ][1], MISSED, CUT_OFF, DEAD, SENSOR]].to_numpy().tolist()
    causes = [
        "; ".join(f"{FATES[fate][1]} ({own[fate]:,})" for fate in list(Fate)[Fate.EMPTY :] if own[fate])
        for own in counts.to_numpy().tolist()
    ]
    return list(zip(counts.index, rounds, causes, strict=True))


def _radio(results: Results, by_worth: list[int]) -> dict[str, Any]:
    """Of the shown rounds, in order. Their kept frames follow each other in one list for each column."""
    frames, starts_ms, stations = results.frames, results.rounds["start_ms"].to_numpy(), len(results.delivery)
    station, start_ms, end_ms, size, collisions = (
        frames[name].to_numpy() for name in ("station", "start_ms", "end_ms", "bytes", "collisions")
    )
    firsts = np.append(np.searchsorted(start_ms, starts_ms), len(frames))
    shown, kept = np.sort(by_worth), _kept_frames(np.diff(firsts)[by_worth])[np.argsort(by_worth)]
    spans = [slice(firsts[round_], firsts[round_ + 1]) for round_ in shown]
    rows = np.concatenate([np.arange(span.start, span.start + count) for span, count in zip(spans, kept, strict=True)])
    return {
        "bytes": packed([np.bincount(station[span], size[span], stations) for span in spans], "i4"),
        "frames": {
            "count": np.diff(firsts)[shown].tolist(),
            "collided": [int(np.count_nonzero(collisions[span])) for span in spans],
            "first": np.append(0, kept.cumsum()).tolist(),
            "station": packed(station[rows], "u2"),
            "startMs": packed(start_ms[rows] - np.repeat(starts_ms[shown], kept), "i4"),
            "airMs": packed(end_ms[rows] - start_ms[rows], "i4"),
            "bytes": packed(size[rows], "u2"),
            "collisions": packed(collisions[rows], "u2"),
        },
    }


def _kept_frames(frames: Indices) -> Indices:
    """Rounds keep their frames in turn until the budget is spent. None crowds out the second and the third."""
    if frames.sum() > MOST_FRAMES:
        frames = np.minimum(frames, MOST_FRAMES // min(len(frames), 3))
    return np.where(frames.cumsum() <= MOST_FRAMES, frames, 0)
