"""Scout's first version, which release 0.1.0 saved, as this one keeps it.

The weights do not carry over, but that version also remembered its last 8,192 rewarded cases, as
features. They are decoded and learned again. Their actions were nearly all the best, so what the
others would have earned is taken from the old weights' forecasts.
"""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from germane.kernels.jit import bound, kernel
from germane.kernels.state import AnyArray
from germane.kernels.values import EMPTY, labelled
from germane.learners.case import NOBODY, Case
from germane.learners.scout.model import ScoutModel
from germane.learners.turns import apply_decision, apply_feedback
from germane.problem import Problem

Arrays: TypeAlias = Mapping[str, AnyArray]

# The first version's layout: a pool of categories, then each column's knots and other rows.
POOL = 4096
ROWS_PER_COLUMN = 16
KNOTS = LINEAR = 13

# The old agent always bought its favourites, so only cases cut short tell them from the base rate.
CUT_SHORT = 1 / 3


def learn_remembered(model: ScoutModel, problem: Problem, arrays: Arrays) -> None:
    old = {name.removeprefix("forecaster."): array for name, array in arrays.items()}
    stored = int(old["memory.stored"])
    capacity = len(old["memory.counts"])
    slots = np.arange(max(stored - capacity, 0), stored) % capacity
    if not stored:
        return
    case = Case(problem, 0)
    source_of = np.searchsorted(case.first_column, np.arange(len(case.values)), side="right") - 1
    cases = list(zip(_values(old, slots), old["memory.actions"][slots], strict=True))
    forecasts = np.array([_forecast(old, int(slot), len(problem.actions)) for slot in slots])
    learn = bound(_learn, (model, case))
    is_capped = not model.reward_model.cache.uncapped
    rng = np.random.RandomState(0)
    rewards = _completed(old, slots, forecasts, rng)
    for (values, action), earned in zip(cases, rewards, strict=True):
        sources = [source for source in dict.fromkeys(source_of[list(values)]) if source >= 0]
        if rng.random() < CUT_SHORT and (is_capped or case.prices[sources].any()):
            del sources[rng.randint(max(len(sources), 1)) :]
        case.opened += 1
        case.values[:] = EMPTY
        case.values[list(values)] = list(values.values())
        case.order[: len(sources)] = sources
        case.bought = len(sources)
        case.action = action
        case.wants_reward = True
        case.rewards[:] = case.reward_low + case.reward_span * earned
        learn()
    model.acquisition.decisions = 0  # so it has yet to search for itself
    model.buffer.decided_at[:] = NOBODY  # their ticks were not kept, and must match no other case
    model.policy.completeness = 0  # live feedback will be of one action again


@kernel
def _learn(model: ScoutModel, case: Case) -> None:
    apply_decision(model, case)
    apply_feedback(model, case, True)


def _completed(
    old: Arrays, slots: AnyArray, forecasts: AnyArray, rng: np.random.RandomState
) -> AnyArray:
    """[case, action]: rewards within the range, of the same kind as those that were seen."""
    taken = np.arange(forecasts.shape[1]) == old["memory.actions"][slots, None]
    seen = old["memory.rewards"][slots, None]
    if len(np.unique(seen)) > 2:
        rewards = old["scale.low"] + old["scale.width"] * forecasts
        for action, own in enumerate(taken.T):
            if own.sum() > 2 and not np.ptp(seen[own]):  # a sure thing
                rewards[:, action] = seen[own][0]
        return np.where(taken, seen, rewards)
    succeeded = rng.random(forecasts.shape) < forecasts
    if abs(np.median(forecasts.sum(axis=1)) - 1) < 1 / 4:  # one action is right
        races = np.where(taken, 0, forecasts) / rng.exponential(size=forecasts.shape)
        succeeded = (races == races.max(axis=1, keepdims=True)) & (seen == seen.min())
    return np.where(taken, seen, np.where(succeeded, seen.max(), seen.min()))


def _features(old: Arrays, slot: int) -> tuple[AnyArray, ...]:
    count = old["memory.counts"][slot]
    return tuple(
        old[f"memory.seen.{part}"][slot, :count] for part in ("rows", "fractions", "sizes")
    )


def _forecast(old: Arrays, slot: int, actions: int) -> AnyArray:
    """The first version's expected rewards for a remembered case, between its extremes."""
    rows, fractions, sizes = _features(old, slot)
    is_number = fractions >= 0
    fractions = fractions * is_number
    lines = np.concatenate([rows, rows + is_number, rows - rows % ROWS_PER_COLUMN + LINEAR])
    amounts = np.concatenate([1 - fractions, fractions, sizes])
    gate, bend = old["network.gates.openings"][old["sight.owners"][rows]].T
    gates = np.concatenate([gate * np.where(is_number, bend, 1), gate * bend, gate])
    hidden = old["network.steady.bias"][0] + amounts * gates @ old["network.steady.inputs"][lines]
    outputs = old["network.steady.outputs"] @ np.maximum(hidden, 0)
    outputs = outputs + old["network.steady.output_biases"]
    behind = np.maximum(outputs[1:] - outputs[1:].max(), -14)
    against = np.exp(behind).sum() - np.exp(behind) + np.exp(-14)
    advice = behind - np.log(against / max(actions - 1, 1)) + outputs[0]
    advice /= np.sqrt(1 + (advice / 7.6) ** 2)
    bias, if_for, if_against = old["tally.own_means"][:, :actions]
    scores = bias + np.where(advice > 0, if_for, if_against) * advice
    scores += amounts @ old["tally.means"][lines, :actions]
    forecast: AnyArray = expit(old["scale.offset"] + old["scale.spread"] * scores)
    return forecast


def _values(old: Arrays, slots: AnyArray) -> Iterator[dict[int, float]]:
    """Each remembered case's values by column, in the order of purchase."""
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

    for slot in slots:
        rows, fractions, _ = _features(old, slot)
        yield {int(columns[r]): value(r, f) for r, f in zip(rows, fractions, strict=True)}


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
