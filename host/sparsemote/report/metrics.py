"""How wrong an estimate is. NaN marks a value that is not scored, and a figure with nothing to score is NaN."""

import numpy as np
from numpy.typing import ArrayLike

from sparsemote.arrays import Floats
from sparsemote.tracking.model import DEVIATIONS_95


def misses(estimates: ArrayLike, truth: ArrayLike, turn: float | None = None) -> Floats:
    """Estimate less truth. Between angles, whose full `turn` is given, it is taken the short way round."""
    errors = np.asarray(estimates) - np.asarray(truth)
    return np.asarray((errors + turn / 2) % turn - turn / 2 if turn else errors)


def unread_errors(estimates: ArrayLike, truth: ArrayLike, selected: ArrayLike, turn: float | None = None) -> Floats:
    """NaN where a node was read, or has no reading to compare with."""
    return np.where(selected, np.nan, misses(estimates, truth, turn))


def rmse(errors: ArrayLike) -> float:
    known = np.asarray(errors)[~np.isnan(np.asarray(errors))]
    return float(np.sqrt(np.mean(known**2))) if len(known) else np.nan


def worst(errors: ArrayLike) -> float:
    return float(np.fmax.reduce(np.abs(errors), axis=None, initial=np.nan))


def coverage_95(errors: Floats, std: Floats) -> float:
    """The share of the errors that lie within their 95% error bars."""
    scored = ~np.isnan(errors)
    if np.isnan(std[scored]).all():
        return np.nan
    return float(np.mean(np.abs(errors[scored]) <= DEVIATIONS_95 * std[scored]))


def relative_error(estimates: Floats, truth: Floats, turn: float | None = None) -> Floats:
    """Eq. 54 of the consensus paper, along the last axis, over the samples whose truth is known."""
    errors = misses(estimates, truth, turn)
    gaps, sizes = (np.linalg.norm(np.where(np.isnan(truth), 0, rows), axis=-1) for rows in (errors, truth))
    return np.asarray(gaps / np.where(sizes > 0, sizes, np.nan))
