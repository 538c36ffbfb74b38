"""The weights that tell a place from the nodes round it. They depend on positions alone, so every round shares them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from sparsemote.arrays import Floats, Indices
from sparsemote.spatial.variogram import Variogram, kriging_system

NEIGHBOURS = 16
_PLAIN_SHARE = 0.25  # of inverse-distance weights. It costs a few percent where the variogram is right.
_FEW = 4  # nodes tell too little of a variogram to use it at all
_BESIDE = 0.15  # of the usual distance to the nearest node: within this, a place shares that node's own site
_BATCH = 1024  # places


@dataclass(frozen=True)
class Stencil:
    """A row a place."""

    nodes: Indices  # its nearest, in order
    weights: Floats  # for those; they sum to 1
    variance: Floats  # of its error, in the variogram's unit
    beside: Floats  # 1 at the nearest node, and 0 outside that node's own site
    all_nodes: int

    @cached_property
    def matrix(self) -> csr_array:
        """[place, node]"""
        starts = np.arange(len(self.nodes) + 1) * self.nodes.shape[1]
        return csr_array(
            (self.weights.ravel(), self.nodes.ravel(), starts), (len(self.nodes), self.all_nodes), copy=True
        )

    def weigh(self, rows: Floats) -> Floats:
        """From a column a node to a column a place."""
        return np.asarray(self.matrix @ rows.T).T


class Layout:
    """Nodes that stand at two places at least. Inside, lengths are in node spacings."""

    def __init__(self, positions: Floats) -> None:
        sites = np.unique(positions, axis=0)
        apart_m = np.asarray(KDTree(sites).query(sites, min(3, len(sites)))[0])
        self.spacing_m = float(np.median(apart_m[:, -1]))  # by the second nearest, since nodes may stand in pairs
        self._centre = sites.mean(axis=0)
        self._beside = _BESIDE * np.median(apart_m[:, 1]) / self.spacing_m
        self.positions = self._scaled(positions)
        self.same_site = cdist(self.positions, self.positions) < _BESIDE  # [node, node]
        self._tree = KDTree(self.positions)

    def at(self, places: Floats, variogram: Variogram, nuggets: Floats) -> Stencil:
        """`places` are in metres, and `nuggets` are the nodes' own."""
        places = self._scaled(places)
        distances, nodes = self._nearest(places, NEIGHBOURS)
        beside = np.maximum(1 - (distances[:, 0] / self._beside) ** 2, 0) ** 2
        return self._stencil(places, distances, nodes, beside, variogram, nuggets)

    def left_out(self, variogram: Variogram, nuggets: Floats) -> Stencil:
        """Each node's place, from the nodes at other sites. One on the same post would make any place look easy."""
        mates = np.sum(self.same_site, axis=1)
        distances, nodes = self._nearest(self.positions, NEIGHBOURS + mates.max())
        others = mates[:, None] + np.arange(nodes.shape[1] - mates.max())
        distances, nodes = np.take_along_axis(distances, others, axis=1), np.take_along_axis(nodes, others, axis=1)
        return self._stencil(self.positions, distances, nodes, np.zeros(len(nodes)), variogram, nuggets)

    def _scaled(self, places: Floats) -> Floats:
        return np.asarray((places - self._centre) / self.spacing_m)

    def _nearest(self, places: Floats, count: int) -> tuple[Floats, Indices]:
        distances, nodes = self._tree.query(places, min(count, len(self.positions)))
        return np.asarray(distances), np.asarray(nodes)

    def _stencil(
        self, places: Floats, distances: Floats, nodes: Indices, beside: Floats, variogram: Variogram, nuggets: Floats
    ) -> Stencil:
        plain = inverse_distance(distances)
        # Where the nearest node is hardly nearer than the rest, kriging would carry a trend on without end.
        remote = (distances[:, 0] / np.maximum(distances[:, -1], 1e-9)) ** 4
        kriged_share = (1 - max(_PLAIN_SHARE, min(_FEW / len(self.positions), 1))) * (1 - remote) * (1 - beside)
        among = variogram.between(self.positions, self.positions)
        weights, variance = np.empty_like(plain), np.empty(len(places))
        for start in range(0, len(places), _BATCH):
            part = slice(start, start + _BATCH)
            near = nodes[part]
            system = kriging_system(among[near[:, :, None], near[:, None, :]], nuggets[near])
            reach = np.take_along_axis(variogram.between(places[part], self.positions), near, axis=1)
            kriged = np.linalg.solve(system, np.column_stack([-reach, np.ones(len(near))])[..., None])[:, :-1, 0]
            mixed = weights[part] = plain[part] + kriged_share[part, None] * (kriged - plain[part])
            spread = np.einsum("pi,pij,pj->p", mixed, system[:, :-1, :-1], mixed)
            variance[part] = variogram.nugget + 2 * np.sum(mixed * reach, axis=1) + spread
        beside = beside * np.maximum(2 * plain[:, 0] - 1, 0)  # at two nodes' common place, it is neither
        return Stencil(nodes, weights, variance * (1 - beside**2), beside, len(self.positions))


def inverse_distance(distances: Floats, power: float = 2) -> Floats:
    """Weights that sum to 1 along the last axis. A node at no distance takes them all."""
    weights = np.maximum(distances, 1e-12) ** -power
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
