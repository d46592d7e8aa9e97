"""One case in the form that the models read."""

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.state import Scratch, Vector, zeros
from germane.learners.case import Case
from germane.learners.scout.features import Encoder, Feature


class Example(Scratch):
    """The given values (known columns and free sources), then each purchase's, in order.

    The network reads places from `first` on; those before are for the additive model alone.
    """

    count: int
    first: int
    columns: Vector[np.int64]  # [place]
    values: Vector[np.float64]
    rows: Vector[np.int64]
    fractions: Vector[np.float32]
    linears: Vector[np.float32]
    purchases: int
    sources: Vector[np.int64]  # [purchase]
    starts: Vector[np.int64]  # purchase p has places starts[p] to starts[p + 1]
    stake: float

    def __init__(self, case: Case) -> None:
        columns = len(case.values)
        sources = len(case.prices)
        self.columns = zeros(columns, np.int64)
        self.values = zeros(columns, np.float64)
        self.rows = zeros(columns, np.int64)
        self.fractions = zeros(columns, np.float32)
        self.linears = zeros(columns, np.float32)
        self.sources = zeros(sources, np.int64)
        self.starts = zeros(sources + 1, np.int64)

    @kernel
    def clear(self, stake: float) -> None:
        self.count = self.first = self.purchases = self.starts[0] = 0
        self.stake = stake

    @kernel
    def append(self, encoder: Encoder, column: int, value: float) -> None:
        """Add a value to the latest purchase or, before any, to those given."""
        self.columns[self.count] = column
        self.set_value(encoder, self.count, value)
        self.count += 1
        self.starts[self.purchases] = self.count

    @kernel
    def set_value(self, encoder: Encoder, place: int, value: float) -> None:
        row, fraction, linear = encoder.encode(self.columns[place], value)
        self.values[place] = value
        self.rows[place] = row
        self.fractions[place] = fraction
        self.linears[place] = linear

    @kernel
    def begin_purchase(self, source: int) -> None:
        self.sources[self.purchases] = source
        self.purchases += 1

    @kernel
    def feature(self, place: int) -> Feature:
        return self.rows[place], self.fractions[place], self.linears[place]
