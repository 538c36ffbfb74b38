"""How much two places differ, by how far apart they are, and how that is chosen by leaving nodes out."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from sparsemote.arrays import Floats

_POWERS = (0.5, 1.0, 1.5)
_NUGGETS = (0.05, 0.5, 3.0)
_BEARINGS = 6
# A field may vary 2 or 5 times as fast across some bearing as along it. Half of the prior says that it does not.
_SKEWS = (0j, *(np.log(ratio) * np.exp(2j * np.pi * turn / _BEARINGS) for ratio in (2, 5) for turn in range(_BEARINGS)))
_EVIDENCE = 1.5  # a node: its level and its movements each say something of the shape


@dataclass(frozen=True)
class Variogram:
    """Half the mean squared difference of two places: `nugget + distance ** power`, up to a factor.

    Distances are in node spacings. A power law has no range to fit, which a few dozen nodes could not tell.
    """

    power: float = 1.0
    nugget: float = 0.5  # what a site shares with no other
    skew: complex = 0j  # its length is the log of the anisotropy, and its angle twice that of the slowest change

    def between(self, first: Floats, second: Floats) -> Floats:
        """Without the nugget."""
        angle, stretch = np.angle(self.skew) / 2, np.exp(abs(self.skew) / 2)
        axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [1 / stretch, stretch]
        return np.asarray(cdist(first @ axes, second @ axes) ** self.power)


def kriging_system(semivariances: Floats, nuggets: Floats) -> Floats:
    """Of ordinary kriging, in which weights sum to 1. Leading axes are a batch."""
    size = semivariances.shape[-1]
    system = np.ones((*semivariances.shape[:-2], size + 1, size + 1))
    system[..., :size, :size] = -semivariances
    system[..., np.arange(size), np.arange(size)] += nuggets
    system[..., size, size] = 0
    return system


def choose(positions: Floats, rows: Floats) -> Variogram:
    """The mean of the candidates, each weighed by how well it tells every node from the others.

    With few nodes no candidate stands out, and the mean is a plain one. A node's error when it is left out is its row
    of the system's inverse times the values, over that row's diagonal (Dubrule, 1983), so one inverse serves them all.
    """
    nodes, departures = len(positions), rows - rows.mean(axis=1, keepdims=True)
    moments = departures.T @ departures
    if nodes < 4 or not moments.any():
        return Variogram()
    moments /= np.trace(moments)
    shapes = list(product(_SKEWS, _POWERS))
    semivariances = np.array([Variogram(power, 0, skew).between(positions, positions) for skew, power in shapes])
    candidates, errors = [], []
    for nugget in _NUGGETS:
        inverses = np.linalg.inv(kriging_system(semivariances, np.full(nodes, nugget)))[:, :nodes, :nodes]
        squares = np.sum(inverses @ moments * inverses, axis=2) / np.diagonal(inverses, axis1=1, axis2=2) ** 2
        errors += list(squares.mean(axis=1))
        candidates += [(power, np.log(nugget), skew) for skew, power in shapes]
    prior = np.array([1 if skew else len(_SKEWS) - 1 for _, _, skew in candidates])
    chances = prior * (min(errors) / np.array(errors)) ** (_EVIDENCE * nodes / 2)
    power, log_nugget, skew = np.average(candidates, axis=0, weights=chances)
    return Variogram(float(power.real), float(np.exp(log_nugget.real)), complex(skew))
