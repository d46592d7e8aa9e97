"""Gives each live value the meaning that its column's schema says."""

import functools
import math
import numbers
import warnings
from collections import Counter
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from germane.arguments import is_unicode
from germane.errors import FileError, InputError, shown
from germane.problem import Problem
from germane.records import Record
from germane.schema import ColumnSchema, UnreadableError, settling
from germane.schema.numbers import POSTCODE_NAME
from germane.wording import counted

LONGEST_TEXT = 65_536


class Values:
    """Reads one problem's values, by its schema or else by what earlier cases have settled.

    What is settled is a fold over the decisions, like the model, so replicas agree on it.

    Attributes:
        settled: The schema so far of each column that the problem has none for.
        unsettled: Sources and known columns of which a decision may still settle something.
        guarded: Sources and columns whose numbers cannot go to the model as they are.
    """

    def __init__(self, problem: Problem) -> None:
        self._known = problem.known
        self._declared = problem.schema
        without_levels = [c for c in problem.columns if not (c.source and c.source.levels)]
        free = [column for column in without_levels if column.name not in self._declared]
        self._free = {column.name for column in free}
        self._spellings = {
            name: {text for text in schema.spellings if not schema.empty or schema.read(name, text)}
            for name, schema in self._declared.items()
            if schema.kind == "category"
        }
        self._strays: Counter[str] = Counter()
        self.settled: dict[str, ColumnSchema] = {}
        self.unsettled = {column.source.name if column.source else column.name for column in free}
        self.guarded = {each.name for each in problem.sources if each.columns or each.levels}
        self.guarded.update(filter(POSTCODE_NAME.search, self._free))
        for name, schema in self._declared.items():
            if schema.kind != "number" or schema.placeholders:
                self.guarded.add(name)

    def read(self, name: str, given: Any, learned: dict[str, ColumnSchema] | None = None) -> Any:
        """A value of the column `name` as a plain number, text, boolean or None.

        `learned` is given when the value is being recorded, and takes what its form has shown.
        """
        if type(given) is str:
            if given in self._spellings.get(name, ()):
                return given
            if self.settled.get(name) is settling.WORDS and _is_word(given):
                return given
        value = _plain(name, given)
        try:
            if schema := self._declared.get(name):
                return schema.read(name, value)
            if value is None or name not in self._free:
                return str(value) if isinstance(value, date | time | timedelta) else value
            if isinstance(value, int | float) and name not in self.guarded:
                return value
            return self._read_undeclared(name, value, learned)
        except FileError as error:  # whose advice is for a file
            doubt = str(error).rpartition("; give")[0]
            raise InputError(f"{doubt}; say which in the problem's schema") from None

    def schema(self) -> dict[str, ColumnSchema]:
        return {**self._declared, **self.settled}

    def settle(self, record: Record) -> None:
        """Take in what a decided case has shown. Safe to repeat."""
        for name, schema in record.learned:
            self._refine(name, schema)
        unsettled = self.unsettled
        if unsettled.isdisjoint(record.bought) and unsettled.isdisjoint(self._known):
            return
        names = self._known[: len(record.known)] + record.bought
        for name, value in zip(names, record.known + record.values, strict=True):
            if name not in unsettled:
                continue
            if type(value) is dict:
                for part, entry in value.items():
                    self._settle_kind(f"{name}.{part}", entry)
            elif not (type(value) is str and name in self.settled and _is_word(value)):
                self._settle_kind(name, value)

    def resume(self, settled: Mapping[str, ColumnSchema]) -> None:
        """Carry on from what was settled before a change, or when the agent was saved."""
        for name, schema in settled.items():
            self.settled.pop(name, None)
            self._refine(name, schema)

    def _read_undeclared(
        self, name: str, value: Any, learned: dict[str, ColumnSchema] | None
    ) -> Any:
        so_far = self.settled.get(name)
        schema = settling.shown_by(name, value, so_far)
        is_open = settling.is_open(so_far)
        if schema is settling.WORDS and is_open:
            return value if value.strip() else None
        try:
            meaning = ((schema is settling.WORDS and so_far) or schema).read(name, value)
        except UnreadableError:
            if not isinstance(value, str):
                raise
            if learned is not None and so_far and not is_open:
                self._count_stray(name, so_far)
            return value
        if learned is not None and settling.merged(so_far, schema) is not so_far:
            learned[name] = schema
        return meaning

    def _count_stray(self, name: str, schema: ColumnSchema) -> None:
        self._strays[name] += 1
        if math.log10(count := self._strays[name]).is_integer():
            warnings.warn(
                f"{shown(name)} has had {counted(count, 'value')} that cannot be a {schema.kind} "
                "like the others, each kept as a category. The log shows which; a schema for "
                "the column would refuse them, or make them empty",
                stacklevel=1,
            )

    def _settle_kind(self, name: str, recorded: Any) -> None:
        if recorded is None or not settling.is_open(self.settled.get(name)):
            return
        if isinstance(recorded, str):
            # Release 0.1.0 recorded any text as a category, and its models learned it so.
            is_word = _is_word(recorded) or not recorded.strip()
            self._refine(name, settling.WORDS if is_word else settling.CODES)
        else:
            self._refine(name, settling.TRUTHS if type(recorded) is bool else settling.NUMBERS)

    def _refine(self, name: str, shown: ColumnSchema) -> None:
        if name not in self._free:
            return
        schema = settling.merged(self.settled.get(name), shown)
        if schema is settling.CODES:
            self.guarded.add(name)
        elif schema is not settling.WORDS:
            self.guarded.discard(name)
        self.settled[name] = schema
        if schema is not settling.WORDS:
            self.unsettled.discard(name)


@functools.lru_cache(maxsize=4096)
def _is_word(text: str) -> bool:
    """Whether a text can be nothing but a category, which spares the usual one all other checks."""
    is_valid = len(text) <= LONGEST_TEXT and is_unicode(text) and bool(text.strip())
    return is_valid and settling.shown_by("", text, None) is settling.WORDS


def _plain(name: str, value: Any) -> Any:
    """`value` as a finite number, text, a boolean, a moment or None, of Python's own types."""
    if type(value) is float and value - value == 0:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]")  # nanoseconds would come out as an int
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        if len(value) > LONGEST_TEXT or not is_unicode(value):
            limit = f"Unicode text of at most {LONGEST_TEXT:,} characters"
            raise InputError(f"{name!r} must be {limit}, not {shown(value)}")
        return str.__str__(value)
    kind = type(value).__name__  # pandas' types, without importing pandas
    if value is None or kind in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time | timedelta):
        return value
    if isinstance(value, UUID) or kind in ("Interval", "Period"):
        return str(value)
    if not isinstance(value, float | int | numbers.Real | Decimal):
        kinds = "a number, text, boolean, date, time or None"
        raise InputError(f"{name!r} must be {kinds}, not {shown(value)}")
    try:
        number = float(value)
    except (OverflowError, ValueError):  # the second is a signalling NaN
        number = math.inf
    if math.isinf(number):
        raise InputError(f"{name!r} must be finite, not {number}")
    return None if math.isnan(number) else value if isinstance(value, int) else number
