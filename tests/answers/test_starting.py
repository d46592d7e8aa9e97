"""Starting from what exists: old logs, shadow mode, and explanations of single cases."""

import numpy as np
import playing
import polars as pl
import pytest

import germane
from germane.errors import ConflictError, InputError, UnknownCaseError

every_learner = pytest.mark.parametrize("learner", playing.EVERY_LEARNER)


def old_log(rows=1500):
    """Someone chose at random."""
    table = playing.table(rows)
    chosen = pl.Series(np.random.default_rng(1).choice(playing.ACTIONS, rows))
    return table.with_columns(did=chosen, won=chosen == table["label"]).drop("label")


@every_learner
def test_learning_from_an_agents_log_gives_the_same_knowledge(learner):
    first, second = playing.agent(learner), playing.agent(learner)
    playing.play(first, playing.cases(200))

    learned = second.learn_from(first.log())

    assert learned == first.log()["reward"].count()
    assert playing.knowledge(second) == playing.knowledge(first)
    assert second.log().drop("explore").equals(first.log().drop("explore"))


@every_learner
def test_every_learner_takes_a_full_table_within_its_caps(learner):
    agent = playing.agent(learner)

    assert agent.learn_from(old_log(200), "did", "won") == 200
    assert agent.log()["bought"].list.len().max() <= (agent.problem.max_sources or 4)
    assert agent.log()["action"].equals(old_log(200)["did"])


@pytest.mark.parametrize("cap", [None, 2])
def test_an_old_log_makes_the_first_live_decisions_good(cap):
    agent = playing.agent("scout", max_sources=cap)
    agent.learn_from(old_log(3000).filter(pl.col("town") != "12:30"), action="did", reward="won")

    cases = playing.cases(200, seed=9)
    right = [agent.decide(x, explore=False).action == y for x, y in cases if y != "odd"]

    assert np.mean(right) > 0.85


def test_the_same_log_twice_counts_once_and_a_late_reward_is_added():
    source, agent = playing.agent("scout"), playing.agent("scout")
    playing.play(source, playing.cases(20))
    source.decide(playing.cases(1)[0][0], id="late")
    assert agent.learn_from(source) == 20
    source.tell("late", 1.0)

    assert agent.learn_from(source) == 1
    assert (agent.learn_from(old_log(50), "did", "won"), agent.log().height) == (50, 71)
    assert (agent.learn_from(old_log(50), "did", "won"), agent.log().height) == (0, 71)


def test_two_agents_numbered_cases_are_kept_apart_but_named_ones_conflict():
    one, other = playing.agent("scout"), playing.agent("scout", seed=1)
    playing.play(one, playing.cases(40))
    playing.play(other, playing.cases(40, seed=1))

    assert (one.learn_from(other), one.learn_from(other), one.log().height) == (40, 0, 80)
    one.decide(playing.cases(1)[0][0], id="A", taken="low")
    other.decide(playing.cases(1)[0][0], id="A", taken="odd")
    with pytest.raises(ConflictError, match="'A'"):
        one.learn_from(other.log().tail(1))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("won", 7.0, "row 30 .*outside"),
        ("did", "hihg", "row 30 .*'high'"),
        ("won", np.inf, "'inf' in row 30"),
    ],
)
def test_one_bad_row_teaches_nothing(column, value, message):
    agent, table = playing.agent("scout"), old_log(30).with_columns(pl.col("won") * 1.0)
    before = playing.knowledge(agent)
    table[29, column] = value

    with pytest.raises(InputError, match=message):
        agent.learn_from(table, "did", "won")

    assert playing.knowledge(agent) == before
    assert agent.log().is_empty()


def test_a_store_remembers_what_it_was_taught(tmp_path):
    in_memory = playing.agent("scout")
    in_memory.learn_from(old_log(80), "did", "won")
    with germane.open(tmp_path / "store.db", in_memory.problem) as durable:
        durable.learn_from(old_log(80), "did", "won")

    with germane.open(tmp_path / "store.db") as reopened:
        assert playing.knowledge(reopened) == playing.knowledge(in_memory)
        assert reopened.worth().equals(in_memory.worth())


@every_learner
def test_in_shadow_the_agent_proposes_what_it_would_have_done(learner):
    case = playing.cases(1)[0][0]
    live, shadow = playing.agent(learner), playing.agent(learner)

    step = shadow.decide(case, taken="odd", probability=0.25)

    assert (step.action, step.probability) == ("odd", 0.25)
    assert step.proposed == live.decide(case).action
    assert shadow.log().select("action", "probability", "proposed").rows() == [
        ("odd", 0.25, step.proposed)
    ]


@pytest.mark.parametrize("options", [{"probability": 0.5}, {"taken": "odd", "probability": 0}])
def test_a_takers_probability_is_checked(options):
    agent = playing.agent("scout")

    with pytest.raises(InputError, match="probability"):
        agent.ask(**options)

    assert agent.log().is_empty()


@every_learner
def test_an_explanation_is_what_the_agent_expected_then_and_changes_nothing(learner):
    agent, cases = playing.agent(learner), playing.cases(160)
    playing.play(agent, cases[:100], delay=3)
    engine = agent.snapshot()[0]
    step = agent.decide(cases[100][0], id="A")
    then = engine.expected_rewards(agent.storage.get("A")).copy()
    agent.tell("A", 0.0)
    playing.play(agent, cases[101:])
    before = playing.knowledge(agent), agent.log()

    why = agent.explain("A")

    assert list(why.bought) == list(step.bought)
    assert why.steps["source"].unique(maintain_order=True).to_list() == [None, *step.bought]
    assert why.steps["expected"].tail(3).to_list() == pytest.approx(then)
    assert playing.knowledge(agent) == before[0]
    assert agent.log().equals(before[1])


def test_an_explanation_credits_the_value_that_settled_the_case():
    agent = germane.replay(playing.table(3000).filter(town="Leeds").drop("town"), "label").agent
    agent.decide({"signal": 1.5, "noise": 1e9, "flag": True}, id="A", explore=False)

    why = agent.explain("A")

    moves = why.steps.filter(action="high").sort("change")
    assert moves["source"][-1] == "signal"
    assert moves["change"][-1] == pytest.approx(0.5, abs=0.1)  # from even odds to certainty
    assert "Bought 'signal', which was 1.5: 'high'" in str(why)


def test_without_a_whole_log_an_explanation_says_that_it_is_todays():
    agent = germane.replay(playing.table(), "label", keep_log=False).agent
    agent.decide(playing.cases(1)[0][0], id="A")

    assert agent.explain("A").as_of == "now"
    with pytest.raises(InputError, match="did not keep"):
        agent.explain("A", as_of="decision")
    with pytest.raises(UnknownCaseError):
        agent.explain("B")


def test_a_misspelt_column_is_refused_rather_than_counted_as_not_bought():
    agent, log = playing.agent(None), old_log(50).rename({"signal": "signals"})

    with pytest.raises(InputError, match="source 'signal', but has 'signals'"):
        agent.learn_from(log, "did", "won")

    assert agent.log().is_empty()
    assert agent.learn_from(log, "did", "won", ignore=["signals"]) == 50


def test_a_column_with_another_number_is_no_misspelling():
    agent = germane.Agent(germane.Problem(playing.ACTIONS, ["sensor_1", "town"]))

    assert agent.learn_from(old_log(50).rename({"signal": "sensor_11"}), "did", "won") == 50


def test_numbers_among_text_stay_numbers_from_one_agent_to_another():
    first, second = (germane.Agent(germane.Problem(["a", "b"], ["score"])) for _ in range(2))
    first.ask(id="still open")
    for case in range(60):
        step = first.decide({"score": [case, case / 7, "no file", "1.5", None][case % 5]})
        first.tell(step.id, case % 2)

    assert second.learn_from(first) == 60

    assert playing.knowledge(second) == playing.knowledge(first)
