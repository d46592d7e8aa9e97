"""A small lending world with outcomes, and a learner that writes down what it is told."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import germane
from germane.kernels.jit import kernel
from germane.kernels.state import Matrix, zeros
from germane.learners.base import Learner, Model
from germane.learners.case import Case

ACTIONS = ["approve", "decline"]
PAYOFFS = {"approve": {"repaid": 0.25, "default": -0.5}, "decline": 0}
PRICES = {"score": 2.0, "noise": 1.0}
BOUNDS = (-500.0, 250.0)
LOAN = {"amount": 800, "score": 1.0, "noise": 0.0}
LEARNED, OBSERVED = 1, 2


def table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    score = rng.normal(size=rows)
    return pl.DataFrame(
        {
            "amount": rng.uniform(100, 1000, rows).round(),
            "score": score,
            "noise": rng.normal(size=rows),
            "outcome": np.where(score + rng.normal(size=rows) / 2 > -0.5, "repaid", "default"),
        }
    )


def loans(rows=300, seed=0):
    frame = table(rows, seed)
    return list(zip(frame.drop("outcome").to_dicts(), frame["outcome"], strict=True))


def problem(**changes):
    terms = {"known": ["amount"], "payoffs": PAYOFFS, "stake": "amount", "reward_range": BOUNDS}
    return germane.Problem(
        **{"actions": ACTIONS, "sources": PRICES, "max_sources": 2} | terms | changes
    )


def lend(agent, loans, delay=0, always=False):
    """Decide each loan, and tell the outcomes of those approved, or of all, `delay` cases later."""
    steps, due = [], []
    for values, outcome in loans:
        steps.append(step := agent.decide(values))
        due.append((step, outcome))
        while len(due) > delay or (due and len(steps) == len(loans)):
            step, outcome = due.pop(0)
            if step.wants_reward and (always or step.action == "approve"):
                agent.tell(step.id, outcome=outcome)
    return steps


class WitnessModel(Model):
    count: int
    calls: Matrix[np.float64]  # kernel, decided_at, stake, outcome, reward, each action's reward

    @kernel
    def weigh(self, case: Case) -> None:
        for action in range(len(case.chances)):
            case.chances[action] = 1.0

    @kernel
    def learn(self, case: Case) -> None:
        self._write(case, LEARNED)
        self.calls[self.count - 1, 4] = case.reward

    @kernel
    def observe(self, case: Case) -> None:
        self._write(case, OBSERVED)
        self.calls[self.count - 1, 3] = case.outcome
        for action in range(len(case.rewards)):
            self.calls[self.count - 1, 5 + action] = case.rewards[action]

    @kernel
    def _write(self, case: Case, which: int) -> None:
        self.calls[self.count, 0] = which
        self.calls[self.count, 1] = case.decided_at
        self.calls[self.count, 2] = case.stake()
        self.count += 1
        self.crowded = self.count + 2 > len(self.calls)

    def make_room(self):
        self.calls = np.vstack([self.calls, np.zeros((2, self.calls.shape[1]))])
        self.crowded = False

    def heard(self):
        """Each call: ("learn", tick, stake, reward) or ("observe", tick, stake, outcome, ...)."""
        return [
            ("learn", tick, stake, reward)
            if which == LEARNED
            else ("observe", tick, stake, outcome, *(None if x != x else x for x in rewards))
            for which, tick, stake, outcome, reward, *rewards in self.calls[: self.count].tolist()
        ]


@dataclass(frozen=True)
class Witness(Learner):
    """Acts at random, needs no bounds, has no `expect`, and is always short of room."""

    name = "witness"
    needs_bounds = False

    def start(self, problem):
        model = WitnessModel()
        model.calls = zeros((2, 5 + len(problem.actions)), np.float64)
        return model

    def relevance(self, model, problem):
        return np.zeros((len(problem.actions), len(problem.sources)))
