"""Where a number stands among those seen before, which no scale or outlier can upset."""

import numpy as np

from germane.kernels.draws import mix
from germane.kernels.jit import kernel
from germane.kernels.state import Matrix, Scratch, State, Vector, zeros

SAMPLE = 512  # numbers kept per column
KNOTS = 32  # of the piecewise-linear distribution function; a power of two, for the search
THINNING = 32  # once the sample is full, one number in this many replaces an older one
# The knots stay put, since learners' weights are tied to them, until the sample's distribution
# is this far from theirs. By the Kolmogorov-Smirnov law, chance does that once in 50,000 checks.
DRIFT = 0.15


class Distinct(Scratch):
    """A sample's distinct numbers, in order, and the rank of each."""

    numbers: Vector[np.float64]
    ranks: Vector[np.float64]
    centre: float

    def __init__(self) -> None:
        self.numbers, self.ranks = zeros(SAMPLE, np.float64), zeros(SAMPLE, np.float64)


class Ranks(State):
    """An online estimate of each column's distribution function, in constant memory.

    One repeated number takes up at most about `widest_tie` of the scale. Below 1, a column that
    is mostly zeros keeps room for its other numbers.
    """

    widest_tie: float
    seen: Vector[np.int64]
    kept: Vector[np.int64]
    sample: Matrix[np.float64]
    knots: Matrix[np.float64]  # ascending; the last repeats where there are too few numbers
    heights: Matrix[np.float32]  # the rank at each knot
    centres: Vector[np.float32]  # the mean rank, which capped ties move off 1/2
    means: Vector[np.float64]  # of the halved numbers, whose differences cannot overflow
    deviations: Vector[np.float64]  # their mean distance from that
    distinct: Distinct

    def __init__(self, columns: int, widest_tie: float = 1.0) -> None:
        self.widest_tie = widest_tie
        self.seen, self.kept = zeros(columns, np.int64), zeros(columns, np.int64)
        self.sample = zeros((columns, SAMPLE), np.float64)
        self.knots = zeros((columns, KNOTS), np.float64)
        self.heights = np.full((columns, KNOTS), 0.5, np.float32)
        self.means, self.deviations = zeros(columns, np.float64), np.full(columns, np.inf)
        self.centres, self.distinct = np.full(columns, 0.5, np.float32), Distinct()

    @kernel
    def rank(self, column: int, number: float) -> float:
        """The share of numbers below this one, with ties counting half: between 0 and 1."""
        left = 0
        for step in (16, 8, 4, 2, 1):
            left += step * (self.knots[column, left + step] <= number)
        right = min(left + 1, KNOTS - 1)
        low, high = self.knots[column, left] / 2, self.knots[column, right] / 2  # cannot overflow
        along = min(max(number / 2 - low, 0.0), high - low) / max(high - low, 1e-300)
        below = self.heights[column, left]
        return below + along * (self.heights[column, right] - below)  # type: ignore[no-any-return]

    @kernel
    def distance(self, column: int, number: float) -> float:
        """From the mean, in mean absolute deviations."""
        return (number / 2 - self.means[column]) / self.deviations[column]  # type: ignore[no-any-return]

    @kernel
    def observe(self, column: int, number: float) -> bool:
        """Count a number, and say whether the column's knots may have moved."""
        self.seen[column] += 1
        # Thinning by a hash rather than a stride, which a periodic column would defeat.
        if self.seen[column] <= SAMPLE or mix(0, self.seen[column]) % THINNING == 0:
            self.sample[column, self.kept[column] % SAMPLE] = number
            self.kept[column] += 1
            kept = self.kept[column]
            if (kept & (kept - 1) == 0) if kept <= SAMPLE else kept % (SAMPLE // 2) == 0:
                self._refresh(column)
                return True
        return False

    @kernel
    def erase(self, column: int, number: float) -> None:
        """Take one observation of `number` out of the sample, and the last one out of the knots."""
        size = min(self.kept[column], SAMPLE)
        found = 0
        place = 0
        for each in range(size):
            if self.sample[column, each] == number:
                found += 1
                place = each
        if found:
            self.sample[column, place] = self.sample[column, size - 1]
            self.sample[column, size - 1] = 0.0
            self.kept[column] = size - 1
        is_knot = False
        for knot in range(KNOTS):
            is_knot |= self.knots[column, knot] == number
        if is_knot and found <= 1:
            self._refit(column)

    @kernel
    def _refit(self, column: int) -> None:
        """Place the knots afresh, by what is in the sample."""
        for knot in range(KNOTS):
            self.knots[column, knot] = 0.0
            self.heights[column, knot] = 2.0 if self.kept[column] else 0.5  # 2 is sure to drift
        self.means[column] = 0.0
        self.deviations[column] = np.inf
        self.centres[column] = 0.5
        if self.kept[column]:
            self._refresh(column)

    @kernel
    def _refresh(self, column: int) -> None:
        count = self._rank_sample(column)
        numbers, ranks = self.distinct.numbers, self.distinct.ranks
        drifted = self.kept[column] <= SAMPLE
        for place in range(0, count, 1 + count // KNOTS):
            drifted |= abs(self.rank(column, numbers[place]) - ranks[place]) > DRIFT
        if drifted:
            self._measure(column)
            self.centres[column], place = self.distinct.centre, -1
            for knot in range(KNOTS):
                # The next number at or past this knot's share, leaving one for each later knot.
                place = min(place + 1, count - 1)
                while ranks[place] < knot / (KNOTS - 1) and count - place > KNOTS - knot:
                    place += 1
                self.knots[column, knot], self.heights[column, knot] = numbers[place], ranks[place]

    @kernel
    def _measure(self, column: int) -> None:
        size, mean, deviation = min(self.kept[column], SAMPLE), 0.0, 0.0
        for place in range(size):
            mean += (self.sample[column, place] / 2 - mean) / (place + 1)
        for place in range(size):
            deviation += abs(self.sample[column, place] / 2 - mean) / size
        self.means[column], self.deviations[column] = mean, deviation or np.inf

    @kernel
    def _rank_sample(self, column: int) -> int:
        """Fill `distinct`, and return its length."""
        size = min(self.kept[column], SAMPLE)
        numbers, ranks = self.distinct.numbers, self.distinct.ranks
        for place in range(size):
            numbers[place] = self.sample[column, place]
        _sort(numbers, size)
        count = 0
        for place in range(size):
            if count == 0 or numbers[place] != numbers[count - 1]:
                numbers[count], ranks[count] = numbers[place], 0.0
                count += 1
            ranks[count - 1] += 1
        whole = widest = float(size)
        for _ in range(8):  # capping the ties shrinks the whole, and so the cap
            widest, whole = max(whole * self.widest_tie, 1.0), 0.0
            for place in range(count):
                whole += min(ranks[place], widest)
        below = self.distinct.centre = 0.0
        for place in range(count):
            width = min(ranks[place], widest) / whole
            self.distinct.centre += (below + width / 2) * ranks[place] / size
            ranks[place] = below + width / 2
            below += width
        return count


@kernel
def _sort(numbers: Vector[np.float64], size: int) -> None:
    """Shell's sort, with Ciura's gaps. Numba's own sort would allocate."""
    for gap in (132, 57, 23, 10, 4, 1):
        for unsorted in range(gap, size):
            number, place = numbers[unsorted], unsorted
            while place >= gap and numbers[place - gap] > number:
                numbers[place] = numbers[place - gap]
                place -= gap
            numbers[place] = number
