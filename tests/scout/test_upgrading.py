"""An agent that release 0.1.0 saved without its log, which only its own arrays can bring back.

The file is what that release saved of `replay(loans(0, 12_000), **OPTIONS, keep_log=False).agent`.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import germane

FILE = Path(__file__).parents[1] / "store" / "releases" / "0.1.0-unlogged.germane"
OPTIONS = {"rewards": ["approve", "decline"], "prices": 2.0, "known": ["term"]}
NET_IN_THAT_RELEASE = 22.95  # by `frozen_net`


def loans(seed, cases):
    rng = np.random.RandomState(seed)  # whose draws never change
    score = rng.normal(650, 60, cases).round()
    region = rng.choice(["north", "south", "coast", "city"], cases)
    term = rng.choice([12.0, 36.0, np.nan], cases)
    odds = np.exp((score - 630) / 40 - 2.5 * (region == "coast") + 1.0 * np.isnan(term))
    profit = np.where(rng.random(cases) < odds / (1 + odds), 100.0, -150.0)
    values = {"term": term, "score": score, "region": region, "noise": rng.random(cases).round(2)}
    return pl.DataFrame(values | {"approve": profit, "decline": 0.0})


def frozen_net(agent):
    table = loans(1, 20_000)
    cases = table.drop("approve", "decline").iter_rows(named=True)
    steps = [agent.decide(case, explore=False) for case in cases]
    approved = np.array([step.action == "approve" for step in steps])
    return np.mean(approved * table["approve"].to_numpy() - [step.spent for step in steps])


@pytest.mark.xfail(strict=True, reason="It keeps 97% of its net: see docs/scout.md")
def test_it_decides_as_well_as_it_did():
    agent = germane.load(FILE)

    assert agent.log().is_empty()
    assert frozen_net(agent) > 0.98 * NET_IN_THAT_RELEASE


def test_it_keeps_nearly_all_that_it_had_learned():
    assert frozen_net(germane.load(FILE)) > 0.95 * NET_IN_THAT_RELEASE


def test_it_goes_on_learning_and_can_be_saved_again(tmp_path):
    agent = germane.load(FILE)
    for row in loans(2, 500).iter_rows(named=True):
        rewards = {action: row.pop(action) for action in ("approve", "decline")}
        step = agent.decide(row)
        agent.tell(step.id, rewards[step.action])

    agent.save(tmp_path / "again.germane")

    again = germane.load(tmp_path / "again.germane")
    assert frozen_net(again) == frozen_net(agent) > 0.95 * NET_IN_THAT_RELEASE
