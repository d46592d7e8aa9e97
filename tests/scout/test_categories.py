"""Columns with many categories, and categories that come and go."""

import numpy as np
import polars as pl
import pytest

import germane
from germane.learners.scout.features import POOL


def named(numbers):
    return [f"code {number}" for number in numbers]


def test_old_categories_make_way_for_new_ones():
    rng = np.random.default_rng(0)
    era = np.arange(150_000) // 2500  # 100 categories are alive at a time
    code = era * 100 + rng.integers(100, size=len(era))
    table = pl.DataFrame({"campaign": named(code), "label": code % 2})

    run = germane.replay(table, "label", prices=0.01, shuffle=False, keep_log=False)

    assert code.max() > POOL
    assert run.lately.mean_reward > 0.9


def test_a_source_finds_room_after_noise_has_filled_the_pool():
    rng = np.random.default_rng(1)
    noise = {f"noise {n}": named(rng.integers(2000, size=12_000)) for n in range(5)}
    label = rng.integers(2, size=12_000)
    flag = np.where(np.arange(len(label)) < 6000, "none", named(label))
    table = pl.DataFrame(noise | {"flag": flag, "label": label})

    run = germane.replay(table, "label", sources=table.columns[:-1], shuffle=False)

    assert run.lately.mean_reward > 0.95


@pytest.mark.parametrize("categories", [100, 800])
def test_it_keeps_paying_for_a_source_with_hundreds_of_categories(categories):
    def net(seed):
        code = np.random.default_rng(seed).integers(categories, size=25_000)
        table = pl.DataFrame({"zip": named(code), "label": code % 2})
        return germane.replay(table, "label", prices=0.1, seed=seed).lately.mean_net

    assert min(map(net, range(6))) > 0.85  # of 0.9
