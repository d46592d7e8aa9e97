"""CSV and its relatives, as chunks of text cells."""

import csv
import io
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, TypeVar

import numpy as np
import polars as pl

from germane.errors import FileError, shown
from germane.schema.numbers import PADDED
from germane.tables.cells import Origin, grid, is_blank, numbered
from germane.tables.infer.kinds import shows_point
from germane.tables.infer.layout import HEAD_ROWS, Layout
from germane.tables.reading import Reading, folded

HEAD_BYTES = 1 << 20
CHUNK_BYTES = 1 << 23
MAX_LINE_BYTES = 1 << 24
_SNIFFED_CHARACTERS = 20_000
_CHUNKS_AHEAD = 3
_NO_QUOTE = "\uffff"

T = TypeVar("T")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    escape: str | None

    def rows(self, text: IO[str], *, strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            (line.strip(" \n") + "\n" for line in text) if self.separator == " " else text,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )

    def is_plain(self, chunk: bytes) -> bool:
        """Whether Polars would split `chunk` as `rows` does, or at least raise."""
        if self.escape or self.separator == " ":
            return False
        if self.quote.encode() not in chunk:
            return True
        spaced = f"{self.separator} {self.quote}".encode()
        return not pl.Series([chunk]).bin.contains(spaced).item()  # Far quicker than `in`.


def read_delimited(file: IO[bytes], reading: Reading, origin: Origin) -> Iterator[pl.DataFrame]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    skipped = max((reading.header or 0) - 1, 0)
    lines = list(itertools.islice(iter(lambda: _line(file), b""), skipped + HEAD_ROWS))
    more = file.read(HEAD_BYTES) + _line(file)
    dialect = _sniff(_as_text(b"".join([*lines[skipped:], more])).read(), reading.separator)
    origin.separator = dialect.separator
    head = _as_text(_complete(b"".join([*lines, more]), file, dialect))
    rows = list(itertools.islice(dialect.rows(head, strict=False), len(lines)))
    layout = Layout(rows, reading.header, origin)
    head.seek(0)
    for _ in itertools.islice(dialect.rows(head, strict=False), layout.first_row - 1):
        pass
    yield from layout.body(_chunks(head.read().encode(), file, dialect, layout, reading, origin))


def _as_text(chunk: bytes) -> IO[str]:
    return io.StringIO(chunk.decode(), newline=None)


def _line(file: IO[bytes]) -> bytes:
    line = file.readline(MAX_LINE_BYTES)
    if len(line) == MAX_LINE_BYTES:
        raise FileError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    return line


def _sniff(head: str, separator: str | None) -> Dialect:
    import clevercsv

    # Long quoted texts would crowd out the rows, and offer their punctuation as separators.
    head = re.sub(r'"[^"]*"', _shortened, head[: 10 * _SNIFFED_CHARACTERS])
    lines = head.splitlines(keepends=True)[:HEAD_ROWS]
    telling = [line for line in lines if line.strip() and not line.startswith("#")]
    width = max(map(len, telling), default=1)
    sample = "".join(telling[: max(3, _SNIFFED_CHARACTERS // width)])
    separators = list(separator or ",;\t|")
    found = clevercsv.Sniffer().sniff(sample.replace("\0", ""), delimiters=separators)
    if found is None:  # A tie, which may be only over the quotes.
        possible = [mark for mark in separators if separator or all(mark in x for x in telling[:2])]
        if len(possible) != 1:
            raise FileError("cannot tell what separates the fields; name it with --separator")
        return Dialect(possible[0], '"', None)
    return Dialect(
        separator or found.delimiter or (" " if all(" " in x.strip() for x in telling) else ","),
        "'" if found.quotechar == "'" else '"',
        "\\" if found.escapechar == "\\" and found.quotechar else None,
    )


def _shortened(quoted: re.Match[str]) -> str:
    return quoted[0] if len(quoted[0]) < 40 else '"x' + quoted[0][-2:]


def _complete(start: bytes, file: IO[bytes], dialect: Dialect) -> bytes:
    """`start`, and as much more of `file` as ends its last row."""
    quote = ord(dialect.quote)
    parts = [start, _line(file)]
    # NumPy counts several times faster than bytes do.
    quotes = (np.count_nonzero(np.frombuffer(p, np.uint8) == quote) for p in parts if quote in p)
    in_quotes = sum(map(int, quotes)) % 2
    room = MAX_LINE_BYTES  # An inch mark opens a quote that never closes.
    while in_quotes and room > 0 and (line := _line(file)):
        parts.append(line)
        in_quotes ^= line.count(quote) % 2
        room -= len(line)
    return b"".join(parts)


def _chunks(
    head: bytes, file: IO[bytes], dialect: Dialect, layout: Layout, reading: Reading, origin: Origin
) -> Iterator[pl.DataFrame]:
    names, row = layout.names, layout.first_row
    first = _split_quickly(head, dialect, names, {})
    if first is None:
        first = _split_patiently(head, row, dialect, layout)
    rest = iter(lambda: _complete(file.read(CHUNK_BYTES), file, dialect), b"")
    second = list(itertools.islice(rest, 1))
    plain = _plain_numbers(first, reading) if second else {}
    if pl.Float64 in plain.values():
        origin.marks.add(".")
    split = partial(_split_quickly, dialect=dialect, names=names, plain=plain)
    later = _ahead(split, itertools.chain(second, rest))
    for chunk, cells in itertools.chain([(head, first)], later):
        if cells is None:
            cells = _split_patiently(chunk, row, dialect, layout)
        yield numbered(_narrowed(cells, plain), row)
        row += cells.height


def _ahead(work: Callable[[bytes], T], chunks: Iterable[bytes]) -> Iterator[tuple[bytes, T]]:
    """Each chunk with the work on it, which goes on while the next few are read."""
    with ThreadPoolExecutor(_CHUNKS_AHEAD) as pool:
        started = ((chunk, pool.submit(work, chunk)) for chunk in chunks)
        waiting = deque(itertools.islice(started, _CHUNKS_AHEAD))
        while waiting:
            waiting.extend(itertools.islice(started, 1))
            chunk, future = waiting.popleft()
            yield chunk, future.result()


def _plain_numbers(head: pl.DataFrame, reading: Reading) -> dict[str, pl.DataType]:
    """The columns of a long file that Polars may parse as it splits, which takes half the time."""
    chosen = set(map(folded, [*reading.kinds, *reading.schema]))
    plain: dict[str, pl.DataType] = {}
    for texts in map(pl.Series.drop_nulls, head):
        are_numbers = len(texts) and not texts.cast(pl.Float64, strict=False).has_nulls()
        if are_numbers and not texts.str.contains(PADDED).any():
            if not texts.cast(pl.Int64, strict=False).has_nulls():
                plain[texts.name] = pl.Int64()
            elif reading.decimal != "," and shows_point(texts):
                plain[texts.name] = pl.Float64()
    return {name: dtype for name, dtype in plain.items() if folded(name) not in chosen}


def _narrowed(cells: pl.DataFrame, plain: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """`cells` with the `plain` columns as numbers, as far as that loses nothing."""
    numbers = (cells[n].cast(to, strict=False) for n, to in plain.items() if cells[n].dtype != to)
    lossless = [n for n in numbers if n.null_count() == cells[n.name].null_count()]
    return cells.with_columns(lossless) if lossless else cells


def _split_quickly(
    chunk: bytes, dialect: Dialect, names: list[str], plain: Mapping[str, pl.DataType]
) -> pl.DataFrame | None:
    """The cells, if the text is as regular as Polars needs it."""
    if not dialect.is_plain(chunk):
        return None
    for types in [plain, {}] if plain else [plain]:
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                chunk,
                has_header=False,
                schema={name: types.get(name, pl.String) for name in names},
                separator=dialect.separator,
                quote_char=dialect.quote,
                truncate_ragged_lines=False,
                missing_columns="insert",
            )
    return None


def _split_patiently(
    chunk: bytes, first_row: int, dialect: Dialect, layout: Layout
) -> pl.DataFrame:
    """The standard library forgives inch marks and spaces before quotes, and tells the row."""
    width = len(layout.names)
    rows: list[list[str]] = []
    try:
        for cells in dialect.rows(_as_text(chunk), strict=True):
            row = first_row + len(rows)
            if len(cells) > width and layout.is_overlong(cells):
                extra = next(cell for cell in cells[width:] if not is_blank(cell))
                raise FileError(
                    f"row {row:,} has {len(cells)} fields where the table has {width}, which "
                    f"leaves {shown(extra)} over; quote values that contain "
                    f"{dialect.separator!r}, or set --separator or --header"
                )
            rows.append(cells)
    except csv.Error as error:
        if dialect.separator == "\t" and dialect.quote != _NO_QUOTE:  # Most TSV quotes nothing.
            return _split_patiently(chunk, first_row, Dialect("\t", _NO_QUOTE, None), layout)
        cause = str(error).replace("unexpected end of data", "it is never closed")
        raise FileError(f"row {first_row + len(rows):,} has a stray quote: {cause}") from error
    return grid(rows, layout.names)
