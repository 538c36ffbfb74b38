"""Synthetic fields of the kinds that a default must cope with, for the benchmarks."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from sparsemote.arrays import Floats

KINDS = ("slow", "fast", "daily", "few-rows", "gappy", "quantized", "scales", "independent")


def field(kind: str, rng: np.random.Generator, rows: int = 1000, nodes: int = 40) -> Floats:
    rows, nodes = (100, 100) if kind == "few-rows" else (rows, nodes)
    places = rng.random((nodes, 2))
    root = np.linalg.cholesky(np.exp(-cdist(places, places) / (0.001 if kind == "independent" else 0.6)))
    memory = {"slow": 0.998, "fast": 0.3, "independent": 0.99, "quantized": 0.99}.get(kind, 0.95)
    shocks = rng.normal(size=(rows + 500, nodes)) @ root.T
    values = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)[500:]
    values += rng.normal(15, 2, nodes) + rng.normal(0, 0.02, values.shape)
    if kind == "daily":
        hours = np.arange(rows)[:, None] + rng.normal(0, 1.5, nodes)
        values += rng.uniform(2, 6, nodes) * np.maximum(np.sin(2 * np.pi * hours / 24), -0.3)
    if kind == "gappy":
        values[rng.random(values.shape) < 0.3] = np.nan
        for node, start in enumerate(rng.integers(-rows // 4, rows, nodes // 2)):
            values[max(start, 0) : start + rows // 3, node] = np.nan
        values[: 7 * rows // 10, -2:] = np.nan
    if kind == "quantized":
        values = np.round(2 * values) / 2
        values[:, :3] = 4
    if kind == "scales":
        values *= 10 ** rng.uniform(-2, 2, nodes)
    return np.asarray(values)


def rain(rng: np.random.Generator, rows: int, nodes: int) -> Floats:
    """Millimetres in a gauge that tips at 0.2. Most hours are dry."""
    weather = field("plain", rng, rows, nodes)
    return np.asarray(np.round(15 * np.maximum(weather - weather.mean(axis=0) - 0.4, 0) ** 2) / 5)


def wind(rng: np.random.Generator, rows: int, nodes: int, prevailing: Floats | float = 0) -> Floats:
    """Whole degrees from north."""
    weather = field("plain", rng, rows, nodes)
    return np.asarray(np.round(prevailing + 30 * (weather - weather.mean(axis=0))) % 360)


def as_table(rows: Floats) -> pd.DataFrame:
    times = pd.date_range("2024-01-01", periods=len(rows), freq="h", name="time")
    return pd.DataFrame(rows, times, [f"n{node}" for node in range(rows.shape[1])])


def placed_field(rng: np.random.Generator, rows: int, nodes: int, stretch: float = 1) -> tuple[Floats, Floats]:
    """Positions within a square kilometre, and their readings. The field changes `stretch` times as slowly along x."""
    places = rng.random((nodes, 2))
    root = np.linalg.cholesky(np.exp(-cdist(places / [stretch, 1], places / [stretch, 1]) / 0.6))
    weather = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=(rows + 50, nodes)), axis=0)[50:]
    return 1000 * places, 15 + (2 * weather + rng.normal(size=nodes)) @ root.T + rng.normal(0, 0.05, (rows, nodes))
