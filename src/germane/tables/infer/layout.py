"""Where the table lies in a grid of text: under titles, above notes, between empty rows."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from germane.errors import FileError, shown
from germane.schema.spellings import NO_NUMBER, folded
from germane.tables.cells import BLANK, ROW, Origin, Row, distinct_names, is_blank, joined
from germane.wording import counted, listed

HEAD_ROWS = 200
MAX_COLUMNS = 20_000
_FOOT_ROWS = 50

# A loose likeness of a number, date or truth value: enough to tell data from a column's name.
_VALUE = re.compile(r"(?:[A-Z]{3} |[A-Z]{1,2}\$)?\W*\d[\d\WeETZ]*(?: \w{1,3})?|(?i:true|false)")
_NAME = re.compile(r"[\w.()-]+( [\w.()-]+)?")
# How Qualtrics and SurveyMonkey end a header of several rows.
_SURVEY_MARK = re.compile(r"""\{['"]ImportId.*|(Open-Ended )?Response""")
TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt:?")


class _Shape:
    """A row by where it has anything, values, and words."""

    def __init__(self, number: int, cells: Row) -> None:
        self.number = number
        self.cells = cells
        self.is_comment = bool(cells) and cells[0].startswith(("# ", "##"))
        self.filled = {
            index: text for index, cell in enumerate(cells) if not is_blank(text := cell.strip())
        }
        self.values = {index for index, text in self.filled.items() if _VALUE.fullmatch(text)}
        said = {index for index, text in self.filled.items() if text.casefold() not in NO_NUMBER}
        self.words = said - self.values


class Layout:
    """The header and the usual look of a row, as the first rows of a grid show them."""

    def __init__(self, head: Sequence[Row], header: int | None, origin: Origin) -> None:
        if max(map(len, head), default=0) > MAX_COLUMNS:
            raise FileError(f"more columns than the limit of {MAX_COLUMNS:,}")
        self._origin = origin
        everything = [_Shape(number, cells) for number, cells in enumerate(head, 1)]
        rows = [row for row in everything if row.filled and row.number >= (header or 0)]
        if header and (not rows or rows[0].number != header):
            raise FileError(f"row {header:,} is empty, so it cannot be the header")
        if not rows:
            raise FileError("the file is empty")
        while not header and len(rows) > 1 and rows[0].is_comment and rows[1].is_comment:
            del rows[0]  # Only the last comment can be a header.
        self._rows = [row for row in rows if len(row.filled) > 1] or rows
        filled = Counter(index for row in self._rows for index in row.filled)
        values = Counter(index for row in self._rows for index in row.values)
        words = Counter(index for row in self._rows for index in row.words)
        self._usual = {index for index in filled if 2 * filled[index] >= len(self._rows)}
        self._valued = {index for index in values if values[index] >= words[index]}
        self._marked = [row for row in self._rows[1:5] if self._is_marked(row)]

        top, named = (rows[0], True) if header else self._find_top()
        named = named and header != 0
        below = [row for row in rows if row.number > top.number]
        headings = _aligned(top.cells, [row.cells for row in below])
        self._header = [folded(cell) for cell in headings] if named else None
        self.first_row = top.number
        self._note("above the table", [row for row in everything[: top.number - 1] if row.filled])
        if named:
            subheadings = self._subheadings(below)
            self._note("under the header", subheadings)
            self.first_row = [top, *subheadings][-1].number + 1
            options = next((row for row in below[:1] if row in self._marked), None)
            self.names = distinct_names(list(_headings(headings, options)), origin)
        else:
            width = Counter(len(row.cells) for row in self._rows).most_common(1)[0][0]
            self.names = distinct_names([""] * width, origin)
            origin.notes.append(
                f"Found no header, so the columns are column_1 to column_{width} "
                "(--header names its row)."
            )

    def _find_top(self) -> tuple[_Shape, bool]:
        """The table's first row, and whether it is a header."""
        for marked in self._marked[:1]:
            above = [row for row in self._rows if 0 < marked.number - row.number <= 2]
            return self._header_among(above or self._rows[:1]), True
        wide = [row for row in self._rows if 2 * len(row.filled) > len(self._usual)] or self._rows
        candidates, run = [], 0
        for row in wide if self._valued else []:
            run = 0 if self._is_wordy(row) else run + 1
            if run == 3:
                break
            if run == 0:
                candidates.append(row)
        if candidates:
            return self._header_among(candidates), True
        if not self._valued:
            wide = [row for row in wide if self._usual <= row.filled.keys()] or wide
        return wide[0], self._stands_out(wide[0])

    def _is_marked(self, row: _Shape) -> bool:
        marks = [index for index, text in row.filled.items() if _SURVEY_MARK.fullmatch(text)]
        is_lone = not any(_recurs(row, index, self._rows) for index in marks)
        return is_lone and len(marks) > len(row.values & self._valued)

    def _header_among(self, rows: Sequence[_Shape]) -> _Shape:
        best = max(rows, key=self._likeness_to_header)
        for row in rows:  # Names stand over questions, even if a few of them repeat.
            is_full = row.number == best.number - 1 and row.filled.keys() >= best.filled.keys()
            if is_full and len(set(row.filled.values())) >= 0.8 * len(row.filled):
                return best if row.is_comment else row
        return best

    def _likeness_to_header(self, row: _Shape) -> tuple[bool, int, bool]:
        """A header is the most varied row, and what it heads follows without a gap."""
        followed = any(other.number == row.number + 1 for other in self._rows)
        return not row.is_comment, len(set(row.filled.values())), followed

    def _is_wordy(self, row: _Shape) -> bool:
        return len(row.words & self._valued) > len(row.values & self._valued)

    def _stands_out(self, top: _Shape) -> bool:
        """Whether a first row that is not plainly a header differs from the rows below it."""
        below = [row for row in self._rows if row.number > top.number]
        below = [row for row in below if row.cells != top.cells or top.values]
        if top.words & self._valued - {index for row in below for index in row.words}:
            return True
        numbers = [top.filled[index] for index in sorted(top.values)]
        if numbers and all(text.isdecimal() and len(text) < 5 for text in numbers):
            start = int(numbers[0])
            counts_up = list(map(int, numbers)) == list(range(start, start + len(numbers)))
            if counts_up and (len(numbers) > 2 if start < 2 else len(numbers) > 1 and start > 1900):
                return True  # Columns named 0, 1, 2 or by years.
        recurs = []
        for index in top.words:
            levels = Counter(row.filled.get(index) for row in below)
            if not self._valued or 10 * len(levels) <= len(below):
                recurs.append(top.filled[index] in levels)
        if self._valued:
            return bool(recurs) and not any(recurs) and all(map(str.isdecimal, numbers))
        return 2 * sum(recurs) <= len(recurs)

    def _subheadings(self, below: Sequence[_Shape]) -> list[_Shape]:
        """The rows under the header that describe its columns: units, or a survey's questions."""
        marked = [place for place, row in enumerate(below[:2], 1) if row in self._marked]
        count = max(marked, default=0)
        while count < min(3, len(below) - 1) and self._describes(below[count], below):
            count += 1
        return list(below[:count])

    def _describes(self, row: _Shape, below: Sequence[_Shape]) -> bool:
        words = row.words - self._valued
        if row.values & self._valued or any(_recurs(row, index, below) for index in words):
            return False
        # Words among numbers stand out, and so do questions, and new text where the rest recurs.
        odd = len(row.words & self._valued)
        is_bracketed = all(text[0] in "([" for text in row.filled.values())
        if odd and (is_bracketed or row.filled.keys() <= self._valued):
            return True
        for index in words:
            levels = Counter(other.filled[index] for other in below[3:] if index in other.filled)
            is_rare = 20 * list(levels.values()).count(1) < levels.total()
            odd += is_rare or row.filled[index].endswith("?")
        return odd > 1

    def _note(self, where: str, rows: Sequence[_Shape]) -> None:
        if rows:
            example = shown(" ".join(rows[0].filled.values()))
            self._origin.notes.append(f"Set aside {counted(len(rows), 'row')} {where}: {example}.")

    def is_overlong(self, cells: Row) -> bool:
        """Whether a row of data runs past the last column."""
        shape = _Shape(0, cells)
        return max(shape.filled, default=0) >= len(self.names) and not shape.is_comment

    def body(self, chunks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The rows of data alone, from numbered chunks that start at `first_row`."""
        empty_rows, headers, titles = 0, 0, []
        foot = None  # The last rows so far, held back until it is known whether notes end them.
        for chunk in chunks:
            empty, repeats = self._interruptions(chunk)
            if len(empty):
                self._refuse_another_table(chunk, empty, repeats)
                chunk = chunk.filter(~pl.col(ROW).is_in(empty.implode()))
            if foot is not None:
                chunk = joined([foot, chunk])
            if len(repeats):
                ends = chunk[ROW].search_sorted(repeats)
                above = [row for end in ends for row in self._closing_notes(chunk[:end])]
                titles += above
                gone = [*repeats, *(row.number for row in above)]
                chunk = chunk.filter(~pl.col(ROW).is_in(gone))
            empty_rows += len(empty)
            headers += len(repeats)
            foot = chunk.tail(_FOOT_ROWS)
            yield chunk.head(chunk.height - foot.height)
        assert foot is not None
        notes = self._closing_notes(foot)
        yield foot.head(foot.height - len(notes))
        if headers:
            self._origin.notes.append(f"Joined {headers + 1:,} tables that have the same header.")
        self._note("between the tables", titles)
        self._note("below the table", notes)
        if empty_rows:
            self._origin.notes.append(f"Set aside {counted(empty_rows, 'empty row')}.")

    def _interruptions(self, chunk: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """The numbers of the empty rows, and of the rows that repeat the header."""
        # One column rules out nearly every row, which spares a pass over all the others.
        key = min((index for index in self._usual if index < len(self.names)), default=0)
        name = pl.escape_regex(self._header[key]) if self._header else ""
        column = chunk[self.names[key]]
        odd = column.is_null()
        if column.dtype == pl.String:
            odd |= column.str.contains(rf"(?i)^(?:{BLANK}|\W*{name}\s*)$")
        if not odd.any():
            return chunk[ROW].clear(), chunk[ROW].clear()
        suspects = _as_text(chunk.filter(odd))
        cells = pl.exclude(ROW)
        is_empty = pl.all_horizontal(cells.str.contains(f"^{BLANK}$"))
        is_header = pl.all_horizontal(
            pl.col(column).str.strip_chars(" \t\ufeff").str.to_lowercase().eq_missing(text)
            for column, text in zip(self.names, self._header or self.names, strict=True)
            if not is_blank(text)
        )
        return suspects.filter(is_empty)[ROW], suspects.filter(is_header)[ROW]

    def _refuse_another_table(
        self, chunk: pl.DataFrame, empty: pl.Series, repeats: pl.Series
    ) -> None:
        """Raise if, just after an empty row, other column names stand over more values."""
        gaps = empty.filter(~(empty + 1).is_in(empty.implode())).head(_FOOT_ROWS)
        for gap in gaps:
            rows = _shapes(chunk.slice(gap - chunk[ROW][0] + 1, 4))
            for row, following in itertools.pairwise(rows):
                if row.values:
                    break
                heads = len(row.words) > 1 and self._is_wordy(row) and row.words & following.values
                if heads and row.number not in repeats:
                    raise FileError(
                        f"row {row.number:,} starts a second table with other columns "
                        f"({listed([*row.filled.values()])}); save each table by itself"
                    )

    def _closing_notes(self, chunk: pl.DataFrame) -> list[_Shape]:
        """The last rows of `chunk`, as far as they are remarks or a total."""
        rows = _shapes(chunk.tail(_FOOT_ROWS))
        notes: list[_Shape] = []
        for before, row in reversed(list(itertools.pairwise(rows))):
            index, text = next(iter(row.filled.items()), (0, ""))
            if len(self._usual) > 2:
                room = len(self._usual) // 2 if self._valued else 1
                is_total = bool(row.values and TOTAL.fullmatch(folded(text)))
            else:  # In a list of pairs, a lone name has lost its value.
                is_name = row.number == before.number + 1 and _NAME.fullmatch(text)
                room, is_total = (0 if is_name else len(self._usual) - 1), False
            is_remark = len(row.filled) <= room and not row.values & self._valued
            if not (is_remark or is_total) or _recurs(row, index, [*self._rows, *rows]):
                break
            notes.insert(0, row)
        return notes


def _headings(cells: Row, options: _Shape | None) -> Iterator[str]:
    """Tidy names. A survey heads only the first of a question's columns, with `options` below."""
    question = ""
    for index, cell in enumerate(cells):
        heading = "" if is_blank(cell) else cell
        question = heading or question
        if options and not heading and index in options.filled:
            heading = f"{question} {options.filled[index]}"
        yield " ".join(unicodedata.normalize("NFC", heading).split())


def _aligned(header: Row, below: Sequence[Row]) -> Row:
    """The header over its columns: NumPy starts it with "#", R leaves row numbers unnamed."""
    surplus = {len(header) - len(row) for row in below}
    if surplus == {1} and header[0] == "#":
        return header[1:]
    if surplus == {-1} and all(row[0] == str(n) and row[-1] for n, row in enumerate(below, 1)):
        return ["", *header]
    return header


def _recurs(row: _Shape, index: int, rows: Iterable[_Shape]) -> bool:
    """Whether a cell's text is also a value of its column in another row of data."""
    return any(
        other.filled.get(index) == row.filled.get(index) and len(other.filled) > 1
        for other in rows
        if other.number != row.number
    )


def _as_text(chunk: pl.DataFrame) -> pl.DataFrame:
    return chunk.with_columns(pl.exclude(ROW).cast(pl.String).fill_null(""))


def _shapes(chunk: pl.DataFrame) -> list[_Shape]:
    return [_Shape(number, cells) for number, *cells in _as_text(chunk).iter_rows()]
