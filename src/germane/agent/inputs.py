"""Checks what callers pass in, and encodes raw values for the kernels."""

import math
import numbers
import zlib
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from germane.arguments import checked_list, checked_name, is_unicode
from germane.errors import InputError, shown, unknown_name
from germane.kernels.values import EMPTY, from_text, labelled
from germane.problem import Action, Problem, Source

LONGEST_TEXT = 65_536
NAMED_KEYS = 1 << 62  # keeps the keys of named cases apart from those of numbered ones


def checked_id(id: object) -> str:
    return checked_name("a case id", str(id) if isinstance(id, numbers.Integral) else id)


def key_of(id: str) -> int:
    return NAMED_KEYS | zlib.crc32(id.encode())


def are_plain_numbers(values: Sequence[Any]) -> bool:
    """Whether all are finite numbers, which need no encoding. One `sum` is the fastest test."""
    try:
        total = sum(values, 0.0)
    except (TypeError, ValueError, OverflowError):
        return False
    return isinstance(total, float) and total - total == 0


def checked_value(field: str, value: Any) -> Any:
    """`value` as a plain number, text, boolean or None."""
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        value = value.item()
    if value is None:
        return None
    if isinstance(value, str):
        if len(value) > LONGEST_TEXT or not is_unicode(value):
            limit = f"Unicode text of at most {LONGEST_TEXT:,} characters"
            raise InputError(f"{field!r} must be {limit}, not {shown(value)}")
        return value
    if not isinstance(value, float | int | numbers.Real | Decimal):
        if type(value).__name__ == "NAType":  # pandas' empty, without importing pandas
            return None
        raise InputError(f"{field!r} must be a number, text, boolean or None, not {shown(value)}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if math.isinf(number):
        raise InputError(f"{field!r} must be finite, not {number}")
    return None if math.isnan(number) else value if isinstance(value, int) else number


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
        self.all_simple = not self._levels and not self._bundles

    def known(self, known: Mapping[str, Any]) -> tuple[Any, ...]:
        """The known values in the problem's order. One left out is empty."""
        return tuple(self._fields("known column", self.problem.known, known).values())

    def allowed(self, allowed: Iterable[Action]) -> tuple[Action, ...]:
        chosen = {self.problem.action(name) for name in checked_list("allowed", allowed)}
        if not chosen:
            raise InputError("allowed is empty, so no action can be taken")
        return tuple(sorted(chosen, key=self.problem.action_index.__getitem__))

    def unavailable(self, names: Iterable[str]) -> tuple[str, ...]:
        listed = checked_list("unavailable", names)
        return tuple(sorted({self.problem.source(name).name for name in listed}))

    def value(self, name: str, value: Any) -> Any:
        """What source `name` returned, checked."""
        if name in self._bundles:
            source = self.problem.source(name)
            given = {} if value is None else value
            parts = self._fields(f"{name!r} column", source.columns or (), given)
            return {part: self._level(source, x) for part, x in parts.items()}
        value = checked_value(name, value)
        return self._level(self.problem.source(name), value) if name in self._levels else value

    def need_no_encoding(self, values: Sequence[Any]) -> bool:
        return self.all_simple and are_plain_numbers(values)

    def encode(self, names: Sequence[str], values: Sequence[Any]) -> Sequence[float]:
        """Checked values of the sources `names`, one number for each of their columns."""
        if self.all_simple:
            return values if are_plain_numbers(values) else list(map(encoded, values))
        columns: list[float] = []
        for name, value in zip(names, values, strict=True):
            encode = self._levels[name].__getitem__ if name in self._levels else encoded
            columns += map(encode, value.values() if name in self._bundles else (value,))
        return columns

    def level_code(self, source: Source, value: Any) -> float:
        """One raw value of a source that declares its levels, checked and encoded."""
        return self._levels[source.name][self._level(source, checked_value(source.name, value))]

    def _level(self, source: Source, value: Any) -> Any:
        if source.levels and value not in self._levels[source.name]:
            raise InputError(
                f"{source.name!r} must be one of {shown(source.levels)}, not {shown(value)}"
            )
        return value

    @staticmethod
    def _fields(kind: str, names: Sequence[str], given: Any) -> dict[str, Any]:
        if not hasattr(given, "keys"):  # a row of pandas is no Mapping
            raise InputError(f"expected a mapping with each {kind}, not {shown(given)}")
        checked = {name: checked_value(name, given.get(name)) for name in names}
        for name in given.keys():  # noqa: SIM118 (iterating over that row gives its values)
            if name not in checked:
                raise InputError(unknown_name(kind, name, names))
        return checked
