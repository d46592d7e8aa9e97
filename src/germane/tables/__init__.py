"""Tables and price lists, from files as people save them and from frames in memory.

`formats` and `frames` give cells, `infer` guesses which rows are data and what schema each column
has, and `columns` applies the schemas.
"""

from germane.tables.blocks import Blocks, read_blocks
from germane.tables.payoffs import read_payoffs
from germane.tables.prices import read_prices
from germane.tables.reading import Reading
from germane.tables.table import Table, TableSource, read_table

__all__ = [
    "Blocks",
    "Reading",
    "Table",
    "TableSource",
    "read_blocks",
    "read_payoffs",
    "read_prices",
    "read_table",
]
