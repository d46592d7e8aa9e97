"""Scout's numerical building blocks, against NumPy."""

import numpy as np
import pytest
from scipy.stats import rankdata

from germane.kernels import curves
from germane.kernels.columns import Columns
from germane.kernels.jit import kernel
from germane.kernels.lanes import block, floor, larger, put, root, total, where_positive, wide
from germane.kernels.ranks import SAMPLE, Ranks


@kernel
def _curves(matrix):
    lanes = block(matrix, 0, 0)
    put(matrix, 1, 0, curves.exp(lanes))
    put(matrix, 2, 0, curves.log(lanes * lanes))
    put(matrix, 3, 0, curves.logistic(lanes))


@kernel
def _arithmetic(matrix):
    a, b = wide(matrix, 0), wide(matrix, 1)
    put(matrix, 2, 0, where_positive(a, 2.0 - b / a) + root(larger(a, 0.5)) * floor(b))
    return total(a)


@kernel
def _observe(ranks, numbers):
    for number in numbers:
        ranks.observe(0, number)


def test_curves_are_good_to_five_digits():
    matrix = np.zeros((4, 16), np.float32)
    for numbers in np.random.default_rng(0).normal(size=(200, 16)) * 12:
        matrix[0] = numbers
        exact = matrix[0].astype(float)

        _curves(matrix)

        np.testing.assert_allclose(matrix[1], np.exp(exact), rtol=1e-5)
        np.testing.assert_allclose(matrix[2], np.log(exact**2), atol=1e-5)
        np.testing.assert_allclose(matrix[3], 1 / (1 + np.exp(-exact)), rtol=1e-5)


def test_lanes_give_numpy_s_bits():
    matrix = np.random.default_rng(1).normal(size=(3, 64)).astype(np.float32)
    a, b = matrix[:2].copy()

    summed = _arithmetic(matrix)

    expected = np.where(a > 0, 2 - b / a, 0) + np.sqrt(np.maximum(a, 0.5)) * np.floor(b)
    np.testing.assert_array_equal(matrix[2], expected)
    assert summed == pytest.approx(a.sum(), abs=1e-5)


def test_best_of_finds_the_first_highest():
    for row in np.random.default_rng(2).integers(-9, 9, (50, 1, 48)).astype(np.float32):
        assert curves.best_of(row, 0) == (row.argmax(), row.max())


def test_columns_are_read_where_they_lie():
    table = np.arange(12.0).reshape(4, 3)

    columns = Columns(table.T)

    assert [[columns.read(c, row, 0) for c in range(3)] for row in range(4)] == table.tolist()


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e300])
def test_ranks_match_the_sample_s_at_any_scale(scale):
    numbers = np.random.default_rng(3).lognormal(size=SAMPLE) * scale
    _observe(ranks := Ranks(1), numbers)

    estimated = [ranks.rank(0, number) for number in numbers]

    np.testing.assert_allclose(estimated, (rankdata(numbers) - 0.5) / SAMPLE, atol=0.035)


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e308])
def test_distances_are_in_mean_absolute_deviations_at_any_scale(scale):
    numbers = np.random.default_rng(6).uniform(-1.7, 1.7, SAMPLE)
    _observe(ranks := Ranks(1), numbers * scale)

    distances = [ranks.distance(0, number * scale) for number in numbers]

    centred = numbers - numbers.mean()
    np.testing.assert_allclose(distances, centred / np.abs(centred).mean(), atol=1e-9)


def test_a_mostly_zero_column_keeps_room_for_its_other_numbers():
    generator = np.random.default_rng(4)
    numbers = generator.uniform(1, 2, SAMPLE) * (generator.random(SAMPLE) < 0.1)
    _observe(ranks := Ranks(1, widest_tie=0.2), numbers)

    assert ranks.rank(0, 2.0) - ranks.rank(0, 1.05) > 0.6


def test_ranks_stay_put_until_the_numbers_drift():
    generator = np.random.default_rng(5)
    _observe(ranks := Ranks(1), generator.normal(size=SAMPLE))
    knots = ranks.knots.copy()

    _observe(ranks, generator.normal(size=100_000))
    np.testing.assert_array_equal(ranks.knots, knots)

    _observe(ranks, generator.normal(100, size=100_000))
    assert ranks.rank(0, 100.0) == pytest.approx(0.5, abs=0.15)
