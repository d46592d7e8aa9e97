"""A network with one hidden layer, which learns what the additive model leaves: interactions,
sharp edges, and how much a value says when others are missing.
"""

import math

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.lanes import (
    BLOCK,
    WIDE,
    Lanes,
    block,
    put,
    smaller,
    total,
    where_positive,
    wide,
)
from germane.kernels.state import Matrix, State, Vector, zeros
from germane.learners.scout.example import Example
from germane.learners.scout.features import (
    CATEGORY,
    LINEAR,
    POOL,
    ROWS_PER_COLUMN,
    Encoder,
    Feature,
    linear_row,
)
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.reward_model.additive import SPECK
from germane.learners.scout.reward_model.forecast import HEADS, PROBABILITY, Forecast, Gradient

# A column's gates: on all that it adds, on its knots alone, and the additive model's opinion.
WHOLE, CURVE, INCLUSION = range(3)
WIDEST_GATE = 2.5
GATE_MOMENTUM = 0.995  # of the squared gradients that normalise a gate's step, as in RMSProp
FIRST_CATEGORIES = 127  # random embeddings, which new categories take in turn
NEGLIGIBLE = 0.02  # a gradient that is not worth a step
STEEPEST = 3.0  # slope of an amount: gradient descent has no curvature to damp it


class Weights(State):
    bias: Matrix[np.float32]  # [0, unit]
    embeddings: Matrix[np.float32]  # [row, unit]
    outputs: Matrix[np.float32]  # [output * HEADS + head, unit]

    def __init__(self, columns: int, outputs: Matrix[np.float32], input_scale: float) -> None:
        self.bias = zeros((1, WIDE), np.float32)
        self.bias[:] = _gaussian(0, 1, 1 / math.sqrt(WIDE))
        self.embeddings = zeros((POOL + columns * ROWS_PER_COLUMN, WIDE), np.float32)
        self.embeddings[POOL + LINEAR :: ROWS_PER_COLUMN] = _gaussian(1, columns, input_scale)
        self.outputs = zeros(outputs.shape, np.float32)
        self.outputs[:] = outputs

    @kernel
    def embed(self, feature: Feature, whole: float, curve: float) -> Lanes:
        """What one value adds to the hidden layer, given the factors on its parts."""
        row, fraction, linear = feature
        at = wide(self.embeddings, row)
        if fraction == CATEGORY:
            return at * whole
        knots = at * (curve * (1 - fraction)) + wide(self.embeddings, row + 1) * (curve * fraction)
        return knots + wide(self.embeddings, linear_row(row)) * (whole * linear)

    @kernel
    def score(self, forecast: Forecast, heads: int) -> None:
        sums = wide(forecast.hidden, 0)
        hidden = where_positive(sums, sums)
        for head in range(heads):
            for output in range(len(self.outputs) // HEADS):
                weights = wide(self.outputs, output * HEADS + head)
                forecast.deep[head, output] = total(hidden * weights)

    @kernel
    def backpropagate(self, forecast: Forecast, gradient: Gradient, heads: int) -> Lanes:
        """The log-likelihood's slope by the hidden layer's sums."""
        sums = wide(forecast.hidden, 0)
        slope = sums * 0.0
        for head in range(heads):
            for output in range(len(self.outputs) // HEADS):
                slope += wide(self.outputs, output * HEADS + head) * gradient.slopes[head, output]
        return where_positive(sums, slope)


class Network(State):
    """Stochastic gradient descent trains `online`. Forecasts use its running average, `averaged`
    (Polyak and Juditsky, 1992).
    """

    hyper: Hyperparameters
    online: Weights
    averaged: Weights
    first_categories: Matrix[np.float32]
    first_outputs: Matrix[np.float32]
    gates: Matrix[np.float32]  # [column, WHOLE | CURVE | INCLUSION]
    gate_squares: Matrix[np.float32]

    def __init__(self, columns: int, outputs: int, inputs: int, hyper: Hyperparameters) -> None:
        input_scale = hyper.input_scale / math.sqrt(inputs)
        self.hyper = hyper
        self.first_categories = _gaussian(2, FIRST_CATEGORIES, input_scale)
        self.first_outputs = zeros((outputs * HEADS, WIDE), np.float32)
        self.first_outputs[PROBABILITY::HEADS] = _gaussian(3, outputs, 1 / math.sqrt(WIDE))
        self.online = Weights(columns, self.first_outputs, input_scale)
        self.averaged = Weights(columns, self.first_outputs, input_scale)
        self.gates = np.ones((columns, 3), np.float32)
        self.gate_squares = zeros((columns, 2), np.float32)

    @kernel
    def add(
        self,
        weights: Weights,
        example: Example,
        first: int,
        last: int,
        base: Forecast,
        into: Forecast,
    ) -> None:
        """Add the embeddings of the values in places `first` to `last` to those of `base`."""
        sums = wide(base.hidden, 0)
        for place in range(max(first, example.first), last):
            whole, curve = self._factors(example.columns[place])
            sums += weights.embed(example.feature(place), whole, curve)
        put(into.hidden, 0, 0, sums)

    @kernel
    def descend(
        self, example: Example, count: int, forecast: Forecast, gradient: Gradient, heads: int
    ) -> None:
        """One step on the online weights, for the forecast of an example's first `count` values.

        A step shrinks with how far it would move the scores, as in implicit gradient descent.
        Otherwise a long run of one case lets the two layers inflate each other.
        """
        hyper = self.hyper
        weights = self.online
        squares = _clip(gradient, heads)
        if squares < NEGLIGIBLE**2:
            return
        sums = wide(forecast.hidden, 0)
        hidden = where_positive(sums, sums)
        slope = weights.backpropagate(forecast, gradient, heads)
        reach = hyper.output_rate * total(hidden * hidden)
        reach += hyper.number_rate * (count + 1) * total(slope * slope) / squares
        damping = 1 / (1 + hyper.step_damping * reach)
        for head in range(heads):
            for output in range(len(weights.outputs) // HEADS):
                size = damping * hyper.output_rate * gradient.slopes[head, output]
                _step(weights.outputs, output * HEADS + head, hidden, size)
        rate = damping * hyper.number_rate
        _step(weights.bias, 0, slope, rate)
        for place in range(count):
            row, fraction, linear = example.feature(place)
            whole, curve = self._factors(example.columns[place])
            if fraction == CATEGORY:
                _step(weights.embeddings, row, slope, damping * hyper.category_rate * whole)
            else:
                _step(weights.embeddings, row, slope, rate * curve * (1 - fraction))
                _step(weights.embeddings, row + 1, slope, rate * curve * fraction)
                _step(weights.embeddings, linear_row(row), slope, rate * whole * linear)

    @kernel
    def update_gates(self, example: Example, forecast: Forecast, gradient: Gradient) -> None:
        """Step the gates on a case that the weights have not seen, so that they close on a
        column that fits remembered cases but not new ones.
        """
        weights = self.averaged
        slope = weights.backpropagate(forecast, gradient, 1)
        for place in range(example.first, example.count):
            column = example.columns[place]
            feature = example.feature(place)
            whole, curve = self._factors(column)
            self._update_gate(column, WHOLE, total(weights.embed(feature, whole, curve) * slope))
            self._update_gate(column, CURVE, total(weights.embed(feature, 0.0, curve) * slope))

    @kernel
    def _update_gate(self, column: int, gate: int, slope: float) -> None:
        squares = self.gate_squares[column, gate] * GATE_MOMENTUM + slope * slope
        step = self.hyper.gate_rate * slope / math.sqrt(squares + 0.1)
        opened = self.gates[column, gate] * (1 + step + step * step / 2)
        self.gates[column, gate] = min(max(opened, self.hyper.gate_floor), WIDEST_GATE)
        self.gate_squares[column, gate] = squares + SPECK

    @kernel
    def _factors(self, column: int) -> tuple[float, float]:
        """On a column's linear term or category, and on its knots."""
        whole = self.gates[column, WHOLE] * self.gates[column, INCLUSION]
        return whole, whole * self.gates[column, CURVE]

    @kernel
    def review(
        self, encoder: Encoder, inclusion: Vector[np.float64], decay: float, share: float
    ) -> None:
        """Decay the online weights, and move the averaged ones `share` of the way to them."""
        online = self.online
        averaged = self.averaged
        _average(online.bias, averaged.bias, 0, decay, share)
        for output in range(len(online.outputs)):
            _average(online.outputs, averaged.outputs, output, decay, share)
        for row in range(len(online.embeddings)):
            if encoder.in_use(row):
                _average(online.embeddings, averaged.embeddings, row, decay, share)
        for column in range(len(inclusion)):
            self.gates[column, INCLUSION] = 1 - (1 - self.hyper.null_gate) * (1 - inclusion[column])

    @kernel
    def reset_row(self, row: int) -> None:
        first = wide(self.first_categories, row % FIRST_CATEGORIES)
        put(self.online.embeddings, row, 0, first)
        put(self.averaged.embeddings, row, 0, first)

    @kernel
    def reset_outputs(self) -> None:
        """Forget the scores, but keep the features that they were made of."""
        for output in range(len(self.first_outputs)):
            put(self.online.outputs, output, 0, wide(self.first_outputs, output))
            put(self.averaged.outputs, output, 0, wide(self.first_outputs, output))


def _gaussian(stream: int, rows: int, scale: float) -> Matrix[np.float32]:
    return np.random.RandomState(stream).normal(0, scale, (rows, WIDE)).astype(np.float32)


@kernel
def _clip(gradient: Gradient, heads: int) -> float:
    """Bound the slopes, and return the sum of their squares."""
    squares = 0.0
    for head in range(heads):
        for start in range(0, gradient.slopes.shape[1], BLOCK):
            slopes = smaller(block(gradient.slopes, head, start), STEEPEST)
            put(gradient.slopes, head, start, slopes)
            squares += total(slopes * slopes)
    return squares


@kernel
def _step(matrix: Matrix[np.float32], row: int, direction: Lanes, size: float) -> None:
    put(matrix, row, 0, wide(matrix, row) + direction * size)


@kernel
def _average(
    online: Matrix[np.float32], averaged: Matrix[np.float32], row: int, decay: float, share: float
) -> None:
    latest = wide(online, row) * decay + SPECK - SPECK
    mean = wide(averaged, row)
    put(online, row, 0, latest)
    put(averaged, row, 0, mean + (latest - mean) * share + SPECK - SPECK)
