"""Outcomes, several rewards and `step.expected`: for every learner, then call by call."""

import math
import time

import numpy as np
import polars as pl
import pytest
from lending import ACTIONS, BOUNDS, LOAN, PAYOFFS, PRICES, Witness, lend, loans, problem, table
from playing import EVERY_LEARNER, knowledge
from polars.testing import assert_frame_equal

import germane
from germane.agent.log import for_csv
from germane.errors import ConflictError, InputError, LateError, UnsupportedError
from germane.learners import LEARNERS

DEFAULT, REPAID, NO_OUTCOME = 0, 1, -1
every_learner = pytest.mark.parametrize("learner", EVERY_LEARNER)


@pytest.fixture
def witness(monkeypatch):
    """Starts an agent whose learner writes down its calls, on a problem without bounds."""
    monkeypatch.setitem(LEARNERS, "witness", Witness)
    return lambda **changes: germane.Agent(problem(reward_range=None, **changes), Witness())


def heard(agent):
    return agent.storage.engine.model.heard()


def mixed_feedback(agent, rows=60):
    """Every kind and order of feedback, each of them late."""
    cases = loans(rows)
    steps = [agent.decide(values) for values, _ in cases]
    for number, (step, (values, outcome)) in enumerate(zip(steps, cases, strict=True)):
        earned = {"approve": PAYOFFS["approve"][outcome] * values["amount"], "decline": 0}
        if number % 5 in (0, 1):
            agent.tell(step.id, earned[step.action])
        if number % 5 in (1, 2):
            agent.tell(step.id, outcome=outcome)
        if number % 5 == 3:
            agent.tell(step.id, rewards=earned)
    return steps


@every_learner
def test_an_outcome_gives_the_reward_that_the_payoffs_say(learner):
    ours = germane.Agent(problem(), learner)
    steps = lend(ours, loans())

    for row, step, (values, outcome) in zip(ours.log().to_dicts(), steps, loans(), strict=True):
        if step.action == "decline":
            assert (row["reward"], row["outcome"]) == (0, None)
        elif step.wants_reward:
            earned = values["amount"] * (0.25 if outcome == "repaid" else -0.5)
            assert (row["reward"], row["outcome"]) == (earned, outcome)


@pytest.mark.parametrize("learner", [name for name in EVERY_LEARNER if name != "scout"])
def test_other_learners_run_as_if_told_the_reward(learner):
    ours = germane.Agent(problem(), learner)
    twin = germane.Agent(problem(payoffs=None, stake=None), learner)

    for values, outcome in loans():
        step = ours.decide(values)
        assert twin.decide(values).action == step.action
        if step.action == "approve":
            ours.tell(step.id, outcome=outcome)
        earned = PAYOFFS["approve"][outcome] * values["amount"]
        twin.tell(step.id, earned if step.action == "approve" else 0.0)

    assert knowledge(ours) == knowledge(twin)


@every_learner
def test_a_learner_that_needs_bounds_takes_them_from_the_payoffs_or_says_what_to_give(learner):
    unstaked = problem(stake=None, reward_range=None)
    assert unstaked.reward_range == (-0.5, 0.25)
    assert lend(germane.Agent(unstaked, learner), loans(5))

    for unbounded in (
        problem(reward_range=None),
        problem(payoffs=None, stake=None, reward_range=None),
    ):
        if LEARNERS[learner].needs_bounds:
            with pytest.raises(UnsupportedError, match=f"{learner}.*give a reward_range"):
                germane.Agent(unbounded, learner)
        else:
            ours = germane.Agent(unbounded, learner)
            ours.tell(ours.decide(LOAN, allowed=["approve"]).id, 1e9)


@every_learner
def test_expected_covers_the_allowed_actions_and_stays_as_it_was(learner, tmp_path):
    lend(ours := germane.Agent(problem(), learner), loans())
    first = ours.decide(LOAN, id="A-17")
    only = ours.decide(LOAN, id="A-18", allowed=["approve"])
    explained = ours.explain("A-17", "now").steps.tail(2)
    lend(ours, loans(seed=1))
    ours.add_action("refer", payoffs=-0.01)
    ours.save(tmp_path / "agent.germane")

    assert list(first.expected) == ACTIONS
    assert first.expected["decline"] == 0
    assert BOUNDS[0] <= first.expected["approve"] <= BOUNDS[1]
    assert list(only.expected) == ["approve"]
    assert explained["action"].to_list() == ACTIONS
    for each in (ours, germane.load(tmp_path / "agent.germane")):
        assert (each.ask("A-17"), each.ask("A-18")) == (first, only)
        assert each.decide(LOAN).expected["refer"] == -8


@every_learner
def test_explain_ends_on_what_was_expected(learner):
    steps = mixed_feedback(ours := germane.Agent(problem(), learner))
    steps += lend(ours, loans(seed=1), delay=3, always=True)

    for step in steps[70::97]:
        last = ours.explain(step.id, "decision").steps.tail(2)
        assert dict(last.select("action", "expected").rows()) == step.expected


def test_expected_is_the_learners_own_estimate_in_money():
    ours = germane.Agent(germane.Problem([3, 7], reward_range=(-100, 300)), "ucb1")
    for action, reward in ((3, -60), (3, 20), (7, 250)):
        ours.tell(ours.decide({}, allowed=[action]).id, reward)

    assert ours.decide({}).expected == pytest.approx({3: -20, 7: 250})


def test_nothing_is_expected_before_the_action_or_of_a_learner_that_does_not_say(witness):
    waiting = germane.Agent(problem(), "linucb").ask(known={"amount": 5})
    step = (ours := witness()).decide(LOAN)

    assert (waiting.action, waiting.expected) == (None, {})
    assert step.expected == {"decline": 0}
    with pytest.raises(UnsupportedError, match="witness does not say"):
        ours.explain(step.id)


@every_learner
def test_the_model_is_a_fold_over_feedback_of_every_kind(learner, tmp_path):
    steps = mixed_feedback(ours := germane.Agent(problem(), learner))
    with germane.open(tmp_path / "agent.db", problem(), learner) as stored:
        assert mixed_feedback(stored) == steps

    with germane.open(tmp_path / "agent.db", problem()) as reopened:
        assert knowledge(reopened) == knowledge(ours)
        assert [reopened.ask(step.id) for step in steps] == steps
        assert_frame_equal(reopened.log(), ours.log())


@pytest.mark.parametrize("payoffs", [{}, {"payoffs": None, "stake": None}])
def test_a_refold_makes_the_very_same_calls(witness, payoffs, tmp_path, monkeypatch):
    ours = witness(**payoffs)
    if payoffs:
        for number in range(30):
            step = ours.decide(LOAN)
            other = ACTIONS[step.action == "approve"]
            calls = [{"reward": 1.0}, {"rewards": {other: number}}]
            for call in [calls, calls[::-1], [{"rewards": {other: 2, step.action: 1}}]][number % 3]:
                ours.tell(step.id, **call)
    else:
        mixed_feedback(ours)
    ours.save(tmp_path / "agent.germane")
    monkeypatch.setattr(Witness, "version", 2)

    relearned = germane.load(tmp_path / "agent.germane")

    assert len(heard(ours)) > 60
    assert heard(relearned) == heard(ours)
    assert relearned.storage.records() == ours.storage.records()


@pytest.mark.parametrize(
    ("action", "calls", "expected"),
    [
        ("approve", [], []),
        ("approve", [{"outcome": "default"}], [(-400,), (DEFAULT, -400, 0)]),
        ("approve", [{"reward": 1e9}], [(1e9,), (NO_OUTCOME, 1e9, None)]),
        (
            "approve",
            [{"reward": 200}, {"outcome": "repaid"}],
            [(200,), (NO_OUTCOME, 200, None), (REPAID, 200, 0)],
        ),
        (
            "approve",
            [{"outcome": "repaid"}, {"reward": 200}, {"rewards": {"approve": 200, "decline": 0}}],
            [(200,), (REPAID, 200, 0)],
        ),
        ("decline", [], [(0,)]),
        ("decline", [{"reward": 0}], [(0,)]),
        ("decline", [{"outcome": "repaid"}], [(0,), (REPAID, 200, 0)]),
        ("decline", [{"rewards": {"approve": -7}}], [(0,), (NO_OUTCOME, -7, None)]),
    ],
)
def test_the_kernels_hear_each_thing_once(witness, action, calls, expected):
    ours = witness()
    ours.decide(LOAN | {"amount": 1}, allowed=["approve"])
    ours.decide(LOAN, id="A-17", allowed=[action])
    ours.decide(LOAN | {"amount": 2}, allowed=["approve"])

    for call in calls * 2:
        ours.tell("A-17", **call)

    assert heard(ours) == [("learn" if len(x) == 1 else "observe", 1, 800, *x) for x in expected]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda a: a.decide({"score": 1}, id="x"), "'x'.*stake 'amount' is missing"),
        (lambda a: a.ask("x", {"amount": math.nan}), "'x'.*stake 'amount' is missing"),
        (lambda a: a.ask("x", {"amount": -1}), "'x'.*stake 'amount'.*at least 0, not -1"),
        (lambda a: a.ask("x", {"amount": "much"}), "'x'.*stake 'amount'.*'much'"),
        (lambda a: a.ask("x", {"amount": True}), "'x'.*stake 'amount'.*True"),
        (lambda a: a.ask("x", {"amount": 1001}), "'x'.*stake 'amount' is 1001.*reward_range"),
        (lambda a: a.tell("open", outcome="repayed"), "'open'.*'repayed'.*'repaid'"),
        (lambda a: a.tell("open", outcome=[1]), "'open'.*unknown outcome"),
        (lambda a: a.tell("open", "repaid"), "'open'.*outcome="),
        (lambda a: a.tell("open"), "'open'.*a reward, outcome= or rewards="),
        (lambda a: a.tell("open", 200.0, outcome="repaid"), "'open'.*only one"),
        (lambda a: a.tell("open", rewards={}), "'open'.*rewards must map"),
        (lambda a: a.tell("open", rewards={"aprove": 1}), "'open'.*'aprove'.*'approve'"),
        (lambda a: a.tell("open", rewards={"approve": math.nan}), "'open'.*'approve'.*nan"),
        (lambda a: a.tell("open", rewards={"approve": 251}), "'open'.*'approve'.*251"),
        (lambda a: a.tell("open", rewards={"approve": 1, "decline": 5}), "0.0 for 'decline'"),
        (lambda a: a.tell("told", outcome="default"), "'told' already.*'repaid', not 'default'"),
        (lambda a: a.tell("told", 199.0), "'told' already.*200.0, not 199.0"),
        (lambda a: a.tell("declined", 1.0), "'declined' already.*0.0, not 1.0"),
        (lambda a: a.tell("waiting", outcome="repaid"), "'waiting' has no action"),
        (lambda a: a.add_action("refer"), "give payoffs= for 'refer'"),
        (lambda a: a.add_action("refer", {"repaid": 1}), "'refer' earns for 'default'"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, named):
    ours = germane.Agent(problem(), "linucb")
    for id, action in {"open": "approve", "told": "approve", "declined": "decline"}.items():
        ours.decide(LOAN, id, allowed=[action])
    ours.tell("told", outcome="repaid")
    ours.ask("waiting", {"amount": 5})
    before, log = knowledge(ours), ours.log()

    with pytest.raises(InputError, match=named):
        call(ours)

    assert knowledge(ours) == before
    assert_frame_equal(ours.log(), log)


def test_a_stake_at_the_very_edge_of_the_range_is_not_lost_to_rounding():
    payoffs = {"approve": {"repaid": 0.07, "default": -1}, "decline": 0}
    ours = germane.Agent(problem(payoffs=payoffs, reward_range=(-100, 7)), "ucb1")

    ours.tell(ours.decide({"amount": 100}, "edge", allowed=["approve"]).id, outcome="repaid")
    ours.tell("edge", 7)

    assert ours.log()["reward"][0] == 100 * 0.07 > 7


def test_other_actions_rewards_are_told_once_and_logged():
    ours = germane.Agent(germane.Problem(["a", "b", "c"]), "ucb1")
    ours.decide({}, "x", allowed=["a"])
    ours.tell(ours.decide({}, allowed=["c"]).id, 1)
    ours.tell("x", rewards={"b": 0.5, "a": 0.25})

    ours.tell("x", rewards={"b": 0.5})
    for rewards in ({"b": 0.75}, {"c": 0.5}):
        with pytest.raises(ConflictError, match="'x' already"):
            ours.tell("x", rewards=rewards)
    with pytest.raises(InputError, match="no payoffs"):
        ours.tell("x", outcome="a")

    assert ours.log().select("^reward.*$").rows() == [(0.25, 0.25, 0.5), (1, None, None)]


@pytest.mark.parametrize("durable", [False, True])
def test_silence_may_mean_an_outcome_but_not_for_an_action_that_shows_none(
    witness, durable, tmp_path, monkeypatch
):
    ours = witness(wait=60, silence="repaid")
    if durable:
        ours = germane.open(tmp_path / "agent.db", ours.problem, Witness())
    for action in ACTIONS:
        ours.decide(LOAN, action, allowed=[action])
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)

    assert ours.expire() == 1
    with pytest.raises(LateError, match="silence counts as 'repaid'"):
        ours.tell("approve", outcome="default")
    with pytest.raises(LateError, match="nothing more"):
        ours.tell("decline", outcome="default")
    assert ours.log().select("reward", "outcome").rows() == [(200, "repaid"), (0, None)]
    assert heard(ours)[1:] == [("learn", 0, 800, 200), ("observe", 0, 800, REPAID, 200, 0)]
    assert (
        ours.storage.engine.case.silent_outcome,
        math.isnan(ours.storage.engine.case.silence),
    ) == (1, True)


@every_learner
def test_an_added_action_has_payoffs_and_gets_tried(learner):
    lend(ours := germane.Agent(problem(), learner), loans(100))

    ours.add_action("half", payoffs={"default": -0.125, "repaid": 0.2})
    steps = lend(ours, loans(seed=1), always=True)

    assert "half" in {step.action for step in steps}
    step = ours.decide(LOAN, allowed=["half"])
    ours.tell(step.id, outcome="default")
    assert ours.log()["reward"][-1] == -100


def test_an_added_action_may_widen_the_range_only_where_nothing_was_scaled_by_it(witness):
    ours, scaled = (
        witness(stake=None),
        germane.Agent(problem(stake=None, reward_range=None), "ucb1"),
    )

    ours.add_action("double", {"repaid": 0.5, "default": -1})
    with pytest.raises(UnsupportedError, match=r"ucb1.*learn_from"):
        scaled.add_action("double", {"repaid": 0.5, "default": -1})

    assert (ours.problem.reward_range, scaled.problem.actions) == ((-1, 0.5), tuple(ACTIONS))


@pytest.mark.parametrize("form", ["agent", "frame", "csv"])
def test_learning_from_a_log_keeps_every_kind_of_feedback(witness, form, tmp_path):
    mixed_feedback(teacher := witness())
    for_csv(teacher.log()).write_csv(tmp_path / "log.csv")
    log = {"agent": teacher, "frame": teacher.log(), "csv": tmp_path / "log.csv"}[form]
    ours = witness()

    assert ours.learn_from(log) == teacher.log()["reward"].count()
    assert ours.learn_from(log) == 0
    assert "reward.approve" in ours.log()
    assert_frame_equal(ours.log(), teacher.log())


def test_a_log_teaches_other_payoffs_and_a_later_export_adds_its_outcomes(witness):
    teacher = witness()
    steps = [teacher.decide(values) for values, _ in loans(40)]
    ours = witness(payoffs={"approve": {"repaid": 1, "default": -3}, "decline": -0.5})
    ours.learn_from(teacher)
    for step, (_, outcome) in zip(steps, loans(40), strict=True):
        teacher.tell(step.id, outcome=outcome)

    assert ours.learn_from(teacher) == 40

    payoffs = np.where(table(40)["outcome"] == "repaid", 1, -3)
    payoffs = np.where(ours.log()["action"] == "decline", -0.5, payoffs)
    assert ours.log()["reward"].to_list() == (payoffs * table(40)["amount"]).to_list()


def test_any_table_of_decisions_and_outcomes_teaches(witness):
    history = table(4).with_columns(
        action=pl.Series(["approve", "decline", "approve", "decline"]),
        amount=pl.Series([100, 200, 300, 400]),
        status=pl.Series(["default", None, None, "repaid"]),
    )
    ours = witness()

    with pytest.raises(InputError, match=r"row 2.*stake 'amount'"):
        ours.learn_from(history.with_columns(amount=pl.Series([1, -2, 3, 4])))
    assert ours.learn_from(history.drop("outcome"), outcome="status") == 3

    told = [(-50, "default"), (0, None), (None, None), (0, "repaid")]
    assert ours.log().select("reward", "outcome").rows() == told
    assert ours.log()["bought"].to_list() == [list(PRICES)] * 4
