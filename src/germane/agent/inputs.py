"""Checks what callers pass in, and encodes raw values for the kernels."""

import difflib
import numbers
import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias
from uuid import UUID

from germane.agent.values import Values
from germane.arguments import checked_list, checked_name
from germane.errors import InputError, shown, unknown_name
from germane.kernels.values import EMPTY, from_text, labelled
from germane.problem import Action, Problem, Source
from germane.records import Record
from germane.schema import ColumnSchema
from germane.schema.spellings import folded

CaseId: TypeAlias = str | int | UUID

_MISSPELT = 0.8  # how alike two names must be, from 0 to 1
NAMED_KEYS = 1 << 62  # keeps the keys of named cases apart from those of numbered ones


def checked_id(id: object) -> str:
    return checked_name("a case id", str(id) if isinstance(id, numbers.Integral | UUID) else id)


def key_of(id: str) -> int:
    return NAMED_KEYS | zlib.crc32(id.encode())


def are_plain_numbers(values: Sequence[Any]) -> bool:
    """Whether all are finite numbers, which need no encoding. One `sum` is the fastest test."""
    try:
        total = sum(values, 0.0)
    except (TypeError, ValueError, OverflowError):
        return False
    return isinstance(total, float) and total - total == 0


def misspelt(name: str, spare: Collection[str]) -> str | None:
    """The one of `spare` that looks like a slip for `name`, if any."""
    by_folded = {folded(other): other for other in spare}
    swapped = [other for other in by_folded if sorted(other) == sorted(folded(name))]
    for near in difflib.get_close_matches(folded(name), by_folded, cutoff=_MISSPELT) + swapped:
        if re.findall(r"\d+", near) == re.findall(r"\d+", name):  # x11 is not x1
            return by_folded[near]
    return None


def encoded(value: Any) -> float:
    """A checked value as the kernels hold it."""
    if value is None:
        return EMPTY
    return from_text(value) if isinstance(value, str) else float(value)


class Inputs:
    """Reads callers' arguments for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._levels = {
            source.name: {None: EMPTY} | {x: labelled(i) for i, x in enumerate(source.levels, 1)}
            for source in problem.sources
            if source.levels
        }
        self._bundles = {source.name for source in problem.sources if source.columns}
        self._all_simple = not self._levels and not self._bundles
        self.values = Values(problem)

    def take_known(self, record: Record, known: Mapping[str, Any]) -> None:
        """Give a new record its known values, in the problem's order. One left out is empty."""
        learned: dict[str, ColumnSchema] = {}
        names = _checked_keys("known column", self.problem.known, known)
        record.known = tuple([self.values.read(name, known.get(name), learned) for name in names])
        record.learned += tuple(learned.items())

    def take(self, record: Record, names: Sequence[str], given: Iterable[Any]) -> tuple[Any, ...]:
        """What the sources `names` returned, checked, for `record` to hold."""
        learned: dict[str, ColumnSchema] = {}
        guarded = self.values.guarded
        read = self.values.read if self._all_simple else self.value
        values = [
            x if type(x) is float and x - x == 0 and name not in guarded else read(name, x, learned)
            for name, x in zip(names, given, strict=True)
        ]
        record.learned += tuple(learned.items())
        return tuple(values)

    def allowed(self, allowed: Iterable[Action]) -> tuple[Action, ...]:
        chosen = {self.problem.action(name) for name in checked_list("allowed", allowed)}
        if not chosen:
            raise InputError("allowed is empty, so no action can be taken")
        return tuple(sorted(chosen, key=self.problem.action_index.__getitem__))

    def unavailable(self, names: Iterable[str]) -> tuple[str, ...]:
        listed = checked_list("unavailable", names)
        return tuple(sorted({self.problem.source(name).name for name in listed}))

    def value(self, name: str, given: Any, learned: dict[str, ColumnSchema] | None = None) -> Any:
        """What source `name` returned, checked."""
        if name not in self._bundles:
            return self._cell(name, name, given, learned)
        parts = {} if given is None else given
        names = _checked_keys(f"{name!r} column", self.problem.source(name).columns or (), parts)
        return {p: self._cell(name, f"{name}.{p}", parts.get(p), learned) for p in names}

    def need_no_encoding(self, names: Sequence[str], values: Sequence[Any]) -> bool:
        guarded = self.values.guarded
        return (not guarded or guarded.isdisjoint(names)) and are_plain_numbers(values)

    def encode(self, names: Sequence[str], values: Sequence[Any]) -> Sequence[float]:
        """Checked values of the sources `names`, one number for each of their columns."""
        if self._all_simple:
            return values if are_plain_numbers(values) else list(map(encoded, values))
        columns: list[float] = []
        for name, value in zip(names, values, strict=True):
            encode = self._levels[name].__getitem__ if name in self._levels else encoded
            columns += map(encode, value.values() if name in self._bundles else (value,))
        return columns

    def level(self, source: Source, value: Any) -> Any:
        """The declared level that a plain value means, as "2" means 2."""
        levels = source.levels or ()
        if value in self._levels[source.name]:
            return value
        spelling = ColumnSchema("category", spellings=tuple(map(str, levels)))
        try:
            text = spelling.read(source.name, value)
            return None if text is None else levels[spelling.spellings.index(text)]
        except ValueError:
            refusal = f"{source.name!r} must be one of {shown(levels)}, not {shown(value)}"
            raise InputError(refusal) from None

    def level_code(self, source: Source, value: Any) -> float:
        return self._levels[source.name][self.level(source, value)]

    def _cell(self, source: str, column: str, given: Any, learned: Any) -> Any:
        value = self.values.read(column, given, learned)
        return self.level(self.problem.source(source), value) if source in self._levels else value


def _checked_keys(kind: str, names: Sequence[str], given: Any) -> Sequence[str]:
    """`names`, once it is clear that the mapping `given` has no others."""
    if not hasattr(given, "keys"):  # a row of pandas is no Mapping
        raise InputError(f"expected a mapping with each {kind}, not {shown(given)}")
    if strays := set(given.keys()).difference(names):
        raise InputError(unknown_name(kind, min(strays, key=str), names))
    return names
