"""One run of a sweep, as it travels to a worker, and what comes back."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from germane.kernels.jit import package_digest, source_digest
from germane.learners import Learner
from germane.problem import Problem
from germane.replaying.player import Player
from germane.replaying.task import Block


class Outcome(NamedTuple):
    """Means per case."""

    reward: float
    spend: float
    net: float
    sources: float
    net_lately: float
    course: list[tuple[int, float, float]]  # each part's cases, net and spend


@dataclass(frozen=True)
class Trial:
    problem: Problem
    learner: Learner
    seed: int
    delay: int
    outcome_always_seen: bool = False

    @cached_property
    def key(self) -> str:
        """Changes with anything but the table that could change the outcome."""
        code = (package_digest(), source_digest(type(self.learner)))
        learner = (self.learner.to_dict(), self.learner.version, code)
        feedback = (self.delay, self.outcome_always_seen)
        terms = json.dumps([self.problem.to_dict(), learner, self.seed, feedback])
        return hashlib.sha256(terms.encode()).hexdigest()[:24]


def play(block: Block, trial: Trial) -> tuple[str, Outcome]:
    """The same run as `replay` with this seed."""
    cases = len(block.places)
    player = Player(
        trial.problem,
        trial.learner,
        cases,
        seed=trial.seed,
        delay=trial.delay,
        keep_log=False,
        outcome_always_seen=trial.outcome_always_seen,
    )
    player.play(block, np.random.default_rng(trial.seed).permutation(cases))
    run = player.finish([], {})
    means = (run.mean_reward, run.mean_spend, run.mean_net, sum(run.sources.values()))
    return trial.key, Outcome(*means, run.lately.mean_net, run.curve)
