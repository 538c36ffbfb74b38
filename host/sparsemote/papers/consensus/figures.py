"""Figures 5 to 12: their data, from the trials of all seeds, and their pictures. Fixed-point results are orange."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from sparsemote.papers.consensus.settings import SIX, Settings
from sparsemote.papers.consensus.trial import (
    CENTRAL,
    CENTRAL_INNER,
    CENTRAL_SCALED,
    CHANGING,
    DVSBL,
    FIXED,
    INNER,
    RESET,
    SCALED,
    TWIN,
    Trial,
)
from sparsemote.reference.bases import dct_basis
from sparsemote.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, Axis, Curve, Picture

TRUTH = "original"
Styles = dict[str, dict[str, Any]]
_LINES: Styles = {
    TRUTH: {"colour": GREY, "width": 3},
    DVSBL: {"colour": BLUE, "width": 1.2},
    FIXED: {"colour": ORANGE, "kind": "dots", "size": 3},
    TWIN: {"colour": ORANGE, "dash": "dotted"},
    INNER: {"colour": PURPLE, "marker": "square"},
    CHANGING: {"colour": GREEN, "width": 1.2},
    RESET: {"colour": GREY},
    CENTRAL: {"colour": INK, "dash": "dashed", "width": 1},
}
_SPIKES: Styles = {
    TRUTH: {"colour": GREY, "width": 1},
    DVSBL: {"colour": BLUE, "kind": "dots", "size": 8, "hollow": True, "width": 0.5},
    FIXED: {"colour": ORANGE, "kind": "dots", "size": 2},
}
_SERIES = _LINES | {FIXED: {"colour": ORANGE, "width": 1.5}}
_FIRST_ITERATIONS = 20


@dataclass(frozen=True)
class Measures:
    sparse: dict[int, list[Trial]]  # by the network's nodes, a trial a seed
    series: list[Trial]
    costs: pd.DataFrame  # a row for each network and exchange


def curve(trials: list[Trial], name: str, power: int = 1) -> "pd.Series[float]":
    """By iteration, the median over the seeds of the mean over the watched nodes: eq. 54, or squared eq. 55."""
    return pd.concat([(trial.tracks[name].errors ** power).mean(axis=1) for trial in trials], axis=1).median(axis=1)


def figure_tables(settings: Settings, measures: Measures) -> dict[int, pd.DataFrame]:
    """By the figure's number. A column's name is a curve's, and then perhaps a colon and a node."""
    six, medium, large = (measures.sparse[nodes] for nodes in settings.sizes)
    first, series = six[0], measures.series[0]
    by_node = {
        name: pd.concat([trial.tracks[name].errors for trial in six]).groupby(level=0).median()
        for name in (DVSBL, FIXED)
    }
    estimates = _each_node({name: pd.DataFrame(first.tracks[name].last.T) for name in (DVSBL, FIXED)})
    shown = (CENTRAL, DVSBL, CENTRAL_SCALED, SCALED, FIXED)
    coefficients = pd.DataFrame({TRUTH: series.problem.truth} | {name: series.tracks[name].last[0] for name in shown})
    tables = {
        5: _each_node(first.energies),
        6: _each_node(by_node).join(pd.DataFrame({name: curve(six, name) for name in (CENTRAL, TWIN)})),
        7: pd.DataFrame({TRUTH: first.problem.truth}).join(estimates),
        8: _curves(medium, 1),
        9: _curves(large, 1),
        10: _curves(large, 2),
        11: coefficients,
        12: pd.DataFrame(dct_basis(settings.samples) @ coefficients.to_numpy(), columns=coefficients.columns),
    }
    axes = {7: "index", 11: "coefficient", 12: "sample"}
    return {number: table.rename_axis(axes.get(number, "iteration")) for number, table in tables.items()}


def variation(trial: Trial) -> float:
    """The norm of a series about its mean, which is its first DCT coefficient."""
    return float(np.linalg.norm(trial.problem.truth[1:]))


def _curves(trials: list[Trial], power: int) -> pd.DataFrame:
    return pd.DataFrame({name: curve(trials, name, power) for name in trials[0].tracks if name != CENTRAL_INNER})


def _each_node(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.DataFrame(
        {f"{name}: node {node + 1}": table[node] for name, table in tables.items() for node in range(SIX)}
    )


def pictures(settings: Settings, tables: dict[int, pd.DataFrame], source: str) -> list[Picture]:
    error = "error (eq. 54)"
    median = "The median over the seeds of the mean over the nodes that solve, which are spread evenly round the ring."
    median += " The curves for failing links and for a state that is reset are of the first node alone."
    series = f"The first seed, at the first of {settings.medium} nodes, on {source}."
    sizes = tables[11].abs().where(tables[11] != 0)
    return [
        _picture("Figure 5: each node's C_k", "The first seed.", "C_k", tables[5].loc[:_FIRST_ITERATIONS]),
        _picture("Figure 6: error on 6 nodes", "Each node's median over the seeds.", error, tables[6], "log"),
        _picture("Figure 7: the six estimates of x", "The first seed.", "x", tables[7], styles=_SPIKES),
        _picture(f"Figure 8: error on {settings.medium} nodes", median, error, tables[8], "log"),
        _picture(f"Figure 9: error on {settings.large} nodes", median, error, tables[9], "log"),
        _picture(f"Figure 10: average relative error on {settings.large} nodes", median, "eq. 55", tables[10], "log"),
        _picture("Figure 11: DCT coefficients of the temperature", series, "size", sizes, "log", _SPIKES),
        _picture("Figure 12: the temperature, reconstructed", series, "temperature", tables[12], styles=_SERIES),
    ]


def _picture(
    title: str,
    caption: str,
    y_label: str,
    table: pd.DataFrame,
    scale: Literal["log"] | None = None,
    styles: Styles = _LINES,
) -> Picture:
    curves = [
        Curve(name, table.index[values.notna()], values.dropna(), **style)
        for name, style in styles.items()
        for column, values in table.items()
        if str(column).partition(": ")[0] == name
    ]
    return Picture(title, caption, Axis(str(table.index.name), "whole"), Axis(y_label, scale), curves)
