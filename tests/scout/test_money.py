"""Scout with rewards in money, judged by how often it fails."""

import numpy as np
import polars as pl
import pytest
import worlds
from scipy.special import expit

import germane

PAYOFFS = {"approve": {"repaid": 0.2, "default": -0.6}, "decline": 0}


def loans(seed, cases=12_000):
    """The applicants, each one's chance of default, and what approving earns."""
    rng = np.random.default_rng(seed)
    score, income, noise = rng.normal(size=(3, cases))
    risk = expit(-1.2 - 1.3 * score - 0.6 * income)
    defaults = rng.random(cases) < risk
    amount = rng.lognormal(6, 0.7, cases)
    table = pl.DataFrame({"amount": amount, "score": score, "income": income, "noise": noise})
    table = table.with_columns(outcome=np.where(defaults, "default", "repaid"))
    return table, risk, amount * np.where(defaults, -0.6, 0.2)


def lend(table, profits, tell, **terms):
    """The steps of an agent that hears only of the loans that it approves."""
    prices = dict.fromkeys(["score", "income", "noise"], 3.0)
    agent = germane.Agent(germane.Problem(list(PAYOFFS), prices, ["amount"], **terms))
    steps = []
    for row, profit in zip(table.iter_rows(named=True), profits, strict=True):
        outcome = row.pop("outcome")
        steps.append(step := agent.decide(row))
        if tell == "outcome" and step.action == "approve":
            agent.tell(step.id, outcome=outcome)
        elif tell == "reward" and (step.action == "approve" or "payoffs" not in terms):
            agent.tell(step.id, profit * (step.action == "approve"))
    return steps


DECLARED = {"payoffs": PAYOFFS, "stake": "amount"}
WAYS = [("outcome", DECLARED), ("reward", DECLARED), ("reward", {"reward_range": None})]


def late_shares(family):
    return np.array([family(np.random.default_rng(seed)).play(seed=seed)[1] for seed in range(60)])


def test_it_is_stuck_in_no_money_world_drawn_at_random():
    shares = late_shares(worlds.money)

    assert shares.min() > 0.5
    assert shares.mean() > 0.93


@pytest.mark.xfail(strict=True, reason="It misses about one in ten: see docs/scout.md")
def test_it_seldom_misses_one_dear_source_among_many():
    assert np.mean(late_shares(worlds.clicks) < 0.5) <= 0.05


TOO_GLOOMY = pytest.mark.xfail(strict=True, reason="The worst tenth's losses are overstated")


@pytest.mark.parametrize(("tell", "terms"), [*WAYS[:2], pytest.param(*WAYS[2], marks=TOO_GLOOMY)])
def test_forecasts_are_calibrated_for_declined_loans_too(tell, terms):
    table, _, profits = loans(0)

    steps = lend(table, profits, tell, **terms)

    forecasts = np.array([step.expected["approve"] for step in steps])[2000:]
    errors = profits[2000:] - forecasts
    assert all(step.expected["decline"] == pytest.approx(0, abs=1e-3) for step in steps[100:])
    assert np.mean(forecasts < 0) > 0.3
    for tenth in np.array_split(errors[np.argsort(forecasts)], 10):
        assert abs(tenth.mean()) < 4 * tenth.std() / np.sqrt(len(tenth))


@pytest.mark.parametrize(("tell", "terms"), WAYS)
def test_a_larger_loan_justifies_more_purchases(tell, terms):
    table, risk, profits = loans(1)

    steps = lend(table, profits, tell, **terms)

    amounts = table["amount"].to_numpy()[6000:]
    bought = np.array(["income" in step.bought for step in steps])[6000:]
    assert bought[amounts > 800].mean() > bought[amounts < 150].mean() + 0.2
    means = table["amount"].to_numpy() * (0.2 - 0.8 * risk)
    nets = [mean * (s.action == "approve") - s.spent for mean, s in zip(means, steps, strict=True)]
    assert np.mean(nets[6000:]) > 0.9 * (np.maximum(means, 0).mean() - 6)


def test_it_explores_no_action_where_the_outcome_comes_whatever_was_done():
    table, *_ = loans(2, 4000)

    runs = [
        germane.replay(table, "outcome", known=["amount"], outcome_always_seen=seen, **DECLARED)
        for seen in (True, False)
    ]

    always, approved_only = (run.decisions["probability"][200:] for run in runs)
    assert always.min() == 1
    assert approved_only.min() < 0.5


def test_the_rewards_of_every_action_teach_faster_than_one():
    def mistakes(tells_all):
        rng = np.random.default_rng(3)
        agent = germane.Agent(germane.Problem(range(8), known=["x"], reward_range=None))
        wrong = 0
        for x in rng.integers(8, size=400):
            step = agent.decide({"x": f"group {x}"})
            rewards = dict(enumerate(10 * (np.arange(8) == x) + rng.normal(size=8)))
            agent.tell(
                step.id, rewards=rewards if tells_all else {step.action: rewards[step.action]}
            )
            wrong += step.action != x
        return wrong

    assert mistakes(True) < mistakes(False) / 2


@pytest.mark.parametrize(("unit", "level"), [(1e-30, 0), (1e100, 0), (1, 1e9), (1, -1e9)])
def test_the_unit_and_the_level_of_rewards_do_not_matter(unit, level):
    world = worlds.money(np.random.default_rng(4))
    moved = worlds.World(
        world.values, world.means * unit + level, world.rewards * unit + level, world.price * unit
    )

    assert moved.play()[1] > 0.9


@pytest.mark.parametrize("high", [1e9, 2.0**63, 1e300])
def test_a_range_far_wider_than_the_rewards_does_no_harm(high):
    x, y = np.random.default_rng(5).normal(size=(2, 4000))
    table = pl.DataFrame({"x": x, "y": y, "a": 1.0 * (x > 0), "b": 1.0 * (x <= 0)})

    run = germane.replay(table, rewards=["a", "b"], prices=0.01, reward_range=(-high, high))

    assert run.lately.mean_net > 0.95


@pytest.mark.parametrize("wild", [1e4, -1e4, 1e30])
@pytest.mark.parametrize("when", [0, 10, 3000])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_one_wild_reward_spoils_nothing(wild, when, noise):
    rng = np.random.default_rng(6)
    x, y = rng.normal(size=(2, 8000))
    rewards = np.array([x > 0, x <= 0]) + noise * rng.normal(size=(2, 8000))
    means = np.array([x > 0, x <= 0], float).T
    rewards[:, when] = wild

    _, lately = worlds.World({"x": x, "y": y}, means, rewards.T, 0.02).play()

    assert lately > 0.9


@pytest.mark.parametrize(
    ("price", "terms"),
    [(3.0, {}), (0.6, {}), (500.0, {"payoffs": PAYOFFS, "stake": "amount", "known": ["amount"]})],
)
def test_a_source_dearer_than_any_possible_gain_is_never_tried(price, terms):
    rng = np.random.default_rng(7)
    agent = germane.Agent(germane.Problem(list(PAYOFFS), {"dear": price}, **terms))

    for value in rng.random(2000):
        step = agent.decide({"dear": value} | dict.fromkeys(agent.problem.known, 1000.0))
        if terms:
            agent.tell(step.id, outcome="repaid" if value > 0.25 else "default")
        else:
            agent.tell(step.id, float((step.action == "approve") == (value > 0.5)))

    assert agent.log()["spent"].sum() == 0


def test_a_source_that_was_useless_is_taken_up_when_it_starts_to_pay():
    rng = np.random.default_rng(8)
    x, y = rng.normal(size=(2, 60_000))
    edge = np.where(np.arange(len(x)) < 20_000, -0.2, np.sign(x))
    means = np.column_stack([0 * edge, 100 * edge])
    rewards = means + [0, 60] * rng.normal(size=means.shape)

    _, lately = worlds.World({"x": x, "y": y}, means, rewards, 15.0).play()

    assert lately > 0.85
