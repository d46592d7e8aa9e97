"""ORL-CF and CON-S against a slow version written from the paper, and their guarantees."""

import math
from collections import Counter, defaultdict
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest

import germane
from germane.errors import InputError, UnsupportedError
from germane.learners import CONS, ORLCF
from germane.papers import synthetic

ACTIONS = range(3)


def unit_problem(types, actions=ACTIONS, **terms):
    sources = [germane.Source(f"x{i}", range=(0, 1)) for i in range(types)]
    return germane.Problem(actions, sources, **terms)


class Literal:
    """Fig. 2, with an interval as (type, low, high) and a list of rewards for each cell."""

    def __init__(self, learner, types, relevant, size):
        self.learner, self.t = learner, 1
        self.types, self.relevant, self.size = types, relevant, size
        parts = 2**learner.first_level
        self.active = {(i, k / parts, (k + 1) / parts) for i in types for k in range(parts)}
        self.arrivals, self.rewards = Counter(), defaultdict(list)

    def locate(self, x):
        return sorted(p for p in self.active if p[1] < x[p[0]] <= p[2] or x[p[0]] == p[1] == 0)

    def related(self, here, candidate):
        return [q for q in combinations(here, self.size) if set(candidate) <= set(q)]

    def under_explored(self, here):
        own = self.learner
        events = self.t * math.comb(len(self.types), self.relevant) * len(ACTIONS)
        return {
            a
            for p in here
            for q in self.related(here, [p])
            for a in ACTIONS
            if len(self.rewards[q, a])
            < own.scale * 2 * math.log(events / own.delta) / (own.lipschitz * (p[2] - p[1])) ** 2
        }

    def candidates(self, here, a):
        variations = {}
        for candidate in combinations(here, self.relevant):
            means = [fmean(self.rewards[q, a]) for q in self.related(here, candidate)]
            variations[candidate] = max(abs(j - k) for j in means for k in means)
        passing = [
            candidate
            for candidate, variation in variations.items()
            if variation <= 3 * self.learner.lipschitz * sum(p[2] - p[1] for p in candidate)
        ]
        least = min(variations[c] for c in passing or variations)
        return [c for c in passing or variations if variations[c] == least]

    def estimate(self, here, a):
        related = self.related(here, self.candidates(here, a)[0])
        return fmean(reward for q in related for reward in self.rewards[q, a])

    def learn(self, here, a, reward):
        for q in combinations(here, self.size):
            self.rewards[q, a].append(reward)

    def arrive(self, here):
        self.t += 1
        for p in here:
            i, low, high = p
            self.arrivals[p] += 1
            if self.arrivals[p] >= 2 ** (self.learner.rho * -math.log2(high - low)):
                self.active ^= {p, (i, low, (low + high) / 2), (i, (low + high) / 2, high)}


@pytest.mark.parametrize("delay", [0, 25])
@pytest.mark.parametrize(
    ("learner", "width", "shape"),
    [
        (ORLCF(lipschitz=8, rho=5, scale=1), 3, (range(3), 1, 2)),
        (ORLCF(lipschitz=0.1, rho=4, scale=2e-5), 4, (range(4), 1, 2)),
        (ORLCF(rho=6, scale=0.01, first_level=2), 2, (range(2), 1, 2)),
        (ORLCF(rho=10, scale=0.02, relevant=2), 5, (range(5), 2, 4)),
        (ORLCF(rho=10, scale=0.02, relevant=2, tuple_size=3), 4, (range(4), 2, 3)),
        (CONS(lipschitz=4, rho=4, scale=1, column="x1"), 3, ([1], 1, 1)),
    ],
)
def test_every_step_is_the_papers(learner, width, shape, delay):
    agent, literal = germane.Agent(unit_problem(width), learner), Literal(learner, *shape)
    rng, due, votes, exploitations = np.random.default_rng(width), [], Counter(), 0

    for _ in range(1200):
        x = rng.integers(17, size=width) / 16  # often on an interval's very edge
        step, here = agent.decide({f"x{i}": x[i] for i in range(width)}), literal.locate(x)

        assert list(step.bought) == [f"x{i}" for i in literal.types]
        if under_explored := literal.under_explored(here):
            assert step.wants_reward
            assert step.action in under_explored
            assert step.probability == 1 / len(under_explored)
            due.append((step, here, 0.6 * x[step.action % 2] + 0.4 * rng.random()))
        else:
            assert not step.wants_reward
            assert step.action == max(ACTIONS, key=lambda a: literal.estimate(here, a))
            for a in ACTIONS:
                for candidate in (tied := literal.candidates(here, a)):
                    votes.update({(a, p[0]): 1 / len(tied) for p in candidate})
            exploitations += 1
        literal.arrive(here)
        if len(due) > delay:
            step, there, reward = due.pop(0)
            agent.tell(step.id, reward)
            literal.learn(there, step.action, reward)

    assert exploitations > 30
    shares = [votes[a, i] / exploitations for a in ACTIONS for i in range(width)]
    assert agent.relevance()["relevance"].to_list() == pytest.approx(shares)


def test_a_reward_that_was_not_asked_for_teaches_nothing():
    agent = germane.Agent(unit_problem(2), ORLCF())
    step = agent.decide({"x0": 0.2, "x1": 0.3}, explore=False)

    agent.tell(step.id, 1.0)

    assert not step.wants_reward
    assert (
        agent.storage.engine.model.cells.counts.sum() == agent.storage.engine.model.pulls.sum() == 0
    )


@pytest.mark.parametrize("seed", [11, 12])
def test_the_defaults_are_useful_within_100_000_cases(seed):
    world = synthetic.lipschitz(seed=seed)

    regret = world.play(ORLCF(), 100_000, seed)

    assert regret.total < 0.65 * world.play("ucb1", 100_000, seed).total
    assert regret.explored.mean() < 0.2


def test_epsilon_holds_where_theorem_4s_level_does_not():
    world = synthetic.rare_context()

    def worst_exploitation(learner):
        regret = world.play(learner, 400_000)
        return regret.losses[~regret.explored].max()

    assert worst_exploitation(ORLCF(rho=10, epsilon=0.375)) <= 0.375
    assert worst_exploitation(ORLCF(rho=10, scale=1, first_level=2)) > 0.375


@pytest.mark.parametrize("learner", [ORLCF(rho=10, epsilon=4), CONS(rho=6, scale=1)])
def test_it_foretells_how_long_it_will_explore(learner):
    world = synthetic.lipschitz(actions=4)

    first = np.argmin(world.play(learner, 100_000).explored)

    assert learner.cases_before_exploiting(world.problem) == pytest.approx(first, rel=0.15)
    assert ORLCF(rho=2, scale=1).cases_before_exploiting(world.problem) == math.inf


def test_retired_cells_are_freed():
    model = synthetic.lipschitz(types=6).play(ORLCF(rho=2), 20_000).run.agent.storage.engine.model
    widths = np.count_nonzero(model.partition.halves[1 : model.partition.size] == 0) / 6

    assert len(model.cells.keys) < 2 * 15 * widths**2


def test_categories_are_told_apart():
    agent = germane.Agent(germane.Problem(["p", "q"], ["town", "noise"]), ORLCF())
    rng, right = np.random.default_rng(0), []
    for town in rng.choice(["p", "q", None], 3000):
        step = agent.decide({"town": town, "noise": rng.normal()})
        right.append(step.action == (town or "p"))
        agent.tell(step.id, float(right[-1]))

    assert fmean(right[-1000:]) > 0.85


@pytest.mark.parametrize(
    ("learner", "problem", "named"),
    [
        (ORLCF(), unit_problem(3, max_sources=2), "max_sources=2"),
        (ORLCF(), germane.Problem([0], {"x": 0.2}, max_spend=0.1), "max_spend=0.1"),
        (ORLCF(), unit_problem(1000, range(8)), "GB"),
        (ORLCF(relevant=3), unit_problem(100), "GB"),
        (ORLCF(epsilon=0.5), germane.Problem([0], ["x"]), "'x'.*range"),
        (ORLCF(epsilon=1e-9), unit_problem(1), "raise epsilon"),
        (CONS(), unit_problem(0), "needs a source"),
    ],
)
def test_what_it_cannot_do_is_refused(learner, problem, named):
    with pytest.raises(UnsupportedError, match=named):
        germane.Agent(problem, learner)


@pytest.mark.parametrize(
    "settings",
    [
        {"delta": 1},
        {"rho": 0},
        {"lipschitz": None},
        {"scale": 0.1, "epsilon": 0.5},
        {"tuple_size": 3, "relevant": 2, "epsilon": 0.5},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        ORLCF(**settings)
