"""Which action to take, how often to try the others, and whether to pay to see the reward."""

import math

import numpy as np

from germane.kernels.curves import exp, log
from germane.kernels.jit import kernel
from germane.kernels.lanes import BLOCK, block, larger, padded, put, root
from germane.kernels.state import Matrix, Scratch, State, zeros
from germane.learners.case import Case
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.reward_model.coupling import CouplingTest
from germane.learners.scout.reward_model.forecast import Forecast
from germane.learners.scout.reward_model.scale import CONSTANT, OUTCOMES, VERDICTS, RewardScale

TRIES, MEAN, VARIANCE = range(3)
TAKEN, SHOWN = range(2)
MEMORY = 1000  # cases in a running mean
MOSTLY = 0.5


class Odds(Scratch):
    against_leader: Matrix[np.float32]  # [0, action]


class ActionPolicy(State):
    hyper: Hyperparameters
    decisions: int
    feedback: int
    completeness: float  # the share of recent feedback that gave every action's reward
    mean_stake: float
    record: Matrix[np.float32]  # [TRIES | MEAN | VARIANCE, action]: of its rewards
    recent: Matrix[np.float64]  # [TAKEN | SHOWN, action]: cases, and those that had feedback
    odds: Odds

    def __init__(self, actions: int, hyper: Hyperparameters) -> None:
        self.hyper = hyper
        self.record = zeros((3, padded(actions)), np.float32)
        self.record[VARIANCE] = 1 / 4  # the most that rewards within one unit can have
        self.recent = zeros((2, actions), np.float64)
        self.odds = Odds()
        self.odds.against_leader = zeros((1, padded(actions)), np.float32)

    @kernel
    def explores(self, case: Case, forecast: Forecast, scale: RewardScale) -> bool:
        """If the leader's feedback will teach every action, there is nothing to try."""
        is_complete = scale.kind == OUTCOMES or self.completeness > MOSTLY
        return case.explore and not (is_complete and self._has_feedback(case, forecast.leader))

    @kernel
    def set_odds(self, forecast: Forecast, scale: RewardScale, coupling: CouplingTest) -> None:
        """Each action's odds: the tail of a Student's t at its gap in standard errors, which is
        Maillard sampling (Bian and Jun, 2022) with heavier tails. They never fall below inverse
        gap weighting's (Abe and Long, 1999), which catches a model that is sure and wrong (eq. 14).
        """
        hyper = self.hyper
        thrift = hyper.verdict_thrift if scale.kind == VERDICTS else 1.0
        audit = thrift * hyper.audit / math.sqrt(hyper.horizon + self.feedback)
        challenge = (
            (scale.kind == VERDICTS or scale.kind == CONSTANT)
            * hyper.audit
            / math.sqrt(1 + self.feedback)
        )
        # A trial teaches as much when little rides on it, and costs less.
        stake = math.sqrt(forecast.stake / self.mean_stake) if self.mean_stake else 1.0
        best = forecast.rewards[0, forecast.leader]
        for start in range(0, self.record.shape[1], BLOCK):
            expected = block(forecast.rewards, 0, start)
            gap = larger(best - expected, 0.0) * stake + 1e-9
            unseen = (1.0 - expected) * hyper.novelty / (1.0 + block(self.record, TRIES, start))
            variance = block(forecast.uncertainties, 0, start) * (thrift * hyper.optimism**2)
            squared = gap * gap / ((variance + unseen * unseen + 1e-15) * hyper.tail)
            tail = exp(log(1.0 + squared) * (-hyper.tail / 2))
            spread = root(block(self.record, VARIANCE, start))
            spread = spread * (audit + coupling.doubts(start) * challenge)
            put(self.odds.against_leader, 0, start, larger(tail, spread / (spread + gap)))

    @kernel
    def weigh(self, case: Case, forecast: Forecast, scale: RewardScale, is_trial: bool) -> None:
        """Give the leader's rivals their chances, once the odds are set. A source on trial can
        show its worth only through an action whose reward depends on the case.
        """
        is_wasted = is_trial and not self.is_informative(case, scale, forecast.leader)
        for action in range(len(case.chances)):
            if case.allowed[action] and self._has_feedback(case, action):
                is_needed = is_wasted and not scale.steady[action]
                case.chances[action] = 1.0 if is_needed else self.odds.against_leader[0, action]

    @kernel
    def is_informative(self, case: Case, scale: RewardScale, action: int) -> bool:
        """Whether taking this action can show anything about the case's values."""
        shows_a_change = not scale.steady[action] or self.completeness > MOSTLY
        return self._has_feedback(case, action) and shows_a_change

    @kernel
    def _has_feedback(self, case: Case, action: int) -> bool:
        """An action with a fixed payoff has none, unless outcomes come whatever was done."""
        return (
            not case.fixed[action]
            or self.recent[SHOWN, action] > MOSTLY * self.recent[TAKEN, action]
        )

    @kernel
    def eagerness(self, case: Case, scale: RewardScale) -> float:
        """The chance of paying for this case's reward. Its worth falls with the square of the
        rewards seen, and grows with the cases to use it on (eq. 16).
        """
        if not case.reward_price:
            return 1.0
        spread = scale.unit * case.stake() / 2
        worth = spread * len(case.chances) * (1 + self.decisions) / (1 + self.feedback) ** 2
        return min(worth / case.reward_price, 1.0)

    @kernel
    def note(self, action: int, forecast: Forecast) -> None:
        self.decisions += 1
        self.mean_stake += (forecast.stake - self.mean_stake) / min(self.decisions, MEMORY)
        self.recent[TAKEN, action] += 1 - self.recent[TAKEN, action] / MEMORY
        self.recent[SHOWN, action] -= self.recent[SHOWN, action] / MEMORY

    @kernel
    def note_feedback(self, case: Case) -> None:
        is_complete = True
        for action in range(len(case.rewards)):
            is_complete &= not math.isnan(case.rewards[action])
        self.feedback += 1
        self.completeness += (is_complete - self.completeness) / min(self.feedback, MEMORY)
        self.recent[SHOWN, case.action] += 1

    @kernel
    def observe(self, action: int, reward: float) -> None:
        """Count a reward, given in the scale's unit. A wild one counts as an extreme one."""
        record = self.record
        error = min(max(reward, -1.0), 2.0) - record[MEAN, action]
        rate = 1 / min(1 + record[TRIES, action], MEMORY)
        record[MEAN, action] += rate * error
        if record[TRIES, action]:
            record[VARIANCE, action] += rate * (error**2 + 1e-6 - record[VARIANCE, action])
        record[TRIES, action] += 1
