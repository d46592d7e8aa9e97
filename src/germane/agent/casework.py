"""The calls that take a case from its arrival to its reward."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

from germane.agent import checks, feedback
from germane.agent.engine import Engine
from germane.agent.inputs import checked_id, key_of
from germane.agent.waiting import Queue, Waiting, too_late
from germane.errors import InputError, UnknownCaseError, shown
from germane.payoffs import Outcome
from germane.problem import Action
from germane.records import Record, Step

Fetch: TypeAlias = Callable[[str], Any] | Mapping[str, Any]

NUMBERED = "auto-"  # starts the id of a case that was given none
EXPIRED_AT_ONCE = 2_000  # so that a backlog of deadlines holds up no call for long


class Casework:
    """The half of `Agent` that changes cases.

    Everything changes under `_lock`, and a record is changed only after it has been fetched from
    `_records` under that same hold. A durable agent relies on this: its lock is a transaction.
    """

    def _hold(self, engine: Engine, records: Iterable[Record], numbered: int) -> None:
        self._engine = engine
        self._records: MutableMapping[str, Record] = {record.id: record for record in records}
        self._numbered = numbered  # cases that were given no id
        self._lock: AbstractContextManager[Any] = threading.RLock()
        self._waiting: Waiting = Queue(self._records.values())

    def decide(
        self,
        fetch: Fetch,
        id: str | int | None = None,
        known: Mapping[str, Any] | None = None,
        allowed: Iterable[Action] | None = None,
        unavailable: Iterable[str] | None = None,
        explore: bool = True,
        taken: Action | None = None,
        probability: float | None = None,
    ) -> Step:
        """Buy what is worth buying through `fetch`, then choose an action.

        `fetch` is a mapping, or a function that is called only for the sources bought. If it
        raises, call again with the same `id`: what was already bought is kept. Without `known`,
        a mapping gives the known columns too.

        In shadow, `taken` is the action that someone else took, and `probability` their chance of
        taking it, if known. The agent learns from that action, and its own is `Step.proposed`.
        """
        at_hand = fetch if type(fetch) is dict else None
        if at_hand is None and not callable(fetch) and not hasattr(fetch, "keys"):
            raise InputError(f"fetch must be a function or a mapping, not {shown(fetch)}")
        if known is None and (free := self._engine.problem.known) and not callable(fetch):
            known = {name: fetch[name] for name in free if name in fetch} or None
        record, is_new = self._open(
            id, known, allowed, unavailable, explore, taken, probability, at_hand
        )
        while asked := record.asked:
            paying = callable(fetch)
            get: Callable[[str], Any] = fetch if paying else fetch.__getitem__  # type: ignore[assignment, index]
            values: list[Any] = []
            try:
                values.extend(map(get, asked))  # outside the lock: a provider may be slow
                record = self._receive(record, asked, values)
            except BaseException as error:
                # The caller still holds a mapping's values, and cannot retry a case without an id.
                if worth_keeping := paying or id is not None:
                    record = self._salvage(record, asked, values)
                # A provider that failed may have charged, so a retry asks it for the same thing.
                in_doubt = paying and id is not None and not isinstance(error, InputError)
                if is_new and not in_doubt and not (record.bought and worth_keeping):
                    self._withdraw(record)
                if isinstance(error, KeyError) and not paying:
                    missing = f"no value for source {asked[len(values)]!r} in {shown(fetch)}"
                    raise InputError(f"case {record.id!r}: {missing}") from None
                raise
        return record.step(self._engine.problem.actions)

    def ask(
        self,
        id: str | int | None = None,
        known: Mapping[str, Any] | None = None,
        allowed: Iterable[Action] | None = None,
        unavailable: Iterable[str] | None = None,
        explore: bool = True,
        taken: Action | None = None,
        probability: float | None = None,
    ) -> Step:
        """Open a case, or see where it stands. Pass the values of `step.sources` to `answer`."""
        with self._lock:
            record, _ = self._open(id, known, allowed, unavailable, explore, taken, probability)
            return record.step(self._engine.problem.actions)

    def answer(
        self,
        id: str | int,
        values: Mapping[str, Any] | None = None,
        unavailable: Iterable[str] | None = None,
    ) -> Step:
        """Give some or all of the values asked for, or say that a source is not to be had."""
        with self._lock:
            if self._engine.problem.silence is not None:
                self._expire()
            record = self._find(id)
            whole = type(values) is dict and tuple(values) == record.asked
            if values and whole and unavailable is None:
                self._accept(record, list(values.values()))
            else:
                inputs = self._engine.inputs
                self._settle(record, *checks.checked_answer(inputs, record, values, unavailable))
            return record.step(self._engine.problem.actions)

    def tell(
        self,
        id: str | int,
        reward: float | None = None,
        *,
        outcome: Outcome | None = None,
        rewards: Mapping[Any, float] | None = None,
    ) -> None:
        """Report how a case turned out: any time after its action, in any order, or never.

        Give one of the three. The same again counts once, and a contradiction raises.

        Args:
            id: The case.
            reward: What the action taken earned.
            outcome: One of the outcomes in the problem's payoffs. It gives every action's reward.
            rewards: What some or all of the actions earned, or would have.
        """
        with self._lock:
            problem = self._engine.problem
            if problem.silence is not None:
                self._expire()
            record = self._find(id)
            low, high = problem.reward_limits
            if (
                type(reward) is float
                and low <= reward <= high
                and outcome is None
                and rewards is None
                and record.reward is record.deadline is None
                and record.action is not None
            ):
                return self._engine.learn(record, reward)  # the usual call, with nothing to check
            told = feedback.checked_feedback(problem, record, reward, outcome, rewards)
            if record.silent:
                raise too_late(record, problem.silence)
            if new := feedback.news(problem, record, told):
                if record.deadline is not None and time.time() > record.deadline:
                    raise too_late(record, problem.silence)
                self._engine.observe(record, new)
            return None

    def expire(self) -> int:
        """Give the problem's `silence` to every case past its deadline, and say to how many.

        Deciding, telling and reading the log do this too, so there is seldom a need to call it.
        """
        total = 0
        while self._engine.problem.silence is not None and (count := self._expire()):
            total += count
        return total

    def _expire(self) -> int:
        with self._lock:
            overdue = self._waiting.overdue(time.time(), EXPIRED_AT_ONCE)
            for record in overdue:
                record.silent = True
                self._engine.observe(record, feedback.of_silence(self._engine.problem, record))
            return len(overdue)

    def _open(
        self,
        id: str | int | None,
        known: Mapping[str, Any] | None,
        allowed: Iterable[Action] | None,
        unavailable: Iterable[str] | None,
        explore: bool,
        taken: Action | None,
        probability: float | None,
        at_hand: dict[str, Any] | None = None,
    ) -> tuple[Record, bool]:
        """The case's record, one step on if it is new, and whether it is."""
        with self._lock:
            engine = self._engine
            if engine.problem.silence is not None:
                self._expire()
            if id is None:
                number = self._numbered
                while (name := f"{NUMBERED}{number}") in self._records:
                    number += 1
                record = Record(name, number)
            else:
                name = checked_id(id)
                record = Record(name, key_of(name))
            bare = (
                known is allowed is unavailable is taken is probability is None and explore is True
            )
            if not bare:
                checks.describe(engine.inputs, record, known, allowed, unavailable, explore, taken)
                checks.describe_taker(record, probability)
            if id is not None and (earlier := self._records.get(name)) is not None:
                checks.check_retry(engine.problem, earlier, record)
                self._settle(earlier, {}, record.unavailable)
                return earlier, False
            if engine.problem.stake is not None:
                checks.check_stake(engine.problem, record)
            if bare:
                engine.start(record, at_hand)
            else:
                engine.step(record)
            if engine.problem.wait is not None:
                self._start_waiting(record)
            self._records[name] = record
            if id is None:
                self._numbered = number + 1
            return record, True

    def _receive(self, record: Record, asked: tuple[str, ...], values: list[Any]) -> Record:
        """Record the values of all the sources `asked`, which were fetched outside the lock."""
        with self._lock:
            record = self._records.setdefault(record.id, record)
            if record.asked == asked:
                self._accept(record, values)
            else:  # another caller got here first
                self._settle(record, self._valid(asked, values), ())
            return record

    def _salvage(self, record: Record, asked: tuple[str, ...], values: list[Any]) -> Record:
        """Keep the valid values of a step that failed: they have been paid for."""
        with self._lock:
            record = self._records.setdefault(record.id, record)
            self._settle(record, self._valid(asked, values), ())
            return record

    def _withdraw(self, record: Record) -> None:
        """Forget a case that failed with nothing worth keeping, as if it had never come."""
        with self._lock:
            if record.action is None and self._records.get(record.id) == record:
                del self._records[record.id]
                if record.key == self._numbered - 1:
                    self._numbered -= 1

    def _accept(self, record: Record, values: list[Any]) -> None:
        """Record a value for each source awaited, and take the next step."""
        engine = self._engine
        if engine.inputs.need_no_encoding(values):
            columns: Any = values
        else:
            try:
                values = list(map(engine.inputs.value, record.asked, values))
            except InputError as error:
                raise checks.about(record.id, "values", error) from None
            columns = engine.inputs.encode(record.asked, values)
        engine.receive(record, tuple(values), columns)
        if engine.problem.wait is not None:
            self._start_waiting(record)

    def _settle(self, record: Record, values: dict[str, Any], missing: tuple[str, ...]) -> None:
        """Strike off the sources that have arrived or never will, and go on once none is left."""
        if record.action is not None or not (values or missing):
            return
        self._engine.set_aside()
        record.unavailable = tuple(sorted({*record.unavailable, *missing} - {*record.bought}))
        arrived, awaited = [], {}
        for name, price in zip(record.asked, record.quoted, strict=True):
            if name in values:
                arrived.append(name)
                record.spent += price
            elif name not in missing:
                awaited[name] = price
        record.bought += tuple(arrived)
        record.values += tuple(values[name] for name in arrived)
        record.asked, record.quoted = tuple(awaited), tuple(awaited.values())
        if not awaited:
            self._engine.step(record)
            self._start_waiting(record)

    def _start_waiting(self, record: Record) -> None:
        problem = self._engine.problem
        if problem.wait is not None and record.action is not None:
            record.deadline = time.time() + problem.wait
            if problem.silence is not None:
                self._waiting.add(record)

    def _valid(self, asked: tuple[str, ...], values: list[Any]) -> dict[str, Any]:
        valid = {}
        for name, value in zip(asked, values, strict=False):
            try:
                valid[name] = self._engine.inputs.value(name, value)
            except InputError:
                continue
        return valid

    def _find(self, id: str | int) -> Record:
        record = self._records.get(id if type(id) is str else checked_id(id))
        if record is None:
            raise UnknownCaseError(f"no case has the id {shown(id)}", "id")
        return record
