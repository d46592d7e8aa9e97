"""From probabilities to expected rewards, and to how much is at stake and unknown."""

import math

import numpy as np

from germane.kernels.curves import exp
from germane.kernels.jit import kernel
from germane.kernels.lanes import BLOCK, Lanes, block, highest, larger, put, root, total
from germane.kernels.state import Matrix
from germane.learners.scout.reward_model.forecast import (
    BARRED,
    DOWNSIDE,
    PROBABILITY,
    UPSIDE,
    Forecast,
)
from germane.learners.scout.reward_model.scale import (
    AMOUNTS,
    OUTCOMES,
    PIVOT,
    VERDICTS,
    RewardScale,
)

REACH = 2.0  # standard errors, over which a score's effect on the reward is measured


@kernel
def appraise(forecast: Forecast, scale: RewardScale, stake: float) -> None:
    """Set the expected rewards (eq. 3), the leader, its margin, the regret and the stake."""
    rewards = forecast.rewards
    table = scale.declared.table
    best = -math.inf
    amounts = usual = 1e-30
    for start in range(0, rewards.shape[1], BLOCK):
        if scale.kind == OUTCOMES:
            expected = block(table, 0, start) * forecast.means[PROBABILITY, 0]
            for outcome in range(1, len(table)):
                expected += block(table, outcome, start) * forecast.means[PROBABILITY, outcome]
        else:
            chance = block(forecast.means, PROBABILITY, start)
            upside, downside = _amounts(forecast, scale, start)
            expected = block(scale.terms, PIVOT, start) + chance * (upside + downside) - downside
            if scale.kind == AMOUNTS:
                amounts += total(upside + downside)
                usual += total(
                    block(scale.terms, UPSIDE, start) + block(scale.terms, DOWNSIDE, start)
                )
        put(rewards, 0, start, expected)
        place, reward = highest(expected + block(forecast.barred, 0, start))
        if reward > best:
            forecast.leader = start + place
            best = reward
    rewards[0, forecast.leader] = BARRED
    runner_up = _best_allowed(rewards, 0, forecast)
    rewards[0, forecast.leader] = best
    forecast.margin = best - runner_up
    forecast.regret = max(_regret(forecast, scale, best), 0.0) if runner_up > BARRED / 2 else 0.0
    forecast.stake = stake * amounts / usual


@kernel
def _regret(forecast: Forecast, scale: RewardScale, best: float) -> float:
    """The expected value of perfect information (eq. 8)."""
    means = forecast.means
    informed = 0.0
    if scale.kind == OUTCOMES:
        for outcome in range(len(scale.declared.table)):
            payoff = _best_allowed(scale.declared.table, outcome, forecast)
            informed += means[PROBABILITY, outcome] * payoff
        return informed - best
    if scale.kind == VERDICTS:
        for start in range(0, means.shape[1], BLOCK):
            allowed = block(means, PROBABILITY, start) + block(forecast.barred, 0, start)
            informed += total(larger(allowed, 0.0))
        return informed - best
    # For independent rewards: Scarf's (1958) bound on what the likeliest rival could add.
    for start in range(0, means.shape[1], BLOCK):
        put(forecast.noise, 0, start, _noise(forecast, scale, start))
    leading = forecast.noise[0, forecast.leader]
    forecast.noise[0, forecast.leader] = -leading  # it is no rival to itself
    for start in range(0, means.shape[1], BLOCK):
        gap = best - block(forecast.rewards, 0, start)
        bound = root(block(forecast.noise, 0, start) + leading + gap * gap) - gap
        informed = max(informed, highest(bound + block(forecast.barred, 0, start))[1])
    return informed / 2


@kernel
def propagate_variances(forecast: Forecast, scale: RewardScale) -> None:
    """From the scores' variances to the expected rewards' (eq. 13). The slope is a secant, since
    the tangent at a probability near zero would hide how far it could rise.
    """
    for start in range(0, forecast.uncertainties.shape[1], BLOCK):
        if scale.kind == OUTCOMES:
            variance = _outcome_variances(forecast, scale, start)
        else:
            chance = block(forecast.means, PROBABILITY, start)
            upside, downside = _amounts(forecast, scale, start)
            factor = exp(root(block(forecast.variances, PROBABILITY, start)) * REACH)
            rise = _rise(chance, factor) * (1.0 - chance) * (upside + downside)
            variance = rise * rise
            for head in range(1, scale.heads()):
                slope = chance * upside if head == UPSIDE else (1.0 - chance) * downside
                variance += slope * slope * block(forecast.variances, head, start)
        put(forecast.uncertainties, 0, start, variance)


@kernel
def _outcome_variances(forecast: Forecast, scale: RewardScale, start: int) -> Lanes:
    expected = block(forecast.rewards, 0, start)
    variance = expected * 0.0
    for outcome in range(len(scale.declared.table)):
        chance = forecast.means[PROBABILITY, outcome]
        factor = math.exp(min(REACH * math.sqrt(forecast.variances[PROBABILITY, outcome]), 30.0))
        surplus = block(scale.declared.table, outcome, start) - expected
        rise = larger(surplus * _rise(chance, factor), surplus * _rise(chance, 1 / factor))
        variance += rise * rise
    return variance


@kernel
def _rise(chance: Lanes, factor: Lanes) -> Lanes:
    """How much of the way to 1 a chance moves when its odds are multiplied, per standard error."""
    odds = chance * (factor - 1.0)
    return odds / (1.0 + odds) * (1 / REACH)


@kernel
def _amounts(forecast: Forecast, scale: RewardScale, start: int) -> tuple[Lanes, Lanes]:
    """For a block of actions, this case's mean distances above and below the pivot."""
    upside = block(scale.terms, UPSIDE, start)
    downside = block(scale.terms, DOWNSIDE, start)
    if scale.kind != AMOUNTS:
        return upside, downside
    means = forecast.means
    return upside * block(means, UPSIDE, start), downside * block(means, DOWNSIDE, start)


@kernel
def _noise(forecast: Forecast, scale: RewardScale, start: int) -> Lanes:
    chance = block(forecast.means, PROBABILITY, start)
    upside, downside = _amounts(forecast, scale, start)
    variance = chance * (1.0 - chance) * (upside + downside) * (upside + downside)
    if scale.kind == AMOUNTS:
        variance += chance * upside * upside * block(scale.dispersions, UPSIDE, start)
        variance += (1.0 - chance) * downside * downside * block(scale.dispersions, DOWNSIDE, start)
    return variance


@kernel
def _best_allowed(matrix: Matrix[np.float32], row: int, forecast: Forecast) -> float:
    best = -math.inf
    for start in range(0, matrix.shape[1], BLOCK):
        best = max(best, highest(block(matrix, row, start) + block(forecast.barred, 0, start))[1])
    return best
