"""What `reproduce` hands back: a paper's figures with their data, and how each of its claims fared."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from sparsemote.report.display import Displayed, page_of
from sparsemote.report.drawing import Picture
from sparsemote.report.folders import Out, reserve
from sparsemote.report.page import render_page
from sparsemote.report.results import RESULTS_FORMAT


@dataclass(frozen=True)
class Claim:
    paper: str  # what it says
    ours: str  # what we measured, and why it differs if it does
    verdict: Literal["held", "did not hold", "depends on the reading"]


def claim(paper: str, ours: str, *holds: object) -> Claim:
    """`holds` has a truth value for each reading of the paper."""
    return Claim(paper, ours, "held" if all(holds) else "depends on the reading" if any(holds) else "did not hold")


@dataclass(frozen=True)
class Reproduction(Displayed):
    title: str
    notes: list[str]  # what ran on what, and what stood in for what
    claims: list[Claim]
    settings: dict[str, Any]
    pictures: list[Picture] = field(repr=False)
    data: dict[str, pd.DataFrame] = field(repr=False)  # by file name without .csv, such as "figure-5"
    shown: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)  # tables for the page, by heading
    folder: Path | None = None  # that `reproduce` wrote to

    def headlines(self) -> list[tuple[str, str]]:
        return [(claim.paper, claim.verdict) for claim in self.claims]

    def write(self, out: Out) -> None:
        """In place of an earlier study's files."""
        page = _page(self, self.title)
        summary = {"format": RESULTS_FORMAT, "claims": list(map(asdict, self.claims)), "settings": self.settings}
        tables = {f"{name}.csv": table for name, table in self.data.items()}
        with reserve(out, "reproduce") as folder:
            folder.write({**tables, "summary.json": summary, "report.html": page}, outdated=folder.own())


@page_of.register
def _page(study: Reproduction, title: str) -> str:
    return render_page("reproduction.html", study.title, study.settings, study=study)
