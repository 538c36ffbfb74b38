"""The limits of a quantity, such as no rain or saturated air, where the readings show that it has any.

That no reading has yet passed a value is no such evidence: weeks above zero say nothing against a frost.
"""

import numpy as np

from sparsemote.arrays import Floats

_STRAY = 0.002  # the share of readings that may lie beyond a limit, so that one bad cell does not hide it
_PILE = 0.01  # the least share of readings at a limit
_SKEW = 3  # readings reach this many times as far above their median as zero lies below it


def find_bounds(rows: Floats) -> tuple[float, float]:
    """The least and the most, each infinite unless readings pile up against it or are squeezed against zero."""
    readings = np.sort(rows[~np.isnan(rows)])
    if not len(readings):
        return -np.inf, np.inf
    low, middle, large, high = readings[
        np.rint(np.multiply([_STRAY, 0.5, 0.99, 1 - _STRAY], len(readings) - 1)).astype(int)
    ]
    pile = max(_PILE * len(readings), len(readings) / (1 + np.count_nonzero(np.diff(readings))), 3)
    floor = low if np.sum(readings == low) > pile else -np.inf
    # Some sensors give a little less than zero for nothing, or for a trace.
    if np.isinf(floor) and large - middle >= _SKEW * (middle - min(low, 0)) and low >= -large / 20:
        floor = min(low, 0)
    return float(floor), float(high if np.sum(readings == high) > pile else np.inf)
