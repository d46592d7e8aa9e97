"""Whether a column is a number, a truth value, a category, a date or an id, for all formats."""

import functools
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import time

import numpy as np
import polars as pl

from germane.errors import FileError, shown
from germane.schema import ColumnSchema
from germane.schema.dates import moment_in, orders_of
from germane.schema.numbers import AMBIGUOUS, PADDED, POSTCODE_NAME, amount_in, is_symbol
from germane.schema.spellings import TRUE_OR_FALSE, TRUTH, folded, is_missing, says_nothing, tidy
from germane.tables.cells import Origin
from germane.tables.columns import AS_WRITTEN, ColumnReader, as_text, is_text
from germane.tables.infer.categories import commonest_spellings
from germane.tables.reading import Reading

SAMPLE_ROWS = 5_000
# A column of numbers or dates stays one with up to this share of other text in it.
_STRAY_SHARE = 0.05
# More distinct numbers than this are measurements, and no scale such as 1, 2, 3, "more".
_SCALE_STEPS = 20
# With this many in a sample, there are too many categories to tidy one by one.
_MOST_TIDIED = 4_000
_DATES_TRIED = 300
_shared = functools.cache(ColumnSchema)
_INFINITE = r"^[+-]?([Ii]nf|Infinity)$"
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|unnamed: 0)$|^id[\W_])|[a-z]I[dD]$|^__index_level_"
)


def sample_of(cells: pl.Series, size: int = SAMPLE_ROWS) -> pl.Series:
    """Up to about `size` cells from all over a column, among them some value if it has any."""
    if 2 * cells.null_count() > len(cells):
        cells = cells.drop_nulls()
    if len(cells) <= size:
        return cells.drop_nulls()
    sample = cells.gather(_drawn(len(cells), size)).drop_nulls()
    if cells.dtype == pl.String and all(map(says_nothing, sample.head(100))):
        return pl.concat([sample, cells.unique(maintain_order=True).drop_nulls().head(size)])
    return sample


@functools.lru_cache(maxsize=8)
def _drawn(rows: int, size: int) -> pl.Series:
    return pl.Series(np.random.default_rng(0).choice(rows, size, replace=False)).sort()


def choose_readers(
    samples: Mapping[str, pl.Series], rows: int, reading: Reading, origin: Origin
) -> dict[str, ColumnReader]:
    """How to read each column, from its `rows` cells or a sample of them."""
    chosen = reading.kinds_among(samples)
    empty = reading.empty_among(samples)
    schemas = {folded(name): schema for name, schema in reading.schema.items()}
    texts = {
        name: _Texts(sample_of(sample), empty[name])
        for name, sample in samples.items()
        if sample.dtype == pl.String and chosen.get(name) in (None, "number", "date")
        if sample.count() or not origin.typed
    }
    marks = origin.marks.union(*(each.marks for each in texts.values() if each.are_numbers))
    columns = {}
    for position, (name, sample) in enumerate(samples.items()):
        kind = chosen.get(name)
        kept = None if kind else reading.schema.get(name, schemas.get(folded(name)))
        if kept and kept.kind not in ("number", "date"):
            column = ColumnReader(kept, learns=False)
        elif name in texts:
            mark = reading.decimal or texts[name].decimal_mark(marks, origin.separator, kept)
            column = _text_reader(texts[name], kept.kind if kept else kind, mark, reading, kept)
        else:
            column = ColumnReader(kept) if kept else _stored_reader(sample, kind, reading, origin)
        leads = position == 0 and name in origin.unnamed
        if not (kind or kept) and _is_id(column.schema.kind, sample, rows, leads=leads):
            is_number = column.schema.kind == "number"
            column = ColumnReader(column.schema if is_number else AS_WRITTEN, False, is_id=True)
        if empty[name]:
            column.schema = replace(column.schema, empty=column.schema.empty + empty[name])
        columns[name] = column
    return columns


def _stored_reader(
    sample: pl.Series, kind: str | None, reading: Reading, origin: Origin
) -> ColumnReader:
    """A column that has its type from the format, or is a category, label or id by the user."""
    dtype = sample.dtype
    if kind == "label":
        spellings, _ = commonest_spellings(as_text(sample_of(sample)))
        return ColumnReader(ColumnSchema(kind, spellings=tuple(spellings)), typed=origin.typed)
    if kind is None and (
        POSTCODE_NAME.search(sample.name) if dtype.is_numeric() else is_text(sample)
    ):
        kind = "category"
    if kind in ("category", "id"):
        return ColumnReader(replace(AS_WRITTEN, kind=kind))
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Time):
        unit = "hours" * (dtype == pl.Time)
        return ColumnReader(ColumnSchema("date", unit=unit, dates=reading.dates))
    if kind is None and isinstance(dtype, pl.Boolean | pl.Null):
        return ColumnReader(ColumnSchema("boolean" if dtype == pl.Boolean else "empty"))
    mark = reading.decimal or (None if origin.separator == ";" else ".")
    return ColumnReader(_shared(kind or "number", decimal=mark))


def shows_point(numbers: pl.Series) -> bool:
    """Whether some text has a point that cannot be a separator of thousands."""
    return bool((numbers.str.contains(".", literal=True) & ~numbers.str.contains(AMBIGUOUS)).any())


class _Texts:
    """A sample of a column of text, and how far it looks like numbers."""

    def __init__(self, sample: pl.Series, empty: tuple[str, ...]) -> None:
        self.name = sample.name
        self.sample = sample.filter(~sample.is_in(empty)) if empty else sample
        self.said = self.sample  # the texts that do not stand for empty
        self.others = sample.clear()  # those that are no number
        self.marks: set[str] = set()  # that some text cannot be read without
        self.symbols: list[str] = []
        self.unit = ""
        if self.sample.cast(pl.Float64, strict=False).is_finite().sum() < len(self.sample):
            self._look_at_each()
        elif shows_point(self.said):
            self.marks = {"."}
        self.numbers = len(self.said) - len(self.others)
        room = max(1, _STRAY_SHARE * len(self.said))
        self.are_numbers = len(self.others) < self.numbers and len(self.others) <= room
        if self.numbers and not self.are_numbers and (words := self.others.n_unique()) <= 3:
            self.are_numbers = self.said.n_unique() - words > _SCALE_STEPS  # "refused", "<0.1"

    def _look_at_each(self) -> None:
        counts = Counter(map(tidy, self.sample.filter(~self.sample.str.contains(_INFINITE))))
        counts = Counter({text: n for text, n in counts.items() if not says_nothing(text)})
        amounts = {text: amount for text in counts if (amount := amount_in(text))}
        units = Counter(amounts[text].unit for text in counts.elements() if text in amounts)
        self.symbols = sorted(filter(is_symbol, units))
        self.unit = self.symbols[0] if len(self.symbols) == 1 else ""
        for unit, count in units.most_common(1):
            if unit and not self.symbols and count > (1 - _STRAY_SHARE) * counts.total():
                self.unit = unit
        numbers = {t: a for t, a in amounts.items() if a.unit in ("", self.unit, *self.symbols)}
        self.marks = {amount.mark for amount in numbers.values() if amount.mark}
        self.said = pl.Series(self.name, list(counts.elements()), pl.String)
        self.others = self.said.filter(~self.said.is_in(list(numbers)))

    def decimal_mark(
        self, elsewhere: set[str], separator: str | None, kept: ColumnSchema | None
    ) -> str | None:
        """The column's own, else the table's, else the agent's, else the usual one if safe."""
        for marks in (self.marks, elsewhere):
            if len(marks) == 1:
                return next(iter(marks))
            if marks and (separator != "," or marks is self.marks):
                return None
        if kept and kept.decimal and (separator != ";" or kept.decimal == ","):
            return kept.decimal
        has_comma = self.said.str.contains(r"\d,\d").any()
        return "." if separator == "," or (separator != ";" and not has_comma) else None

    @property
    def are_codes(self) -> bool:
        """Whether digits name things: postcodes, numbers padded with zeros, months as 03.2024."""
        is_padded = self.said.str.contains(PADDED).any()
        is_padded = is_padded and not self.said.str.contains("[.,]").any()
        are_months = self.said.str.contains(r"^(0\d|1[0-2])\.(19|20)\d\d$").all()
        return bool(is_padded or are_months or POSTCODE_NAME.search(self.name))


def _text_reader(
    texts: _Texts, kind: str | None, mark: str | None, reading: Reading, kept: ColumnSchema | None
) -> ColumnReader:
    name, said = texts.name, texts.said
    if kind is None and all(is_missing(tidy(text)) for text in texts.sample.unique()):
        return ColumnReader(ColumnSchema("empty"))
    words = {text.casefold() for text in said.unique().head(len(TRUTH))}
    is_truth = words & TRUE_OR_FALSE or (kind == "number" and not texts.numbers)
    if words and words <= TRUTH.keys() and is_truth and not kept:
        return ColumnReader(ColumnSchema("boolean"))
    if kind == "number" or (kind is None and texts.are_numbers and not texts.are_codes):
        if kind is None and len(currencies := [s for s in texts.symbols if s != "%"]) > 1:
            raise FileError(
                f"column {shown(name)} mixes {' and '.join(currencies)}; convert them, or read "
                f"the bare amounts with --kind {shown(name + '=number')}"
            )
        if kind and len(said) and not texts.numbers and not kept:
            raise FileError(f"column {shown(name)} holds no numbers, but {shown(said[0])}")
        schema = kept or ColumnSchema("number")
        return ColumnReader(replace(schema, decimal=mark, unit=schema.unit or texts.unit))
    share = 0 if kind else 1 - max(_STRAY_SHARE, 1.5 / max(len(said), 4))
    if dated := _date_schema(said, reading.dates, share, kept):
        return ColumnReader(dated)
    if kind:
        raise FileError(f"column {shown(name)} holds no dates in a known form")
    is_tidied = said.n_unique() <= _MOST_TIDIED
    spellings, alike = commonest_spellings(texts.sample) if is_tidied else ([], [])
    schema = ColumnSchema("category", spellings=tuple(spellings), verbatim=not is_tidied)
    column = ColumnReader(schema, learns=is_tidied)
    if 2 * texts.numbers > len(said) and said.n_unique() > _SCALE_STEPS:
        why = f"text such as {shown(texts.others[0])}" if len(texts.others) else ""
        column.remarks.append(
            f"has {f'numbers and {why}' if why else 'digits that look like codes'}, so it is read "
            f"as a category (--kind {shown(name + '=number')} changes that)"
        )
    for usual, other in alike[:1]:
        column.remarks.append(f"has both {usual!r} and {other!r} often, so they were kept apart")
    return column


def _date_schema(
    texts: pl.Series, order: str | None, share: float, kept: ColumnSchema | None
) -> ColumnSchema | None:
    """How to read the texts, if more than `share` of them are dates, or are times of day."""
    tried = texts.gather_every(len(texts) // _DATES_TRIED + 1)
    moments = [moment_in(text) or moment_in(text, "month-first") for text in tried]
    times = sum(isinstance(moment, time) for moment in moments)
    dates = len(moments) - moments.count(None) - times
    if not kept and max(times, dates) <= share * len(moments):
        return None
    possible = {text: orders_of(text) for text in texts.unique(maintain_order=True)}
    telling = {orders[0]: text for text, orders in possible.items() if len(orders) == 1}
    if len(telling) == 2:
        raise FileError(
            f"column {shown(texts.name)} has dates with the day first "
            f"({shown(telling['day-first'])}) and with the month first "
            f"({shown(telling['month-first'])}); correct them, or set it aside with "
            f"--kind {shown(texts.name + '=id')}"
        )
    schema = kept or ColumnSchema("date", unit="hours" * (times > dates))
    return replace(schema, dates=next(iter(telling), order or schema.dates))


def _is_id(kind: str, sample: pl.Series, rows: int, *, leads: bool) -> bool:
    """Whether a column tells rows apart and nothing else: names, serial numbers, free text."""
    hinted = leads or _ID_NAME.search(sample.name) is not None
    may_be_id = kind == "category" or (kind == "number" and hinted)
    if not may_be_id or len(sample := sample_of(sample)) < 10:
        return False
    # A sample of a share of the rows shows about that share of a column's rate of repeats.
    allowed = (0.1 if hinted else 0.03) * len(sample) * len(sample) / rows
    if len(sample) - sample.n_unique() > allowed:
        return False
    if kind == "category":
        return True
    numbers = as_text(sample).str.strip_chars().cast(pl.UInt64, strict=False)
    # A few measurements are all different by chance, so a short unnamed column has to count up.
    counts_up = not leads or len(sample) >= 100 or bool((numbers.diff() == 1).all())
    return counts_up and not numbers.has_nulls()
