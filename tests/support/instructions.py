"""Cortex-M0 instructions of the default solver on `paper-six`, by kernel."""

from collections import Counter
from functools import partial

from sparsemote.emulator.setup import set_up
from sparsemote.fixed.cortex import profile
from sparsemote.scenario.loading import load_scenario
from sparsemote_node.assembly import build_solver
from sparsemote_node.solver.solver import Solver


def solve(solver: Solver, readings: list[int]) -> None:
    solver.problem.count = len(readings)
    for row, reading in enumerate(readings):
        solver.problem.rows[row], solver.problem.values[row] = row, reading
    solver.start()
    while solver.step():
        pass


def solve_instructions(seed: int, nonzeros: int, rounds: int) -> list[Counter[str]]:
    setup = set_up(load_scenario("paper-six", {"seed": seed, "rounds": rounds, "signal.nonzeros": nonzeros}))
    solver = build_solver(setup.settings[0])
    return [profile(partial(solve, solver, sensed.ravel().tolist())) for sensed in setup.world.sensed()]
