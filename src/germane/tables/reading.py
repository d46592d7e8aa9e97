"""The options that settle what a file leaves open, and how its columns are named."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from germane.arguments import checked_list
from germane.errors import InputError, shown, unknown_name
from germane.schema import ColumnSchema
from germane.schema.spellings import folded as folded

KINDS = ("number", "category", "date", "id", "label")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a table. Whatever is left out is worked out from the file.

    Each field up to `encoding` is an option of the command line, under which messages name it.

    Attributes:
        kinds: A column's kind, by its name: "number", "date", "category" (text as written),
            "label" (a category with its spellings tidied) or "id" (no source).
        empty: Values that stand for empty, such as -999: a list for all columns, or a mapping of
            lists by column, in which the key None means all.
        header: The row that holds the column names, counted from 1, or 0 for none.
        sheet: The name of the sheet in a workbook.
        separator: The character between fields.
        decimal: The decimal mark, "." or ",".
        dates: "day-first" or "month-first", for dates such as 01/02/2024.
        encoding: The text encoding, such as "cp1252".
        unread: Columns to leave as written, if the table has them.
        schema: What an agent knows of its columns, which holds for those that the table has.
    """

    kinds: Mapping[str, str] = field(default_factory=dict)
    empty: Collection[Any] | Mapping[str | None, Any] = ()
    header: int | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    encoding: str | None = None
    unread: Collection[str] = ()
    schema: Mapping[str, ColumnSchema] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for kind in self.kinds.values():
            if kind not in KINDS:
                raise InputError(unknown_name("kind", kind, KINDS))
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise InputError(f"header is a row number, or 0 for none, not {shown(self.header)}")
        if self.separator is not None and len(self.separator.encode(errors="ignore")) != 1:
            raise InputError(f"separator is one ASCII character, not {shown(self.separator)}")
        if self.separator in ('"', "\n", "\r"):
            raise InputError(f"{shown(self.separator)} cannot be the separator")
        ColumnSchema("number", decimal=self.decimal, dates=self.dates)  # checks both
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise InputError(f"unknown encoding {shown(self.encoding)}") from None

    def assuming(self, kinds: Mapping[str, str]) -> Self:
        """The same, with the kinds that columns have by their role, unless the user set one."""
        defaults = {name: kind for name, kind in kinds.items() if name not in self.kinds}
        return replace(self, kinds={**defaults, **self.kinds})

    def kinds_among(self, columns: Collection[str]) -> dict[str, str]:
        """The kinds that are settled in advance, by the names that the table uses."""
        unread = set(map(folded, self.unread))
        chosen = {find_name("column", name, columns): kind for name, kind in self.kinds.items()}
        return {name: "id" for name in columns if unread and folded(name) in unread} | chosen

    def empty_among(self, columns: Collection[str]) -> dict[str, tuple[str, ...]]:
        """What stands for empty in each of `columns`, as text."""
        declared = self.empty if isinstance(self.empty, Mapping) else {None: self.empty}
        empty: dict[str, tuple[str, ...]] = dict.fromkeys(columns, ())
        for column, values in declared.items():
            is_bare = isinstance(values, str) or not isinstance(values, Iterable)
            texts = (str(values),) if is_bare else tuple(map(str, values))
            for name in columns if column is None else [find_name("column", column, columns)]:
                empty[name] += texts
        return empty


def names_in(names: Iterable[str]) -> list[str]:
    """Column names as a list. One may be given bare."""
    return [names] if isinstance(names, str) else list(checked_list("column names", names))


def headed(pattern: str, headings: Iterable[str]) -> list[str]:
    """Those of `headings` that match `pattern`, whatever their case and spacing."""
    return [heading for heading in headings if re.fullmatch(pattern, folded(heading))]


def find_name(kind: str, name: str, names: Collection[str]) -> str:
    """The one of `names` that `name` means, or an error that offers the nearest."""
    if name in names:
        return name
    matches = [known for known in names if folded(known) == folded(str(name))]
    if len(matches) > 1:
        raise InputError(f"{kind} {shown(name)} could be any of {shown(matches)}")
    if not matches:
        raise InputError(unknown_name(kind, name, names))
    return matches[0]
