"""`correct`: the log, the learner and every answer follow a change of mind."""

import copy
import time

import numpy as np
import pytest
from keeping import Hoarder, state
from playing import EVERY_LEARNER, agent, cases, knowledge, play, problem, table
from polars.testing import assert_frame_equal

import germane
from germane.agent import relearning
from germane.errors import ConflictError, InputError, LateError, UnknownCaseError, UnsupportedError

pytestmark = pytest.mark.usefixtures("hasty")

CASE = cases(1)[0][0]
LENDING = germane.Problem(
    ["approve", "refer", "decline"],
    {"x": 0.01},
    known=["amount"],
    payoffs={
        "approve": {"repaid": 0.25, "default": -1},
        "refer": {"repaid": 0.125, "default": -0.5},
        "decline": 0,
    },
    stake="amount",
    reward_range=(-100, 100),
)


def lend(agent, action, id="loan"):
    return agent.decide({"x": 1.0, "amount": 8}, id, allowed=[action])


def shadow(agent, rows, reward_of):
    """The same actions whatever the agent has learned, so that two agents hear the same cases."""
    for number, (values, label) in enumerate(rows):
        taken = agent.problem.actions[number % 3]
        agent.decide(values, number, taken=taken, probability=1 / 3)
        agent.tell(number, reward_of(number, float(taken == label)))


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_a_learner_follows_its_corrections(learner):
    """`high` is said to pay on every case, and then turns out never to have."""
    ours, rows = agent(learner), cases(240)
    shadow(ours, rows, lambda number, _: [1.0, 0.5, 0.25][number % 3])

    def favourite():
        trial = copy.deepcopy(ours)
        actions = [trial.decide(values, explore=False).action for values, _ in cases(40, seed=1)]
        return max(set(actions), key=actions.count)

    assert favourite() == "high"
    for number in range(0, len(rows), 3):
        ours.correct(number, 0.0)

    assert favourite() == "low"
    assert ours.log()["reward"].to_list() == [0.0, 0.5, 0.25] * 80


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_a_correction_counts_once_wherever_the_agent_is_kept(learner, path, tmp_path):
    ours, other = germane.open(path, problem(learner), learner), germane.open(path)
    twin = agent(learner)
    for each in (ours, twin):
        steps = play(each, cases(30))
        for step, reward in [(steps[3], 0.25), (steps[9], 0.5), (steps[3], 0.75)]:
            each.correct(step.id, reward)
    once = state(twin)

    for each in (other, twin):
        each.correct(steps[3].id, 0.75)
        each.tell(steps[3].id, 0.75)
        with pytest.raises(ConflictError, match=r"already has the reward 0\.75"):
            each.tell(steps[3].id, 0.25)

    twin.save(tmp_path / "saved")
    for each in (twin, ours, other, germane.open(path), germane.load(tmp_path / "saved")):
        assert state(each) == once
    assert play(other, cases(20, seed=1)) == play(twin, cases(20, seed=1))
    engine, records, _ = twin.snapshot()
    rebuilt = relearning.relearned(engine.problem, engine.learner, 0, records, engine.model.clock)
    assert knowledge(germane.Agent.resumed(rebuilt, (), 0)) == knowledge(twin)


@pytest.mark.parametrize("learner", ["ucb1", "linucb"])
def test_a_model_without_the_kernel_ends_as_if_told_rightly_at_first(learner):
    ours, twin = agent(learner), agent(learner)
    shadow(ours, cases(60), lambda number, reward: 1 - reward if number % 7 == 0 else reward)
    shadow(twin, cases(60), lambda _, reward: reward)

    for number, reward in list(enumerate(twin.log()["reward"]))[::7]:
        ours.correct(number, reward)

    assert knowledge(ours) | {"clock": None} == knowledge(twin) | {"clock": None}


def test_worth_and_evaluate_follow():
    ours, twin = agent("linucb"), agent("linucb")
    shadow(ours, cases(300), lambda number, reward: 1 - reward if number < 30 else reward)
    shadow(twin, cases(300), lambda _, reward: reward)
    assert not ours.worth().equals(twin.worth())

    for number, reward in enumerate(twin.log()["reward"].head(30)):
        ours.correct(number, reward)

    assert_frame_equal(ours.worth(), twin.worth())
    assert germane.evaluate(ours, "always:high") == germane.evaluate(twin, "always:high")


@pytest.mark.parametrize(
    ("action", "told", "corrected", "logged", "heard"),
    [
        ("approve", {"outcome": "repaid"}, {"outcome": "default"}, (-8, "default"), [-8, -4, 0]),
        ("approve", {"outcome": "repaid"}, {"reward": 1}, (1, None), [1, 0, 0]),
        ("approve", {"outcome": "repaid"}, {"reward": 2}, (2, "repaid"), [2, 1, 0]),
        ("approve", {"reward": 1}, {"outcome": "default"}, (-8, "default"), [-8, -4, 0]),
        ("approve", {"reward": 2}, {"outcome": "repaid"}, (2, "repaid"), [2, 1, 0]),
        ("approve", {"rewards": {"approve": 1, "refer": 3}}, {"reward": 5}, (5, None), [5, 3, 0]),
        ("approve", {"rewards": {"refer": 3}}, {"rewards": {"refer": 4}}, (None, None), [0, 4, 0]),
        ("approve", None, {"outcome": "default"}, (-8, "default"), [-8, -4, 0]),
        ("decline", {"outcome": "repaid"}, {"outcome": "default"}, (0, "default"), [-8, -4, 0]),
        ("decline", None, {"outcome": "default"}, (0, "default"), [-8, -4, 0]),
    ],
)
def test_what_a_correction_replaces(action, told, corrected, logged, heard):
    lend(ours := germane.Agent(LENDING, Hoarder()), action)
    if told:
        ours.tell("loan", **told)

    ours.correct("loan", **corrected)
    once = state(ours)
    ours.correct("loan", **corrected)

    assert state(ours) == once
    assert ours.log().select("reward", "outcome").rows() == [logged]
    assert ours.storage.engine.model.rewards_told[0].tolist() == heard


@pytest.mark.parametrize("learner", [Hoarder(), "ucb1"], ids=["with the kernel", "without"])
def test_more_can_be_told_after_a_correction(learner):
    lend(ours := germane.Agent(LENDING, learner), "approve")
    ours.tell("loan", rewards={"refer": 3})
    ours.correct("loan", rewards={"refer": 4})

    ours.tell("loan", 6.0)

    assert ours.storage.get("loan").feedback == (6, None, (("refer", 4),))
    model = ours.storage.engine.model
    if learner == "ucb1":
        assert model.totals.tolist() == [(6 + 100) / 200, 0, 0]
    else:
        assert model.rewards_told[0].tolist() == [6, 4, 0]


def test_a_correction_overrules_silence_and_the_deadline(monkeypatch):
    ours = agent("ucb1", wait=10, silence=1.0)
    ours.decide(CASE, "paid")
    monkeypatch.setattr(time, "time", lambda: 1e11)
    with pytest.raises(LateError):
        ours.tell("paid", 0.0)

    ours.correct("paid", 0.0)

    assert ours.log().select("reward", "silent").rows() == [(0.0, False)]
    assert ours.storage.engine.model.totals.sum() == 0


@pytest.mark.parametrize(
    ("id", "given", "error", "says"),
    [
        ("nobody", {"reward": 1}, UnknownCaseError, "nobody"),
        ("open", {"reward": 1}, ConflictError, "no action yet"),
        ("loan", {}, InputError, "give a reward"),
        ("loan", {"reward": np.nan}, InputError, "loan"),
        ("loan", {"reward": 101}, InputError, "outside reward_range"),
        ("loan", {"outcome": "defualt"}, InputError, "did you mean 'default'"),
        ("loan", {"rewards": {"decline": 1}}, ConflictError, "the payoffs fix that"),
        ("declined", {"reward": 1}, ConflictError, "the payoffs fix that"),
    ],
)
def test_a_bad_correction_changes_nothing(id, given, error, says):
    ours = germane.Agent(LENDING, Hoarder())
    ours.tell(lend(ours, "approve").id, outcome="repaid")
    lend(ours, "decline", "declined")
    ours.ask("open", known={"amount": 1})
    before = state(ours)

    with pytest.raises(error, match=says):
        ours.correct(id, **given)

    assert state(ours) == before


@pytest.mark.parametrize("learner", ["scout", "linucb"])
def test_an_explanation_is_of_what_was_believed_at_the_time(learner):
    steps = play(ours := agent(learner), cases(30))
    ours.correct(steps[2].id, 0.5)
    later = ours.decide(CASE)
    explained = [ours.explain(step.id).steps for step in (steps[20], later)]

    ours.correct(steps[2].id, 0.25)
    ours.correct(steps[5].id, 0.25)

    for step, before in zip((steps[20], later), explained, strict=True):
        assert_frame_equal(ours.explain(step.id).steps, before)
    final = explained[1].filter(step=len(later.bought))
    assert final["expected"].to_list() == pytest.approx(list(later.expected.values()))


def test_a_log_that_is_learned_again_undoes_no_correction():
    play(teacher := agent("ucb1"), cases(20))
    (ours := agent("ucb1")).learn_from(teacher)
    ours.correct("auto-3", 0.5)
    before = state(ours)

    assert ours.learn_from(teacher) == 0
    assert state(ours) == before


@pytest.mark.parametrize("call", [lambda a: a.correct("new", 0.0), lambda a: a.forget("new")])
def test_relearning_from_part_of_a_log_is_refused(call):
    ours = germane.replay(table(50), "label", learner="ucb1", keep_log=False).agent
    ours.tell(ours.decide(CASE, "new").id, 1.0)
    before = state(ours)

    with pytest.raises(UnsupportedError, match="keep_log=True"):
        call(ours)

    assert state(ours) == before
