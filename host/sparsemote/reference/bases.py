"""Orthonormal bases, a row for each node, and a prior learned from past readings."""

from dataclasses import dataclass

import numpy as np

from sparsemote.arrays import Floats

_NOISE_SHARE = 0.01  # of the mean variance: what a reading is taken to hold beyond any mode, until that is measured
_FOLDS = 3
_LEAST_ROWS = 30  # of a history that is long enough to measure it
_TRIED_SHARES = np.logspace(-6, 0, 121)
_LEAST_RIDGE = 4e-3  # with less, a mode that the readings leave open breaks the bounds of the node's factor
_REFILLS = 5


@dataclass(frozen=True)
class Prior:
    mean: Floats  # a node
    basis: Floats
    variances: Floats  # a column of the basis
    noise_variance: float


def dct_basis(size: int) -> Floats:
    from scipy.fft import idct  # here, so that a command which needs no such basis starts without it

    return _exact_zeros(idct(np.eye(size), axis=0, norm="ortho"))


def fourier_basis(size: int) -> Floats:
    """The constant, then a cosine and a sine for each frequency, lowest first."""
    column = np.arange(size)
    angles = 2 * np.pi * np.outer(column, (column + 1) // 2) / size
    waves = _exact_zeros(np.where((column % 2 == 0) & (column > 0), np.sin(angles), np.cos(angles)))
    return np.asarray(waves / np.linalg.norm(waves, axis=0))


def _exact_zeros(basis: Floats) -> Floats:
    """A solver that scales each column to norm 1 over the rows read would blow up what should have been 0."""
    return np.where(np.abs(basis) < 1e-10, 0.0, basis)


def learn_prior(history: Floats, modes: int, least_variance: float, basis: Floats | None = None) -> Prior:
    """The mean and the strongest modes of the history's rows: principal components, or columns of a given basis.

    A gap (NaN) is filled from the modes of the rest of its row, a few times over. Each node needs one reading at least.
    """
    gaps = np.isnan(history)
    mean = np.nanmean(history, axis=0)
    centred = np.where(gaps, 0.0, history - mean)
    for _ in range(_REFILLS if gaps.any() else 0):
        columns, variances, noise_variance = _strongest(centred, modes, least_variance, basis)
        shrunk = centred @ columns * (variances / (variances + noise_variance))
        centred = np.where(gaps, shrunk @ columns.T, centred)
        shift = centred.mean(axis=0)
        mean, centred = mean + shift, centred - shift
    columns, variances, noise_variance = _strongest(centred, modes, least_variance, basis)
    if len(centred) >= _LEAST_ROWS and centred.any():
        # n readings leave the mode after the n strongest open, and see n / nodes of it.
        open_variance = float((variances * np.arange(len(variances))).max()) / len(mean)
        noise_variance = max(_held_out_noise(centred, modes, basis), _LEAST_RIDGE * open_variance, least_variance)
    return Prior(mean, columns, variances, noise_variance)


def _held_out_noise(centred: Floats, modes: int, basis: Floats | None) -> float:
    """The noise variance under which each stretch of the history is likeliest, given the modes of the rest.

    Modes fit their own rows too well. A stretch that they have not seen also shows how far the field drifts.
    """
    tried, costs = _TRIED_SHARES * np.square(centred).mean(), np.zeros(len(_TRIED_SHARES))
    for stretch in np.array_split(np.arange(len(centred)), _FOLDS):
        rest = np.delete(centred, stretch, axis=0)
        unseen = centred[stretch] - rest.mean(axis=0)
        columns, variances, _ = _strongest(rest - rest.mean(axis=0), modes, 0.0, basis)
        parts = unseen @ columns
        spreads, beyond = variances + tried[:, None], np.square(unseen - parts @ columns.T).sum() / len(unseen)
        costs += (np.log(spreads) + np.square(parts).mean(axis=0) / spreads).sum(axis=1)
        costs += (len(columns) - len(variances)) * np.log(tried) + beyond / tried
    return float(tried[costs.argmin()])


def _strongest(centred: Floats, modes: int, least: float, basis: Floats | None) -> tuple[Floats, Floats, float]:
    covariance = centred.T @ centred / max(1, len(centred) - 1)
    if basis is None:
        variances, basis = np.linalg.eigh(covariance)
    else:
        variances = np.einsum("ij,ij->j", basis, covariance @ basis)
    kept = np.argsort(-variances, kind="stable")[:modes]
    total = float(covariance.trace())
    noise_variance = max((_NOISE_SHARE * total + total - float(variances[kept].sum())) / len(covariance), least)
    return basis[:, kept], np.maximum(variances[kept], 1e-3 * noise_variance), noise_variance
