"""A table of any size as blocks of rows, of which only one is in memory at a time."""

import itertools
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from germane.tables.cells import ROW, Origin, joined, numbered
from germane.tables.files import on_disk
from germane.tables.formats import read_cells
from germane.tables.frames import flat
from germane.tables.infer.kinds import SAMPLE_ROWS, sample_of
from germane.tables.reading import Reading
from germane.tables.table import (
    Table,
    TableSource,
    convert,
    described,
    from_cells,
    plan,
    read_table,
)

# A file within all of these limits is held whole.
MOST_ROWS = 2_000_000
MOST_CELLS = 25_000_000
MOST_BYTES = 300_000_000

BLOCK_CELLS = 1 << 21
_PIECE_ROWS = 2_000

# Some rows, and each one's place in the table, from 0.
Block: TypeAlias = tuple[pl.DataFrame, NDArray[np.int64]]


class Blocks:
    """A table that was read. If it is too large to hold, `table.frame` is only one block of it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.rows = table.frame.height

    def __iter__(self) -> Iterator[Block]:
        return self.of(self.table.frame.columns)

    def of(self, columns: Sequence[str]) -> Iterator[Block]:
        """Every row of `columns` once. Blocks are fair mixes, but not shuffled within."""
        yield self.table.frame[list(dict.fromkeys(columns))], np.arange(self.rows)


class _Spooled(Blocks):
    """Blocks put together from small pieces in a temporary file."""

    def __init__(self, spool: IO[bytes], chunks: Iterable[pl.DataFrame], seed: int | None) -> None:
        self.rows = 0
        self._spool = spool
        self._pieces: list[tuple[float, int, int]] = []  # turn, start and size
        generator = np.random.default_rng(seed)
        blanks = []
        for values in chunks:
            chunk = numbered(values, self.rows)
            blanks.append(chunk.clear())
            if seed is not None:
                chunk = chunk.rechunk()[generator.permutation(chunk.height)]
            count = -(-chunk.height // _PIECE_ROWS)
            for place, piece in enumerate(chunk.iter_slices(_PIECE_ROWS)):
                # Each chunk's pieces are spread evenly over the run, in case the file is sorted.
                turn = 0 if seed is None else (place + generator.random()) / count
                content = piece.write_ipc(None, compression="lz4").getvalue()
                self._pieces.append((turn, spool.tell(), spool.write(content)))
            self.rows += chunk.height
        self._pieces.sort()
        # Whole numbers may turn to fractions further down, so the types settle only at the end.
        self._blank = joined(blanks)

    def of(self, columns: Sequence[str]) -> Iterator[Block]:
        names = [ROW, *dict.fromkeys(columns)]
        step = max(1, BLOCK_CELLS // (max(self._blank.width, 8) * _PIECE_ROWS))
        for first in range(0, len(self._pieces), step):
            parts = [self._blank.select(names)]
            for _, start, size in self._pieces[first : first + step]:
                self._spool.seek(start)
                parts.append(pl.read_ipc(self._spool.read(size), columns=names).select(names))
            block = joined(parts).rechunk()
            yield block.drop(ROW), block[ROW].cast(pl.Int64).to_numpy()


@contextmanager
def read_blocks(
    source: TableSource, reading: Reading | None = None, *, seed: int | None = None
) -> Iterator[Blocks]:
    """Read a table as `read_table` does, into blocks: mixed by `seed`, or else in their order."""
    if not isinstance(source, str | os.PathLike):
        yield Blocks(read_table(source, reading))
        return
    with tempfile.SpooledTemporaryFile(max_size=1) as spool:
        with on_disk(source) as path:
            blocks = _read_file(path, reading or Reading(), seed, spool)
        yield blocks


def _read_file(path: Path, reading: Reading, seed: int | None, spool: IO[bytes]) -> Blocks:
    origin = Origin()
    chunks = read_cells(path, reading, origin)
    held = _hold(chunks)
    if (following := next(chunks, None)) is None:
        return Blocks(from_cells(joined(held), reading, origin))

    # The kinds must be settled before any value is, which takes a second pass.
    drained = (held.pop(0) for _ in range(len(held)))
    samples, rows = _sample(itertools.chain(drained, [following], chunks))
    columns = plan(samples, rows, reading, origin)
    blank = pl.DataFrame([following[ROW].clear(), *(s.clear() for s in samples.values())])
    again = (joined([flat(c, Origin()), blank]) for c in read_cells(path, reading, Origin()))
    blocks = _Spooled(spool, (convert(cells, columns) for cells in again), seed)
    flat(following, origin)
    order = "in its own order" if seed is None else "shuffled by blocks"
    origin.notes.append(f"The table is too large to hold, so it is read in batches, {order}.")
    blocks.table = described(next(blocks.of(list(columns)))[0], rows, columns, origin)
    return blocks


def _hold(chunks: Iterator[pl.DataFrame]) -> list[pl.DataFrame]:
    """As many chunks as may be in memory together."""
    held, rows, size = [], 0, 0.0
    for chunk in chunks:
        held.append(chunk)
        rows += chunk.height
        size += chunk.estimated_size()
        if rows > MOST_ROWS or rows * (chunk.width - 1) > MOST_CELLS or size > MOST_BYTES:
            break
    return held


def _sample(chunks: Iterable[pl.DataFrame]) -> tuple[dict[str, pl.Series], int]:
    """Cells of each column from every chunk, and the number of rows."""
    parts, rows = defaultdict(list), 0
    for chunk in chunks:
        rows += chunk.height
        size = max(100, SAMPLE_ROWS * chunk.height // max(rows, 1))
        for cells in flat(chunk, Origin()).drop(ROW):
            part = sample_of(cells, size)
            if part.dtype == pl.String:  # A view of the chunk's text would keep all of it alive.
                part = pl.Series(part.name, part.to_list(), pl.String)
            parts[cells.name].append(part.to_frame())
    return {name: joined(sample).to_series().rechunk() for name, sample in parts.items()}, rows
