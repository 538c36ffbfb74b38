"""Awkward matrices and honest error bars. tools/bench/hard.py measures the rates; these are its quick checks."""

import numpy as np
import pytest

import sparsemote
from sparsemote import recover
from sparsemote.papers.consensus import problems, trial
from sparsemote.papers.consensus.networks import build_network
from sparsemote.papers.consensus.settings import Settings
from sparsemote.reference.rivals import Subset
from tests.support.kinds import KINDS, awkward_problem, judge
from tests.support.problems import error, sparse_problem

WAYS = {"float": {}, "fixed": {"arithmetic": "fixed"}, "omp": {"method": "omp"}}
EACH_WAY = pytest.mark.parametrize("options", WAYS.values(), ids=list(WAYS))


@pytest.mark.parametrize("kind", KINDS)
def test_no_result_is_sure_wrong_and_outside_its_error_bars(kind):
    for seed, options in enumerate(WAYS.values()):
        matrix, measurements, signal = awkward_problem(kind, seed)
        result = recover(matrix, measurements, **options)
        assert not (result.converged and judge(result, signal)[1])
        assert result.std.min() > 0


@EACH_WAY
@pytest.mark.parametrize("kind", ["zeros and ones", "blur", "1000 beside 18 of 1", "offset of 10"])
def test_what_can_be_solved_is_solved_and_vouched_for(kind, options):
    batch = [awkward_problem(kind, seed) for seed in range(6)]
    results = [(recover(matrix, measurements, **options), signal) for matrix, measurements, signal in batch]
    assert sum(result.converged and not judge(result, signal)[0] for result, signal in results) >= 4


@pytest.mark.parametrize("options", [*WAYS.values(), {"method": "em"}, {"method": "omp", "sweeps": 5}], ids=str)
def test_either_of_two_equal_columns_may_hold_the_coefficient(options):
    matrix, measurements, _ = awkward_problem("equal columns", 0)
    result = recover(matrix, measurements, **options)
    assert not result.converged
    assert result.coefficients[:2].sum() == pytest.approx(5, abs=0.1)
    assert (1.96 * result.std[:2] > np.maximum(result.coefficients[:2], 5 - result.coefficients[:2])).all()


@EACH_WAY
def test_correlated_columns_that_many_rows_determine_are_vouched_for(options):
    rng = np.random.default_rng(0)
    matrix = rng.random((200, 5))
    result = recover(matrix, matrix.sum(axis=1) + rng.normal(0, 0.05, 200), **options)
    assert result.converged
    assert result.std == pytest.approx(0.05 * np.sqrt(np.linalg.inv(matrix.T @ matrix).diagonal()), rel=0.25)


def test_many_large_coefficients_do_not_hide_small_ones():
    matrix, measurements, drawn, _ = sparse_problem(0, nonzeros=18)
    signal = np.sign(drawn)
    signal[np.flatnonzero(signal)[:8]] *= 1000
    result = recover(matrix, measurements + matrix @ (signal - drawn))
    assert result.coefficients == pytest.approx(signal, abs=0.1)


def test_an_exchange_costs_what_its_own_fit_does():
    matrix, measurements, _ = awkward_problem("blur", 0)
    columns, values = matrix / np.linalg.norm(matrix, axis=0), measurements / np.linalg.norm(measurements)
    exchanges = list(Subset(columns, values, [10, 40, 43, 90]).exchanges())
    assert {len(support) for _, support in exchanges} == {2, 3, 4, 5, 6}
    for cost, support in exchanges:
        energy = np.linalg.lstsq(columns[:, sorted(support)], values)[1][0]
        assert cost == pytest.approx(72 * np.log(energy / (72 - len(support))) + (2 * np.log(128) + 6) * len(support))


@EACH_WAY
def test_error_bars_hold_the_true_non_zeros_at_20_db(options):
    held = []
    for seed in range(100):
        matrix, measurements, signal, _ = sparse_problem(seed, noise=0.186)
        result = recover(matrix, measurements, **options)
        held.append((np.abs(result.coefficients - signal) <= 1.96 * result.std)[signal != 0])
        assert 0 < np.median(result.std) < 4 * 0.186
    assert 0.92 <= np.mean(held) <= 0.98


@pytest.mark.parametrize(
    ("scenario", "changes"),
    [("demo", {}), ("temperature-24", {}), ("paper-six", {"signal.noise": 0.186, "rounds": 50})],
)
def test_a_runs_error_bars_hold_and_its_headlines_say_so(scenario, changes):
    results = sparsemote.run(scenario, changes=changes)
    scored = results.selected == 0 if results.is_field else results.truth != 0
    held = ((results.estimates - results.truth).abs() <= 1.96 * results.std).to_numpy()[scored.to_numpy()].mean()
    assert 0.92 <= held <= 0.98
    assert results.summary["coverage_95"] == pytest.approx(held)
    assert ("Within the 95% error bars", f"{held:.1%}") in results.headlines()
    assert results.std.to_numpy().min() > 0
    assert results.passed


@pytest.mark.parametrize("solver", ["fast", "variational"])
def test_readings_that_are_all_zero_leave_no_deviation_of_zero(solver, tmp_path):
    (tmp_path / "dry.csv").write_text(
        "t,a,b,c,d,e,f\n" + "".join(f"{row}" + f",{int(row < 3)}" * 6 + "\n" for row in range(6))
    )
    (tmp_path / "dry.toml").write_text(
        '[network]\ntopology = "paper-six"\n[signal]\nkind = "field"\nreadings = "dry.csv"\nbasis = "dct"\n'
        f'train = 0.5\n[protocol]\nexchange = "flood"\nsolver = "{solver}"\n'
    )
    results = sparsemote.run(tmp_path / "dry.toml")
    assert not results.estimates.to_numpy().any()
    assert results.std.to_numpy().min() > 0
    assert results.passed


def test_a_field_without_noise_stays_within_the_nodes_range_on_few_readings():
    changes = {
        "signal.noise": 0.0,
        "selection.policy": "random",
        "selection.count": 2,
        "network.nodes": 20,
        "rounds": 16,
    }
    assert sparsemote.run("demo", changes=changes).passed


@pytest.mark.parametrize("seed", [0, 11])
def test_a_filter_that_runs_on_leaves_gaussian_rows_as_good_as_in_float(seed):
    """Where A's rounding hides some of the noise, false columns pass the threshold."""
    settings = Settings()
    problem = problems.sparse_problem(settings, seed)
    track, _ = trial._in_fixed_point(settings, problem, build_network(settings, 6))
    in_float = error(recover(problem.matrix, problem.measurements).coefficients, problem.truth)
    assert track.errors.iloc[-1].max() < 1.2 * in_float


def test_a_clear_answer_with_many_columns_needs_no_second_look_and_has_honest_bars(monkeypatch):
    monkeypatch.setattr("sparsemote.reference.scrutiny.Rivals", None)
    rng, held = np.random.default_rng(8), []
    for _ in range(40):
        matrix, signal = rng.choice([-1.0, 1.0], (72, 256)), np.zeros(256)
        signal[rng.choice(256, 21, replace=False)] = rng.normal(size=21)
        result = recover(matrix, matrix @ signal + rng.normal(0, 0.01, 72))
        held += list((np.abs(result.coefficients - signal) <= 1.96 * result.std)[signal != 0])
    assert 0.92 < np.mean(held) < 0.98
