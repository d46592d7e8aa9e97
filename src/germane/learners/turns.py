"""The rules of play, which both drivers follow: buy, act, and apply the facts."""

import math

from germane.kernels.draws import uniform
from germane.kernels.jit import kernel
from germane.learners.base import Model
from germane.learners.case import NOBODY, Case

DRAWS_PER_STEP = 1 << 32
ACTION_DRAW = -1


@kernel
def advance(model: Model, case: Case) -> None:
    """Leave the next sources in `case.wanted` or, if there are none, decide and note the case."""
    shop(model, case)
    if case.wanted == 0:
        act(model, case)


@kernel
def shop(model: Model, case: Case) -> None:
    case.draws = case.bought * DRAWS_PER_STEP
    if case.bought < case.max_sources:
        model.shop(case)


@kernel
def estimate(model: Model, case: Case) -> None:
    """Fill `case.expected`, leaving the case's draws as they were: a replay skips this."""
    draws = case.draws
    model.estimate(case)
    case.draws = draws
    for action in range(len(case.fixed)):
        if case.fixed[action]:
            case.expected[action] = case.payoff(0, action)


@kernel
def act(model: Model, case: Case) -> None:
    for action in range(len(case.chances)):
        case.chances[action] = 0.0
    case.wants_reward = True
    model.weigh(case)
    draw_action(case)
    apply_decision(model, case)


@kernel
def draw_action(case: Case) -> None:
    """Draw in proportion to `case.chances`, so that the probability is true for any learner."""
    total = 0.0
    for action in range(len(case.chances)):
        if case.allowed[action]:
            total += case.chances[action]
    remaining = uniform(case.key, ACTION_DRAW) * total
    case.action = NOBODY
    for action in range(len(case.chances)):
        if case.allowed[action] and case.chances[action] > 0 and remaining >= 0:
            case.action = action
            remaining -= case.chances[action]
    if case.action == NOBODY:
        raise RuntimeError("the learner gave no allowed action a chance")
    case.probability = case.chances[case.action] / total
    case.proposed = case.action
    if case.taken != NOBODY:
        case.action = case.taken


@kernel
def apply_decision(model: Model, case: Case) -> None:
    case.decided_at = model.clock
    model.note(case)
    model.clock += 1


@kernel
def set_reward(case: Case, reward: float) -> None:
    """Make the feedback the taken action's reward alone."""
    for action in range(len(case.rewards)):
        case.rewards[action] = math.nan
    case.rewards[case.action] = reward
    case.outcome = NOBODY


@kernel
def set_outcome(case: Case, outcome: int) -> None:
    """Make the feedback an outcome, and so every action's reward."""
    for action in range(len(case.rewards)):
        case.rewards[action] = case.payoff(outcome, action)
    case.outcome = outcome


@kernel
def apply_feedback(model: Model, case: Case, rewarding: bool) -> None:
    """`rewarding` says that this is the fact that brings the taken action's reward.

    For an action with a fixed payoff, that fact follows the decision at once and tells nothing.
    """
    if rewarding:
        span = case.reward_span if case.reward_span < math.inf else 1.0
        case.reward = (case.rewards[case.action] - case.reward_low) / span
        model.learn(case)
    if not (rewarding and case.fixed[case.action]):
        model.observe(case)
    model.clock += 1
