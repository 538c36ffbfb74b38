"""`recover` in fixed point beside float, at three scales, on fresh seeds: python -m tools.bench.recover [SEED]"""

from typing import Any

import numpy as np

from sparsemote import recover
from sparsemote.arrays import Floats
from tests.support.problems import error, sparse_problem
from tools.bench.figures import Row, record
from tools.bench.measure import Method, fresh_seed


def ours(scale: float = 1, **options: Any) -> Method:
    return lambda matrix, measurements: recover(matrix, scale * measurements, **options).coefficients / scale


def compare(title: str, methods: list[Method], seeds: list[list[int]], **shape: int) -> Row:
    """The first method is float, and the others are fixed point."""
    problems = [sparse_problem(seed, **shape) for seed in seeds]
    in_float, *in_fixed = ([method(*problem[:2]) for problem in problems] for method in methods)

    def median(answers: list[Floats]) -> float:
        return float(np.median([error(found, problem[2]) for found, problem in zip(answers, problems, strict=True)]))

    near = min(np.mean([error(*pair) <= 1e-4 for pair in zip(answers, in_float, strict=True)]) for answers in in_fixed)
    return {
        "solver": title,
        "float": median(in_float),
        "fixed": max(map(median, in_fixed)),
        "least squares on the true support": median([oracle for *_, oracle in problems]),
        "within 1e-4 of float": f"{near:.0%}",
    }


def main() -> None:
    seed = fresh_seed()
    seeds = [[seed, number] for number in range(100)]
    fast, variational = (
        [ours(method=name), *(ours(scale, method=name, arithmetic="fixed") for scale in (1, 1e-3, 1e4))]
        for name in ("fast", "variational")
    )
    rows = [
        compare("`fast`, 72 rows, 256 columns", fast, seeds),
        compare("`variational`, 32 rows, 64 columns", variational, seeds, rows=32, width=64, nonzeros=6),
    ]
    method = "Median relative errors on 100 problems. Fixed point is the worst of three scales, from 0.001 to 10,000."
    record("accuracy-recover", "Accuracy", "Fixed point beside float", method, rows, seed=seed)


if __name__ == "__main__":
    main()
