"""Each action's expected reward, given any part of a case's values."""

import numpy as np

from germane.kernels.draws import uniform
from germane.kernels.jit import kernel
from germane.kernels.lanes import BLOCK, block, put, total, wide
from germane.kernels.state import State, Vector, zeros
from germane.kernels.values import is_number, label_of
from germane.learners.case import Case
from germane.learners.scout.example import Example
from germane.learners.scout.features import NO_ROW, Encoder
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.replay_buffer import CAPACITY, ReplayBuffer
from germane.learners.scout.reward_model import likelihood
from germane.learners.scout.reward_model.additive import AdditiveModel
from germane.learners.scout.reward_model.appraisal import appraise, propagate_variances
from germane.learners.scout.reward_model.cache import MOST_GIVEN, Cache
from germane.learners.scout.reward_model.forecast import HEADS, Forecast, outputs_of
from germane.learners.scout.reward_model.network import Network, Weights
from germane.learners.scout.reward_model.scale import CONSTANT, VERDICTS, RewardScale

MOST_TRUST = 2.0


class RewardModel(State):
    """A score is the additive model's, plus the network's as far as it is trusted (eq. 2)."""

    hyper: Hyperparameters
    encoder: Encoder
    scale: RewardScale
    additive: AdditiveModel
    network: Network
    trust: Vector[np.float64]  # [head]: learned on cases that the network has not seen
    trust_precisions: Vector[np.float64]
    updates: int
    version: int  # of all the above
    least_evidence: float  # of a given column that the network reads, when there are too many
    cache: Cache

    def __init__(self, case: Case, hyper: Hyperparameters) -> None:
        columns = len(case.values)
        self.hyper = hyper
        self.cache = Cache(case)
        self.encoder = Encoder(columns)
        self.scale = RewardScale(case)
        self.additive = AdditiveModel(len(self.encoder.columns), columns, outputs_of(case), hyper)
        self.network = Network(columns, outputs_of(case), self.cache.usual_inputs(case), hyper)
        self.trust = np.ones(HEADS)
        self.trust_precisions = zeros(HEADS, np.float64)

    @kernel
    def follow(self, case: Case) -> Forecast:
        """Take the case in hand, and return its forecast. Only what is new is worked out."""
        cache = self.cache
        if cache.is_current(case, self.version):
            return cache.forecast
        evidence = self.additive.prior.evidence
        done = cache.follow(case, self.version, self.encoder, evidence, self.least_evidence)
        if done == 0:
            self._start(self.network.averaged, cache.forecast)
        self.extend(cache.example, done, cache.example.count, cache.forecast, cache.forecast)
        return cache.forecast

    @kernel
    def recall(self, buffer: ReplayBuffer, slot: int) -> None:
        """Take a remembered case in hand."""
        self.cache.load(buffer, slot, self.encoder)
        self.forecast(self.cache.example, self.cache.example.count, self.cache.forecast)

    @kernel
    def forecast(self, example: Example, count: int, into: Forecast) -> None:
        """From an example's first `count` values."""
        self._start(self.network.averaged, into)
        self.extend(example, 0, count, into, into)

    @kernel
    def extend(
        self, example: Example, first: int, last: int, base: Forecast, into: Forecast
    ) -> None:
        """From the values of `base` and those in places `first` to `last`."""
        self._add(self.network.averaged, example, first, last, base, into)
        self._predict(self.network.averaged, into, True)
        appraise(into, self.scale, example.stake)

    @kernel
    def measure_uncertainty(self) -> None:
        """Add the variances to the forecast of the case in hand."""
        self.additive.measure(self.cache.example, self.scale.heads(), self.cache.forecast)
        propagate_variances(self.cache.forecast, self.scale)

    @kernel
    def _start(self, weights: Weights, forecast: Forecast) -> None:
        put(forecast.hidden, 0, 0, wide(weights.bias, 0))
        for head in range(self.scale.heads()):
            for start in range(0, forecast.additive.shape[1], BLOCK):
                put(forecast.additive, head, start, block(self.additive.bias, head, start))

    @kernel
    def _add(
        self,
        weights: Weights,
        example: Example,
        first: int,
        last: int,
        base: Forecast,
        into: Forecast,
    ) -> None:
        self.additive.add(example, first, last, self.scale.heads(), base, into)
        self.network.add(weights, example, first, last, base, into)

    @kernel
    def _predict(self, weights: Weights, forecast: Forecast, is_discounted: bool) -> None:
        """From a forecast's sums to its `means`. Until rewards vary there is nothing to say."""
        forecast.has_variances = False
        weights.score(forecast, self.scale.heads())
        for head in range(self.scale.heads()):
            trust = self.trust[head] if is_discounted else 1.0
            for start in range(0, forecast.means.shape[1], BLOCK):
                deep = block(forecast.deep, head, start) * (trust * (self.scale.kind != CONSTANT))
                put(forecast.means, head, start, block(forecast.additive, head, start) + deep)
        likelihood.apply_links(forecast, self.scale)

    @kernel
    def _differentiate_additive(self, forecast: Forecast, buffer: ReplayBuffer, slot: int) -> None:
        """Set the gradient of the additive model on its own. Overwrites the forecast's means."""
        for head in range(self.scale.heads()):
            for start in range(0, forecast.means.shape[1], BLOCK):
                put(forecast.means, head, start, block(forecast.additive, head, start))
        likelihood.apply_links(forecast, self.scale)
        likelihood.differentiate(forecast, self.scale, buffer, slot, self.cache.gradient)

    @kernel
    def update(self, buffer: ReplayBuffer, slot: int) -> None:
        """Learn a slot's feedback for the case in hand, on which the network has not trained."""
        scale = self.scale
        example = self.cache.example
        forecast = self.cache.forecast
        gradient = self.cache.gradient
        self.version += 1
        if scale.kind == CONSTANT:
            return
        likelihood.differentiate(forecast, scale, buffer, slot, gradient)
        self.updates += 1
        if uniform(self.updates, 0) * self.updates < self.hyper.replay_halving:  # they settle
            self.network.update_gates(example, forecast, gradient)
        likelihood.standardise(gradient, scale, False)
        self._update_trust()
        self._differentiate_additive(forecast, buffer, slot)
        likelihood.standardise(gradient, scale, True)
        self.additive.update(example, forecast, gradient, scale.heads(), scale.is_categorical())

    @kernel
    def _update_trust(self) -> None:
        """A Kalman step on the network's coefficient."""
        gradient = self.cache.gradient
        forecast = self.cache.forecast
        for head in range(self.scale.heads()):
            slope = common = 0.0  # a softmax ignores what its scores have in common
            for start in range(0, forecast.deep.shape[1] * self.scale.is_categorical(), BLOCK):
                common += total(
                    block(forecast.means, head, start) * block(forecast.deep, head, start)
                )
            for start in range(0, forecast.deep.shape[1], BLOCK):
                deep = block(forecast.deep, head, start) - common
                slope += total(block(gradient.slopes, head, start) * deep)
                curvature = total(block(gradient.curvatures, head, start) * deep * deep)
                self.trust_precisions[head] += curvature
            step = slope / (self.trust_precisions[head] + 1 / self.hyper.prior_variance)
            self.trust[head] = min(max(self.trust[head] + step, 0.0), MOST_TRUST)

    @kernel
    def retract(self, buffer: ReplayBuffer, slot: int) -> None:
        """Undo the additive model's step on a slot's feedback, for the case in hand."""
        cache = self.cache
        scale = self.scale
        self.version += 1
        if scale.kind != CONSTANT:
            self._differentiate_additive(cache.forecast, buffer, slot)
            likelihood.standardise(cache.gradient, scale, False)
            likelihood.reverse(cache.gradient)
            heads = scale.heads()
            self.additive.update(
                cache.example, cache.forecast, cache.gradient, heads, scale.is_categorical()
            )

    @kernel
    def rehearse(
        self,
        example: Example,
        cut: int,
        buffer: ReplayBuffer,
        slot: int,
        part: Forecast,
        whole: Forecast,
        refines: bool,
    ) -> None:
        """Train a whole case on its feedback, and its first `cut` values on the whole (eq. 7).
        The feedback itself would mislead those, since the action was chosen with more in hand.
        """
        online = self.network.online
        gradient = self.cache.gradient
        heads = self.scale.heads()
        self._start(online, part)
        self._add(online, example, 0, cut, part, part)
        self._add(online, example, cut, example.count, part, whole)
        if buffer.has_label(slot) and refines:
            self._differentiate_additive(whole, buffer, slot)
            self.additive.refine(example, gradient)
        self._predict(online, whole, False)
        if buffer.has_label(slot):
            likelihood.differentiate(whole, self.scale, buffer, slot, gradient)
            self.network.descend(example, example.count, whole, gradient, heads)
        if cut < example.count:
            self._predict(online, part, False)
            likelihood.distil(part, whole, self.scale, self.hyper.distillation, gradient)
            self.network.descend(example, cut, part, gradient, heads)

    @kernel
    def refit(self, buffer: ReplayBuffer) -> None:
        """Start again from the buffer, as the feedback has turned out to be of another kind."""
        self.additive.reset(self.encoder, self.scale.kind == VERDICTS)
        self.network.reset_outputs()
        for head in range(HEADS):
            self.trust[head] = 1.0
            self.trust_precisions[head] = 0.0
        for age in range(buffer.size(), 0, -1):
            slot = (buffer.stored - age) % CAPACITY
            if buffer.has_label(slot):
                self.recall(buffer, slot)
                self.update(buffer, slot)

    @kernel
    def review(self, keep: float, decay: float, share: float) -> None:
        """Fade evidence by `keep` and the online weights by `decay`, and average them in."""
        prior = self.additive.prior
        self.version += 1
        self.additive.review(self.encoder, self.scale.heads(), self.scale.freedom(), keep)
        self.network.review(self.encoder, prior.inclusion, decay, share)
        self.encoder.decay(keep)
        for head in range(HEADS):  # the trust was in the weights that are being replaced
            self.trust_precisions[head] *= 1 - share / 2
        self.least_evidence = max(self.least_evidence / 2, 0.01)
        count = len(prior.evidence)
        while count > MOST_GIVEN:
            self.least_evidence *= 1.1
            count = 0
            for column in range(len(prior.evidence)):
                count += prior.evidence[column] > self.least_evidence

    @kernel
    def observe_values(self, example: Example) -> None:
        """Learn the columns' scales and categories from a case, whatever its feedback."""
        encoder = self.encoder
        for place in range(example.count):
            column = example.columns[place]
            value = example.values[place]
            if is_number(value):
                self.version += encoder.ranks.observe(column, value)
            elif label_of(value):
                row = encoder.find(column, value)
                if row == NO_ROW:
                    row = encoder.admit(column, value)
                    self.additive.reset_row(row)
                    self.network.reset_row(row)
                    self.version += 1
                encoder.uses[row] += 1

    @kernel
    def erase_values(self, example: Example) -> None:
        """Undo `observe_values`."""
        self.version += 1
        for place in range(example.count):
            self.encoder.erase(example.columns[place], example.values[place])
