"""From scores to probabilities, and from feedback back to the scores' gradients."""

import math

from germane.kernels.curves import best_of, exp, logistic
from germane.kernels.jit import kernel
from germane.kernels.lanes import BLOCK, Lanes, block, larger, put, smaller, total
from germane.learners.scout.replay_buffer import ReplayBuffer
from germane.learners.scout.reward_model.forecast import (
    HEADS,
    PROBABILITY,
    UPSIDE,
    Forecast,
    Gradient,
)
from germane.learners.scout.reward_model.scale import (
    AMOUNTS,
    OUTCOMES,
    PIVOT,
    VERDICTS,
    RewardScale,
)

STEEPEST = 14.0  # log-odds: about what a float32 can tell from certainty
LONGEST = 6.0  # the logarithm of the greatest factor on a payoff
WILDEST = 5.0  # standard deviations, past which an amount counts no further


@kernel
def apply_links(forecast: Forecast, scale: RewardScale) -> None:
    """Turn the scores in `forecast.means` into probabilities and factors on payoffs (eq. 2, 3)."""
    means = forecast.means
    live = scale.declared.live
    if scale.is_categorical():
        _, top = best_of(means, PROBABILITY)
        partition = 0.0
        for start in range(0, means.shape[1], BLOCK):
            odds = exp(larger(block(means, PROBABILITY, start) - top, -STEEPEST))
            put(means, PROBABILITY, start, odds * block(live, 0, start))
            partition += total(odds * block(live, 0, start))
        for start in range(0, means.shape[1], BLOCK):
            put(means, PROBABILITY, start, block(means, PROBABILITY, start) * (1 / partition))
        return
    for start in range(0, means.shape[1], BLOCK):
        scores = _clipped(block(means, PROBABILITY, start), STEEPEST)
        put(means, PROBABILITY, start, logistic(scores))
        for head in range(1, scale.heads()):
            put(means, head, start, exp(_clipped(block(means, head, start), LONGEST)))


@kernel
def differentiate(
    forecast: Forecast, scale: RewardScale, buffer: ReplayBuffer, slot: int, into: Gradient
) -> None:
    """The gradient of the log-likelihood of a case's feedback (eq. 4). That of an amount is the
    gamma quasi-likelihood's, before it is divided by the dispersion.
    """
    for head in range(scale.heads()):
        for start in range(0, into.slopes.shape[1], BLOCK):
            zero = block(scale.terms, PIVOT, 0) * 0.0
            put(into.slopes, head, start, zero)
            put(into.curvatures, head, start, zero)
    if scale.is_categorical():
        _differentiate_softmax(forecast, scale, buffer, slot, into)
        return
    for action in range(buffer.told.shape[1]):
        if buffer.told[slot, action] and not scale.steady[action]:
            reward = buffer.rewards[slot, action]
            side = scale.side(action, reward)
            chance = forecast.means[PROBABILITY, action]
            into.slopes[PROBABILITY, action] = (side == UPSIDE) - chance
            into.curvatures[PROBABILITY, action] = chance * (1 - chance)
            if scale.kind == AMOUNTS and scale.ceilings[side, action]:
                distance = scale.relative_distance(action, side, reward)
                into.slopes[side, action] = distance / forecast.means[side, action] - 1
                into.curvatures[side, action] = 1.0


@kernel
def _differentiate_softmax(
    forecast: Forecast, scale: RewardScale, buffer: ReplayBuffer, slot: int, into: Gradient
) -> None:
    """The feedback leaves some classes possible. The slope is their posterior less the prior."""
    outputs = buffer.told.shape[1]
    possible = into.slopes
    settled = scale.kind == OUTCOMES
    for output in range(outputs if scale.kind == VERDICTS else 0):
        if buffer.told[slot, output]:
            settled |= scale.side(output, buffer.rewards[slot, output]) == UPSIDE
    mass = 0.0
    count = 0
    for output in range(outputs):
        if buffer.told[slot, output]:
            is_possible = scale.kind == OUTCOMES or (
                scale.side(output, buffer.rewards[slot, output]) == UPSIDE
            )
        else:
            is_possible = not settled
        possible[PROBABILITY, output] = is_possible
        mass += forecast.means[PROBABILITY, output] * is_possible
        count += is_possible
    for start in range(0, possible.shape[1], BLOCK):
        prior = block(forecast.means, PROBABILITY, start)
        mask = block(possible, PROBABILITY, start)
        resolved = (1.0 - mask * (count > 1)) * (1 / scale.freedom())
        put(into.slopes, PROBABILITY, start, prior * (mask * (1 / max(mass, 1e-30)) - (count > 0)))
        put(into.curvatures, PROBABILITY, start, prior * (1.0 - prior) * resolved)


@kernel
def distil(
    student: Forecast, teacher: Forecast, scale: RewardScale, strength: float, into: Gradient
) -> None:
    """The gradient that the teacher expects the student's feedback to give (eq. 7)."""
    for start in range(0, into.slopes.shape[1], BLOCK):
        chance = block(teacher.means, PROBABILITY, start)
        error = chance - block(student.means, PROBABILITY, start)
        put(into.slopes, PROBABILITY, start, error * strength)
        for head in range(1, scale.heads()):
            share = chance if head == UPSIDE else 1.0 - chance
            error = block(teacher.means, head, start) / block(student.means, head, start) - 1.0
            put(into.slopes, head, start, error * share * strength)


@kernel
def standardise(gradient: Gradient, scale: RewardScale, learns_dispersion: bool) -> None:
    """Divide the gradients of amounts by their dispersions, which makes noise per action."""
    for head in range(1, scale.heads()):
        for action in range(len(scale.steady)):
            if gradient.curvatures[head, action]:
                error = gradient.slopes[head, action]
                dispersion = scale.dispersions[head, action]
                gradient.slopes[head, action] = (
                    min(error, WILDEST * math.sqrt(dispersion)) / dispersion
                )
                gradient.curvatures[head, action] = 1 / dispersion
                if learns_dispersion:
                    scale.observe_error(action, head, min(error, WILDEST))


@kernel
def reverse(gradient: Gradient) -> None:
    for head in range(HEADS):
        for output in range(gradient.slopes.shape[1]):
            gradient.slopes[head, output] *= -1
            gradient.curvatures[head, output] = 0.0


@kernel
def _clipped(scores: Lanes, most: float) -> Lanes:
    return smaller(larger(scores, -most), most)
