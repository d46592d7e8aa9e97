"""A problem posed on a table, and the table's rows as arrays to play."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from germane.agent.inputs import Inputs, encoded
from germane.errors import InputError, shown
from germane.kernels.state import AnyArray
from germane.learners import Learner
from germane.problem import Column, Problem
from germane.replaying.outcomes import outcome_places
from germane.tables import Table


@dataclass(frozen=True)
class Block:
    """Rows ready to play. Action a earns `payoffs[outcomes[row], a]`, times any stake."""

    raw: pl.DataFrame  # the problem's columns, in its order
    values: Sequence[AnyArray]  # the same, encoded
    outcomes: AnyArray
    payoffs: AnyArray
    places: AnyArray  # each row's place in the table


@dataclass(frozen=True)
class Task:
    """A problem, and where its values and rewards are in a table."""

    problem: Problem
    columns: tuple[str, ...]  # the table's name for each of the problem's columns
    label: str | None
    reward_columns: tuple[str, ...]
    cases: int
    notes: list[str]
    extent: tuple[float, float]  # holds every reward in the table, even if the problem is unbounded
    scale: float  # the size to which figures are rounded

    def problem_for(self, learner: Learner) -> Problem:
        """The problem, with the table's own bounds if it has none and the learner needs them."""
        if self.problem.reward_range is None and learner.needs_bounds:
            return replace(self.problem, reward_range=self.extent)
        return self.problem

    def block(self, frame: pl.DataFrame, places: AnyArray) -> Block:
        if self.label is not None and frame[self.label].has_nulls():
            labelled = frame[self.label].is_not_null()
            frame, places = frame.filter(labelled), places[labelled.to_numpy()]
        raw = pl.DataFrame([frame[name] for name in self.columns])
        values = _encode(self.problem, raw, places)
        if self.label is None:
            payoffs = payoffs_in(frame, self.reward_columns, places)
            _check_range(payoffs, self.reward_columns, self.problem, places)
            return Block(raw, values, np.arange(frame.height), payoffs.copy(order="C"), places)
        if table := self.problem.payoffs:
            outcomes = outcome_places(table, frame[self.label])
            payoffs = np.array(list(table.by_action.values())).T.copy()
            return Block(raw, values, outcomes.to_numpy(), payoffs, places)
        low, high = self.problem.reward_limits
        index = self.problem.action_index
        outcomes = classes_in(frame[self.label]).replace_strict(index, return_dtype=pl.Int64)
        payoffs = np.where(np.eye(len(index)), high, low)
        return Block(raw, values, outcomes.to_numpy(), payoffs, places)


def classes_in(column: pl.Series) -> pl.Series:
    is_plain = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return column if is_plain else column.cast(pl.String)


def payoffs_in(frame: pl.DataFrame, columns: Sequence[str], places: AnyArray) -> AnyArray:
    payoffs = np.empty((frame.height, len(columns)), order="F")  # filled a column at a time
    for place, name in enumerate(columns):
        payoffs[:, place] = Table(frame, []).numbers(name).to_numpy()
        if len(bad := np.flatnonzero(~np.isfinite(payoffs[:, place]))):
            row, value = places[bad[0]] + 1, shown(frame[name][int(bad[0])])
            raise InputError(f"row {row}: the reward {name!r} must be a number, not {value}")
    return payoffs


def _check_range(
    payoffs: AnyArray, columns: Sequence[str], problem: Problem, places: AnyArray
) -> None:
    low, high = problem.reward_limits
    if len(outside := np.argwhere((payoffs < low) | (payoffs > high))):
        row, place = outside[0]
        raise InputError(
            f"row {places[row] + 1}: the reward {columns[place]!r} is {payoffs[row, place]}, "
            f"outside reward_range ({low:g}, {high:g})"
        )


def _encode(problem: Problem, raw: pl.DataFrame, places: AnyArray) -> list[AnyArray]:
    """The same numbers that `Agent` makes of the same values, column by column."""
    inputs = Inputs(problem)
    return [
        _encode_column(inputs, column, series, places).to_numpy()
        for column, series in zip(problem.columns, raw, strict=True)
    ]


def _encode_column(inputs: Inputs, column: Column, series: pl.Series, rows: AnyArray) -> pl.Series:
    source = column.source
    if series.dtype == pl.String or (source and source.levels):
        distinct = series.unique()
        if source and source.levels:
            codes = [inputs.level_code(source, value) for value in distinct]
        else:
            codes = list(map(encoded, distinct))
        places = series.replace_strict(distinct, np.arange(len(codes)), return_dtype=pl.Int64)
        return pl.Series(np.array(codes)[places.to_numpy()])
    numbers = series.cast(pl.Float64)
    if not math.isfinite(numbers.sum()):
        if len(infinite := numbers.is_infinite().arg_true()):
            row = infinite[0]
            raise InputError(
                f"row {rows[row] + 1}: {series.name!r} must be finite, not {numbers[row]}"
            )
        return numbers.fill_nan(None)  # a NaN's spare bits must not be read as a category
    return numbers
