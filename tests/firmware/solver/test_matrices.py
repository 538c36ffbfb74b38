"""Both kinds of matrix against NumPy."""

from array import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsemote.fixed.numbers import seeded_signs
from sparsemote_node.solver.factor import Factor
from sparsemote_node.solver.problem import Problem
from sparsemote_node.solver.signs import Signs
from sparsemote_node.solver.stored import Stored
from sparsemote_node.viper import words

ROWS, WIDTH = 40, 19


def documented_sign(seed, row, column):
    """As docs/reference/wire.md defines it."""
    a, b, key = row, column // 16, seed % 2**15
    for _ in range(6):
        key = (key * 0x2545 + seed // 2**15 + 0x3C6F) % 2**16
        product = (a ^ key) * 0x6D2B
        a, b = (b ^ product ^ product >> 13) % 2**16, a
    return -1 if a >> column % 16 & 1 else 1


def check_products(matrix, dense, rows, rng):
    problem = Problem(ROWS, ROWS)
    problem.count = len(rows)
    readings = rng.integers(-(2**23), 2**23, len(rows)) >> rng.integers(0, 20) | 1
    for i, row in enumerate(rows):
        problem.rows[i], problem.values[i] = row, int(readings[i])
    matrix.load(problem)
    values = readings / 2.0**problem.exponent
    scaled = dense[rows] / 2.0 ** np.array([matrix.exponent(column) for column in range(WIDTH)])
    assert np.linalg.norm(scaled, axis=0).max() < 1

    factor, chosen = Factor(3), rng.choice(WIDTH, 3, replace=False)
    for factor.size, column in enumerate(chosen):
        factor.columns[factor.size] = column
        matrix.measure(problem, factor)
    gram = (scaled[:, chosen].T @ scaled[:, chosen])[np.tril_indices(3)]
    assert np.array(factor.gram[:6]) / 2**30 == pytest.approx(gram, abs=1e-8)
    assert np.array(factor.moment[:3]) / 2**30 == pytest.approx(values @ scaled[:, chosen], abs=1e-6)

    factor.size, factor.mean = 3, array("i", rng.integers(-42 << 23, 42 << 23, 3).tolist())
    log_energy = matrix.subtract(problem, factor)
    residual = values - scaled[:, chosen] @ factor.mean / 2**23
    assert 2 ** (log_energy / 65536) == pytest.approx(residual @ residual, rel=3e-3, abs=1e-7)
    narrowed = np.array(problem.residual[: len(rows)])
    assert narrowed * 2 ** np.round(np.log2(np.abs(residual).max() / np.abs(narrowed).max())) == pytest.approx(
        residual, abs=1e-4 * np.abs(residual).max() + 1e-6
    )

    narrow = rng.choice([-32768, 32767, 1234], len(rows))
    problem.residual[: len(rows)] = array("i", narrow.tolist())
    scores = words(WIDTH)
    log_unit = matrix.score(problem, factor, scores) / 65536 - problem.residual_bits
    return np.array(scores), 2**log_unit, narrow @ dense[rows]


SOME_ROWS = st.lists(st.integers(0, ROWS - 1), min_size=1, unique=True)


@pytest.mark.usefixtures("checked_kernels")
@given(st.integers(0, 2**30 - 1), st.lists(SOME_ROWS, min_size=1, max_size=2))
def test_signs_on_any_rows_in_turn(seed, row_sets):
    dense = np.array([[documented_sign(seed, row, column) for column in range(WIDTH)] for row in range(ROWS)])
    signs = Signs(WIDTH, ROWS, seed)
    for rows in row_sets:
        scores, unit, products = check_products(signs, dense, rows, np.random.default_rng(seed))
        assert scores.tolist() == products.tolist()
        assert unit == pytest.approx(len(rows) ** 0.5, rel=1e-3)


@pytest.mark.usefixtures("checked_kernels")
@given(st.integers(0, 2**32), SOME_ROWS)
def test_stored_entries_of_any_size(seed, rows):
    rng = np.random.default_rng(seed)
    dense = rng.integers(-32767, 32768, (ROWS, WIDTH)) >> rng.integers(0, 16, WIDTH)
    dense[:, :3] = [32767, -32767, 0]
    stored = Stored(array("H", (dense + 32768).ravel().tolist()), WIDTH, ROWS)
    scores, unit, products = check_products(stored, dense, rows, rng)
    norms = np.linalg.norm(dense[rows], axis=0)
    clear = (norms > 10_000) & (np.abs(products) > 10**6)
    assert scores[clear] / unit == pytest.approx(products[clear] / norms[clear], rel=0.01)


@pytest.mark.parametrize("seed", [0, 1, 2**30 - 1])
def test_seeded_rows_look_independent(seed):
    signs = seeded_signs(seed, 256, 256)
    for products in (signs @ signs.T, signs.T @ signs, signs @ seeded_signs(seed ^ 1, 256, 256).T):
        scores = products[np.triu_indices(256, 1)] / 16
        assert scores.std() == pytest.approx(1, abs=0.03)
        assert np.abs(scores).max() < 5.5
