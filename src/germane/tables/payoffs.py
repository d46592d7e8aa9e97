"""Payoff tables: actions against outcomes, either way round, or a row for each pair."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from germane.errors import FileError, InputError, shown
from germane.payoffs import PayoffTable
from germane.schema.spellings import tidy
from germane.tables.cells import ROW, Origin, joined, numbered
from germane.tables.files import on_disk
from germane.tables.formats import read_cells
from germane.tables.frames import as_polars
from germane.tables.reading import Reading, folded
from germane.tables.table import TableSource, from_cells

PayoffSource: TypeAlias = PayoffTable | TableSource

_ACTION = r"(action|decision|choice|treatment|prediction|predicted|aktion|entscheidung)s?"
_OUTCOME = r"(outcome|result|label|class|truth|actual|state|status|ergebnis)(e?s)?"
_COST = r"(cost|loss|penalty|kosten|verlust)(e?s)?"
_GAIN = r"profit|gain|payoff|reward|benefit|earn|\bnet\b|gewinn"
_ANY_OUTCOME = ("", "*", "any", "all")
_REMARK = r"(note|remark|comment|description|explanation|reason|source|bemerkung)(s|en)?"
_SHAPES = "a row for each action and a column for each outcome, under a header that names them"


class _Row(NamedTuple):
    number: int  # in the file
    cells: list[str]


class _Cell(NamedTuple):
    row: int
    action: str
    outcome: str | None  # None for every outcome
    amount: str


def read_payoffs(
    source: PayoffSource,
    reading: Reading | None = None,
    *,
    actions: Iterable[Any] = (),
    outcomes: Iterable[Any] = (),
) -> PayoffTable:
    """What each action earns for each outcome, as `Problem` takes it.

    Args:
        source: A table or its path, or a JSON or TOML file of nested mappings. A table has actions
            against outcomes, or the three columns action, outcome and payoff (or cost).
        reading: How to read the file.
        actions: Actions that it must list, which settles which way round it is.
        outcomes: The same for outcomes.
    """
    if isinstance(source, Mapping):
        return source
    reading, origin = reading or Reading(), Origin()
    try:
        if not isinstance(source, str | os.PathLike):
            origin.typed = True
            cells = numbered(as_polars(source, reading, origin), 1)
        else:
            with on_disk(source) as path:
                if (nested := _nested(path, Path(source).suffix.lower())) is not None:
                    return nested
                cells = joined(read_cells(path, replace(reading, header=0), origin))
        header, *body = _grid(cells, origin)
        headings = [folded(cell) for cell in header.cells]
        if _place(_ACTION, headings) and _place(_OUTCOME, headings):
            return _table(_pairs(headings, body), _is_cost(headings), reading, origin)
        cells_across = _crossed(header, body, _names(actions), _names(outcomes))
        return _table(cells_across, _is_cost(headings[:1]), reading, origin)
    except InputError as error:
        raise FileError(f"the payoff table: {error}") from None


def plain_name(name: object) -> str:
    """A name without the differences that a reader overlooks, such as 1.0 for 1."""
    text = _whole(folded(str(name)))
    return {"true": "1", "yes": "1", "false": "0", "no": "0"}.get(text, text)


def _whole(text: str) -> str:
    """A whole number without the decimals that a spreadsheet gave it. Other text as it is."""
    number = re.fullmatch(r"(0|-?[1-9]\d*)([.,]0+)?(e\+0+)?", folded(text))
    return number[1] if number else text


def _names(names: Iterable[Any]) -> set[str]:
    return set(map(plain_name, names))


def _nested(path: Path, suffix: str) -> PayoffTable | None:
    """The mapping in a JSON or TOML file, or under its key "payoffs". None for any other file."""
    try:
        if suffix == ".json":
            content = json.loads(path.read_bytes())
        else:
            content = tomllib.loads(path.read_text("utf-8-sig")) if suffix == ".toml" else None
    except (ValueError, RecursionError) as error:
        raise FileError(str(error)) from None
    return content.get("payoffs", content) if isinstance(content, dict) else None


def _grid(cells: pl.DataFrame, origin: Origin) -> list[_Row]:
    """The header and the rows below it as text: the names first, and no idle column."""
    if bare := re.search(r"below the table: ('[\w-]+')", " ".join(origin.notes)):
        raise FileError(f"{bare[1]} has no amounts; write 0 for none")  # it passed for a footnote
    names = cells.drop(ROW).columns
    texts = cells.drop(ROW).cast(pl.String).fill_null("").rows()
    rows = [_Row(n, list(map(tidy, row))) for n, row in zip(cells[ROW], texts, strict=True)]
    if not origin.unnamed >= set(names):  # the format has its own place for the header
        rows.insert(0, _Row(0, ["" if name in origin.unnamed else name for name in names]))
    columns = [column for column in zip(*(row.cells for row in rows), strict=True) if any(column)]
    columns = [column for column in columns if not re.fullmatch(_REMARK, folded(column[0]))]
    if len(columns) > 3 and _numbers_rows(columns[0]) and _has_words(columns[1][1:]):
        del columns[0]
    columns.sort(key=lambda column: not re.fullmatch(f"{_ACTION}|{_OUTCOME}", folded(column[0])))
    if len(rows) < 3 or len(columns) < 3:
        raise FileError(f"it needs at least two actions and two outcomes: {_SHAPES}")
    return [_Row(row.number, [column[n] for column in columns]) for n, row in enumerate(rows)]


def _numbers_rows(column: tuple[str, ...]) -> bool:
    counts = ([str(first + n) for n in range(len(column) - 1)] for first in (0, 1))
    return list(column[1:]) in counts


def _has_words(cells: Iterable[str]) -> bool:
    return not any(re.search(r"\d", cell) for cell in cells)


def _place(pattern: str, headings: list[str]) -> list[int]:
    return [place for place, heading in enumerate(headings) if re.fullmatch(pattern, heading)]


def _is_cost(headings: list[str]) -> bool:
    """Whether the amounts are headed as costs, which "profit or loss" is not."""
    costs = _place(rf"(.*[\W_])?{_COST}([\W_].*)?", headings)
    return any(not re.search(_GAIN, headings[place]) for place in costs)


def _pairs(headings: list[str], body: list[_Row]) -> list[_Cell]:
    action, outcome = _place(_ACTION, headings)[0], _place(_OUTCOME, headings)[0]
    others = [place for place in range(len(headings)) if place not in (action, outcome)]
    if len(others) > 1:
        raise FileError(
            f"it needs one column of amounts, not {shown([headings[p] for p in others])}"
        )
    [amount] = others
    return [
        _Cell(
            number,
            cells[action],
            None if folded(cells[outcome]) in _ANY_OUTCOME else cells[outcome],
            cells[amount],
        )
        for number, cells in body
    ]


def _crossed(header: _Row, body: list[_Row], actions: set[str], outcomes: set[str]) -> list[_Cell]:
    corner, *across = header.cells
    down = [row.cells[0] for row in body]
    cells = [
        _Cell(row.number, row.cells[0], heading, amount)
        for row in body
        for heading, amount in zip(across, row.cells[1:], strict=True)
    ]
    if not all(across):
        raise FileError(f"a column has no heading; it needs {_SHAPES}")
    upright = actions <= _names(down) and outcomes <= _names(across)
    turned = actions <= _names(across) and outcomes <= _names(down)
    if upright == turned:  # the names do not tell, so the corner must: "action \ outcome"
        of_rows = re.split(r"[\\/]", folded(corner))[:1]
        turned = bool(_place(_OUTCOME, [of_rows[0].strip()]))
        said = turned or _place(_ACTION, [of_rows[0].strip()])
        if upright and not said and not _is_symmetric(cells):
            raise FileError(
                "its rows may be the actions or the outcomes: head its first column "
                "'action' or 'outcome'"
            )
    if not turned:
        return cells
    return [_Cell(row, outcome or "", action, amount) for row, action, outcome, amount in cells]


def _is_symmetric(cells: list[_Cell]) -> bool:
    amounts = {(cell.action, cell.outcome): cell.amount for cell in cells}
    return all(amounts.get((cell.outcome or "", cell.action)) == cell.amount for cell in cells)


def _table(cells: list[_Cell], costs: bool, reading: Reading, origin: Origin) -> PayoffTable:
    amounts = _amounts(cells, reading, origin)
    if costs and max(amounts) <= 0:
        raise FileError("its costs are all negative: head them 'payoff', or drop the signs")
    table: dict[str, dict[str | None, float]] = {}
    spellings: dict[str, str] = {}  # the first of each name
    for cell, written in zip(cells, amounts, strict=True):
        if not cell.action or cell.outcome == "":
            raise FileError(f"row {cell.row} does not name its action or its outcome")
        action = spellings.setdefault(f"action {folded(cell.action)}", _whole(cell.action))
        outcome = cell.outcome and spellings.setdefault(folded(cell.outcome), _whole(cell.outcome))
        amount = 0.0 - written if costs else written
        if (first := table.setdefault(action, {}).setdefault(outcome, amount)) != amount:
            raise FileError(f"{_about(action, outcome)} is both {first:g} and {amount:g}")
    outcomes = dict.fromkeys(name for row in table.values() for name in row if name is not None)
    return {
        action: {name: row.get(name, row[None]) for name in outcomes} if None in row else row
        for action, row in table.items()
    }


def _amounts(cells: list[_Cell], reading: Reading, origin: Origin) -> list[float]:
    """All the amounts as one column, so that each helps to settle the others' decimal mark."""
    texts = [cell.amount or None for cell in cells]
    column = pl.DataFrame(
        {ROW: [cell.row for cell in cells], "payoff": texts}, {ROW: pl.UInt32, "payoff": pl.String}
    )
    decimal = reading.decimal or ("." if origin.typed else None)
    as_numbers = Reading(kinds={"payoff": "number"}, decimal=decimal)
    amounts = from_cells(column, as_numbers, Origin(separator=origin.separator)).frame["payoff"]
    for cell, amount in zip(cells, amounts, strict=True):
        if amount is None:
            found = f"not {shown(cell.amount)}" if cell.amount else "but is empty; write 0 for none"
            about = _about(cell.action, cell.outcome)
            raise FileError(f"row {cell.row}: {about} must be a number, {found}")
    return amounts.cast(pl.Float64).to_list()


def _about(action: str, outcome: str | None) -> str:
    return f"the payoff of {shown(action)}" + ("" if outcome is None else f" for {shown(outcome)}")
