"""What a case is told after its action: checked, and set against what it already has."""

import math
from typing import Any

from germane.agent.checks import about
from germane.arguments import checked_number
from germane.errors import ConflictError, InputError, shown
from germane.payoffs import Outcome
from germane.problem import Action, Problem
from germane.records import Feedback, Record

SAME_AMOUNT = 1e-9  # relative: a caller's stake times payoff may be rounded otherwise than ours


def checked_feedback(
    problem: Problem, record: Record, reward: object, outcome: object, rewards: object
) -> Feedback:
    """The arguments of `tell`, of which exactly one is given, as feedback on this case."""
    field = "outcome" if outcome is not None else "rewards" if rewards is not None else "reward"
    try:
        if (given := sum(x is not None for x in (reward, outcome, rewards))) != 1:
            ways = "a reward, outcome= or rewards="
            raise InputError(f"give only one of {ways}" if given else f"give {ways}, not None")
        if record.forgotten and problem.stake is not None and reward is None:
            if outcome is None or problem.outcome(outcome) != record.outcome:
                raise ConflictError("its stake has been forgotten, so tell its reward itself")
            feedback = Feedback(record.reward, record.outcome)
        elif outcome is not None:
            feedback = implied(problem, record, problem.outcome(outcome))
        elif rewards is not None:
            feedback = _several(problem, record, rewards)
        else:
            feedback = Feedback(checked_reward(problem, reward))
    except InputError as error:
        raise about(record.id, field, error) from None
    if record.action is None:
        raise ConflictError(f"case {record.id!r} has no action yet, so it has no {field}", "id")
    return feedback


def checked_reward(problem: Problem, reward: object, what: str = "the reward") -> float:
    if isinstance(reward, str) and problem.payoffs:
        raise InputError(f"{what} must be a number, not {shown(reward)}; outcome= tells an outcome")
    number = checked_number(what, reward)
    problem.check_within_range(f"{what} {number} is", number)
    return number


def implied(problem: Problem, record: Record, outcome: Outcome) -> Feedback:
    """An outcome, with the reward that it brings the case's action."""
    if record.action is None:
        return Feedback(None, outcome)
    return Feedback(problem.payoff(record.action, outcome, record.known), outcome)


def of_silence(problem: Problem, record: Record) -> Feedback:
    """What it means that the case's deadline has passed."""
    if isinstance(problem.silence, float):
        return Feedback(problem.silence)
    feedback = implied(problem, record, problem.outcome(problem.silence))
    return feedback if record.observed_at is None else Feedback(feedback.reward)


def news(problem: Problem, record: Record, feedback: Feedback) -> Feedback | None:
    """The part of `feedback` that the case lacks, if any. Raises if the two disagree."""
    reward, outcome, rewards = feedback
    field = "outcome" if outcome is not None else "rewards" if rewards else "reward"

    def conflict(has: str) -> ConflictError:
        return ConflictError(f"case {record.id!r} already has {has}", field)

    if outcome is not None and record.outcome not in (None, outcome):
        raise conflict(f"the outcome {record.outcome!r}, not {outcome!r}")
    if reward is not None and record.reward is not None:
        if not _same(problem, reward, record.reward):
            raise conflict(f"the reward {record.reward}, not {reward}")
        reward = None
    held = _other_rewards(problem, record) if rewards else {}
    for action, amount in rewards:
        if not _same(problem, amount, held.get(action, amount)):
            raise conflict(f"the reward {held[action]} for {action!r}, not {amount}")
    rewards = tuple(pair for pair in rewards if pair[0] not in held)
    outcome = outcome if record.outcome is None else None
    if outcome is None and not rewards:
        return None if reward is None else Feedback(reward)
    if record.observed_at is not None:
        raise conflict("rewards for actions not taken, which are told in one call")
    return Feedback(reward, outcome, rewards)


def revised(problem: Problem, record: Record, feedback: Feedback) -> Feedback:
    """All of the case's feedback, with `feedback` in place of whatever it disagrees with."""
    reward = record.reward if feedback.reward is None else feedback.reward
    if feedback.outcome is not None:
        return Feedback(reward, feedback.outcome)
    fixed = problem.payoffs.fixed if problem.payoffs else {}
    for_fixed = tuple(pair for pair in feedback.rewards if pair[0] in fixed)
    try:
        news(problem, record, Feedback(reward if record.action in fixed else None, None, for_fixed))
    except ConflictError as error:
        raise ConflictError(
            f"{error}: the payoffs fix that, whatever happens", error.field
        ) from None
    rewards = dict(record.rewards) | {a: x for a, x in feedback.rewards if a not in fixed}
    return Feedback(reward, None, _in_order(problem, rewards))


def _several(problem: Problem, record: Record, rewards: Any) -> Feedback:
    if not hasattr(rewards, "keys") or not len(rewards):  # a row of pandas is no Mapping
        raise InputError(f"rewards must map actions to their rewards, not {shown(rewards)}")
    told = {
        problem.action(name): checked_reward(problem, amount, f"for {shown(name)} the reward")
        for name, amount in rewards.items()
    }
    own = None if record.action is None else told.pop(record.action, None)
    return Feedback(own, None, _in_order(problem, told))


def _in_order(problem: Problem, rewards: dict[Action, float]) -> tuple[tuple[Action, float], ...]:
    return tuple(sorted(rewards.items(), key=lambda pair: problem.action_index[pair[0]]))


def _other_rewards(problem: Problem, record: Record) -> dict[Action, float]:
    """The rewards that have been told for actions not taken, or that follow from the payoffs."""
    if (payoffs := problem.payoffs) is None:
        return dict(record.rewards)
    outcome = payoffs.outcomes[0] if record.outcome is None else record.outcome
    settled = payoffs.fixed if record.outcome is None else problem.actions
    return {a: problem.payoff(a, outcome, record.known) for a in settled} | dict(record.rewards)


def _same(problem: Problem, first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=0 if problem.stake is None else SAME_AMOUNT)
