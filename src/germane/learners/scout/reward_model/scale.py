"""What the model's probabilities are worth: the payoffs, as declared or as the rewards show them.

Every reward is treated as an outcome with a payoff. Where none are declared, an action's outcome
is whether its reward is above or below a pivot, and the payoffs are the mean distances from it:
a two-part model (Cragg, 1971), which is exact for any pivot (eq. 3).
"""

import math

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.lanes import padded
from germane.kernels.state import Matrix, Scratch, State, Vector, zeros
from germane.learners.case import NOBODY, Case
from germane.learners.scout.replay_buffer import ReplayBuffer
from germane.learners.scout.reward_model.forecast import DOWNSIDE, HEADS, UPSIDE, outputs_of

# What the rewards have shown themselves to be. A problem only ever moves down this list.
CONSTANT = 0  # no action has earned two different rewards
VERDICTS = 1  # two values, and it seems that exactly one action earns the higher
BINARY = 2  # two values
AMOUNTS = 3
OUTCOMES = 4  # payoffs were declared

PIVOT = 0  # the row of `amounts` and `terms` beside UPSIDE and DOWNSIDE
LARGEST = 1e150  # so that sums and squares of rewards stay finite
SETTLED = 32  # rewards after which an action's pivot stays put, as weights are tied to it
STRAYS = 2  # rewards that are neither of two values, and yet may be slips...
STRAY_SHARE = 0.002  # ...if they are as rare as this
TRUNCATION = 4.0  # times the root of the count, in geometric means (Bubeck et al., 2013)
LEAST_DISPERSION = 0.02
MEMORY = 200  # errors in a dispersion
ASSUMED_PRICES = 50.0  # that rewards are taken to span, until two differ


class Declared(Scratch):
    """What the problem says of its rewards."""

    table: Matrix[np.float32]  # [outcome, action]: the payoffs, in the scale's unit
    live: Matrix[np.float32]  # [0, output]: 1, and 0 in the spare lanes
    assumed_span: float  # of the rewards, until two differ
    assumed_reward: float


class RewardScale(State):
    """Inside the model a reward r is (r - centre) / unit, which a float32 holds at any scale."""

    kind: int
    centre: float
    unit: float
    seen: int
    strays: int
    low: float  # the two values of binary rewards
    high: float
    counts: Matrix[np.float32]  # [0, action]: rewards seen
    next_review: Vector[np.float32]  # [action]: at this count
    steady: Vector[np.bool_]  # [action]: it has always earned the same
    ties_are_above: Vector[np.bool_]
    amounts: Matrix[np.float64]  # [PIVOT | UPSIDE | DOWNSIDE, action]: in the reward's own unit
    terms: Matrix[np.float32]  # the same in the scale's
    ceilings: Matrix[np.float64]  # [head, action]: at which distances from the pivot are truncated
    dispersions: Matrix[np.float32]  # [head, action]: their squared relative error
    declared: Declared

    def __init__(self, case: Case) -> None:
        actions = len(case.chances)
        self.counts = zeros((1, padded(actions)), np.float32)
        self.next_review = zeros(actions, np.float32)
        self.steady = zeros(actions, np.bool_)
        self.ties_are_above = zeros(actions, np.bool_)
        self.amounts = zeros((HEADS, actions), np.float64)
        self.terms = zeros((HEADS, padded(actions)), np.float32)
        self.ceilings = zeros((HEADS, actions), np.float64)
        self.dispersions = np.ones((HEADS, padded(actions)), np.float32)
        self.declared = Declared()
        self.declared.table = zeros((len(case.payoffs), padded(actions)), np.float32)
        self.declared.live = zeros((1, padded(outputs_of(case))), np.float32)
        self.declared.live[0, : outputs_of(case)] = 1
        self.kind = OUTCOMES if len(case.payoffs) else CONSTANT
        self.take_terms(case)

    def take_terms(self, case: Case) -> None:
        """Follow the problem, which may have changed since the scale was saved."""
        declared = self.declared
        actions = len(case.chances)
        dearest = float(case.prices.max(initial=0.0))
        declared.assumed_span = min(case.reward_span, ASSUMED_PRICES * dearest or 1.0, LARGEST)
        bounded = case.reward_span < math.inf
        declared.assumed_reward = case.reward_low + case.reward_span / 2 if bounded else 0.0
        if self.kind == OUTCOMES:
            self.centre = float(case.payoffs.min())
            self.unit = float(np.ptp(case.payoffs)) or 1.0
            declared.table[:, :actions] = (case.payoffs - self.centre) / self.unit
        else:
            self.rescale()

    @kernel
    def heads(self) -> int:
        return HEADS if self.kind == AMOUNTS else 1

    @kernel
    def is_categorical(self) -> bool:
        """Whether the outputs are the classes of one softmax."""
        return self.kind == VERDICTS or self.kind == OUTCOMES

    @kernel
    def freedom(self) -> float:
        """The degrees of freedom of each output. A softmax has one fewer than it has scores."""
        outputs = len(self.declared.table) or len(self.steady)
        return max(1 - 1 / outputs, 1 / 2) if self.is_categorical() else 1.0

    @kernel
    def side(self, action: int, reward: float) -> int:
        """UPSIDE or DOWNSIDE."""
        if self.kind != AMOUNTS:
            return UPSIDE if reward - self.low > self.high - reward else DOWNSIDE
        pivot = self.amounts[PIVOT, action]
        above = reward > pivot or (reward == pivot and self.ties_are_above[action])
        return UPSIDE if above else DOWNSIDE

    @kernel
    def typical(self, action: int, side: int) -> float:
        """The mean reward on one side of the pivot."""
        if self.kind != AMOUNTS:
            return self.high if side == UPSIDE else self.low
        sign = 1 if side == UPSIDE else -1
        return float(self.amounts[PIVOT, action] + sign * self.amounts[side, action])

    @kernel
    def relative_distance(self, action: int, side: int, reward: float) -> float:
        """From the pivot, over the mean distance on that side."""
        distance = min(abs(reward - self.amounts[PIVOT, action]), self.ceilings[side, action])
        return float(distance / self.amounts[side, action])

    @kernel
    def observe(self, buffer: ReplayBuffer, action: int, reward: float) -> None:
        """Count a reward that the buffer already holds."""
        kind = self.kind
        self.seen += 1
        self.counts[0, action] += 1
        if self.seen == 1:
            self.low = self.high = reward
        if kind == CONSTANT:
            self._observe_constant(action, reward)
        elif kind != AMOUNTS and reward != self.low and reward != self.high:
            self.strays += 1
            if self.strays > min(STRAYS, STRAY_SHARE * self.counts[0, action]):
                self.kind = AMOUNTS
        if self.kind == AMOUNTS:
            surprising = self.steady[action] and reward != self.amounts[PIVOT, action]
            due = self.counts[0, action] >= self.next_review[action]
            unseen = self.ceilings[self.side(action, reward), action] == 0
            if kind != AMOUNTS:
                for _ in range(2):  # the first round finds the steady actions
                    for other in range(len(self.steady)):
                        self._review(buffer, other)
            elif due or surprising or (unseen and reward != self.amounts[PIVOT, action]):
                self._review(buffer, action)
            else:
                return
        if self.kind == AMOUNTS or self.kind != kind or kind == CONSTANT:
            self.rescale()

    @kernel
    def observe_error(self, action: int, side: int, error: float) -> None:
        """Count the relative error in the forecast of an amount."""
        dispersion = self.dispersions[side, action]
        dispersion += (error**2 - dispersion) / min(2 + self.counts[0, action] / 4, MEMORY)
        self.dispersions[side, action] = max(dispersion, LEAST_DISPERSION)

    @kernel
    def _observe_constant(self, action: int, reward: float) -> None:
        if reward != self.low and reward != self.high and self.low != self.high:
            self.kind = AMOUNTS
        elif self.counts[0, action] > 1 and reward != self.amounts[PIVOT, action]:
            self.kind = VERDICTS if len(self.steady) > 1 else BINARY
        self.low = min(self.low, reward)
        self.high = max(self.high, reward)
        self.amounts[PIVOT, action] = reward

    @kernel
    def _review(self, buffer: ReplayBuffer, action: int) -> None:
        """Work out an action's pivot and payoffs afresh from the buffer."""
        count, lowest, highest, mean = _winsorised(buffer, action)
        self.next_review[action] = self.counts[0, action] + min(count / 8, 500)
        if count == 0:
            return
        pivot = self.amounts[PIVOT, action]
        was_steady = self.steady[action]
        self.steady[action] = lowest == highest
        anchor = self._anchor()
        sure = self.amounts[PIVOT, max(anchor, 0)]
        if self.steady[action]:
            pivot = lowest
        elif anchor != NOBODY and (count <= SETTLED or lowest < sure < highest):
            pivot = sure  # whether it beats the sure thing is the question that matters
        elif count <= SETTLED or was_steady or not lowest <= pivot <= highest:
            pivot = mean
        self.amounts[PIVOT, action] = pivot
        self.ties_are_above[action] = pivot == highest
        for side in (UPSIDE, DOWNSIDE):
            self._measure_side(buffer, action, side)
        for side in (UPSIDE, DOWNSIDE):
            if not (lowest <= pivot <= highest) and self.ceilings[side, action] == 0:
                self.amounts[side, action] = self.amounts[UPSIDE + DOWNSIDE - side, action]

    @kernel
    def _anchor(self) -> int:
        """The most tried steady action, or NOBODY."""
        anchor = NOBODY
        most = 2.0
        for action in range(len(self.steady)):
            if self.steady[action] and self.counts[0, action] > most:
                anchor = action
                most = self.counts[0, action]
        return anchor

    @kernel
    def _measure_side(self, buffer: ReplayBuffer, action: int, side: int) -> None:
        """A truncated mean, which one wild reward cannot move far, and a heavy tail can."""
        pivot = self.amounts[PIVOT, action]
        sign = 1 if side == UPSIDE else -1
        count = ties = 0
        logs = truncated = largest = 0.0
        for slot in range(buffer.size()):
            if buffer.told[slot, action]:
                distance = sign * (buffer.rewards[slot, action] - pivot)
                ties += distance == 0 and self.ties_are_above[action] == (side == UPSIDE)
                if distance > 0:
                    count += 1
                    logs += math.log(distance)
                    largest = max(largest, distance)
        typical = math.exp((logs - math.log(largest)) / (count - 1)) if count > 1 else largest
        ceiling = TRUNCATION * math.sqrt(count) * typical
        for slot in range(buffer.size()):
            if buffer.told[slot, action]:
                truncated += min(max(sign * (buffer.rewards[slot, action] - pivot), 0.0), ceiling)
        self.ceilings[side, action] = ceiling
        self.amounts[side, action] = truncated / max(count + ties, 1)

    @kernel
    def rescale(self) -> None:
        """Choose the unit, and express the payoffs in it."""
        amounts = self.amounts
        actions = len(self.steady)
        for action in range(actions if self.kind != AMOUNTS else 0):
            span = self.high - self.low or self.declared.assumed_span
            middle = (self.low + self.high) / 2 if self.seen else self.declared.assumed_reward
            if self.kind != CONSTANT or not self.counts[0, action]:
                amounts[PIVOT, action] = middle
            amounts[UPSIDE, action] = amounts[DOWNSIDE, action] = span / 2
        lowest = math.inf
        highest = -math.inf
        for action in range(actions):
            if self.counts[0, action] or self.kind != AMOUNTS:
                lowest = min(lowest, amounts[PIVOT, action] - amounts[DOWNSIDE, action])
                highest = max(highest, amounts[PIVOT, action] + amounts[UPSIDE, action])
        self.centre = lowest
        self.unit = highest - lowest or self.declared.assumed_span
        for action in range(actions):
            if self.kind == AMOUNTS and not self.counts[0, action]:
                amounts[PIVOT, action] = lowest + self.unit / 2
                amounts[UPSIDE, action] = amounts[DOWNSIDE, action] = self.unit / 2
            self.terms[PIVOT, action] = (amounts[PIVOT, action] - lowest) / self.unit
            self.terms[UPSIDE, action] = amounts[UPSIDE, action] / self.unit
            self.terms[DOWNSIDE, action] = amounts[DOWNSIDE, action] / self.unit


@kernel
def _winsorised(buffer: ReplayBuffer, action: int) -> tuple[int, float, float, float]:
    """The count, extremes and mean of an action's rewards. For the mean, each extreme is pulled
    in to the next reward.
    """
    count = 0
    lowest = next_lowest = math.inf
    highest = next_highest = -math.inf
    for slot in range(buffer.size()):
        if buffer.told[slot, action]:
            reward = buffer.rewards[slot, action]
            count += 1
            next_lowest = min(next_lowest, max(reward, lowest))
            next_highest = max(next_highest, min(reward, highest))
            lowest = min(lowest, reward)
            highest = max(highest, reward)
    if count < 4:
        next_lowest = lowest
        next_highest = highest
    excess = 0.0
    for slot in range(buffer.size()):
        if buffer.told[slot, action]:
            excess += (
                min(max(buffer.rewards[slot, action], next_lowest), next_highest) - next_lowest
            )
    return count, lowest, highest, next_lowest + excess / max(count, 1)
