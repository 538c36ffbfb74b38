"""The manual's figures, from the benchmarks' stored output: python -m tools.bench.figures

A benchmark hands each of its tables to `record`, which prints it. With RECORD=1 in the environment, it is also stored
as results/NAME.json. This command writes docs/evidence/figures.md and the README's headline figures from those files,
and tests/test_docs.py fails while either is out of step with them.
"""

import json
import math
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, get_args

ROOT = Path(__file__).resolve().parents[2]
RESULTS = Path("tools/bench/results")
PAGE = Path("docs/evidence/figures.md")
Section = Literal["Batteries", "Accuracy", "Faults", "Speed", "On a board", "The papers"]
Row = Mapping[str, object]

CREDITS = {
    "intel_lab": "Intel Berkeley Research Lab (db.csail.mit.edu/labdata)",
    "tao_buoys": "TAO Project Office of NOAA PMEL, through the UCI El Nino set",
    "molene": "Molene set (B. Girault, Licence Ouverte)",
}
_INTRODUCTION = """\
# Figures

`python -m tools.bench.figures` writes this page from the benchmarks' stored output. Each table gives the commit at
which it ran and, unless it was measured only once, the command that repeats it. All ran on a busy virtual machine
with two AMD EPYC cores, so compare times only within a table. Nothing ran on a physical board. `CHECKOUT` is a
checkout of 0.1.0, and `DATA` stands for a folder of data sets, which do not ship with sparsemote.

**The tracker was developed on the Intel, TAO and Molene sets, so they are no independent test of it.**
"""
_HEADLINES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- /figures -->)", re.S)


@dataclass(frozen=True)
class Table:
    section: Section
    title: str
    method: str  # a sentence or two, with any target that was missed
    credits: list[str]
    command: str
    commit: str
    rows: list[dict[str, str]]
    headline: str  # a sentence for the README, or nothing

    def markdown(self) -> str:
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        cells = [columns, *([row.get(column) or "-" for column in columns] for row in self.rows)]
        header, *lines = (" | ".join(line) for line in cells)
        rows = "\n".join([header, "|".join(["---"] * len(columns)), *lines])
        source = f"`{self.command}`, at {self.commit}." if self.command else f"Measured once, at {self.commit}."
        credits = f" Data: {'; '.join(self.credits)}." if self.credits else ""
        return f"### {self.title}\n\n{self.method}\n\n{rows}\n\n{source}{credits}\n"


def cell(value: object) -> str:
    """A float gets three significant digits, and keeps all of its whole ones."""
    if isinstance(value, float) and math.isnan(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def credits_of(paths: Iterable[Path | str]) -> list[str]:
    """Of the known data sets among these files, which go by their folders' names."""
    folders = {Path(path).parent.name for path in paths}
    return [credit for name, credit in CREDITS.items() if name in folders]


def _command(seed: int | None) -> str:
    """As it was typed, with its seed, and without the paths of this machine."""
    spec = sys.modules["__main__"].__spec__
    seeded = [] if seed is None or str(seed) in sys.argv else [str(seed)]
    arguments = [re.sub(r"^[/.].*/(?=[^/]+/[^/]+\.\w+)", "DATA/", argument) for argument in sys.argv[1:]]
    arguments = [re.sub(r"^/.*", "CHECKOUT", argument) for argument in arguments]
    return shlex.join(["python", *(["-m", spec.name] if spec else sys.argv[:1]), *seeded, *arguments])


def record(
    name: str,
    section: Section,
    title: str,
    method: str,
    rows: Iterable[Row],
    *,
    seed: int | None = None,
    credits: Iterable[str] = (),
    headline: str = "",
) -> None:
    """Each row maps a column's heading to its cell. A section's tables stand in the order of their names."""
    commit = subprocess.run(["git", "rev-parse", "--short=7", "HEAD"], cwd=ROOT, capture_output=True, text=True).stdout
    cells = [{column: cell(value) for column, value in row.items()} for row in rows]
    method, headline = " ".join(method.split()), " ".join(headline.split())
    table = Table(section, title, method, list(credits), _command(seed), commit.strip(), cells, headline)
    print(table.markdown(), flush=True)
    if os.environ.get("RECORD") == "1":
        text = json.dumps(asdict(table), indent=1, ensure_ascii=False)
        (ROOT / RESULTS / f"{name}.json").write_text(f"{text}\n", "utf-8")


def anchor(heading: str) -> str:
    """What GitHub makes of a heading."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def pages(root: Path) -> dict[Path, str]:
    """What the page of figures and the README should hold."""
    stored = [Table(**json.loads(path.read_text("utf-8"))) for path in sorted((root / RESULTS).glob("*.json"))]
    parts, headlines = [_INTRODUCTION], ""
    for section in get_args(Section):
        tables = [table for table in stored if table.section == section]
        if tables:
            parts += [f"## {section}\n", *(table.markdown() for table in tables)]
        for table in tables:
            if table.headline:
                headlines += f"- {table.headline} ([method]({PAGE.as_posix()}#{anchor(table.title)}))\n"
    readme = root / "README.md"
    return {root / PAGE: "\n".join(parts), readme: _HEADLINES.sub(lambda _: headlines, readme.read_text("utf-8"))}


if __name__ == "__main__":
    for page, content in pages(ROOT).items():
        page.write_text(content, "utf-8")
