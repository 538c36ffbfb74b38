"""The sink's copy of each node's band, and what it may conclude from the node's silence.

A node drops its band when it reports, and takes a new one from the answer. If no answer comes it reports again in the
next round. So after a report, silence means the new band or the loss of every try in a whole wake, and never the old
band. The guarantee lapses where the sink has a reason to suspect that loss: see `Standing`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.selection.policies import Belief
from sparsemote.sink.rehearsal import rehearsed
from sparsemote.sink.terms import WITHIN, Terms
from sparsemote.tracking.model import DEVIATIONS_95, Estimate, Standing
from sparsemote.tracking.tracker import Bounds, Learning, Wrapper
from sparsemote_node.exchange.band import FORECAST_BYTES, Band
from sparsemote_node.exchange.star import RESTING
from sparsemote_node.link.words import NO_READING

_WIDEST_BAR = 0.92  # of a band's half width: it holds 92% of an even spread, and 99% of a triangular one
_CAUTION = 0.8  # a filter that learns mostly from silence is too sure of itself, the more so the tighter the band
# NumPy takes plain numbers several times as fast as it does the members of an enumeration.
_REPORTED, _QUIET, _UNCONFIRMED, _NO_READING, _OVERDUE = map(int, Standing)


class Report(NamedTuple):
    steps: int  # the reading
    trend: bytes = b""  # see `Band.write_trend`; empty from a node that has no tolerance yet
    failures: int = 0  # the node's wakes in a row, before this one, that brought it no answer
    watching: bool = True  # it is known to have the terms


class Alarm(NamedTuple):
    """A node's reading has crossed a limit."""

    node: int
    side: int  # on which it now lies: BELOW, WITHIN or ABOVE
    reading: float


class Gap(NamedTuple):
    """A node that was taken for quiet had been trying to report."""

    node: int
    rounds: int  # at most so many estimates of it may have been wrong


@dataclass
class _Copy:
    """Of a node's band. Rounds are those of `Bands`."""

    band: Band
    round: int  # of the report that began it
    start: int
    forecast: bytes
    sure_from: int  # the first round by which the node would have come again, had it been left without a band
    until: int  # the round in which the node must report
    answered: bool = False


class Bands(Wrapper):
    """A `Tracker` around another, which also takes each report as it comes."""

    def __init__(self, tracker: Learning, terms: Terms, history: Floats, day: float | None) -> None:
        """The tracker has learned the `history`. `day` is in rounds, if that is known."""
        nodes = history.shape[1]
        self.terms = terms
        self.round = -1
        self.news: list[Alarm | Gap] = []  # for whoever shows it to take away
        self.sides = np.full(nodes, WITHIN)  # of each node's last reading
        self._tracker = tracker
        self._forecaster = None if terms.tolerance is None else rehearsed(terms, history, day)
        self._known = np.zeros(nodes, bool)  # reported or quiet, in the last round that was observed
        self._copies: dict[int, _Copy] = {}
        self._forecasts: dict[int, bytes] = {}  # that `prepare` has made
        self._quiet_rounds = np.zeros(nodes, int)  # for which each node was taken for quiet since its last report
        self._quiet_cells = self._reports = 0
        self._closed = False  # this round has been observed
        self.unsaved = False  # a node is about to get a band that `save` has not given; whoever saves clears it

    def predict(self) -> Belief:
        self.round, self._closed = self.round + 1, False
        if self._forecaster and self.round:
            self._forecaster.next_round(self._known)
        return self._tracker.predict()

    def prepare(self, reports: dict[int, Report]) -> None:
        """These are about to be taken. Their forecasts cost far less together than one at a time."""
        reports = {node: report for node, report in reports.items() if report.steps != NO_READING}
        if self._forecaster and reports:
            readings = np.array([report.steps for report in reports.values()], float)
            trends = [report.trend for report in reports.values()]
            self._forecasts = dict(
                zip(reports, self._forecaster.forecast(np.array(list(reports)), readings, trends), strict=True)
            )

    def take(self, node: int, report: Report, rest: int) -> bytes:
        """Return the forecast for the answer. `rest` is the most rounds that the node waits after a failed wake."""
        steps, earlier = report.steps, self._copies.get(node)
        if earlier and (earlier.round, earlier.start) == (self.round, steps):  # its answer was lost
            earlier.answered = False
            return earlier.forecast
        missed = bool(report.failures and self._quiet_rounds[node])
        if missed or (self._closed and self._quiet_rounds[node]):
            self.news.append(Gap(node, int(self._quiet_rounds[node]) if missed else 1))
        self._quiet_rounds[node], self.unsaved = 0, True
        if steps != NO_READING and (side := int(self.terms.sides(np.array(steps)))) != self.sides[node]:
            self.sides[node] = side
            self.news.append(Alarm(node, side, steps * self.terms.step))
        forecast = bytes(FORECAST_BYTES if self._forecaster else 0)
        if self._forecaster and steps != NO_READING:
            if node not in self._forecasts:
                self.prepare({node: report})
            forecast = self._forecasts.pop(node)
        wait = max(rest, 2) if missed or report.failures == RESTING else 1
        self._copies[node] = self._copy(steps, forecast, self.round, self.round + wait, self.round + rest + 1)
        return forecast

    def answered(self, node: int, until: int) -> None:
        """The answer to its last report has been sent, and tells it to come in that round at the latest."""
        self._copies[node].until, self._copies[node].answered = until, True

    def doubt(self, node: int, rounds: int) -> None:
        """It may have been left without a band, and would then come again within so many rounds."""
        if copy := self._copies.get(node):
            copy.sure_from = max(copy.sure_from, self.round + rounds)

    def observe(self, rows: Indices, readings: Floats) -> Estimate:
        terms, nodes, self._closed = self.terms, len(self.sides), True
        least, most, standings = np.full(nodes, -np.inf), np.full(nodes, np.inf), np.full(nodes, _OVERDUE)
        for node, copy in self._copies.items():
            standings[node] = standing = self._standing(copy)
            if standing == _QUIET and terms.tolerance is not None:
                centre, leeway = copy.band.centre(self.round - copy.round), copy.band.leeway()
                least[node], most[node] = centre - leeway, centre + leeway
        standings[rows] = _REPORTED
        zones = terms.zones(self.sides)
        least, most = np.maximum(least, zones[0]), np.minimum(most, zones[1])
        standings[(standings == _QUIET) & (least > most)] = _OVERDUE  # no reading would keep it quiet
        quiet = standings == _QUIET
        self._quiet_rounds += quiet
        self._quiet_cells, self._reports = self._quiet_cells + int(quiet.sum()), self._reports + len(rows)
        bounds = Bounds(np.where(quiet, least - 0.5, -np.inf), np.where(quiet, most + 0.5, np.inf)).times(terms.step)
        self._known = standings <= _QUIET
        estimate = self._tracker.observe(rows, readings, bounds)
        return self._guaranteed(estimate, bounds, standings)

    def save(self, node: int, now: int) -> list[Any] | None:
        """With rounds counted so that this one is `now`."""
        if not (copy := self._copies.get(node)) or not copy.answered:
            return None
        rounds = [round_ - self.round + now for round_ in (copy.round, copy.sure_from, copy.until)]
        return [copy.start, copy.forecast.hex(), *rounds]

    def restore(self, node: int, saved: list[Any], saved_round: int, rest: int) -> None:
        start, forecast, *rounds = saved
        self._copies[node] = self._copy(start, bytes.fromhex(forecast), *(saved_round + ahead for ahead in rounds))
        self._copies[node].answered = True
        if self._copies[node].until <= self.round:  # it came while the sink was away
            self.expect(node, rest + 1)

    def shift(self, rounds: int) -> None:
        for copy in self._copies.values():
            copy.round, copy.sure_from, copy.until = copy.round + rounds, copy.sure_from + rounds, copy.until + rounds

    def expect(self, node: int, rounds: int) -> None:
        """It is alive and will come within so many rounds, but what band it holds is not known."""
        self._copies[node] = self._copy(0, b"", self.round - 1, self.round, self.round + rounds)

    def forget(self) -> None:
        self._copies.clear()
        self._closed = False

    def _copy(self, start: int, forecast: bytes, round_: int, sure_from: int, until: int) -> _Copy:
        band = Band()
        band.take_terms(bytearray(self.terms.packed), 0)
        band.begin(start, forecast)
        return _Copy(band, round_, start, forecast, sure_from, until)

    def _standing(self, copy: _Copy) -> int:
        if self.round >= copy.until:
            return _OVERDUE
        if copy.start == NO_READING:
            return _NO_READING
        return _QUIET if copy.answered and self.round >= copy.sure_from else _UNCONFIRMED

    def _guaranteed(self, estimate: Estimate, bounds: Bounds, standings: Indices) -> Estimate:
        """An estimate must be within the tolerance of both ends of its band, which leaves the tracker little room."""
        terms, values, std = self.terms, estimate.values.copy(), estimate.std.copy()
        quiet, lapsed = standings == _QUIET, standings > _QUIET
        if terms.tolerance is not None:
            middles = (bounds.least[quiet] + bounds.most[quiet]) / 2
            halves, leads = bounds.most[quiet] - middles, np.nan_to_num(values[quiet] - middles)
            room = terms.room(halves)
            if terms.turn:
                leads = (leads + terms.turn / 2) % terms.turn - terms.turn / 2
            moves = leads.clip(-room, room)
            values[quiet] = middles + moves
            widest = _WIDEST_BAR * np.maximum(halves, np.abs(moves)) / DEVIATIONS_95
            deviations = np.hypot(std[quiet], leads - moves)
            std[quiet] = np.fmin(deviations * (1 + _CAUTION * deviations / halves), widest)
            # The silence that went before may have been false. A band is left in about a usual gap.
            gaps = 1 + self._quiet_rounds[lapsed] * self._reports / max(self._quiet_cells, 1)
            std[lapsed] = np.hypot(std[lapsed], terms.tolerance / DEVIATIONS_95 * np.sqrt(gaps))
            if terms.turn:  # in the range that the tracker has seen the readings take
                first = -terms.turn / 2 * (estimate.values < 0).any()
                values[quiet] = (values[quiet] - first) % terms.turn + first
        values = np.where(lapsed, values, terms.onto(self.sides, values))
        return Estimate(values, std, estimate.converged, standings)
