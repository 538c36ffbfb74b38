"""Linear models of how a field moves from one round to the next, fitted to a table without gaps."""

from dataclasses import dataclass

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.jit import kernel
from sparsemote.selection.covariance import MOST_IN_FULL, Covariance, divided, independent
from sparsemote.tracking.kalman.cycle import harmonics
from sparsemote.tracking.kalman.spread import FOLDS, LEAST_VARIANCE, USUAL_MODES, covariance, strongest

READING_VARIANCE = LEAST_VARIANCE / 12  # of rounding to a sensor step
_SPAN = 5  # rounds: a random walk's noise is that of changes over so many, in which a sensor's own counts for less
_PENALTIES = np.logspace(-4, 3, 15)  # a row, on regressors of unit variance


@dataclass(frozen=True)
class Recipe:
    """What the next value is regressed on. With no `ridge`, the field is a random walk."""

    ridge: float | None = None  # times the penalty that cross-validates best: on every node, and the field's cycle
    recency: float | None = None  # also on a running mean of earlier rounds, which gives the latest this weight
    settled: bool = False  # in place of all that: one decay to the mean, and the covariance of the values themselves


@dataclass(frozen=True)
class Dynamics:
    """x' = transition @ state + drive @ harmonics + noise. The state is x, then its running mean if there is one.

    In a large field the transition acts on a `view` of each of those two, and `slopes` times a node's own are added.
    """

    transition: Floats | None  # a row a node; None for `decay` times the identity
    recency: float | None
    drive: Floats
    period: float | None
    noise: Covariance
    decay: float = 1
    view: Floats | None = None  # a row for each of the field's strongest modes
    slopes: tuple[float, ...] = ()


@kernel
def running_mean(rows: Floats, recency: float) -> Floats:
    """Of the rows before each one. scipy.signal's `lfilter` would add half a second to every command's start."""
    means = np.empty(rows.shape)
    for row in range(len(rows)):
        for node in range(rows.shape[1]):
            before = means[row - 1, node] if row else rows[0, node]
            means[row, node] = before + recency * (rows[max(row - 1, 0), node] - before)
    return means


def fit(recipe: Recipe, rows: Floats, period: float | None, modes: int = USUAL_MODES) -> Dynamics:
    """Rounds count from the first row. The noise of a large field has so many `modes`."""
    if recipe.ridge is None and not recipe.settled:
        span = max(1, min(_SPAN, len(rows) // 8))
        noise = covariance((rows[span:] - rows[:-span]) / span**0.5, modes)
        return Dynamics(None, None, np.zeros((len(noise), 1)), None, noise)
    centre = rows.mean(axis=0)
    values = np.subtract(rows, centre, order="C")
    scale = np.sqrt(np.einsum("tn,tn->n", values, values) / len(values) + LEAST_VARIANCE)
    if recipe.ridge is None:
        decay = float(np.clip(1 - np.mean((np.diff(values, axis=0) / scale) ** 2) / 2, 0, 0.9999))
        noise = (1 - decay**2) * covariance(values, modes)
        return Dynamics(None, None, (1 - decay) * centre[:, None], None, noise, decay)
    values /= scale
    parts = [values[:-1]] if recipe.recency is None else [values[:-1], running_mean(values, recipe.recency)[:-1]]
    waves = harmonics(np.arange(1.0, len(rows)), period)
    view = strongest(values, USUAL_MODES // 2).T if len(scale) > MOST_IN_FULL else None
    slopes, weights, residuals = _regress(parts, values[1:], waves, view, recipe.ridge)
    slopes, weights = _stable(slopes, weights, view, recipe.recency)
    # Back to sensor steps. The drive is whatever the transition leaves of the harmonics.
    fitting = np.linalg.pinv(waves)
    *cycles, drive = ((fitting @ part).T * scale[:, None] for part in (*parts, values[1:]))
    for cycle in (*cycles, drive):
        cycle[:, 0] += centre
    weights, noise = weights * scale[:, None], covariance(residuals * scale, modes)
    if view is None:
        weights = weights / np.tile(scale, len(parts)) + np.kron(slopes, np.eye(len(scale)))
        return Dynamics(weights, recipe.recency, drive - weights @ np.vstack(cycles), period, noise)
    view = view / scale
    drive -= np.tensordot(slopes, cycles, 1) + weights @ np.concatenate(view @ np.array(cycles))
    return Dynamics(weights, recipe.recency, drive, period, noise, 1, view, tuple(slopes))


def _regress(
    parts: list[Floats], targets: Floats, waves: Floats, view: Floats | None, caution: float
) -> tuple[Floats, Floats, Floats]:
    """On a node's own parts, with slopes that all nodes share, and then on every node's parts or the view of them.

    Returns the slopes, the weights and the held-out residuals. Inside, a running mean is replaced by the lead over it.
    """
    basis = np.linalg.qr(waves)[0]
    inputs = [parts[0], *(parts[0] - means for means in parts[1:])]
    *inputs, left = [part - basis @ (basis.T @ part) for part in (*inputs, targets - parts[0])]
    slopes = _shared_slopes(inputs, left)
    for part, slope in zip(inputs, slopes, strict=True):
        left -= slope * part
    seen = np.hstack(inputs if view is None else [part @ view.T for part in inputs])
    sizes = np.sqrt(np.einsum("tn,tn->n", seen, seen) / len(seen) + 1e-4)
    weights, residuals = _ridge(seen / sizes, left, caution)
    to_parts = np.array([[1.0, 0], [1, -1]])[: len(parts), : len(parts)]
    weights = weights / sizes @ np.kron(to_parts, np.eye(len(sizes) // len(parts)))
    return slopes @ to_parts + to_parts[0], weights, residuals


def _shared_slopes(parts: list[Floats], targets: Floats) -> Floats:
    """They are fitted after whitening, so that they tell of what the nodes do not share."""
    moments = covariance(targets, least=1e-6) if len(targets.T) > MOST_IN_FULL else targets.T @ targets / len(targets)
    moments = 0.9 * moments + independent(0.1 * moments.diagonal() + 1e-7)
    whitened = [divided(part, moments) for part in parts]
    products = np.array([[np.vdot(first, second) for second in (*parts, targets)] for first in whitened])
    return np.asarray(np.linalg.lstsq(products[:, :-1], products[:, -1])[0], np.float64)


def _ridge(inputs: Floats, targets: Floats, caution: float) -> tuple[Floats, Floats]:
    """The weights, a row a target, and the errors on held-out stretches. Neighbouring rows are too alike to test on."""
    rounds, spread = len(inputs), np.einsum("tn,tn->n", targets, targets) + 1e-12
    stretches = list(zip(np.array_split(inputs, FOLDS), np.array_split(targets, FOLDS), strict=True))
    gram, cross, losses, folds = inputs.T @ inputs, inputs.T @ targets, np.zeros(len(_PENALTIES)), []
    for x, y in stretches:
        rest = rounds - len(x)
        x_mean, y_mean = -x.sum(axis=0) / rest, -y.sum(axis=0) / rest  # of the rest, since the whole is centred
        powers, axes = np.linalg.eigh(gram - x.T @ x - rest * np.outer(x_mean, x_mean))
        pull = axes.T @ (cross - x.T @ y - rest * np.outer(x_mean, y_mean))
        x, y = (x - x_mean) @ axes, y - y_mean
        # The squared error is a quadratic in the factors on the axes, so no penalty needs the rows again.
        factors, weighted = 1 / (powers + rounds * _PENALTIES[:, None]), pull / spread
        losses += np.vecdot(factors, factors @ (x.T @ x * (weighted @ pull.T)) - 2 * np.vecdot(x.T @ y, weighted))
        folds.append((x, powers, pull, y))
    penalty = caution * rounds * _PENALTIES[losses.argmin()]
    errors = np.vstack([y - x @ (pull / (powers + penalty)[:, None]) for x, powers, pull, y in folds])
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), cross).T, errors


def _stable(slopes: Floats, weights: Floats, view: Floats | None, recency: float | None) -> tuple[Floats, Floats]:
    """Damped until no mode grows, since a node may go unread for any length of time."""
    memory = np.empty((0, 1)) if recency is None else np.array([[recency, 1 - recency]])
    among = weights if view is None else view @ weights
    identity = np.eye(len(among))
    systems = [(among + np.kron(slopes, identity), np.kron(memory, identity))]
    systems += [] if view is None else [(slopes[None], memory)]  # for what lies outside the view

    def radius(damping: float) -> float:
        return max(float(np.abs(np.linalg.eigvals(np.vstack([damping * top, rest]))).max()) for top, rest in systems)

    damping = 1.0
    while (growth := radius(damping)) > 1 + 1e-6:
        damping /= growth * 1.001
    return damping * slopes, damping * weights
