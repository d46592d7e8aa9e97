"""Carries records to the compiled model and its choices back."""

import functools
import math
import time
import weakref
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace

from germane.agent import mailbox
from germane.agent.inputs import Inputs, are_plain_numbers, encoded
from germane.agent.mailbox import CROWDED, DONE, LEARN, RECEIVE, SEVERAL, START, packer
from germane.errors import UnsupportedError
from germane.kernels.jit import bound
from germane.kernels.state import AnyArray, zeros
from germane.learners.base import Learner, Model
from germane.learners.case import NOBODY, Case
from germane.learners.limits import require_bounds
from germane.problem import Problem
from germane.records import Correction, Fact, Feedback, Record

_DECISION = ("action", "probability", "wants_reward", "decided_at")

# Sources asked for together: their names, their prices, and what picks them from a mapping.
Order: TypeAlias = tuple[tuple[str, ...], tuple[float, ...], Callable[[Any], Any]]


class Engine:
    """One model of one problem. It trusts its input and takes no lock: `Agent` does both.

    A kernel applies a fact in one uninterruptible step, which cannot be undone. So the engine
    holds on to the record that it is writing, its `draft`, until a storage has kept that. After
    an interrupt, `recover` finishes the draft if its fact was applied, and drops it if not.
    """

    def __init__(
        self,
        problem: Problem,
        learner: Learner,
        seed: int,
        arrays: dict[str, AnyArray] | None = None,
    ) -> None:
        if learner.needs_bounds:
            require_bounds(problem, learner.name)
        self.problem = problem
        self.learner = learner
        self.seed = seed
        self._use(learner.start(problem) if arrays is None else learner.resume(problem, arrays))
        self.can_correct = type(self.model).correct is not Model.correct
        self.can_forget = type(self.model).forget is not Model.forget
        self.inputs = Inputs(problem)
        self._values = self.inputs.values
        self.case = Case(problem, seed)
        self.draft: Record | None = None
        self._drafted_at = 0  # on the model's clock
        self._before_growing: dict[str, AnyArray] | None = None
        self._mailbox = mailbox.Mailbox()
        self._mailbox.values = zeros(max(len(problem.columns), 1), np.float64)
        self._mail: Any = self._mailbox.values.data
        self._order = self.case.order.data
        self._wanted = self.case.cell("wanted")
        self._decision = [self.case.cell(name) for name in _DECISION]
        self._expected = self.case.expected.data
        self._fixed = problem.payoffs.fixed if problem.payoffs else {}
        self._alone = [((source.name,), (source.price,)) for source in problem.sources]
        self._several = functools.lru_cache(maxsize=256)(functools.partial(_order_of, problem))
        self._in_hand: Record | None = None  # the record that `case` holds

    def compile(self) -> None:
        """Compile or load the machine code now, not in the middle of a call."""
        self._in_hand = None
        self._serve(mailbox.OPEN, 0)

    def copy(self) -> "Engine":
        return self.changed(self.problem)

    def changed(self, problem: Problem) -> "Engine":
        """An engine that knows what this one does, for a changed problem."""
        if self.learner.needs_bounds and problem.reward_range != self.problem.reward_range:
            raise UnsupportedError(
                f"{self.learner.name} has learned on rewards within {self.problem.reward_range}, "
                "which these payoffs exceed: start an agent on the new problem, and have it "
                "learn_from this one"
            )
        engine = Engine(problem, self.learner, self.seed, self.model.arrays())
        engine.inputs.values.resume(self.inputs.values.settled)
        return engine

    def editable(self, record: Record) -> Record:
        """A copy to carry on with: a record that has been kept never changes."""
        draft = replace(record)
        if self._in_hand is record:
            self._in_hand = draft
        return draft

    def start(self, record: Record, at_hand: dict[str, Any] | None = None) -> None:
        """Take the first step of a case that has nothing but a key.

        Goes on for as long as `at_hand` holds plain numbers for what is asked, since those need
        no checking, and Python's bookkeeping between steps costs more than the steps.
        """
        self._drafted_at = self._clock[0]
        self._in_hand = self.draft = record
        serve = self._serve
        answer = serve(START, record.key)
        guarded = self._values.guarded
        while at_hand is not None and answer >= SEVERAL:
            if answer >= 0:
                names: tuple[str, ...]
                prices: tuple[float, ...]
                names, prices = self._alone[answer]
                value = at_hand.get(names[0])
                if type(value) is not float or value - value != 0 or names[0] in guarded:
                    break
                values = (value,)
                self._mail[0] = value
            else:
                names, prices, pick = self._order_from(len(record.bought))
                try:
                    values = pick(at_hand)
                except KeyError:
                    break
                if (guarded and not guarded.isdisjoint(names)) or not are_plain_numbers(values):
                    break
                packer(len(values))(self._mail, 0, *values)
            record.add_purchase(names, values, prices)
            answer = serve(RECEIVE, 0)
        self._report(record, answer)

    def receive(self, record: Record, values: tuple[Any, ...], columns: Sequence[float]) -> None:
        """Add the values of all the sources asked for, and take the next step."""
        record.add_purchase(record.asked, values, record.quoted)
        if self._in_hand is not record:
            return self.step(record)
        self._begin(record)
        packer(len(columns))(self._mail, 0, *columns)
        return self._report(record, self._serve(RECEIVE, 0))

    def step(self, record: Record) -> None:
        """Take the next step of any case that awaits no source."""
        self._load(record)
        self._in_hand = record
        self._begin(record)
        self._report(record, self._serve(RECEIVE, 0))

    def note(self, record: Record) -> None:
        """Apply a decision that was made elsewhere."""
        record.decided_at = self._clock[0]
        self.apply(record, None)

    def learn(self, record: Record, reward: float) -> None:
        """Apply a reward."""
        if self._in_hand is not record:
            self._load(record)
        self._begin(record)
        self._mail[0] = record.reward = reward
        record.rewarded_at = self._clock[0]
        if self._serve(LEARN, 0) == CROWDED:
            self._make_room()

    def pay_fixed(self, record: Record) -> None:
        """Give a case that has just been decided its reward, if no outcome could change that."""
        if record.action in self._fixed and record.reward is None:
            self.learn(record, self._fixed[record.action] * self.problem.stake_in(record.known))

    def observe(self, record: Record, feedback: Feedback) -> None:
        """Apply feedback of any kind, all of which is new to the case."""
        self._begin(record)
        record.add_feedback(self._clock[0], feedback)
        self.apply(record, feedback)

    def correct(self, record: Record, feedback: Feedback) -> None:
        """Apply `feedback` in place of all that the case has had, if the model `can_correct`."""
        self._begin(record)
        self.apply(record, record.add_correction(self._clock[0], feedback))

    def forget(self, record: Record) -> None:
        """Take a decided case's values out of the model, if it `can_forget`."""
        self._load(record)
        self._send(mailbox.FORGET)

    def apply(self, record: Record, fact: Fact) -> None:
        """Apply one of a case's facts to the model, leaving the record as it is."""
        case = self.case
        if fact is None or self._in_hand is not record:
            self._load(record)
        if fact is None:
            self._send(mailbox.NOTE)
            self._values.settle(record)
        elif isinstance(fact, Correction):
            case.retracted_outcome = self._spell(record, fact.retracted, case.retracted_rewards)
            case.outcome = self._spell(record, fact.feedback, case.rewards)
            self._send(mailbox.CORRECT)
        elif fact.outcome is None and not fact.rewards:
            self._mail[0] = fact.reward
            self._send(LEARN)
        else:
            self._mailbox.rewarding = fact.reward is not None
            if fact.outcome is None:
                case.outcome = self._spell(record, fact, case.rewards)
            self._send(mailbox.OBSERVE, self._place(fact))

    def expected_rewards(self, record: Record) -> AnyArray:
        """Each action's expected reward, given the values in `record`. Changes nothing."""
        self._load(record)
        self._serve(mailbox.EXPECT, 0)
        return self.case.expected.copy()

    def recover(self) -> Record | None:
        """After an interrupt: the finished draft, if the model has its fact. Safe to repeat."""
        record = self.draft
        applied = self._clock[0] - self._drafted_at
        if record is None or not applied:
            self._in_hand = None
            return None
        if self._before_growing is not None:
            self._use(self.learner.resume(self.problem, self._before_growing))
        if self._before_growing is not None or self.model.crowded:
            self._make_room()
        if applied == 1 and record.decided_at in (None, self._drafted_at):
            record.reward = record.rewarded_at = None  # a fixed payoff was yet to be applied
            self._report(record, DONE)
        return record

    def _use(self, model: Model) -> None:
        # Compiled when first called. Not a cached property, which slows every attribute down.
        self._serve: Callable[[int, int], int] = functools.partial(
            Engine._bind, weakref.proxy(self)
        )
        self.model = model
        self._clock = model.cell("clock")

    def _bind(self, request: int, key: int) -> int:
        self._serve = bound(mailbox.serve, (self.model, self.case, self._mailbox), 0, 0)
        return int(self._serve(request, key))

    def _begin(self, record: Record) -> None:
        if self.draft is not record:
            self._drafted_at = self._clock[0]
            self.draft = record

    def _send(self, request: int, key: int = 0) -> None:
        if self._serve(request, key) == CROWDED:
            self._make_room()

    def _make_room(self) -> None:
        """A model grows in Python, where an interrupt could leave it half done."""
        if self.draft is not None:
            self._before_growing = {name: x.copy() for name, x in self.model.arrays().items()}
        self.model.make_room()
        self._before_growing = None

    def _place(self, feedback: Feedback) -> int:
        payoffs, outcome = self.problem.payoffs, feedback.outcome
        return payoffs.place(outcome) if payoffs and outcome is not None else NOBODY

    def _spell(self, record: Record, feedback: Feedback, rewards: AnyArray) -> int:
        """Write each action's reward as `observe` is given it. Returns the outcome's place."""
        case, outcome = self.case, self._place(feedback)
        if outcome != NOBODY:
            rewards[:] = case.payoffs[outcome] * self.problem.stake_in(record.known)
            return outcome
        rewards[:] = math.nan
        if feedback.reward is not None and record.action not in self._fixed:
            rewards[case.action] = feedback.reward
        for action, amount in feedback.rewards:
            rewards[self.problem.action_index[action]] = amount
        return NOBODY

    def _load(self, record: Record) -> None:
        case, sources, actions = self.case, self.problem.source_index, self.problem.action_index
        self._in_hand = None
        self._serve(mailbox.OPEN, record.key)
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
            case.wanted = len(record.bought)
            case.spent = record.spent
            columns = self.inputs.encode(record.bought, record.values)
            packer(len(columns))(self._mail, 0, *columns)
            self._serve(mailbox.LOAD, 0)
        if record.action is not None:
            case.action = actions[record.action]
            case.wants_reward = record.wants_reward
            case.decided_at = record.decided_at or 0

    def _report(self, record: Record, answer: int) -> None:
        if answer >= 0:
            record.asked, record.quoted = self._alone[answer]
        elif answer == SEVERAL:
            record.asked, record.quoted, _ = self._order_from(len(record.bought))
        else:
            problem = self.problem
            action, probability, wants_reward, decided_at = self._decision
            record.asked = record.quoted = ()
            record.action = problem.actions[action[0]]
            if record.taken is None:
                record.probability = probability[0]
            else:
                record.proposed = problem.actions[self.case.proposed]
            record.wants_reward = wants_reward[0] != 0
            record.decided_at = decided_at[0]
            if record.allowed is None:
                record.expected = self._expected.tobytes()
            else:
                record.expected = self.case.expected[self.case.allowed].tobytes()
            if problem.wait is not None:
                record.deadline = time.time() + problem.wait
            if self._values.unsettled or record.learned:
                self._values.settle(record)
            if answer == CROWDED:
                self._make_room()
            if self._fixed:
                self.pay_fixed(record)

    def _order_from(self, first: int) -> Order:
        return self._several(self._order[first : first + self._wanted[0]].tobytes())


def _order_of(problem: Problem, indices: bytes) -> Order:
    sources = [problem.sources[index] for index in memoryview(indices).cast("q")]
    names = tuple(source.name for source in sources)
    return names, tuple(source.price for source in sources), itemgetter(*names)
