"""Stretches at either end of a logger's series that look like time on deck, before or after its deployment."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

LEAST_ROWS = 3  # Fewer odd readings are a glitch, not a stretch.
DEPLOYED_ROWS = 30  # Fewer readings do not show what is usual for a node.
STEP_RATIO = 5  # Going in or out is a step this many times the deployed series' 99th percentile step.
ODD_SHARE = 0.8  # This share of a stretch lies well outside the deployed series' range.
CANDIDATES = 8  # the largest steps tried as the moment of deployment


@dataclass(frozen=True)
class Stretch:
    node: str
    first: pd.Timestamp | float
    last: pd.Timestamp | float
    rows: int
    side: Literal["start", "end"]


def odd_ends(readings: pd.DataFrame) -> list[Stretch]:
    """Runs of readings unlike the rest of their node's, and parted from the rest by an abrupt step."""
    found = []
    for node, column in zip(readings.columns, readings.to_numpy().T, strict=True):
        places = np.flatnonzero(~np.isnan(column))
        values, times = column[places], readings.index
        if rows := _odd_head(values):
            found.append(Stretch(str(node), times[places[0]], times[places[rows - 1]], rows, "start"))
        if rows := _odd_head(values[::-1]):
            found.append(Stretch(str(node), times[places[-rows]], times[places[-1]], rows, "end"))
    return found


def _odd_head(values: NDArray[np.float64]) -> int:
    """How many of the first values look like time on deck. The middle of the series is taken as deployed."""
    third = len(values) // 3
    if third < DEPLOYED_ROWS // 2:
        return 0
    steps = np.abs(values[1:] - values[:-1])
    moves = np.sort(steps[third:-third][steps[third:-third] > 0])  # A coarse sensor mostly repeats itself.
    usual_step = np.interp(0.99 * (len(moves) - 1), np.arange(len(moves)), moves) if moves.size else 0
    if steps[:third].max() <= STEP_RATIO * usual_step:
        return 0
    low, high = np.quantile(values[third:-third], [0.01, 0.99])
    odd = np.abs(values - (low + high) / 2) > high - low
    for rows in sorted(np.argsort(steps[:third])[-CANDIDATES:] + 1, reverse=True):
        abrupt = steps[rows - 1] > STEP_RATIO * usual_step
        if rows >= LEAST_ROWS and abrupt and odd[:rows].mean() >= ODD_SHARE and odd[rows - 1]:
            return int(rows)
    return 0
