"""The field at any place, with an error bar, from a round's values at the nodes.

A place is a weighted sum of its nearest nodes: ordinary kriging, drawn a little towards inverse distance. All else
comes from leaving each node out in turn and telling it from the others. Those errors choose the variogram. A node that
they show to be unlike its neighbours gets less weight. They set the bars' width: overall, near each node, and in each
round, since a field is rougher at noon than at night. And a value that is far beyond them is tamed: it counts in full
at its own node, but elsewhere only up to a limit, and the rest of it widens the bars.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from sparsemote.arrays import Floats
from sparsemote.spatial.kriging import Layout, Stencil
from sparsemote.spatial.variogram import Variogram, choose

_MOST_ROWS = 256  # to learn from
_MOST_CHOOSING = 64  # nodes, for the variogram, whose choice costs their cube
_WILD = 4  # standard deviations
_MOST_TAMINGS = 12  # of one round
_STAND_INS = 5  # the nearest nodes, whose median stands in for a wild value
_GONE = 3.5  # times as far from the nodes as they are from each other, where the map has faded out
_OWN_SHARE = 0.3  # of a node's excess error, that is taken for its own nugget
_LOCAL_SHARE = 0.7  # of a place's variance, that follows the errors of the nodes round it
_ROUND_SHARE = 0.75  # of a round's variance, that follows that round's errors


def can_map(positions: Floats, rows: Floats) -> bool:
    """Whether nodes at two places at least had values in one round."""
    known = ~np.isnan(rows)
    return len(np.unique(positions[known[known.sum(axis=1) > 1].any(axis=0)], axis=0)) > 1


class FieldMap:
    """Tables have a row a round and a column a node, with NaN where a node has no value."""

    def __init__(self, positions: Floats, rows: Floats, turn: float | None = None) -> None:
        """Learn from `rows`, of which `can_map` holds. With a full `turn`, the values are directions."""
        self.turn, self.layout = turn, Layout(positions)
        self.low, self.high = float(np.nanmin(rows)), float(np.nanmax(rows))
        self._signed = bool(turn and np.sum(rows < 0) > np.sum(rows > 0.501 * turn))
        rows = rows[np.sum(~np.isnan(rows), axis=1) > 1]
        rows = self._parts(rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]])  # a stride might alias
        known, nodes = ~np.isnan(rows), len(positions)
        self._levels = _levels(rows)
        self._local, self._least_spread = np.ones(nodes), 0.0

        self._adopt(Variogram(), np.full(nodes, Variogram().nugget))
        rows = self._filled(rows)
        stand_ins = np.median(rows[:, self.left_out.nodes[:, :_STAND_INS]], axis=2)
        sizes = np.abs(rows - stand_ins) / np.sqrt(self.left_out.variance)
        seldom = np.median(sizes.max(axis=0))  # most nodes have gone this far, as gauges do in a shower
        self._least_spread = float(max(np.median(self._spreads(sizes)), seldom / _WILD))
        rows = self._tamed(rows)
        heard = np.flatnonzero(known.any(axis=0))
        sites = heard[np.unique(self.layout.same_site[np.ix_(heard, heard)].argmax(axis=1))]  # a node for each
        central = sites[np.argsort(np.hypot(*self.layout.positions[sites].T), kind="stable")[:_MOST_CHOOSING]]
        variogram = choose(self.layout.positions[central], rows[:, central])

        self._adopt(variogram, np.full(nodes, variogram.nugget))
        squares, counts = self._surprises(rows) ** 2 * known, known.sum(axis=0)
        self._usual = float(squares.sum() / counts.sum())  # a squared surprise
        unlike = (squares.sum(axis=0) / (self._usual or 1) + 1) / (counts + 1)  # 1 for a usual node
        self._local = 1 + _LOCAL_SHARE * (unlike - 1)
        own = _OWN_SHARE * (unlike - 1) * self.left_out.variance
        self._adopt(variogram, variogram.nugget + np.maximum(own, -variogram.nugget / 2))

        surprises = self._surprises(rows)
        expected = np.sqrt(self._roughness(surprises)[:, None] * self._nearby(self.left_out))
        needed = np.quantile((np.abs(surprises) / np.maximum(expected, 1e-300))[known], 0.95)
        few = stdtrit(max(len(central) - 1, 1), 0.975) / ndtri(0.975)  # so few nodes tell the width only roughly
        self._widening = float(max(needed / ndtri(0.975), 1) * few)

    def at(self, places: Floats) -> Stencil:
        """`places` has a row of x and y for each."""
        return self.layout.at(places, self.variogram, self._nuggets)

    def estimate(self, places: Stencil, values: Floats, std: Floats) -> tuple[Floats, Floats]:
        """The values and standard deviations at the places, from those at the nodes. NaN in a round that has none."""
        rows = self._filled(self._parts(values))
        tamed = self._tamed(rows)
        excess, squared = rows - tamed, replace(places, weights=places.weights**2)
        result = places.weigh(tamed) + places.beside * excess[:, places.nodes[:, 0]]
        variance = self._roughness(self._surprises(tamed))[:, None] * self._variance(places)
        variance += squared.weigh(excess**2) * (1 - places.beside) ** 2
        # The nodes' errors are neither independent nor all alike: this is halfway.
        std = np.where(np.isnan(values) | np.isnan(std), np.sqrt(self._usual) * self._widening, std)
        inherited = (squared.weigh(std**2) + places.weigh(std) ** 2) / 2
        if self.turn:
            return self._angles(result, variance, inherited, self.turn)
        # So what cannot be negative is not, nor humidity above 100%.
        low, high = np.fmin.reduce(values, axis=1, initial=self.low), np.fmax.reduce(values, axis=1, initial=self.high)
        return result.clip(low[:, None], high[:, None]), np.sqrt(variance + inherited)

    def tamed(self, values: Floats) -> Floats:
        """As they count away from their nodes. No direction is wild enough to differ."""
        return values if self.turn else np.where(np.isnan(values), np.nan, self._tamed(self._filled(values)))

    def usual_std(self, places: Stencil) -> Floats:
        """In a usual round, if the nodes' values are exact."""
        return np.asarray(np.sqrt(self._usual * self._variance(places)))

    def opacity(self, places: Stencil) -> Floats:
        """1 where a place is told as well as a node that is left out, and fading to 0 at some times that distance."""
        nugget, power = self.variogram.nugget, self.variogram.power
        usual = np.median(self.left_out.variance) - nugget
        further = (np.maximum(places.variance - nugget, 0) / usual) ** (1 / power)
        share = np.clip((_GONE - further) / (_GONE - 1), 0, 1)
        return np.asarray(share**2 * (3 - 2 * share))

    def _adopt(self, variogram: Variogram, nuggets: Floats) -> None:
        self.variogram, self._nuggets = variogram, nuggets
        self.left_out = self.layout.left_out(variogram, nuggets)

    def _parts(self, rows: Floats) -> Floats:
        """Directions become the rows of their cosines and then of their sines, in the unit of the arc."""
        if not self.turn:
            return rows
        radius = self.turn / (2 * np.pi)
        return np.vstack([radius * np.cos(rows / radius), radius * np.sin(rows / radius)])

    def _angles(self, parts: Floats, variances: Floats, inherited: Floats, turn: float) -> tuple[Floats, Floats]:
        (x, y), radius = np.split(parts, 2), turn / (2 * np.pi)
        angles, start = np.arctan2(y, x), -turn / 2 if self._signed else 0
        across = np.add(*np.split(variances, 2))  # an error lies along the circle, whichever way that runs
        std = np.sqrt(across * radius**2 / np.maximum(x**2 + y**2, 1e-12) + inherited)
        return (angles * radius - start) % turn + start, np.minimum(std, turn / np.sqrt(12))  # any direction alike

    def _filled(self, rows: Floats) -> Floats:
        """A node with no value keeps its usual distance from the others."""
        if not (gaps := np.isnan(rows)).any():
            return rows
        return np.where(gaps, _medians(rows - self._levels)[:, None] + self._levels, rows)

    def _surprises(self, rows: Floats) -> Floats:
        """Each node's error when it is left out, over the deviation that the variogram gives it."""
        return np.asarray((rows - self.left_out.weigh(rows)) / np.sqrt(self.left_out.variance))

    def _spreads(self, surprises: Floats) -> Floats:
        """Their standard deviation in each round, whatever a few wild ones do."""
        return np.asarray(np.maximum(np.median(np.abs(surprises), axis=1) / ndtri(0.75), self._least_spread))

    def _tamed(self, rows: Floats) -> Floats:
        """A wild value makes its neighbours look wild too, so of a neighbourhood only the wildest is set aside at once.

        When no more are found, each is judged by the others as they then stand, which clears the innocent.
        """
        sound, aside, stencil = rows.copy(), np.zeros(rows.shape, bool), self.left_out
        limits, unsettled = np.zeros(len(rows)), np.arange(len(rows))
        for _ in range(_MOST_TAMINGS):
            sizes = np.abs(self._surprises(sound[unsettled]))
            limits[unsettled] = _WILD * self._spreads(sizes)
            sizes[aside[unsettled]] = 0
            rounds, nodes = np.nonzero((sizes > limits[unsettled, None]) & (limits[unsettled, None] > 0))
            wildest = sizes[rounds, nodes] >= sizes[rounds[:, None], stencil.nodes[nodes]].max(axis=1)
            rounds, nodes = unsettled[rounds[wildest]], nodes[wildest]
            if not len(rounds):
                break
            sound[rounds, nodes] = np.median(sound[rounds[:, None], stencil.nodes[nodes, :_STAND_INS]], axis=1)
            aside[rounds, nodes], unsettled = True, np.unique(rounds)
        if not aside.any():
            return rows
        told, room = stencil.weigh(sound), limits[:, None] * np.sqrt(stencil.variance)
        return np.where(aside, rows.clip(told - room, told + room), rows)

    def _roughness(self, surprises: Floats) -> Floats:
        """The squared surprise to expect in each round."""
        return np.asarray(self._usual + _ROUND_SHARE * (np.mean(surprises**2, axis=1) - self._usual))

    def _nearby(self, places: Stencil) -> Floats:
        """How much harder to tell than usual the nodes round each place are."""
        shares = 1 / (1 + np.arange(places.nodes.shape[1]))
        return np.asarray(self._local[places.nodes] @ shares / shares.sum())

    def _variance(self, places: Stencil) -> Floats:
        return np.asarray(places.variance * self._nearby(places) * self._widening**2)


def _levels(rows: Floats) -> Floats:
    """How far each node usually is from the others, by median polish. 0 for one that has no value."""
    levels = np.zeros(rows.shape[1])
    for _ in range(3):
        levels = np.nan_to_num(_medians((rows - _medians(rows - levels)[:, None]).T))
    return levels


def _medians(rows: Floats) -> Floats:
    """Of each row, without its NaNs. NumPy's own is slow, and warns of an empty row."""
    ordered, counts, each = np.sort(rows, axis=1), np.sum(~np.isnan(rows), axis=1), np.arange(len(rows))
    return np.asarray((ordered[each, (counts - 1) // 2] + ordered[each, counts // 2]) / 2)
