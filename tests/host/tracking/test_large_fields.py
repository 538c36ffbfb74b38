"""Fields of so many nodes that covariances are kept as modes, against the same sums with full matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import sparsemote
from sparsemote.selection.covariance import MOST_IN_FULL, Modal, after_round, divided, in_full, unshared
from sparsemote.selection.policies import NO_NODES, by_covariance, request
from sparsemote.selection.shares import Motion, solve_shares
from sparsemote.tracking.kalman.dynamics import Dynamics
from sparsemote.tracking.kalman.filter import Filter, Unrest
from sparsemote.tracking.kalman.modal import ModalFilter
from sparsemote.tracking.kalman.screen import quantiles
from sparsemote.tracking.kalman.spread import modes_needed
from tests.support.fields import as_table, field

NODES = MOST_IN_FULL + 2
seeded = settings(max_examples=10, deadline=None, derandomize=True, database=None)


def modal(rng, nodes=20, modes=3):
    return Modal(rng.normal(0, 300, (nodes, modes)), rng.uniform(1e3, 1e4, nodes))


def read(matrix, nodes, noise):
    among = matrix[np.ix_(nodes, nodes)] + noise * np.eye(len(nodes))
    return matrix - matrix[:, nodes] @ np.linalg.solve(among, matrix[nodes])


@seeded
@given(st.integers(0, 1000))
def test_modes_invert_as_the_matrix_does(seed):
    covariance = modal(np.random.default_rng(seed))
    inverse = np.linalg.inv(covariance.modes @ covariance.modes.T + np.diag(covariance.own))
    np.testing.assert_allclose(divided(np.eye(20), covariance), inverse, atol=1e-12)
    np.testing.assert_allclose(unshared(covariance), 1 / inverse.diagonal())


@seeded
@given(st.integers(0, 1000))
def test_a_round_leaves_each_node_its_exact_variance(seed):
    rng = np.random.default_rng(seed)
    errors, change, nodes = modal(rng, modes=5), modal(rng), rng.permutation(20)[:4]
    found = after_round(errors, nodes, 50.0, 0.9, change)
    assert found.modes.shape == change.modes.shape
    np.testing.assert_allclose(found.diagonal(), (0.81 * read(in_full(errors), nodes, 50) + in_full(change)).diagonal())


@seeded
@given(st.integers(0, 1000), st.sampled_from([None, 0.4]), st.booleans())
def test_the_two_filters_agree_while_no_modes_are_folded(seed, recency, silent):
    rng, slopes = np.random.default_rng(seed), (0.9,) if recency is None else (1.2, -0.3)
    noise, drive, start = modal(rng), rng.normal(size=(20, 1)), rng.normal(0, 100, (2, 20))
    terms = start[0], recency and start[1], rng.uniform(0, 1e4, 20)
    full = Filter(Dynamics(np.kron(slopes, np.eye(20))[:20], recency, drive, None, in_full(noise)), *terms)
    by_modes = ModalFilter(Dynamics(None, recency, drive, None, noise, slopes=slopes), *terms)
    nodes, readings, found = np.arange(6), rng.normal(0, 300, 6), np.empty((2, 2, 6))
    unrest = Unrest(rng.uniform(0.5, 2, 20), rng.random(20))
    for member, errors in zip((full, by_modes), found, strict=True):
        member.predict(np.ones(1), unrest)
        member.update(nodes, readings, member.left_out(nodes, readings, errors))
        if silent:
            member.confine(np.arange(6, 16), np.full(10, -200.0), np.full(10, 300.0))
        member.predict(np.ones(1), unrest)
    np.testing.assert_allclose(found[1], found[0], rtol=1e-3, atol=0.1)
    np.testing.assert_allclose(by_modes.values, full.values, atol=0.5)
    np.testing.assert_allclose(by_modes.variances, full.variances, rtol=2e-3)


@seeded
@given(st.integers(0, 1000))
def test_the_greedy_pass_takes_the_node_that_tells_most(seed):
    covariance, chosen = modal(np.random.default_rng(seed)), []
    left = np.eye(3)
    for _ in range(5):  # a quarter of the nodes, so the modes' errors count a quarter
        shared, gains = covariance.modes @ left @ covariance.modes.T, []
        for node, own in enumerate(covariance.own):
            told = shared[node] @ shared[node] / 4 + own * (2 * shared[node, node] + own)
            gains.append(0 if node in chosen else told / (shared[node, node] + own + 100))
        chosen.append(int(np.argmax(gains)))
        rows = covariance.modes[chosen]
        left = np.linalg.inv(np.eye(3) + rows.T / (covariance.own[chosen] + 100) @ rows)
    asked = request(np.ones(20, bool), 5, np.zeros(20), -1.0, NO_NODES, NO_NODES)
    assert sorted(by_covariance(covariance, 100.0, asked, np.zeros(20))) == sorted(chosen)


@pytest.mark.parametrize("threshold", [-1.0, 2.6])
def test_shares_are_those_that_a_general_solver_finds(threshold):
    rng = np.random.default_rng(0)
    change, wealth, least, most = modal(rng, 12), rng.random(12), np.full(12, 0.1), np.full(12, 0.6)
    shares = solve_shares(Motion(change, 0.9, 1.0, np.ones(12)), 4, least, most, wealth, threshold, "newton")

    def variance(weights):
        return np.sum(1 / ((1 - 0.81) / change.own + weights / (change.own / 2 * (1 - weights)))) / 1e4

    limits = [{"type": "eq", "fun": lambda w: w.sum() - 4}, {"type": "ineq", "fun": lambda w: wealth @ w - threshold}]
    best = minimize(variance, np.full(12, 1 / 3), bounds=[(0.1, 0.6)] * 12, constraints=limits, tol=1e-10)
    np.testing.assert_allclose(shares.weights, best.x, atol=1e-3)
    assert shares.lower_bound == pytest.approx(1e4 * best.fun, rel=1e-4)


def test_nodes_in_many_small_groups_get_a_mode_for_each():
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 100, (400, 200))
    assert modes_needed(noise + np.repeat(rng.normal(0, 1000, (400, 50)), 4, axis=1)) == 64
    assert modes_needed(noise + np.repeat(rng.normal(0, 1000, (400, 10)), 20, axis=1)) == 32


@seeded
@given(st.integers(0, 1000))
def test_quantiles_are_numpys(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((5, 9)) < [0, *[0.6] * 8], np.nan, rng.normal(size=(5, 9)))
    np.testing.assert_allclose(quantiles(values, 0.25, 0.95), np.nanquantile(values, [0.25, 0.95], axis=1))


def test_a_large_field_is_followed_as_well_as_with_full_matrices():
    rows = field("daily", np.random.default_rng(0), 260, NODES)
    rows[np.random.default_rng(1).random(rows.shape) < 0.05] = np.nan
    large, small = (sparsemote.plan(as_table(part), select=26).summary for part in (rows, rows[:, :MOST_IN_FULL]))
    assert large["rmse_unread"] < 1.1 * small["rmse_unread"]
    assert 0.92 < large["coverage_95"] < 0.98


@pytest.mark.parametrize("options", [{"select": 20, "modem": "espnow"}, {"tolerance": 0.5}])
def test_a_large_field_that_is_young_and_partly_still_is_planned(options, bare_plans):
    rows = field("slow", np.random.default_rng(0), 40, NODES)
    rows[:, :100], rows[:30, -1] = 3, np.nan
    plan = sparsemote.plan(as_table(rows), **options)
    assert np.abs(plan.estimates.iloc[:, :100] - 3).max(axis=None) < 0.01
    assert np.abs(plan.estimates - plan.truth).iloc[:, :-1].max(axis=None) < 0.6
    assert (plan.std > 0).all(axis=None)
