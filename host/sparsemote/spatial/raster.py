"""The field on a grid of square cells, for a filled map."""

from dataclasses import dataclass

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.spatial.field import FieldMap, can_map
from sparsemote.spatial.kriging import Layout

_CELLS = 1200
_MARGIN = 1.5  # node spacings
_MOST_MARGIN = 0.3  # of the longer side


@dataclass(frozen=True)
class Grid:
    """Lengths are in metres. Cells are counted along each row, and rows from the bottom."""

    left: float
    bottom: float
    cell: float
    columns: int
    rows: int

    @property
    def box(self) -> list[float]:
        """Left, bottom, right and top."""
        return [self.left, self.bottom, self.left + self.cell * self.columns, self.bottom + self.cell * self.rows]

    @property
    def centres(self) -> Floats:
        row, column = np.divmod(np.arange(self.columns * self.rows), self.columns)
        return np.asarray([self.left, self.bottom] + self.cell * (np.column_stack([column, row]) + 0.5))


@dataclass(frozen=True)
class Raster(Grid):
    """All that a page needs to fill the map for any round: a cell is its nodes' values, weighed and kept in range."""

    nodes: Indices  # a row a cell
    weights: Floats
    opacity: Floats
    std: Floats  # in a usual round
    low: float
    high: float
    tamed: list[tuple[int, int, float]]  # a round, a node, and what to weigh in place of its wild value


def grid_over(positions: Floats, layout: Layout) -> Grid:
    least, most = positions.min(axis=0), positions.max(axis=0)
    longer = float(np.max(most - least))
    sides = most - least + 2 * np.clip(_MARGIN * layout.spacing_m, longer / 25, _MOST_MARGIN * longer)
    cell = float(np.sqrt(sides.prod() / _CELLS))
    counts = np.ceil(sides / cell).astype(int)
    left, bottom = ((least + most - counts * cell) / 2).tolist()
    return Grid(left, bottom, cell, int(counts[0]), int(counts[1]))


def raster(positions: Floats, estimates: Floats, turn: float | None = None) -> Raster | None:
    """`estimates` has a row a round and a column a node. None if they make no map."""
    if not can_map(positions, estimates):
        return None
    known = np.flatnonzero(~np.isnan(estimates).all(axis=0))
    values = estimates[:, known]
    field = FieldMap(positions[known], values, turn)
    grid = grid_over(positions, field.layout)
    cells, tamed = field.at(grid.centres), field.tamed(values)
    changed = np.argwhere((tamed != values) & ~np.isnan(values)).tolist()
    return Raster(
        **vars(grid),
        nodes=known[cells.nodes],
        weights=cells.weights,
        opacity=field.opacity(cells),
        std=field.usual_std(cells),
        low=field.low,
        high=field.high,
        tamed=[(round_, int(known[node]), float(tamed[round_, node])) for round_, node in changed],
    )
