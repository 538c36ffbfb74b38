"""The sink on a folder that holds a year: python -m tools.bench.sink_year [NODES [ROUNDS]]

A day of `lora-thirty`, with that many nodes, is emulated, and its rounds are copied until the folder holds a month or a
year. A month already fills the tracker's history. A new process then starts on the folder twice: first without its
tables, and then to emulate ROUNDS more. Memory is the process's resident set, which includes the emulated nodes.
"""

import json
import resource
import sqlite3
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import psutil

from sparsemote import live_sink
from sparsemote.live.overview import Overview
from sparsemote.locks import temporary_folder
from tools.bench.figures import record

_DAY, _PERIOD_MS = 144, 600_000  # rounds
_WARM_ROUNDS = 300  # by which the tracker has learned anew, twice


def changes_for(nodes: int) -> dict[str, object]:
    return {"network.nodes": nodes, "selection.count": max(1, nodes // 10)}


def fill(folder: Path, nodes: int, days: int) -> None:
    """It leaves no tables."""
    live_sink("lora-thirty", out=folder, emulate=True, rounds=_DAY, changes=changes_for(nodes))
    with closing(sqlite3.connect(folder / "sink.db")) as state, state:
        state.execute("UPDATE rounds SET time_ms = time_ms - ?", [(days - 1) * _DAY * _PERIOD_MS])
        copy = "INSERT INTO rounds SELECT number + ?, time_ms + ?, json FROM rounds WHERE number <= ?"
        state.executemany(copy, ((day * _DAY, day * _DAY * _PERIOD_MS, _DAY) for day in range(1, days)))
        notes = json.loads(state.execute("SELECT json FROM notes").fetchone()[0])
        state.execute("UPDATE notes SET json = ?", [json.dumps(notes | {"tables": {}})])
    for table in folder.glob("*.csv"):
        table.unlink()


def _run(folder: Path, nodes: int, rounds: int) -> tuple[float, list[float], float]:
    """The processor's seconds until the first round has ended, the megabytes after each round, and their peak."""
    times_s, sizes = [], []

    def watch(_: Overview, news: str) -> None:
        if not news:
            times_s.append(time.process_time())
            sizes.append(psutil.Process().memory_info().rss / 1e6)

    live_sink("lora-thirty", out=folder, emulate=True, rounds=rounds, changes=changes_for(nodes), watch=watch)
    return times_s[0], sizes, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def measure(nodes: int, days: int, rounds: int) -> dict[str, object]:
    with temporary_folder() as folder, ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        fresh.submit(fill, folder, nodes, days).result()
        rewriting_s, _, rewriting_mb = fresh.submit(_run, folder, nodes, 1).result()
        start_s, sizes, peak_mb = fresh.submit(_run, folder, nodes, rounds).result()
        return {
            "days held": days,
            "folder, MB": sum(path.stat().st_size for path in folder.iterdir()) / 1e6,
            "start, CPU s": start_s,
            "writing all tables anew, CPU s": rewriting_s - start_s,
            "peak memory, MB": max(peak_mb, rewriting_mb),
            f"after {_WARM_ROUNDS} more rounds": sizes[min(_WARM_ROUNDS, rounds) - 1],
            f"after {rounds:,}": sizes[-1],
        }


if __name__ == "__main__":
    node_count, more = (int(sys.argv[place]) if sys.argv[place:] else usual for place, usual in ((1, 200), (2, 1500)))
    record(
        "sink-year",
        "Speed",
        "The sink after a year",
        f"""{node_count} emulated nodes, a round every 10 minutes. The folder is filled with copies of one emulated day:
        no process ran for the whole year.""",
        [measure(node_count, days, more) for days in (30, 365)],
    )
