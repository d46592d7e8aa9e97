"""Expected rewards before all of a case's free sources have come, for `explain`.

Those come in one step, so the model is never trained without them. The forecast is averaged over
their values in recent cases.
"""

from germane.kernels.jit import kernel
from germane.learners.case import Case
from germane.learners.scout.replay_buffer import CAPACITY, ReplayBuffer
from germane.learners.scout.reward_model import RewardModel
from germane.learners.scout.training import Workspace

CASES = 500


@kernel
def awaits_free_sources(case: Case, model: RewardModel) -> bool:
    if model.cache.uncapped and case.bought < len(case.prices):
        for source in range(len(case.prices)):
            if case.offered[source] and not case.prices[source]:
                return True
    return False


@kernel
def average_over_free_sources(
    case: Case, model: RewardModel, buffer: ReplayBuffer, work: Workspace
) -> None:
    """Set `case.expected`, in the scale's unit, for the case that the model has in hand."""
    known = model.cache.example
    example = work.example
    is_awaited = model.cache.given  # by column; it is working memory
    for column in range(case.first_column[0]):
        is_awaited[column] = False
    for source in range(len(case.prices)):
        for column in range(case.first_column[source], case.first_column[source + 1]):
            is_awaited[column] = case.offered[source] and not case.prices[source]
    cases = min(buffer.stored, CASES)
    for action in range(len(case.expected)):
        case.expected[action] = 0.0
    for age in range(cases):
        slot = (buffer.stored - 1 - age) % CAPACITY
        example.clear(known.stake)
        for place in range(buffer.starts[slot, 0]):
            if is_awaited[buffer.columns[slot, place]]:
                example.append(
                    model.encoder, buffer.columns[slot, place], buffer.values[slot, place]
                )
        model.extend(example, 0, example.count, model.cache.forecast, work.whole)
        for action in range(len(case.expected)):
            case.expected[action] += work.whole.rewards[0, action] / cases
