"""Readings that are no part of the field's usual behaviour, judged with hindsight over a whole table."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from sparsemote.arrays import Flags, Floats

FAR = 2  # times the width of all that the field has done: a reading further out than this is hard to believe
_SPIKE = 20  # times the step that a node exceeds once in twenty rounds
_LONE = 3  # times that step, from both the reading before and the reading after
_DRIFT = 2  # times the furthest that nine nodes in ten ever stray from the field
_LEAST_DRIFT = 2  # interquartile ranges: among few nodes, one is often twice as far out as the next
_ALONE = 2  # times any other node's departure in that round
_LEAST_ROWS = 20


def outlying(rows: Floats, widths: float = FAR) -> Flags:
    """True at a few values that an empty gap parts from the rest, if it is this many times as wide as they are.

    Each value counts once, so a sensor that is stuck at a marker for weeks is still found.
    """
    values = np.unique(rows[~np.isnan(rows)])
    if len(values) < 2:
        return np.zeros(rows.shape, bool)
    quarter = (len(values) + 2) // 4
    if 2 * quarter < len(values) and np.diff(values).max() <= widths * (values[-1 - quarter] - values[quarter]):
        return np.zeros(rows.shape, bool)
    own = [np.unique(series[~np.isnan(series)]) for series in rows.T]
    usual = [np.nanquantile(rows, 0.5, method="lower"), *values[quarter : len(values) - quarter]]
    usual += [series[len(series) // 2] for series in own if len(series) > 2]  # a node may have a level of its own
    low, high, few = np.min(usual), np.max(usual), max(3, np.sum(~np.isnan(rows)) // 100)
    if low == high:
        low, high = np.nanquantile(rows, 0.02, method="higher"), np.nanquantile(rows, 0.98, method="lower")
    for _ in range(2):  # what is found sound on one side widens the field for the other
        high = _edge(values[values >= high], low, widths, few)
        low = -_edge(-values[values <= low][::-1], -high, widths, few)
    return np.asarray((rows < low) | (rows > high))


def _edge(ascending: Floats, base: float, widths: float, few: int) -> float:
    """The last value before such a gap. A field that has only ever had one value is as wide as that value."""
    inside = ascending[-few - 1 :]
    gaps = np.diff(inside) > widths * np.where(inside > base, inside - base, abs(base))[:-1]
    return float(inside[gaps.argmax() if gaps.any() else -1])


def markers(rows: Floats) -> Flags:
    """The outlying readings, but for those of a node that keeps giving nothing else: that is its level."""
    found = outlying(rows)
    if not found.any():
        return found
    level = (found | np.isnan(rows)).all(axis=0) & (found.sum(axis=0) > 2)
    return np.asarray(found & ~level)


def suspects(rows: Floats) -> Flags:
    """True far outside the field, at a spike that no other node shows, and where one node strays far from the rest."""
    found = markers(rows)
    if rows.shape[1] < 2 or len(rows) < _LEAST_ROWS:
        return found
    table = np.where(found, np.nan, rows) if found.any() else rows
    steps = _steps(table)
    large = _large(steps)
    # A spike is far from one of the two readings on either side, so it lies near a step of at least half its size.
    if len(near := np.flatnonzero(np.convolve((steps > _SPIKE / 2 * large).any(axis=1), np.ones(5), "same"))):
        windows = sliding_window_view(np.pad(table, [(2, 2), (0, 0)], constant_values=np.nan), 5, axis=0)[near]
        medians = np.where(np.isnan(windows).sum(axis=2) > 2, np.nan, quantiles(windows, 0.5)[0])
        found[near] |= _alone(np.abs(table[near] - medians) / large, _SPIKE)
    if rows.shape[1] > 2:  # of two nodes, neither is the field
        low, centre, high = quantiles(table.T, 0.25, 0.5, 0.75)
        values = (table - centre) / np.where(high > low, high - low, np.nan)
        values -= quantiles(values, 0.5)[0][:, None]
        apart = np.abs(values, out=values)
        reaches = np.sort(np.fmax.reduce(apart, axis=0))
        furthest = reaches[int(0.9 * max(np.sum(~np.isnan(reaches)) - 1, 0))]
        found |= _alone(apart, max(_DRIFT * furthest, _LEAST_DRIFT))
    return found


def wild(rows: Floats, suspect: Flags) -> Flags:
    """The suspects that cannot be taken for the truth. The others last, and so may be real."""
    found, nodes = suspect.copy(), suspect.any(axis=0)
    if nodes.any():
        part = rows[:, nodes]
        nearest = np.where(np.isnan(part), np.nan, np.fmin(_steps(part), _steps(part[::-1])[::-1]))
        lone = nearest > _LONE * np.nan_to_num(_large(_steps(np.where(suspect[:, nodes], np.nan, part))))
        found[:, nodes] &= lone | outlying(rows)[:, nodes]
    return found


def quantiles(values: Floats, *shares: float) -> list[Floats]:
    """Along the last axis, without the NaN. NumPy's `nanquantile` loops in Python over the other axes."""
    ordered = np.array(values, order="C")
    ordered.sort()
    last, found = np.maximum(ordered.shape[-1] - 1 - np.isnan(ordered).sum(axis=-1, keepdims=True), 0), []
    for share in shares:
        below = (share * last).astype(int)
        low, high = (np.take_along_axis(ordered, place, -1) for place in (below, np.minimum(below + 1, last)))
        found.append((low + (high - low) * (share * last - below))[..., 0])
    return found


def _steps(rows: Floats) -> Floats:
    """The size of each change from a node's reading before."""
    held = pd.DataFrame(rows).ffill().to_numpy()
    steps = np.empty_like(held)
    steps[:1], steps[1:] = np.nan, held[1:] - held[:-1]
    return np.abs(steps, out=steps)


def _large(steps: Floats) -> Floats:
    return quantiles(np.where(steps > 0, steps, np.nan).T, 0.95)[0]


def _alone(departures: Floats, limit: float) -> Flags:
    """One node in twenty may fail at the same time. More than that is a change in the field."""
    found, rank = departures > limit, 2 + departures.shape[1] // 20
    sizes = np.nan_to_num(departures[rounds := found.any(axis=1)])
    found[rounds] &= sizes > _ALONE * np.partition(sizes, -rank, axis=1)[:, [-rank]]
    return found
