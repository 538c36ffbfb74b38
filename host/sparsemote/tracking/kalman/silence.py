"""Silence as a measurement: a normal belief is cut to the bounds, and replaced by the normal of the same moments.

That is done a node at a time, as in assumed density filtering.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from sparsemote.arrays import Floats, Indices
from sparsemote.jit import kernel

FAR_BOUNDS = 3.0  # deviations. Bounds further off are put down to the node alone, so that it does not drag the others.
_IDLE = 1 - 1e-3  # of a variance: bounds that leave this much of it are passed over


@kernel
def _cut(variance: float, least: float, most: float) -> tuple[float, float, float]:
    """Of a normal about 0: the variance that it must have had, its new mean in deviations, and the share left."""
    variance = max(variance, (max(least, -most, 0.0) / FAR_BOUNDS) ** 2, 1e-6)
    low, high = max(least / math.sqrt(variance), -9.0), min(most / math.sqrt(variance), 9.0)
    if high - low < 1e-3:  # the formulas below would cancel
        return variance, (low + high) / 2, max((high - low) ** 2 / 12, 1e-9)
    mass = (math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2))) * math.sqrt(math.pi / 2)
    at_low, at_high = math.exp(-low * low / 2), math.exp(-high * high / 2)
    shift = (at_low - at_high) / mass
    return variance, shift, max(1 + (low * at_low - high * at_high) / mass - shift * shift, 1e-9)


@kernel
def confine(mean: Floats, covariance: Floats, nodes: Indices, least: Floats, most: Floats) -> None:
    """In place."""
    size = len(mean)
    column = np.empty(size)
    for place in range(len(nodes)):
        node = nodes[place]
        variance, shift, left = _cut(covariance[node, node], least[place] - mean[node], most[place] - mean[node])
        covariance[node, node] = variance
        if left < _IDLE:
            for row in range(size):
                column[row] = covariance[node, row] / math.sqrt(variance)
            for row in range(size):
                mean[row] += shift * column[row]
                taken = (1 - left) * column[row]
                for other in range(size):
                    covariance[row, other] -= taken * column[other]


@kernel
def as_readings(modes: Floats, own: Floats, least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """The readings, and the variances of their noise, that tell as much as the bounds do of errors of a `Modal` form.

    `own` is raised in place where the bounds are far off.
    """
    nodes, count = modes.shape
    readings, noises = np.empty(nodes), np.empty(nodes)
    strengths, column, covariance = np.zeros(count), np.empty(count), np.eye(count)
    for node in range(nodes):
        mean, before = 0.0, own[node]
        for i in range(count):
            total = 0.0
            for j in range(count):
                total += covariance[i, j] * modes[node, j]
            column[i], mean, before = total, mean + strengths[i] * modes[node, i], before + total * modes[node, i]
        variance, shift, left = _cut(before, least[node] - mean, most[node] - mean)
        own[node] += variance - before
        readings[node], noises[node] = 0.0, math.inf
        if left < _IDLE:
            readings[node], noises[node] = mean + shift * math.sqrt(variance) / (1 - left), variance * left / (1 - left)
            for i in range(count):
                strengths[i] += shift * column[i] / math.sqrt(variance)
                taken = (1 - left) * column[i] / variance
                for j in range(count):
                    covariance[i, j] -= taken * column[j]
    return readings, noises


def draw_within(means: Floats, variances: Floats, least: Floats, most: Floats, rng: np.random.Generator) -> Floats:
    deviations = np.sqrt(variances)
    low, high = ndtr((least - means) / deviations), ndtr((most - means) / deviations)
    shares = low + np.maximum(high - low, 0) * rng.random(len(means))
    drawn = means + deviations * ndtri(np.minimum(np.maximum(shares, 1e-12), 1 - 1e-12))
    return np.asarray(np.minimum(np.maximum(drawn, least), most))
