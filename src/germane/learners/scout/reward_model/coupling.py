"""Whether exactly one action is right, so that one's success is evidence against the others."""

import math

import numpy as np

from germane.kernels.curves import logistic
from germane.kernels.jit import kernel
from germane.kernels.lanes import Lanes, block, padded
from germane.kernels.state import Cube, Matrix, State, zeros
from germane.learners.scout.reward_model.forecast import PROBABILITY, Forecast

# The tests are repeated after every reward, so their bars are high.
STANDARD_ERRORS = 4.0
LOG_RATIO = 6.0
LEEWAY = 0.05  # in any chance, as the model may be too sure
LEADERS = 8  # that have strata of their own; further actions share them

LEADER, RIVAL = range(2)
COUNT, SUCCESSES, EXPECTED = range(3)


class CouplingTest(State):
    """Sequential tests of the hypothesis that the chances of success sum to one (eq. 15).

    One estimates the sum in strata of cases. Under the hypothesis, what the leader falls
    short of its forecast the rivals make up, however wrong the model is. Another is a likelihood
    ratio for each rival, which is quicker to see that it succeeds as often as the leader.
    """

    sums: Cube[np.float64]  # [stratum, LEADER | RIVAL, COUNT | SUCCESSES | EXPECTED]
    log_ratios: Matrix[np.float32]  # [0, action]

    def __init__(self, actions: int) -> None:
        self.sums = zeros((2 * LEADERS, 2, 3), np.float64)
        self.log_ratios = zeros((1, padded(actions)), np.float32)

    @kernel
    def refutes(self, forecast: Forecast, action: int, success: bool, actions: int) -> bool:
        """Count an action's result, and say whether the hypothesis must now go."""
        chance = forecast.means[PROBABILITY, action]
        leading = forecast.means[PROBABILITY, forecast.leader]
        stratum = forecast.leader % LEADERS * 2 + (leading > 3 / 4)
        role = LEADER if action == forecast.leader else RIVAL
        self.sums[stratum, role, COUNT] += 1
        self.sums[stratum, role, SUCCESSES] += success
        self.sums[stratum, role, EXPECTED] += chance
        if role == LEADER:
            return self._leader_is_below_chance(actions)
        claimed = min(max(leading, 1 / 2), 1 - LEEWAY)
        granted = min(1.5 * chance + LEEWAY, claimed)
        ratio = claimed / granted if success else (1 - claimed) / (1 - granted)
        self.log_ratios[0, action] = max(self.log_ratios[0, action] + math.log(ratio), -LOG_RATIO)
        is_as_good = self.log_ratios[0, action] > LOG_RATIO + math.log(actions - 1)
        return bool(is_as_good) or self._sum_is_not_one(actions)

    @kernel
    def _leader_is_below_chance(self, actions: int) -> bool:
        """If one action is always right, even a guess is right once in `actions` times."""
        guessed = successes = 0.0
        for stratum in range(len(self.sums)):
            guessed += self.sums[stratum, LEADER, COUNT] / actions
            successes += self.sums[stratum, LEADER, SUCCESSES]
        return guessed - successes > STANDARD_ERRORS * math.sqrt(guessed * (1 - 1 / actions))

    @kernel
    def _sum_is_not_one(self, actions: int) -> bool:
        """A chi-squared test. Each stratum gives up the 1 that chance would contribute."""
        squares = 0.0
        for stratum in range(len(self.sums)):
            squares += max(self._standard_errors(stratum, actions) ** 2 - 1, 0.0)
        return squares > STANDARD_ERRORS**2

    @kernel
    def _standard_errors(self, stratum: int, actions: int) -> float:
        """By which a stratum's chances miss a sum of one."""
        sums = self.sums
        count = sums[stratum, LEADER, COUNT] + 1
        left = 1 - sums[stratum, LEADER, EXPECTED] / count  # to the rivals, by the forecasts
        expected = sums[stratum, RIVAL, EXPECTED] + 1
        successes = sums[stratum, RIVAL, SUCCESSES] + 1
        excess = (sums[stratum, LEADER, SUCCESSES] - sums[stratum, LEADER, EXPECTED]) / count
        excess += left * (successes / expected - 1)
        rate = min(max(successes, expected) / (sums[stratum, RIVAL, COUNT] + 2), 1 / 2)
        variance = left**2 * (sums[stratum, RIVAL, COUNT] + 2) * rate * (1 - rate) / expected**2
        variance += 1 / (4 * count)
        # With several rivals, those that were tried are no fair sample of them.
        slack = LEEWAY + left * (1 - 2 / actions) / 2
        return float(max(abs(excess) - slack, 0.0) / math.sqrt(variance))

    @kernel
    def doubts(self, start: int) -> Lanes:
        """For a block of actions, the probability that each succeeds regardless of the others."""
        return logistic(block(self.log_ratios, 0, start))
