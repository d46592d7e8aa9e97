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
from germane.tables.reading import Reading, folded, headed
from germane.tables.table import TableSource, from_cells

PayoffSource: TypeAlias = PayoffTable | TableSource

_ACTION = r"(action|decision|choice|treatment|prediction|predicted|aktion|entscheidung)s?"
_OUTCOME = r"(outcome|result|label|class|truth|actual|state|status|ergebnis)(e?s)?"
_COST = r"(^|[\W_])(cost|loss|penalty|kosten|verlust)(e?s)?([\W_]|$)"
_GAIN = r"profit|gain|payoff|reward|benefit|earn|\bnet\b|gewinn"
_ANY = "any outcome"
_ANY_OUTCOME = ("", "*", "any", "all")
_REMARK = r"(note|remark|comment|description|explanation|reason|source|bemerkung)(s|en)?"
_SHAPES = "a row for each action and a column for each outcome, under a header that names them"


class _Cell(NamedTuple):
    row: int  # in the file
    action: str
    outcome: str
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
        rows, columns = _grid(cells, origin)
        headings = [column[0] for column in columns]
        if not (headed(_ACTION, headings) and headed(_OUTCOME, headings)):
            found = _crossed(rows, columns, list(actions), list(outcomes))
            return _table(found, _is_cost(headings[0]), reading, origin)
        if len(columns) > 3:
            raise FileError(f"it needs one column of amounts, not {shown(headings[2:])}")
        pairs = list(map(_Cell, rows, *columns))[1:]
        found = [
            c._replace(outcome=_ANY) if folded(c.outcome) in _ANY_OUTCOME else c for c in pairs
        ]
        return _table(found, _is_cost(headings[2]), reading, origin)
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


def _grid(cells: pl.DataFrame, origin: Origin) -> tuple[list[int], list[list[str]]]:
    """The rows' numbers and the columns as text, from the header down, with the names first."""
    if bare := re.search(r"below the table: ('[\w-]+')", " ".join(origin.notes)):
        raise FileError(f"{bare[1]} has no amounts; write 0 for none")  # it passed for a footnote
    rows, texts = cells[ROW].to_list(), cells.drop(ROW).cast(pl.String).fill_null("")
    columns = [list(map(tidy, column)) for column in texts]
    if not origin.unnamed >= set(texts.columns):  # the format has its own place for the header
        rows.insert(0, 0)
        for name, column in zip(texts.columns, columns, strict=True):
            column.insert(0, "" if name in origin.unnamed else name)
    columns = [column for column in columns if any(column) and not headed(_REMARK, column[:1])]
    counts = ([str(n) for n in range(first, first + len(rows) - 1)] for first in (0, 1))
    if len(columns) > 3 and columns[0][1:] in counts and not headed(r".*\d.*", columns[1][1:]):
        del columns[0]  # It only numbers the rows.
    if len(rows) < 3 or len(columns) < 3:
        raise FileError(f"it needs at least two actions and two outcomes: {_SHAPES}")
    columns.sort(key=lambda c: (not headed(_ACTION, c[:1]), not headed(_OUTCOME, c[:1])))
    return rows, columns


def _is_cost(heading: str) -> bool:
    """Whether the amounts are headed as costs, which "profit or loss" is not."""
    return bool(re.search(_COST, folded(heading))) and not re.search(_GAIN, folded(heading))


def _crossed(
    rows: list[int], columns: list[list[str]], actions: list[Any], outcomes: list[Any]
) -> list[_Cell]:
    (corner, *down), *others = columns
    if not all(column[0] for column in others):
        raise FileError(f"a column has no heading; it needs {_SHAPES}")
    upright = [
        _Cell(row, name, column[0], column[place])
        for place, (row, name) in enumerate(zip(rows[1:], down, strict=True), 1)
        for column in others
    ]
    turned = [_Cell(row, outcome, action, amount) for row, action, outcome, amount in upright]
    fitting = [cells for cells in (upright, turned) if _lists(cells, actions, outcomes)]
    if len(fitting) == 1:
        return fitting[0]
    of_rows = re.split(r"[\\/]", corner)[:1]  # The corner must tell: "action \ outcome".
    is_symmetric = {cell[1:] for cell in upright} == {cell[1:] for cell in turned}
    if fitting and not headed(f"{_ACTION}|{_OUTCOME}", of_rows) and not is_symmetric:
        raise FileError(
            "its rows may be the actions or the outcomes: head its first column "
            "'action' or 'outcome'"
        )
    return turned if headed(_OUTCOME, of_rows) else upright


def _lists(cells: list[_Cell], actions: list[Any], outcomes: list[Any]) -> bool:
    has_actions = {plain_name(c.action) for c in cells}.issuperset(map(plain_name, actions))
    return has_actions and {plain_name(c.outcome) for c in cells} >= set(map(plain_name, outcomes))


def _table(cells: list[_Cell], costs: bool, reading: Reading, origin: Origin) -> PayoffTable:
    # The amounts are one column, so that each helps to settle the others' decimal mark.
    texts = pl.DataFrame({ROW: [c.row for c in cells], "payoff": [c.amount for c in cells]})
    decimal = reading.decimal or ("." if origin.typed else None)
    as_numbers = Reading(kinds={"payoff": "number"}, decimal=decimal)
    amounts = from_cells(texts, as_numbers, Origin(separator=origin.separator)).frame["payoff"]
    table: dict[str, dict[str, float]] = {}
    spellings: dict[str, str] = {}  # the first of each name
    for cell, written in zip(cells, amounts.cast(pl.Float64), strict=True):
        about = f"row {cell.row}: the payoff of {shown(cell.action)} for {shown(cell.outcome)}"
        if written is None:
            found = f"not {shown(cell.amount)}" if cell.amount else "but is empty; write 0 for none"
            raise FileError(f"{about} must be a number, {found}")
        if not cell.action or not cell.outcome:
            raise FileError(f"row {cell.row} does not name its action or its outcome")
        action = spellings.setdefault(f"action {folded(cell.action)}", _whole(cell.action))
        outcome = spellings.setdefault(folded(cell.outcome), _whole(cell.outcome))
        amount = 0.0 - written if costs else written
        if (first := table.setdefault(action, {}).setdefault(outcome, amount)) != amount:
            raise FileError(f"{about} is both {first:g} and {amount:g}")
    if costs and (amounts <= 0).all():
        raise FileError("its costs are all negative: head them 'payoff', or drop the signs")
    outcomes = dict.fromkeys(name for row in table.values() for name in row if name != _ANY)
    return {
        action: {name: row.get(name, row[_ANY]) for name in outcomes} if _ANY in row else row
        for action, row in table.items()
    }
