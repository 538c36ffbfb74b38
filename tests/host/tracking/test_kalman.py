import numpy as np
import pytest

from sparsemote.tracking.kalman.cycle import find_period
from sparsemote.tracking.kalman.dynamics import Dynamics, Recipe, fit
from sparsemote.tracking.kalman.filter import Filter, Unrest
from sparsemote.tracking.kalman.gaps import Filler, draw, interpolate
from sparsemote.tracking.kalman.screen import suspects
from sparsemote.tracking.kalman.spread import covariance
from sparsemote.tracking.kalman.tracker import KalmanTracker
from tests.support.fields import field

STEP = 2.0**-13


def follow(rows, taught, count=4):
    """Estimates and their deviations, reading the nodes in turn."""
    bank, nodes, found = KalmanTracker(rows[:taught], STEP), rows.shape[1], []
    for round_, row in enumerate(rows[taught:]):
        due = bank.predict().due[:1]
        asked = np.union1d(due, (count * round_ + np.arange(count)) % nodes)
        heard = asked[~np.isnan(row[asked])]
        estimate = bank.observe(heard, row[heard])
        found.append((estimate.values, estimate.std))
    return np.array(found).transpose(1, 0, 2)


def rms(errors):
    return np.sqrt(np.nanmean(errors**2))


@pytest.fixture(scope="module")
def slow():
    rows = field("slow", np.random.default_rng(0), 260, 12)
    return rows, follow(rows, 200)[0]


def test_a_filter_matches_the_textbook():
    rng = np.random.default_rng(0)
    transition, root = rng.normal(0, 0.3, (4, 8)), rng.normal(0, 100, (4, 4))
    model = Dynamics(transition, 0.3, np.ones((4, 1)), None, root @ root.T + 1000 * np.eye(4))
    full = np.vstack([transition, np.hstack([0.3 * np.eye(4), 0.7 * np.eye(4)])])
    mean, spread = rng.normal(0, 100, 8), np.zeros((8, 8))
    member = Filter(model, mean[:4], mean[4:], np.zeros(4))
    for nodes in np.array([[0, 2], [1, 3], [0, 1]]):
        readings = rng.normal(0, 100, 2)
        member.predict(np.ones(1), Unrest(np.ones(4), np.zeros(4)))
        member.update(nodes, readings, member.left_out(nodes, readings, np.empty((2, 2))))
        mean, spread = full @ mean + np.repeat([1, 0], 4), full @ spread @ full.T + np.pad(model.noise, (0, 4))
        gain = spread[:, nodes] @ np.linalg.inv(spread[np.ix_(nodes, nodes)] + np.eye(2) / 12)
        mean, spread = mean + gain @ (readings - mean[nodes]), spread - gain @ spread[nodes]
    np.testing.assert_allclose(member.mean, mean, atol=1e-4)
    np.testing.assert_allclose(member.covariance, spread, atol=1e-2)


def autoregression(transition, rows, rng):
    values = np.zeros((rows, len(transition)))
    for row in range(1, rows):
        values[row] = transition @ values[row - 1] + rng.normal(0, 1000, len(transition))
    return values


def test_a_fit_finds_the_transition_and_the_noise():
    transition = np.array([[0.9, 0, 0], [0.5, 0.3, 0], [0, -0.4, 0.6]])
    model = fit(Recipe(1), autoregression(transition, 3000, np.random.default_rng(0)) + 5e4, None)
    np.testing.assert_allclose(model.transition, transition, atol=0.06)
    np.testing.assert_allclose(model.noise / 1e6, np.eye(3), atol=0.1)


def test_drawn_gaps_are_as_rough_as_the_field():
    rng, transition = np.random.default_rng(0), 0.9 * np.eye(3)
    rows = autoregression(transition, 2000, rng)
    rows[rng.random(rows.shape) < 0.7] = np.nan
    drawn = draw(rows, interpolate(rows), Filler(transition, np.zeros((3, 1)), None, 1e6 * np.eye(3)), 0, rng)
    np.testing.assert_array_equal(drawn[~np.isnan(rows)], rows[~np.isnan(rows)])
    assert np.std(drawn[1:] - 0.9 * drawn[:-1]) == pytest.approx(1000, rel=0.05)


def test_one_nodes_gap_may_begin_where_the_last_ones_ended():
    rows = autoregression(0.9 * np.eye(2), 20, np.random.default_rng(0)) * [1, 1000]
    rows[5, 0] = rows[6, 1] = np.nan
    model = Filler(np.full(2, 0.9), np.zeros((2, 1)), None, np.diag([1e6, 1e12]))
    drawn = draw(rows, interpolate(rows), model, 0, np.random.default_rng(0))
    assert abs(drawn[5, 0] - (rows[4, 0] + rows[6, 0]) / 2) < 4000


def test_few_rows_of_independent_nodes_give_no_direction_a_small_variance():
    assert np.linalg.eigvalsh(covariance(np.random.default_rng(0).normal(0, 1000, (30, 80)))).min() > 0.2e6


def test_the_day_is_found_and_none_is_invented():
    rng = np.random.default_rng(0)
    assert find_period(field("daily", rng, 300, 10)) == pytest.approx(24, abs=0.1)
    assert find_period(field("slow", rng, 300, 10)) is None


def test_a_spike_moves_no_estimate_for_long(slow):
    rows, clean = slow[0].copy(), slow[1]
    rows[212, 1] = 0.016
    change = np.abs(follow(rows, 200)[0] - clean)
    assert change[12, 1] > 5
    change[12, 1] = 0
    assert change.max() < 0.3


def test_a_sensor_that_runs_away_is_followed_and_drags_nobody(slow):
    rows, clean = slow[0].copy(), slow[1]
    rows[220:, 5] += np.linspace(2, 40, 40)
    estimates = follow(rows, 200)[0]
    others = np.arange(12) != 5
    assert rms((estimates - rows[200:])[:, others]) < 1.2 * rms((clean - rows[200:])[:, others])
    assert abs(estimates[-1, 5] - rows[-1, 5]) < 4


@pytest.mark.parametrize("moved", [slice(None), slice(0, 6), slice(3, 4)])
def test_a_real_step_is_followed_within_two_rotations(slow, moved):
    rows = slow[0].copy()
    rows[220:, moved] += 10
    assert np.abs(follow(rows, 200)[0] - rows[200:])[27:].max() < 1


def test_a_lone_step_within_the_fields_range_is_followed_before_it_is_confirmed(slow):
    bank, row = KalmanTracker(slow[0][:200], STEP), slow[0][199].copy()
    row[row.argmin()] = row.max()
    for nodes in (np.arange(12), np.empty(0, np.intp)):
        bank.predict()
        estimate = bank.observe(nodes, row[nodes])
    np.testing.assert_allclose(estimate.values, row, atol=0.2)


def test_a_late_node_is_vague_until_it_is_read_and_then_followed(slow):
    rows = slow[0].copy()
    rows[:, 7] += 6
    truth = rows[200:, 7].copy()
    rows[:220, 7] = np.nan
    estimates, std = follow(rows, 200)
    assert std[:20, 7].min() > 1
    assert rms(estimates[24:, 7] - truth[24:]) < 0.2


def test_a_tracker_that_starts_from_its_own_sparse_readings_is_nearly_as_sure_as_one_that_went_on():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(250, 1)).cumsum(axis=0) + rng.normal(0, 0.1, (250, 12))
    rows[228:240] = np.where(np.arange(12) // 3 == np.arange(12)[:, None] % 4, rows[228:240], np.nan)
    went_on, again = follow(rows, 228, 3)[1][12], follow(rows, 240, 3)[1][0]
    assert again.max() < 1.5 * went_on.max()


def test_it_keeps_learning():
    """Two nodes become one after the history. Only the replayed readings can show that."""
    rng = np.random.default_rng(0)
    rows = rng.normal(10, 1, (630, 4))
    rows[30:, 1] = rows[30:, 0]
    bank, errors = KalmanTracker(rows[:30], STEP), []
    for round_, row in enumerate(rows[30:]):
        bank.predict()
        asked = np.array([0, 1, 2] if round_ % 2 else [0, 2, 3])
        errors.append(bank.observe(asked, row[asked]).values[1] - row[1])
    assert rms(np.array(errors[-100::2])) < 0.6


@pytest.mark.parametrize("level", [0.0, 7.0])
def test_a_constant_field_stays_so(level):
    estimates, std = follow(np.full((70, 5), level), 40, 1)
    np.testing.assert_allclose(estimates, level, atol=1e-3)
    assert 0 < std.min() <= std.max() < 0.01


def test_among_few_sound_nodes_none_is_suspect():
    assert not any(suspects(field("daily", np.random.default_rng(seed), 80, 5)).any() for seed in range(8))


def test_faults_are_suspect_and_a_shared_change_is_not():
    rows = field("daily", np.random.default_rng(0), 400, 20)
    rows[300:] += 30
    rows[100] -= 60
    assert not suspects(rows).any()
    rows = field("slow", np.random.default_rng(0), 400, 20)
    rows[50, 3] = 0.016
    rows[360:, 8] += np.linspace(0, 40, 40)
    found = suspects(rows)
    assert np.flatnonzero(found.any(axis=0)).tolist() == [3, 8]
    assert np.flatnonzero(found[:, 3]).tolist() == [50]
