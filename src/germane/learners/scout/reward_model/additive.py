"""A Bayesian additive model, with an independent Gaussian belief about each weight.

It is fitted on its own, without the network, so its evidence says which columns matter and its
variances say how much is still unknown.
"""

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.lanes import BLOCK, Lanes, block, larger, padded, put, smaller, total
from germane.kernels.state import Matrix, State, zeros
from germane.learners.scout.example import Example
from germane.learners.scout.features import CATEGORY, Encoder, is_knot, linear_row
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.reward_model.forecast import HEADS, PROBABILITY, Forecast, Gradient
from germane.learners.scout.reward_model.shrinkage import CURVE, PLAIN, ShrinkagePrior, group_of

MOST_BIAS_PRECISION = 500.0  # so that the bias keeps up with everything else
VAGUE = 0.25  # a prior precision that lets the bias, and no column, take up a lopsided base rate
SPECK = 1e-12  # added and taken away, it rounds to zero what would become a slow subnormal float


class AdditiveModel(State):
    hyper: Hyperparameters
    means: Matrix[np.float32]  # [row * HEADS + head, output]
    precisions: Matrix[np.float32]  # from the data alone
    bias: Matrix[np.float32]  # [head, output]
    bias_precisions: Matrix[np.float32]
    bias_prior: float  # a precision
    prior: ShrinkagePrior

    def __init__(self, rows: int, columns: int, outputs: int, hyper: Hyperparameters) -> None:
        self.hyper = hyper
        self.means = zeros((rows * HEADS, padded(outputs)), np.float32)
        self.precisions = zeros((rows * HEADS, padded(outputs)), np.float32)
        self.bias = zeros((HEADS, padded(outputs)), np.float32)
        self.bias_precisions = zeros((HEADS, padded(outputs)), np.float32)
        self.bias_prior = VAGUE
        self.prior = ShrinkagePrior(columns, hyper)

    @kernel
    def add(
        self, example: Example, first: int, last: int, heads: int, base: Forecast, into: Forecast
    ) -> None:
        """Add the effects of the values in places `first` to `last` to those of `base`."""
        for head in range(heads):
            for start in range(0, self.means.shape[1], BLOCK):
                effects = block(base.additive, head, start)
                for place in range(first, last):
                    row, fraction, linear = example.feature(place)
                    effect = block(self.means, row * HEADS + head, start)
                    if fraction != CATEGORY:
                        effect += (
                            block(self.means, (row + 1) * HEADS + head, start) - effect
                        ) * fraction
                        effect += block(self.means, linear_row(row) * HEADS + head, start) * linear
                    effects += effect
                put(into.additive, head, start, effects)

    @kernel
    def measure(self, example: Example, heads: int, into: Forecast) -> None:
        """Set the posterior variance of each score."""
        for head in range(0 if into.has_variances else heads):
            for start in range(0, self.means.shape[1], BLOCK):
                variances = self._bias_variance(head, start)
                for place in range(example.count):
                    row, fraction, linear = example.feature(place)
                    plain, curve = self._priors(example.columns[place], head)
                    if fraction == CATEGORY:
                        variance = self._variance(row, head, start, plain)
                    else:
                        variance = self._variance(row, head, start, curve) * (1 - fraction) ** 2
                        variance += self._variance(row + 1, head, start, curve) * fraction**2
                        variance += self._variance(linear_row(row), head, start, plain) * linear**2
                    variances += variance
                put(into.variances, head, start, variances)
        into.has_variances = True

    @kernel
    def update(
        self, example: Example, forecast: Forecast, gradient: Gradient, heads: int, is_softmax: bool
    ) -> None:
        """One step of an extended Kalman filter with a diagonal covariance (eq. 5). The outputs of
        a softmax move each other, so their steps are damped together.
        """
        self.measure(example, heads, forecast)
        for head in range(heads):
            joint = 0.0
            for start in range(0, self.means.shape[1] if is_softmax else 0, BLOCK):
                joint += total(_leverage(forecast, gradient, head, start))
            for start in range(0, self.means.shape[1], BLOCK):
                damping = 1.0 / (1.0 + larger(_leverage(forecast, gradient, head, start), joint))
                slope = block(gradient.slopes, head, start) * damping
                curvature = block(gradient.curvatures, head, start) * damping
                if total(curvature + slope * slope):
                    self._step(example, head, start, slope, curvature, True)
                    precision = block(self.bias_precisions, head, start) + curvature
                    put(self.bias_precisions, head, start, smaller(precision, MOST_BIAS_PRECISION))

    @kernel
    def refine(self, example: Example, gradient: Gradient) -> None:
        """Part of a Newton step on a replayed case. A diagonal filter never undoes the error that
        it makes where features are correlated, and this takes it on to the posterior's mode.
        """
        for start in range(0, self.means.shape[1], BLOCK):
            slope = block(gradient.slopes, PROBABILITY, start) * self.hyper.refinement
            curvature = block(gradient.curvatures, PROBABILITY, start) * self.hyper.refinement
            self._step(example, PROBABILITY, start, slope, curvature, False)

    @kernel
    def _step(
        self, example: Example, head: int, start: int, slope: Lanes, curvature: Lanes, is_new: bool
    ) -> None:
        bias = block(self.bias, head, start)
        put(self.bias, head, start, bias + slope * self._bias_variance(head, start))
        for place in range(example.count):
            row, fraction, linear = example.feature(place)
            plain, curve = self._priors(example.columns[place], head)
            line = row * HEADS + head
            if fraction == CATEGORY:
                self._step_row(line, start, plain, 1.0, slope, curvature, is_new)
            else:
                self._step_row(line, start, curve, 1.0 - fraction, slope, curvature, is_new)
                self._step_row(line + HEADS, start, curve, 1.0 * fraction, slope, curvature, is_new)
                line = linear_row(row) * HEADS + head
                self._step_row(line, start, plain, 1.0 * linear, slope, curvature, is_new)

    @kernel
    def _step_row(
        self,
        line: int,
        start: int,
        prior: float,
        x: float,
        slope: Lanes,
        curvature: Lanes,
        is_new: bool,
    ) -> None:
        mean = block(self.means, line, start)
        precision = block(self.precisions, line, start)
        own = curvature * (x * x)
        step = slope * x
        if is_new:
            put(self.precisions, line, start, precision + own)
        else:  # each case bears its share of the prior's pull
            step = step - mean * own * prior / (precision + own + 1e-9)
        put(self.means, line, start, mean + step / (precision + prior))

    @kernel
    def review(self, encoder: Encoder, heads: int, freedom: float, keep: float) -> None:
        """Learn the prior afresh, swap it into every belief, and let old evidence fade."""
        prior = self.prior
        for is_swapping in (False, True):
            for row in range(len(encoder.columns)):
                for head in range(heads if encoder.in_use(row) else 0):
                    group = group_of(encoder.columns[row], head, CURVE if is_knot(row) else PLAIN)
                    self._review_line(row * HEADS + head, group, freedom, keep, is_swapping)
            if not is_swapping:
                prior.revise(heads)

    @kernel
    def _review_line(
        self, line: int, group: int, freedom: float, keep: float, is_swapping: bool
    ) -> None:
        for start in range(0, self.means.shape[1], BLOCK):
            mean = block(self.means, line, start)
            precision = block(self.precisions, line, start)
            if not total(precision):
                continue
            if not is_swapping:
                self.prior.add(group, mean, precision, freedom)
                continue
            shift = mean * (precision + self.prior.sums.previous[group]) * keep
            mean = shift / (precision * keep + self.prior.precisions[group])
            put(self.means, line, start, mean + SPECK - SPECK)
            put(self.precisions, line, start, precision * keep + SPECK - SPECK)

    @kernel
    def reset_row(self, row: int) -> None:
        for line in range(row * HEADS, (row + 1) * HEADS):
            for output in range(self.means.shape[1]):
                self.means[line, output] = self.precisions[line, output] = 0.0

    @kernel
    def reset(self, encoder: Encoder, is_even: bool) -> None:
        """`is_even` says that the outputs are likely to be about as common as each other."""
        self.bias_prior = 1 / self.hyper.prior_variance if is_even else VAGUE
        for row in range(len(encoder.columns)):
            if encoder.in_use(row):
                self.reset_row(row)
        for head in range(HEADS):
            for output in range(self.bias.shape[1]):
                self.bias[head, output] = self.bias_precisions[head, output] = 0.0

    @kernel
    def _priors(self, column: int, head: int) -> tuple[float, float]:
        precisions = self.prior.precisions
        return precisions[group_of(column, head, PLAIN)], precisions[group_of(column, head, CURVE)]

    @kernel
    def _variance(self, row: int, head: int, start: int, prior: float) -> Lanes:
        return 1.0 / (block(self.precisions, row * HEADS + head, start) + prior)

    @kernel
    def _bias_variance(self, head: int, start: int) -> Lanes:
        return 1.0 / (block(self.bias_precisions, head, start) + self.bias_prior)


@kernel
def _leverage(forecast: Forecast, gradient: Gradient, head: int, start: int) -> Lanes:
    """A score's variance over the observation's. After a surprise the step crosses the steepest
    part of the likelihood, whose curvature is a quarter, however flat it was at the forecast.
    """
    slope = block(gradient.slopes, head, start)
    curvature = larger(block(gradient.curvatures, head, start), larger(slope, -1.0 * slope) / 4.0)
    return curvature * block(forecast.variances, head, start)
