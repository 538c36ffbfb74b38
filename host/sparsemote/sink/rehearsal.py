"""A watch played over the history, so that the forecasts are good from the first round."""

import math

import numpy as np
import pandas as pd

from sparsemote.arrays import Floats
from sparsemote.scenario.schema import DEFAULT_HEARTBEAT
from sparsemote.sink.terms import Terms
from sparsemote.tracking.forecast.forecaster import Forecaster
from sparsemote.tracking.kalman.bounds import find_bounds
from sparsemote_node.exchange.band import TREND_BYTES, Band
from sparsemote_node.link.words import LARGEST_READING

_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 200, 900, 60_000


def rehearsed(terms: Terms, history: Floats, day: float | None) -> Forecaster:
    """`day` is in rounds, if that is known."""
    nodes, trend = history.shape[1], bytearray(TREND_BYTES)
    rows = history[-int(np.clip(_MOST_CELLS // nodes, _LEAST_ROWS, _MOST_ROWS)) :]
    rows = np.where(np.abs(rows) < LARGEST_READING * terms.step, rows, np.nan) / terms.step
    limits = (-np.inf, np.inf) if terms.turn else find_bounds(np.rint(rows))
    forecaster = Forecaster(nodes, terms.reach, terms.turn_steps, limits, day)
    # A live sink's history has only the reports. Nodes look at what lies between them, but that is not learned from.
    filled = pd.DataFrame(rows).ffill() if terms.turn else pd.DataFrame(rows).interpolate()
    bands, ages = [Band() for _ in range(nodes)], np.zeros(nodes, int)
    for band in bands:
        band.take_terms(bytearray(terms.packed), 0)
    for row, real in zip(np.rint(filled.to_numpy()), ~np.isnan(rows), strict=True):
        ages += 1
        sent, trends = [], []
        for node, (band, reading, age) in enumerate(zip(bands, row.tolist(), ages.tolist(), strict=True)):
            if not math.isnan(reading):
                band.pass_turns(1)
                if not band.look(int(reading)) or age >= DEFAULT_HEARTBEAT:
                    sent.append(node)
                    trends.append(bytes(trend[: band.write_trend(trend, 0)]))
        for node, forecast in zip(sent, forecaster.forecast(np.array(sent, np.intp), row[sent], trends), strict=True):
            bands[node].begin(int(row[node]), forecast)
        ages[sent] = 0
        forecaster.next_round(real, row)
    return forecaster
