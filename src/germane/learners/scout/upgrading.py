"""Scout's first version, which release 0.1.0 saved, as this one keeps it.

The weights do not carry over, but that version also remembered its last 8,192 rewarded cases, as
features. They are decoded, and learned again.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from germane.kernels.jit import bound, kernel
from germane.kernels.state import AnyArray
from germane.kernels.values import EMPTY, labelled
from germane.learners.case import NOBODY, Case
from germane.learners.scout.model import ScoutModel
from germane.learners.turns import apply_decision, apply_feedback, set_reward
from germane.problem import Problem

# The first version's layout: a pool of categories, then each column's knots and other rows.
POOL = 4096
ROWS_PER_COLUMN = 16
KNOTS = 13


def learn_remembered(model: ScoutModel, problem: Problem, arrays: Mapping[str, AnyArray]) -> None:
    case = Case(problem, 0)
    source_of = np.searchsorted(case.first_column, np.arange(len(case.values)), side="right") - 1
    learn = bound(_learn, (model, case), 0.0)
    for values, action, reward in _remembered(arrays):
        sources = [source for source in dict.fromkeys(source_of[list(values)]) if source >= 0]
        case.opened += 1
        case.values[:] = EMPTY
        case.values[list(values)] = list(values.values())
        case.order[: len(sources)] = sources
        case.bought = len(sources)
        case.action = action
        case.wants_reward = True
        learn(case.reward_low + case.reward_span * reward)
    model.buffer.decided_at[:] = NOBODY  # their ticks were not kept, and must match no other case


@kernel
def _learn(model: ScoutModel, case: Case, reward: float) -> None:
    apply_decision(model, case)
    set_reward(case, reward)
    apply_feedback(model, case, True)


def _remembered(arrays: Mapping[str, AnyArray]) -> Iterator[tuple[dict[int, float], int, float]]:
    """Oldest first: each case's values by column, its action, and its reward within the range."""
    old = {name.removeprefix("forecaster."): array for name, array in arrays.items()}
    columns = old["sight.owners"]
    categories = {
        int(row): labelled(_label(int(key), int(columns[row])))
        for key, row in zip(old["sight.keys"], old["sight.rows"], strict=True)
        if key
    }

    def value(row: int, fraction: float) -> float:
        if row < POOL:
            return categories[row]
        knot = row % ROWS_PER_COLUMN
        if knot >= KNOTS:
            return EMPTY
        heights = old["sight.ranks.heights"][columns[row]]
        knots = old["sight.ranks.knots"][columns[row]]
        return float(np.interp((knot + fraction) / (KNOTS - 1), heights, knots))

    stored = int(old["memory.stored"])
    capacity = len(old["memory.counts"])
    for slot in np.arange(max(stored - capacity, 0), stored) % capacity:
        count = old["memory.counts"][slot]
        rows = old["memory.seen.rows"][slot, :count].tolist()
        fractions = old["memory.seen.fractions"][slot, :count].tolist()
        values = {int(columns[r]): value(r, f) for r, f in zip(rows, fractions, strict=True)}
        yield values, int(old["memory.actions"][slot]), float(old["memory.rewards"][slot])


def _label(key: int, column: int) -> int:
    """The label for which `mix(label, column)` is `key`, by running SplitMix64 backwards.

    The key lacks the hash's last bit, and only one guess at it gives a number as short as a label.
    """
    labels = []
    for bits in (2 * key, 2 * key + 1):
        for shift, factor in ((31, 0x94D049BB133111EB), (27, 0xBF58476D1CE4E5B9), (30, 1)):
            bits ^= (bits >> shift) ^ (bits >> 2 * shift)
            bits = bits * pow(factor, -1, 2**64) % 2**64
        labels.append((bits - (column + 1) * 0x9E3779B97F4A7C15) % 2**64)
    return min(labels)
