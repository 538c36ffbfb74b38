"""A node that has a position and no history starts from what the map gives for its place."""

from collections import deque
from dataclasses import replace

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.scenario.schema import FULL_TURNS, Domain
from sparsemote.spatial.field import FieldMap, can_map
from sparsemote.spatial.kriging import Stencil
from sparsemote.tracking.angles import find_angles
from sparsemote.tracking.kalman.screen import markers
from sparsemote.tracking.model import Estimate
from sparsemote.tracking.tracker import Bounds, Learning, Wrapper

_RECENT_ROWS = 500
_GROWTH = 1.25  # of the nodes that have been read, or of the rows, that calls for a new map


class Newcomers(Wrapper):
    """A tracker whose estimate of such a node is the map's, until the node's first reading."""

    def __init__(self, tracker: Learning, positions: Floats, history: Floats, domain: Domain | None) -> None:
        self._tracker, self._positions, self._domain = tracker, positions, domain
        self._new = np.asarray(np.isnan(history).all(axis=0))
        self._rows = deque(history[-_RECENT_ROWS:], _RECENT_ROWS)  # the history, and then the estimates
        self._rounds = len(self._rows)
        self._learned = 0, 0  # from how many nodes and rounds
        self._map: tuple[FieldMap, Indices, Stencil] | None = None  # with its nodes, and every node's place
        self._learn()

    def observe(self, rows: Indices, readings: Floats, bounds: Bounds | None = None) -> Estimate:
        estimate, new = self._tracker.observe(rows, readings, bounds), self._new
        new[rows] = False
        if not new.any():
            self._rows.clear()
            return estimate
        self._rows.append(np.where(new, np.nan, estimate.values))
        self._rounds += 1
        self._learn()
        if not self._map:
            return estimate
        field, nodes, places = self._map
        values, std = field.estimate(places, estimate.values[None, nodes], estimate.std[None, nodes])
        return replace(
            estimate, values=np.where(new, values[0], estimate.values), std=np.where(new, std[0], estimate.std)
        )

    def _learn(self) -> None:
        nodes, (had_nodes, had_rounds) = np.flatnonzero(~self._new), self._learned
        if not len(nodes) or (len(nodes) < _GROWTH * had_nodes and self._rounds < _GROWTH * had_rounds):
            return
        rows, positions = np.array(self._rows)[:, nodes], self._positions[nodes]
        rows[markers(rows)] = np.nan
        if can_map(positions, rows):
            field = FieldMap(positions, rows, FULL_TURNS.get(self._domain or find_angles(rows)))
            self._map, self._learned = (field, nodes, field.at(self._positions)), (len(nodes), self._rounds)
