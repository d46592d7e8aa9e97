"""Feedback of which one kind comes long before the other."""

import heapq

import numpy as np
import pytest

import germane

ACTIONS = list("abc")
CASES = 24_000
LATE = 6000


def play(agent, tell, chances, early_delay, monkeypatch):
    """Success is told after `early_delay` cases on average, and failure after LATE."""
    rng = np.random.default_rng(0)
    now = [0.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    due, hits, forecasts = [], [], []
    for now[0] in range(CASES):
        taste = ACTIONS[rng.integers(3)]
        step = agent.decide({"taste": taste})
        hits.append(step.action == taste)
        forecasts.append(step.expected[taste])
        success = rng.random() < chances[hits[-1]]
        delay = min(rng.exponential(early_delay), LATE - 1) if success else LATE
        heapq.heappush(due, (now[0] + delay, step.id, success))
        while due and due[0][0] <= now[0]:
            tell(*heapq.heappop(due)[1:])
    return np.array(hits), np.array(forecasts)


@pytest.mark.parametrize("early_delay", [0, 200])
def test_with_silence_declared_it_learns_before_the_first_deadline(early_delay, monkeypatch):
    agent = germane.Agent(germane.Problem(ACTIONS, {"taste": 0.01}, wait=LATE, silence=0.0))

    hits, forecasts = play(
        agent, lambda id, won: won and agent.tell(id, 1.0), (0.1, 0.3), early_delay, monkeypatch
    )

    assert hits[4000:LATE].mean() > 0.85
    assert hits[LATE:].mean() > 0.9
    assert forecasts[4000:].mean() == pytest.approx(0.3, abs=0.04)


def test_silence_may_be_an_outcome(monkeypatch):
    payoffs = {action: {"sale": 1, "none": 0} for action in ACTIONS}
    problem = germane.Problem(ACTIONS, {"taste": 0.01}, payoffs=payoffs, wait=LATE, silence="none")
    agent = germane.Agent(problem)

    _, forecasts = play(
        agent, lambda id, won: won and agent.tell(id, outcome="sale"), (0.3, 0.3), 0, monkeypatch
    )

    assert forecasts[1000:LATE].mean() == pytest.approx(0.3, abs=0.04)


def test_it_finds_out_by_itself_that_bad_news_comes_late(monkeypatch):
    agent = germane.Agent(germane.Problem(ACTIONS, {"taste": 0.01}))

    hits, forecasts = play(
        agent, lambda id, won: agent.tell(id, float(won)), (0.1, 0.3), 0, monkeypatch
    )

    assert hits[2 * LATE :].mean() > 0.9
    assert forecasts[2 * LATE :].mean() == pytest.approx(0.3, abs=0.04)


def test_rewards_that_are_lost_or_late_whatever_they_say_are_not_taken_for_failures():
    rng = np.random.default_rng(1)
    agent = germane.Agent(germane.Problem(["only"]))
    due = []
    for now in range(6000):
        step = agent.decide({})
        if rng.random() < 0.5:
            heapq.heappush(due, (now + rng.exponential(500), step.id, float(rng.random() < 0.6)))
        while due and due[0][0] <= now:
            agent.tell(*heapq.heappop(due)[1:])

    assert step.expected["only"] == pytest.approx(0.6, abs=0.05)
