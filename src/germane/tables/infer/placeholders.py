"""Numbers that may stand for empty, such as -999. Only the user knows, so they stay numbers."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from germane.tables.columns import ColumnReader
from germane.tables.infer.kinds import sample_of
from germane.wording import listed

_FEWEST_REPEATS = 3
_FEWEST_DISTINCT = 20  # fewer may be a scale, such as -1, 0 and 1


def placeholder_notes(
    samples: Mapping[str, pl.Series], readers: Mapping[str, ColumnReader]
) -> list[str]:
    """A sentence for each such number."""
    columns = defaultdict(list)
    for name, reader in readers.items():
        if reader.schema.kind == "number" and not reader.is_id and _may_have_one(samples[name]):
            sample = sample_of(samples[name])
            for number in _placeholders(ColumnReader(reader.schema).read(sample, sample.is_null())):
                columns[number].append(name)
    return [
        f"{number:.0f} recurs in {listed(names)}, apart from the other values. It is read as a "
        f"number: if it stands for empty, give --empty {number:.0f}."
        for number, names in columns.items()
    ]


def _may_have_one(cells: pl.Series) -> bool:
    """The ends of a column of numbers rule nearly all out, which spares them a sort."""
    if not cells.dtype.is_numeric():
        return True
    lowest, highest = (str(end).removesuffix(".0") for end in (cells.min(), cells.max()))
    return bool(re.fullmatch(r"-\d+|-inf", lowest) or re.fullmatch("9+|inf", highest))


def _placeholders(sample: pl.Series) -> list[float]:
    """A lone negative or far-off whole number at the bottom, or far-off nines at the top."""
    numbers = sample.cast(pl.Float64).to_numpy()
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(values) <= _FEWEST_DISTINCT:
        return []
    lowest, low, high, highest = values[[0, 1, -2, -1]].tolist()
    far = high - low
    below = lowest < 0 and lowest.is_integer() and (low >= 0 or low - lowest > far)
    above = not f"{highest:.0f}".strip("9") and highest - high > far
    ends = ((lowest, below, counts[0]), (highest, above, counts[-1]))
    return [number for number, apart, count in ends if apart and count >= _FEWEST_REPEATS]
