"""The linear baselines against closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

import germane
from germane.errors import UnsupportedError
from germane.learners import BetaLinUCB, EpochGreedy, LinUCB
from germane.learners.case import Case
from germane.learners.linear import draw_gamma
from germane.papers import synthetic

TOWNS = [f"town {number}" for number in range(6)]


def test_linucb_is_ridge_regression_with_a_bonus():
    sources = [germane.Source("x", range=(-1, 1)), germane.Source("town")]
    agent = germane.Agent(germane.Problem(range(3), sources), LinUCB(alpha=0.7))
    rng, grams, sums = np.random.default_rng(0), np.array([np.eye(8)] * 3), np.zeros((3, 8))

    for turn in range(400):
        x, town = rng.uniform(-1, 1), TOWNS[turn // 3 if turn < 18 else rng.integers(6)]
        step = agent.decide({"x": x, "town": town})
        features = np.array([1, x, *(town == name for name in TOWNS)], float)

        solved = np.linalg.solve(grams, features)
        bounds = (solved * sums).sum(axis=1) + 0.7 * np.sqrt(solved @ features)
        if turn >= 18 or turn % 3:  # a category is no feature until it has earned a reward
            assert bounds[step.action] == pytest.approx(bounds.max())

        reward = 0.5 * rng.random() + 0.25 * (1 + x * (step.action - 1))
        agent.tell(step.id, reward)
        grams[step.action] += np.outer(features, features)
        sums[step.action] += reward * features

    weights = np.linalg.solve(grams, sums[..., None])[..., 0]
    effects = np.column_stack([np.abs(weights[:, 1]), np.ptp(weights[:, 2:], axis=1) / 2])
    assert agent.relevance()["relevance"].to_list() == pytest.approx(effects.ravel())


def test_epoch_greedy_explores_once_an_epoch_and_learns_the_policy():
    regret = synthetic.linear(actions=4).play(EpochGreedy(greed=2), 20_000)

    greedy_steps = np.diff(np.flatnonzero(regret.explored)) - 1

    epochs = range(1, len(greedy_steps) + 1)
    assert greedy_steps.tolist() == [math.ceil(2 * math.sqrt(epoch / 4)) for epoch in epochs]
    assert set(regret.run.decisions.filter("wants_reward")["probability"]) == {0.25}
    assert regret.losses[~regret.explored][-2000:].mean() < 0.01


@pytest.mark.parametrize("shape", [1.0, 2.5, 400.0])
def test_gamma_draws_have_the_gamma_law(shape):
    case = Case(germane.Problem([0]), seed=0)

    draws = [draw_gamma(case, shape) for _ in range(3000)]

    assert stats.kstest(draws, stats.gamma(shape).cdf).pvalue > 0.001


def test_beta_sampling_settles_on_the_relevant_source():
    assert synthetic.d2().play(BetaLinUCB(), 5_000).run.lately.sources["x0"] > 0.95


def test_endless_categories_take_bounded_room():
    names = [f"id {column}" for column in range(12)]
    agent = germane.Agent(germane.Problem([0, 1], names), LinUCB())
    for number in range(100):
        agent.tell(agent.decide(dict.fromkeys(names, f"case {number}")).id, 1.0)

    assert agent.storage.engine.model.ridge.features == 1 + 256


def test_a_model_too_large_is_refused():
    with pytest.raises(UnsupportedError, match="GB"):
        LinUCB().start(germane.Problem(range(10), map(str, range(20_000))))
