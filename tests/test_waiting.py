"""Deadlines for rewards, and what silence means."""

import time
from datetime import timedelta

import pytest
from playing import agent, cases, knowledge, problem

import germane
from germane.errors import InputError, LateError

CASE = cases(1)[0][0]


@pytest.fixture
def clock(monkeypatch):
    now = [1_800_000_000.0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.fixture(params=["in memory", "durable"])
def start(request, tmp_path, monkeypatch):
    if request.param == "in memory":
        return lambda learner="scout", **changes: agent(learner, **changes)
    monkeypatch.setattr("germane.store.storage.FILE_AFTER_CASES", 8)
    return lambda learner="scout", **changes: germane.open(
        tmp_path / "agent.db", problem(learner, **changes), learner
    )


@pytest.fixture
def reopen(tmp_path):
    def anew(ours):
        if (tmp_path / "agent.db").exists():
            return germane.open(tmp_path / "agent.db")
        ours.save(tmp_path / "agent.germane")
        return germane.load(tmp_path / "agent.germane")

    return anew


def test_by_default_a_case_waits_for_ever(start, clock):
    step = (ours := start()).decide(CASE)
    clock[0] += 1e9

    ours.tell(step.id, 1.0)

    assert ours.log()["reward"].to_list() == [1.0]


def test_silence_teaches_what_telling_it_at_the_deadline_would(start, reopen, clock):
    # Not Scout, which knows that silence is coming and does not wait for it.
    ours, twin = start("linucb", wait=timedelta(seconds=10.5), silence=0.25), agent("linucb")
    unheard = {}
    for second, (values, label) in enumerate(cases(300)):
        clock[0] += 1
        if second - 11 in unheard:
            twin.tell(unheard[second - 11], 0.25)
        step = ours.decide(values)
        assert step == twin.decide(values)
        if step.action == label:
            ours.tell(step.id, 1.0)
            twin.tell(step.id, 1.0)
        elif step.wants_reward:
            unheard[second] = step.id
        if second % 70 == 0:
            ours = reopen(ours)

    assert knowledge(ours) == knowledge(twin)
    assert (
        ours.log()["silent"].to_list() == (twin.log()["reward"] == 0.25).fill_null(False).to_list()
    )


@pytest.mark.parametrize(("silence", "says"), [(0.0, "counts as 0"), (None, "stays without")])
def test_a_reward_after_the_deadline_is_refused(start, reopen, clock, silence, says):
    ours = start(wait=60, silence=silence)
    for id in ("prompt", "late"):
        ours.decide(CASE, id=id)
    clock[0] += 60
    ours.tell("prompt", 1.0)
    clock[0] += 1

    ours.tell("prompt", 1.0)  # a retry of one that came in time
    with pytest.raises(LateError, match=f"'late'.*2027-01-15T08:01:00.*{says}"):
        ours.tell("late", 1.0)

    assert reopen(ours).log()["reward"].to_list() == [1.0, silence]


def test_the_wait_starts_at_the_action(start, clock):
    ours = start(wait=60, silence=0.0)
    step = ours.ask(id="slow")
    clock[0] += 3600
    while step.action is None:
        step = ours.answer("slow", unavailable=step.sources)

    clock[0] += 59
    assert ours.expire() == 0
    clock[0] += 2
    assert ours.expire() == 1


def test_a_clock_that_steps_back_holds_up_no_later_deadline(start, clock):
    ours = start(wait=10, silence=0.0)
    ours.decide(CASE, "before the step")
    clock[0] -= 3_600
    ours.decide(CASE, "after the step")
    clock[0] += 11

    assert ours.expire() == 1
    assert ours.log()["silent"].to_list() == [False, True]


def test_a_backlog_is_settled_a_part_at_a_time(start, clock, monkeypatch):
    monkeypatch.setattr("germane.agent.telling.EXPIRED_AT_ONCE", 10)
    ours = start(wait=60, silence=0.0)
    last = [ours.decide(CASE) for _ in range(35)][-1]
    clock[0] += 61

    with pytest.raises(LateError):
        ours.tell(last.id, 1.0)

    assert ours.expire() == 25
    assert ours.log()["reward"].to_list() == [0.0] * 35


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"wait": 0}, "wait"),
        ({"wait": "1h"}, "wait"),
        ({"silence": 0}, "needs a wait"),
        ({"wait": 1, "silence": 2}, "silence.*reward_range"),
    ],
)
def test_senseless_waiting_is_refused(changes, named):
    with pytest.raises(InputError, match=named):
        problem(**changes)
