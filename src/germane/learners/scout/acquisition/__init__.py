"""What to buy next: the source whose gain most exceeds its price, with a bonus for the unknown."""

import math

import numpy as np

from germane.kernels.curves import best_of, exp, log
from germane.kernels.jit import kernel
from germane.kernels.lanes import BLOCK, Lanes, block, larger, padded, put, smaller, where_positive
from germane.kernels.state import Matrix, Scratch, State, Vector, zeros
from germane.learners.case import NOBODY, Case
from germane.learners.scout.acquisition.gain_model import MOST_SCORE, GainModel
from germane.learners.scout.example import Example
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.reward_model.forecast import BARRED, Forecast
from germane.learners.scout.reward_model.network import WHOLE

TRIALS, INFORMATIVE, PROMISE, OPENNESS = range(4)
PRICE, OFF_SALE, NET = range(3)
JITTERS = 1024
LEAST_KEENNESS = 0.03
DEAREST = 1e30  # so that a price fits a float32


class Market(Scratch):
    """The problem's terms, and working memory."""

    offers: Matrix[np.float32]  # [PRICE | OFF_SALE | NET, source]; prices over the `dearest`
    dearest: float
    first_column: Vector[np.int64]
    max_sources: int
    most_gain: float  # that any purchase could bring, at a stake of 1
    allowance: float  # the factor on every source's trials
    quota: float
    jitters: Matrix[np.float32]  # fixed draws around 1, read from a random offset

    def __init__(self, case: Case, hyper: Hyperparameters) -> None:
        sources = len(case.prices)
        actions = len(case.chances)
        self.dearest = case.prices.max(initial=0.0) or 1.0
        self.offers = zeros((3, padded(max(sources, 1))), np.float32)
        self.offers[PRICE, :sources] = case.prices / self.dearest
        self.offers[OFF_SALE] = BARRED
        self.offers[OFF_SALE, :sources][case.on_sale] = 0
        self.first_column = case.first_column
        self.max_sources = case.max_sources
        # Acting blind, the best action is at least as good as one drawn at random.
        span = np.ptp(case.payoffs, axis=1).max() if len(case.payoffs) else case.reward_span
        self.most_gain = span * (1 - 1 / actions) if actions > 1 else 0.0
        crowd = max(case.on_sale.sum(), 1) / 10
        outputs = max(len(case.payoffs) or actions, 2) / 2
        self.allowance = outputs**hyper.trial_outputs / crowd**hyper.trial_crowding
        self.quota = hyper.trial_quota * math.sqrt(min(outputs, 2) / max(crowd, 1))
        draws = np.random.RandomState(0).uniform(0.5, 1.5, (1, JITTERS + self.offers.shape[1]))
        self.jitters = draws.astype(np.float32)


class Acquisition(State):
    hyper: Hyperparameters
    gains: GainModel
    record: Matrix[np.float32]  # [TRIALS | INFORMATIVE | PROMISE | OPENNESS, source]
    decisions: int
    opening_regret: float  # recent sums, before a case's purchases and after them
    closing_regret: float
    market: Market

    def __init__(self, case: Case, together: bool, hyper: Hyperparameters) -> None:
        self.hyper = hyper
        self.gains = GainModel(len(case.prices), not together, hyper)
        self.market = Market(case, hyper)
        self.record = zeros((4, self.market.offers.shape[1]), np.float32)

    @kernel
    def choose(
        self, case: Case, example: Example, forecast: Forecast, unit: float, explore: bool
    ) -> int:
        """The next source, or NOBODY if none is expected to repay its price (eq. 11)."""
        offers = self.market.offers
        given = case.bought - example.purchases
        depth = example.purchases + case.wanted
        best = self.value_offers(forecast, example, case.order[given:], depth, unit)
        if explore and forecast.regret > 0:
            is_last = given + depth + 1 == case.max_sources
            self._add_bonuses(case, forecast.regret, depth, unit * example.stake, is_last)
            if is_last:
                self._add_wildcard(case, depth, max(forecast.regret - best, 0.0))
        while True:
            source, net = best_of(offers, NET)
            if net < 0 or (net == 0 and case.prices[source] > 0):
                return NOBODY
            price = case.prices[source]
            if case.can_buy(source) and (
                not price or price < self.market.most_gain * example.stake
            ):
                return source
            offers[NET, source] = BARRED

    @kernel
    def value_offers(
        self,
        forecast: Forecast,
        example: Example,
        bought: Vector[np.int64],
        depth: int,
        unit: float,
    ) -> float:
        """Set each source's gain less its price, after `depth` of `bought`. Returns the highest."""
        offers = self.market.offers
        self.gains.describe(forecast, example, bought, depth)
        for start in range(0, offers.shape[1], BLOCK):
            net = self.gains.shares(start) * forecast.regret - self._prices(
                start, unit * example.stake
            )
            put(offers, NET, start, net + block(offers, OFF_SALE, start))
        for purchase in range(depth):
            offers[NET, bought[purchase]] = BARRED
        return best_of(offers, NET)[1]

    @kernel
    def _add_bonuses(
        self, case: Case, regret: float, depth: int, unit: float, is_last: bool
    ) -> None:
        """A trial that is overdue comes after all that pays, unless a cap would leave it no room.
        Such trials come a few at a time, so as not to hide each other's effects.
        """
        offers = self.market.offers
        offset = int(case.random() * JITTERS)
        urgency = 1.0 if is_last else 1e-20
        quota = self._quota() * (case.random() < 1 / 2)
        for start in range(0, offers.shape[1], BLOCK):
            jitter = block(self.market.jitters, 0, offset + start)
            nets = block(offers, NET, start) + self._bonus(start, depth) * jitter * regret
            overdue = smaller(self._shortfall(quota, start, unit), nets - BARRED / 2)
            nets += where_positive(overdue, larger(nets, 0.0) - nets)
            put(offers, NET, start, nets + where_positive(overdue, jitter * urgency))

    @kernel
    def _add_wildcard(self, case: Case, depth: int, unresolved: float) -> None:
        """Give a free source a chance at a cap's last place, in inverse proportion to the gain
        that it would displace. This finds faint sources, and those that matter only beside others.
        """
        source = int(case.random() * len(case.prices))
        if not case.prices[source]:
            # The search for pairs is keenest while purchases leave most of the regret unresolved.
            shortfall = min(self.closing_regret / (self.opening_regret + 1e-30), 1.0) ** 4
            keenness = LEAST_KEENNESS + shortfall * self.record[OPENNESS, source] * (depth > 0)
            budget = self.hyper.trial_wildcard * self.patience() * keenness
            self.market.offers[NET, source] += budget * unresolved / (1 - case.random())

    @kernel
    def _prices(self, start: int, unit: float) -> Lanes:
        return block(self.market.offers, PRICE, start) * min(self.market.dearest / unit, DEAREST)

    @kernel
    def _bonus(self, start: int, depth: int) -> Lanes:
        """The share of the regret that a source may yet turn out to remove.

        It fades as a case buys more, since sources tried in a crowd hide each other's effects.
        """
        hyper = self.hyper
        allowed = (hyper.trial_base + block(self.record, PROMISE, start)) * self.market.allowance
        score = log(allowed / (1.0 + block(self.record, TRIALS, start))) * hyper.trial_decay
        return exp(smaller(score, MOST_SCORE)) * (1 / (1 + depth / hyper.trial_basket))

    @kernel
    def _shortfall(self, quota: float, start: int, unit: float) -> Lanes:
        """Positive for a source that is short of its quota, unless it costs more than the rewards
        have been seen to differ.
        """
        shortfall = quota - block(self.record, INFORMATIVE, start)
        return smaller(shortfall, 1.0 - self._prices(start, unit))

    @kernel
    def _quota(self) -> float:
        """The trials that every source gets, however badly it has done (eq. 12)."""
        return self.market.quota * math.pow(min(self.decisions, self.hyper.horizon), 2 / 3)

    @kernel
    def is_trial(self, example: Example) -> bool:
        """Whether the case has bought a source that is short of its quota."""
        quota = self._quota()
        for purchase in range(example.purchases):
            if self.record[INFORMATIVE, example.sources[purchase]] < quota:
                return True
        return False

    @kernel
    def patience(self) -> float:
        """Rises from 0 to 1 with the cases. Combinations of sources take many to find, so the
        search for them waits until single sources have been judged.
        """
        return min(3 * self.decisions / self.hyper.horizon, 1.0) ** 2

    @kernel
    def youth(self, source: int) -> float:
        """1 for a new source, falling as the standard error of its effect does."""
        return 1 / math.sqrt(1 + self.record[INFORMATIVE, source] / self.hyper.maturity)

    @kernel
    def note(self, example: Example, is_informative: bool) -> None:
        self.decisions += 1
        for purchase in range(example.purchases):
            source = example.sources[purchase]
            self.record[TRIALS, source] += 1.0 if is_informative else self.hyper.trial_waste
            self.record[INFORMATIVE, source] += is_informative

    @kernel
    def note_progress(self, opening: Forecast, closing: Forecast) -> None:
        self.opening_regret += opening.regret - self.opening_regret / self.hyper.maturity
        self.closing_regret += closing.regret - self.closing_regret / self.hyper.maturity

    @kernel
    def review(self, evidence: Vector[np.float64], gates: Matrix[np.float32], keep: float) -> None:
        """Take each model's opinion of each column, and let old trials fade by `keep`."""
        first_column = self.market.first_column
        for source in range(len(first_column) - 1):
            promise = openness = 0.0
            for column in range(first_column[source], first_column[source + 1]):
                promise += self.hyper.trial_promise * evidence[column]
                openness = max(openness, gates[column, WHOLE] ** 2)
            self.record[OPENNESS, source] = openness
            self.record[PROMISE, source] = promise / (1 + promise / self.hyper.maturity)
            self.record[TRIALS, source] *= keep
            if self.decisions > self.hyper.horizon:  # until then, the quota grows instead
                self.record[INFORMATIVE, source] *= keep
