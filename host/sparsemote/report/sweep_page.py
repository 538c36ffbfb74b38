"""The table of a sweep, and its page with a picture for each main figure."""

import textwrap
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.ticker import AutoLocator

from sparsemote.report.drawing import Picture, new_axes, with_legend
from sparsemote.report.files import rows_text
from sparsemote.report.page import render_page
from sparsemote.report.sweep import Sweep

_MOST_CURVES = 10  # as many as have colours of their own


def sweep_files(sweep: Sweep, title: str) -> dict[str, str]:
    pictures = (_picture(sweep.means(name), name, heading) for name, heading in sweep.shown.items())
    page = render_page("sweep.html", title, sweep.settings, pictures=pictures, sweep=sweep)
    table = rows_text([sweep.runs.columns, *sweep.runs.itertuples(index=False)])
    return {"runs.csv": table, "report.html": page}


def _picture(means: pd.DataFrame, name: str, title: str) -> Picture:
    """Along x goes the first key of several numbers, or else the first key. The other keys make the curves."""
    keys, table = list(map(str, means.index.names)), means.reset_index()
    numeric = [key for key in keys if table[key].dtype.kind in "if" and table[key].nunique() > 1]
    across = (numeric or keys)[0]
    others = [key for key in keys if key != across]
    figure, axes = new_axes(across, name)
    if numeric:
        table = table.assign(x=table[across]).sort_values("x", kind="stable")
        if table[across].dtype.kind == "f":
            axes.xaxis.set_major_locator(AutoLocator())
    else:
        table["x"], values = pd.factorize(table[across])
        axes.set_xticks(range(len(values)), [_text(value, 100 // len(values)) for value in values])
        axes.set_xlim(-0.5, len(values) - 0.5)
    curves = table.groupby(others or np.zeros(len(table)), sort=False)
    drawn = min(curves.ngroups, _MOST_CURVES)
    for place, (_, curve) in enumerate(islice(curves, drawn)):
        label, x, mean = (
            _text(", ".join(f"{key}={curve[key].iloc[0]}" for key in others), 40),
            curve["x"],
            curve["mean"],
        )
        most = 1 if name in ("nodes_complete", "coverage_95") else None
        low, high = ((mean + sign * curve["margin"]).clip(0, most) for sign in (-1, 1))
        if numeric:
            axes.fill_between(x, low, high, color=f"C{place}", alpha=0.18, linewidth=0)
        else:
            x = x + 0.06 * (place - (drawn - 1) / 2)
            axes.vlines(x, low, high, color=f"C{place}", alpha=0.35, linewidth=9)
        axes.plot(x, mean, "o-" if numeric else "o", color=f"C{place}", markersize=4, label=label)
    fewest, most_runs = means["runs"].min(), means["runs"].max()
    runs = f"{most_runs}" if fewest == most_runs else f"{fewest} to {most_runs}"
    caption = (
        f"The mean of {runs} runs a setting. The band is its 95% confidence interval, which takes two runs or more."
    )
    if curves.ngroups > drawn:
        caption += f" These are the first {drawn} of {curves.ngroups} curves; the table below has all."
    return Picture(title, caption, with_legend(figure) if others else figure)


def _text(value: object, width: int) -> str:
    """Between two dollar signs matplotlib would read a formula."""
    return textwrap.fill(str(value), max(width, 6), max_lines=4, placeholder="...").replace("$", r"\$")
