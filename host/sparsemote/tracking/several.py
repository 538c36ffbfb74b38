"""Several quantities behind one `Tracker`, so that one selection serves them all.

Each quantity has a tracker of its own. A policy sees one field, whose covariance is the sum of theirs, each divided by
how much that quantity changes in a round. So no quantity counts for more because of its unit.

Every node is read until each tracker has learned. A quantity whose sensors give nothing would keep that up for ever,
so it is not waited for.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats, Indices
from sparsemote.selection.covariance import weighted_sum
from sparsemote.selection.policies import Belief
from sparsemote.selection.shares import Motion
from sparsemote.tracking.model import Estimate, by_node
from sparsemote.tracking.tracker import Learning, Tracker

_PATIENCE = 24  # rounds in a row that bring readings, but none of some quantity


class Several:
    """Its rows, and the values of its estimates, are each node's quantities in turn."""

    def __init__(self, parts: Sequence[Tracker]) -> None:
        self.parts = [part for part in parts if isinstance(part, Learning)]
        assert len(self.parts) == len(parts)
        self._weights: Floats | None = None  # known once the parts have learned; 0 for one that is not waited for
        self._silent_rounds = np.zeros(len(parts), int)

    def needs_everyone(self) -> bool:
        return any(part.needs_everyone() for part in compress(self.parts, self._silent_rounds < _PATIENCE))

    def motion(self, count: int) -> Motion | None:
        each = [part.motion(count) for part in self.parts]
        if not all(compress(each, self._silent_rounds < _PATIENCE)):
            return None
        self._weights = np.array([1 / motion.change.trace() if motion else 0 for motion in each])
        motions, weights = list(filter(None, each)), self._weights[self._weights > 0]
        return Motion(
            weighted_sum([motion.change for motion in motions], weights),
            float(np.mean([motion.decay for motion in motions])),
            float(weights @ [motion.noise_variance for motion in motions]),
            np.min([motion.patience for motion in motions], axis=0),
        )

    def predict(self) -> Belief:
        if self._weights is None or not self._weights.all():
            self.motion(1)
        beliefs = [part.predict() for part in self.parts]
        noises = np.array([belief.noise_variance for belief in beliefs])
        weights = 1 / noises if self._weights is None else self._weights
        return Belief.of(
            weighted_sum([belief.covariance for belief in beliefs], weights),
            float(weights @ noises),
            pd.unique(np.concatenate([belief.due for belief in beliefs])),
        )

    def observe(self, rows: Indices, readings: Floats, bounds: None = None) -> Estimate:
        """Where nodes watch, each part is `Bands`, and knows its own bounds."""
        nodes, places = np.divmod(rows, len(self.parts))
        if len(rows):
            self._silent_rounds += 1
            self._silent_rounds[places] = 0
        each = [part.observe(nodes[places == at], readings[places == at]) for at, part in enumerate(self.parts)]
        standings = [estimate.standings for estimate in each if estimate.standings is not None]
        return Estimate(
            by_node([estimate.values for estimate in each]),
            by_node([estimate.std for estimate in each]),
            all(estimate.converged for estimate in each),
            by_node(standings) if standings else None,
        )


def as_one(trackers: Sequence[Tracker]) -> Tracker:
    return Several(trackers) if len(trackers) > 1 else trackers[0]


def parts_of(tracker: Tracker) -> Sequence[Tracker]:
    return tracker.parts if isinstance(tracker, Several) else [tracker]
