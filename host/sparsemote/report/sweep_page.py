"""The table of a sweep, and its page with a picture for each main figure that changes."""

from itertools import islice

import numpy as np
import pandas as pd

from sparsemote.report.display import page_of
from sparsemote.report.drawing import MARKERS, PALETTE, Axis, Curve, Picture
from sparsemote.report.files import rows_text
from sparsemote.report.page import render_page
from sparsemote.report.sweep import Sweep, Words, key_words, spread


def sweep_files(sweep: Sweep, title: str) -> dict[str, str]:
    table = rows_text([sweep.runs.columns, *sweep.runs.itertuples(index=False)])
    return {"runs.csv": table, "report.html": sweep_page(sweep, title)}


@page_of.register
def sweep_page(sweep: Sweep, title: str) -> str:
    means = {name: sweep.means(name) for name in sweep.shown}
    changing = [name for name, table in means.items() if table["mean"].max() > 1.001 * table["mean"].min()]
    keys = {key: key_words(key) for key in sweep.varied}
    settings = sweep.runs[sweep.varied].drop_duplicates().to_numpy(object) if keys else np.empty((1, 0))
    rows = [
        [(words.of(value, 9), value) for words, value in zip(keys.values(), setting, strict=True)]
        + [_cell(means[name].iloc[place], words) for name, words in sweep.shown.items()]
        for place, setting in enumerate(settings)
    ]
    charts = [_picture(sweep, name) for name in changing if keys]
    return render_page("sweep.html", title, sweep.settings, sweep=sweep, keys=keys, rows=rows, charts=charts)


def _cell(row: "pd.Series[float]", words: Words) -> tuple[str, float]:
    return spread(row["mean"], row["margin"], words, "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"), row["mean"]


def _picture(sweep: Sweep, name: str) -> Picture:
    """Along x goes the first key of several numbers, or else the first key. The other keys make the curves."""
    along, words, runs = sweep.across or sweep.varied[0], sweep.shown[name], sweep.means(name)["runs"]
    along_words, values, found = key_words(along), sweep.runs[along].drop_duplicates(), list(sweep.curves(name, along))
    curves, drawn = [], min(len(found), len(PALETTE))
    for place, (others, table) in enumerate(islice(found, drawn)):
        if sweep.across:
            x = along_words.scale * table[along].to_numpy()
        else:
            x = pd.Index(values).get_indexer(pd.Index(table[along])) + 0.07 * (place - (drawn - 1) / 2)
        mean, margin = words.scale * table["mean"], words.scale * table["margin"]
        low, high = ((mean + sign * margin).clip(0, 100 if words.unit == "%" else None) for sign in (-1, 1))
        curves.append(
            Curve(
                others or None, x, mean, PALETTE[place], "line" if sweep.across else "dots",
                marker=MARKERS[place % len(MARKERS)], low=low, high=high,
            )
        )  # fmt: skip
    if sweep.across:
        x_axis = Axis(along_words.title, "whole" if values.dtype.kind == "i" else None)
    else:
        names = [along_words.of(value, 9) for value in values]
        x_axis = Axis(along_words.title, "whole", names, max(40 // len(names), 6))
    each = f"{runs.max()}" if runs.min() == runs.max() else f"{runs.min()} to {runs.max()}"
    caption = f"The mean of {each} runs a setting, in its 95% confidence interval."
    if runs.max() < 2:
        caption = "One run a setting. A confidence interval takes two or more."
    if len(found) > drawn:
        caption += f" These are the first {drawn} of {len(found)} curves; the table below has all."
    y_axis = Axis(words.title, include=None if words.unit == "%" else [0])
    return Picture(words._replace(unit="").title, caption, x_axis, y_axis, curves)
