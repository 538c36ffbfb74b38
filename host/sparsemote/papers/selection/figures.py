"""Figures 1 to 5: their data, from the lives of all layouts, and their pictures."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import iqr

from sparsemote.papers.selection.schemes import BOUND, FULLEST, OURS, RANDOM, ROTATION, SEPARATE, SHARED
from sparsemote.papers.selection.settings import Settings
from sparsemote.papers.selection.trial import Life
from sparsemote.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, Axis, Curve, Picture

COLOURS = {RANDOM: GREY, SHARED: ORANGE, SEPARATE: GREEN, OURS: BLUE, ROTATION: RED, FULLEST: PURPLE, BOUND: INK}


@dataclass(frozen=True)
class Measures:
    """A column for each scheme. A row is a count of selected nodes, and its values are means over the layouts."""

    errors: pd.DataFrame  # medians over rounds and layouts; a column for each scheme and solver
    rounds: pd.DataFrame
    left_j: pd.DataFrame
    node_left_j: pd.DataFrame  # a row for each node of the first layout, nearest first, at the settings' count
    efficiency: pd.DataFrame  # rounds a joule
    unevenness_j: pd.DataFrame  # the interquartile range of the nodes' remaining energy


def measure(settings: Settings, lives: list[Life]) -> Measures:
    table = pd.DataFrame(
        [(life.scheme, life.count, life.rounds, life.left_j.sum(), iqr(life.left_j)) for life in lives],
        columns=["scheme", "selected", "rounds", "left_j", "unevenness_j"],
    )
    table["efficiency"] = table["rounds"] / (settings.nodes * settings.battery_j - table["left_j"])
    errors = pd.DataFrame(
        [
            (errors_column(life.scheme, solver), life.count, error)
            for life in lives
            for solver, rounds in life.errors.items()
            for error in rounds
        ],
        columns=["scheme", "selected", "error"],
    )
    first: dict[str, object] = {}
    for life in lives:
        if life.count == settings.count:
            first.setdefault(life.scheme, life.left_j)
    return Measures(
        errors=errors.pivot_table("error", "selected", "scheme", "median", sort=False),
        node_left_j=pd.DataFrame(first, index=np.arange(1, settings.nodes + 1)).rename_axis("node"),
        **{name: table.pivot_table(name, "selected", "scheme", sort=False) for name in table.columns[2:]},
    )


def errors_column(scheme: str, solver: str) -> str:
    return f"{scheme}: {solver}"


def pictures(settings: Settings, measures: Measures) -> list[Picture]:
    schedule = "The bound's line is the cheapest schedule that lasts as long as any can."
    errors = (
        "Eq. 23, the median. The bound's line is the best nodes for a support known in advance, whatever they cost."
    )
    lifetime = "Rounds that every node pays for in full. No schedule outlasts the bound."
    nodes = f"With {settings.count} nodes a round, on the first layout. {schedule}"
    return [
        _picture("Figure 1: reconstruction error", errors, "error", measures.errors, log=True),
        _picture("Figure 2: lifetime", lifetime, "rounds", measures.rounds),
        _picture("Figure 3: energy left when the first node dies", schedule, "joules, all nodes", measures.left_j),
        _picture("Figure 4: energy left at each node", nodes, "joules", measures.node_left_j),
        _picture("Figure 5: energy efficiency", schedule, "rounds a joule", measures.efficiency),
    ]


def _picture(title: str, caption: str, y_label: str, table: pd.DataFrame, log: bool = False) -> Picture:
    curves = []
    for label, values in table.items():
        scheme, _, solver = str(label).partition(": ")
        dash: Literal["dotted", "dashed"] | None = (
            "dotted" if scheme == BOUND else "dashed" if solver == "OMP" else None
        )
        curves.append(Curve(str(label), table.index, values, COLOURS[scheme], dash=dash, marker="circle", size=4))
    across = Axis("node, nearest to the sink first" if table.index.name == "node" else "nodes selected", "whole")
    return Picture(title, caption, across, Axis(y_label, "log") if log else Axis(y_label, include=[0]), curves)
