"""The manual against the product."""

import re
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import typer

import sparsemote
from sparsemote.data.options import ReadOptions
from sparsemote.scenario.loading import bundled_names, known_keys
from sparsemote_hil import desk
from tests.support.networks import SMALL_CONSENSUS, SMALL_SELECTION
from tools.bench import figures

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs" / "reference"
MOST_WORDS = 22_000
REACHES = {
    "flash": (sparsemote, "flash"),
    "sink": (sparsemote, "live_sink"),
    "sweep": (sparsemote, "sweep"),
    "hil": (pytest, "main"),
}


def test_every_scenario_key_and_bundled_name_is_described():
    page = "".join((REFERENCE / f"{name}.md").read_text("utf-8") for name in ("scenarios", "hardware", "energy"))
    keys = {key.rpartition(".")[2] for key in known_keys()} - set(ReadOptions.model_fields)
    assert [name for name in [*keys, *bundled_names()] if not re.search(rf"`\[?{name}\]?`", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text("utf-8"))
    targets = [(page.parent / path if path else page, heading) for path, heading in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [(path.name, heading) for path, heading in targets if heading and heading not in anchors(path)] == []


def anchors(page):
    return [figures.anchor(heading) for heading in re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_source_names_only_pages_that_exist():
    folders = [ROOT / name for name in ("firmware", "host", "hil", "tools", "tests", "examples")]
    sources = [path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".toml", ".lua")]
    named = {(path, page) for path in sources for page in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))}
    assert named
    assert [(path.name, page) for path, page in named if not (ROOT / page).exists()] == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in [*PAGES, *ROOT.glob("docs/**/*.svg")]) <= MOST_WORDS


def test_the_figures_are_those_that_the_benchmarks_stored():
    stale = [page.name for page, text in figures.pages(ROOT).items() if page.read_text("utf-8") != text]
    assert stale == [], "run python -m tools.bench.figures"


def blocks(page, language):
    return [
        text
        for kind, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
        if kind == language
    ]


def commands(page):
    """A line with a [bracket] or a PLACEHOLDER is a synopsis."""
    lines = [line for block in blocks(page, "") for line in block.splitlines() if line.startswith("sparsemote ")]
    return [
        line.removeprefix("sparsemote ").partition(" #")[0] for line in lines if not re.search(r"\[--|SCENARIO", line)
    ]


def as_options(changes):
    return " ".join(f"--set {key}={value}" for key, value in changes.items())


@pytest.fixture
def users_files(tmp_path):
    """What the pages take the reader to have."""
    times, rng = pd.date_range("2024-03-01", periods=100, freq="h", name="time"), np.random.default_rng(0)
    logs = pd.DataFrame(
        20 + rng.normal(size=(100, 1)).cumsum(axis=0) + rng.normal(0, 0.1, (100, 12)), times
    ).add_prefix("n")
    for name in ("logs", "intel", "readings", "temperature"):
        logs.to_csv(tmp_path / f"{name}.csv")
    (90 - 2 * logs).to_csv(tmp_path / "humidity.csv")
    pd.DataFrame({"id": logs.columns, "x": range(12), "y": 0}).to_csv(tmp_path / "nodes.csv", index=False)
    (demo := tmp_path / "results" / "demo").mkdir(parents=True)
    for name in ("logs.csv", "nodes.csv"):
        shutil.copy(tmp_path / name, demo)
    pd.DataFrame({"id": ["gate"], "x": 2.5, "y": 1}).to_csv(tmp_path / "places.csv", index=False)
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.mark.usefixtures("users_files", "usb")
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, command, monkeypatch):
    """Studies are made small. Those that need a port or a cluster stop where they would reach it; other tests go on."""
    smaller = {
        "sweep": "--seeds 1 --workers 1 --set rounds=1 --set signal.samples=48",
        "reproduce consensus": f"--seeds 1 {as_options(SMALL_CONSENSUS | {'iterations': 4})}",
        "reproduce selection": f"--seeds 1 {as_options(SMALL_SELECTION)}",
        "run sea-twelve": "--set rounds=2",
        "run demo": "--set rounds=3",
        "run lora-thirty": "--set rounds=2",
    }
    for line in commands(page):
        name, extra = line.split()[0], "".join(extra for start, extra in smaller.items() if line.startswith(start))
        with monkeypatch.context() as patch:
            if outside := name in ("flash", "sink", "hil") or "--scheduler" in line:
                reach = mock.Mock(side_effect=typer.Exit(0))
                patch.setattr(*((desk, "desk") if "--stand-ins" in line else REACHES[name]), reach, raising=False)
            status, printed = command(f"{line} {extra}")
        assert status == 0, f"{line}\n{printed}"
        assert not outside or reach.called


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any("import sparsemote" in text for text in blocks(page, "python"))]
)
def test_the_python_examples_run(page, capsys):
    names = {}
    for example in blocks(page, "python"):
        exec(example, names)
    assert capsys.readouterr().out


def test_the_scenarios_run(users_files):
    (users_files / "example.toml").write_text(blocks(REFERENCE / "scenarios.md", "toml")[0])
    results = sparsemote.run(users_files / "example.toml", changes={"rounds": 6})
    assert results.alive["n4"].tolist() == [1, 1, 0, 0, 0, 1]


def test_the_scenario_of_several_quantities_runs(tmp_path):
    (tmp_path / "three.toml").write_text(blocks(ROOT / "docs" / "guides" / "quantities.md", "toml")[0])
    results = sparsemote.run(tmp_path / "three.toml", changes={"rounds": 4, "signal.history": 40})
    units = {name: part.summary["unit"] for name, part in results.quantities.items()}
    assert units == {"temperature": "°C", "humidity": "%", "pressure": "hPa"}
