"""`Agent`: the calls that a user's own loop makes."""

import copy
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Literal, Self

import polars as pl

from germane import learners
from germane.agent import lessons, saved
from germane.agent.casework import Casework
from germane.agent.engine import Engine
from germane.agent.explanation import Explanation, engine_before, explain
from germane.agent.log import log_frame, mixed_columns
from germane.agent.logged import read_log
from germane.arguments import checked_seed
from germane.errors import InputError, shown
from germane.payoffs import Payoff
from germane.problem import Action, Problem, Source
from germane.records import Record
from germane.tables import Reading, TableSource
from germane.worth import worth

MOST_FACTS_RETRACED = 200_000  # a few seconds' work for `explain`


class Agent(Casework):
    """Decides, case by case, what to buy and what to do, and learns from the rewards.

    It keeps everything in memory. Threads may share it.
    """

    def __init__(
        self, problem: Problem, learner: learners.Learner | str | None = None, seed: int = 0
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"problem must be a germane.Problem, not {shown(problem)}")
        self._hold(Engine(problem, learners.resolve(learner), checked_seed(seed)), (), 0)

    @classmethod
    def resumed(cls, engine: Engine, records: Iterable[Record], numbered: int) -> Self:
        """An agent that carries on from a saved file or a replay."""
        agent = cls.__new__(cls)
        agent._hold(engine, records, numbered)
        return agent

    @property
    def problem(self) -> Problem:
        return self._engine.problem

    @property
    def learner(self) -> learners.Learner:
        return self._engine.learner

    def add_action(self, action: Action, payoffs: Payoff | None = None) -> None:
        """Offer one more action.

        Args:
            action: Its name.
            payoffs: Where the problem has payoffs, what it earns: a number, or one per outcome.
        """
        self._change(lambda problem: problem.with_action(action, payoffs))

    def add_source(self, source: Source | str) -> None:
        self._change(lambda problem: problem.with_source(source))

    def retire_source(self, name: str) -> None:
        """Stop asking for a source. Cases that already await it may still be answered."""
        self._change(lambda problem: problem.without_source(name))

    def set_price(self, name: str, price: float) -> None:
        self._change(lambda problem: problem.with_price(name, price))

    def log(self) -> pl.DataFrame:
        """One row per case, in order of arrival."""
        engine, records, _ = self._view()
        return log_frame(engine.problem, records)

    def relevance(self) -> pl.DataFrame:
        """How much each action's reward depends on each source, in the learner's own terms."""
        with self._reading():
            problem = self._engine.problem
            scores = self.learner.relevance(self._engine.model, problem)
        names = pl.DataFrame({"source": list(problem.source_index)}, {"source": pl.String})
        pairs = pl.DataFrame({"action": problem.actions}).join(
            names, how="cross", maintain_order="left_right"
        )
        return pairs.with_columns(relevance=pl.Series(scores.ravel(), dtype=pl.Float64))

    def worth(self) -> pl.DataFrame:
        """Per source: the reward it adds when bought, with a 95% interval, and a verdict."""
        engine, records, _ = self._view()
        return worth(engine.problem, records)

    def explain(
        self, id: str | int, as_of: Literal["decision", "now"] | None = None
    ) -> Explanation:
        """What was bought for a case, in order, and how each value moved the expected rewards.

        The expectations are those at the `decision`, retraced from the log, or those of `now`,
        which take no time. By default they are retraced unless the log is very long.
        """
        if as_of not in ("decision", "now", None):
            raise InputError(f"as_of is 'decision' or 'now', not {shown(as_of)}", "as_of")
        with self._lock:
            record = copy.copy(self._find(id))
            quick = self._engine.model.clock <= MOST_FACTS_RETRACED
        if record.action is not None and (as_of == "decision" or (as_of is None and quick)):
            if earlier := engine_before(record, *self._view()[:2]):
                return explain(earlier, record, "decision")
            if as_of:
                raise InputError("this agent did not keep the log of all that it had learned")
        with self._reading():
            return explain(self._engine, record, "now")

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

        The cases join this agent's log. The same log twice counts once.

        Where the problem has payoffs, the column `outcome` ("outcome" by default) may stand in for
        the reward's, and be blank where nothing was seen. The rewards then follow from the payoffs.
        """
        if self.problem.payoffs:
            outcome = outcome or "outcome"
        elif outcome is not None:
            raise InputError("the problem has no payoffs, so it has no outcomes", "outcome")
        mixed = {}
        if isinstance(log, Agent):
            engine, theirs, _ = log._view()
            decided = [record for record in theirs if record.action is not None]
            log, mixed = log_frame(engine.problem, decided), mixed_columns(engine.problem, decided)
        logged = read_log(log, action, reward, probability, ignore, reading, outcome)
        logged = logged.with_values(mixed)
        records = lessons.records_in(logged, self.problem)
        with self._lock:
            self._look_up(record.id for record in records)
            return lessons.teach(self._engine, self._records, records, logged)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent, with its log and open cases, to one file that `germane.load` reads."""
        saved.write(path, *self._view())

    def _view(self) -> tuple[Engine, list[Record], int]:
        """Copies of the engine and of every record at one moment, to read without the lock."""
        self.expire()
        with self._lock:
            engine = self._engine.changed(self._engine.problem)
            return engine, list(map(copy.copy, self._records.values())), self._numbered

    def _reading(self) -> AbstractContextManager[object]:
        """A hold under which the engine is up to date and stays as it is."""
        return self._lock

    def _look_up(self, ids: Iterable[str]) -> None:
        """These cases are about to be wanted, which a store can make use of."""

    def _change(self, edit: Callable[[Problem], Problem]) -> None:
        with self._lock:
            self._engine = self._engine.changed(edit(self.problem))


def load(path: str | os.PathLike[str]) -> Agent:
    """The agent that `Agent.save` wrote. A truncated or altered file is refused."""
    return Agent.resumed(*saved.read(path))
