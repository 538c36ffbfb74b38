"""What a node's bounded solve of `paper-six` costs and recovers: python -m tools.bench.kernels [SEED]"""

import numpy as np

from sparsemote import recover
from sparsemote.emulator.setup import set_up
from sparsemote.fixed.kernels import compile_kernels
from sparsemote.fixed.numbers import RESULT_STEPS
from sparsemote.scenario.loading import load_scenario
from sparsemote_node.assembly import build_solver
from tests.support.instructions import solve, solve_instructions
from tests.support.problems import error
from tools.bench.figures import Row, record
from tools.bench.measure import fresh_seed

RUNS = 100
SUCCESS = 0.05


def measure(seed: int, nonzeros: int, counted: int) -> Row:
    millions = [counts.total() / 1e6 for counts in solve_instructions(seed, nonzeros, counted)]
    setup = set_up(load_scenario("paper-six", {"seed": seed, "rounds": RUNS, "signal.nonzeros": nonzeros}))
    model, solver, on_the_node, unbounded = setup.model, build_solver(setup.settings[0]), 0, 0
    for sensed, signal in zip(setup.world.sensed(), setup.world.truth.to_numpy(), strict=True):
        solve(solver, sensed.ravel().tolist())
        found = np.zeros(len(signal))
        found[[solver.index(entry) for entry in range(solver.count)]] = solver.values[: solver.count]
        on_the_node += error(found * model.signal_step * RESULT_STEPS, signal) < SUCCESS
        unbounded += error(recover(model.matrix, model.step * sensed.ravel()).coefficients, signal) < SUCCESS
    cost = {"median": float(np.median(millions)), "mean": float(np.mean(millions))}
    return {"non-zeros": nonzeros, **cost, "solved by a node": on_the_node, "by `recover`": unbounded}


def main() -> None:
    seed = fresh_seed() % 2**30
    compile_kernels()
    rows = [measure(seed, nonzeros, counted) for nonzeros, counted in ((3, RUNS), (10, RUNS), (25, 15), (30, 15))]
    method = f"""Millions of Cortex-M0 instructions in the kernels of a `paper-six` solve, and signals solved out of
        {RUNS}."""
    record("board-solve", "On a board", "A bounded solve", method, rows, seed=seed)


if __name__ == "__main__":
    main()
