"""What `sweep` hands back: a row a run, and each setting's means with their confidence."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

SWEEP_FILES = ("runs.csv", "report.html")
SHOWN = {
    "rmse_unread": "RMSE on unread nodes",
    "median_error": "Relative error, median",
    "nodes_complete": "Share of results from all readings",
    "coverage_95": "Share within the 95% error bars",
    "bytes_a_node_a_round": "Bytes sent a node a round",
    "lifetime_rounds": "Rounds that the batteries lasted",
}
_MOST_LINES = 20


@dataclass(frozen=True)
class Sweep:
    runs: pd.DataFrame = field(repr=False)  # as runs.csv; docs/reference/results.md describes it
    varied: list[str]
    settings: dict[str, Any]
    resumed: int  # runs that the folder already held
    folder: Path | None

    @property
    def passed(self) -> bool:
        """Whether every run ended, with the nodes' results in agreement with the float reference."""
        return bool((self.runs["status"] == "ok").all())

    @property
    def shown(self) -> dict[str, str]:
        """The main figures that these runs have, with their titles."""
        return {name: title for name, title in SHOWN.items() if name in self.runs and self.runs[name].notna().any()}

    def means(self, figure: str) -> pd.DataFrame:
        """A row a setting: the `runs` that have the figure, its `mean`, and the `margin` of Student's 95% interval."""
        settings = [self.runs[key] for key in self.varied] or [pd.Series("all", self.runs.index, name="runs of")]
        groups = self.runs[figure].astype(float).groupby(settings, sort=False)
        runs = groups.count()
        margin = stdtrit(np.where(runs > 1, runs - 1, np.nan), 0.975) * groups.sem()
        return pd.DataFrame({"runs": runs, "mean": groups.mean(), "margin": margin})

    def lines(self) -> list[tuple[str, list[str]]]:
        """Each setting in words, with its shown figures."""
        means = [self.means(name) for name in self.shown]
        names = [self._setting(row) for row in self.runs.drop_duplicates(self.varied or "scenario").to_dict("records")]
        return [(name, [_spread(*table.iloc[place, 1:]) for table in means]) for place, name in enumerate(names)]

    def headlines(self) -> list[tuple[str, str]]:
        counts = ", ".join(f"{count} {status}" for status, count in self.runs["status"].value_counts().items())
        lines = [("Runs", counts + f" ({self.resumed} were done before)" * bool(self.resumed))]
        if self.shown and len(settings := self.lines()) <= _MOST_LINES:
            title = next(iter(self.shown.values()))
            lines += [("", f"{title}: mean and 95% interval"), *((name, cells[0]) for name, cells in settings)]
        return lines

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

    def _setting(self, row: Any) -> str:
        return ", ".join(f"{key}={row[key]}" for key in self.varied) or "the scenario as it is"


def _spread(mean: float, margin: float) -> str:
    return "" if np.isnan(mean) else f"{mean:.3g}" + f" +- {margin:.2g}" * (not np.isnan(margin))
