"""What the sink believes of the signal from round to round."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.selection.policies import Belief
from sparsemote.selection.shares import Motion
from sparsemote.tracking.model import Estimate, Model


class Bounds(NamedTuple):
    """What silence tells of a round's readings: a node an entry, and infinite where it tells nothing."""

    least: Floats
    most: Floats

    def times(self, factor: float) -> "Bounds":
        return Bounds(self.least * factor, self.most * factor)


class Tracker(Protocol):
    """Each round calls `predict` once and then `observe` once."""

    def predict(self) -> Belief: ...

    def observe(self, rows: Indices, readings: Floats) -> Estimate:
        """Take the readings that came, for these rows of the model, and estimate the whole signal."""


@runtime_checkable
class Learning(Tracker, Protocol):
    def observe(self, rows: Indices, readings: Floats, bounds: Bounds | None = None) -> Estimate:
        """Where nodes watch, `bounds` are given in every round."""

    def needs_everyone(self) -> bool:
        """Whether it has seen too few rounds to infer one node from another."""

    def motion(self, count: int) -> Motion | None:
        """How the field moves, for choosing rounds of `count` readings in advance. None until it has learned that."""


class Wrapper:
    """A learning tracker around another, which answers whatever it does not."""

    _tracker: Learning

    def needs_everyone(self) -> bool:
        return self._tracker.needs_everyone()

    def motion(self, count: int) -> Motion | None:
        return self._tracker.motion(count)

    def predict(self) -> Belief:
        return self._tracker.predict()


class Memoryless:
    """Each round on its own, by the solver that the nodes run. Without a history the prior is flat."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self) -> Belief:
        model = self._model
        if model.prior:
            return Belief(model.matrix, model.prior.variances, model.prior.noise_variance)
        return Belief(model.matrix, np.ones(model.matrix.shape[1]), 0.01)

    def observe(self, rows: Indices, readings: Floats) -> Estimate:
        return self._model.estimate(rows, readings)
