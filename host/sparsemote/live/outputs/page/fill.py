"""The field between the nodes in the latest round."""

from typing import Any

import numpy as np

from sparsemote.arrays import Floats
from sparsemote.live.archive import Archive
from sparsemote.live.fleet import Fleet
from sparsemote.report.page import packed
from sparsemote.scenario.schema import FULL_TURNS
from sparsemote.spatial.field import FieldMap, can_map
from sparsemote.spatial.raster import grid_over
from sparsemote.tracking.angles import find_angles

_RECENT_ROUNDS = 2000  # that the map learns from
_SAMPLED = 96  # of those
_RELEARNED = 144  # after this many rounds, or sooner while there are few
_FAINTEST = 0.25  # of its opacity, for a cell whose nodes have long been silent


def true_positions(fleet: Fleet) -> Floats | None:
    """A layout that was drawn at random is true only of an emulated field that was made for it."""
    network = fleet.deployment.network
    made_for_it = fleet.emulated and fleet.scenario.signal.kind == "synthetic"
    return network.positions if made_for_it else network.given_positions


class _Learned:
    def __init__(self, positions: Floats, rows: Floats, turn: float | None) -> None:
        self.nodes = np.flatnonzero(~np.isnan(rows).all(axis=0))
        self.field = FieldMap(positions[self.nodes], rows[:, self.nodes], turn)
        self.grid = grid_over(positions, self.field.layout)
        self.cells = self.field.at(self.grid.centres)
        self.opacity = self.field.opacity(self.cells)


class Fills:
    """It learns from the sink's own estimates. A quantity goes by its place in a report."""

    def __init__(self, fleet: Fleet, archive: Archive) -> None:
        self._fleet, self._archive, self._positions = fleet, archive, true_positions(fleet)
        self._learned: list[_Learned | None] = [None] * len(fleet.quantities)
        self._learned_at = 0

    def of(self, place: int, values: Floats, std: Floats) -> dict[str, Any] | None:
        """As `nodeMap` of map.js takes it."""
        count = self._archive.count
        if self._positions is not None and count - self._learned_at > min(_RELEARNED, self._learned_at // 4):
            self._learn(self._positions, count)
        if not (learned := self._learned[place]):
            return None
        grid, nodes = learned.grid, learned.nodes
        [cells], [bars] = learned.field.estimate(learned.cells, values[None, nodes], std[None, nodes])
        with np.errstate(divide="ignore", invalid="ignore"):
            sure = np.nan_to_num(2 * np.median(bars[learned.opacity >= learned.opacity.max() / 2]) / bars, nan=1)
        return {
            "values": packed(cells),
            "trust": packed(learned.opacity * sure.clip(_FAINTEST, 1)),
            "columns": grid.columns,
            "box": grid.box,
        }

    def _learn(self, positions: Floats, count: int) -> None:
        parts = self._fleet.deployment.model.quantities
        ages = np.random.default_rng(0).permutation(min(count, _RECENT_ROUNDS))[:_SAMPLED]
        rounds = [
            each
            for age in np.union1d(ages, [0])[::-1].tolist()
            for each in self._archive.rounds(count - age - 1, count - age)
        ]
        table = np.array([round_.estimates[: len(positions) * len(parts)] for round_ in rounds], float)
        for place, part in enumerate(parts):
            rows = table[:, place :: len(parts)]
            turn = FULL_TURNS.get(part.domain or find_angles(rows))
            self._learned[place] = _Learned(positions, rows, turn) if can_map(positions, rows) else None
        self._learned_at = count
