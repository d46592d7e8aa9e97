"""Numbers that may stand for empty, such as -999. Only the user knows, so they stay numbers."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from germane.schema import ColumnSchema
from germane.tables.columns import ColumnReader
from germane.tables.infer.kinds import sample_of
from germane.wording import listed

_SUSPECT = re.compile(r"^-\d+(\.0+)? | 9+(\.0+)?$|inf")  # as a lowest and a highest value
_FEWEST_REPEATS = 3
_FEWEST_DISTINCT = 20  # fewer may be a scale, such as -1, 0 and 1


def placeholder_notes(
    samples: Mapping[str, pl.Series], readers: Mapping[str, ColumnReader]
) -> list[str]:
    """A sentence for each such number."""
    columns = defaultdict(list)
    for name, reader in readers.items():
        if reader.schema.kind == "number" and not reader.is_id:
            for number in _placeholders(samples[name], reader.schema):
                columns[number].append(name)
    return [
        f"{number:.0f} recurs in {listed(names)}, apart from the other values. It is read as a "
        f"number: if it stands for empty, give --empty {number:.0f}."
        for number, names in columns.items()
    ]


def _placeholders(cells: pl.Series, schema: ColumnSchema) -> list[float]:
    """A lone negative or far-off whole number at the bottom, or far-off nines at the top."""
    if cells.dtype.is_numeric() and not _SUSPECT.search(f"{cells.min()!s} {cells.max()!s}"):
        return []  # which spares nearly every column of a frame a sort
    sample = sample_of(cells)
    numbers = ColumnReader(schema).read(sample, sample.is_null()).drop_nulls().cast(pl.Float64)
    values, counts = np.unique(numbers.to_numpy(), return_counts=True)
    if len(values) <= _FEWEST_DISTINCT:
        return []
    lowest, low, high, highest = values[[0, 1, -2, -1]].tolist()
    far = high - low
    below = lowest < 0 and lowest.is_integer() and (low >= 0 or low - lowest > far)
    above = not f"{highest:.0f}".strip("9") and highest - high > far
    ends = ((lowest, below, counts[0]), (highest, above, counts[-1]))
    return [number for number, apart, count in ends if apart and count >= _FEWEST_REPEATS]
