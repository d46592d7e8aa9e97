"""`Agent`: the calls that a user's own loop makes."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal, Self

import polars as pl

from germane import learners
from germane.agent import casework, checks, lessons, saved, telling
from germane.agent.casework import Fetch
from germane.agent.checks import Terms
from germane.agent.engine import Engine
from germane.agent.explanation import Explanation, explain_case
from germane.agent.inputs import CaseId
from germane.agent.keeping import reading_by
from germane.agent.log import log_frame, mixed_columns, relevance_frame
from germane.agent.logged import read_log
from germane.agent.storage import MemoryStorage, Snapshot, Storage
from germane.arguments import checked_seed
from germane.errors import InputError, StoreError, UnsupportedError, shown
from germane.paths import Location
from germane.payoffs import Outcome, Payoff
from germane.problem import Action, ColumnTerms, Problem, Source
from germane.records import Record, Step
from germane.schema import ColumnSchema
from germane.tables import Reading, TableSource
from germane.worth import worth


class Agent:
    """Decides, case by case, what to buy and what to do, and learns from the rewards.

    Made directly, it keeps everything in memory; `germane.open` gives one that is kept in a store.
    Threads may share it, and a call that is interrupted has happened wholly or not at all.

    Args:
        problem: The actions, and the sources with their prices.
        learner: A learner or its name; Scout by default.
        seed: The same seed and the same calls give the same run.
    """

    storage: Storage

    def __init__(
        self, problem: Problem, learner: learners.Learner | str | None = None, seed: int = 0
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"problem must be a germane.Problem, not {shown(problem)}")
        self.storage = MemoryStorage(Engine(problem, learners.resolve(learner), checked_seed(seed)))

    @classmethod
    def holding(cls, storage: Storage) -> Self:
        agent = cls.__new__(cls)
        agent.storage = storage
        return agent

    @classmethod
    def resumed(cls, engine: Engine, records: Iterable[Record], numbered: int) -> Self:
        """An agent in memory that carries on from a snapshot, a saved file or a replay."""
        return cls.holding(MemoryStorage(engine, records, numbered))

    @property
    def problem(self) -> Problem:
        return self.storage.read(lambda storage: storage.engine.problem)  # type: ignore[no-any-return]

    @property
    def schema(self) -> dict[str, ColumnSchema]:
        """How each column is read: by the problem's schema, or as decided cases have settled."""
        return dict(self.storage.read(lambda storage: storage.engine.inputs.values.schema()))

    @property
    def learner(self) -> learners.Learner:
        return self.storage.engine.learner

    @property
    def position(self) -> int:
        """How many entries of its store's journal this process has applied; in memory, facts."""
        return self.storage.position

    def decide(
        self,
        fetch: Fetch,
        id: CaseId | None = None,
        known: Mapping[str, Any] | None = None,
        allowed: Iterable[Action] | None = None,
        unavailable: Iterable[str] | None = None,
        explore: bool = True,
        taken: Action | None = None,
        probability: float | None = None,
    ) -> Step:
        """Buy what is worth buying through `fetch`, then choose an action.

        Args:
            fetch: A mapping, or a function that is called only for the sources bought. If it
                raises, call again with the same `id`: what was already bought is kept.
            id: Names the case, which makes the call safe to repeat.
            known: The known columns. By default a mapping, or its `get`, gives these too. With any
                other function they must be given.
            allowed: The actions open to this case.
            unavailable: Sources not to be had for it.
            explore: False takes the best known choices.
            taken: In shadow, the action that someone else took. The agent learns from that one,
                and its own is `Step.proposed`.
            probability: Their chance of taking it, if known.
        """
        storage = self.storage
        is_dict = type(fetch) is dict
        if not is_dict and not callable(fetch) and not hasattr(fetch, "keys"):
            raise InputError(f"fetch must be a function or a mapping, not {shown(fetch)}")
        if known is None and storage.engine.problem.known:
            known = checks.known_in(fetch, storage.engine.problem)
        terms = None
        if not (known is allowed is unavailable is taken is probability is None and explore):
            terms = Terms(known, allowed, unavailable, explore, taken, probability)
        if is_dict:
            record = storage.write(casework.decide_at_once, fetch, id, terms)
        elif storage.is_durable and not callable(fetch):
            # Nothing is paid for a mapping's values, so all its steps can share one commit.
            record = storage.write(casework.decide_in_steps, fetch, id, terms)
        else:
            record = casework.decide_in_steps(storage, fetch, id, terms)
        return record.step(storage.engine.problem.actions)

    def ask(
        self,
        id: CaseId | None = None,
        known: Mapping[str, Any] | None = None,
        allowed: Iterable[Action] | None = None,
        unavailable: Iterable[str] | None = None,
        explore: bool = True,
        taken: Action | None = None,
        probability: float | None = None,
    ) -> Step:
        """Open a case, or see where it stands. Pass the values of `step.sources` to `answer`.

        The arguments are those of `decide`.
        """
        terms = None
        if not (known is allowed is unavailable is taken is probability is None and explore):
            terms = Terms(known, allowed, unavailable, explore, taken, probability)
        record = self.storage.write(casework.ask, id, terms)
        return record.step(self.storage.engine.problem.actions)

    def answer(
        self,
        id: CaseId,
        values: Mapping[str, Any] | None = None,
        unavailable: Iterable[str] | None = None,
    ) -> Step:
        """Give some or all of the values asked for, or say that a source is not to be had."""
        record = self.storage.write(casework.answer, id, values, unavailable)
        return record.step(self.storage.engine.problem.actions)

    def tell(
        self,
        id: CaseId,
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
        self.storage.write(telling.tell, id, reward, outcome, rewards)

    def correct(
        self,
        id: CaseId,
        reward: float | None = None,
        *,
        outcome: Outcome | None = None,
        rewards: Mapping[Any, float] | None = None,
    ) -> None:
        """Replace how a case turned out, as after a chargeback. It is safe to repeat.

        It takes what `tell` takes, also past the case's deadline. An outcome replaces all that
        was told. Rewards replace the same actions' rewards, and an outcome that they contradict.
        """
        self.storage.write(telling.correct, id, reward, outcome, rewards)

    def forget(self, id: CaseId) -> None:
        """Erase a case's values from the log, the model and the store. It is safe to repeat.

        The case keeps its id, action, spend and feedback. Its effect on the learner's weights may
        remain, and earlier backups, exports and saved files are not touched.
        """
        self.storage.write(telling.forget, id)

    def expire(self) -> int:
        """Give the problem's `silence` to every case past its deadline, and say to how many.

        Deciding, telling and reading the log do this too, so there is seldom a need to call it.
        """
        total = 0
        if self.storage.engine.problem.silence is not None:
            while count := self.storage.write(telling.expire):
                total += count
        return total

    def add_action(self, action: Action, payoffs: Payoff | None = None) -> None:
        """Offer one more action.

        Args:
            action: Its name.
            payoffs: Where the problem has payoffs, what it earns: a number, or one per outcome.
        """
        self.storage.write(_change, lambda problem: problem.with_action(action, payoffs))

    def add_source(self, source: Source | str) -> None:
        self.storage.write(_change, lambda problem: problem.with_source(source))

    def retire_source(self, name: str) -> None:
        """Stop asking for a source. Cases that already await it may still be answered."""
        self.storage.write(_change, lambda problem: problem.without_source(name))

    def set_price(self, name: str, price: float) -> None:
        self.storage.write(_change, lambda problem: problem.with_price(name, price))

    def set_schema(self, schema: Mapping[str, ColumnTerms]) -> None:
        """Say how later values of some columns are written. Those on record stay as they were read.

        Args:
            schema: By column, a `ColumnSchema`, a mapping of its fields, or just its kind.
        """
        self.storage.write(_change, lambda problem: problem.with_schema(schema))

    def snapshot(self) -> Snapshot:
        """A copy of the engine, and every record, at one moment."""
        with contextlib.suppress(StoreError):  # a store that is full or read-only can be read
            self.expire()
        return self.storage.snapshot()

    def log(self) -> pl.DataFrame:
        """One row per case, in order of arrival."""
        engine, records, _ = self.snapshot()
        return log_frame(engine.problem, records)

    def relevance(self) -> pl.DataFrame:
        """How much each action's reward depends on each source, in the learner's own terms."""
        return self.storage.read(lambda storage: relevance_frame(storage.engine))

    def worth(self) -> pl.DataFrame:
        """Per source: the reward it adds when bought, with a 95% interval, and a verdict."""
        engine, records, _ = self.snapshot()
        return worth(engine.problem, [record for record in records if not record.forgotten])

    def explain(self, id: CaseId, as_of: Literal["decision", "now"] | None = None) -> Explanation:
        """What was bought for a case, in order, and how each value moved the expected rewards.

        The expectations are those at the `decision`, retraced from the log, or those of `now`,
        which take no time. By default they are retraced unless the log is very long.
        """
        if as_of not in ("decision", "now", None):
            raise InputError(f"as_of is 'decision' or 'now', not {shown(as_of)}", "as_of")
        return explain_case(self.storage, id, as_of)

    def learn_from(
        self,
        log: "TableSource | Agent",
        action: str = "action",
        reward: str = "reward",
        probability: str | float | None = None,
        ignore: Iterable[str] = (),
        reading: Reading | None = None,
        outcome: str | None = None,
    ) -> int:
        """Learn from cases decided elsewhere: another agent's log, or a table with a column for
        the action, the reward and each source. Returns the number of rewards learned.

        The cases join this agent's log. The same log twice counts once. A table is read by the
        agent's schema, and gives its own to the columns that had none.

        Where the problem has payoffs, the column `outcome` ("outcome" by default) may stand in for
        the reward's, and be blank where nothing was seen. The rewards then follow from the payoffs.
        """
        problem = self.problem
        if problem.payoffs:
            outcome = outcome or "outcome"
        elif outcome is not None:
            raise InputError("the problem has no payoffs, so it has no outcomes", "outcome")
        mixed = {}
        schema: Mapping[str, ColumnSchema] = {}
        if isinstance(log, Agent):
            engine, theirs, _ = log.snapshot()
            decided = [r for r in theirs if r.action is not None and not r.forgotten]
            log = log_frame(engine.problem, decided)
            mixed = mixed_columns(engine.problem, decided)
            schema = engine.problem.schema
        reading = reading_by(reading, ours := self.schema, problem.sources)
        logged = read_log(log, action, reward, probability, ignore, reading, outcome)
        logged = logged.with_values(mixed)
        schema = {**logged.schema_for(problem), **schema}
        records = lessons.records_in(logged, lessons.informed(problem, schema), ours)
        return self.storage.write(lessons.teach, records, logged, schema)

    def save(self, path: Location) -> None:
        """Write the agent, with its log and open cases, to one file that `germane.load` reads."""
        saved.check_destination(path)
        saved.check_storable(self.learner)
        saved.write(path, self.snapshot())

    def batch(self, ids: Iterable[CaseId] = ()) -> AbstractContextManager[None]:
        """In a store, let the calls in a block share one commit, made however the block ends.

        Act on their answers only after that. Other threads and processes wait meanwhile. Naming
        the cases in `ids` saves looking them up one by one.
        """
        return self.storage.batch([str(id) for id in ids])

    def close(self) -> None:
        """Let go of the store, if there is one. Nothing is lost without it."""
        self.storage.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """`pickle` and `copy` carry the bytes that `save` would write."""
        if self.storage.is_durable:
            raise UnsupportedError(
                "an agent in a store cannot be pickled or copied, since the copy would record "
                "nothing: open the store in each process, or save the agent and load that"
            )
        return _unpickled, (type(self), saved.pack(self.snapshot()), self.learner)


def load(path: Location) -> Agent:
    """The agent that `Agent.save` wrote. A truncated or altered file is refused."""
    return Agent.resumed(*saved.read(path))


def _unpickled(kind: type[Agent], content: bytes, learner: learners.Learner) -> Agent:
    return kind.resumed(*saved.unpack(content, "the pickled agent", learner))


def _change(storage: Storage, edit: Callable[[Problem], Problem]) -> None:
    storage.replace(storage.engine.changed(edit(storage.engine.problem)))
