"""Columns that tell the label by themselves, as a copy of it or a later fact would."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SAMPLE_ROWS = 4_000
_FEWEST_EXPECTED = 20
# Well below what the best honest columns reach: a mushroom's odour leaves about 0.05.
_SHARE_LEFT = 0.01
# A few rows clear nearly every column.
_GLANCE_ROWS = 200
_SHARE_LEFT_AT_A_GLANCE = 0.2


def giveaways(frame: pl.DataFrame, label: str, columns: Iterable[str]) -> list[str]:
    """Those of `columns` in whose order neighbouring rows all but never differ in `label`."""
    size = min(frame.height, _SAMPLE_ROWS)
    rows = np.random.default_rng(0).choice(frame.height, size, replace=False)

    def tally(names: list[str], size: int) -> Iterator[tuple[str, tuple[int, float, int]]]:
        sample = frame.select(pl.col(label, *names).gather(rows[:size]))
        ranks = sample.select(pl.all().rank("dense").fill_null(0)).to_numpy().astype(np.int64)
        for place, name in enumerate(names, 1):
            yield name, _changes(ranks[:, place], ranks[:, 0], sample[name].dtype != pl.String)

    suspects = [
        name
        for name, (changes, expected, _) in tally(list(dict.fromkeys(columns)), _GLANCE_ROWS)
        if changes <= _SHARE_LEFT_AT_A_GLANCE * expected
    ]
    return [
        name
        for name, (changes, expected, pairs) in tally(suspects, size)
        if 2 * pairs >= size and expected >= _FEWEST_EXPECTED and changes <= _SHARE_LEFT * expected
    ]


def _changes(
    values: NDArray[np.int64], classes: NDArray[np.int64], ordered: bool
) -> tuple[int, float, int]:
    """How many neighbours differ in class, how many would by chance, and how many there are."""
    order = np.argsort(values, kind="stable")
    differs = np.diff(classes[order]) != 0
    tied = np.diff(values[order]) == 0
    counts = np.bincount(classes)
    if not ordered:
        pairs, changes = tied.sum(), differs[tied].sum()
    else:  # Even a perfect column goes once from each class to the next.
        steps = min(differs[~tied].sum(), np.count_nonzero(counts) - 1)
        pairs, changes = len(differs) - steps, differs.sum() - steps
    return changes, pairs * (1 - np.sum((counts / len(classes)) ** 2)), pairs
