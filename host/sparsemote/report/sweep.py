"""What `sweep` hands back: a row a run, each setting's means with their confidence, and those in words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from sparsemote.report.display import Displayed
from sparsemote.report.wording import listed, number, titled
from sparsemote.scenario.loading import place_of

SWEEP_FILES = ("runs.csv", "report.html")
_MOST_LINES = 20
_MOST_SENTENCES = 4
_LEAST_CHANGE = 0.01  # of a figure, to be worth a mention


class Words(NamedTuple):
    """For a figure or a varied key."""

    name: str
    unit: str = ""
    scale: int = 1  # 100 for a share that is shown as a percentage

    @property
    def title(self) -> str:
        return titled(self.name[0].upper() + self.name[1:], self.unit)

    def of(self, value: Any, digits: int = 3) -> str:
        if isinstance(value, bool | np.bool_):
            return "on" if value else "off"
        if not isinstance(value, int | float | np.number):
            return str(value)
        return number(self.scale * float(value), digits) + (self.unit if self.unit in ("", "%") else f" {self.unit}")


_ERROR, _ENERGY = "rmse_unread", "joules_a_node_a_round"
_FIGURES = {
    "median_error": Words("median relative error"),
    "nodes_complete": Words("share of results from all readings", "%", 100),
    "coverage_95": Words("share within the 95% error bars", "%", 100),
    "bytes_a_node_a_round": Words("traffic a node a round", "bytes"),
    _ENERGY: Words("energy a node a round", "J"),
    "period_s": Words("period of a round", "s"),
    "mah_a_day": Words("worst node's charge", "mAh a day"),
    "battery_days": Words("battery life", "days"),
    "lifetime_rounds": Words("time that the batteries lasted", "rounds"),
}
_KEYS = {
    "channel.loss": Words("frame loss", "%", 100),
    "channel.duty_cycle": Words("duty cycle", "%", 100),
    "channel.model": Words("channel model"),
    "channel.bitrate": Words("bit rate", "bit/s"),
    "network.nodes": Words("number of nodes"),
    "network.degree": Words("number of neighbours"),
    "selection.count": Words("number of nodes read a round"),
    "selection.policy": Words("selection policy"),
    "selection.lifetime": Words("promised share of the longest life", "%", 100),
    "selection.heartbeat": Words("heartbeat", "rounds"),
    "signal.rows": Words("number of projections a node"),
    "signal.kind": Words("kind of signal"),
    "signal.snr_db": Words("signal-to-noise ratio", "dB"),
    "board.kind": Words("board"),
    "faults": Words("set of faults"),
    "rounds": Words("number of rounds"),
}
_UNITS = {
    "s": "s", "ms": "ms", "m": "m", "j": "J", "w": "W", "v": "V", "ma": "mA", "mc": "mC", "db": "dB", "dbm": "dBm",
    "khz": "kHz", "mhz": "MHz", "ppm": "ppm", "kb": "kB",
}  # fmt: skip


def key_words(key: str) -> Words:
    """A key's name ends with its unit, if it has one."""
    if (place := place_of(key))[2:]:  # of one quantity
        name, inner = place[1:3] if place[0] == "quantities" else place[2:0:-1]
        return (own := key_words(inner))._replace(name=f"{own.name} of {name}")
    *words, last = key.rpartition(".")[2].split("_")
    plain = Words(" ".join(words), _UNITS[last]) if words and last in _UNITS else Words(" ".join([*words, last]))
    return _KEYS.get(key, plain)


@dataclass(frozen=True)
class Sweep(Displayed):
    runs: pd.DataFrame = field(repr=False)  # as runs.csv; docs/reference/results.md describes it
    varied: list[str]
    settings: dict[str, Any]
    resumed: int  # runs that the folder already held
    folder: Path | None

    @property
    def passed(self) -> bool:
        """Whether every run ended, with the nodes' results in agreement with the float reference."""
        return bool((self.runs["status"] == "ok").all())

    @cached_property
    def shown(self) -> dict[str, Words]:
        """The main figures that these runs have."""
        apart = [match for name in self.runs if (match := re.fullmatch(f"(quantities_(.+)_){_ERROR}", str(name)))]
        errors = {match[0]: Words(f"RMSE of {match[2]} on unread nodes", self._unit(match[1])) for match in apart}
        figures = (errors or {_ERROR: Words("RMSE on unread nodes", self._unit(""))}) | _FIGURES
        found = {name: words for name, words in figures.items() if self._figure(name).notna().any()}
        if found.keys() - _FIGURES.keys():  # the RMSE says the same, in the readings' unit
            found.pop("median_error", None)
        free = not self._figure(_ENERGY).any()  # ideal hardware
        return {name: words for name, words in found.items() if not (free and name in (_ENERGY, "mah_a_day"))}

    @cached_property
    def across(self) -> str | None:
        """The first varied key that has several numbers."""
        numeric = (key for key in self.varied if self.runs[key].dtype.kind in "if" and self.runs[key].nunique() > 1)
        return next(numeric, None)

    def means(self, figure: str) -> pd.DataFrame:
        """A row a setting: the `runs` that have the figure, its `mean`, and the `margin` of Student's 95% interval."""
        settings = [self.runs[key] for key in self.varied] or [pd.Series("all", self.runs.index, name="runs of")]
        groups = self._figure(figure).groupby(settings, sort=False)
        runs = groups.count()
        margin = stdtrit(np.where(runs > 1, runs - 1, np.nan), 0.975) * groups.sem()
        return pd.DataFrame({"runs": runs, "mean": groups.mean(), "margin": margin})

    def curves(self, figure: str, along: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Rows of `means`, with the keys as columns, for each combination of the other keys; and that in words."""
        table, others = self.means(figure).reset_index(), [key for key in self.varied if key != along]
        for _, curve in table.groupby(others or np.zeros(len(table)), sort=False):
            ordered = curve.sort_values(along) if along == self.across else curve
            yield self._in_words(curve[others].to_dict("records")[0]) if others else "", ordered

    def findings(self) -> list[tuple[str, list[str]]]:
        """The result as sentences: each is a beginning and its clauses. It names only changes beyond the noise."""
        ended = replace(self, runs=self.runs[self.runs["status"].isin(["ok", "disagreed"])])
        return [(start, clauses) for start, clauses in ended._findings() if clauses]

    def headlines(self) -> list[tuple[str, str]]:
        counts = ", ".join(f"{count} {status}" for status, count in self.runs["status"].value_counts().items())
        lines = [("Runs", counts + f" ({self.resumed} were done before)" * bool(self.resumed))]
        for name, words in list(self.shown.items())[:1]:
            if len(means := self.means(name).reset_index().to_dict("records")) <= _MOST_LINES:
                lines.append(("", f"{words.title}: mean and 95% interval"))
                lines += [(self._setting(row), spread(row["mean"], row["margin"], words, " +- ")) for row in means]
        return lines + [("Result", f"{start}, {listed(clauses)}.") for start, clauses in self.findings()]

    def warnings(self) -> list[str]:
        """One for each way in which runs went wrong, with the first such run; and one if releases are mixed."""
        wrong = self.runs[self.runs["status"] != "ok"]
        reasons = wrong["error"].astype(object).fillna("the nodes' results differ from the float reference")
        notes = [
            f"{len(runs)} of the runs {runs['status'].iloc[0]}, first at {self._setting(runs.iloc[0])}, "
            f"seed {runs['seed'].iloc[0]}: {reason}"
            for reason, runs in wrong.groupby(reasons, sort=False)
        ]
        if len(notes) > _MOST_LINES:
            notes[_MOST_LINES:] = ["runs.csv has the other failures."]
        if len(releases := sorted(set(self.runs["release"]))) > 1:
            notes.append(
                f"The means mix runs of sparsemote {' and '.join(releases)}, whose figures may differ. "
                "runs.csv gives each run's release, and --overwrite runs them all again."
            )
        return notes

    def _findings(self) -> Iterator[tuple[str, list[str]]]:
        if not (self.shown and self.varied):
            return
        curves = {name: list(self.curves(name, self.across)) for name in self.shown} if self.across else {}
        if curves and len(first := next(iter(curves.values()))) <= _MOST_SENTENCES:
            for at, (others, curve) in enumerate(first):
                yield self._along(others, curve), self._clauses({name: curves[name][at][1] for name in curves}, True)
        else:
            tables = {name: self.means(name).reset_index() for name in self.shown}
            yield "Among these settings", self._clauses(tables, False)

    def _figure(self, name: str) -> "pd.Series[float]":
        """The energy has a column for each of its uses."""
        columns = self.runs.filter(like=name) if name == _ENERGY else self.runs.reindex(columns=[name])
        return columns.astype(float).sum(axis=1, min_count=1)

    def _unit(self, prefix: str) -> str:
        units = self.runs.reindex(columns=[f"{prefix}unit"]).iloc[:, 0].dropna().unique()
        return str(units[0]) if len(units) == 1 else ""

    def _setting(self, row: Any) -> str:
        return ", ".join(f"{key}={row[key]}" for key in self.varied) or "the scenario as it is"

    def _in_words(self, values: Any) -> str:
        keys = {key: key_words(key) for key in self.varied if key in values}
        return listed([f"{words.name} {words.of(values[key], 9)}" for key, words in keys.items()])

    def _along(self, others: str, curve: pd.DataFrame) -> str:
        words = key_words(str(self.across))
        low, high = (words.of(value, 9) for value in curve[self.across].iloc[[0, -1]])
        return f"{f'With {others}, as' if others else 'As'} the {words.name} goes from {low} to {high}"

    def _clauses(self, tables: dict[str, pd.DataFrame], ordered: bool) -> list[str]:
        clauses = [self._clause(self.shown[name], table, ordered) for name, table in tables.items()]
        if not clauses[0] and tables[first := next(iter(tables))]["mean"].count() > 1:
            clauses[0] = f"the {self.shown[first].name} shows no clear change"
        return list(filter(None, clauses))

    def _clause(self, words: Words, table: pd.DataFrame, ordered: bool) -> str:
        rows = table.dropna(subset="mean").fillna({"margin": 0}).to_dict("records")
        ranked = sorted(rows, key=lambda row: row["mean"])
        if not rows or not _differ(low := ranked[0], high := ranked[-1]):
            return ""
        ends = sorted([rows[0], rows[-1]], key=lambda row: row["mean"])
        if ordered and len(rows) == len(table) and _differ(*ends) and not any(map(_differ, ends, (low, high))):
            start, end = rows[0]["mean"], rows[-1]["mean"]
            times = f" ({number(end / start, 2)} times)" if 0 < 1.5 * start <= end else ""
            way = "rises" if end > start else "falls"
            return f"the {words.name} {way} from {words.of(start)} to {words.of(end)}{times}"
        keys = [self.across] if ordered else self.varied
        least, most = (
            f"{words.of(row['mean'])} with {self._in_words({key: row[key] for key in keys})}" for row in (low, high)
        )
        return f"the {words.name} ranges from {least} to {most}"


def _differ(one: Any, other: Any) -> bool:
    gap, size = abs(one["mean"] - other["mean"]), max(abs(one["mean"]), abs(other["mean"]))
    return bool(gap > max(np.hypot(one["margin"], other["margin"]), _LEAST_CHANGE * size))


def spread(mean: float, margin: float, words: Words, sign: str) -> str:
    """A mean with its margin, unless that is too small to show in the mean's digits."""
    return number(words.scale * mean) + (sign + number(words.scale * margin, 2)) * bool(margin > 1e-6 * abs(mean))
