"""Price lists: a column of names and a column of prices, or one row of prices under the names."""

import math
from dataclasses import replace

import polars as pl

from germane.errors import FileError, shown
from germane.schema.spellings import tidy
from germane.tables.cells import ROW, distinct_names
from germane.tables.infer.layout import TOTAL
from germane.tables.reading import Reading, folded, headed
from germane.tables.table import Table, TableSource, cells_of, from_cells
from germane.wording import listed

_PRICE = r"(price|cost|fee|preis|kosten|prix|precio)s?"
_NAME = r"(source|column|name|feature|attribute|variable|test)s?([ _]name)?"


def read_prices(source: TableSource, reading: Reading | None = None) -> dict[str, float]:
    """Each source's price, from a file or a table in memory."""
    reading = reading or Reading()
    with cells_of(source, reading) as (cells, origin):
        first = [tidy(str(cell or "")) for row in cells.drop(ROW).head(1).rows() for cell in row]
        if reading.header is None and headed(_PRICE, first) and headed(_NAME, first):
            cells = cells[1:]  # What was taken for the header only stands over the real one.
            cells.columns = [ROW, *distinct_names(first, origin)]
        # Names are taken as written: "NA" is a test for sodium.
        if cells.height > 1 and (names := headed(_NAME, cells.columns)):
            reading = replace(reading, kinds={names[0]: "id"})
        return _prices(from_cells(cells, reading, origin), cells.drop(ROW))


def _prices(table: Table, cells: pl.DataFrame) -> dict[str, float]:
    columns = [name for name in table.frame.columns if table.kinds[name] != "empty"]
    numeric = [name for name in columns if table.frame[name].dtype.is_numeric()]
    if table.frame.height == 1 and numeric == columns and not headed(_PRICE, columns):
        return _checked([(name, table.numbers(name)[0]) for name in columns])
    words = [name for name in columns if name not in numeric]
    names = (headed(_NAME, columns) or words or columns)[0]
    others = [name for name in columns if name != names]
    amounts = (
        headed(_PRICE, others)
        or headed(rf"(.*[\W_])?{_PRICE}([\W_].*)?", others)
        or [name for name in others if name in numeric]
        or others
    )
    if len(amounts) != 1:
        raise FileError(
            "a price list needs a column headed 'source' and one headed 'price', "
            f"but this has {listed(columns)}"
        )
    written = cells.get_column(names, default=table.frame[names]).cast(pl.String).fill_null("")
    pairs = list(zip(map(tidy, written), table.numbers(amounts[0]), strict=True))
    *items, (last, total) = pairs
    if TOTAL.fullmatch(folded(last)) and math.isclose(total or 0, sum(p or 0 for _, p in items)):
        pairs = items
    return _checked(pairs)


def _checked(pairs: list[tuple[str, float | None]]) -> dict[str, float]:
    prices: dict[str, float] = {}
    for name, price in pairs:
        if not name:
            raise FileError(f"the price {price} has no source beside it")
        if price is None:
            raise FileError(f"{shown(name)} has no price; write 0 if it is free")
        if price < 0:
            raise FileError(f"the price of {shown(name)} must be 0 or more, not {price:g}")
        if prices.setdefault(name, price) != price:
            raise FileError(f"{shown(name)} has two prices, {prices[name]:g} and {price:g}")
    return prices
