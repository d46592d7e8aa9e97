"""The case in hand, as a compiled learner sees it."""

import math

import numpy as np

from germane.kernels.draws import mix, uniform
from germane.kernels.jit import kernel
from germane.kernels.state import Matrix, Scratch, Vector, zeros
from germane.kernels.values import EMPTY
from germane.problem import ROUNDING as ROUNDING
from germane.problem import Problem

NOBODY = -1


class Case(Scratch):
    """One reusable buffer. A driver copies a value in only once it is bought, and `want` is the
    only way to buy, so no learner can peek or break a cap.
    """

    # The problem's terms.
    prices: Vector[np.float64]
    on_sale: Vector[np.bool_]  # false once retired
    first_column: Vector[np.int64]  # source s has columns first_column[s] to first_column[s + 1]
    max_sources: int
    max_spend: float
    reward_low: float  # 0 where there are no bounds
    reward_span: float  # divide a price by it to compare with `reward`; inf without bounds
    reward_price: float
    payoffs: Matrix[np.float64]  # [outcome, action], to multiply by the stake; no rows if none
    fixed: Vector[np.bool_]  # [action]: it earns the same for every outcome
    stake_column: int  # or NOBODY
    silence: float  # the reward of a case that is never told; NaN if none, or if it is an outcome
    silent_outcome: int  # or NOBODY
    seed: int

    # What arrived with the case.
    key: int
    draws: int
    explore: bool
    allowed: Vector[np.bool_]
    taken: int  # the action that someone else took, or NOBODY

    # What has been bought. `opened` counts uses of the buffer, for learners that cache work.
    opened: int
    offered: Vector[np.bool_]
    order: Vector[np.int64]  # `bought` sources, then `wanted` ones
    bought: int
    wanted: int
    spent: float  # on both
    values: Vector[np.float64]  # by column, known ones first; see `kernels.values`

    # The decision.
    expected: Vector[np.float64]  # [action], in the reward's own unit
    chances: Vector[np.float64]
    action: int
    proposed: int  # the action drawn, even if another was taken
    probability: float
    wants_reward: bool
    decided_at: int  # on the model's clock

    # The feedback.
    reward: float  # of the action taken, scaled to [0, 1] where there are bounds
    rewards: Vector[np.float64]  # [action], in the reward's own unit; NaN where not told
    outcome: int  # or NOBODY; when there is one, `rewards` holds what it implies
    retracted_rewards: Vector[np.float64]  # in a correction: what `rewards` takes the place of
    retracted_outcome: int

    def __init__(self, problem: Problem, seed: int) -> None:
        sources, actions = problem.sources, len(problem.actions)
        widths = [len(problem.known)] + [len(source.columns or "1") for source in sources]
        cap = len(sources) if problem.max_sources is None else problem.max_sources
        retired = set(problem.retired)
        self.prices = np.array([source.price for source in sources], np.float64)
        self.on_sale = np.array([source.name not in retired for source in sources], np.bool_)
        self.first_column = np.cumsum(widths, dtype=np.int64)
        self.max_sources = min(cap, len(sources))
        self.max_spend = math.inf if problem.max_spend is None else problem.max_spend
        low, high = problem.reward_range or (0.0, math.inf)
        self.reward_low = low
        self.reward_span = high - low
        self.reward_price = problem.reward_price
        self.seed = seed
        self.allowed = np.ones(actions, np.bool_)
        self.offered = self.on_sale.copy()
        self.order = zeros(len(sources), np.int64)
        self.values = np.full(len(problem.columns), EMPTY)
        self.chances = zeros(actions, np.float64)
        self.expected = zeros(actions, np.float64)
        self.rewards = np.full(actions, math.nan)
        self.outcome = NOBODY
        self.retracted_rewards = np.full(actions, math.nan)
        self.retracted_outcome = NOBODY
        self._take_payoffs(problem)

    def _take_payoffs(self, problem: Problem) -> None:
        payoffs, silence = problem.payoffs, problem.silence
        self.payoffs = zeros((0, len(problem.actions)), np.float64)
        self.fixed = zeros(len(problem.actions), np.bool_)
        self.stake_column = NOBODY if problem.stake is None else problem.known.index(problem.stake)
        self.silence = silence if isinstance(silence, float) else math.nan
        self.silent_outcome = NOBODY
        if payoffs is not None:
            self.payoffs = np.array(list(payoffs.by_action.values())).T.copy()
            self.fixed[:] = [action in payoffs.fixed for action in problem.actions]
            if isinstance(silence, str | int):
                self.silent_outcome = payoffs.place(silence)

    @kernel
    def stake(self) -> float:
        """What multiplies this case's payoffs."""
        return 1.0 if self.stake_column == NOBODY else self.values[self.stake_column]

    @kernel
    def payoff(self, outcome: int, action: int) -> float:
        return self.payoffs[outcome, action] * self.stake()  # type: ignore[no-any-return]

    @kernel
    def open(self, key: int) -> None:
        """Start a case with nothing bought and everything allowed."""
        for column in range(len(self.values)):
            self.values[column] = EMPTY
        for source in range(len(self.offered)):
            self.offered[source] = self.on_sale[source]
        for action in range(len(self.allowed)):
            self.allowed[action] = True
        self.opened += 1
        self.key = mix(self.seed, key)
        self.explore = True
        self.taken = NOBODY
        self.bought = self.wanted = 0
        self.spent = 0.0

    @kernel
    def can_buy(self, source: int) -> bool:
        return bool(
            self.offered[source]
            and self.bought + self.wanted < self.max_sources
            and self.spent + self.prices[source] <= self.max_spend * (1 + ROUNDING)
        )

    @kernel
    def want(self, source: int) -> bool:
        """Ask for a source in this step, unless the rules forbid it."""
        if not self.can_buy(source):
            return False
        self.order[self.bought + self.wanted] = source
        self.wanted += 1
        self.offered[source] = False
        self.spent += self.prices[source]
        return True

    @kernel
    def want_free(self) -> None:
        """`want` each free source. Counting in a local makes it several times faster."""
        count, most = self.bought + self.wanted, self.max_sources
        for source in range(len(self.prices)):
            if self.offered[source] and not self.prices[source] and count < most:
                self.order[count], self.offered[source] = source, False
                count += 1
        self.wanted = count - self.bought

    @kernel
    def random(self) -> float:
        """The next uniform draw of this step. Not for `note` or `learn`, which may be replayed."""
        self.draws += 1
        return uniform(self.key, self.draws)
