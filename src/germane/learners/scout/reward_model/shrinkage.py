"""The additive model's prior, learned from the data by adaptive shrinkage (Stephens, 2017).

A group of weights is all zero, or is Gaussian at one of a few scales. How common each scale is
gets learned too, so a problem in which few columns matter is shrunk harder (eq. 6).
"""

import math

import numpy as np

from germane.kernels.curves import log
from germane.kernels.jit import kernel
from germane.kernels.lanes import Lanes, total
from germane.kernels.state import Matrix, Scratch, State, Vector, zeros
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.reward_model.forecast import HEADS

# Each column has two groups of weights for each head.
PLAIN, CURVE = range(2)  # the linear term and categories; the knots
KINDS = 2 * HEADS
SCALES = 4  # zero, then each RATIO times the last
RATIO = 5.0
MOST_SHRINKAGE = 1e-3  # leaves enough of a weight for a float32 to remember its evidence

PRECISION, SQUARED_PRECISION, EXCESS = range(3)


@kernel
def group_of(column: int, head: int, part: int) -> int:
    return column * KINDS + head * 2 + part


class Sums(Scratch):
    precisions: Matrix[np.float64]  # [group, PRECISION | SQUARED_PRECISION | EXCESS]
    posteriors: Matrix[np.float64]  # [group, scale]: first, twice the log Bayes factor against 0
    counts: Matrix[np.float64]  # [kind, scale]
    previous: Vector[np.float64]  # [group]: the prior precision before this review


class ShrinkagePrior(State):
    hyper: Hyperparameters
    precisions: Vector[np.float64]  # [group]: of the Gaussian that shrinks as the mixture does
    mixture: Matrix[np.float64]  # [kind, scale]
    inclusion: Vector[np.float64]  # [column]: the probability that it matters
    evidence: Vector[np.float64]  # its weights' squared z-scores, less what chance gives
    sums: Sums

    def __init__(self, columns: int, hyper: Hyperparameters) -> None:
        self.hyper = hyper
        self.precisions = np.full(columns * KINDS, 1 / hyper.prior_variance)
        self.mixture = np.tile(hyper.sparsity ** -np.arange(SCALES, dtype=float), (KINDS, 1))
        self.inclusion = np.ones(columns)
        self.evidence = zeros(columns, np.float64)
        self.sums = Sums()
        self.sums.precisions = zeros((columns * KINDS, 3), np.float64)
        self.sums.posteriors = zeros((columns * KINDS, SCALES), np.float64)
        self.sums.counts = zeros((KINDS, SCALES), np.float64)
        self.sums.previous = zeros(columns * KINDS, np.float64)

    @kernel
    def add(self, group: int, mean: Lanes, precision: Lanes, freedom: float) -> None:
        """Count some weights, by their posterior means and the precision that the data gave. Each
        has `freedom` degrees of freedom.
        """
        sums = self.sums
        shift = mean * (precision + self.precisions[group])
        sums.precisions[group, PRECISION] += total(precision)
        sums.precisions[group, SQUARED_PRECISION] += total(precision * precision)
        widest = self._variance(SCALES - 1)
        excess = (shift * shift - precision * freedom) * widest / (1.0 + precision * widest)
        sums.precisions[group, EXCESS] += total(excess)
        for scale in range(1, SCALES):
            variance = self._variance(scale)
            widening = 1.0 + precision * variance
            sums.posteriors[group, scale] += total(
                shift * shift * variance / widening - log(widening) * freedom
            )

    @kernel
    def revise(self, heads: int) -> None:
        """One step of expectation-maximisation, on the weights added since the last."""
        sums = self.sums
        for kind in range(KINDS):
            for scale in range(SCALES):
                sums.counts[kind, scale] = self.hyper.sparsity ** (1 - scale)
        for column in range(len(self.inclusion)):
            self.evidence[column] = 0.0
            irrelevance = 1.0
            for kind in range(2 * heads):
                irrelevance *= self._revise_group(column, kind)
            self.inclusion[column] = 1 - irrelevance
        for kind in range(KINDS):
            for scale in range(SCALES):
                self.mixture[kind, scale] = sums.counts[kind, scale]

    @kernel
    def _revise_group(self, column: int, kind: int) -> float:
        """Set its precision, and return the probability that it is all zero."""
        sums = self.sums
        group = column * KINDS + kind
        most = partition = shrinkage = 0.0
        for scale in range(SCALES):
            most = max(most, sums.posteriors[group, scale])
        for scale in range(SCALES):
            factor = math.exp((sums.posteriors[group, scale] - most) / 2)
            sums.posteriors[group, scale] = self.mixture[kind, scale] * factor
            partition += sums.posteriors[group, scale]
        seen = sums.precisions[group, PRECISION]
        typical = sums.precisions[group, SQUARED_PRECISION] / (seen + 1e-9) + 1e-6
        irrelevance = sums.posteriors[group, 0] / partition
        for scale in range(SCALES):
            chance = sums.posteriors[group, scale] / partition
            sums.counts[kind, scale] += chance * (seen > 0)
            shrinkage += chance * (1 - 1 / (1 + typical * self._variance(scale)))
            sums.posteriors[group, scale] = 0.0
        shrinkage = max(shrinkage, MOST_SHRINKAGE * min(typical, 1.0))
        sums.previous[group] = self.precisions[group]
        sums.precisions[group, PRECISION] = sums.precisions[group, SQUARED_PRECISION] = 0.0
        self.precisions[group] = typical * (1 - shrinkage) / shrinkage
        self.evidence[column] += max(sums.precisions[group, EXCESS], 0.0)
        sums.precisions[group, EXCESS] = 0.0
        return float(irrelevance)

    @kernel
    def _variance(self, scale: int) -> float:
        return self.hyper.prior_variance * RATIO ** (scale - 2.0) if scale else 0.0
