"""Rewards and outcomes, in the form that the replay buffer keeps them."""

import math

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.state import Vector
from germane.learners.case import NOBODY, Case
from germane.learners.scout.replay_buffer import INBOX, ReplayBuffer
from germane.learners.scout.reward_model.scale import LARGEST, OUTCOMES, RewardScale


@kernel
def write(case: Case, outcome: int, rewards: Vector[np.float64], buffer: ReplayBuffer) -> None:
    """Put feedback in the inbox. With payoffs, bare rewards stand for the nearest outcomes."""
    if not len(case.payoffs):
        for action in range(len(rewards)):
            buffer.told[INBOX, action] = not math.isnan(rewards[action])
            buffer.rewards[INBOX, action] = 0.0
            if buffer.told[INBOX, action]:
                buffer.rewards[INBOX, action] = min(max(rewards[action], -LARGEST), LARGEST)
        return
    nearest = math.inf
    for each in range(len(case.payoffs) if outcome == NOBODY else 0):
        nearest = min(nearest, _distance(case, each, rewards))
    for each in range(len(case.payoffs)):
        is_nearest = outcome == NOBODY and _distance(case, each, rewards) == nearest
        buffer.told[INBOX, each] = each == outcome or is_nearest


@kernel
def _distance(case: Case, outcome: int, rewards: Vector[np.float64]) -> float:
    distance = 0.0
    for action in range(len(rewards)):
        if not math.isnan(rewards[action]):
            distance += abs(rewards[action] - case.payoff(outcome, action))
    return distance


@kernel
def impute(case: Case, kind: int, scale: RewardScale, buffer: ReplayBuffer, slot: int) -> None:
    """Give a case a `kind` of feedback: an outcome, the problem's silence, or a side's mean."""
    if scale.kind == OUTCOMES:
        buffer.told[slot, kind] = True
        return
    action = buffer.actions[slot]
    is_declared = not math.isnan(case.silence)
    buffer.told[slot, action] = True
    buffer.rewards[slot, action] = case.silence if is_declared else scale.typical(action, kind)


@kernel
def scaled_reward(scale: RewardScale, buffer: ReplayBuffer, slot: int, action: int) -> float:
    """What a case's feedback says that an action earned, in the scale's unit; NaN if nothing."""
    for outcome in range(buffer.told.shape[1] if scale.kind == OUTCOMES else 0):
        if buffer.told[slot, outcome]:
            return float(scale.declared.table[outcome, action])
    if scale.kind != OUTCOMES and buffer.told[slot, action]:
        return float((buffer.rewards[slot, action] - scale.centre) / scale.unit)
    return math.nan
