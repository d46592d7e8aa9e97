"""The cases that `worth` reads, with each column's values sorted into cells."""

import copy
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from germane.kernels.state import AnyArray
from germane.problem import Problem
from germane.records import Record

KNOWN = -1  # the source of a column that arrives free
MOST_CASES = 30_000  # in the even sample; as many again for rare sources, and for rare actions
MOST_VALUES = 4_000_000
LEAST_PER_SOURCE = 400
RARE_ACTION = 0.1
NUMBER_CELLS = 256
FEW_NUMBERS = 12  # up to this many distinct numbers may be codes for categories
MOST_LEVELS = 100
FIXED_SHARE = 0.1  # of the cases with an outcome, that stand for an action with a fixed payoff


@dataclass(eq=False)
class Column:
    """One column's values as cells: numbers in order, then categories."""

    source: int
    rows: AnyArray  # the cases that have it
    cells: AnyArray
    number_cells: int
    shapes: AnyArray  # [cell, shape]: the centred functions that an effect is built from
    cases: int

    def spread(self, by_cell: AnyArray) -> AnyArray:
        """A function of the cell, for every case: zero where the column was not bought."""
        spread = np.zeros((self.cases, *by_cell.shape[1:]))
        spread[self.rows] = by_cell[self.cells]
        return spread


class Sample:
    """Up to some tens of thousands of decided cases, in random order.

    A long log is thinned by what was bought and done, never by the reward, so the relation between
    values and rewards is unchanged. Rare purchases and rare actions are thinned least.
    """

    def __init__(self, problem: Problem, records: Sequence[Record]) -> None:
        self.problem = problem
        index = problem.source_index
        baskets = Counter(record.bought for record in records)
        self.times_bought = np.zeros(len(index), np.int64)
        for basket, count in baskets.items():
            self.times_bought[[index[name] for name in basket]] += count

        values_per_case = self.times_bought.sum() / len(records) + len(problem.known) + 1
        most = min(MOST_CASES, MOST_VALUES / values_per_case)
        even = most / len(records)
        quota = max(LEAST_PER_SOURCE, most / max(len(index), 1))
        self._rates = np.maximum(even, quota / np.maximum(self.times_bought, 1))
        rate_of = {b: self._rates[[index[n] for n in b]].max(initial=even) for b in baskets}
        rates = np.array([rate_of[record.bought] for record in records])
        rare = np.array([(record.probability or 1) < RARE_ACTION for record in records])
        rates[rare] = np.maximum(rates[rare], most / max(rare.sum(), 1))

        lots = np.random.default_rng(0).random(len(records))
        kept = np.flatnonzero(lots < rates)
        kept = kept[np.argsort(lots[kept])]
        self._lots = lots[kept]
        self._records = chosen = [records[place] for place in kept.tolist()]
        self.cases = len(chosen)
        self.actions = np.array([problem.action_index[r.action] for r in chosen])  # type: ignore[index]
        self.rewards = np.array([record.reward for record in chosen], np.float64)  # NaN if unseen
        self.stakes = np.array([problem.stake_in(record.known) for record in chosen])
        self._use_other_actions()
        if problem.payoffs and problem.stake:  # a stake changes the gain, but not the best action
            per_unit = self.rewards / np.where(self.stakes > 0, self.stakes, np.nan)
            self.rewards = np.clip(per_unit, problem.payoffs.least, problem.payoffs.most)
        if problem.silence is not None:
            # Until the deadline only rewards that beat it have come, and those are no fair sample.
            now = time.time()
            self.rewards[[(record.deadline or 0) > now for record in chosen]] = np.nan
        self._read_purchases()

    @property
    def reward_range(self) -> tuple[float, float]:
        """Of `rewards`, which are per unit of stake. With no bounds, those seen, and (0, 1)."""
        if (payoffs := self.problem.payoffs) and self.problem.stake:
            return payoffs.least, payoffs.most
        seen = self.rewards[~np.isnan(self.rewards)]
        return self.problem.reward_range or (seen.min(initial=0.0), seen.max(initial=1.0))

    def without(self, sources: set[int]) -> "Sample":
        """The same cases, with the values of `sources` out of sight."""
        rest = copy.copy(self)
        rest.columns = [column for column in self.columns if column.source not in sources]
        return rest

    def typical(self, source: int, most: int) -> AnyArray:
        """An even sample of the cases for which `source` was bought."""
        rows = self.bought_for[source]
        typical: AnyArray = rows[self._lots[rows] < self._rates[source]][:most]
        return typical

    def turns(self, source: int, rows: AnyArray) -> AnyArray:
        """When each case bought `source`: 0 for known, 1 for first, infinity for never."""
        if source == KNOWN:
            return np.zeros(len(rows))
        turns = np.full(self.cases, np.inf)
        turns[self.bought_for[source]] = self._turns[source]
        early: AnyArray = turns[rows]
        return early

    @cached_property
    def barred(self) -> AnyArray:
        """[case, action]: true where the action was not allowed."""
        index = self.problem.action_index
        barred = np.zeros((self.cases, len(index)), np.bool_)
        for row, record in enumerate(self._records):
            if record.allowed is not None:
                barred[row] = True
                barred[row, [index[action] for action in record.allowed]] = False
        return barred

    def _use_other_actions(self) -> None:
        """Let a case that shows several actions' rewards stand for one of them, drawn by lot.

        An agent that hears them all need not explore, so its own actions would cover too little.
        """
        problem = self.problem
        fixed = list(problem.payoffs.fixed) if problem.payoffs else []
        varying = [action for action in problem.actions if action not in fixed]
        lots = np.random.default_rng(1).random((self.cases, 2)).tolist()
        for row, (record, (kind, which)) in enumerate(zip(self._records, lots, strict=True)):
            if kind > 0.5 and record.action not in fixed:
                continue
            if record.outcome is not None:
                among = fixed if fixed and kind < FIXED_SHARE else varying
                action = among[int(which * len(among))]
                reward = problem.payoff(action, record.outcome, record.known)
            elif record.rewards:
                action, reward = record.rewards[int(which * len(record.rewards))]
            else:
                continue
            self.actions[row] = problem.action_index[action]
            self.rewards[row] = reward

    def _read_purchases(self) -> None:
        problem, records = self.problem, self._records
        counts = np.array([len(record.bought) for record in records])
        names = chain.from_iterable(record.bought for record in records)
        sources = np.fromiter(map(problem.source_index.__getitem__, names), np.int32)
        values = np.fromiter(chain.from_iterable(record.values for record in records), object)
        rows = np.repeat(np.arange(self.cases), counts)
        turns = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows] + 1
        ends = np.cumsum(np.bincount(sources, minlength=len(problem.sources)))
        purchases = np.split(np.argsort(sources, kind="stable"), ends)[:-1]
        self.bought_for = [rows[places] for places in purchases]
        self._turns = [turns[places] for places in purchases]

        self.columns: list[Column] = []
        for place in range(len(problem.known)):
            known = [record.known[place] if record.known else None for record in records]
            self._add(KNOWN, np.arange(self.cases), known, ordered=True)
        for number, (source, places) in enumerate(zip(problem.sources, purchases, strict=True)):
            bought = values[places].tolist()
            parts = [[value[part] for value in bought] for part in source.columns or ()]
            for part in (parts or [bought]) if bought else ():
                self._add(number, rows[places], part, ordered=not source.levels)

    def _add(self, source: int, rows: AnyArray, values: list[Any], ordered: bool) -> None:
        self.columns.append(Column(source, rows, *_cells(values, ordered), self.cases))


def _cells(values: list[Any], ordered: bool) -> tuple[AnyArray, int, AnyArray]:
    """Each value's cell, the count of cells that hold numbers, and the column's shapes."""
    numbers = np.full(len(values), np.nan)
    if ordered and any(issubclass(kind, str) for kind in set(map(type, values))):
        numbers[:] = [None if isinstance(value, str) else value for value in values]
    elif ordered:
        numbers[:] = values
    is_number = ~np.isnan(numbers)
    cells = np.zeros(len(values), np.int64)
    cells[is_number], curves = _number_cells(numbers[is_number])

    others = [values[place] for place in np.flatnonzero(~is_number)]
    common = Counter(others).most_common(MOST_LEVELS)
    levels = {level: place for place, (level, _) in enumerate(common)}
    cells[~is_number] = [len(curves) + levels.get(value, len(levels)) for value in others]

    count = cells.max() + 1
    own_shape = np.eye(count)[:, 0 if 2 < len(curves) <= FEW_NUMBERS else len(curves) :]
    shapes = np.hstack([np.pad(curves, ((0, count - len(curves)), (0, 0))), own_shape])
    shapes -= np.bincount(cells) @ shapes / len(cells)
    return cells, len(curves), shapes[:, np.ptp(shapes, axis=0) > 0]


def _number_cells(numbers: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Cells of about equal share, and smooth curves over them, the wavier the smaller."""
    if not len(numbers):
        return np.empty(0, np.int64), np.empty((0, 0))
    ordered = np.sort(numbers)
    starts = np.unique(ordered)
    if len(starts) > NUMBER_CELLS:
        starts = np.unique(ordered[np.arange(NUMBER_CELLS) * len(ordered) // NUMBER_CELLS])
    cells = pl.Series(starts).search_sorted(pl.Series(numbers), side="right").to_numpy() - 1
    counts = np.bincount(cells)
    middles = np.cumsum(counts) - counts / 2
    ranks = middles / len(numbers)
    curves = [(ranks - 0.5) * np.sqrt(12)]
    if len(starts) > FEW_NUMBERS:
        low, median, high = np.quantile(ordered, [0.16, 0.5, 0.84], method="nearest")
        if high > low:  # the value itself, in units like standard deviations
            curves.append(np.clip((ordered[middles.astype(int)] - median) / (high - low), -2, 2))
        curves += [np.cos(waves * np.pi * ranks) / waves for waves in (2, 3, 4)]
    return cells, np.column_stack(curves)
