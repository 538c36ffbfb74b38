"""A field's cycle, such as the day's. It is found in the readings, so the tracker needs no clock."""

from functools import lru_cache

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.selection.covariance import MOST_IN_FULL

_HARMONICS = 3
_LEAST_CYCLES = 2.5
_PROMINENCE = 10  # of the peak, over the power around it
_FINENESS = 32


def harmonics(rounds: Floats | float, period: float | None) -> Floats:
    """A row for each round: 1, then the cosines and the sines."""
    rates, lags = _waves(period)
    return np.asarray(np.cos(np.multiply.outer(rounds, rates) - lags))


@lru_cache
def _waves(period: float | None) -> tuple[Floats, Floats]:
    rates = np.arange(1, min(_HARMONICS, int(period / 2.1)) + 1) * (2 * np.pi / period) if period else np.empty(0)
    return np.concatenate([[0], rates, rates]), np.repeat([0, np.pi / 2], [1 + len(rates), len(rates)])


def find_period(rows: Floats) -> float | None:
    """In rounds: the strongest line in the spectrum of the changes, if it stands out."""
    changes = np.diff(rows[:, :: 1 + rows.shape[1] // MOST_IN_FULL].T)
    changes -= changes.mean(axis=1, keepdims=True)
    length = changes.shape[1]
    size = 1 << length.bit_length()  # a transform of another length can take ten times as long
    # The spectrum summed over nodes is that of their summed autocorrelation, which is cheap to interpolate.
    spectra = np.fft.rfft(changes, 2 * size)
    lagged = np.fft.irfft(1 / (np.vecdot(changes, changes) / length + 1e-18) @ (spectra.real**2 + spectra.imag**2))
    power = 2 * np.fft.rfft(lagged[:length], _FINENESS * size).real - lagged[0]
    cycles = np.arange(len(power)) * (length / (_FINENESS * size))
    coarse = np.interp(np.arange(length // 2 + 1), cycles, power)
    places = np.unique(np.geomspace(1, len(coarse), _FINENESS).astype(int)).tolist()
    near = [np.sort(coarse[max(1, k - max(8, k // 4)) : k + max(8, k // 4)]) for k in places]
    around = [(part[len(part) // 2] + part[(len(part) - 1) // 2]) / 2 for part in near]
    lines = power > _PROMINENCE * np.interp(cycles, places, around) + 1e-9
    lines[1:-1] &= (power[1:-1] >= power[:-2]) & (power[1:-1] >= power[2:])
    lines &= (cycles >= _LEAST_CYCLES) & (cycles <= length / 3)
    # Taking changes favours the overtones. Dividing by the frequency gives the fundamental its due.
    return float(length / cycles[lines][np.argmax(power[lines] / cycles[lines])]) if lines.any() else None
