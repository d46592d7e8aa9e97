"""RS-UCB and GRS-UCB against slow versions written from the paper, and on awkward values."""

import math
from collections import defaultdict
from statistics import fmean

import numpy as np
import polars as pl
import pytest

import germane
from germane.errors import InputError, UnsupportedError
from germane.learners import GRSUCB, RSUCB
from germane.papers import synthetic

SOURCES, VALUES, ACTIONS = "abcd", 3, range(3)


class Literal:
    """Table I's counters as lists of rewards, and every formula worked afresh from them."""

    def __init__(self, learner):
        self.learner, self.n = learner, 1
        self.seen = defaultdict(list)  # (d, x, a)
        self.history = []

    def rewards(self, d, x=None, a=None):
        return [
            reward
            for value in (range(VALUES) if x is None else [x])
            for action in (ACTIONS if a is None else [a])
            for reward in self.seen[d, value, action]
        ]

    def deviation(self, d, a):
        tried = [x for x in range(VALUES) if self.rewards(d, x, a)]
        if not tried:
            return 0
        means = [fmean(self.rewards(d, x, a)) for x in tried]
        baseline = fmean(means, [len(self.rewards(d, x)) for x in tried])
        return sum(
            len(self.rewards(d, x, a)) * abs(mean - baseline)
            for x, mean in zip(tried, means, strict=True)
        )

    def relevance(self, d, a):
        return self.deviation(d, a) / len(self.rewards(d))

    def index(self, d):
        if not (times := len(self.rewards(d))):
            return math.inf
        score = sum(self.relevance(d, a) for a in ACTIONS)
        if self.learner.score == "value":
            score = sum(
                len(self.rewards(d, x)) * max(fmean(self.rewards(d, x, a) or [0]) for a in ACTIONS)
                for x in range(VALUES)
            )
            score /= times
        bonus = math.sqrt(8 * len(ACTIONS) * VALUES * math.log(self.n) / times)
        return score + self.learner.source_bonus * bonus

    def judged_by(self, observed, a):
        return observed

    def confidence(self, observed, a):
        cell = self.judged_by(observed, a).items()
        rewards = [y for x, action, y in self.history if action == a and cell <= x.items()]
        if not rewards:
            return math.inf
        bonus = math.sqrt(2 * math.log(self.n) / len(rewards))
        return fmean(rewards) + self.learner.action_bonus * bonus

    def learn(self, observed, a, reward):
        self.n += 1
        self.history.append((observed, a, reward))
        for d, x in observed.items():
            self.seen[d, x, a].append(reward)


class GeneralLiteral(Literal):
    def relevance(self, d, a):
        return self.deviation(d, a) / max(len(self.rewards(d, a=a)), 1)

    def pair_index(self, d, a):
        bonus = math.sqrt(8 * VALUES * math.log(self.n) / max(len(self.rewards(d, a=a)), 1))
        return self.relevance(d, a) + self.learner.source_bonus * bonus

    def index(self, d):
        if not self.rewards(d):
            return math.inf
        taken = [action for _, action, _ in self.history]
        return sum((taken.count(a) + 1) / self.n * self.pair_index(d, a) for a in ACTIONS)

    def judged_by(self, observed, a):
        ranked = sorted(observed, key=lambda d: -round(self.pair_index(d, a), 10))
        return {d: observed[d] for d in ranked[: self.learner.per_action]}


@pytest.mark.parametrize(
    ("learner", "observed"),
    [
        (RSUCB(), 1),
        (RSUCB(), 2),
        (RSUCB(source_bonus=0.1, action_bonus=0.3), 3),
        (RSUCB(source_bonus=0.1, score="value"), 2),
        (GRSUCB(), 2),
        (GRSUCB(source_bonus=0.1, action_bonus=0.3, per_action=2), 3),
    ],
)
def test_every_step_is_one_that_the_paper_allows(learner, observed):
    sources = [germane.Source(name, levels=VALUES) for name in SOURCES]
    agent = germane.Agent(germane.Problem(ACTIONS, sources, max_sources=observed), learner)
    literal = (Literal if isinstance(learner, RSUCB) else GeneralLiteral)(learner)
    rng = np.random.default_rng(observed)

    for _ in range(500):
        case = dict(zip(SOURCES, rng.integers(VALUES, size=4).tolist(), strict=True))
        step = agent.decide(case)

        indices = {d: literal.index(d) for d in SOURCES}
        highest = sorted(indices.values())[-observed:]
        assert sorted(indices[d] for d in step.bought) == pytest.approx(highest)
        confidences = [literal.confidence(step.bought, a) for a in ACTIONS]
        assert confidences[step.action] == max(confidences)
        assert step.probability == 1 / confidences.count(max(confidences))

        reward = 0.5 * (case[SOURCES[step.action % 2]] == step.action) + 0.5 * rng.random()
        agent.tell(step.id, reward)
        literal.learn(step.bought, step.action, reward)

    expected = [literal.relevance(d, a) for a in ACTIONS for d in SOURCES]
    assert agent.relevance()["relevance"].to_list() == pytest.approx(expected)


def test_the_irrelevant_source_is_picked_about_three_times_in_a_hundred():
    assert 0.02 < synthetic.d2(0.25).play(RSUCB(), 100_000).run.sources["x1"] < 0.04


def test_a_constant_reward_makes_nothing_relevant():
    agent = germane.Agent(germane.Problem(ACTIONS, ["x"], max_sources=1), RSUCB())
    for value in "pqrstuv":
        agent.tell(agent.decide({"x": value}).id, 1.0)

    assert agent.relevance()["relevance"].to_list() == [0, 0, 0]


@pytest.mark.parametrize("learner", [RSUCB(0.1), GRSUCB(0.1)], ids=lambda learner: learner.name)
def test_known_columns_and_bundles_inform_the_action(learner):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({name: rng.choice(["y", "n"], 6000) for name in ("k", "p", "q", "z")})
    table = table.with_columns(label=pl.col("k") + pl.when(p="y").then("q").otherwise(pl.lit("n")))
    sources = [germane.Source("z"), germane.Source("both", columns=["p", "q"])]

    run = germane.replay(
        table, "label", sources=sources, known=["k"], max_sources=1, learner=learner
    )

    assert run.lately.mean_reward > 0.9


def test_unique_values_take_no_more_room_than_a_few():
    agent = germane.Agent(germane.Problem(ACTIONS, ["id"], max_sources=1), RSUCB())
    for number in range(2000):
        agent.tell(agent.decide({"id": f"case {number}"}).id, number % 2)

    assert agent.storage.engine.model.cells.size < 40


def test_what_it_cannot_do_is_refused():
    with pytest.raises(UnsupportedError, match="max_sources"):
        germane.Agent(germane.Problem(ACTIONS, ["x"]), RSUCB())
    with pytest.raises(UnsupportedError, match="10 of 40"):
        GRSUCB(per_action=10).start(germane.Problem([0], map(str, range(40)), max_sources=40))
    with pytest.raises(InputError, match="did you mean 'value'"):
        RSUCB(score="values")
    with pytest.raises(InputError, match="source_bonus"):
        RSUCB(source_bonus=-1)
