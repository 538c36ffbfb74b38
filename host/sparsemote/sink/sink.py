"""The sink: a station on the air, around a core that selects and observes.

Like a node, it reads no clock and no port, so the emulator and a live port drive the same one.
"""

from dataclasses import dataclass, replace

import numpy as np

from sparsemote.arrays import Floats, Indices
from sparsemote.fixed.numbers import RESULT_STEPS
from sparsemote.sink.compare import Comparison
from sparsemote.sink.core import SinkCore
from sparsemote.sink.station import NodeStatus, SinkStation
from sparsemote.tracking.model import Estimate, Model
from sparsemote_node import audit

_SPREAD = 3  # a sum of differences with random signs is rarely more than this many times their norm


@dataclass(frozen=True)
class SinkRound:
    session: int  # its mark
    round: int
    selected: Indices
    rows: Indices  # of the readings that came
    readings: Floats
    statuses: list[NodeStatus]  # of the nodes that reported
    estimate: Estimate


class Sink:
    def __init__(self, core: SinkCore, model: Model, station: SinkStation) -> None:
        self.station = station
        self.finished: list[SinkRound] = []  # a round joins it when it is whole, or at its deadline
        self.comparison = Comparison(model)  # of the nodes' results, by their audit words
        self.idle_ms = 0  # after `exchange`: how long it can be left alone, unless bytes come
        self._core, self._model = core, model
        self._turn = (0, -1)  # the session's mark and the round that were last selected for
        self._selected: Indices | None = None  # until that round is observed
        self._previous: SinkRound | None = None

    def exchange(self, now_ms: int, heard: bytes = b"", strength_dbm: float | None = None) -> bytes:
        """Tell the time and what the radio heard; return what to transmit now."""
        station = self.station
        station.advance(now_ms)
        thought = self._think()
        if heard:
            station.receive(heard, strength_dbm)
            thought |= self._think()
        if thought:  # that takes real time, and a frame's stamp must be the time at which it leaves
            self.idle_ms = 0
            return b""
        sending = station.transmit()
        self.idle_ms = 0 if self._selected is not None and station.ready() else station.idle_ms
        return sending

    def gathered(self) -> tuple[Indices, Floats]:
        """So far in this round: the rows that have come, and their readings."""
        rows, steps, *_ = self.station.gathered()
        return rows, self._model.readings(rows, steps)

    def _think(self) -> bool:
        """Observe and select if either is due; return whether one was."""
        turn = self.station.turn
        observing = self._selected is not None and (turn != self._turn or self.station.ready())
        if observing and self._selected is not None:
            self._observe(self._selected)
        if announcing := turn != self._turn and self.station.active:
            self._turn, self._selected = turn, self._core.select()
            self.station.announce(self._selected)
        return observing or announcing

    def _observe(self, selected: Indices) -> None:
        rows, steps, statuses, audit_words = self.station.gathered()
        readings = self._model.readings(rows, steps)
        if audit_words.size:
            verdicts = self._audit(audit_words)
            statuses = [replace(status, agrees=agrees) for status, agrees in zip(statuses, verdicts, strict=True)]
        self._previous = SinkRound(*self._turn, selected, rows, readings, statuses, self._core.observe(rows, readings))
        self.finished.append(self._previous)
        self._selected = None

    def _audit(self, audit_words: Indices) -> list[bool | None]:
        """A verdict for each reporter's words, which are of the round before."""
        model, before, verdicts = self._model, self._previous, list[bool | None]([None] * len(audit_words))
        if not (before and (before.session, before.round + 1) == self._turn):
            return verdicts
        if not model.can_estimate(len(before.rows)):
            return verdicts
        reference, unit = model.estimate(before.rows, before.readings), model.signal_step * RESULT_STEPS
        expected = round(np.dot([audit.sign(before.round, i) for i in range(model.samples)], reference.values) / unit)
        rows = sum(map(audit.row_mark, before.rows.tolist())) & audit.ROWS_MASK
        for place, (values, marks) in enumerate(audit_words.tolist()):
            if marks & ~audit.CONVERGED == rows | audit.SOLVED:
                apart = min((values - expected) & audit.VALUES_MASK, (expected - values) & audit.VALUES_MASK)
                gap = max(0, apart / _SPREAD - model.samples**0.5) * unit  # less the rounding of each value
                verdicts[place] = self.comparison.add_gap(before.round, gap, bool(marks & audit.CONVERGED), reference)
        return verdicts
