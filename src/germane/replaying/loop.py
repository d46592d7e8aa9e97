"""The compiled driver: the same turns as `Agent` takes, with no Python between them."""

import numpy as np

from germane.kernels.columns import Columns
from germane.kernels.jit import kernel
from germane.kernels.state import Matrix, Scratch, Vector, zeros
from germane.learners.base import Model
from germane.learners.case import Case
from germane.learners.turns import advance, apply_feedback, set_outcome, set_reward


class Rows(Scratch):
    """A stretch of cases to play, and what was decided for each."""

    values: Columns  # encoded
    outcomes: Vector[np.int64]  # [row]: its line of `payoffs`
    payoffs: Matrix[np.float64]  # [outcome, action], to multiply by the stake
    sequence: Vector[np.int64]  # the rows to play, in order
    played: int

    actions: Vector[np.int32]
    probabilities: Vector[np.float64]
    rewards: Vector[np.float64]
    spends: Vector[np.float64]
    wants_reward: Vector[np.bool_]
    decided_at: Vector[np.int64]
    purchase_counts: Vector[np.int32]
    repeats: Vector[np.bool_]  # whether a case bought the same as the one before
    purchases: Vector[np.int32]  # the other cases' sources, end to end; empty if no log is kept
    purchased: int
    times_bought: Vector[np.int64]  # [source]

    def prepare(self, sequence: Vector[np.int64], case: Case, keep_log: bool) -> None:
        cases = len(sequence)
        self.sequence, self.played, self.purchased = sequence, 0, 0
        self.actions, self.purchase_counts = np.empty(cases, np.int32), np.empty(cases, np.int32)
        self.probabilities, self.rewards = np.empty(cases), np.empty(cases)
        self.spends, self.wants_reward = np.empty(cases), np.empty(cases, np.bool_)
        self.decided_at, self.repeats = np.empty(cases, np.int64), np.empty(cases, np.bool_)
        self.purchases = np.empty(cases * case.max_sources if keep_log else 0, np.int32)
        self.times_bought = np.zeros(len(case.prices), np.int64)

    @kernel
    def write_down(self, case: Case, reward: float) -> None:
        turn = self.played
        self.actions[turn] = case.action
        self.probabilities[turn] = case.probability
        self.rewards[turn] = reward
        self.spends[turn] = case.spent
        self.wants_reward[turn] = case.wants_reward
        self.decided_at[turn] = case.decided_at
        self.purchase_counts[turn] = case.bought
        for place in range(case.bought):
            self.times_bought[case.order[place]] += 1
        if len(self.purchases):
            self._list_purchases(case, turn)
        self.played += 1

    @kernel
    def _list_purchases(self, case: Case, turn: int) -> None:
        end, count = self.purchased, case.bought
        same = turn > 0 and self.purchase_counts[turn - 1] == count
        for place in range(count if same else 0):
            same &= self.purchases[end - count + place] == case.order[place]
        self.repeats[turn] = same
        if not same:
            for place in range(count):
                self.purchases[end + place] = case.order[place]
            self.purchased += count


class Waiting(Scratch):
    """A ring of the cases whose rewards are on their way."""

    delay: int
    decided: int
    settled: int
    outcome_always_seen: bool  # even after an action with a fixed payoff
    unpaid: bool  # the case in hand has a fixed payoff, which it has yet to be given
    values: Matrix[np.float64]
    order: Matrix[np.int64]
    bought: Vector[np.int64]
    actions: Vector[np.int64]
    decided_at: Vector[np.int64]
    wants_reward: Vector[np.bool_]
    rewards: Vector[np.float64]
    outcomes: Vector[np.int64]

    def __init__(self, delay: int, case: Case, outcome_always_seen: bool) -> None:
        places = delay + 1
        self.outcome_always_seen = outcome_always_seen
        self.outcomes = zeros(places, np.int64)
        self.delay = delay
        self.values = zeros((places, len(case.values)), np.float64)
        self.order = zeros((places, case.max_sources), np.int64)
        self.bought, self.actions = zeros(places, np.int64), zeros(places, np.int64)
        self.decided_at, self.wants_reward = zeros(places, np.int64), zeros(places, np.bool_)
        self.rewards = zeros(places, np.float64)

    @kernel
    def put(self, case: Case, reward: float, outcome: int) -> None:
        place = 0
        if len(self.rewards) > 1:  # with no delay, the case never leaves its buffer
            place = self.decided % len(self.rewards)
            for column in range(len(case.values)):
                self.values[place, column] = case.values[column]
            for index in range(case.bought):
                self.order[place, index] = case.order[index]
            self.bought[place], self.actions[place] = case.bought, case.action
            self.decided_at[place], self.wants_reward[place] = case.decided_at, case.wants_reward
        self.rewards[place] = reward
        self.outcomes[place] = outcome
        self.unpaid = case.fixed[case.action]
        self.decided += 1

    @kernel
    def take(self, case: Case) -> bool:
        """Bring the oldest case back into the buffer with its feedback. False if it gets none."""
        place = 0
        if len(self.rewards) > 1:
            place = self.settled % len(self.rewards)
            case.open(self.settled)
            for column in range(len(case.values)):
                case.values[column] = self.values[place, column]
            case.bought, case.action = self.bought[place], self.actions[place]
            case.decided_at, case.wants_reward = self.decided_at[place], self.wants_reward[place]
            for index in range(case.bought):
                case.order[index] = self.order[place, index]
        self.settled += 1
        if len(case.payoffs):
            set_outcome(case, self.outcomes[place])
        else:
            set_reward(case, self.rewards[place])
        return case.wants_reward and (self.outcome_always_seen or not case.fixed[case.action])


@kernel
def play(model: Model, case: Case, rows: Rows, waiting: Waiting) -> None:
    """Play until the rows run out or the model needs room."""
    while not model.crowded:
        if waiting.unpaid or waiting.decided - waiting.settled > waiting.delay:
            if waiting.unpaid:
                waiting.unpaid = False
                set_reward(case, case.payoff(0, case.action))
                rewarding = True
            elif waiting.take(case):
                rewarding = not case.fixed[case.action]
            else:
                continue
            apply_feedback(model, case, rewarding)
        elif rows.played < len(rows.sequence):
            row = rows.sequence[rows.played]
            next_row = rows.sequence[min(rows.played + 1, len(rows.sequence) - 1)]
            case.open(waiting.decided)
            for column in range(case.first_column[0]):
                case.values[column] = rows.values.read(column, row, next_row)
            while True:
                advance(model, case)
                if case.wanted == 0:
                    break
                for place in range(case.bought, case.bought + case.wanted):
                    source = case.order[place]
                    for column in range(case.first_column[source], case.first_column[source + 1]):
                        case.values[column] = rows.values.read(column, row, next_row)
                case.bought += case.wanted
                case.wanted = 0
            reward = rows.payoffs[rows.outcomes[row], case.action] * case.stake()
            rows.write_down(case, reward)
            waiting.put(case, reward, rows.outcomes[row])
        else:
            return
