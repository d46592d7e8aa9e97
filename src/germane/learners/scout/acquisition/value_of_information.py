"""What one purchase of a remembered case gained, in the reward's unit (eq. 9)."""

import math

from germane.kernels.curves import exp
from germane.kernels.jit import kernel
from germane.kernels.lanes import BLOCK, block, total
from germane.learners.scout.reward_model.forecast import Forecast


@kernel
def smoothed_gain(before: Forecast, after: Forecast, judge: Forecast, temperature: float) -> float:
    """The rise in the best action's expected reward, less the rise for the action that was best
    before. `judge` knows more of the case, and corrects that for the change of action.

    "Best" is a softmax at `temperature`. A forecast that is still being learned is too timid to
    change many actions, and this credits its moves towards doing so.
    """
    old_best = before.rewards[0, before.leader]
    new_best = after.rewards[0, after.leader]
    old_sum = new_sum = drift = old_error = new_error = 0.0
    for start in range(0, before.rewards.shape[1], BLOCK):
        old = block(before.rewards, 0, start)
        new = block(after.rewards, 0, start)
        barred = block(before.barred, 0, start)
        old_odds = exp((old - old_best) * (1 / temperature) + barred)
        new_odds = exp((new - new_best) * (1 / temperature) + barred)
        error = block(judge.rewards, 0, start) - new
        old_sum += total(old_odds)
        new_sum += total(new_odds)
        drift += total(old_odds * (new - old))
        old_error += total(old_odds * error)
        new_error += total(new_odds * error)
    rise = new_best - old_best + temperature * math.log(new_sum / old_sum) - drift / old_sum
    return float(rise + new_error / new_sum - old_error / old_sum)
