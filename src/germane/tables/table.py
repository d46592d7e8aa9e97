"""A table whose columns are numbers, truth values or categories."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import polars as pl

from germane.errors import FileError, shown
from germane.schema import ColumnSchema
from germane.tables.cells import ROW, Origin, joined, numbered
from germane.tables.columns import ColumnReader, is_text
from germane.tables.files import on_disk
from germane.tables.formats import read_cells
from germane.tables.frames import as_polars, flat
from germane.tables.infer.kinds import choose_readers
from germane.tables.infer.placeholders import placeholder_notes
from germane.tables.reading import Reading, find_name, folded
from germane.wording import counted

# A path, "-" for standard input, a Polars, pandas or Arrow table, or a `Table`.
TableSource: TypeAlias = str | os.PathLike[str] | pl.DataFrame | Any

_MOST_REMARKS = 8


@dataclass(frozen=True)
class Table:
    """What was read.

    Attributes:
        frame: Columns that are numeric, Boolean or String. Dates are days since 1899-12-30.
        notes: What was read and what was set aside, in a sentence each.
        kinds: "number", "boolean", "date", "category", "label", "id" or "empty", by column.
        schema: How each column was read, and how its later values are to be.
        strays: How many values were read as empty for not fitting their column, and the first.
        origin: What else the source showed, such as its columns of `lists`, empty in `frame`.
    """

    frame: pl.DataFrame
    notes: list[str]
    kinds: Mapping[str, str] = field(default_factory=dict)
    schema: Mapping[str, ColumnSchema] = field(default_factory=dict)
    strays: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)

    def column(self, name: str) -> str:
        """The column that `name` means, whatever its letter case and spacing."""
        self.origin.refuse_other_sheets(str(name), self.frame.columns)
        return find_name("column", name, self.frame.columns)

    def numbers(self, name: str) -> pl.Series:
        """A column that must be numbers, such as rewards, as floats. Yes and no are 1 and 0."""
        name = self.column(name)
        table, where = self, ""
        if self.frame[name].dtype == pl.String:
            table = read_table(self.frame[name].to_frame(), Reading(kinds={name: "number"}))
            where = " of the data"
        if stray := table.strays.get(name):
            raise FileError(f"column {shown(name)} must hold numbers, but has {stray[1]}{where}")
        return table.frame[name].cast(pl.Float64).fill_nan(None)


def read_table(
    source: TableSource,
    reading: Reading | None = None,
    *,
    exact: Callable[[pl.DataFrame], pl.DataFrame | None] = lambda cells: None,
) -> Table:
    """Read a path, standard input ("-"), or a Polars, pandas or Arrow table.

    `exact` may recognise the cells as a program's own, and return values that are not to be tidied.
    """
    reading = reading or Reading()
    if isinstance(source, Table):
        return source
    with cells_of(source, reading) as (cells, origin):
        if (values := exact(cells.drop(ROW))) is None:
            return from_cells(cells, reading, origin)
    values = flat(values, origin)
    chosen = reading.kinds_among(values.columns)
    retold = {name: kind for name, kind in chosen.items() if kind != "label"}
    if not retold:
        return Table(values, [], origin=origin)
    table = read_table(values[list(retold)], replace(reading, kinds=retold, empty=()))
    return replace(table, frame=values.with_columns(table.frame), origin=origin)


@contextmanager
def cells_of(source: TableSource, reading: Reading) -> Iterator[tuple[pl.DataFrame, Origin]]:
    """A source's numbered cells. Errors raised meanwhile name the file."""
    if isinstance(source, str | os.PathLike):
        with on_disk(source) as path:
            origin = Origin()
            yield joined(read_cells(path, reading, origin)), origin
    else:
        origin = Origin(typed=True)
        yield numbered(as_polars(source, reading, origin), 1), origin


def from_cells(cells: pl.DataFrame, reading: Reading, origin: Origin) -> Table:
    cells = flat(cells, origin)
    columns = plan(cells.drop(ROW).to_dict(), cells.height, reading, origin)
    return described(convert(cells, columns), cells.height, columns, origin)


def plan(
    samples: Mapping[str, pl.Series], rows: int, reading: Reading, origin: Origin
) -> dict[str, ColumnReader]:
    """How to read each column of a file, less those with neither name nor values."""
    if not rows:
        raise FileError("the table has no rows")
    for name in reading.kinds:
        origin.refuse_other_sheets(name, samples)
        if origin.unnamed >= samples.keys() and folded(name) not in samples:
            raise FileError(
                f"there is no column {shown(name)}: the file seems to have no header, so its "
                f"columns are column_1 to column_{len(samples)} (--header names its row)"
            )
    columns = choose_readers(samples, rows, reading, origin)
    origin.notes += placeholder_notes(samples, columns)
    idle = origin.unnamed & {name for name in columns if columns[name].schema.kind == "empty"}
    return {name: column for name, column in columns.items() if name not in idle}


def convert(chunk: pl.DataFrame, columns: Mapping[str, ColumnReader]) -> pl.DataFrame:
    """A numbered chunk of cells as values."""
    rows, cells = chunk[ROW], chunk.to_dict()

    def read(name: str) -> pl.Series:
        return columns[name].read(cells[name], rows).alias(name)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:  # Only text takes long enough for it.
        texts = {name: pool.submit(read, name) for name in columns if is_text(cells[name])}
        return pl.DataFrame([texts[n].result() if n in texts else read(n) for n in columns])


def described(
    frame: pl.DataFrame, rows: int, columns: Mapping[str, ColumnReader], origin: Origin
) -> Table:
    schema = {name: column.settled() for name, column in columns.items()}
    kinds = {name: "id" if columns[name].is_id else each.kind for name, each in schema.items()}
    tally = Counter(kinds.values())
    parts = [counted(n, kind) if kind != "empty" else f"{n:,} empty" for kind, n in tally.items()]
    size = f"{counted(rows, 'row')} of {counted(len(schema), 'column')}"
    notes = [f"Read {size}: {', '.join(parts)}.", *origin.notes]
    remarks = [note for name, column in columns.items() for note in column.notes(name)]
    notes += remarks[:_MOST_REMARKS]
    if len(remarks) > _MOST_REMARKS:
        notes.append(f"There are {len(remarks) - _MOST_REMARKS:,} more such remarks on columns.")
    strays = {name: (c.strays, c.first_stray) for name, c in columns.items() if c.strays}
    return Table(frame, notes, kinds, schema, strays, origin)
