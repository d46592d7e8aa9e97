"""Experience replay: trains the reward model and the gain model on remembered cases."""

import math

from germane.kernels.draws import mix, uniform
from germane.kernels.jit import kernel
from germane.kernels.state import Scratch, State
from germane.learners.case import Case
from germane.learners.scout.acquisition import PRICE, Acquisition
from germane.learners.scout.acquisition.value_of_information import smoothed_gain
from germane.learners.scout.example import Example
from germane.learners.scout.features import POOL
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.replay_buffer import CAPACITY, ReplayBuffer
from germane.learners.scout.reward_model import RewardModel
from germane.learners.scout.reward_model.forecast import Forecast

# These bound the work, and the lag of the averaged weights behind a change.
FEWEST_REPLAYS = 0.3  # for each feedback
LONGEST_AVERAGE = CAPACITY / 8  # feedbacks
REVIEWS_PER_AVERAGE = 8
ROWS_PER_FEEDBACK = 40  # that reviews may cost, which spaces them out for wide problems

CLEAR_RISE = 1.5  # a factor on a gain that the noise in the gain model seldom reaches


class Workspace(Scratch):
    example: Example
    before: Forecast  # the singled-out purchase
    after: Forecast
    whole: Forecast

    def __init__(self, case: Case) -> None:
        self.example = Example(case)
        self.before = Forecast(case)
        self.after = Forecast(case)
        self.whole = Forecast(case)


class Trainer(State):
    hyper: Hyperparameters
    feedback: int  # trained on so far
    reviewed: int  # `feedback` at the last review
    replayed: int  # since then
    work: Workspace

    def __init__(self, case: Case, hyper: Hyperparameters) -> None:
        self.hyper = hyper
        self.work = Workspace(case)

    @kernel
    def train(
        self, model: RewardModel, acquisition: Acquisition, buffer: ReplayBuffer, newest: int
    ) -> None:
        """Replay the case that has just had its feedback, then some others: fewer with age."""
        hyper = self.hyper
        work = self.work
        self.feedback += 1
        pace = max(hyper.replays / (1 + self.feedback / hyper.replay_halving), FEWEST_REPLAYS)
        for turn in range(int(pace + uniform(self.feedback, 0))):
            key = mix(self.feedback, 2 * turn + 1)
            slot, purchase = buffer.sample(key, hyper.source_share)
            if turn == 0:
                slot = newest
                purchase = int(uniform(key, 2) * buffer.purchases[slot])
            if buffer.purchases[slot] or buffer.has_label(slot):
                depth = self._load(model, buffer, slot, purchase, key)
                depth += depth != purchase and uniform(key, 5) < 1 / 2
                cut = work.example.starts[depth]
                # Cases drawn by source are no fair sample, so the additive model skips them.
                refines = (turn + self.feedback) % 2 == 1 and uniform(key, 0) >= hyper.source_share
                model.rehearse(work.example, cut, buffer, slot, work.before, work.whole, refines)
            self.replayed += 1
        pace *= hyper.gain_replays * (len(buffer.times_bought) > 0)
        for turn in range(int(pace + uniform(self.feedback, 0))):
            key = mix(self.feedback, 2 * turn + 2)
            slot, purchase = buffer.sample(key, 1 / 2)
            if buffer.purchases[slot]:
                depth = self._load(model, buffer, slot, purchase, key)
                # What follows a moved purchase is in a new state too, and gives the move its worth.
                last = min(depth + (depth != purchase), buffer.purchases[slot] - 1)
                for each in range(last, depth - 1, -1):
                    self._credit(model, acquisition, each)
        self._review_if_due(model, acquisition, buffer)

    @kernel
    def _load(
        self, model: RewardModel, buffer: ReplayBuffer, slot: int, purchase: int, key: int
    ) -> int:
        """Load a case, and return the purchase's place in the order. It is sometimes moved,
        mostly towards the front, to learn of orders that were never tried.
        """
        depth = purchase
        if uniform(key, 3) < self.hyper.reordering:
            geometric = int(-math.log2(1 - uniform(key, 4)))
            depth = geometric % max(buffer.purchases[slot], 1)
        buffer.load(slot, model.encoder, self.work.example, purchase, depth)
        return depth

    @kernel
    def _credit(self, model: RewardModel, acquisition: Acquisition, depth: int) -> None:
        """Teach the gain model what a purchase gained, with part of what the purchases that it
        leads to would net (eq. 9).
        """
        hyper = self.hyper
        example = self.work.example
        before = self.work.before
        after = self.work.after
        judge = after
        starts = example.starts
        model.forecast(example, starts[depth], before)
        model.extend(example, starts[depth], starts[depth + 1], before, after)
        if depth + 1 < example.purchases:
            judge = self.work.whole
            model.extend(example, starts[depth + 1], example.count, after, judge)
        if depth == 0:
            acquisition.note_progress(before, judge)
        source = example.sources[depth]
        deviation = math.sqrt(before.regret * (before.regret + before.margin))
        temperature = hyper.smoothing * acquisition.youth(source) * deviation + 1e-6
        gain = smoothed_gain(before, after, judge, temperature)
        if not acquisition.gains.context.sees_values:
            model.forecast(example, starts[0], before)
            after = before
        if depth + 1 < acquisition.market.max_sources:
            unit = model.scale.unit
            net = acquisition.value_offers(after, example, example.sources, depth + 1, unit)
            gain += hyper.discount * max(net, 0.0)
            if net > 0 and not acquisition.market.offers[PRICE, source]:
                without = acquisition.value_offers(before, example, example.sources, depth, unit)
                surplus = net - CLEAR_RISE * max(without, 0.0)
                gain += hyper.synergy * acquisition.patience() * max(surplus, 0.0)
        acquisition.gains.describe(before, example, example.sources, depth)
        acquisition.gains.learn(source, before.regret, gain)

    @kernel
    def _review_if_due(
        self, model: RewardModel, acquisition: Acquisition, buffer: ReplayBuffer
    ) -> None:
        """The work that is done once in many cases."""
        hyper = self.hyper
        since = self.feedback - self.reviewed
        span = min(self.feedback * hyper.averaging, LONGEST_AVERAGE)
        cost = (len(model.encoder.columns) - POOL) / ROWS_PER_FEEDBACK
        if since < max(span / REVIEWS_PER_AVERAGE, min(cost, span), 4):
            return
        passes = self.replayed / (buffer.size() + 100)
        keep = 1 / (1 + since / hyper.horizon)
        model.review(keep, 1 / (1 + hyper.weight_decay * passes), min(since / span, 1.0))
        acquisition.review(model.additive.prior.evidence, model.network.gates, keep)
        self.reviewed = self.feedback
        self.replayed = 0
