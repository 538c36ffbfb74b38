"""Several filters follow the field side by side, and each counts for as much as it has lately been right."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.jit import kernel
from sparsemote.selection.covariance import Covariance, Modal, independent, mean_of, scaled, unshared
from sparsemote.tracking.kalman.cycle import harmonics
from sparsemote.tracking.kalman.dynamics import Dynamics, running_mean
from sparsemote.tracking.kalman.filter import Filter
from sparsemote.tracking.kalman.modal import ModalFilter
from sparsemote.tracking.kalman.silence import FAR_BOUNDS, draw_within
from sparsemote.tracking.kalman.spread import LEAST_VARIANCE
from sparsemote.tracking.kalman.trust import Trust

_SETTLED_SHARE = 0.6
_CATCHING_UP = 16  # times the rounds since a typical node was read, for up to as many of those
_SHOCK = 5  # a round's mean standardized square


class Trial(NamedTuple):
    """Each reading against what the past and the other readings foretell."""

    nodes: Indices
    readings: Floats
    roots: list[Floats]  # what each filter needs to take these readings
    found: Floats  # for each filter a row of errors, and a row of their variances
    mixed: Floats  # the errors of the filters together
    variances: Floats
    surprises: Floats  # in deviations
    largest: float  # of the surprises
    shock: float  # their mean square


class Mixture:
    def __init__(self, models: list[Dynamics], filled: Floats, read: Flags, ages: Indices) -> None:
        """`filled` has readings where they were `read`. `ages` are the rounds since each node's last, at its end.

        If most nodes were not read in the last row, as when a sink starts again, the filters begin some rotations back.
        That shows them which of their doubts the nodes share.
        """
        first = len(filled) - min(_CATCHING_UP * int(np.median(ages)), len(filled) // 2, _CATCHING_UP**2)
        self._kind: Any = ModalFilter if isinstance(models[0].noise, Modal) else Filter
        self._filters: list[Filter | ModalFilter] = []
        spread = filled.var(axis=0)
        for model in models:
            means = None if model.recency is None else running_mean(filled[:first], model.recency)[-1]
            variances = 2 * np.minimum(ages * model.noise.diagonal(), spread)  # twice, as gaps are drawn
            self._filters.append(self._kind(model, filled[first - 1], means, variances))
        self.trust = Trust(np.array([np.mean(unshared(model.noise)) for model in models]), len(ages))
        self._weights = self.trust.weights
        self._rng = np.random.default_rng(0)
        self.adopt(models)
        for round_ in range(first, len(filled)):
            self.predict(round_, None, 1.0)
            if len(nodes := np.flatnonzero(read[round_])):
                self.accept(self.trial(nodes, filled[round_, nodes]))

    def adopt(self, models: list[Dynamics]) -> None:
        for member, model in zip(self._filters, models, strict=True):
            member.adopt(model)
        self.decay = min(model.decay for model in models)  # of a departure from the mean, in a round
        self._period = next((model.period for model in models if model.period), None)

    def predict(self, round_: int, forgotten: Floats | None, unit: float) -> Covariance:
        """Move on a round. Returns the covariance that selection goes by, with a sensor step worth `unit`.

        Readings cannot show which filter is right about a node that is never read. So far as a node is `forgotten`,
        from 0 to 1, it is left to the filters that return to a mean, and mostly to the settled one.
        """
        weights, unrest = self.trust.weights, self.trust.unrest
        if forgotten is not None:
            returning = weights * [[member.model.transition is not None] for member in self._filters] + 1e-100
            settled = np.array([[member.model.decay < 1] for member in self._filters])
            fallback = _SETTLED_SHARE * settled + (1 - _SETTLED_SHARE) * returning / returning.sum(axis=0)
            weights = weights + forgotten * (fallback - weights)
        self._weights, waves = weights, harmonics(round_, self._period)
        for member in self._filters:
            member.predict(waves, unrest)
        shares = np.add.reduce(weights, 1) / weights.shape[1]
        mixed: Covariance = self._kind.blend(self._filters, shares, self.trust.interest * unit)
        return mixed

    def change(self) -> Covariance:
        """The covariance of what a round adds to the errors."""
        noises, unrest = [member.model.noise for member in self._filters], self.trust.unrest
        noise = mean_of(noises, self.trust.weights.mean(axis=1))
        return scaled(noise, unrest.shared) + independent(noise.diagonal() * unrest.own)

    def values(self) -> Floats:
        return self.estimate()[0]

    def estimate(self) -> tuple[Floats, Floats]:
        """The values and their variances: the filters' own, as the readings have corrected them, and their discord."""
        states = np.array([(member.values, member.variances) for member in self._filters])
        return _mix(self._weights, states, self.trust.node_variances, self.trust.width)

    def trial(self, nodes: Indices, readings: Floats) -> Trial:
        found = np.empty((len(self._filters), 2, len(nodes)))
        roots = [member.left_out(nodes, readings, found[place]) for place, member in enumerate(self._filters)]
        return Trial(nodes, readings, roots, found, *_judge(self._weights, self.trust.node_variances, nodes, found))

    def accept(self, trial: Trial, alone: bool = True) -> None:
        """Unless the readings come `alone`, `confine` must follow."""
        if alone:
            self.trust.add(trial.nodes, trial.found, trial.mixed, trial.variances)
        if alone and trial.shock > _SHOCK:
            # The jolt came in this round. Put down to the older, smaller doubts, it would make unread nodes overshoot.
            for member in self._filters:
                member.jolt(trial.shock, self.trust.unrest)
            trial = self.trial(trial.nodes, trial.readings)
        for member, root in zip(self._filters, trial.roots, strict=True):
            member.update(trial.nodes, trial.readings, root)

    def confine(self, nodes: Indices, least: Floats, most: Floats, trial: Trial | None) -> None:
        """These nodes kept silent, so their readings lie within bounds. `trial` is of those that were accepted.

        Nodes report because they surprise, so on their own they would make the field seem wilder than it is. A draw
        from within its bounds stands in for each silent one, unless they are so far off that any reading would do.
        """
        states = np.array([(member.values, member.variances) for member in self._filters]).take(nodes, 2)
        values, variances = np.sum(self._weights.take(nodes, 1)[:, None] * states, axis=0)
        variances = np.maximum(variances * self.trust.node_variances[nodes], LEAST_VARIANCE)
        drawn = draw_within(values, variances * self.trust.width**2, least, most, self._rng)
        told = np.minimum(values - least, most - values) ** 2 < FAR_BOUNDS**2 * variances
        states[:, 0] = drawn - states[:, 0]
        parts = [(nodes[told], states.compress(told, 2), (drawn - values)[told], variances[told])]
        parts += [(trial.nodes, trial.found, trial.mixed, trial.variances)] if trial else []
        self.trust.add(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))
        for member in self._filters:
            member.confine(nodes, least, most)


@kernel
def _mix(weights: Floats, states: Floats, node_variances: Floats, width: float) -> tuple[Floats, Floats]:
    filters, nodes = weights.shape
    values, variances = np.empty(nodes), np.empty(nodes)
    for node in range(nodes):
        value = variance = 0.0
        for member in range(filters):
            value += weights[member, node] * states[member, 0, node]
        for member in range(filters):
            apart, own = states[member, 0, node] - value, states[member, 1, node] * node_variances[node]
            variance += weights[member, node] * (own * width * width + apart * apart)
        values[node], variances[node] = value, max(variance, LEAST_VARIANCE)
    return values, variances


@kernel
def _judge(
    weights: Floats, node_variances: Floats, nodes: Indices, found: Floats
) -> tuple[Floats, Floats, Floats, float, float]:
    """The last five fields of a `Trial`."""
    count, largest, shock = len(nodes), 0.0, 0.0
    mixed, variances, surprises = np.empty(count), np.empty(count), np.empty(count)
    for place in range(count):
        node, error, variance = nodes[place], 0.0, 0.0
        for member in range(len(weights)):
            error += weights[member, node] * found[member, 0, place]
            variance += weights[member, node] * found[member, 1, place] * node_variances[node]
        mixed[place], variances[place], surprises[place] = error, variance, abs(error) / math.sqrt(variance)
        largest, shock = max(largest, surprises[place]), shock + error * error / variance / count
    return mixed, variances, surprises, largest, shock
