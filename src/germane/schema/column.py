"""One column's schema, and the way from any one of its values to what a learner is given."""

import contextlib
import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date, time, timedelta
from functools import cached_property
from typing import Any

from germane.arguments import checked_list
from germane.errors import FileError, InputError, shown, unknown_name
from germane.schema.dates import as_number, moment_in, orders_of
from germane.schema.numbers import amount_in, is_symbol, singular
from germane.schema.spellings import (
    TRUE_OR_FALSE,
    TRUTH,
    are_answers,
    is_missing,
    key_of,
    says_nothing,
    tidy,
)
from germane.wording import listed

LIVE_KINDS = ("number", "boolean", "date", "category")
KINDS = (*LIVE_KINDS, "label", "id", "empty")
# Days up to the year 9999, and hours. A Unix time is neither.
_BOUNDS = {"": (-693_593, 2_958_466), "hours": (0, 24)}
# A date from 1954 to 2091 that lost its format in a spreadsheet.
_SERIAL = re.compile(r"[2-6]\d{4}(\.\d+)?")


class UnreadableError(InputError):
    """A value is not of its column's kind."""


@dataclass(frozen=True)
class ColumnSchema:
    """How to read a column's values. It is plain data, so it is saved with an agent.

    Attributes:
        kind: "number", "boolean", "date" or "category". A table may also have a "label", an "id"
            and an "empty" column.
        decimal: The decimal mark that decides 1,234 and 1.234. Without one, both are refused.
        unit: What numbers may be written with, such as "$" or "kg"; "hours" for times of day.
        dates: "day-first" or "month-first". Without it, a date that could be either is refused.
        spellings: Each category's usual spelling, which its other spellings become.
        verbatim: Whether text such as "NA" is a category like any other, and not empty.
        empty: Further texts and numbers that stand for empty.
        strays: Checksums of the texts that did not fit in the table, which stay empty. The texts
            themselves may be some case's own, and a schema is never erased.

    Example:
        >>> ColumnSchema("number", decimal=",", unit="€").read("fee", "1.200,50 €")
        1200.5
    """

    kind: str
    decimal: str | None = None
    unit: str = ""
    dates: str | None = None
    spellings: tuple[str, ...] = ()
    verbatim: bool = False
    empty: tuple[str, ...] = ()
    strays: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(unknown_name("kind", self.kind, KINDS))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal is '.' or ',', not {shown(self.decimal)}")
        if self.dates not in (None, "day-first", "month-first"):
            raise InputError(f"dates is 'day-first' or 'month-first', not {shown(self.dates)}")
        if not isinstance(self.unit, str) or (self.kind == "date" and self.unit not in _BOUNDS):
            raise InputError(f"{shown(self.unit)} is no unit for a {self.kind}")
        for name in ("spellings", "empty"):
            vars(self)[name] = tuple(map(str, checked_list(name, getattr(self, name))))
        vars(self)["strays"] = checked_list("strays", self.strays)

    @classmethod
    def of(cls, given: "ColumnSchema | Mapping[str, Any] | str") -> "ColumnSchema":
        """A schema from its kind alone, or from a mapping of its fields."""
        if isinstance(given, ColumnSchema):
            return given
        named: Mapping[str, Any] = given if isinstance(given, Mapping) else {"kind": given}
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in named if name not in names]:
            raise InputError(unknown_name("field", unknown[0], names))
        return cls(**{"kind": "", **named})

    def to_dict(self) -> dict[str, Any]:
        """The fields that are set, which `of` reads back."""
        return {field.name: x for field in fields(self) if (x := getattr(self, field.name))}

    def read(self, name: str, value: Any) -> Any:
        """A text, number, truth value, date or time of the column `name`, as its kind, or None.

        What comes back reads as itself. Raises `UnreadableError` for a value of another kind, and
        `FileError` for text that may be read in two ways.
        """
        if value is None or (self.empty and isinstance(value, str) and tidy(value) in self.empty):
            return None
        meaning = self._meaning(name, value)
        return None if meaning in self.placeholders else meaning

    @cached_property
    def placeholders(self) -> frozenset[Any]:
        """Those of `empty` that would otherwise be values, such as -999."""
        meanings = set()
        for text in self.empty:
            with contextlib.suppress(InputError):
                meanings.add(self._meaning("", text))
        return frozenset(meanings - {None})

    def _meaning(self, name: str, value: Any) -> Any:
        if self.kind not in ("number", "date", "boolean"):
            return self._category(name, value)
        meaning: Any
        if self.kind == "boolean":
            meaning = TRUTH.get(key_of(_as_text(value)))
        else:
            meaning = self._number(name, value) if self.kind == "number" else self._day(name, value)
        if meaning is not None and math.isfinite(meaning):
            return meaning
        if isinstance(value, str) and (says_nothing(value) or checksum(value) in self.strays):
            return None
        form = f" in {self.unit}" if self.unit else f", {self.dates}" if self.dates else ""
        raise UnreadableError(f"{shown(name)} must be a {self.kind}{form}, not {shown(value)}")

    def _number(self, name: str, value: Any) -> float | None:
        if not isinstance(value, str):
            is_duration = isinstance(value, timedelta)
            return as_number(value) if is_duration else None if _is_moment(value) else value
        text = tidy(value)
        amount = amount_in(text)
        if amount is None and self.unit:
            amount = amount_in(text.removesuffix(self.unit))  # as in 12m
        if amount is None:
            return TRUTH[text.casefold()] if text.casefold() in TRUE_OR_FALSE else None
        is_other = amount.unit and amount.unit != singular(self.unit)
        if is_other and (self.unit or not is_symbol(amount.unit)):
            return None
        mark = amount.mark or self.decimal
        if mark is None and amount.point != amount.comma:
            raise FileError(
                f"{shown(text)} in column {shown(name)} may have a decimal mark or a thousands "
                "separator; give --decimal . or --decimal ,"
            )
        return amount.comma if mark == "," else amount.point

    def _day(self, name: str, value: Any) -> float | None:
        low, high = _BOUNDS[self.unit]
        if isinstance(value, str) and _SERIAL.fullmatch(value):
            value = float(value)
        if isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high:
            return value
        if not _is_moment(value):
            text = _as_text(value)
            orders = [self.dates] if self.dates else orders_of(text)
            if len(orders) > 1:
                raise FileError(
                    f"{shown(text)} in column {shown(name)} may have the day or the month first; "
                    "give --dates day-first or --dates month-first"
                )
            value = moment_in(text, *orders)
        fits = value is not None and isinstance(value, time) == bool(self.unit)
        return as_number(value) if fits else None

    def _category(self, name: str, value: Any) -> str | None:
        text = _as_text(value)
        if text in self._usual:
            return text
        if not text or (is_missing(text) and not self.verbatim):
            return None
        key = key_of(text)
        # A number has lost the zeros of "02134" or "1.50", and so has a file that was saved again.
        number = float(key) if key.isdecimal() else value if isinstance(value, float) else None
        usual = self._usual_by_meaning
        found = usual.get(key) or usual.get(f"\n{TRUTH.get(key)}") or usual.get(number)
        if not found and self._are_words and not isinstance(value, str):
            such = listed(self.spellings)
            raise UnreadableError(f"{shown(name)} must be a category such as {such}, not {text}")
        return found or text

    @cached_property
    def _are_words(self) -> bool:
        """Whether a number could only be a code for a category, or what it was binned from."""
        return bool(self.spellings) and float not in map(type, self._usual_by_meaning)

    @cached_property
    def _usual(self) -> frozenset[str]:
        return frozenset(self.spellings)

    @cached_property
    def _usual_by_meaning(self) -> dict[Any, str]:
        usual: dict[Any, str] = {}
        is_truth = are_answers(self.spellings)
        for text in reversed(self.spellings):  # so that the first, and commonest, prevails
            usual[key_of(text)] = text
            if is_truth:
                usual[f"\n{TRUTH[key_of(text)]}"] = text  # No key holds a line break.
            with contextlib.suppress(ValueError):
                usual[float(text)] = text
        return usual


def checksum(text: str) -> int:
    return zlib.crc32(tidy(text).encode())


def _is_moment(value: object) -> bool:
    return isinstance(value, date | time)


def _as_text(value: object) -> str:
    return repr(value).removesuffix(".0") if type(value) is float else tidy(str(value))
