"""What every format hands on: chunks of cells, and what it learned about the file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from germane.errors import FileError, shown
from germane.schema.spellings import folded
from germane.wording import listed

# Chunks carry each row's number in the file, for messages, under a name that no header can have.
ROW = "\nrow"
# Stray separators and ruled lines say as little as spaces do.
BLANK = r"[\s,;|=_\x1a-]*"

Row = Sequence[str]


@dataclass
class Origin:
    """Filled in while a file is read."""

    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    # The format tells numbers from text, so a label that is stored as text is meant as text.
    typed: bool = False
    # Decimal marks in the numbers that were parsed along the way.
    marks: set[str] = field(default_factory=set)
    unnamed: set[str] = field(default_factory=set)
    lists: dict[str, pl.Series] = field(default_factory=dict)
    # The sheet that has each heading, among those of a workbook that were not taken.
    elsewhere: dict[str, str] = field(default_factory=dict)

    def refuse_other_sheets(self, name: str, columns: Iterable[str]) -> None:
        if (sheet := self.elsewhere.get(folded(name))) and folded(name) not in map(folded, columns):
            raise FileError(
                f"column {shown(name)} is on the sheet {shown(sheet)}, which was not taken; give "
                f"--sheet {shown(sheet)}, or bring the columns together on one sheet"
            )


def numbered(chunk: pl.DataFrame, first: int) -> pl.DataFrame:
    return chunk.with_row_index(ROW, first)


def joined(chunks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Chunks as one frame. A column that is text in any of them is text in all."""
    return pl.concat(chunks, how="vertical_relaxed")


def is_blank(cell: str) -> bool:
    return re.fullmatch(BLANK, cell) is not None


def grid(rows: Sequence[Row], names: Sequence[str]) -> pl.DataFrame:
    """Rows of any length as a frame of text, with null for an empty cell."""
    columns = {
        name: [row[index] or None if index < len(row) else None for row in rows]
        for index, name in enumerate(names)
    }
    return pl.DataFrame(columns, schema=dict.fromkeys(names, pl.String))


def distinct_names(headings: Row, origin: Origin) -> list[str]:
    names: dict[str, None] = {}
    renamed = []
    for position, written in enumerate(headings, 1):
        name = written or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
        if not written:
            origin.unnamed.add(name)
        elif name != written:
            renamed.append(name)
    if renamed:
        origin.notes.append(f"Renamed columns whose name was taken: {listed(renamed)}.")
    return list(names)
