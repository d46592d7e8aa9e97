"""Raw values of every sort reach the default learner, and it learns from them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from playing import EVERY_LEARNER, knowledge, problem
from polars.testing import assert_frame_equal

import germane
from germane import Source
from germane.errors import InputError

CASES = 1500
DRAW = np.random.default_rng(0)
TRUTH = DRAW.integers(2, size=CASES).tolist()


def late_reward(agent, values=lambda n, truth: {}, known=lambda n, truth: None):
    """Guessing earns 0.5."""
    for n, truth in enumerate(TRUTH):
        step = agent.decide(values(n, truth), known=known(n, truth))
        agent.tell(step.id, float(step.action == truth))
    return agent.log()["reward"].tail(300).mean()


def agent_with(*sources, known=()):
    return germane.Agent(germane.Problem([0, 1], sources, known))


def test_a_source_with_columns_is_paid_for_once():
    agent = agent_with(Source("bureau", 0.02, columns=["noise", "score"]))
    noise = np.random.default_rng(1).random(CASES)

    assert (
        late_reward(agent, lambda n, truth: {"bureau": {"score": truth, "noise": noise[n]}}) > 0.9
    )
    assert set(agent.log()["spent"]) <= {0, 0.02}


def test_levels_make_numbers_categories():
    agent = agent_with(Source("code", 0.01, levels=12))

    assert late_reward(agent, lambda n, truth: {"code": 2 * (n % 6) + truth}) > 0.9


def test_a_known_column_is_used_and_costs_nothing():
    agent = agent_with(known=["amount"])

    assert late_reward(agent, known=lambda n, truth: {"amount": 1e6 * truth}) > 0.9
    assert agent.log()["spent"].sum() == 0


def test_a_column_may_switch_between_numbers_and_text():
    agent = agent_with("x")

    def value(n, truth):
        return {"x": ("no", "yes")[truth] if n > 300 and n % 2 else truth * 3.5}

    with pytest.warns(UserWarning, match="each kept as a category"):
        assert late_reward(agent, value) > 0.9


@pytest.mark.parametrize(
    ("source", "value", "cause"),
    [
        (Source("x", levels=["a", "b"]), "c", "must be one of"),
        (Source("x", columns=["score"]), 3, "expected a mapping"),
        (Source("x", columns=["score"]), {"scor": 3}, "did you mean 'score'"),
        (Source("x"), {"score": 3}, "must be a number, text"),
    ],
)
def test_a_value_that_does_not_fit_its_source_is_refused(source, value, cause):
    agent = agent_with(source)

    with pytest.raises(InputError, match=cause):
        late_reward(agent, lambda n, truth: {"x": value})


def test_columns_levels_and_known_replay_as_they_play_one_by_one():
    rng = np.random.default_rng(2)
    columns = {"k": rng.random(200), "a": rng.random(200), "b": rng.choice(["u", "v"], 200)}
    frame = pl.DataFrame(columns | {"code": rng.integers(3, size=200), "y": TRUTH[:200]})
    sources = [Source("pair", 0.01, columns=["a", "b"]), Source("code", 0.02, levels=3)]

    run = germane.replay(frame, "y", sources=sources, known=["k"], shuffle=False)

    agent = germane.Agent(run.problem)
    for k, a, b, code, truth in frame.rows():
        step = agent.decide({"pair": {"b": b, "a": a}, "code": code}, known={"k": k})
        agent.tell(step.id, float(step.action == truth))
    assert_frame_equal(agent.log(), run.agent.log())


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_a_column_of_unique_ids_does_not_swell_the_model(learner):
    def size(rows):
        frame = pl.DataFrame({"x": [f"id-{n}" for n in range(rows)], "y": np.resize(TRUTH, rows)})
        options = {"max_sources": problem(learner).max_sources, "keep_log": False}
        run = germane.replay(frame, "y", sources=[Source("x")], learner=learner, **options)
        return sum(map(len, knowledge(run.agent).values()))

    assert size(40_000) < 2 * size(4_000)


def test_a_whole_row_gives_its_known_columns_too():
    agent = germane.Agent(germane.Problem(["a", "b"], ["bureau"], known=["amount", "term"]))

    agent.decide({"bureau": 700, "amount": 900})
    agent.decide({"bureau": 700, "amount": 900}, known={"term": 12})

    assert agent.log().select("value.amount", "value.term").rows() == [(900, None), (None, 12)]


def test_a_row_of_pandas_serves_as_a_mapping_with_its_own_empty():
    row = pd.Series({"bureau": pd.NA, "amount": 900}, dtype="Int64")
    agent = germane.Agent(germane.Problem(["a", "b"], ["bureau"], known=["amount"]))

    assert agent.decide(row, known=row[["amount"]]).bought == {"bureau": None}
    assert agent.log()["value.amount"].to_list() == [900]
