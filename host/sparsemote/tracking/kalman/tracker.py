"""The tracker with memory, and how it treats a reading that it cannot believe.

A lone, wild reading is kept from the filters, and its node is asked again. If the node then agrees with the field, that
was a spike. If not, the difference becomes the node's offset: its estimate follows it, and its neighbours' do not.
Until it is asked, its estimate follows the reading unless that is far beyond all that the field has done. When many
nodes surprise at once, it is the field that has changed, and all are believed.

Two things are not in the filters: that an offset will end, and that a node that has kept still will move. What has
lasted d rounds is taken to end within the next a with a chance of a / (a + d), and the error bars allow for that.
"""

import numpy as np

from sparsemote.arrays import Flags, Floats, Indices
from sparsemote.selection.covariance import independent, scaled
from sparsemote.selection.policies import Belief
from sparsemote.selection.shares import Motion
from sparsemote.tracking.kalman.learner import MOST_ROWS, Learner
from sparsemote.tracking.kalman.mixture import Mixture, Trial
from sparsemote.tracking.kalman.screen import FAR, markers
from sparsemote.tracking.model import Estimate
from sparsemote.tracking.tracker import Bounds

_WILD = 12  # standard deviations
# Times that, for a jump no larger than the node's readings commonly differ: weather does such things. A larger jump
# needs fewer deviations in proportion, by up to the same factor.
_BENEFIT = 3
_PATIENCE = 1.55  # a node is due after this many times the rounds that a rotation would take
_MORE_PATIENCE = 2  # in a field that forgets within a rotation, where an old reading was worth little anyway
_MEMORY = 6  # a node begins to count as never read after this many rotations
_LEAST_MATTERS = 0.1


class KalmanTracker:
    """Inside, values are in sensor steps."""

    def __init__(
        self, history: Floats, step: float, bounds: tuple[float, float] | None = None, swing: float = 0
    ) -> None:
        """Without `bounds`, the least and the most that the quantity can be, it looks for them in the readings.

        A jump of up to `swing` is natural for the quantity, however little the history has moved.
        """
        history, nodes = history[-MOST_ROWS:], history.shape[1]
        history = np.rint(np.where(markers(history), np.nan, history) / step)
        known = np.vstack([~np.isnan(history[::-1]), np.ones(nodes, bool)])
        self._step = step
        self._bounds = bounds and (bounds[0] / step, bounds[1] / step)
        self._swing = swing / step
        self._learner = Learner(history)
        self._mixture: Mixture | None = None
        self._ages = known.argmax(axis=0)  # rounds since a node's last reading
        self._last = np.vstack([history[::-1], np.full(nodes, np.nan)])[self._ages, np.arange(nodes)]
        self._offsets = np.zeros(nodes)
        self._lasted = np.full(nodes, np.inf)  # rounds from the first reading of a node's offset to its last
        self._strikes = np.zeros(nodes, int)  # wild readings in a row
        self._doubts = np.zeros(nodes)  # how far from the estimate a reading lay that has yet to be confirmed
        self._spans = np.zeros(nodes)  # how far a node's readings commonly differ
        self._matters = np.ones(nodes)  # a node that can hardly move beside the others waits longer for its turn
        self._first_move = 0.0  # a still node's: a typical node's spread, or the largest that a still one has made
        self._any_still = False
        self._calm = False  # every node has been read, and none has an offset or a strike: most checks can be skipped
        self._credible = (-np.inf, np.inf)  # a lone reading outside these is taken for a spike
        self._pace = 0.0  # the readings of a round, lately
        self._no_readings = np.full(nodes, np.nan)
        self._learn()

    def needs_everyone(self) -> bool:
        return self._mixture is None

    def predict(self) -> Belief:
        nodes, noise_variance = len(self._ages), self._step**2
        if not self._mixture:
            return Belief.of(independent(np.full(nodes, noise_variance)), noise_variance)
        rotations = (self._ages + 1) * self._matters * (self._pace / nodes)
        # Past 1 a node is due. One with an offset is so whenever that has grown half as old again.
        urgency = rotations / self._patience(self._mixture, self._pace)
        if not self._calm:
            urgency = np.maximum(urgency, np.where(self._offsets, 2 * (self._ages + 1) / self._lasted, 0))
            urgency[self._strikes == 1] = np.inf
        due, forgotten = (urgency > 1).nonzero()[0], None
        if len(due):
            due = due[(-urgency[due]).argsort(kind="stable")]
            forgotten = (rotations / _MEMORY - 1).clip(0, 1) if rotations.max() > _MEMORY else None
        return Belief.of(self._mixture.predict(self._learner.round, forgotten, self._step), noise_variance, due)

    def motion(self, count: int) -> Motion | None:
        if not self._mixture:
            return None
        change = scaled(self._mixture.change(), self._mixture.trust.interest * self._step)
        return Motion(change, self._mixture.decay, self._step**2, self._patience(self._mixture, count) / self._matters)

    def observe(self, rows: Indices, readings: Floats, bounds: Bounds | None = None) -> Estimate:
        readings, bounds = readings / self._step, bounds and bounds.times(1 / self._step)
        believed = self._no_readings.copy()
        if self._mixture:
            self._pace += (len(rows) - self._pace) * (0.05 if self._pace else 1)
            trial = self._filter(self._mixture, rows, readings, alone=not bounds)
            if self._any_still:
                moved = np.abs(readings - self._last[rows])[self._learner.still[rows] & self._is_credible(readings)]
                self._first_move = np.fmax.reduce(moved, initial=self._first_move)
            if trial:
                believed[trial.nodes] = trial.readings
            if bounds:
                self._heed_silence(self._mixture, bounds, trial)
            values, variances = self._mixture.estimate()
            variances += self._learner.rounding
            if self._any_still or not self._calm:
                values += self._offsets + self._doubts * self._is_credible(self._last)
                variances += self._unmodelled()
        else:
            believed[rows] = readings
            values, variances = self._last.copy(), self._no_readings.copy()
        self._ages += 1
        self._ages[rows], self._last[rows], variances[rows] = 0, readings, 1
        converged = self._calm or self._guess_unseen(values, variances)
        values = self._within_limits(values)
        values[rows] = readings
        self._learner.add(believed, bounds and Bounds(*np.where(self._strikes, [[-np.inf], [np.inf]], bounds)))
        self._learn()
        if self._mixture and not self._calm:
            self._calm = not (self._strikes.any() or self._offsets.any() or np.isnan(self._last).any())
        return Estimate(values * self._step, np.sqrt(variances) * self._step, converged)

    def _guess_unseen(self, values: Floats, variances: Floats) -> bool:
        """With no model of a node, all that is known is that it is one of the others. Returns whether any was read."""
        seen = ~np.isnan(self._last)
        if (any_seen := bool(seen.any())) and (vague := ~seen | np.isnan(variances)).any():
            values[np.isnan(values)] = np.median(self._last[seen])
            variances[vague] = np.nan_to_num(variances[vague]) + self._last[seen].var() + 1
        return any_seen

    def _heed_silence(self, mixture: Mixture, bounds: Bounds, trial: Trial | None) -> None:
        """Silence settles a doubt if only one of the two sides can be right. So an alarm is never taken for a spike."""
        if not self._calm:
            values, sizes = mixture.values() + self._offsets, np.abs(self._doubts)
            without, with_ = (np.abs(each - each.clip(*bounds)) for each in (values, values + self._doubts))
            confirmed, refuted = with_ < without - sizes / 100, without < with_ - sizes / 2
            self._offsets[confirmed] += self._doubts[confirmed]
            self._doubts[confirmed | refuted] = 0
            self._strikes[confirmed], self._strikes[refuted] = 2, 0
        nodes = np.flatnonzero((np.isfinite(bounds.least) | np.isfinite(bounds.most)) & (self._doubts == 0))
        least, most = ((bound - self._offsets)[nodes] for bound in bounds)
        mixture.confine(nodes, least, most, trial)

    def _patience(self, mixture: Mixture, count: float) -> Floats | float:
        """The rotations that a node that matters may go unread, with `count` readings a round."""
        forgotten = 1 - mixture.decay ** (len(self._ages) / max(count, 1))
        patience = _PATIENCE + _MORE_PATIENCE * float(forgotten)
        return np.where(self._learner.still, _PATIENCE, patience) if self._any_still else patience

    def _is_credible(self, readings: Floats) -> Flags:
        return np.asarray((self._credible[0] <= readings) & (readings <= self._credible[1]))

    def _within_limits(self, values: Floats) -> Floats:
        """A limit is lifted for as long as any node's last reading, unless it is taken for a spike, lies beyond it."""
        low, high = self._bounds or self._learner.bounds
        if (low == -np.inf or values.min() >= low) and (high == np.inf or values.max() <= high):
            return values
        last = self._last[self._is_credible(self._last) | (self._strikes != 1)]
        return values.clip(-np.inf if (last < low - 0.5).any() else low, np.inf if (last > high + 0.5).any() else high)

    def _unmodelled(self) -> Floats:
        """The variance of a reading in doubt, of an offset that may have ended, and of a still node's first move."""
        ages = self._ages + 1
        moves = self._learner.still * self._first_move**2 * ages / (ages + self._learner.round)
        return np.asarray(self._doubts**2 + self._offsets**2 * ages / (ages + self._lasted) + moves)

    def _learn(self) -> None:
        if self._learner.due:
            models, filled, read = self._learner.learn()
            self._spans, self._any_still = 2 * filled.std(axis=0), bool(self._learner.still.any())
            reaches = _reaches(self._spans, np.abs(filled.mean(axis=0)), self._learner.still)
            self._matters = np.clip(2 * (reaches + 1) / (np.sqrt(np.mean(self._spans**2)) + 1), _LEAST_MATTERS, 1)
            self._first_move = float(np.sqrt(np.mean(reaches**2))) / 2
            margin = FAR * np.ptp(filled) or np.inf
            self._credible = filled.min() - margin, filled.max() + margin
            if self._mixture:
                self._mixture.adopt(models)
            else:
                self._mixture = Mixture(models, filled, read, self._ages)
                # A last reading that was not learned from may be a spike, or an event that is still going on.
                learned = filled[np.maximum(len(filled) - 1 - self._ages, 0), np.arange(len(self._ages))]
                self._doubts = np.nan_to_num(self._last - learned) * (self._ages < len(filled))
                self._strikes[self._doubts != 0] = self._lasted[self._doubts != 0] = 1

    def _filter(self, mixture: Mixture, nodes: Indices, readings: Floats, alone: bool) -> Trial | None:
        """Give the filters the readings that can be believed, and return those."""
        if self._calm:
            trial = mixture.trial(nodes, readings) if len(nodes) else None
            if not trial or not self._any_wild(mixture, trial):
                if trial:
                    mixture.accept(trial, alone)
                return trial
            self._calm = False
        gaps = readings - mixture.values()[nodes]
        self._offsets[nodes[np.abs(gaps) < np.abs(gaps - self._offsets[nodes])]] = 0
        self._lasted[nodes] += self._ages[nodes] + 1
        new = np.isnan(self._last[nodes]) & self._is_credible(readings)
        trial, wild = self._sift(mixture, nodes[~new], (readings - self._offsets[nodes])[~new])
        if trial:
            mixture.accept(trial, alone)
            self._strikes[trial.nodes] = self._doubts[trial.nodes] = 0
        if wild or new.any():
            gaps = readings - mixture.values()[nodes]
            self._offsets[nodes[new]] = gaps[new]
            for node, surprise in wild.items():
                self._strikes[node] += 1
                gap = float(gaps[nodes == node][0])
                if self._strikes[node] == 1:
                    self._doubts[node] = gap - self._offsets[node]
                    if not self._offsets[node]:
                        self._lasted[node] = 1
                else:
                    self._offsets[node], self._doubts[node] = gap, 0
                if self._strikes[node] > 2:
                    mixture.trust.doubt(node, surprise**2)
        return trial

    def _sift(self, mixture: Mixture, nodes: Indices, readings: Floats) -> tuple[Trial | None, dict[int, float]]:
        """The trial of the readings to believe, and the surprise of each other node.

        They are set aside one at a time, since a wild reading makes its neighbours look wild too.
        """
        if not len(nodes):
            return None, {}
        whole = mixture.trial(nodes, readings)
        trial: Trial | None = whole
        wild: dict[int, float] = {}
        unsettled = (self._strikes > 0) & (self._strikes < 3)
        elsewhere = unsettled.sum() - unsettled[nodes].sum()
        while trial and self._any_wild(mixture, trial):
            if len(wild) >= min(2 + len(nodes) // 10 - elsewhere, max(1, len(nodes) // 2)):
                return self._all_but_spikes(mixture, whole)
            worst = int((surprises := self._wildness(trial)).argmax())
            wild[int(trial.nodes[worst])] = float(surprises[worst])
            rest = np.delete(trial.nodes, worst), np.delete(trial.readings, worst)
            trial = mixture.trial(*rest) if len(rest[0]) else None
        return trial, wild

    def _all_but_spikes(self, mixture: Mixture, whole: Trial) -> tuple[Trial | None, dict[int, float]]:
        """That the field has changed is no excuse for one value far beyond it, such as a marker that all nodes give.

        If it is the only value, and others are in doubt already, the field has gone there.
        """
        spike = ~self._is_credible(whole.readings) & (self._strikes[whole.nodes] == 0)
        if len(np.unique(whole.readings[spike])) != 1 or (spike.all() and (self._strikes == 1).any()):
            return whole, {}
        rest = None if spike.all() else mixture.trial(whole.nodes[~spike], whole.readings[~spike])
        return rest, dict(zip(whole.nodes[spike].tolist(), whole.surprises[spike].tolist(), strict=True))

    def _any_wild(self, mixture: Mixture, trial: Trial) -> bool:
        limit = _WILD * mixture.trust.width
        return trial.largest * _BENEFIT > limit and bool(self._wildness(trial).max() > limit)

    def _wildness(self, trial: Trial) -> Floats:
        jumps = np.abs(trial.mixed) / np.maximum(self._spans[trial.nodes] + 1, self._swing)
        return np.asarray(trial.surprises * np.where(jumps < 1, 1 / _BENEFIT, np.minimum(jumps, _BENEFIT)))


def _reaches(spans: Floats, levels: Floats, still: Flags) -> Floats:
    """A node may move as far for its level as others do for theirs, and a still one as far as a typical node."""
    if still.all():
        return spans
    in_proportion = levels * np.median(spans[~still] / (levels[~still] + spans[~still]))
    return np.maximum(spans, np.where(still, np.sqrt(np.mean(spans[~still] ** 2)), in_proportion))
