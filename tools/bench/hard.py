"""Hard problems and awkward matrices, on fresh seeds: python -m tools.bench.hard [SEED]

It takes about six minutes.
"""

import time
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

from sparsemote import recover
from sparsemote.arrays import Floats
from sparsemote.reference.variational import Beliefs, Moments, sweep
from sparsemote_node.solver.arithmetic import FixedFast
from tests.support.kinds import KINDS, awkward_problem, judge
from tests.support.problems import error, sparse_problem
from tools.bench.figures import Row, record
from tools.bench.measure import fresh_seed, timed

RUNS = 100
SUCCESS = 0.05
COUNTS = ("right", "right and converged", "wrong and converged", "and outside the error bars")
NOISE_AT_20_DB = 0.1 * np.sqrt(10 * 25 / 72)
WAYS: dict[str, dict[str, Any]] = {"float": {}, "fixed": {"arithmetic": "fixed"}, "omp": {"method": "omp"}}
Problem = tuple[Floats, Floats, Floats]


def problems(seed: int, equal: bool = False, **case: Any) -> list[Problem]:
    made = []
    for number in range(RUNS):
        matrix, measurements, drawn, _ = sparse_problem([seed, number], **case)
        signal = 5 * np.sign(drawn) if equal else drawn
        made.append((matrix, measurements + matrix @ (signal - drawn), signal))
    return made


def printed_successes(batch: list[Problem]) -> int:
    count = 0
    for matrix, measurements, signal in batch:
        moments, beliefs = Moments.of(matrix, measurements), Beliefs.initial(len(signal))
        for _ in range(150):
            beliefs = sweep(moments, beliefs)
        count += error(beliefs.mean, signal) < SUCCESS
    return count


def outcomes(batch: list[Problem], **options: Any) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
    """Whether each run succeeded, and whether it said that it converged."""
    results = [(recover(matrix, measurements, **options), signal) for matrix, measurements, signal in batch]
    succeeded = [error(result.coefficients, signal) < SUCCESS for result, signal in results]
    return np.array(succeeded), np.array([result.converged for result, _ in results])


def hard(title: str, batch: list[Problem]) -> Row:
    (succeeded, converged), (in_float, _) = (outcomes(batch, arithmetic=name) for name in ("fixed", "float"))
    return {
        "non-zeros": title,
        "the paper's algorithm": printed_successes(batch),
        "float": int(in_float.sum()),
        "fixed": int(succeeded.sum()),
        "failures that say so": f"{(~converged[~succeeded]).sum()} of {(~succeeded).sum()}",
    }


def easy(title: str, batch: list[Problem]) -> None:
    """The fallback's cost is all the time from its first turn to the end of the solve."""
    explore, extra_s, total_s, converged, fell_back = FixedFast.explore, 0.0, 0.0, 0, 0
    began: list[float] = []

    def watched(self: FixedFast, first: bool) -> int:
        began.append(time.process_time())
        return explore(self, first)

    with mock.patch.object(FixedFast, "explore", watched):
        for matrix, measurements, _ in batch:
            result, seconds = timed(partial(recover, matrix, measurements, arithmetic="fixed"))
            extra_s += time.process_time() - began[0] if began else 0
            total_s += seconds
            converged += result.converged
            fell_back += bool(began)
            began.clear()
    extra = f"the fallback ran in {fell_back} and added {extra_s / (total_s - extra_s):.0%} to the time"
    print(f"{title}: {converged} of {RUNS} say converged=True; {extra}")


def awkward(seed: int, kind: str) -> Row:
    """Prints the counts of every way, and returns those of fixed point."""
    batch, cells = [awkward_problem(kind, [seed, number]) for number in range(RUNS)], {}
    for name, options in WAYS.items():
        results = [(recover(matrix, measurements, **options), signal) for matrix, measurements, signal in batch]
        wrong, beyond = np.array([judge(result, signal) for result, signal in results]).T
        sure = np.array([result.converged for result, _ in results])
        cells[name] = [int(np.sum(runs)) for runs in (~wrong, sure & ~wrong, sure & wrong, sure & beyond)]
    print(f"  {kind:24} {cells}", flush=True)
    return {"matrix or signal": kind, **dict(zip(COUNTS, cells["fixed"], strict=True))}


def covered(title: str, batch: list[Problem]) -> None:
    for name, options in WAYS.items():
        results = [(recover(matrix, measurements, **options), signal) for matrix, measurements, signal in batch]
        held = [(np.abs(result.coefficients - signal) <= 1.96 * result.std)[signal != 0] for result, signal in results]
        print(f"{title}, {name}: the 95% error bars hold {np.mean(held):.1%} of the true non-zeros")


def main() -> None:
    seed = fresh_seed()
    rows = [
        hard("25", problems(seed, nonzeros=25)),
        hard("30", problems(seed, nonzeros=30)),
        hard("20 of equal size", problems(seed, equal=True, nonzeros=20)),
    ]
    method = f"Runs out of {RUNS} in which `recover` has an error under {SUCCESS}, with 72 rows and 256 columns."
    record("accuracy-recover-hard", "Accuracy", "Hard problems", method, rows, seed=seed)
    easy("10 non-zeros, the paper's noise", problems(seed))
    easy("10 non-zeros, 20 dB", problems(seed, noise=NOISE_AT_20_DB))
    covered("20 dB", problems(seed, noise=NOISE_AT_20_DB))
    print("; ".join(COUNTS))
    missed = [row for row in (awkward(seed, kind) for kind in KINDS) if row[COUNTS[2]] or row["right"] == 0]
    method = f"""Runs out of {RUNS} in fixed point, where right means within 30%. Of {len(KINDS)} kinds of problem,
        these are the ones that `recover` never solved, or got wrong without saying so."""
    record("accuracy-recover-matrices", "Accuracy", "Awkward matrices", method, missed, seed=seed)


if __name__ == "__main__":
    main()
