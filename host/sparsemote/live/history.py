"""What the tracker learns from at a start: the scenario's logs, and then the sink's own readings."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats
from sparsemote.live.fleet import Fleet
from sparsemote.live.state import Round
from sparsemote.live.timekeeper import DAY_MS
from sparsemote.network.models import interval_of
from sparsemote.tracking.kalman.learner import rows_lacking

MOST_ROUNDS = 4000  # as many as the tracker learns from
_MOST_EMPTY = MOST_ROUNDS // 4  # rows for absences, which must not crowd the readings out
_LONGEST_DAY = 300  # rounds: where a day has more, an absence is cut without regard to the time of day


def tracker_history(fleet: Fleet, rounds: Iterable[Round], coming_ms: int) -> Floats:
    """A row for each round before the one that begins at `coming_ms`, but for long absences, which are cut short."""
    period_ms = 1000 * fleet.deployment.period_s
    width = len(fleet.deployment.model.matrix)  # any cells after these are of nodes that have left
    read = ((round_.time_ms, np.array(round_.readings[:width])) for round_ in rounds)
    heard = [(time_ms, row) for time_ms, row in read if not np.isnan(row).all()]
    rows = np.array([row for _, row in heard]).reshape(-1, width)
    times_ms = np.array([*(time_ms for time_ms, _ in heard), coming_ms], float)
    missed = _shortened(np.rint(np.diff(times_ms) / period_ms) - 1, period_ms)
    if fleet.emulated:
        taught = fleet.deployment.history
        rows, missed = np.vstack([taught, rows]), np.concatenate([np.zeros(len(taught)), missed])
    elif fleet.scenario.signal.kind == "field" and fleet.logs is not None:
        logs, missed_in_logs = _logs(fleet.logs, fleet.scenario.signal.every, period_ms, times_ms[0])
        if (~np.isnan(logs).all(axis=0) & np.isnan(rows[-_MOST_EMPTY:]).all(axis=0)).any():  # only they know that node
            rows, missed = rows[-_MOST_EMPTY:], missed[-_MOST_EMPTY:]
        rows, missed = np.vstack([logs, rows]), np.concatenate([missed_in_logs, missed])
    missed[np.cumsum(missed[::-1])[::-1] > _MOST_EMPTY] = 0
    ages = np.cumsum(missed[::-1] + 1)[::-1].astype(int)
    history = np.full((ages.max(initial=0), width), np.nan)
    history[-ages] = rows
    return history


def _logs(logs: pd.DataFrame, every: int, period_ms: float, until_ms: float) -> tuple[Floats, Floats]:
    """The rows that hold a reading, and the rows missed after each.

    Logs that are coarser than the rounds give a row each all the same. The tracker then expects a round to bring as
    much change as a row did, which errs on the side of wide error bars.
    """
    if interval_s := interval_of(logs):
        step_ms = max(period_ms, 1000 * interval_s)
        times_ms = np.array([1000 * time.timestamp() for time in pd.DatetimeIndex(logs.index).to_pydatetime()])
        places, end = np.rint((times_ms - times_ms[-1]) / step_ms), np.rint((until_ms - times_ms[-1]) / step_ms)
    else:
        step_ms, places, end = period_ms, np.arange(1 - len(logs), 1) // every, -1
    table = logs.groupby(places).last().dropna(how="all")
    if rows_lacking(table.to_numpy()):  # the nodes were flashed for a tracker that had learned from them row by row
        table = logs.set_axis(np.arange(1 - len(logs), 1)).dropna(how="all")
    return table.to_numpy(), _shortened(np.diff([*table.index, end]) - 1, step_ms)


def _shortened(missed: Floats, step_ms: float) -> Floats:
    """Whole days are left out, which keeps the time of day. One stays, so that what came before counts as old.

    An absence below -1 is of unknown length, and is taken for a long one.
    """
    day = min(max(1, round(DAY_MS / step_ms)), _LONGEST_DAY)
    return np.where((missed >= -1) & (missed < day), np.maximum(missed, 0), day + missed % day)
