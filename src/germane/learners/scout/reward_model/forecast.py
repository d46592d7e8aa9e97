"""Working memory for one pass through the reward model."""

import numpy as np

from germane.kernels.lanes import WIDE, padded
from germane.kernels.state import Matrix, Scratch, zeros
from germane.learners.case import Case

# Each output has up to three heads: its probability and, for amounts, how far the reward lies
# above the action's pivot when it is above, and below when it is below (eq. 3).
PROBABILITY, UPSIDE, DOWNSIDE = range(3)
HEADS = 3

BARRED = -1e30


def outputs_of(case: Case) -> int:
    """The model has an output for each outcome or, without payoffs, for each action."""
    return len(case.payoffs) or len(case.chances)


class Forecast(Scratch):
    """What the model makes of some of a case's values. Rewards are in the scale's unit."""

    barred: Matrix[np.float32]  # [0, action]: 0 if it is allowed, else BARRED
    hidden: Matrix[np.float32]  # [0, unit]: before the activation
    additive: Matrix[np.float32]  # [head, output]: the two parts of the score
    deep: Matrix[np.float32]
    means: Matrix[np.float32]  # the score through the head's link

    rewards: Matrix[np.float32]  # [0, action]: expected
    noise: Matrix[np.float32]  # the variance of independent rewards
    leader: int  # the best allowed action
    margin: float  # its lead over the next
    regret: float  # what perfect information would add (eq. 8)
    stake: float  # how much rides on the case: declared, or learned with the amounts

    has_variances: bool  # these are worked out only when needed
    variances: Matrix[np.float32]  # [head, output]: posterior, of the scores
    uncertainties: Matrix[np.float32]  # [0, action]: and of the expected rewards

    def __init__(self, case: Case) -> None:
        by_output = (HEADS, padded(outputs_of(case)))
        by_action = (1, padded(len(case.chances)))
        self.barred = zeros(by_action, np.float32)
        self.barred[0, len(case.chances) :] = BARRED
        self.hidden = zeros((1, WIDE), np.float32)
        self.additive = zeros(by_output, np.float32)
        self.deep = zeros(by_output, np.float32)
        self.means = zeros(by_output, np.float32)
        self.rewards = zeros(by_action, np.float32)
        self.noise = zeros(by_action, np.float32)
        self.variances = zeros(by_output, np.float32)
        self.uncertainties = zeros(by_action, np.float32)


class Gradient(Scratch):
    """The log-likelihood's derivatives by each score: [head, output]."""

    slopes: Matrix[np.float32]
    curvatures: Matrix[np.float32]

    def __init__(self, outputs: int) -> None:
        self.slopes = zeros((HEADS, padded(outputs)), np.float32)
        self.curvatures = zeros((HEADS, padded(outputs)), np.float32)
