import numpy as np
import pytest

from germane.kernels.ranks import Ranks


def observed(numbers):
    ranks = Ranks(1)
    for number in numbers:
        ranks.observe(0, number)
    return ranks


def holds(ranks, number):
    arrays = ranks.arrays().values()
    return any(np.isin([number, number / 2], array).any() for array in arrays)


@pytest.mark.parametrize("count", [1, 2, 3, 40, 512, 5_000])
def test_every_number_can_be_erased_and_the_rest_keep_their_ranks(count):
    numbers = np.random.default_rng(count).uniform(10, 11, count)
    ranks = observed(numbers)
    assert any(holds(ranks, number) for number in numbers)

    for erased, number in enumerate(numbers, 1):
        ranks.erase(0, number)
        assert not holds(ranks, number)
        if erased == count // 3 and count > 500:
            assert ranks.rank(0, 10.25) == pytest.approx(0.25, abs=0.08)

    assert ranks.kept[0] == 0
    assert ranks.rank(0, 10.25) == 0.5


def test_a_number_that_other_cases_share_stays():
    ranks = observed([0.0, 1.0] * 32)
    before = ranks.knots.copy()

    ranks.erase(0, 1.0)

    assert (ranks.knots == before).all()
    assert ranks.sample.sum() == 31
