"""The log: records as a table, and that table to and from a CSV."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from germane.agent.engine import Engine
from germane.problem import Action, Problem
from germane.records import Record

VALUE_PREFIX = "value."  # keeps a source called "reward" apart from the reward
REWARD_PREFIX = "reward."  # of a column for an action whose reward was told though not taken
OWN_COLUMNS = {"id", "action", "probability", "reward", "spent", "explore", "bought", "allowed"}
SPARSE = 64  # rows to a value, beyond which a column takes less room as a chain of slices

# A spreadsheet runs a cell that starts with one of these, and shows one after a ' as text.
_FORMULA = r"(\s*[=+\-@]|[\t\r])"
# An export writes 51 as 51.0, so digits alone were text.
_EXPORTED_NUMBER = r"^-?\d+(\.\d+|(\.\d+)?e[+-]?\d+)$"


class _Cells(NamedTuple):
    """The values that one column has, and the rows that they are in."""

    rows: list[int]
    values: list[Any]

    def padded(self, height: int) -> list[Any]:
        return list(map(dict(zip(self.rows, self.values, strict=True)).get, range(height)))


def log_frame(problem: Problem, records: Sequence[Record]) -> pl.DataFrame:
    """One row per record. A null value is empty if `bought` lists its source, else not bought."""
    action = pl.Series(problem.actions[:1]).dtype
    schema: dict[str, Any] = {
        "id": pl.String,
        "action": action,
        "probability": pl.Float64,
        "reward": pl.Float64,
        "spent": pl.Float64,
        "wants_reward": pl.Boolean,
        "explore": pl.Boolean,
        "bought": pl.List(pl.String),
        "allowed": pl.List(action),
    }
    if problem.payoffs:
        schema["outcome"] = pl.Int64 if isinstance(problem.payoffs.outcomes[0], int) else pl.String
    if any(record.proposed is not None for record in records):
        schema["proposed"] = action
    if problem.silence is not None:
        schema["silent"] = pl.Boolean
    if any(record.forgotten for record in records):
        schema["forgotten"] = pl.Boolean
    columns = [_series(name, list(map(attrgetter(name), records)), t) for name, t in schema.items()]
    for told_for, told in _rewards_by_action(problem, records).items():
        columns.append(pl.Series(f"{REWARD_PREFIX}{told_for}", told, pl.Float64))
    nulls = functools.cache(lambda dtype: pl.repeat(None, len(records), dtype=dtype, eager=True))
    for name, cells in _values_by_column(problem, records).items():
        values = pl.Series(cells.values, dtype=_common_type(cells.values), strict=False)
        columns.append(_spread(values, cells.rows, nulls(values.dtype)).alias(VALUE_PREFIX + name))
    return pl.DataFrame(columns)


def relevance_frame(engine: Engine) -> pl.DataFrame:
    """One row for each action and source."""
    problem = engine.problem
    scores = engine.learner.relevance(engine.model, problem)
    names = pl.DataFrame({"source": list(problem.source_index)}, {"source": pl.String})
    pairs = pl.DataFrame({"action": problem.actions}).join(
        names, how="cross", maintain_order="left_right"
    )
    return pairs.with_columns(relevance=pl.Series(scores.ravel(), dtype=pl.Float64))


def mixed_columns(problem: Problem, records: Sequence[Record]) -> dict[str, pl.Series]:
    """The values of each column that has numbers among its text, which `log_frame` makes text."""
    return {
        name: pl.Series(name, cells.padded(len(records)), pl.Object)
        for name, cells in _values_by_column(problem, records).items()
        if len({isinstance(value, str) for value in cells.values if value is not None}) > 1
    }


def for_csv(log: pl.DataFrame) -> pl.DataFrame:
    """Lists as JSON, and no text that would run as a formula."""
    as_json = pl.struct(x=pl.element()).struct.json_encode().str.slice(len('{"x":')).str.head(-1)
    flat = log.with_columns(
        ("[" + pl.col(name).list.eval(as_json).list.join(",") + "]").alias(name)
        for name, kind in log.schema.items()
        if kind == pl.List
    )
    return flat.with_columns(pl.col(pl.String).str.replace(f"^{_FORMULA}", "'$1"))


def restored(cells: pl.DataFrame) -> pl.DataFrame | None:
    """The log that germane wrote as `cells`. None for any other table, or one saved again since."""
    if not OWN_COLUMNS.issubset(cells.columns):
        return None
    if cells["bought"].dtype == pl.List:
        return cells
    types = [_restored_column(cells[name]).dtype for name in ("spent", "explore")]
    if types != [pl.Float64, pl.Boolean]:
        return None
    return pl.DataFrame(list(map(_restored_column, cells)))


def _restored_column(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String and not cells.dtype.is_integer():
        return cells
    texts = cells.cast(pl.String)
    if cells.name in ("action", "proposed", "outcome"):
        whole = texts.cast(pl.Int64, strict=False)
        if whole.cast(pl.String).equals(texts):
            return whole
    elif cells.name != "id":
        if texts.str.contains(_EXPORTED_NUMBER).all():
            return texts.cast(pl.Float64)
        if texts.is_in(["true", "false"]).all():
            return texts == "true"
    return texts.str.replace(f"^'{_FORMULA}", "$1")


def _series(name: str, values: list[Any], dtype: Any) -> pl.Series:
    if not isinstance(dtype, pl.List):
        return pl.Series(name, values, dtype)
    # Polars builds lists slowly, and few of these differ.
    distinct: dict[Any, int] = {}
    places = [distinct.setdefault(value, len(distinct)) for value in values]
    lists = pl.Series(name, [None if x is None else list(x) for x in distinct], dtype)
    return lists.gather(pl.Series(places, dtype=pl.Int64))


def _rewards_by_action(problem: Problem, records: Sequence[Record]) -> dict[Action, list[Any]]:
    """For the cases that were told `rewards`, each action's, that of the action taken included."""
    columns: dict[Any, list[Any]] = defaultdict(lambda: [None] * len(records))
    for row, record in enumerate(records):
        if record.rewards:
            for action, reward in (*record.rewards, (record.action, record.reward)):
                columns[action][row] = reward
    return {action: columns[action] for action in problem.actions if action in columns}


def _values_by_column(problem: Problem, records: Sequence[Record]) -> dict[str, _Cells]:
    columns = {column.name: _Cells([], []) for column in problem.columns}
    for row, record in enumerate(records):
        for name, value in record.cells(problem.known):
            rows, values = columns[name]
            rows.append(row)
            values.append(value)
    return columns


def _spread(values: pl.Series, rows: list[int], nulls: pl.Series) -> pl.Series:
    """`values` at `rows` of a column of `nulls`.

    Arrow gives a null as much room as a value. So a column that is nearly all nulls is a chain of
    its values and of slices of `nulls`, whose memory every such column shares.
    """
    if len(rows) == len(nulls):
        return values
    if len(rows) * SPARSE > len(nulls):
        places = pl.repeat(None, len(nulls), dtype=pl.Int64, eager=True)
        return values.gather(places.scatter(rows, np.arange(len(rows))))
    links = []
    start = 0
    for place, row in enumerate(rows):
        links += [nulls.slice(start, row - start), values.slice(place, 1)]
        start = row + 1
    return pl.concat([*links, nulls.slice(start)], rechunk=False)


def _common_type(values: list[Any]) -> Any:
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, str) for kind in kinds):
        return pl.String
    return pl.Boolean if kinds == {bool} else pl.Float64
