"""Off-policy estimates against closed forms, and each reason for refusing."""

import numpy as np
import playing
import polars as pl
import pytest

import germane
from germane.errors import InputError
from germane.store import export

# "up" earns 0.8 where x > 0 and 0.2 elsewhere; "down" earns 0.4 everywhere.
TRUTH = {"always:up": 0.5, "always:down": 0.4, "uniform": 0.45}
BEST = 0.6


def best(case):
    return "up" if case["x"] > 0 else "down"


def log(cases=4000, seed=0, loyalty=0.85):
    """A logger that mostly takes the best action, so that plain averages mislead."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=cases)
    loyal = rng.random(cases) < loyalty
    up = (x > 0) == loyal
    return pl.DataFrame(
        {
            "x": x,
            "town": rng.choice(["Leeds", "St Mary"], cases),
            "action": np.where(up, "up", "down"),
            "reward": (rng.random(cases) < np.where(up, np.where(x > 0, 0.8, 0.2), 0.4)) * 1.0,
            "probability": np.where(loyal, loyalty, 1 - loyalty),
        }
    )


def holds(result, truth, width=0.12):
    """Within about three standard errors, of an interval that is not vacuous."""
    return abs(result.estimate - truth) < 0.75 * (result.high - result.low) < 0.75 * width


def shadowed(table, **problem):
    agent = germane.Agent(germane.Problem(["up", "down"], **{"sources": {"x": 0.02}} | problem))
    for row in table.iter_rows(named=True):
        step = agent.decide(row, taken=row["action"], probability=row["probability"])
        agent.tell(step.id, row["reward"])
    return agent


def test_the_two_plain_estimators_are_their_formulas():
    table = log()
    weights = ((table["action"] == "up") / table["probability"]).to_numpy()

    result = germane.evaluate(table, "always:up")

    total = weights @ table["reward"].to_numpy()
    assert result.estimates["inverse_propensity"].estimate == pytest.approx(total / len(table))
    assert result.estimates["self_normalised"].estimate == pytest.approx(total / weights.sum())
    assert result.effective_cases == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    assert result.logged == pytest.approx(table["reward"].mean())


def test_intervals_cover_the_truth_under_a_logger_that_watches_the_context():
    policies = list(TRUTH.items())
    covered = [
        [
            e.low <= truth <= e.high
            for e in germane.evaluate(log(600, run), policy).estimates.values()
        ]
        for run, (policy, truth) in enumerate(policies * 20)
    ]

    assert np.mean(covered, axis=0).min() >= 0.9


def test_a_function_pays_only_for_what_it_reads():
    result = germane.evaluate(log(), best, prices={"x": 0.05, "town": 9})

    assert result.mean_spend == pytest.approx(0.05)
    assert holds(result, BEST - 0.05)


def test_a_function_may_give_probabilities_and_cannot_read_the_outcome():
    assert holds(germane.evaluate(log(), lambda _: {"up": 0.25, "down": 0.75}), 0.425)
    with pytest.raises(InputError, match="unknown column 'reward'"):
        germane.evaluate(log(), lambda case: "up" if case["reward"] else "down")


def test_a_column_of_actions_is_a_policy_and_its_lead_is_measured():
    table = log(8000).with_columns(
        rule=pl.when(pl.col("x") > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
    )

    result = germane.evaluate(table, "column:rule")

    assert 0 < result.lift.low <= BEST - (0.85 * 0.6 + 0.15 * 0.3) <= result.lift.high
    assert "That beats" in result.finding[1]


def test_learn_finds_the_rule_and_is_scored_on_other_rows():
    result = germane.evaluate(log(8000), "learn")

    assert result.cases == result.agent.log().height == 4000
    assert result.low > TRUTH["always:up"]
    assert result.low <= BEST


def test_learn_gains_nothing_from_memorable_noise():
    rng = np.random.default_rng(0)
    noise = {f"n{i}": rng.integers(60, size=1200).astype(str) for i in range(12)}
    outcome = {"action": rng.integers(2, size=1200), "reward": rng.integers(2, size=1200)}

    assert holds(
        germane.evaluate(pl.DataFrame(noise | outcome), "learn", probability=0.5), 0.5, 0.2
    )


@pytest.mark.parametrize(
    "rows",
    [lambda t: t, lambda t: t.reverse().tail(500), lambda t: pl.concat([log(seed=5), t.head(100)])],
    ids=["same", "part", "mixed in"],
)
def test_an_agent_is_not_scored_on_rows_that_trained_it(rows):
    agent = germane.Agent(germane.Problem(["up", "down"], ["x", "town"]))
    agent.learn_from(log())

    with pytest.raises(InputError, match="was trained on"):
        germane.evaluate(rows(log()), agent)


def test_an_agent_is_not_scored_on_its_own_log_or_without_one():
    agent = shadowed(log(300))
    forgetful = germane.replay(playing.table(), "label", keep_log=False).agent

    with pytest.raises(InputError, match="was trained on"):
        germane.evaluate(agent.log(), agent)
    with pytest.raises(InputError, match="kept no log"):
        germane.evaluate(log(), forgetful)


def test_new_rows_that_repeat_old_ones_by_chance_are_scored_and_change_nothing():
    def coarse(seed):
        return log(seed=seed).with_columns(pl.col("x").round(2))

    agent = germane.Agent(germane.Problem(["up", "down"], ["x", "town"]))
    agent.learn_from(coarse(1))
    before = playing.knowledge(agent)

    assert germane.evaluate(coarse(2), agent).low > TRUTH["always:up"]
    assert playing.knowledge(agent) == before


def test_rewards_seen_for_only_some_cases_are_reweighted():
    table = log(8000)
    lost = (table["x"] < 0) & pl.Series(np.random.default_rng(1).random(len(table)) < 0.7)

    result = germane.evaluate(table.with_columns(reward=pl.when(~lost).then("reward")), "always:up")

    assert holds(result, TRUTH["always:up"], 0.16)  # the cases seen would say 0.66
    assert any("had no reward" in note for note in result.notes)


def test_a_source_bought_for_only_some_cases_is_refused():
    agent = germane.Agent(germane.Problem(["up", "down"], ["x"]))
    for row in log(400).iter_rows(named=True):
        missing = ["x"] * (row["x"] < 0)
        step = agent.decide(
            row, unavailable=missing, taken=row["action"], probability=row["probability"]
        )
        agent.tell(step.id, row["reward"])

    for policy in (best, "learn"):
        with pytest.raises(InputError, match=r"'x'.*biased sample"):
            germane.evaluate(agent, policy)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (log(loyalty=1.0), "in about [45].% of cases the log never"),
        (log(loyalty=0.999), "too thin"),
        (log().with_columns(probability=0.1), "do not fit"),
        (log().drop("probability"), "no probabilities"),
        (log().with_columns(probability=0.0), "row 1: the probability must be above 0"),
        (log().with_columns(reward=pl.lit("good")), "numbers.*'good'"),
        (log().with_columns(reward=np.inf), "'reward' must hold numbers.*'inf' in row 1"),
        (log().with_columns(reward=1e200), "row 1: the reward must be finite"),
        (log(20), "only 20 usable cases"),
        (log().filter(action="down"), "unknown action 'up'"),
    ],
)
def test_a_log_that_cannot_answer_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        germane.evaluate(table, "always:up")


def test_probabilities_are_estimated_when_asked_and_the_result_says_so():
    result = germane.evaluate(log(8000).drop("probability"), "always:up", probability="estimate")

    assert holds(result, TRUTH["always:up"])
    assert result.probabilities == "estimated"
    assert "estimated probabilities" in result.finding[-1]


def test_a_column_that_follows_from_the_action_is_left_out():
    table = log().with_columns(takings=pl.col("reward") * (pl.col("action") == "up"))

    result = germane.evaluate(table, "always:up")

    assert holds(result, TRUTH["always:up"])
    assert any(note.startswith("Left out 'takings':") for note in result.notes)


def test_a_shadow_run_shows_what_the_agent_would_have_earned():
    table = log(6000)
    agent = shadowed(table)
    own = agent.log()
    earned = np.where(own["proposed"] == "up", np.where(table["x"] > 0, 0.8, 0.2), 0.4)

    result = germane.evaluate(agent, "proposed")

    assert holds(result, earned.mean() - own["spent"].mean())
    assert result.logged == pytest.approx(table["reward"].mean())


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_exported_log_keeps_which_actions_were_allowed(suffix, tmp_path):
    agent = germane.Agent(germane.Problem(["a", "b", "c"], ["x"]))
    for case in range(400):
        taken, allowed = "abac"[case % 4], ["a", "bc"[case % 4 // 2]]
        step = agent.decide({"x": case}, allowed=allowed, taken=taken, probability=0.5)
        agent.tell(step.id, float(taken == "a"))
    export(agent, tmp_path / f"log{suffix}")

    result = germane.evaluate(tmp_path / f"log{suffix}", "uniform")

    assert result.estimates["inverse_propensity"].estimate == pytest.approx(0.5)
    assert result.effective_cases == pytest.approx(400)


def test_an_agents_file_or_store_serves_as_the_log_and_as_the_policy(tmp_path):
    problem, saved = germane.Problem(["down", "up"], ["x"]), tmp_path / "a.germane"
    (agent := germane.Agent(problem)).learn_from(log(500, seed=1))
    agent.save(saved)
    with germane.open(tmp_path / "a.db", problem) as store:
        store.learn_from(log(500))

        assert (
            germane.evaluate(tmp_path / "a.db", saved).estimates
            == germane.evaluate(store, agent).estimates
        )


def test_probabilities_given_as_an_array_are_refused_by_name():
    with pytest.raises(InputError, match="the probability must be"):
        germane.evaluate(log(100), "uniform", probability=np.full(100, 0.5))
