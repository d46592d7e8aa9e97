"""Carries records to the compiled model and its choices back."""

import functools
import math
import struct
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from germane.agent.inputs import Inputs, are_plain_numbers, encoded
from germane.errors import UnsupportedError
from germane.kernels.jit import bound, kernel
from germane.kernels.state import AnyArray, Scratch, Vector, zeros
from germane.learners import turns
from germane.learners.base import Learner, Model
from germane.learners.case import NOBODY, Case
from germane.learners.limits import require_bounds
from germane.problem import Problem
from germane.records import Feedback, Record

# What Python asks of `_turn`. One entry point serves all, so the model is compiled once.
_OPEN, _RECEIVE, _LEARN, _START, _LOAD, _NOTE, _EXPECT, _OBSERVE = range(8)
# What it answers, unless it is the one source wanted.
_SEVERAL, _DONE, _CROWDED = -1, -2, -3
_DECISION = ("action", "probability", "wants_reward", "decided_at")

# Sources asked for together: their names, their prices, and what picks them from a mapping.
Order: TypeAlias = tuple[tuple[str, ...], tuple[float, ...], Callable[[Any], Any]]


class Mailbox(Scratch):
    """Python writes here in bulk, which is cheaper than passing arguments."""

    values: Vector[np.float64]  # of the wanted sources, column after column
    rewarding: bool  # the feedback brings the taken action's reward


@kernel
def _turn(model: Model, case: Case, mailbox: Mailbox, request: int, key: int) -> int:
    if request in (_OPEN, _START):
        case.open(key)
    if request in (_RECEIVE, _LOAD):
        unread = 0
        for source in case.order[case.bought : case.bought + case.wanted]:
            for column in range(case.first_column[source], case.first_column[source + 1]):
                case.values[column] = mailbox.values[unread]
                unread += 1
            case.offered[source] = False
        case.bought += case.wanted
        case.wanted = 0
    if request in (_START, _RECEIVE):
        turns.shop(model, case)
        if case.wanted:
            return case.order[case.bought] if case.wanted == 1 else _SEVERAL
        turns.estimate(model, case)
        turns.act(model, case)
    elif request in (_LEARN, _OBSERVE):
        if request == _LEARN:
            turns.set_reward(case, mailbox.values[0])
        elif key != NOBODY:
            turns.set_outcome(case, key)
        turns.apply_feedback(model, case, request == _LEARN or mailbox.rewarding)
    elif request == _NOTE:
        turns.apply_decision(model, case)
    elif request == _EXPECT:
        turns.estimate(model, case)
    return _CROWDED if model.crowded else _DONE


@functools.cache
def _packer(count: int) -> Callable[..., None]:
    return struct.Struct(f"{count}d").pack_into


class Engine:
    """One model of one problem. It trusts its input and takes no lock: `Agent` does both."""

    def __init__(
        self,
        problem: Problem,
        learner: Learner,
        seed: int,
        arrays: dict[str, AnyArray] | None = None,
    ) -> None:
        if learner.needs_bounds:
            require_bounds(problem, learner.name)
        self.problem, self.learner, self.seed = problem, learner, seed
        self.model = learner.start(problem) if arrays is None else learner.resume(problem, arrays)
        self.inputs = Inputs(problem)
        self.case = Case(problem, seed)
        self._mailbox = Mailbox()
        self._mailbox.values = zeros(max(len(problem.columns), 1), np.float64)
        self._mail: Any = self._mailbox.values.data
        self._order, self._clock = self.case.order.data, self.model.cell("clock")
        self._spent, self._wanted = self.case.cell("spent"), self.case.cell("wanted")
        self._decision = [self.case.cell(name) for name in _DECISION]
        self._expected = self.case.expected.data
        self._fixed = problem.payoffs.fixed if problem.payoffs else {}
        self._alone = [((source.name,), (source.price,)) for source in problem.sources]
        self._several = functools.lru_cache(maxsize=256)(self._describe_order)
        self._in_hand: Record | None = None  # the record that `case` holds

    @functools.cached_property
    def _turn(self) -> Callable[[int, int], int]:
        return bound(_turn, (self.model, self.case, self._mailbox), 0, 0)

    def compile(self) -> None:
        """Compile or load the machine code now, not in the middle of a call."""
        self._in_hand = None
        self._turn(_OPEN, 0)

    def changed(self, problem: Problem) -> "Engine":
        """An engine that knows what this one does, for a changed problem."""
        if self.learner.needs_bounds and problem.reward_range != self.problem.reward_range:
            raise UnsupportedError(
                f"{self.learner.name} has learned on rewards within {self.problem.reward_range}, "
                "which these payoffs exceed: start an agent on the new problem, and have it "
                "learn_from this one"
            )
        return Engine(problem, self.learner, self.seed, self.model.arrays())

    def start(self, record: Record, at_hand: dict[str, Any] | None = None) -> None:
        """Take the first step of a case that has nothing but a key.

        Goes on for as long as `at_hand` holds plain numbers for what is asked, since those need
        no checking, and Python's bookkeeping between steps costs more than the steps.
        """
        self._in_hand, turn = record, self._turn
        answer = turn(_START, record.key)
        while at_hand is not None and answer >= _SEVERAL and self.inputs.all_simple:
            if answer >= 0:
                names: tuple[str, ...] = self._alone[answer][0]
                value = at_hand.get(names[0])
                if type(value) is not float or value - value != 0:
                    break
                values, self._mail[0] = (value,), value
            else:
                names, _, pick = self._order_from(len(record.bought))
                try:
                    values = pick(at_hand)
                except KeyError:
                    break
                if not are_plain_numbers(values):
                    break
                _packer(len(values))(self._mail, 0, *values)
            record.bought += names
            record.values += values
            record.spent = self._spent[0]
            answer = turn(_RECEIVE, 0)
        self._report(record, answer)

    def receive(self, record: Record, values: tuple[Any, ...], columns: Sequence[float]) -> None:
        """Add the values of all the sources asked for, and take the next step."""
        record.bought += record.asked
        record.values += values
        if self._in_hand is record:
            record.spent = self._spent[0]
            _packer(len(columns))(self._mail, 0, *columns)
            self._report(record, self._turn(_RECEIVE, 0))
        else:
            for price in record.quoted:
                record.spent += price
            self.step(record)

    def step(self, record: Record) -> None:
        """Take the next step of any case that awaits no source."""
        self._load(record)
        self._in_hand = record
        self._report(record, self._turn(_RECEIVE, 0))

    def set_aside(self) -> None:
        """Say that a record has changed behind the engine's back."""
        self._in_hand = None

    def note(self, record: Record) -> None:
        """Apply a decision that was made earlier or elsewhere."""
        self._load(record)
        if self._turn(_NOTE, 0) == _CROWDED:
            self.model.make_room()
        record.decided_at = self.case.decided_at

    def learn(self, record: Record, reward: float) -> None:
        """Apply a reward."""
        if self._in_hand is not record:
            self._load(record)
        self._mail[0] = reward
        record.reward, record.rewarded_at = reward, self._clock[0]
        if self._turn(_LEARN, 0) == _CROWDED:
            self.model.make_room()

    def pay_fixed(self, record: Record) -> None:
        """Give a case that has just been decided its reward, if no outcome could change that."""
        if record.action in self._fixed and record.reward is None:
            self.learn(record, self._fixed[record.action] * self.problem.stake_in(record.known))

    def observe(self, record: Record, feedback: Feedback) -> None:
        """Apply feedback of any kind, all of which is new to the case."""
        reward, outcome, rewards = feedback
        if reward is not None and outcome is None and not rewards:
            return self.learn(record, reward)
        if self._in_hand is not record:
            self._load(record)
        case, payoffs = self.case, self.problem.payoffs
        place = payoffs.place(outcome) if payoffs and outcome is not None else NOBODY
        if place == NOBODY:
            case.outcome = NOBODY
            case.rewards[:] = math.nan
            case.rewards[case.action] = math.nan if reward is None else reward
            for action, amount in rewards:
                case.rewards[self.problem.action_index[action]] = amount
        self._mailbox.rewarding = reward is not None
        record.outcome = outcome
        record.rewards = rewards
        record.observed_at = self._clock[0]
        if reward is not None:
            record.reward = reward
            record.rewarded_at = record.observed_at
        if self._turn(_OBSERVE, place) == _CROWDED:
            self.model.make_room()
        return None

    def relearn(self, records: Iterable[Record], since: int = 0, until: float = math.inf) -> None:
        """Apply the facts of `records` in their first order, from the tick `since` to `until`."""
        facts = [
            (tick, record, feedback)
            for record in records
            for tick, feedback in record.facts()
            if since <= tick < until
        ]
        for _, record, feedback in sorted(facts, key=itemgetter(0)):
            if feedback is None:
                self.note(record)
            else:
                self.observe(record, feedback)

    def expected_rewards(self, record: Record) -> AnyArray:
        """Each action's expected reward, given the values in `record`. Changes nothing."""
        self._load(record)
        self._turn(_EXPECT, 0)
        return self.case.expected.copy()

    def _load(self, record: Record) -> None:
        case, sources, actions = self.case, self.problem.source_index, self.problem.action_index
        self._in_hand = None
        self._turn(_OPEN, record.key)
        if record.known:
            case.values[: len(record.known)] = list(map(encoded, record.known))
        if record.allowed is not None:
            case.allowed[:] = False
            case.allowed[[actions[name] for name in record.allowed]] = True
        for name in record.unavailable:
            case.offered[sources[name]] = False
        if not record.explore:
            case.explore = False
        if record.taken is not None:
            case.taken = actions[record.taken]
        if record.bought:
            for place, name in enumerate(record.bought):
                self._order[place] = sources[name]
            case.wanted, case.spent = len(record.bought), record.spent
            columns = self.inputs.encode(record.bought, record.values)
            _packer(len(columns))(self._mail, 0, *columns)
            self._turn(_LOAD, 0)
        if record.action is not None:
            case.action, case.wants_reward = actions[record.action], record.wants_reward
            case.decided_at = record.decided_at or 0

    def _report(self, record: Record, answer: int) -> None:
        if answer >= 0:
            record.asked, record.quoted = self._alone[answer]
        elif answer == _SEVERAL:
            record.asked, record.quoted, _ = self._order_from(len(record.bought))
        else:
            record.asked = record.quoted = ()
            action, probability, wants_reward, decided_at = self._decision
            record.action = self.problem.actions[action[0]]
            if record.taken is None:
                record.probability = probability[0]
            else:
                record.proposed = self.problem.actions[self.case.proposed]
            record.wants_reward, record.decided_at = wants_reward[0] != 0, decided_at[0]
            if record.allowed is None:
                record.expected = self._expected.tobytes()
            else:
                record.expected = self.case.expected[self.case.allowed].tobytes()
            if answer == _CROWDED:
                self.model.make_room()
            if self._fixed:
                self.pay_fixed(record)

    def _order_from(self, first: int) -> Order:
        return self._several(self._order[first : first + self._wanted[0]].tobytes())

    def _describe_order(self, order: bytes) -> Order:
        sources = [self.problem.sources[index] for index in memoryview(order).cast("q")]
        names = tuple(source.name for source in sources)
        return names, tuple(source.price for source in sources), itemgetter(*names)
