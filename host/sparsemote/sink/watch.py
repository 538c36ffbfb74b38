"""The sink's core for nodes that watch: they report when their orders say, and whenever a reading leaves its band."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.fixed.numbers import to_words
from sparsemote.sink.bands import Bands, Report
from sparsemote.sink.timetable import Timetable
from sparsemote.tracking.model import Estimate
from sparsemote.tracking.several import parts_of
from sparsemote.tracking.tracker import Tracker
from sparsemote_node.exchange.band import TREND_BYTES, Band
from sparsemote_node.exchange.star import RESTING, all_within
from sparsemote_node.link.words import WORD_BYTES

_NONE = -2  # in place of a round
_GAP_MEMORY = 0.1  # the weight of a node's latest gap in its usual one


class WatchingTimetable(Timetable):
    """A node is due at its place in the schedule, if there is a policy, or a heartbeat after its last report.

    For each report call `take`, then `order`, and `answered` once the answer has been sent.
    """

    def __init__(self, nodes: int, tracker: Tracker, *args: Any, **keywords: Any) -> None:
        super().__init__(nodes, tracker, *args, **keywords)
        self.bands = [part for part in parts_of(tracker) if isinstance(part, Bands)]
        self.terms = b"".join(bands.terms.packed for bands in self.bands)  # as a node is told them
        self.heartbeat = self.longest_gap
        self.affordable_rest: Callable[[int, float], int] = lambda node, gap: math.ceil(gap)  # see `rest`
        self._next = np.full(nodes, _NONE)  # the round in which each node is due
        self._last = np.full(nodes, _NONE)  # and that of its last report
        self._gaps = np.full(nodes, np.nan)  # between its reports, lately
        self._failures = np.zeros(nodes, int)  # as its last report gave them
        self._on_trial = np.ones(nodes, bool)  # wanted in the next round, as at a warm start: a band needs a reading

    @property
    def round(self) -> int:
        return self.bands[0].round

    @property
    def usual_gap(self) -> int:
        return super().usual_gap if self._policy else self.heartbeat

    @property
    def due(self) -> Indices:
        return np.where(self._next < max(self.round, 0), -1, self._next - self.round)

    def failed_wakes(self, node: int, silent_rounds: int) -> float:
        """Its silence is no sign of failure until a heartbeat has passed, but its report counts the first few."""
        if (failures := int(self._failures[node])) < RESTING:
            return failures
        return failures + max(0, silent_rounds - self.heartbeat) // self.rest(node)

    def restore(self, due: Indices) -> None:
        super().restore(due)
        self._next = np.where(due > 0, self.round + due, _NONE)
        for bands in self.bands:
            bands.forget()
            for node in np.flatnonzero(due > 0).tolist():
                bands.expect(node, int(due[node]))

    def select(self) -> Indices:
        if self._policy:
            super().select()
        else:
            self._tracker.predict()
        self.asked = np.flatnonzero(self._next == self.round)
        return self.asked

    def observe(self, rows: Indices, readings: Floats) -> Estimate:
        return super().observe(rows, readings) if self._policy else self._tracker.observe(rows, readings)

    def take(self, node: int, reports: list[Report]) -> list[bytes]:
        """Return each quantity's forecast for the answer. They do not depend on who else has come in this round."""
        round_, report = self.round, reports[0]
        if 0 <= self._last[node] < round_ and not report.failures:
            gap, usual = min(round_ - self._last[node], self.heartbeat), self._gaps[node]
            self._gaps[node] = gap if np.isnan(usual) else usual + _GAP_MEMORY * (gap - usual)
        self._last[node], self._failures[node] = round_, report.failures
        # One that does not yet watch would stay away if this answer were lost too, so its silence would prove nothing.
        self._on_trial[node] = bool(report.failures) and not report.watching
        rest = self._longest_rest(node)
        return [bands.take(node, own, rest) for bands, own in zip(self.bands, reports, strict=True)]

    def clear_news(self) -> None:
        """Where nobody shows it."""
        for bands in self.bands:
            bands.news.clear()

    def order(self, node: int) -> int:
        gap = min(super().order(node), self.heartbeat) if self._policy else self._heartbeat_gap(node)
        gap = 1 if self._on_trial[node] or node in self._required else gap
        self._next[node] = self.round + gap
        return gap

    def answered(self, node: int, gap: int) -> None:
        """The gap that was sent may be shorter than the order, for a clock's sake."""
        self._next[node] = self._last[node] + gap
        for bands in self.bands:
            bands.answered(node, int(self._next[node]))

    def doubt(self, node: int) -> None:
        """It may have tried to report in vain."""
        for bands in self.bands:
            bands.doubt(node, self._longest_rest(node) + 1)

    def skip(self, rounds: int) -> None:
        """So many rounds passed unseen before this one."""
        self._next[self._next != _NONE] -= rounds
        for bands in self.bands:
            bands.shift(-rounds)
        for node in range(self._nodes):
            self.doubt(node)

    def save_bands(self, ids: list[str], begun: int) -> dict[str, Any]:
        """The round that was last selected is `begun` rounds after the one from which the saved state counts."""
        nodes = {
            name: [*(bands.save(node, begun) for bands in self.bands), self._gaps[node]]
            for node, name in enumerate(ids)
        }
        return {"terms": self.terms.hex(), "nodes": nodes}

    def restore_bands(self, saved: dict[str, Any] | None, ids: list[str], round_: int) -> None:
        """After `restore`. The saved state counts from `round_`, where 1 is the first."""
        for node, name in enumerate(ids):
            if saved and name in saved["nodes"]:
                *copies, self._gaps[node] = saved["nodes"][name]
                if all(copies) and saved["terms"] == self.terms.hex():
                    for bands, copy in zip(self.bands, copies, strict=True):
                        bands.restore(node, copy, self.round + round_, self._longest_rest(node))
                    self.doubt(node)

    def rest(self, node: int) -> int:
        """The most rounds that it waits after a wake without an answer. It follows from how often the node reports."""
        gap = min(self.usual_gap, self.heartbeat) if np.isnan(self._gaps[node]) else self._gaps[node]
        return self.affordable_rest(node, float(gap))

    def _longest_rest(self, node: int) -> int:
        """That it may hold, from whichever answer it last heard."""
        return self.affordable_rest(node, self.heartbeat)

    def _heartbeat_gap(self, node: int) -> int:
        """With alarms alone the heartbeats are nearly all that the tracker gets, so they are spread over the rounds."""
        if any(bands.terms.tolerance is not None for bands in self.bands):
            return self.heartbeat
        return (node * self.heartbeat // self._nodes - self.round - 1) % self.heartbeat + 1


class Watchers:
    """Every node's own bands, joined to the core by a network that loses nothing and has no frames."""

    def __init__(self, core: WatchingTimetable) -> None:
        self._core = core
        self._bands = [[Band() for _ in core.bands] for _ in core.due]
        self._terms = [bytearray(bands.terms.packed) for bands in core.bands]

    def report(self, steps: Indices, asked: Indices) -> Indices:
        """Each node looks at its readings. Returns those that report, which have then been answered."""
        core, due, sent, trend = self._core, set(asked.tolist()), dict[int, list[Report]](), bytearray(TREND_BYTES)
        words, readings = bytearray(to_words(steps)), steps.reshape(len(self._bands), -1).tolist()
        for node, bands in enumerate(self._bands):
            for band in bands:
                band.pass_turns(1)
            if not all_within(bands, words, node * len(bands) * WORD_BYTES) or node in due:
                pairs = zip(bands, readings[node], strict=True)
                sent[node] = [Report(reading, bytes(trend[: band.write_trend(trend, 0)])) for band, reading in pairs]
        for place, copies in enumerate(core.bands):
            copies.prepare({node: reports[place] for node, reports in sent.items()})
        for node, reports in sent.items():
            self._exchange(node, reports)
        core.clear_news()
        return np.array(list(sent), np.intp)

    def _exchange(self, node: int, reports: list[Report]) -> None:
        core = self._core
        forecasts = core.take(node, reports)
        core.answered(node, core.order(node))
        for band, terms, report, forecast in zip(self._bands[node], self._terms, reports, forecasts, strict=True):
            band.take_terms(terms, 0)
            band.begin(report.steps, forecast)
