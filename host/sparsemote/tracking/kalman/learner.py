"""The rows that the bank learns from, and when it learns from them again."""

from collections import deque
from dataclasses import replace

import numpy as np

from sparsemote.arrays import Flags, Floats
from sparsemote.selection.covariance import MOST_IN_FULL, Covariance, independent
from sparsemote.tracking.kalman.bounds import find_bounds
from sparsemote.tracking.kalman.cycle import find_period
from sparsemote.tracking.kalman.dynamics import Dynamics, Recipe, fit
from sparsemote.tracking.kalman.gaps import Filler, draw, fit_filler, interpolate
from sparsemote.tracking.kalman.screen import quantiles, suspects
from sparsemote.tracking.kalman.spread import USUAL_MODES, modes_needed
from sparsemote.tracking.tracker import Bounds

LEAST_ROWS = 24  # with a reading, before anything is fitted
MOST_ROWS = 4000
_GROWTH = 0.25  # the share of new rows that calls for a new fit, while rows are few
_PLENTY = 1000  # rows. With so many, a new fit gains little until they have doubled.
_FAMILIAR = LEAST_ROWS // 2  # the readings of a node that are enough to fit it
_RECIPES = (Recipe(settled=True), Recipe(), Recipe(1, 0.5))
_FIRST_ORDER = Recipe(1)  # joins them unless the field is large, and gaps are then drawn from it


class Learner:
    """Values are in sensor steps, and NaN where a node was not read."""

    def __init__(self, history: Floats) -> None:
        self.round = len(history[-MOST_ROWS:])  # the coming one, counted from the first row of the last fit
        self.rounding = np.zeros(history.shape[1])  # the variance that a sensor's resolution adds to a reading
        self.still = np.zeros(history.shape[1], bool)  # the nodes that have moved by no more than that resolution
        self.bounds = (-np.inf, np.inf)  # of the quantity, as the rows show them
        self._rows = np.array(history[-MOST_ROWS:], order="C")  # of the last fit
        self._new_rows: deque[Floats] = deque(maxlen=MOST_ROWS)
        self._silences: deque[Bounds] = deque(maxlen=MOST_ROWS)  # of the last rows, where nodes watch
        self._lacking = rows_lacking(history)
        self._filler: Filler | None = None
        self._fitted_rows = 0
        self._heard = True  # there is a reading that no fit has had
        self._strangers = np.empty(0, np.intp)  # the nodes that the last fit knew too little of
        self._readings_since = np.empty(0, int)  # of each of those
        self._rng = np.random.default_rng(0)

    def add(self, row: Floats, bounds: Bounds | None = None) -> None:
        self._new_rows.append(row)
        if bounds:
            self._silences.append(bounds)
        if (self._lacking or not self._heard) and not np.isnan(row).all():
            self._lacking, self._heard = max(self._lacking - 1, 0), True
        if len(self._strangers):
            self._readings_since += ~np.isnan(row[self._strangers])
        self.round += 1

    @property
    def due(self) -> bool:
        if self._lacking or not self._heard:
            return False
        share = (self.round - self._fitted_rows) / max(self._fitted_rows, 1)
        if len(self._strangers) and self._readings_since.max() >= LEAST_ROWS:
            return share >= _GROWTH / 8
        return share > (_GROWTH if self._fitted_rows < _PLENTY else 1)

    def learn(self) -> tuple[list[Dynamics], Floats, Flags]:
        """The models, the rows with their gaps filled, and where those hold readings."""
        self._rows = np.vstack([self._rows, *self._new_rows])[-MOST_ROWS:]
        self._new_rows.clear()
        rows = np.where(suspects(self._rows), np.nan, self._rows)
        self.bounds = find_bounds(rows)
        gaps = np.diff(np.sort(np.ascontiguousarray(rows.T)))
        self.rounding = np.nan_to_num(quantiles(np.where(gaps > 0, gaps, np.nan), 0.25)[0]) ** 2 / 12
        counts = np.sum(~np.isnan(rows), axis=0)
        self._strangers = np.flatnonzero(counts < _FAMILIAR)
        self._readings_since = np.zeros(len(self._strangers), int)
        filled = self._confined(interpolate(rows))
        self.still = filled.var(axis=0) <= 3 * self.rounding + 1e-6
        period, modes = find_period(filled), modes_needed(np.diff(filled, axis=0))

        filler = self._filler

        def fitted_filler(unseen: Floats | float = 0) -> Filler:
            model = fit_filler(filled, period, modes)
            return replace(model, noise=self._allowing_for_strangers(model.noise, unseen))

        if not filler and counts.min() < len(rows):
            # Interpolation over a gap of k rounds leaves the squared steps of one round, not of k.
            filled = draw(rows, filled, fitted_filler(len(rows) / np.maximum(counts, _FAMILIAR) - 1), 0, self._rng)
            filler = fitted_filler()
        if filler:
            filled = self._confined(
                draw(rows, filled, filler, self.round - len(rows) if self._filler else 0, self._rng)
            )
        large = rows.shape[1] > MOST_IN_FULL
        models = [
            fit(recipe, filled, period, modes if recipe.ridge else USUAL_MODES)
            for recipe in _RECIPES + (() if large else (_FIRST_ORDER,))
        ]
        models = [replace(model, noise=self._allowing_for_strangers(model.noise)) for model in models]
        if large or (last := models[-1]).transition is None:
            self._filler = fitted_filler()
        else:
            self._filler = Filler(last.transition, last.drive, last.period, last.noise)
        self._heard = False
        self.round = self._fitted_rows = len(rows)
        return models, filled, ~np.isnan(rows)

    def _confined(self, filled: Floats) -> Floats:
        if self._silences:
            latest = filled[-len(self._silences) :]
            latest.clip(*np.array(self._silences).transpose(1, 0, 2), out=latest)
        return filled

    def _allowing_for_strangers(self, noise: Covariance, unseen: Floats | float = 0) -> Covariance:
        """A stranger's column is made of the others', so it is given the noise of a typical node as its own.

        Any other node gains `unseen` times its variance.
        """
        more = noise.diagonal() * unseen
        more[self._strangers] = np.median(noise.diagonal())
        return noise + independent(more)


def rows_lacking(history: Floats) -> int:
    return max(0, LEAST_ROWS - int(np.sum(~np.isnan(history).all(axis=1))))
