"""Where an agent keeps its model and its cases: the protocol, and the storage in memory."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from germane.agent.engine import Engine
from germane.agent.waiting import Deadlines
from germane.records import Record

Result = TypeVar("Result")


class Snapshot(NamedTuple):
    """An agent at one moment. The engine is the holder's own; records are shared, and final."""

    engine: Engine
    records: list[Record]  # in order of arrival
    numbered: int


class Storage(Protocol):
    """An operation is a function of the storage, which `write` or `read` runs while no other does.

    Only an operation may use the engine and the methods from `get` on. It changes a case by
    putting a changed copy of its record, and raises any `InputError` before it applies a fact.
    """

    is_durable: bool
    engine: Engine
    numbered: int  # cases that were given no id

    @property
    def position(self) -> int:
        """A count that grows as the agent changes."""

    def write(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        """Run `operation(storage, *arguments)`. However it ends, model and cases agree."""

    def read(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        """The same, for an operation that changes nothing."""

    def batch(self, ids: Iterable[str]) -> AbstractContextManager[None]:
        """A block whose operations share one commit, and are likely to want the cases `ids`."""

    def snapshot(self) -> Snapshot: ...

    def close(self) -> None: ...

    def get(self, id: str, /) -> Record | None: ...

    def put(self, record: Record) -> None: ...

    def remove(self, id: str) -> None:
        """Drop a case's record. An undecided case is then as if it had never come."""

    def prefetch(self, ids: Iterable[str]) -> None:
        """These cases are about to be wanted."""

    def overdue(self, now: float, most: int) -> Iterator[Record]:
        """The earliest cases still without a reward at their deadline. Settle each as it comes."""

    def records(self) -> Iterable[Record]:
        """Every case, in order of arrival."""

    def replace(
        self, engine: Engine, records: Sequence[Record] = (), replayable: bool = True
    ) -> None:
        """In one step, take another engine and put `records`.

        `replayable` says that their new facts, or the new problem, lead from the old engine to it.
        """

    def purge(self) -> None:
        """Keep no earlier version of any record, or of the model."""

    def has_traces(self, id: str) -> bool:
        """Whether a case that was removed still has something for `purge` to drop."""


class MemoryStorage:
    """Keeps everything in memory. Each operation first completes one that was interrupted."""

    is_durable = False

    def __init__(self, engine: Engine, records: Iterable[Record] = (), numbered: int = 0) -> None:
        self.engine = engine
        self.numbered = numbered
        self._lock = threading.RLock()
        self._records: dict[str, Record] = {}
        self.get = self._records.get
        self._deadlines = Deadlines()
        self._replacing: tuple[Engine, Iterable[Record]] | None = None
        for record in records:
            self.put(record)

    @property
    def position(self) -> int:
        return self.engine.model.clock

    def write(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        # On one line, so that not even a debugger's exception comes between call and release.
        with self._lock: return operation(self._settled(), *arguments)  # noqa: E701  # fmt: skip

    read = write

    def batch(self, ids: Iterable[str]) -> AbstractContextManager[None]:
        return contextlib.nullcontext()

    def snapshot(self) -> Snapshot:
        return self.read(lambda _: Snapshot(self.engine.copy(), self.records(), self.numbered))

    def close(self) -> None:
        pass

    def put(self, record: Record) -> None:
        self._records[record.id] = record
        if record.deadline is not None and self.engine.problem.silence is not None:
            self._deadlines.add(record)
        self.engine.draft = None

    def remove(self, id: str) -> None:
        del self._records[id]

    def prefetch(self, ids: Iterable[str]) -> None:
        pass

    def overdue(self, now: float, most: int) -> Iterator[Record]:
        return self._deadlines.overdue(self._records, now, most)

    def records(self) -> list[Record]:
        return list(self._records.values())

    def replace(
        self, engine: Engine, records: Sequence[Record] = (), replayable: bool = True
    ) -> None:
        self._replacing = engine, records
        self._settled()

    def purge(self) -> None:
        pass

    def has_traces(self, id: str) -> bool:
        return False

    def _settled(self) -> Self:
        """Finish whatever is half done. Each step is safe to repeat."""
        if self._replacing is not None:
            self.engine, records = self._replacing
            self.engine.draft = None
            for record in records:
                self.put(record)
            self._replacing = None
        elif self.engine.draft is not None:
            if (finished := self.engine.recover()) is not None:
                self.put(finished)
            self.engine.draft = None
        return self
