"""Payoffs and stakes through `compare`, `evaluate`, `worth`, reports and the command line."""

import json

import numpy as np
import polars as pl
import pytest
from lending import PAYOFFS, PRICES, lend, loans, problem, table
from scipy.stats import norm
from typer.testing import CliRunner

import germane
from germane.cli import app
from germane.errors import InputError

TERMS = {"payoffs": PAYOFFS, "stake": "amount"}
PROFIT = pl.col("amount") * pl.col("outcome").replace_strict(PAYOFFS["approve"])


def history(rows, always=False, chance=0.5):
    """Loans approved at random. A declined one shows its outcome only if `always`."""
    approved = pl.Series(np.random.default_rng(1).random(rows) < chance)
    return table(rows).with_columns(
        action=pl.when(approved).then(pl.lit("approve")).otherwise(pl.lit("decline")),
        outcome=pl.when(approved | always).then("outcome"),
    )


def by_score(case):
    return "approve" if case["score"] > -0.3 else "decline"


def truth(rows):
    return table(rows).select((PROFIT * (pl.col("score") > -0.3)).mean()).item()


@pytest.mark.parametrize("always", [False, True])
def test_compare_plays_the_runs_that_replay_would(always):
    terms = TERMS | {"prices": PRICES, "outcome_always_seen": always}
    learners = ["scout", "linucb"]

    result = germane.compare(table(), "outcome", **terms, learners=learners, seeds=[4], jobs=1)

    alone = {n: germane.replay(table(), "outcome", **terms, learner=n, seed=4) for n in learners}
    assert {s.learner: x.net for s, [x] in result.outcomes.items()} == {
        name: run.mean_net for name, run in alone.items()
    }


def test_evaluate_works_the_rewards_out_from_the_outcomes():
    result = germane.evaluate(history(6000), by_score, probability=0.5, **TERMS)

    rewards = history(6000).with_columns(reward=PROFIT.fill_null(0)).drop("outcome")
    assert result.estimates == germane.evaluate(rewards, by_score, probability=0.5).estimates
    assert result.low < truth(6000) < result.high


def test_a_log_with_every_outcome_scores_any_policy_exactly():
    timid = history(2000, always=True, chance=0.0)

    result = germane.evaluate(timid, by_score, prices=PRICES, **TERMS)

    assert result.estimate == pytest.approx(truth(2000) - PRICES["score"])
    assert (result.lift.estimate, result.logged) == (pytest.approx(result.estimate), 0)
    assert result.probabilities == "unused"
    assert 5 < result.high - result.low < 15


@pytest.mark.parametrize("learner", ["scout", "linucb"])
def test_a_policy_is_learned_from_outcomes(learner):
    result = germane.evaluate(history(6000), "learn", probability=0.5, learner=learner, **TERMS)

    assert result.agent.problem.payoffs == PAYOFFS
    assert result.estimate > 0.6 * truth(6000)


def test_an_agents_own_log_brings_its_payoffs_and_is_recognised():
    lend(ours := germane.Agent(problem(), "ucb1"), loans(), always=True)

    assert germane.evaluate(ours, "always:approve").estimate == pytest.approx(
        table().select(PROFIT.mean()).item()
    )
    with pytest.raises(InputError, match="was trained on"):
        germane.evaluate(ours, ours)


@pytest.mark.parametrize(("always", "chance"), [(False, 0.5), (True, 0.0)])
def test_worth_is_in_money_and_uses_the_outcomes_of_actions_not_taken(always, chance):
    stakes = np.random.default_rng(2).lognormal(6, 1, 8000)
    ours = germane.Agent(problem(reward_range=(-1e6, 1e6)), "ucb1")
    ours.learn_from(history(8000, always, chance).with_columns(amount=stakes))

    score, noise = ours.worth().to_dicts()

    repaid = norm.cdf(2 * (norm.ppf(np.arange(0.0005, 1, 0.001)) + 0.5))
    per_unit = 0.75 * repaid - 0.5
    gain = (np.maximum(per_unit, 0).mean() - max(per_unit.mean(), 0)) * stakes.mean()
    assert score["low"] < gain < score["high"] < 1.4 * score["low"]
    assert score["verdict"] == "keep"
    assert noise["high"] < 0.05 * gain


def test_the_commands_take_a_payoff_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().write_csv("loans.csv")
    history(2000).rename({"outcome": "status"}).write_csv("log.csv")
    (tmp_path / "payoffs.csv").write_text(";approve;decline\nrepaid;0,25;0\ndefault;-0,5;0\n")

    def run(line):
        money = ["--payoffs", "payoffs.csv", "--stake", "amount", "--json"]
        return json.loads(
            CliRunner().invoke(app, line.split() + money, catch_exceptions=False).stdout
        )

    played = run("replay loans.csv --label outcome --outcome-always-seen --report r.html")
    compared = run("compare loans.csv --label outcome --max-sources 1 --seeds 1 --jobs 1")
    scored = run("evaluate log.csv --outcome status --probability 1/2 --policy always:approve")

    alone = germane.replay(table(), "outcome", **TERMS, outcome_always_seen=True)
    assert played["mean_reward"] == alone.mean_reward
    assert "earns -0.5 for &#39;default&#39;" in (tmp_path / "r.html").read_text()
    assert any("Payoffs, times 'amount'" in note for note in compared["notes"])
    direct = germane.evaluate(history(2000), "always:approve", probability=0.5, **TERMS)
    assert scored["estimate"] == pytest.approx(direct.estimate)
