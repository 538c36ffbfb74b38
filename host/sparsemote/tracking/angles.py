"""Directions, where 359 degrees lies next to 1: how readings show that they are such, and how they are tracked."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats, Indices
from sparsemote.scenario.schema import FULL_TURNS, Domain
from sparsemote.selection.policies import Belief
from sparsemote.selection.shares import Motion
from sparsemote.tracking.kalman.learner import rows_lacking
from sparsemote.tracking.kalman.tracker import KalmanTracker
from sparsemote.tracking.model import Estimate
from sparsemote.tracking.tracker import Bounds, Wrapper

_LEAST_CROSSINGS = 2  # each way
_ACROSS = 0.749  # of a turn: a larger change is a short step across the seam, even on a compass of eight points
_LONGER = 2  # the factor by which those steps may be longer than the others foretell
_UNEVEN = 4  # the ratio between the counts of neighbouring values that is no longer smooth
_SURE = 3  # standard errors
_STRAY = 0.01  # the share of readings that may lie outside the turn
_RECENT_ROWS = 500
_ROUNDS_A_LOOK = 24


def find_angles(rows: Floats) -> Domain | None:
    """Their unit, if the readings go round a turn that begins at 0 or at minus a half."""
    cells = rows.size - np.count_nonzero(np.isnan(rows))
    reach = np.fmax.reduce(rows, axis=None, initial=-np.inf) - np.fmin.reduce(rows, axis=None, initial=np.inf)
    for unit, turn in FULL_TURNS.items():
        for start in (0, -0.5) if reach >= _ACROSS * turn else ():
            inside = (rows > (start - 0.001) * turn) & (rows < (start + 1.001) * turn)
            within = np.count_nonzero(inside)
            if (
                within
                and cells - within <= 1 + _STRAY * cells
                and _wraps(np.where(inside, rows / turn - start, np.nan))
            ):
                return unit
    return None


def _wraps(shares: Floats) -> bool:
    """Whether the two ends are one place, which readings pass just as they pass any other.

    A lamp that is switched, a sensor that saturates and a tank that is refilled also go from end to end.
    """
    if np.nanmax(shares) - np.nanmin(shares) < _ACROSS:
        return False
    values, counts = np.unique(shares[~np.isnan(shares)], return_counts=True)
    if min(np.sum(values <= 0.25), np.sum(values >= 0.75)) < 2 or counts[-1] > _UNEVEN * counts[-2]:
        return False
    if counts[0] > _UNEVEN * counts[1]:  # a vane's mark for calm, or another quantity's floor
        shares = np.where(shares == values[0], np.nan, shares)
    before = pd.DataFrame(shares).ffill().shift().to_numpy()
    starts, ends = (part[~np.isnan(shares - before)] for part in (before, shares))
    changes = ends - starts
    if min(np.sum(changes > _ACROSS), np.sum(changes < -_ACROSS)) < _LEAST_CROSSINGS:
        return False
    across, others = 1 - np.abs(changes[np.abs(changes) > _ACROSS]), np.abs(changes[np.abs(changes) < 1 - _ACROSS])
    # A step crosses a given place with a chance in proportion to its length.
    as_short = across.mean() * others.sum() < _LONGER * np.sum(others**2)
    return bool(as_short and _level_at_the_seam(ends, len(across)) and _ends_attract(starts, ends))


def _level_at_the_seam(shares: Floats, nearest: int) -> bool:
    """Whether the readings that are nearest to it lie on both sides."""
    offsets = shares - np.rint(shares)
    beside = np.sort(np.abs(offsets[offsets != 0]))
    near = offsets[np.abs(offsets) <= beside[:nearest].max(initial=0) + 1e-6]
    return bool(abs(np.sign(near).mean()) < 1 - 2 / (1 + _UNEVEN))


def _ends_attract(starts: Floats, ends: Floats) -> bool:
    """Whether end follows end more readily than half a turn is jumped. For an ordinary quantity it is the reverse."""

    def jumps(changes: Floats) -> Floats:
        return np.array([np.sum(np.abs(changes) > _ACROSS), np.sum(np.abs(np.abs(changes) - 0.5) < 0.125)], float)

    whole, half = jumps(ends - starts)
    by_chance = jumps(np.random.default_rng(0).permutation(ends) - starts)
    if half < whole / 20:
        return True
    odds = np.log((whole + 1) / (half + 1) * (by_chance[1] + 1) / (by_chance[0] + 1))
    return bool(odds > _SURE * np.sqrt(np.sum(1 / (np.array([whole, half, *by_chance]) + 1))))


class AngleTracker:
    """Two trackers follow the cosine and the sine. Both are scaled so that a step is worth what it is on the arc."""

    def __init__(self, history: Floats, step: float, turn: float) -> None:
        self._step, self._turn = step, turn
        self._radius = turn / (2 * np.pi)
        self._parts = [
            KalmanTracker(part, step, (-np.inf, np.inf), 2 * self._radius) for part in components(history, turn)
        ]
        self._signed = self._votes(history)

    def needs_everyone(self) -> bool:
        return self._parts[0].needs_everyone()

    def motion(self, count: int) -> Motion | None:
        first, second = (part.motion(count) for part in self._parts)
        return first and second and replace(first, change=first.change + second.change)

    def predict(self) -> Belief:
        first, second = (part.predict() for part in self._parts)
        due = pd.unique(np.concatenate([first.due, second.due]))
        return Belief.of(first.covariance + second.covariance, first.noise_variance, due)

    def observe(self, rows: Indices, readings: Floats, bounds: Bounds | None = None) -> Estimate:
        turn, boxes = self._turn, [bounds and self._cosine_bounds(bounds, lag) for lag in (0, self._turn / 4)]
        parts = zip(self._parts, components(readings, turn), boxes, strict=True)
        x, y = (part.observe(rows[~np.isnan(values)], values[~np.isnan(values)], box) for part, values, box in parts)
        angles = np.arctan2(y.values, x.values)
        across = np.hypot(x.std * np.sin(angles), y.std * np.cos(angles))
        length = np.maximum(np.hypot(x.values, y.values), self._step)
        std = np.clip(self._radius * across / length, self._step, turn / np.sqrt(12))  # at most, any direction alike
        self._signed += self._votes(readings)
        start = -turn / 2 if self._signed > 0 else 0
        values = (angles * self._radius - start) % turn + start
        values[rows] = readings
        return Estimate(values, std, x.converged)

    def _cosine_bounds(self, arcs: Bounds, lag: float) -> Bounds:
        """Of the first part, or with a lag of a quarter turn of the second."""
        known = np.isfinite(arcs.least) & np.isfinite(arcs.most)
        start, end = (np.where(known, bound - lag, 0) / self._radius for bound in arcs)
        ends, length = np.cos([start, end]), end - start
        least = np.where((np.pi - start) % (2 * np.pi) <= length, -1, ends.min(axis=0))
        most = np.where(-start % (2 * np.pi) <= length, 1, ends.max(axis=0))
        return Bounds(np.where(known, self._radius * least, -np.inf), np.where(known, self._radius * most, np.inf))

    def _votes(self, readings: Floats) -> int:
        """Positive where readings run from minus half a turn, as the estimates then do."""
        return int(np.sum(readings < 0)) - int(np.sum(readings > 0.501 * self._turn))


def components(angles: Floats, turn: float) -> tuple[Floats, Floats]:
    """NaN for a number beyond two turns, which no vane gives."""
    radius, angles = turn / (2 * np.pi), np.where(np.abs(angles) < 2 * turn, angles, np.nan)
    return radius * np.cos(angles / radius), radius * np.sin(angles / radius)


class UndecidedTracker(Wrapper):
    """For readings not yet known to be angles. The wind may keep out of the north for weeks, so it keeps looking."""

    def __init__(self, history: Floats, step: float) -> None:
        self._step = step
        unit = find_angles(history)
        self._tracker = AngleTracker(history, step, FULL_TURNS[unit]) if unit else KalmanTracker(history, step)
        self._recent = history[-_RECENT_ROWS:]
        self._latest = np.full((_ROUNDS_A_LOOK, history.shape[1]), np.nan)  # the rows since the last look
        self._rounds = 0

    def observe(self, rows: Indices, readings: Floats, bounds: Bounds | None = None) -> Estimate:
        estimate = self._tracker.observe(rows, readings, bounds)
        self._latest[self._rounds % _ROUNDS_A_LOOK][rows] = readings
        self._rounds += 1
        if self._rounds % _ROUNDS_A_LOOK == 0 and isinstance(self._tracker, KalmanTracker):
            self._recent = np.concatenate([self._recent, self._latest])[-_RECENT_ROWS:]
            self._latest[:] = np.nan
            if (unit := find_angles(self._recent)) and not rows_lacking(self._recent):
                self._tracker = AngleTracker(self._recent, self._step, FULL_TURNS[unit])
        return estimate
