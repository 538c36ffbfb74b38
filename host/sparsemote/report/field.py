"""A field through its rounds, as the pages of a plan and a run show it, thinned so that a page can be mailed.

web/field.js reads this. Every node's figures are kept for some of the rounds, which the slider walks. If those are not
all, each node also gets a series of its own, with the round of its worst error in each stretch of rounds.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.report.metrics import misses
from sparsemote.report.page import packed
from sparsemote.spatial.raster import raster

MOST_CELLS = 60_000  # of each table for the slider, in all quantities together
MOST_ROUNDS = 1000
MOST_SERIES_CELLS = 120_000


class Estimated(Protocol):
    """A `Plan` or `Results` of one quantity."""

    @property
    def truth(self) -> pd.DataFrame: ...

    @property
    def estimates(self) -> pd.DataFrame: ...

    @property
    def std(self) -> pd.DataFrame: ...

    @property
    def summary(self) -> dict[str, Any]: ...


def shown_rounds(parts: Sequence[Estimated], telling: Sequence[int] = ()) -> list[int]:
    """As many as fit: the last, the worst, the first and the `telling` ones, then an even spread in a mixed order."""
    rounds, width = len(parts[0].truth), max(parts[0].truth.shape[1], parts[0].summary["nodes"])
    room = max(min(MOST_ROUNDS, MOST_CELLS // (width * len(parts))), 3)
    worst = [int(np.square(_sizes(part)).sum(axis=1).argmax()) for part in parts]
    first = list(dict.fromkeys([rounds - 1, *worst, 0, *telling]))[:room]
    spread = np.linspace(0, rounds - 1, rounds if rounds <= room else room - len(first) + 2)
    return list(dict.fromkeys([*first, *np.random.default_rng(0).permutation(spread).round().astype(int).tolist()]))


def rounds_data(index: pd.Index, shown: list[int]) -> dict[str, Any]:
    """Times are those of the readings' own clock."""
    timed = isinstance(index, pd.DatetimeIndex)
    times = pd.DatetimeIndex(index).tz_localize(None).to_numpy("datetime64[ms]").astype(float) if timed else None
    return {"rounds": len(index), "shown": shown, "times": None if times is None else packed(times, "f8")}


def quantity_data(
    part: Estimated,
    shown: list[int],
    codes: Mapping[str, np.ndarray[Any, Any]],
    positions: Floats | None,
    *,
    quantities: int,
    limits: Sequence[float | None],
    is_field: bool = True,
    telling: Flags | bool = False,
) -> dict[str, Any]:
    """`codes` are further tables, of a small number for each round and node. `limits` are the alarms' levels.

    With `positions`, the map is filled. A thinned series keeps the `telling` cells before the worst.
    """
    tables = {"truth": part.truth.to_numpy(), "estimate": part.estimates.to_numpy(), "std": part.std.to_numpy()}
    turn = part.summary.get("full_turn")

    def taken(*cells: Any) -> dict[str, Any]:
        values = {name: packed(table[cells]) for name, table in tables.items()}
        return values | {name: packed(table[cells], "u1") for name, table in codes.items()}

    series = None
    if is_field and len(shown) < len(part.truth):
        step = -(-part.truth.size * quantities // MOST_SERIES_CELLS)
        picks = _worst_rounds(np.where(telling, np.inf, _sizes(part)), step)
        series = {"step": step, "round": packed(picks, "i4"), **taken(picks, np.arange(len(picks))[:, None])}
    return {
        "name": part.summary["quantity"],
        "unit": part.summary["unit"],
        "turn": turn,
        "limits": limits,
        "cells": taken(shown),
        "series": series,
        "raster": _raster(positions, tables["estimate"][shown], turn),
    }


def _sizes(part: Estimated) -> Floats:
    """Of the errors, and 0 where there is none."""
    return np.fmax(np.abs(misses(part.estimates, part.truth, part.summary.get("full_turn"))), 0)


def _worst_rounds(sizes: Floats, step: int) -> Indices:
    """A row a node, and a column for each `step` rounds."""
    stretches = np.pad(sizes, ((0, -len(sizes) % step), (0, 0)), constant_values=-1).reshape(-1, step, sizes.shape[1])
    return np.asarray(stretches.argmax(axis=1).T + step * np.arange(len(stretches)))


def _raster(positions: Floats | None, estimates: Floats, turn: float | None) -> dict[str, Any] | None:
    if positions is None or not (grid := raster(positions, estimates, turn)):
        return None
    return {
        "box": grid.box,
        "columns": grid.columns,
        "nodes": packed(grid.nodes, "u2"),
        "weights": packed(grid.weights),
        "trust": packed(grid.opacity),
        "low": grid.low,
        "high": grid.high,
        "tamed": grid.tamed,
    }
