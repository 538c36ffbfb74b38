import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sparsemote.spatial.field import FieldMap, can_map
from sparsemote.spatial.raster import raster
from tests.support.fields import placed_field


def told(positions, rows, places, std=0.0, turn=None):
    """Learn from the first half of the rows, and estimate the second."""
    field, later = FieldMap(positions, rows[: len(rows) // 2], turn), rows[len(rows) // 2 :]
    return field.estimate(field.at(np.array(places, float)), later, np.full(later.shape, std))


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize(("nodes", "stretch", "most"), [(3, 1, 1.01), (8, 1, 1.01), (40, 1, 0.95), (40, 8, 0.85)])
def test_it_is_no_worse_than_inverse_distance_and_its_bars_hold(nodes, stretch, most):
    errors, rivals, bars = [], [], []
    for seed in range(15):
        positions, rows = placed_field(np.random.default_rng(seed), 120, nodes + 10, stretch)
        values, std = told(positions[10:], rows[:, 10:], positions[:10])
        weights = cdist(positions[10:], positions[:10]) ** -2
        errors.append(values - rows[60:, :10])
        rivals.append(rows[60:, 10:] @ weights / weights.sum(axis=0) - rows[60:, :10])
        bars.append(1.96 * std)
    assert rms(errors) < most * rms(rivals)
    assert 0.92 < np.mean(np.abs(errors) < bars) < (0.98 if nodes > 8 else 1)


def test_a_nodes_own_place_has_its_value_and_its_bar():
    positions, rows = placed_field(np.random.default_rng(0), 60, 20)
    rows[-1, 3] = 80
    values, std = told(positions, rows, positions, std=0.3)
    assert values == pytest.approx(rows[30:])
    assert std == pytest.approx(0.3)


def test_the_bars_grow_with_the_distance_and_with_the_nodes_own():
    positions, rows = placed_field(np.random.default_rng(1), 60, 20)
    places = [[500, 500], [1500, 500], [5000, 500], [1e8, 1e8]]
    values, std = told(positions, rows, places)
    assert (np.diff(std) > 0).all()
    assert (values[:, -1] > rows[30:].min(axis=1)).all()
    assert (values[:, -1] < rows[30:].max(axis=1)).all()
    assert (told(positions, rows, places[:1], std=10)[1] > 7).all()


@pytest.mark.parametrize("wild", [60, -9999])
def test_wild_values_and_gaps_hardly_move_the_places_round_them(wild):
    rng = np.random.default_rng(2)
    positions, rows = placed_field(rng, 200, 50)
    spoilt = rows[:, 10:].copy()
    spoilt[rng.random(spoilt.shape) < 0.1] = np.nan
    spoilt[::3, 0] = spoilt[::7, 1] = wild
    clean, dirty = (told(positions[10:], each, positions[:10])[0] for each in (rows[:, 10:], spoilt))
    assert rms(dirty - rows[100:, :10]) < 1.3 * rms(clean - rows[100:, :10])


@pytest.mark.parametrize("start", [0, -180])
def test_directions_are_weighed_round_the_circle(start):
    positions, rows = placed_field(np.random.default_rng(3), 200, 50)
    angles = 15 * (rows - 15) % 360 + start  # they cross the seam
    values, std = told(positions[10:], angles[:, 10:], positions[:10], turn=360)
    errors = (values - angles[100:, :10] + 180) % 360 - 180
    assert start <= values.min() < start + 20 < start + 340 < values.max() < start + 360
    plain, plain_std = told(positions[10:], 15 * rows[:, 10:], positions[:10])
    assert rms(errors) == pytest.approx(rms(plain - 15 * rows[100:, :10]), rel=0.1)
    assert std.mean() == pytest.approx(plain_std.mean(), rel=0.15)


def test_two_nodes_at_one_place_give_their_mean_there():
    positions, rows = placed_field(np.random.default_rng(4), 100, 12)
    values, std = told(np.vstack([positions, positions]), np.hstack([rows - 1, rows + 1]), positions)
    assert values == pytest.approx(rows[50:])
    assert (std > 0).all()


def test_nodes_that_stand_in_pairs_do_not_make_the_bars_between_the_pairs_narrow():
    positions, rows = placed_field(np.random.default_rng(6), 100, 60)
    values, std = told(np.vstack([positions[:20], positions[:20] + 1]), np.tile(rows[:, :20], 2), positions[20:])
    assert 0.9 < np.mean(np.abs(values - rows[50:, 20:]) < 1.96 * std) < 0.99


@settings(max_examples=30, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=2, max_size=24),
    st.sampled_from([1e-3, 1, 1e6]),
    st.sampled_from([0, 1e-9, 1, 1e9]),
    st.sampled_from([0, 0.7]),
    st.integers(0, 1000),
)
def test_any_layout_gives_finite_values_within_the_readings_range(layout, metres, size, missing, seed):
    rng, positions = np.random.default_rng(seed), metres * np.array(layout, float)
    rows = size * np.maximum(rng.normal(size=(8, len(positions))), 0)
    rows[rng.random(rows.shape) < missing] = np.nan
    if not can_map(positions, rows[:4]):
        return
    values, std = told(positions, rows, metres * rng.uniform(-3, 8, (6, 2)))
    blank = np.isnan(rows[4:]).all(axis=1)
    assert np.isnan(values[blank]).all()
    assert ((values[~blank] >= 0) & (values[~blank] <= np.nanmax(rows))).all()
    assert np.isfinite(std[~blank]).all()
    assert np.isfinite(raster(positions, rows).opacity).all()


def test_a_raster_covers_the_nodes_follows_them_and_fades_away_from_them():
    positions, rows = placed_field(np.random.default_rng(5), 50, 30)
    positions[15:, 0] += 2500
    rows[7, 4], rows[:, 9] = 500, np.nan
    cells = raster(positions, rows)
    apart = cdist(cells.centres, np.delete(positions, 9, axis=0))
    assert apart.min(axis=0).max() < cells.cell
    assert cells.opacity[apart.argmin(axis=0)].min() > 0.95
    assert cells.opacity[apart.min(axis=1) > 600].max() < 0.1
    filled = np.sum(rows[0, cells.nodes] * cells.weights, axis=1)
    assert np.corrcoef(filled[apart.argmin(axis=0)], np.delete(rows[0], 9))[0, 1] > 0.9
    assert [value < 40 for round_, node, value in cells.tamed if (round_, node) == (7, 4)] == [True]
    assert raster(np.zeros((30, 2)), rows) is None
