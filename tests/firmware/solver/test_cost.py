import numpy as np
import pytest

from sparsemote import recover
from sparsemote.fixed.cortex import profile
from sparsemote.fixed.kernels import compile_kernels
from sparsemote_node.assembly import build_solver
from tests.support.instructions import solve, solve_instructions
from tests.support.networks import setup_of


def median_instructions(nonzeros):
    return np.median([counts.total() for counts in solve_instructions(seed=3, nonzeros=nonzeros, rounds=21)])


def test_the_median_solve_of_the_papers_case_takes_at_most_5_million_kernel_instructions_and_3_nonzeros_no_more():
    assert median_instructions(3) <= median_instructions(10) <= 5_000_000


@pytest.mark.parametrize("spread", [0, 20_000], ids=["constant", "dense"])
def test_readings_that_are_not_sparse_cost_a_bounded_solve_which_says_that_it_failed(spread):
    """The bytecode between the kernels and the rest of a round add about 45 million."""
    solver = build_solver(setup_of("paper-six").settings[0])
    readings = np.random.default_rng(0).integers(30_000 - spread, 30_001 + spread, 72).tolist()
    assert profile(lambda: solve(solver, readings)).total() <= 105_000_000
    assert not solver.converged


def test_a_node_and_the_sinks_reference_are_cut_short_alike_where_recover_goes_on():
    """At 15 dB the first answer is doubtful, and only a whole search for a better one clears it."""
    compile_kernels()
    setup = setup_of("paper-six", signal__noise=0.4, rounds=30)
    model, solver, verdicts = setup.model, build_solver(setup.settings[0]), []
    for sensed in setup.world.sensed():
        solve(solver, sensed.ravel().tolist())
        readings = model.step * sensed.ravel()
        reference, unbounded = model.solve(np.arange(72), readings), recover(model.matrix, readings)
        verdicts.append((solver.converged, reference.converged, unbounded.converged))
    node, reference, unbounded = np.transpose(verdicts)
    assert np.sum(node != reference) <= 1
    assert np.sum(unbounded & ~node) >= 5
    assert node.sum() >= 5


def test_the_sink_is_not_bounded_where_it_alone_solves():
    assert not setup_of("paper-six", protocol__exchange="direct", network__sink="1").model.bounded
