"""A log read back: germane's own, or any table with an action and a reward per row."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from germane.agent.inputs import misspelt
from germane.agent.keeping import schema_of
from germane.agent.log import OWN_COLUMNS, REWARD_PREFIX, VALUE_PREFIX, restored
from germane.arguments import checked_number
from germane.errors import InputError, shown, unknown_name
from germane.kernels.state import AnyArray
from germane.problem import MOST_ACTIONS, Action, Problem
from germane.schema import ColumnSchema
from germane.schema.settling import CODES, WORDS, shown_by
from germane.tables import Reading, Table, TableSource, read_table
from germane.tables.payoffs import plain_name
from germane.tables.reading import find_name, folded, names_in
from germane.wording import counted, listed


@dataclass(frozen=True)
class Logged:
    """Decided cases, row by row.

    `facts` has `action`, `reward` and `probability`, the last two null where unknown. Germane's own
    log adds `id`, `spent`, `bought`, `allowed` and more; in any other, every value was bought.
    It has `outcome` if one was asked for and is there.
    """

    facts: pl.DataFrame
    values: dict[str, pl.Series]
    table: Table
    notes: list[str]

    def __len__(self) -> int:
        return self.facts.height

    @property
    def is_own(self) -> bool:
        return "bought" in self.facts.columns

    @cached_property
    def digest(self) -> str:
        """Names the rows of a log that has no ids of its own."""
        content = self.facts.select(n for n in ("action", "reward", "outcome") if n in self.facts)
        digest = hashlib.sha256(content.write_csv().encode())
        for column in self.values.values():
            if column.dtype != pl.Object:
                digest.update(column.to_frame().write_csv().encode())
        return digest.hexdigest()[:12]

    def take(self, rows: AnyArray) -> Self:
        values = {name: column.gather(rows) for name, column in self.values.items()}
        return replace(self, facts=self.facts[rows], values=values)

    def with_values(self, columns: Mapping[str, pl.Series]) -> Self:
        """The same cases, with `columns` in place of any that have their names."""
        return replace(self, values={n: columns.get(n, old) for n, old in self.values.items()})

    def column(self, name: str) -> list[Any]:
        """One of the facts, or None for each row if this log does not hold it."""
        return self.facts[name].to_list() if name in self.facts.columns else [None] * len(self)

    def rewards_by_action(self) -> Iterator[dict[str, float]]:
        """For each row of germane's own log, the rewards that were told for several actions."""
        names = [name for name in self.facts.columns if name.startswith(REWARD_PREFIX)]
        actions = [name.removeprefix(REWARD_PREFIX) for name in names]
        rows = self.facts[names].iter_rows() if names else [()] * len(self)
        for row in rows:
            yield {a: reward for a, reward in zip(actions, row, strict=True) if reward is not None}

    def source_of(self, column: str) -> str | None:
        """The source that had to be bought for a column's value, or None if it is always there."""
        parents = (column[:end] for end in range(len(column)) if column[end] == ".")
        return next((name for name in (column, *parents) if name in self.bought_shares), None)

    @cached_property
    def bought_shares(self) -> dict[str, float]:
        """In germane's own log, the share of cases for which each source was bought."""
        if not self.is_own:
            return {}
        counts = self.facts["bought"].explode().drop_nulls().value_counts()
        return {name: count / len(self) for name, count in counts.rows()}

    def cases(self, problem: Problem) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Each row's known values, and those of the sources on record, in order of purchase."""
        if missing := [name for name in problem.known if self._find(name) is None]:
            raise InputError(f"the log has no column for the known {listed(missing)}")
        known = {name: self._find(name) for name in problem.known}
        held: dict[str, Any] = {}
        for source in problem.sources:
            parts = {c: self._find(f"{source.name}.{c}", c) for c in source.columns or ()}
            if parts and None not in parts.values():
                held[source.name] = parts
            elif not parts and (place := self._find(source.name)) is not None:
                held[source.name] = place
        self._refuse_misspelt([name for name in problem.source_index if name not in held], problem)
        if problem.sources and not held and not known:
            sources = listed(list(problem.source_index))
            raise InputError(f"the log has no column for any of the sources {sources}")

        def pick(places: Any, row: Sequence[Any]) -> Any:
            return {name: row[place] for name, place in places.items()}

        frame = pl.DataFrame(self.values)
        rows = frame.iter_rows() if frame.width else [()] * len(self)
        for row, basket in zip(rows, self.column("bought"), strict=True):
            names = held if basket is None else [name for name in basket if name in held]
            yield (
                pick(known, row),
                {n: row[held[n]] if type(held[n]) is int else pick(held[n], row) for n in names},
            )

    def schema_for(self, problem: Problem) -> dict[str, ColumnSchema]:
        """The table's schema for the problem's columns. Tells of values that did not fit it."""
        if self.is_own:
            return {name: CODES for name, cells in self.values.items() if _are_codes(cells)}
        headings = {}
        names = list(self.values)
        for name, source in problem.columns:
            bare = name.removeprefix(f"{source.name}.") if source and source.columns else name
            if (place := self._find(name, bare)) is not None:
                headings[name] = names[place]
        for heading in filter(self.table.strays.__contains__, headings.values()):
            count, first = self.table.strays[heading]
            kind = self.table.schema[heading].kind
            misfit = f"{shown(heading)} has {counted(count, 'value')} that cannot be a {kind}"
            if count > self.table.frame[heading].count():
                raise InputError(f"{misfit}, such as {first}")
            warnings.warn(f"{misfit}, read as empty: {first}", stacklevel=3)
        return schema_of(self.table, headings)

    def _refuse_misspelt(self, absent: list[str], problem: Problem) -> None:
        """A source without a column counts as not bought, which a slip must not bring about."""
        if self.is_own or not absent:
            return
        used = {self._find(column.name) for column in problem.columns}
        spare = [name for place, name in enumerate(self.values) if place not in used]
        for name in absent:
            if near := misspelt(name, spare):
                raise InputError(
                    f"the log has no column for the source {shown(name)}, but has {shown(near)}: "
                    "rename that, or ignore it"
                )

    def _find(self, *names: str) -> int | None:
        """The place among `values` of the first of `names` that is there."""
        found = (self._places.get(name, self._places.get(folded(name))) for name in names)
        return next((place for place in found if place is not None), None)

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {name: place for place, name in enumerate(self.values)}
        return {folded(name): place for name, place in places.items()} | places


def read_log(
    source: TableSource,
    action: str = "action",
    reward: str = "reward",
    probability: str | float | None = None,
    ignore: Iterable[str] = (),
    reading: Reading | None = None,
    outcome: str | None = None,
) -> Logged:
    """`probability` is a column, or one number for all rows; by default, a column of that name.

    With `outcome`, either that column or the reward's may be absent, if it has its usual name.
    """
    if isinstance(source, Logged):
        return source
    ignore = names_in(ignore)
    unread = [prefix + name for name in ignore for prefix in ("", VALUE_PREFIX)]
    labels = dict.fromkeys(filter(None, (action, outcome)), "label")
    reading = replace((reading or Reading()).assuming(labels), unread=unread)
    table = read_table(source, reading, exact=restored)
    frame, notes = table.frame, list(table.notes)
    present = set(map(folded, frame.columns))
    if probability is None and "probability" in present:
        probability = "probability"
    if outcome == "outcome" and outcome not in present and folded(reward) in present:
        outcome = None
    roles = {"action": frame[table.column(action)]}
    if outcome is not None:
        roles["outcome"] = frame[table.column(outcome)]
    if outcome is not None and reward == "reward" and reward not in present:
        roles["reward"] = pl.repeat(None, frame.height, dtype=pl.Float64, eager=True).alias("")
    else:
        roles["reward"] = table.numbers(reward)
    roles["probability"] = _probabilities(table, probability)
    facts = pl.DataFrame(roles)
    rewards = facts["reward"]
    _refuse_rows("the reward must be finite, within 1e100", rewards, rewards.abs() > 1e100)

    if OWN_COLUMNS.issubset(frame.columns):
        notes = []
        own = [
            name for name in ("id", "spent", "wants_reward", "proposed", "silent") if name in frame
        ]
        told = [table.numbers(name) for name in frame.columns if name.startswith(REWARD_PREFIX)]
        facts = facts.with_columns(
            *told, *frame.select(own), *(_lists(table, facts["action"].dtype))
        )
        facts = facts.with_columns(pl.col("id").cast(pl.String), pl.col("spent").cast(pl.Float64))
        names = {
            c.removeprefix(VALUE_PREFIX): c for c in frame.columns if c.startswith(VALUE_PREFIX)
        }
    else:
        _refuse_rows("the action is empty", facts["action"], facts["action"].is_null())
        names = {c: c for c in frame.columns if c not in {role.name for role in roles.values()}}
    ignored = {find_name("column", name, {*names, *frame.columns}) for name in ignore}
    values = {name: frame[c] for name, c in names.items() if ignored.isdisjoint((name, c))}
    usable = facts["action"].is_not_null()
    if "bought" in facts and "forgotten" in frame:
        usable &= ~frame["forgotten"].cast(pl.String).str.to_lowercase().is_in(["true", "yes", "1"])
    decided = usable.fill_null(False).arg_true().to_numpy()
    if not len(decided):
        raise InputError("the log has no decided cases")
    if (count := facts["action"].drop_nulls().n_unique()) > MOST_ACTIONS:
        raise InputError(f"{count:,} actions in {action!r} is over the limit of {MOST_ACTIONS:,}")
    logged = Logged(facts, values, table, notes)
    return logged if len(decided) == len(facts) else logged.take(decided)


def action_named(name: object, actions: Sequence[Action]) -> Action:
    """The one of `actions` that a table or a command line means, in text or as a number."""
    by_text = {str(action): action for action in actions}
    try:
        return by_text[find_name("action", str(name), by_text)]
    except InputError:
        alike = [action for action in actions if plain_name(action) == plain_name(name)]
        if len(alike) != 1:
            raise InputError(unknown_name("action", name, by_text)) from None
        return alike[0]


def _are_codes(values: pl.Series) -> bool:
    """Whether an agent held as text what a live call would take for numbers or dates."""
    if values.dtype != pl.String or not values.count():
        return False
    return all(shown_by("", text, None) is not WORDS for text in values.unique().drop_nulls())


def _probabilities(table: Table, given: str | float | None) -> pl.Series:
    rows = table.frame.height
    if isinstance(given, str):
        column = table.numbers(given)
    else:
        given = None if given is None else checked_number("the probability", given)
        column = pl.repeat(given, rows, dtype=pl.Float64, eager=True).alias("")
    outside = ~column.is_between(1e-30, 1)
    _refuse_rows("the probability must be above 0 (1e-30) and at most 1", column, outside)
    return column


def _lists(table: Table, action_type: pl.DataType) -> Iterator[pl.Series]:
    """Parquet holds lists as they are, and CSV as JSON."""
    for name, item in (("bought", pl.String()), ("allowed", action_type)):
        column = table.origin.lists.get(name)
        if column is None:
            texts = table.frame[name].cast(pl.String)
            distinct, places = np.unique(texts.fill_null("null").to_numpy(), return_inverse=True)
            try:
                column = pl.Series(name, list(map(json.loads, distinct)), strict=False)[places]
                column = column if item == pl.Boolean else column.cast(pl.List(pl.String))
            except (ValueError, pl.exceptions.PolarsError):
                raise InputError(f"{name!r} must hold lists, as germane writes them") from None
        yield column.cast(pl.List(item), strict=False)


def _refuse_rows(rule: str, column: pl.Series, broken: pl.Series) -> None:
    if len(rows := broken.arg_true()):
        found = "" if column[rows[0]] is None else f", not {shown(column[rows[0]])}"
        raise InputError(f"row {rows[0] + 1}: {rule}{found}")
