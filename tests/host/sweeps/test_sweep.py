import hashlib
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import tomli_w
from distributed import LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from sparsemote import InputError, run, sweep
from sparsemote.cli import app
from sparsemote.report.files import write_files
from sparsemote.report.sweep import Sweep
from sparsemote.report.sweep_page import sweep_files
from sparsemote.scenario.loading import parse_variations
from sparsemote.sweeps.pools import WorkerPool

EXAMPLES = Path(__file__).parents[3] / "examples"
SMALL = {"rounds": 2, "signal.samples": 16, "signal.nonzeros": 1}
FAULTS = [
    {"kind": "burst-loss"},
    {"kind": "corruption"},
    {"kind": "delay", "delay_s": 0.2},
    {"kind": "drift"},
    {"kind": "reboot", "nodes": ["c"], "round": 1},
]
SENSORS = """
import os, pathlib, time
def good(node, round_, value): return value
def wrong(node, round_, value): return 1 / 0
def fatal(node, round_, value): os._exit(3)
def leaving(node, round_, value): raise SystemExit(4)
def slow(node, round_, value):
    if not os.path.exists("hurry"):
        pathlib.Path("waiting").touch()
        time.sleep(100)
    return value
"""


# No `if __name__ == "__main__"`, and a plug-in that no worker could import.
SCRIPT = f"""
import sys, sparsemote
sys.path.append(".")
import swept
print("began", flush=True)
sensors = [lambda node, round_, value: value, swept.slow]
sparsemote.sweep("paper-six", {{"board.sensor": sensors}}, seeds=1, changes={SMALL}, workers=1)
"""
BESIDE = """
import os, pathlib, time
rounds = []
def fatal(node, round_, value):
    while not os.path.exists("waiting"): time.sleep(0.01)
    os.kill(os.getpid(), 9)
def patient(node, round_, value):
    pathlib.Path("waiting").touch()
    while not os.path.exists("crashed"): time.sleep(0.01)
    assert os.environ["OPENBLAS_NUM_THREADS"] == "1"
    assert round_ >= max(rounds, default=0)
    rounds.append(round_)
    return value
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def attempts(monkeypatch):
    """The seeds that were run, by a stand-in for the workers. It draws no pictures, having no figure to show."""
    seeds = []
    monkeypatch.setattr(
        WorkerPool, "attempt", lambda _, job: seeds.append(job.seed) or {"status": "ok", "echo": job.seed}
    )
    return seeds


def workers_under(process):
    return [child for child in process.children(recursive=True) if "popen_loky" in " ".join(command_of(child))]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_example_solver_against_the_built_in_ones(monkeypatch, tmp_path):
    line = re.search("^sparsemote (sweep .*)", (EXAMPLES / "own_solver.py").read_text(), re.MULTILINE)[1]
    small = ["--seeds=2", "--set=rounds=1", "--workers=2", f"--out={tmp_path}"]
    monkeypatch.chdir(EXAMPLES)
    assert CliRunner().invoke(app, [*shlex.split(line), *small]).exit_code == 0
    errors = pd.read_csv(tmp_path / "runs.csv").pivot(index="seed", columns="protocol.solver", values="median_error")
    assert (errors.index.tolist(), set(errors)) == ([1, 2], {"fast", "variational", "own_solver:solve"})
    assert (errors < 0.02).all(axis=None)
    changes = {"protocol.exchange": "direct", "protocol.solver": "own_solver:solve", "rounds": 1}
    alone = run("paper-six", seed=2, changes=changes).summary["median_error"]
    assert errors.loc[2, "own_solver:solve"] == pytest.approx(alone, rel=1e-8)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(words in page for words in ("own_solver:solve", "Energy a node a round (J)", "Period of a round (s)"))


@pytest.mark.usefixtures("micropython")
def test_a_seed_gives_one_trace_in_any_process_on_either_backend_with_any_workers(monkeypatch, tmp_path):
    """The cluster starts before the user's files exist and in another folder, so it knows only what it is sent."""
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "env": {"PYTHONHASHSEED": "2"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path / "dask", **options) as cluster:
        Path("user").mkdir()
        monkeypatch.chdir("user")
        Path("links.csv").write_text("src,dst,p\na,b,0.9\nb,a,0.9\nb,c,0.9\nc,b,0.9\nc,d,0.9\nd,c,0.9\n")
        Path("swept_sensor.py").write_text("from swept_gain import GAIN\ndef read(n, r, value): return GAIN * value")
        Path("swept_gain.py").write_text("GAIN = 0.5")
        changes = SMALL | {"network": {"topology": "links", "links": "links.csv"}, "board.sensor": "swept_sensor:read"}
        asked = {"scenario": "paper-six", "vary": {"faults": [[], FAULTS]}, "seeds": 2, "changes": changes}
        here = sweep(**asked, workers=1).runs
        # The originals go as soon as the sweep has read them.
        there = sweep(
            **asked,
            scheduler=cluster.scheduler_address,
            progress=lambda done, _: done or Path("../user").resolve().rename(tmp_path / "gone"),
        ).runs
        wait_for(lambda: not workers_under(psutil.Process()))
    assert here["status"].tolist() == ["ok"] * 4
    assert here["trace_sha256"].nunique() == 4
    pd.testing.assert_frame_equal(here.drop(columns="seconds"), there.drop(columns="seconds"), check_exact=True)
    for backend in ("python", "micropython"):
        trace = run("paper-six", seed=2, backend=backend, changes=changes | {"faults": FAULTS}).trace
        assert hashlib.sha256(trace).hexdigest() == here["trace_sha256"].iloc[-1]


def test_it_goes_on_after_a_failure_a_crash_and_a_kill():
    Path("swept.py").write_text(SENSORS)
    line = ["sweep", "paper-six", "--seeds=1", *(f"--set={key}={value}" for key, value in SMALL.items())]
    first = [*line, "--workers=1", "--vary=board.sensor=swept:good,swept:slow"]
    with psutil.Popen([sys.executable, "-m", "sparsemote", *first], stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(Path("waiting").exists)
            (worker,) = workers_under(process)
            with pytest.raises(InputError, match="another command is at work"):
                sweep("paper-six", {}, out="results/paper-six-sweep")
        finally:
            process.kill()
    wait_for(lambda: not command_of(worker))
    Path("hurry").touch()
    ended = CliRunner().invoke(
        app, [*line, "--workers=1", "--vary=board.sensor=swept:good,swept:wrong,swept:fatal,swept:slow,swept:leaving"]
    )
    runs = pd.read_csv("results/paper-six-sweep/runs.csv")
    assert (ended.exit_code, "1 were done before" in ended.output) == (1, True)
    assert runs["status"].tolist() == ["ok", "failed", "crashed", "ok", "failed"]
    assert runs["error"][1] == "ZeroDivisionError: division by zero (swept.py, line 4)"
    assert runs["error"][2].endswith("EXIT(3)")
    trace = run(Path("results/paper-six-sweep", runs["scenario"][0]), seed=1).trace
    assert runs["trace_sha256"][0] == runs["trace_sha256"][3] == hashlib.sha256(trace).hexdigest()


def test_a_crash_spares_the_run_beside_it_and_each_run_has_one_thread_and_fresh_modules(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    Path("swept_beside.py").write_text(BESIDE)
    vary = {"board.sensor": ["swept_beside:fatal", "swept_beside:patient"]}
    asked = {"seeds": 1, "changes": SMALL, "progress": lambda done, _: done and Path("crashed").touch()}
    runs = sweep("paper-six", vary, workers=2, **asked).runs
    assert (runs["status"].tolist(), "SIGKILL" in runs["error"][0]) == (["crashed", "ok"], True)
    vary = {"board.sensor": ["swept_beside:patient"], "channel.loss": [0, 0.1]}
    assert sweep("paper-six", vary, workers=1, **asked).passed


@pytest.mark.parametrize("stop", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGKILL)])
def test_a_plain_script_that_is_stopped_leaves_no_process_or_folder(stop):
    Path("swept.py").write_text(SENSORS)
    Path("script.py").write_text(SCRIPT)
    Path("temporary").mkdir()
    Path("random.py").write_text("print('not the library')")
    options = {"env": os.environ | {"TMPDIR": str(Path("temporary").absolute())}, "start_new_session": True}
    with psutil.Popen([sys.executable, "-P", "script.py"], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            wait_for(Path("waiting").exists)
            children, folders = process.children(recursive=True), os.listdir("temporary")
        finally:
            stop(process.pid)
        assert process.communicate(timeout=90)[0] == "began\n"
    wait_for(lambda: not any(map(command_of, children)))
    assert (bool(children), len(folders), os.listdir("temporary")) == (True, 1, [])


def test_ctrl_c_keeps_what_is_done_and_more_seeds_or_values_extend_it(attempts):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep("paper-six", {"rounds": [1]}, seeds=3, out="out", progress=interrupt)
    attempts.clear()
    assert (sweep("paper-six", {"rounds": [1]}, seeds=3, out="out").resumed, len(attempts)) == (2, 1)
    runs = sweep("paper-six", {"rounds": np.array([2, 1])}, seeds=4, out="out").runs
    assert sorted(attempts[1:]) == [1, 2, 3, 4, 4]
    assert runs[["rounds", "seed", "echo"]].values.tolist() == [[r, s, s] for r in (2, 1) for s in (1, 2, 3, 4)]


@pytest.mark.parametrize("changed", ["links.csv", "swept_part.py", "key", "seeds", "format"])
def test_changed_inputs_never_mix_with_old_rows(attempts, changed):
    Path("links.csv").write_text("src,dst,p\n")
    Path("swept_part.py").write_text("def read(node, round_, value): return value\n")
    sys.modules.pop("swept_part", None)
    asked = {"seeds": 2, "changes": {"network.links": "links.csv", "board.sensor": "swept_part:read"}, "out": "out"}
    sweep("paper-six", {}, **asked)
    table = Path("out/runs.csv").read_bytes()
    if changed == "key":
        asked["changes"]["channel.loss"] = 0.1
    elif changed == "seeds":
        asked["seeds"] = 1
    elif changed == "format":
        with closing(sqlite3.connect("out/sweep.db")) as database:
            database.execute("PRAGMA user_version = 2")
    else:
        Path(changed).write_text(Path(changed).read_text() + "\n")
    with pytest.raises(InputError, match="later sparsemote" if changed == "format" else "not in this sweep"):
        sweep("paper-six", {}, **asked)
    assert (Path("out/runs.csv").read_bytes(), len(attempts)) == (table, 2)
    assert sweep("paper-six", {}, **asked, numbered=True).folder == Path("out-2")
    assert sweep("paper-six", {}, **asked, overwrite=True).resumed == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary chanel.loss=0,0.1", "did you mean channel"),
        ("--vary channel.los=0,0.1", "did you mean channel.loss"),
        ("--vary channel.loss=0,2", "channel.loss=2"),
        ("--vary channel.loss=0.1,0.10", "twice"),
        ("--vary channel.loss=0 --vary channel.loss=1", "twice"),
        ("--vary channel.loss=0 --set channel.loss=1", "both set and varied"),
        ("--vary channel.loss", "expected table.key=a,b,c"),
        ("--vary faults=[],[{", "expected table.key=a,b,c"),
        ("--vary protocol.solver=absent:solve", "cannot load"),
        ("--vary seed=1,2", "--seeds"),
        ("--seeds 0", "from 1"),
        ("--seeds 100001", "at most"),
        ("--workers 0", "from 1"),
        ("--workers 2 --scheduler tcp://127.0.0.1", "not both"),
        ("--out .", "--overwrite"),
    ],
)
def test_bad_input_is_refused_before_any_run(attempts, options, message):
    Path("notes.txt").touch()
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, ["sweep", "paper-six", *options.split()], catch_exceptions=False)
    assert (attempts, os.listdir()) == ([], ["notes.txt"])


def test_a_huge_grid_is_refused_without_being_laid_out():
    with pytest.raises(InputError, match="at most 1,000 settings"):
        sweep("paper-six", {"rounds": range(1, 10**15), "signal.rows": range(1, 10**15)})


@given(st.lists(st.integers() | st.text(",[]{}'\"\\=a ", max_size=4), min_size=1, max_size=4), st.booleans())
def test_commas_within_a_value_do_not_split_it(values, nested):
    texts = [tomli_w.dumps({"v": value}).removeprefix("v = ").strip() for value in values]
    if nested:
        texts, values = [f"[{{a = {text}, b = 1}}, 2]" for text in texts], [[{"a": v, "b": 1}, 2] for v in values]
    assert parse_variations([f"k={','.join(texts)},it's,m:n"]) == {"k": [*values, "it's", "m:n"]}


def test_the_interval_is_students_and_names_stay_text():
    """The tables of Student's t give 4.303 for 2 degrees of freedom."""
    names = ["=1+1"] * 3 + ["<script>$\\x$"] * 2
    runs = pd.DataFrame({"network.sink": names, "seed": 1, "status": "ok", "median_error": [1, 2, 3, 5, np.nan]})
    result = Sweep(runs.assign(error=None, release="1"), ["network.sink"], {}, 0, None)
    expected = [[3, 2, 4.303 / 3**0.5], [1, 5, np.nan]]
    np.testing.assert_allclose(result.means("median_error"), expected, rtol=1e-3)
    write_files(Path(), sweep_files(result, "title"))
    assert pd.read_csv("runs.csv")["network.sink"][0] == "'=1+1"
    page = Path("report.html").read_text("utf-8")
    assert ("<script>$" in page, "&lt;script&gt;$" in page, page.count("data-picture=")) == (False, True, 1)
