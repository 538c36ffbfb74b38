"""Every feature beside its peers, a table each: python3 tools/dev.py bench [SEED] [FEATURE ...]

Times are the processor's, with those of child processes, and a command's include its start.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

import sparsemote
from sparsemote.arrays import Floats, Indices
from sparsemote.data.readings import read_readings
from sparsemote.emulator.backends import Backend
from sparsemote.emulator.setup import set_up
from sparsemote.scenario.loading import load_scenario
from tests.support.fields import as_table, field
from tests.support.problems import error, sparse_problem
from tools.bench import peers
from tools.bench.bytecode import solve_rounds
from tools.bench.figures import cell, record
from tools.bench.measure import fresh_seed, timed
from tools.bench.selection import NOISE_VARIANCE, Case

SPARSE_SIZES = ((64, 24, 3), (256, 72, 10), (2560, 720, 100))  # columns, rows, non-zeros


def _processor_s() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


clocked = partial(timed, clock=_processor_s)


class Row(NamedTuple):
    case: str
    way: str
    seconds: float
    error: float = math.nan


def command(*arguments: object) -> float:
    line = [sys.executable, "-m", "sparsemote", *map(str, arguments)]
    return clocked(partial(subprocess.run, line, check=True, capture_output=True))[1]


def summarized(key: str, *arguments: object) -> tuple[float, float]:
    out = Path(f"out-{arguments[0]}")  # a command replaces only its own files
    return command(*arguments, "--out", out, "--overwrite"), json.loads((out / "summary.json").read_text())[key]


def _recovered(matrix: Floats, measurements: Floats, arithmetic: Any) -> Floats:
    return sparsemote.recover(matrix, measurements, arithmetic=arithmetic).coefficients


def recover(seed: int) -> Iterator[Row]:
    """Recovering a sparse signal

    Each cell gives the median time and, in brackets, the error relative to the signal. There are 50 problems with 3
    non-zeros, 50 with 10, and one with 100. Ours are in bold. OMP that is told the count can be faster, but neither
    finds that count nor gives error bars.
    """
    ours = {f"**{arithmetic}**": partial(_recovered, arithmetic=arithmetic) for arithmetic in ("float", "fixed")}
    for (width, rows, nonzeros), count in zip(SPARSE_SIZES, (50, 50, 1), strict=True):
        problems = [sparse_problem([seed, number], rows, width, nonzeros) for number in range(count)]
        case = f"{rows} rows, {width} columns"
        for name, method in (ours | peers.recovery_peers(nonzeros)).items():
            method(*sparse_problem(0, 120, 128)[:2])  # loads what is compiled
            runs = [(*clocked(partial(method, matrix, values)), signal) for matrix, values, signal, _ in problems]
            yield Row(case, name, *np.median([(took, error(found, signal)) for found, took, signal in runs], axis=0))
        limit = np.median([error(oracle, signal) for _, _, signal, oracle in problems])
        yield Row(case, "least squares on the true support", math.nan, limit)


def select(seed: int) -> Iterator[Row]:
    """Selecting nodes

    Each cell gives the median time and, in brackets, the share of the field's variance that the chosen set leaves.
    Ours are in bold. PySensors is faster, but keeps no energy constraint and certifies no bound.
    """
    ways: dict[str, Callable[[Case], Indices]] = {
        "**Newton**": lambda case: case.solve().nodes,
        "cvxpy with SCS": lambda case: case.solve("cvxpy").nodes,
        "**Newton**, no energy constraint": lambda case: (
            sparsemote.select_nodes(case.basis, case.precisions, NOISE_VARIANCE, case.count).nodes
        ),
        "PySensors' QR, no energy constraint": lambda case: peers.pysensors_nodes(
            case.basis, case.precisions, case.count
        ),
    }
    rng = np.random.default_rng(seed)
    for nodes, modes, count, problems in (16, 16, 6, 20), (64, 64, 25, 10), (640, 64, 25, 3):
        cases = [Case(rng, nodes, modes, count) for _ in range(problems)]
        for name, way in ways.items():
            way(Case(rng, 8, 8, 3))
            runs = []
            for case in cases:
                chosen, seconds = clocked(partial(way, case))
                variance = case.objective(np.bincount(chosen, minlength=nodes).astype(float))
                runs.append([seconds, variance / np.sum(1 / case.precisions)])
            yield Row(f"{count} of {nodes}, {modes} modes", name, *np.median(runs, axis=0))


def plan(seed: int) -> Iterator[Row]:
    """Planning beside PySensors

    Each cell gives the time and, in brackets, the RMSE with a fifth of a synthetic field read. PySensors is faster: it
    picks one fixed set, where `plan` chooses in every round and replays the baselines.
    """
    rng = np.random.default_rng(seed)
    sparsemote.plan(as_table(field("daily", rng, 100, 10)), select=2)
    for nodes, rows in (10, 300), (50, 1000), (50, 10_000):
        table, count = as_table(field("daily", rng, rows, nodes)).round(4), nodes // 5
        table.to_csv("logs.csv")
        case = f"{nodes} nodes, {rows} rows"
        found, seconds = clocked(partial(sparsemote.plan, table, select=count, train=0.6))
        yield Row(case, "**Python**", seconds, found.summary["rmse_unread"])
        arguments = ("plan", "logs.csv", "--select", count, "--train", 0.6)
        yield Row(case, "**command**, with its report", *summarized("rmse_unread", *arguments))
        peer, seconds = clocked(partial(peers.tuned_pysensors, table.to_numpy(), count, 0.6))
        yield Row(case, "PySensors, tuned", seconds, peer)


def run(seed: int) -> Iterator[Row]:
    """An emulated round

    Each cell gives the time and, in brackets, the error. The printed algorithm is the consensus paper's in NumPy, with
    no radio and no firmware, so it is far faster than an emulated consensus filter.
    """
    large = {"network.nodes": 720, "network.radius_m": 200, "protocol.exchange": "direct", "selection.count": 72}
    sparsemote.run("paper-six", changes={"rounds": 1})
    for name, more in ("paper-six", {}), ("dense-consensus", {}), ("harary-72", {}), ("demo", {}), ("demo", large):
        rounds = 1 if name == "dense-consensus" else 10
        changes = more | {"seed": seed, "rounds": rounds}
        case = f"`{name}`" + ", 720 nodes, `direct`" * bool(more)
        key = "rmse_unread" if name == "demo" else "median_error"
        for backend in get_args(Backend)[: 1 if more else 2]:
            results, seconds = clocked(partial(sparsemote.run, name, changes=changes, backend=backend))
            yield Row(case, f"**Python**, backend `{backend}`", seconds / rounds, results.summary[key])
        seconds, reached = summarized(key, "run", name, *_set(changes))
        yield Row(case, "**command**, with its report", seconds / rounds, reached)
        if name != "demo":
            reached, seconds = clocked(partial(peers.printed_algorithm, set_up(load_scenario(name, changes))))
            yield Row(case, "the printed algorithm, to 0.01", seconds, reached)


def node(seed: int) -> Iterator[Row]:
    """A node's solve

    Time and (error) on MicroPython's unix port, with the kernels as machine code and as bytecode.
    """
    for (width, rows, nonzeros), rounds in zip(SPARSE_SIZES, (20, 20, 1), strict=True):
        signal = {"signal.samples": width, "signal.rows": rows // 6, "signal.nonzeros": nonzeros}
        setup = set_up(load_scenario("paper-six", signal | {"seed": seed, "rounds": rounds}))
        for name, viper in ("**viper**", True), ("plain bytecode", False):
            yield Row(f"{rows} rows, {width} columns", name, *solve_rounds(setup, viper))


def _set(changes: dict[str, object]) -> list[str]:
    return [f"--set={key}={value}" for key, value in changes.items()]


def _both_ways(nodes: int, seed: int) -> Iterator[tuple[str, Callable[[], object], list[str]]]:
    """Each feature's name, its call and its command."""
    sized: dict[str, object] = {"network.nodes": nodes, "selection.count": nodes // 5, "seed": seed}
    hourly = sized | {"rounds": 48, "protocol.period_s": 3600}
    relays = {"rounds": 3, "protocol.exchange": "direct", "network.range_m": round(400 / nodes**0.5)}
    for name, scenario, changes in (
        ("a star", "lora-thirty", hourly),
        ("a tolerance", "lora-thirty", hourly | {"selection.tolerance": 0.5, "selection.policy": "sdp"}),
        ("under water", "sea-twelve", hourly),
        ("routes", "demo", sized | relays),
    ):
        yield f"`run`, {name}", partial(sparsemote.run, scenario, changes=changes), ["run", scenario, *_set(changes)]
    swept = sized | {"rounds": 1}
    yield (
        "`sweep`",
        partial(sparsemote.sweep, "demo", {"channel.loss": [0, 0.3]}, seeds=2, changes=swept),
        ["sweep", "demo", "--vary=channel.loss=0,0.3", "--seeds=2", *_set(swept)],
    )
    yield (
        "`footprint`",
        partial(sparsemote.footprint, "lora-thirty", changes=hourly),
        ["footprint", "lora-thirty", *_set(hourly)],
    )
    yield (
        "`build`",
        partial(sparsemote.build, "lora-thirty", "heltec-wsl3", "built", changes=hourly, overwrite=True),
        ["build", "lora-thirty", "--board=heltec-wsl3", *_set(hourly)],
    )


def commands(seed: int) -> Iterator[Row]:
    """Each feature, from Python and as a command

    A command's time includes its start and its files. The stars run 48 rounds, the routes 3, and the sweep is four
    rounds of `demo`. The logs are a year of hourly rows.
    """
    for _, call, _ in _both_ways(10, seed):
        call()  # loads what is compiled
    for nodes in 20, 200:
        for name, call, arguments in _both_ways(nodes, seed):
            yield Row(f"{nodes} nodes", name, clocked(call)[1])
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                yield Row(f"{nodes}, command", name, command(*arguments))
        as_table(field("daily", np.random.default_rng(seed), 8760, nodes)).round(2).to_csv("logs.csv")
        yield Row(f"{nodes} nodes", "reading logs", clocked(partial(read_readings, Path("logs.csv")))[1])


FEATURES = {feature.__name__: feature for feature in (recover, select, plan, run, node, commands)}


def _cell(row: Row) -> str:
    took = f"{cell(row.seconds)} s" if row.seconds >= 1 else f"{cell(1000 * row.seconds)} ms"
    return f"{'' if math.isnan(row.seconds) else took} {'' if math.isnan(row.error) else f'({row.error:.2g})'}".strip()


def _recovery_headline(rows: list[Row]) -> str:
    middle = {row.way: row for row in rows if row.case.startswith(f"{SPARSE_SIZES[1][1]} rows")}
    ours, *others = (middle[way].seconds for way in ("**float**", "ARDRegression", "fastrvm"))
    return f"""**Speed.** Recovering 10 of 256 coefficients takes {1000 * ours:.1f} ms, which is {others[0] / ours:.0f}
        times as fast as ARDRegression and {others[1] / ours:.0f} times as fast as fastrvm."""


def main() -> None:
    wanted = [name for name in sys.argv[1:] if not name.isdigit()] or list(FEATURES)
    if not FEATURES.keys() >= set(wanted):
        sys.exit(f"the features are {', '.join(FEATURES)}")
    seed = fresh_seed()
    for name in wanted:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            rows = list(FEATURES[name](seed))
        by_way: dict[str, dict[str, str]] = {row.way: {"way": row.way} for row in rows}
        for row in rows:
            by_way[row.way][row.case] = _cell(row)
        title, _, method = str(FEATURES[name].__doc__).partition("\n")
        headline = _recovery_headline(rows) if name == "recover" else ""
        record(f"speed-{name}", "Speed", title, method, by_way.values(), seed=seed, headline=headline)


if __name__ == "__main__":
    main()
