"""Payoffs as a problem holds them, as a file gives them, and as a replay plays them."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from lending import ACTIONS, BOUNDS, PAYOFFS, PRICES, Witness, lend, loans, problem, table
from playing import EVERY_LEARNER, knowledge, without_forecasts
from polars.testing import assert_frame_equal

import germane
from germane import Problem
from germane.errors import FileError, InputError
from germane.tables import read_payoffs

TERMS = {"payoffs": PAYOFFS, "stake": "amount", "prices": PRICES}


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"payoffs": {"approve": PAYOFFS["approve"]}}, "what 'decline' earns"),
        ({"payoffs": PAYOFFS | {"aprove": 1}}, "'aprove'.*'approve'"),
        ({"payoffs": PAYOFFS | {"decline": {"repaid": 0}}}, "'decline' earns for 'default'"),
        ({"payoffs": PAYOFFS | {"decline": "0"}}, "'decline' must be a finite number"),
        ({"payoffs": PAYOFFS | {"decline": float("nan")}}, "'decline' must be a finite number"),
        ({"payoffs": {"approve": 1, "decline": 0}}, "at least two outcomes"),
        ({"payoffs": {"approve": {"a": 1, "b": 1}, "decline": 0}}, "depends on the outcome"),
        ({"payoffs": {"approve": {1: 1, "1": 2, 0: 0}, "decline": 0}}, "'1' twice"),
        ({"payoffs": [1, 0]}, "must map each action"),
        ({"payoffs": None}, "give payoffs too"),
        ({"stake": "amuont"}, "'amuont' must be among the known"),
        ({"stake": None, "reward_range": (0, 1)}, "payoff -0.5 is outside reward_range"),
        ({"wait": 1, "silence": "repayed"}, "silence.*'repayed'.*'repaid'"),
    ],
)
def test_senseless_payoffs_are_refused(changes, says):
    with pytest.raises(InputError, match=says):
        problem(**changes)


def test_the_range_by_default():
    staked = {"known": ["amount"], "stake": "amount"}

    assert Problem(ACTIONS).reward_range == (0, 1)
    assert Problem(ACTIONS, reward_range=None).reward_range is None
    assert Problem(ACTIONS, payoffs=PAYOFFS).reward_range == (-0.5, 0.25)
    assert Problem(ACTIONS, payoffs=PAYOFFS, **staked).reward_range is None


def test_how_payoffs_are_written_changes_nothing():
    ours = problem()
    other = problem(
        payoffs={
            "decline": {"repaid": 0, "default": 0},
            "approve": {"default": -0.5, "repaid": 0.25},
        }
    )

    assert (other, hash(other), other.payoffs) == (ours, hash(ours), PAYOFFS)


@pytest.mark.parametrize(
    "original",
    [
        problem(wait=5, silence="repaid", reward_range=None),
        Problem([0, 1], payoffs={0: 0, 1: {False: 1, True: -4}}, wait=5, silence=0),
        Problem([0, 1], payoffs={0: 0, 1: {0: 1, 1: -4}}, wait=5, silence=0.0),
        Problem(ACTIONS, reward_range=None),
    ],
)
def test_a_problem_survives_json_and_a_worker_process(original):
    for copy in (
        Problem.from_dict(json.loads(json.dumps(original.to_dict()))),
        pickle.loads(pickle.dumps(original)),
    ):
        assert (copy, type(copy.silence)) == (original, type(original.silence))


def test_an_outcome_means_the_same_however_it_is_typed():
    ours = Problem(["pass", "block"], payoffs={"pass": {"0": 1, "1": -9}, "block": 0})

    ones = [1, 1.0, "1", True, "true", np.int8(1), np.True_, np.str_("1")]

    assert [repr(ours.outcome(name)) for name in ones] == ["1"] * len(ones)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.csv", "action,repaid,default\napprove,0.25,-0.5\ndecline,0,0\n"),
        ("p.csv", ",repaid,default\napprove,25%,(50%)\ndecline,0%,0%\n"),
        ("p.csv", ",action,repaid,default\n0,approve,0.25,-0.5\n1,decline,0,0\n"),
        ("p.csv", "Payoffs\n\nAction;repaid;default\r\napprove;0,25;-0,5\r\ndecline;0;0\r\n;;\r\n"),
        ("p.csv", "outcome,approve,decline\nrepaid,$0.25,$0\ndefault,-$0.50,$0\n"),
        ("p.csv", "cost,repaid,default\napprove,-0.25,0.5\ndecline,0,0\n"),
        ("p.csv", "action,outcome,payoff\napprove,repaid,.25\napprove,default,-.5\ndecline,,0\n"),
        ("p.csv", "Loss,Outcome,Decision\n-.25,repaid,approve\n.5,default,approve\n0,any,decline"),
        ("p.csv", "default,action,repaid,Notes\n-0.5,approve,0.25,checked\n0,decline,0,\n"),
        ("p.csv", "action,outcome,$\napprove,repaid,.25\nAPPROVE ,default,-.5\ndecline,*,0\n"),
        ("p.csv", "profit/loss,repaid,default\napprove,.25,-.5\ndecline,0,0\n\nAgreed in May.\n"),
        ("p.json", json.dumps(PAYOFFS)),
        ("p.toml", "[payoffs]\napprove = { repaid = 0.25, default = -0.5 }\ndecline = 0\n"),
    ],
)
def test_a_payoff_table_as_people_save_it(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())

    assert problem(payoffs=read_payoffs(tmp_path / name, outcomes=["repaid"])) == problem()


def test_numbered_actions_and_outcomes_stay_numbers(tmp_path):
    (tmp_path / "p.csv").write_text("action,0.0,1.0\n0.0,2,-9\n1.0,-1,0\n")

    run = germane.replay(pl.DataFrame({"y": [0, 1]}), "y", payoffs=tmp_path / "p.csv")

    assert run.problem.payoffs == {0: {0: 2, 1: -9}, 1: {0: -1, 1: 0}}


@pytest.mark.parametrize("form", ["frame", "parquet", "xlsx"])
def test_a_payoff_table_with_typed_cells(form, tmp_path):
    frame = pl.DataFrame({"": ["default", "repaid"], "approve": [-1.125, 0.25], "decline": [0, 0]})
    frame = frame.rename({"": "what happens"})
    frame.write_parquet(tmp_path / "p.parquet")
    frame.write_excel(tmp_path / "p.xlsx")

    read = read_payoffs(frame if form == "frame" else tmp_path / f"p.{form}", outcomes=["Repaid"])

    assert problem(payoffs=read).payoffs == {
        "approve": {"default": -1.125, "repaid": 0.25},
        "decline": 0,
    }


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (",0,1\n0,0,-9\n1,-1,0\n", "head its first column 'action' or 'outcome'"),
        ("action,0,1\npass,1,\nblock,0,0\n", "row 2.*'pass' for '1'.*empty"),
        ("action,0,1\npass,1,lots\nblock,0,0\n", "row 2.*'pass' for '1'.*'lots'"),
        ("action,0,1\npass,1,-9\nblock,0,0\npass,1,-8\n", "'pass' for '1' is both -9 and -8"),
        ("action;0;1\npass;1.500;-9\nblock;0;0\n", "--decimal"),
        ("action,0,1\npass,1,-9\nask,0,-2\nblock,-,-\n", "'block' has no amounts"),
        ("action,0,1\npass,1,-9\n", "at least two actions"),
        ("action,outcome,cost\npass,0,0\npass,1,-9\nblock,,-1\n", "all negative"),
    ],
)
def test_an_unclear_payoff_table_is_refused(text, says, tmp_path):
    (tmp_path / "p.csv").write_text(text)

    with pytest.raises(FileError, match=f"payoff table.*{says}"):
        read_payoffs(tmp_path / "p.csv", outcomes=[0, 1])


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize("delay", [0, 7, 10_000])
@pytest.mark.parametrize("learner", [*EVERY_LEARNER, Witness()], ids=str)
def test_a_replay_is_the_same_run_as_one_by_one(learner, delay, always):
    lend(ours := germane.Agent(problem(), learner, seed=3), loans(), delay, always)

    run = germane.replay(
        table(),
        "outcome",
        **TERMS,
        outcome_always_seen=always,
        reward_range=BOUNDS,
        max_sources=2,
        learner=learner,
        seed=3,
        shuffle=False,
        delay=delay,
    )

    assert run.agent.storage.records() == without_forecasts(ours)
    assert knowledge(run.agent) == knowledge(ours)
    assert_frame_equal(run.agent.log(), ours.log())


def test_a_replay_counts_the_money_and_shows_no_outcome_after_a_fixed_payoff():
    run = germane.replay(table(), "outcome", **TERMS, learner=Witness(), reward_price=3)

    played = table()[run.decisions["row"]].with_columns(run.decisions["action"])
    approved = played.filter(action="approve")
    earned = approved["amount"] * approved["outcome"].replace_strict(PAYOFFS["approve"])
    assert run.problem.reward_range is None
    assert run.mean_reward == pytest.approx(earned.sum() / 300)
    assert run.mean_net == pytest.approx((earned.sum() - 3 * len(approved)) / 300)
    assert run.decisions["outcome"].equals(played["outcome"])
    assert run.agent.log()["outcome"].is_null().equals(played["action"] == "decline")
    assert "No outcome was seen after 'decline'" in run.notes[-1]


def test_a_learner_that_needs_bounds_gets_the_tables_own():
    run = germane.replay(table(), "outcome", **TERMS, learner="ucb1")

    assert run.problem.reward_range == (-0.5 * table()["amount"].max(), table()["amount"].max() / 4)


@pytest.mark.parametrize(
    "label",
    [[0, 1], [0.0, 1.0], [False, True], ["No", "Yes"], ["0", "1"]],
    ids=lambda label: repr(label[1]),
)
def test_the_label_names_the_outcomes_however_it_is_stored(label):
    frame = pl.DataFrame({"x": [1, 2, 3], "fraud": [*label, None]})
    payoffs = {"pass": {0: 1, 1: -9}, "block": 0}

    run = germane.replay(frame, "fraud", payoffs=payoffs, learner="ucb1", shuffle=False)

    assert run.decisions["outcome"].to_list() == [0, 1]


@pytest.mark.parametrize(
    ("columns", "changes", "says"),
    [
        ({"amount": [5, None, 7]}, {}, "row 2: the stake 'amount' is missing"),
        ({"amount": [5, 6, -7]}, {}, "row 3: the stake 'amount'.*-7"),
        ({"amount": ["5", "six", "7"]}, {}, "'amount'.*'six'"),
        ({"amount": [5, 6, 7000]}, {"reward_range": BOUNDS}, "row 3.*reward_range"),
        ({"outcome": ["repaid", "late", "default"]}, {}, "'outcome': unknown outcome 'late'"),
        ({}, {"stake": "amuont"}, "'amuont'.*'amount'"),
        ({}, {"payoffs": None}, "give payoffs too"),
        ({}, {"rewards": ["score"]}, "not with rewards="),
    ],
)
def test_a_table_that_does_not_fit_the_payoffs_is_refused(columns, changes, says):
    frame = table(3).with_columns(**{name: pl.Series(x) for name, x in columns.items()})

    with pytest.raises(InputError, match=says):
        germane.replay(frame, "outcome", **TERMS | changes)
