"""A chart of fixed curves, as plain data. `picture` of web/chart.js draws it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike

from sparsemote.report.page import packed

BLUE, ORANGE, INK, GREEN, PURPLE, GREY = "#0b6e99", "#e08a00", "#333333", "#2e8b57", "#8e4a9e", "#999999"
RED = "#c62828"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, INK, "#8c564b", "#d968b3", "#8f9000", "#17aebe")
MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "x", "star", "cross")


@dataclass(frozen=True)
class Axis:
    label: str
    kind: Literal["log", "whole"] | None = None
    names: list[str] | None = None  # of 0, 1, 2 and so on
    letters: int | None = None  # to which a name is cut
    include: list[float] | None = None  # values that are always in view
    range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Curve:
    """Curves of one name share an entry in the legend. A level is a line across the chart, and has no `x`."""

    name: str | None
    x: ArrayLike = field(repr=False)
    y: ArrayLike = field(repr=False)
    colour: str = BLUE
    kind: Literal["line", "dots", "level"] = "line"
    dash: Literal["dashed", "dotted"] | None = None
    width: float | None = None
    marker: str | None = None  # one of MARKERS
    size: float | None = None
    hollow: bool = False
    low: ArrayLike | None = field(default=None, repr=False)  # the ends of a 95% interval
    high: ArrayLike | None = field(default=None, repr=False)
    labels: list[str] | None = None  # beside each point
    notes: list[str] | None = None  # in each point's tip


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    x: Axis
    y: Axis
    curves: list[Curve] = field(repr=False)

    def data(self) -> dict[str, Any]:
        return {"x": _given(self.x), "y": _given(self.y), "curves": list(map(_given, self.curves))}


def _given(part: Axis | Curve) -> dict[str, Any]:
    return {
        name: packed(value, "f8") if name in ("x", "y", "low", "high") else value
        for name, value in vars(part).items()
        if value is not None
    }
