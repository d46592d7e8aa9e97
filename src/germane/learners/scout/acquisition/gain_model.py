"""The value of information, as a share of the regret: a Poisson regression on the state of the
case, for each source (eq. 10).
"""

import math

import numpy as np

from germane.kernels.curves import exp
from germane.kernels.jit import kernel
from germane.kernels.lanes import Lanes, block, padded, smaller
from germane.kernels.state import Matrix, Scratch, State, Vector, zeros
from germane.learners.scout.example import Example
from germane.learners.scout.features import CATEGORY, KNOTS, ROWS_PER_COLUMN
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.reward_model.forecast import Forecast

# The indicators that describe a state. Further actions and sources share them.
BANDS = 8  # of how close the decision is
DEPTHS = 4
LEADERS = 32
PREDECESSORS = 64  # sources already bought, each with an indicator for that...
PARTS = 6  # ...and this many for its value, when it is the latest
RECENT = 8  # purchases that count as predecessors

OWN = 0
FIRST_BAND = OWN + 1
FIRST_DEPTH = FIRST_BAND + BANDS
FIRST_LEADER = FIRST_DEPTH + DEPTHS
FIRST_PREDECESSOR = FIRST_LEADER + LEADERS
INDICATORS = FIRST_PREDECESSOR + PREDECESSORS * (1 + PARTS)

# Shares stay between these, in logs, and start in the middle.
LEAST_SCORE = -8.0
MOST_SCORE = 1.0
WILDEST = 8.0  # error that is believed, in the source's mean gains


class Context(Scratch):
    indicators: Vector[np.int64]
    count: int
    sees_values: bool  # false where all of a case's sources are ordered together


class GainModel(State):
    hyper: Hyperparameters
    weights: Matrix[np.float32]  # [indicator, source]
    updates: Matrix[np.float32]
    levels: Vector[np.float64]  # [source]: its mean gain, which normalises its steps
    context: Context

    def __init__(self, sources: int, sees_values: bool, hyper: Hyperparameters) -> None:
        self.hyper = hyper
        self.weights = zeros((INDICATORS, padded(max(sources, 1))), np.float32)
        self.weights[OWN] = (LEAST_SCORE + MOST_SCORE) / 2
        self.updates = zeros(self.weights.shape, np.float32)
        self.levels = zeros(sources, np.float64)
        self.context = Context()
        self.context.indicators = zeros(5 + RECENT, np.int64)
        self.context.sees_values = sees_values

    @kernel
    def describe(
        self, forecast: Forecast, example: Example, sources: Vector[np.int64], depth: int
    ) -> None:
        """Take up the state with this forecast, in which `depth` of `sources` are bought."""
        context = self.context
        indicators = context.indicators
        closeness = math.sqrt(forecast.regret / (forecast.regret + forecast.margin + 1e-30))
        indicators[0] = OWN
        indicators[1] = FIRST_BAND + min(int(closeness * BANDS), BANDS - 1)
        indicators[2] = FIRST_DEPTH + min(depth, DEPTHS - 1)
        indicators[3] = FIRST_LEADER + forecast.leader % LEADERS
        count = 4
        for purchase in range(max(depth - RECENT, 0), depth):
            indicators[count] = FIRST_PREDECESSOR + sources[purchase] % PREDECESSORS * (1 + PARTS)
            count += 1
        if depth and context.sees_values:
            row, fraction, _ = example.feature(example.starts[depth] - 1)
            quarter = row % ROWS_PER_COLUMN * 4 // (KNOTS - 1)
            part = row % PARTS if fraction == CATEGORY else quarter
            indicators[count] = indicators[count - 1] + 1 + part
            count += 1
        context.count = count

    @kernel
    def shares(self, start: int) -> Lanes:
        """For a block of sources, in the state described."""
        scores = block(self.weights, OWN, start)
        for place in range(1, self.context.count):
            scores += block(self.weights, self.context.indicators[place], start)
        return exp(smaller(scores, MOST_SCORE))

    @kernel
    def learn(self, source: int, regret: float, gain: float) -> None:
        """Step towards a gain that `source` brought in the state described."""
        indicators = self.context.indicators
        score = 0.0
        for place in range(self.context.count):
            score += self.weights[indicators[place], source]
        expected = regret * math.exp(min(score, MOST_SCORE))
        rate = max(self.hyper.gain_rate, 1 / (1 + self.updates[OWN, source]))
        self.levels[source] += rate * ((abs(gain) + expected) / 2 - self.levels[source])
        error = min(max((gain - expected) / (self.levels[source] + 1e-30), -WILDEST), WILDEST)
        if (error < 0 and score < LEAST_SCORE) or (error > 0 and score > MOST_SCORE):
            return
        for place in range(self.context.count):
            indicator = indicators[place]
            self.updates[indicator, source] += 1
            rate = self.hyper.gain_rate + 1 / (WILDEST + self.updates[indicator, source])
            self.weights[indicator, source] += (
                rate * error * (self.hyper.context_rate if place else 1.0)
            )
