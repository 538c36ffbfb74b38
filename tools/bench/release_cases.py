"""One case of `release.py`, timed in whichever sparsemote is on the path. It may use only what 0.1.0 had in public."""

import json
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import sparsemote

YEAR_ROUNDS = 365 * 144  # of ten minutes


def _seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least, since other processes only ever add to it."""
    taken = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        taken.append(time.process_time() - began)
    return min(taken)


def run(seed: int, name: str, changes: dict[str, object], smaller: dict[str, object]) -> dict[str, float]:
    sparsemote.run(name, changes=changes | smaller | {"rounds": 1})  # loads what is compiled
    return {"seconds": _seconds(partial(sparsemote.run, name, seed=seed, changes=changes))}


def year(seed: int) -> dict[str, float]:
    """With its results and files. A month is timed at each end, once the tracker has all the history that it keeps."""
    sparsemote.run("lora-thirty", changes={"rounds": 200})
    stamps: list[float] = []
    whole = partial(sparsemote.run, "lora-thirty", seed=seed, changes={"rounds": YEAR_ROUNDS}, out="year")
    seconds = _seconds(partial(whole, progress=lambda *_: stamps.append(time.process_time())))
    months = np.diff(stamps[:: YEAR_ROUNDS // 12] + stamps[-1:])
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": seconds, "last_over_second_month": months[-1] / months[1], "megabytes": megabytes}


def plan(path: str, options: dict[str, Any], warm_up: str) -> dict[str, float]:
    """A small plan first loads what is compiled."""
    sparsemote.plan(warm_up, select=2)
    began = time.process_time()
    summary = sparsemote.plan(path, **options).summary
    seconds, gigabytes = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {"seconds": seconds, "gigabytes": gigabytes} | {key: summary[key] for key in ("rmse_unread", "coverage_95")}


def recover(seed: int, arithmetic: Any) -> dict[str, float]:
    rng, times = np.random.default_rng(seed), []
    for _ in range(30):
        matrix, signal = rng.choice([-1.0, 1.0], (72, 256)), np.zeros(256)
        signal[rng.choice(256, 10, replace=False)] = rng.normal(size=10)
        measurements = matrix @ signal + rng.normal(0, 0.01, 72)
        times.append(_seconds(partial(sparsemote.recover, matrix, measurements, arithmetic=arithmetic), 5))
    return {"seconds": float(np.median(times))}


def select(seed: int) -> dict[str, float]:
    rng, times = np.random.default_rng(seed), []
    for _ in range(20):
        basis, precisions = np.linalg.qr(rng.normal(size=(64, 64)))[0], 10 ** rng.uniform(-1, 2, 64)
        times.append(_seconds(partial(sparsemote.select_nodes, basis, precisions, 0.01, 25), 5))
    return {"seconds": float(np.median(times))}


if __name__ == "__main__":
    case, *arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[case](*arguments)))
