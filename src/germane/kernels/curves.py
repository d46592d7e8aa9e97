"""Functions of whole `lanes` at once. The curves are good to about five digits."""

import math

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.lanes import (
    BLOCK,
    Lanes,
    bits_of,
    block,
    floor,
    from_bits,
    highest,
    larger,
    smaller,
)
from germane.kernels.state import Matrix

# A float32's bits are about 2^23 times (its base-2 logarithm + 127).
ONE_EXPONENT = 2.0**23
EXPONENT_BIAS = 127.0
LN2 = math.log(2)
WIDEST = 60.0  # exponents are clipped here, well inside what a float32 holds


@kernel
def exp(lanes: Lanes) -> Lanes:
    """A power of two, times Taylor's series for the rest, which is at most ln(2) / 2."""
    clipped = smaller(larger(lanes, -WIDEST), WIDEST)
    twos = floor(clipped * (1 / LN2) + 0.5)
    rest = clipped - twos * LN2
    square = rest * rest
    series = 1.0 + rest + square * (1 / 2 + rest * (1 / 6) + square * (1 / 24 + rest * (1 / 120)))
    return series * from_bits((twos + EXPONENT_BIAS) * ONE_EXPONENT)


@kernel
def log(lanes: Lanes) -> Lanes:
    """Of positive numbers: a power of two, plus the inverse-tanh series for the rest."""
    biased = floor(bits_of(lanes) * (1 / ONE_EXPONENT) + 0.5)
    power = from_bits(biased * ONE_EXPONENT)
    ratio = (lanes - power) / (lanes + power)
    square = ratio * ratio
    return (biased - EXPONENT_BIAS) * LN2 + ratio * (2.0 + square * (2 / 3 + square * (2 / 5)))


@kernel
def logistic(lanes: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(-1.0 * lanes))


@kernel
def best_of(matrix: Matrix[np.float32], row: int) -> tuple[int, float]:
    """The place of a row's first highest number, and the number."""
    best, most = highest(block(matrix, row, 0))
    for start in range(BLOCK, matrix.shape[1], BLOCK):
        place, number = highest(block(matrix, row, start))
        if number > most:
            best, most = start + place, number
    return best, most
