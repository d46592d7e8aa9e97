"""Raw values as features: rows of the weight tables, with the amount of each (eq. 1).

A number lies between two of its column's knots, which are evenly spaced in rank, and also has a
linear term. A category has a row in a pool that all columns share.
"""

from typing import TypeAlias

import numpy as np

from germane.kernels.draws import mix
from germane.kernels.jit import kernel
from germane.kernels.ranks import Ranks
from germane.kernels.state import State, Vector, zeros
from germane.kernels.values import is_number, label_of

# The pool's rows come first, so that adding a column only appends rows. Then, for each column:
KNOTS = 13
LINEAR = KNOTS
EMPTY = KNOTS + 1
UNSEEN = KNOTS + 2  # any category that has no row
ROWS_PER_COLUMN = KNOTS + 3

POOL = 4096
WAYS = 8  # rows among which a category may lie, as in a set-associative cache
NO_ROW = -1
CATEGORY = -1.0  # in place of a fraction

WIDEST_TIE = 0.2  # of the scale of ranks, so that a column of mostly zeros keeps its detail
FARTHEST = 4.0  # mean deviations, past which a number counts no further

Feature: TypeAlias = tuple[int, float, float]  # a row, the fraction of the way to the next, a slope


@kernel
def first_row(column: int) -> int:
    return POOL + column * ROWS_PER_COLUMN


@kernel
def linear_row(knot_row: int) -> int:
    return (knot_row & -ROWS_PER_COLUMN) + LINEAR


@kernel
def is_knot(row: int) -> bool:
    return row >= POOL and row % ROWS_PER_COLUMN < KNOTS


class Encoder(State):
    """The scales and categories seen so far. The least used category makes way for a new one."""

    ranks: Ranks
    keys: Vector[np.int64]  # [pool row]: a hash of its column and label, or 0
    uses: Vector[np.float32]  # [pool row]: recent
    columns: Vector[np.int32]  # [row]

    def __init__(self, columns: int) -> None:
        self.ranks = Ranks(columns, WIDEST_TIE)
        self.keys = zeros(POOL, np.int64)
        self.uses = zeros(POOL, np.float32)
        self.columns = zeros(POOL + columns * ROWS_PER_COLUMN, np.int32)
        self.columns[POOL:] = np.repeat(np.arange(columns), ROWS_PER_COLUMN)

    @kernel
    def encode(self, column: int, value: float) -> Feature:
        if is_number(value):
            rank = self.ranks.rank(column, value)
            distance = min(max(self.ranks.distance(column, value), -FARTHEST), FARTHEST)
            # The rank suits any distribution; the distance keeps sums of columns straight.
            linear = 1.6 * (rank - self.ranks.centres[column]) + 0.4 * distance
            knot = int(rank * (KNOTS - 1))
            return first_row(column) + knot, rank * (KNOTS - 1) - knot, linear
        if label_of(value) == 0:
            return first_row(column) + EMPTY, CATEGORY, 0.0
        row = self.find(column, value)
        return (first_row(column) + UNSEEN if row == NO_ROW else row), CATEGORY, 0.0

    @kernel
    def find(self, column: int, category: float) -> int:
        key = _key(column, category)
        first = key % POOL & -WAYS
        for row in range(first, first + WAYS):
            if self.keys[row] == key:
                return row
        return NO_ROW

    @kernel
    def admit(self, column: int, category: float) -> int:
        """Give a new category the least used row of its set."""
        key = _key(column, category)
        row = first = key % POOL & -WAYS
        for other in range(first + 1, first + WAYS):
            if self.uses[other] < self.uses[row]:
                row = other
        self.keys[row] = key
        self.uses[row] = 0
        self.columns[row] = column
        return row

    @kernel
    def erase(self, column: int, value: float) -> None:
        """Take one use of a value back, and with its last use, the value itself."""
        if is_number(value):
            self.ranks.erase(column, value)
            return
        row = self.find(column, value)
        if row != NO_ROW:
            self.uses[row] -= 1
            if self.uses[row] < 1 / 2:
                self.keys[row] = 0
                self.uses[row] = 0

    @kernel
    def in_use(self, row: int) -> bool:
        return bool(row >= POOL or self.keys[row])

    @kernel
    def decay(self, keep: float) -> None:
        for row in range(POOL):
            self.uses[row] = self.uses[row] * keep + 1e-12 - 1e-12  # no slow subnormal floats


@kernel
def _key(column: int, category: float) -> int:
    return max(mix(label_of(category), column), 1)
