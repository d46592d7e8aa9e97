"""How much Scout's forecasts lean on each column."""

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.state import Matrix, Vector
from germane.learners.scout.model import ScoutModel
from germane.learners.scout.replay_buffer import CAPACITY

CASES = 2000


@kernel
def permute_values(
    model: ScoutModel,
    previous: Vector[np.float64],
    squares: Matrix[np.float64],
    counts: Vector[np.float64],
) -> None:
    """Give each value of each recent case its column's `previous` value, and sum the squared
    changes in the expected rewards: permutation importance (Breiman, 2001).
    """
    rewards = model.reward_model
    work = model.trainer.work
    example = work.example
    for age in range(min(model.buffer.stored, CASES)):
        model.buffer.load(
            (model.buffer.stored - 1 - age) % CAPACITY, rewards.encoder, example, 0, 0
        )
        rewards.forecast(example, example.count, work.before)
        for place in range(example.count):
            column = example.columns[place]
            value = example.values[place]
            if counts[column]:
                example.set_value(rewards.encoder, place, previous[column])
                rewards.forecast(example, example.count, work.after)
                example.set_value(rewards.encoder, place, value)
                for action in range(squares.shape[1]):
                    change = work.after.rewards[0, action] - work.before.rewards[0, action]
                    squares[column, action] += (change * example.stake) ** 2
            counts[column] += 1
            previous[column] = value
