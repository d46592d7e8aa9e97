"""Two ways in which an outcome can leak into the policy that is scored on it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from germane.agent import Agent
from germane.agent.casework import NUMBERED
from germane.agent.lessons import IMPORTED
from germane.agent.logged import Logged
from germane.agent.relearning import holds_every_fact
from germane.errors import InputError
from germane.evaluation.estimators import effective_cases
from germane.kernels.state import AnyArray
from germane.records import Record
from germane.wording import counted

IMBALANCE = 4.5  # standard errors; chance passes it in one test of 150,000
MOST_ACTIONS_CHECKED = 5
FAVOURITES = (0, 1, 3, 10)  # rows are compared on this many of the agent's most bought sources

Basket: TypeAlias = tuple[str, ...]


def after_the_action(logged: Logged) -> list[str]:
    """Columns that the action must have changed, such as other outcomes.

    Weighted by its probabilities, each action's cases look like all cases in whatever came first.
    """
    if logged.is_own:
        return []
    actions, chances = logged.facts["action"], logged.facts["probability"].to_numpy()
    tilts = []
    for action in actions.value_counts().sort("count", "action")["action"][-MOST_ACTIONS_CHECKED:]:
        weights = (actions == action).to_numpy() / chances
        covers_all = abs(weights.mean() - 1) < min(3 * weights.std() / len(weights) ** 0.5, 0.05)
        if covers_all and effective_cases(weights) > max(200, len(weights) / 100):
            tilts.append(weights - 1)

    def is_late(column: pl.Series) -> bool:
        return any(_imbalanced(signal, tilt) for signal in _signals(column) for tilt in tilts)

    return [name for name, column in logged.values.items() if tilts and is_late(column)]


def _imbalanced(signal: AnyArray, tilt: AnyArray) -> bool:
    """Against the larger of two variances, since either is too small for some rare values."""
    variance = max(signal**2 @ tilt**2, signal @ signal * np.mean(tilt**2))
    return bool(abs(signal @ tilt) > IMBALANCE * np.sqrt(variance))


def _signals(column: pl.Series) -> Iterator[AnyArray]:
    summaries = [column.is_null()] if column.has_nulls() else []
    if column.dtype == pl.String:
        common = column.alias("level").value_counts().sort("count", "level")["level"][-5:]
        summaries += [column.eq_missing(level) for level in common]
    elif column.count():
        summaries.append(column.cast(pl.Float64).rank().fill_null(strategy="mean"))
    for summary in summaries:
        values = summary.cast(pl.Float64).to_numpy()
        yield values - values.mean()


def refuse_if_trained_on(agent: Agent, logged: Logged) -> None:
    engine, records, _ = agent.snapshot()
    if not holds_every_fact(records, engine.model.clock):
        raise InputError(
            "this agent kept no log of its training, so nothing shows that these are new cases to "
            "it: replay with keep_log=True"
        )
    taught = [record for record in records if record.reward is not None]
    if shared := _shared_by_id(taught, logged) or _shared_by_content(agent, taught, logged):
        raise InputError(
            f"this agent was trained on at least {counted(shared, 'row')} of this log, and would "
            "score better on them than on new cases: use later cases, or the policy 'learn'"
        )


def _shared_by_id(taught: list[Record], logged: Logged) -> int:
    if not logged.is_own:
        prefix = IMPORTED.format(logged.digest, "")
        return sum(record.id.startswith(prefix) for record in taught)
    outcomes = {record.id: (str(record.action), record.reward) for record in taught}
    same = {
        id: outcomes[id] == (str(action), reward)
        for id, action, reward in logged.facts.select("id", "action", "reward").rows()
        if id in outcomes and reward is not None
    }
    named = sum(alike for id, alike in same.items() if not id.startswith(NUMBERED))
    return named or (len(same) if all(same.values()) else 0)  # every agent numbers cases alike


def _shared_by_content(agent: Agent, taught: list[Record], logged: Logged) -> int:
    """Rows, unique in the log, that the agent has seen more often than chance would have it.

    Fresh cases repeat the log's unique rows about as often as the log repeats itself: the
    expected count is twice its number of pairs, for each of its own size (Good, 1953).
    """
    outcomes = zip(logged.column("action"), logged.column("reward"), strict=True)
    rows = zip(logged.cases(agent.problem), outcomes, strict=True)
    times = Counter(name for record in taught for name in record.bought)
    favourites = [name for name, _ in times.most_common(FAVOURITES[-1])]
    baskets = {tuple(favourites[:size]) for size in FAVOURITES}
    baskets |= {basket for basket, _ in Counter(r.bought for r in taught).most_common(2)}
    old = _marks(
        baskets,
        ((r.known, dict(zip(r.bought, r.values, strict=True)), r.action, r.reward) for r in taught),
    )
    new = _marks(baskets, ((tuple(known.values()), values, *x) for (known, values), x in rows))
    for basket, count in new.items():
        repeats = sum(count[mark] == 1 for mark in old[basket])
        pairs = sum(times == 2 for times in count.values())
        by_chance = 2 * (pairs + 2 * pairs**0.5 + 1) * old[basket].total() / max(count.total(), 1)
        if repeats > by_chance + 4 * by_chance**0.5 + 3:
            return repeats
    return 0


def _marks(baskets: set[Basket], cases: Iterable[tuple[Any, ...]]) -> dict[Basket, Counter[int]]:
    """For each basket, a hash of every case that holds all its sources."""
    marks: dict[Basket, Counter[int]] = {basket: Counter() for basket in sorted(baskets)}
    for known, values, action, reward in cases:
        for basket, count in marks.items():
            if values.keys() >= {*basket}:
                parts = [(*x.values(),) if type(x) is dict else x for x in map(values.get, basket)]
                count[hash((known, *parts, str(action), reward))] += 1
    return marks
