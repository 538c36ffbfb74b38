import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from sparsemote.data.nodes import read_nodes
from sparsemote.data.readings import read_readings
from sparsemote_node.solver import solver


def test_the_demo_writes_every_file(command, tmp_path):
    status, printed = command("demo")
    folder = tmp_path / "results" / "demo"
    assert status == 0
    assert "10 of 40" in printed
    tables = {
        name: pd.read_csv(folder / f"{name}.csv", index_col=0)
        for name in ("estimates", "std", "reference", "truth", "selected")
    }
    assert {table.shape for table in tables.values()} == {(24, 40)}
    summary = json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)
    unread = (tables["estimates"] - tables["truth"])[tables["selected"] == 0]
    assert (unread**2).stack().mean() ** 0.5 == pytest.approx(summary["rmse_unread"], rel=1e-6)
    assert summary["rmse_unread"] < 0.2 * summary["rmse_training_mean"]
    assert (summary["format"], summary["lifetime_rounds"], summary["lifetime_bound"]) == (1, None, None)
    page = (folder / "report.html").read_text("utf-8")
    assert "<h2>The network works.</h2>" in page

    words = " ".join(printed.replace("│", "").split())
    days, reading_all = (float(found.replace(",", "")) for found in re.findall(r"([\d,.]+) days", words)[:2])
    assert days > 2 * reading_all > 0
    assert 0 < float(re.search(r"tolerance of 0.5 C, the worst error is (\d\.\d+)", words)[1]) <= 0.5
    assert list(read_readings(folder / "logs.csv")) == list(read_nodes(folder / "nodes.csv").index)


def test_earlier_results_are_kept_unless_the_user_says_otherwise(command, tmp_path):
    line = "run paper-six --set rounds=1"
    assert command(line)[0] == command(line)[0] == 0
    assert sorted(folder.name for folder in (tmp_path / "results").iterdir()) == ["paper-six", "paper-six-2"]
    status, printed = command(f"{line} --seed 7 --out results/paper-six")
    assert (status, "--overwrite" in printed) == (2, True)
    assert command(f"{line} --seed 7 --out results/paper-six --overwrite")[0] == 0
    assert json.loads((tmp_path / "results/paper-six/summary.json").read_text())["seed"] == 7


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run paper-six --set chanel.loss=0.1", "did you mean channel"),
        ("run paper-six --set loss", "table.key=value"),
        ("run nothing.toml", "neither a scenario file"),
        ("run paper-six --seed -1", "seed"),
        ("run paper-six --backend jython", "jython"),
    ],
)
def test_bad_input_is_status_2_and_writes_nothing(command, tmp_path, line, message):
    status, printed = command(line)
    assert (status, message in printed, "Traceback" in printed) == (2, True, False)
    assert not list(tmp_path.iterdir())


def test_a_planted_fault_in_the_firmware_is_status_1(command, monkeypatch):
    right = solver.shifted
    monkeypatch.setattr(solver, "shifted", lambda value, left: right(value + value // 500, left))
    status, printed = command("run paper-six --set rounds=4")
    assert (status, "DISAGREE" in printed) == (1, True)


def test_help_needs_no_heavy_import():
    script = "import sys, sparsemote.cli; sys.exit(bool({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        (["init"], ["numpy", "pandas"]),
        (["run", "paper-six", "--set", "rounds=1"], ["cvxpy", "matplotlib", "networkx", "scipy.stats", "serial"]),
    ],
)
def test_a_command_starts_without_libraries_that_it_does_not_use(tmp_path, arguments, unneeded):
    script = f"import sys; sys.modules |= dict.fromkeys({unneeded}); import sparsemote.__main__"
    assert subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path).returncode == 0


def test_init_writes_a_scenario_that_then_stands_for_its_name(command, tmp_path):
    assert command("init")[0] == 0
    path = tmp_path / "field-five.toml"
    path.write_text(path.read_text().replace("rounds = 72", "rounds = 2"))
    assert command("init")[0] == 2
    assert command("run field-five --out out")[0] == 0
    assert len(pd.read_csv(tmp_path / "out" / "estimates.csv")) == 2


def test_the_version_is_the_projects(command):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert command("--version") == (0, f"sparsemote {project['version']}\n")


def test_a_board_is_named_in_any_case_and_a_node_that_does_not_solve_says_so(command):
    status, printed = command("footprint field-five --board Pico-W")
    assert (status, "the sink solves" in printed) == (0, True)
