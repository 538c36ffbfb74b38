"""Rows played to the sink's core as a lossless network would play them, with no frames."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sparsemote.arrays import Flags, Floats
from sparsemote.fixed.numbers import to_steps
from sparsemote.report import metrics
from sparsemote.selection.lifetime import ROUNDING, Budget
from sparsemote.sink.core import SinkCore
from sparsemote.sink.timetable import Timetable
from sparsemote.sink.watch import Watchers, WatchingTimetable
from sparsemote.tracking.model import Model
from sparsemote_node.link.words import NO_READING


@dataclass(frozen=True)
class Truth:
    """The rows that a replay plays, and is scored against."""

    readings: Floats
    wild: Flags  # with hindsight: the sink is never told
    turn: float | None  # if the readings are angles

    def __getitem__(self, rounds: slice) -> "Truth":
        return replace(self, readings=self.readings[rounds], wild=self.wild[rounds])


@dataclass(frozen=True)
class Replay:
    """A row for each round that the batteries paid for in full."""

    truth: Truth
    estimates: Floats
    std: Floats
    selected: Flags
    unasked: Flags | None = None  # the reports of nodes that watch, beyond those that were selected
    lapsed: Flags | None = None  # where their guarantee did not hold
    rmse_bound: float | None = None  # of a timetable that has shares
    promised: int = 0  # rounds, by the `lifetime` policy when the replay ended

    def __len__(self) -> int:
        return len(self.selected)

    def first(self, rounds: int) -> "Replay":
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        tables = {name: table[:rounds] for name, table in parts.items() if isinstance(table, np.ndarray | Truth)}
        return replace(self, **tables)  # type: ignore[arg-type]

    def of(self, columns: slice, truth: Truth) -> "Replay":
        """One of several quantities."""
        lapsed = None if self.lapsed is None else self.lapsed[:, columns]
        estimates, std = self.estimates[:, columns], self.std[:, columns]
        return replace(self, truth=truth[: len(self)], estimates=estimates, std=std, lapsed=lapsed, rmse_bound=None)

    @property
    def sent(self) -> Flags:
        """Every report, which is what batteries pay for. A few say only that the sensor gave nothing."""
        return self.selected if self.unasked is None else self.selected | self.unasked

    @property
    def reported(self) -> Flags:
        """Where a node sent a reading, asked or not."""
        return self.sent & ~np.isnan(self.truth.readings)

    @cached_property
    def all_errors(self) -> Floats:
        return metrics.unread_errors(self.estimates, self.truth.readings, self.sent, self.truth.turn)

    @cached_property
    def errors(self) -> Floats:
        """What choices go by: a wild reading is not scored, nor, if it was read, is its node until it is read again."""
        if not (wild := self.truth.wild).any():
            return self.all_errors
        misled = pd.DataFrame(np.where(self.reported, wild, np.nan)).ffill().to_numpy() == 1
        return np.where(wild | misled, np.nan, self.all_errors)

    @property
    def rmse(self) -> float:
        return metrics.rmse(self.errors)

    @property
    def rmse_all(self) -> float:
        """Over all cells: one that was read counts as exact."""
        return metrics.rmse(np.where(self.reported & ~self.truth.wild, 0, self.errors))

    @property
    def worst(self) -> float:
        return metrics.worst(self.errors)

    @property
    def coverage(self) -> float:
        return metrics.coverage_95(self.errors, self.std)


def replay(
    core: SinkCore, truth: Truth, model: Model, count: int, budget: Budget | None, tick: Callable[[int, int], None]
) -> Replay:
    """The core sees a cell only if that node reports. `count` is the fewest nodes that make a round."""
    left_j = np.empty(0) if budget is None else budget.battery_j * (1 + ROUNDING)
    readings = truth.readings
    estimates, std, lapsed = np.empty(readings.shape), np.empty(readings.shape), np.zeros(readings.shape, bool)
    selected, unasked = np.zeros((2, len(readings), model.nodes), bool)
    nodes_rows = np.arange(readings.shape[1]).reshape(model.nodes, -1)
    watchers = Watchers(core) if isinstance(core, WatchingTimetable) else None
    whole = Replay(truth, estimates, std, selected, *((unasked, lapsed) if watchers else ()))
    _give_orders(core, range(model.nodes))
    for round_, steps in enumerate(np.ascontiguousarray(to_steps(readings, model.steps))):
        asked = core.select()
        if watchers:
            sent = watchers.report(steps, asked)
        else:
            _give_orders(core, (sent := asked).tolist())
        if budget:
            left_j -= budget.idle_j
            left_j[sent] -= budget.cost_j[sent]
        if len(asked) < count or (budget and left_j.min() < 0):
            whole = whole.first(round_)
            break
        rows = nodes_rows.take(sent, 0).ravel()
        rows = rows[steps[rows] != NO_READING]
        estimate = core.observe(rows, model.readings(rows, steps[rows]))
        estimates[round_], std[round_], selected[round_, asked] = estimate.values, estimate.std, True
        if estimate.lapsed is not None:
            unasked[round_, sent], unasked[round_, asked], lapsed[round_] = True, False, estimate.lapsed
        tick(round_ + 1, len(readings))
    return replace(whole, rmse_bound=core.rmse_bound if isinstance(core, Timetable) else None, promised=core.promised)


def _give_orders(core: SinkCore, nodes: Iterable[int]) -> None:
    if isinstance(core, Timetable):
        for node in nodes:
            core.order(node)
