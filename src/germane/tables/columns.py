"""A schema applied to a whole column: by Polars where that agrees, and else value by value."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from germane.errors import shown
from germane.schema import ColumnSchema, UnreadableError
from germane.schema.column import checksum
from germane.schema.dates import DAY_ZERO, format_of
from germane.schema.numbers import is_symbol
from germane.schema.spellings import TRUE_OR_FALSE, TRUTH, tidy
from germane.tables.infer.categories import with_spellings
from germane.wording import counted

AS_WRITTEN = ColumnSchema("category", verbatim=True)
MOST_STRAYS_KEPT = 1_000
_TYPES = {"number": pl.Float64, "date": pl.Float64, "boolean": pl.Boolean}


@dataclass
class ColumnReader:
    """Reads a column chunk by chunk, and keeps account of what would not fit.

    With `learns`, the categories that come up join the schema. With `typed`, a label that is stored
    as text stays text. `is_id` marks a column that only tells rows apart.
    """

    schema: ColumnSchema
    learns: bool = True
    typed: bool = False
    is_id: bool = False
    remarks: list[str] = field(default_factory=list)
    strays: int = 0
    first_stray: str = ""
    _checksums: set[int] = field(default_factory=set)
    _merged: dict[str, str] = field(default_factory=dict)

    def read(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        schema = self.schema
        if schema.kind in ("id", "empty"):
            return cells.clear(len(cells)) if schema.kind == "empty" else cells
        if schema.kind == "label" and cells.dtype.is_integer() and not schema.empty:
            return cells
        if schema.kind not in _TYPES:
            categories = self._categories(as_text(cells))
            may_convert = schema.kind == "label" and not (self.typed and is_text(cells))
            return _as_classes(categories) if may_convert else categories
        values = _quickly(cells, schema)
        if values.dtype.is_float() and not math.isfinite(values.sum()):
            values = values.set(~values.is_finite().fill_null(True), None)
        if schema.placeholders:
            is_empty = values.cast(pl.Float64).is_in(list(map(float, schema.placeholders)))
            values = values.set(is_empty.fill_null(False), None)
        if values.null_count() == cells.null_count():
            return values
        left = values.is_null() & cells.is_not_null()
        rest = self._one_by_one(cells.filter(left), rows.filter(left))
        if rest.count() and values.dtype.is_integer():
            values = values.cast(pl.Float64 if rest.dtype.is_float() else pl.Int64)
        return values.clone().scatter(left.arg_true(), rest) if rest.count() else values

    def _one_by_one(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        distinct = cells.unique(maintain_order=True)
        values: list[Any] = []
        strays = []
        for cell in distinct.cast(pl.Float64 if cells.dtype.is_numeric() else cells.dtype):
            try:
                values.append(self.schema.read(cells.name, cell if cell == cell else None))
            except UnreadableError:
                strays.append(len(values))
                values.append(None)
        places = cells.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.Int64)
        if strays:
            stray_rows = rows.filter(places.is_in(strays))
            texts = as_text(distinct[strays[:MOST_STRAYS_KEPT]])
            self.first_stray = self.first_stray or f"{shown(texts[0])} in row {stray_rows[0]:,}"
            self.strays += len(stray_rows)
            self._checksums.update(map(checksum, texts))
        is_whole = {type(value) for value in values} <= {int, type(None)}
        return pl.Series(values, dtype=pl.Int64 if is_whole else _TYPES[self.schema.kind])[places]

    def _categories(self, texts: pl.Series) -> pl.Series:
        # Comparing hashes takes a third less time than comparing the texts.
        found = texts.gather(texts.hash().arg_unique()).drop_nulls()
        if self.schema == AS_WRITTEN and not self.learns:
            found = found.filter(found.str.contains("^$|^ | $|[^ -~]"))
        distinct = found.to_list()
        if self.learns:
            self.schema = with_spellings(self.schema, distinct)
        usual = {text: self.schema.read(texts.name, text) for text in distinct}
        changes = {text: other for text, other in usual.items() if other != text}
        self._merged |= {tidy(a): b for a, b in changes.items() if b not in (None, tidy(a))}
        return texts.replace(changes) if changes else texts

    def settled(self) -> ColumnSchema:
        """The schema under which each cell that was read would come out the same again."""
        strays = sorted({*self.schema.strays, *self._checksums})[:MOST_STRAYS_KEPT]
        return replace(self.schema, strays=tuple(strays)) if strays else self.schema

    def notes(self, name: str) -> list[str]:
        notes = list(self.remarks)
        if self.strays:
            notes.append(
                f"has {counted(self.strays, 'value')} that cannot be a {self.schema.kind}, read as "
                f"empty: {self.first_stray} (--kind changes a column's kind)"
            )
        for other, usual in list(self._merged.items())[:1]:
            more = f", and {len(self._merged) - 1:,} more likewise" * (len(self._merged) > 1)
            notes.append(f"has {shown(other)}, read as {shown(usual)}{more}")
        return [f"Column {shown(name)} {note}." for note in notes]


def is_text(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)


def _quickly(cells: pl.Series, schema: ColumnSchema) -> pl.Series:
    """The cells that Polars reads as the schema would, and null for the others."""
    if schema.kind == "number" and (dtype := cells.dtype).is_numeric():
        return cells.cast(pl.String).cast(pl.Float64) if dtype.is_decimal() else cells
    if cells.dtype == pl.String and schema.kind == "date" and not schema.unit:
        cells = _stamps(cells, schema.dates)
    if schema.kind == "number" and cells.dtype == pl.String:
        if schema.unit not in ("", "%"):
            unit = pl.escape_regex(schema.unit)
            cells = cells.str.replace(f"^{unit}|" * is_symbol(schema.unit) + f" {unit}$", "")
        if schema.decimal is None or not cells.head(100).str.contains("[.,]").any():
            whole = cells.cast(pl.Int64, strict=False)
            if not (schema.decimal and cells.filter(whole.is_null()).str.contains(r"\d").any()):
                return whole
        if schema.decimal == ",":
            cells = cells.str.replace_many([".", ","], [",", "."])
        return cells.cast(pl.Float64, strict=False)
    if schema.kind == "date" and not schema.unit and cells.dtype in (pl.Date, pl.Datetime):
        microseconds = cells.dt.epoch("us") - int(DAY_ZERO.timestamp() * 1e6)
        days = microseconds.to_numpy() / 86_400e6  # Polars would round otherwise than Python.
        return pl.Series(days, nan_to_null=True)
    if schema.kind == "boolean" and cells.dtype == pl.Boolean:
        return cells
    return pl.repeat(None, len(cells), dtype=_TYPES[schema.kind], eager=True)


def _stamps(texts: pl.Series, order: str | None) -> pl.Series:
    """Dates with times, as far as they have the formats of the first few."""
    stamps = pl.repeat(None, len(texts), dtype=pl.Datetime("us", "UTC"), eager=True)
    for form in {format_of(text, order) for text in texts.drop_nulls().head(20)} - {None}:
        read = texts.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        stamps = stamps.fill_null(read.dt.replace_time_zone("UTC"))
    # Polars reads two-digit years otherwise, and they all come out before 1970 or after 2068.
    return stamps.set(~stamps.dt.year().is_between(1970, 2068).fill_null(True), None)


def _as_classes(texts: pl.Series) -> pl.Series:
    """A label as truth values or numbers, if that tells all its classes apart, or else as text."""
    classes = texts.unique().drop_nulls()
    truths = {text: TRUTH.get(text.casefold()) for text in classes.head(3)}
    if None not in truths.values() and TRUE_OR_FALSE & set(map(str.casefold, truths)):
        return texts.replace_strict(truths, return_dtype=pl.Boolean) if len(truths) < 3 else texts
    if classes.str.contains(r"^-?(0|[1-9]\d{0,17})([.,]00?)?$").all():
        return texts.str.replace(r"[.,].*", "").cast(pl.Int64)
    if classes.str.contains(r"^-?(0|[1-9]\d{0,9})(\.\d+)?(e[+-]\d\d?)?$").all():
        return texts.cast(pl.Float64) if classes.cast(pl.Float64).is_unique().all() else texts
    return texts
