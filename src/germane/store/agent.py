"""`DurableAgent`: an `Agent` whose lock is a database transaction."""

import contextlib
import functools
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from pathlib import Path
from typing import Any, Self

from germane.agent import Agent, saved
from germane.agent.casework import Fetch
from germane.agent.engine import Engine
from germane.errors import FileError, StoreError
from germane.problem import Problem
from germane.records import Record, Step
from germane.store.database import SQLite
from germane.store.journal import Entry, Journal
from germane.store.ledger import Ledger, overlaid
from germane.store.transaction import Transaction

# Cases are filed in bulk, most of them once only, but not in such bulk that a call is held up.
FILE_AFTER_CASES = 500
FILE_AFTER_BATCHES = 16
# Bytes of journal between snapshots, which bounds the work of opening.
SNAPSHOT_AFTER = 4_000_000
SNAPSHOTS_APART = 3  # in their own size, so that a large model is not written all the time
IDLE_AFTER = 0.02  # seconds


class DurableAgent(Agent):
    """What `germane.open` returns. A call comes back only once its change is committed.

    Each call takes the database's write lock, applies what other processes have added to the
    journal, does what `Agent` does, and appends the result. After any failure, memory is thrown
    away and read again from the store.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock: Transaction = Transaction(self._begin, self._commit, self._abort)
        self._close = weakref.finalize(self, journal.database.disconnect)
        self._load()
        if self._outdated:
            with self._lock:  # its commit stores what was relearned
                pass

    @property
    def problem(self) -> Problem:
        with self._lock:
            return self._engine.problem

    @property
    def position(self) -> int:
        """How many entries of the journal this process has applied."""
        return self._position

    @functools.wraps(Agent.decide, assigned=("__doc__",))
    def decide(self, fetch: Fetch, *arguments: Any, **options: Any) -> Step:
        # Nothing is paid for a mapping's values, so all its steps can share one commit.
        with contextlib.nullcontext() if callable(fetch) else self._lock:
            return super().decide(fetch, *arguments, **options)

    @contextlib.contextmanager
    def batch(self, ids: Iterable[str | int] = ()) -> Iterator[None]:
        """Let the calls inside share one commit, made when the block ends, however it ends.

        Act on their answers only after that. Other threads and processes wait meanwhile. Naming
        the cases in `ids` saves looking them up one by one.
        """
        with self._lock.around_calls():
            with self._lock:
                self._look_up(map(str, ids))
            yield

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a copy that `germane.load` reads into memory. The store itself needs no saving."""
        # SQLite is asked first, since reading its file would drop this process's locks on it.
        if SQLite(path).is_database() and Path(path).stat().st_size:
            raise FileError(f"{path} is a database, and saving would replace it")
        super().save(path)

    def close(self) -> None:
        """Let go of the database. Nothing is lost without it."""
        with self._lock.threads:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _view(self) -> tuple[Engine, list[Record], int]:
        """Holds the lock only to fix the moment; a second connection then reads the cases."""
        with contextlib.suppress(StoreError):  # a store on a full disk can still be read
            self.expire()
        reader = Journal(self._journal.database.another())
        try:
            with self._lock.threads:
                with self._lock:
                    reader.begin_reading()
                engine, numbered = self._engine.changed(self._engine.problem), self._numbered
                newest = {id: copy(record) for id, record in self._ledger.newest().items()}
            return engine, overlaid(reader.cases(), newest), numbered
        finally:
            reader.database.disconnect()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Catches up, then lets other processes write while this one reads its own model."""
        with self._lock.threads:
            with self._lock:
                pass
            yield

    def _look_up(self, ids: Iterable[str]) -> None:
        self._ledger.expect(ids)

    def _change(self, edit: Callable[[Problem], Problem]) -> None:
        with self._lock:
            self._append(self._entry())  # what went before was done on the old terms
            super()._change(edit)
            self._append(Entry(self._clock(), self._numbered, self._engine.problem.to_dict()))

    def _load(self) -> None:
        """Start from the snapshot or, if an older learner wrote that, from the first entry."""
        journal = self._journal
        learner, seed, version = journal.origin()
        self._outdated = version < learner.version
        self._records = self._waiting = self._ledger = Ledger(journal)
        if self._outdated or (snapshot := journal.snapshot()) is None:
            self._engine = Engine(journal.problems()[0], learner, seed)
            self._position, self._numbered, self._snapshot_size = 1, 0, 0
        else:
            self._engine, _, self._numbered = saved.unpack(snapshot[1], journal.name)
            self._position, self._snapshot_size = snapshot[0], len(snapshot[1])
        self._since_snapshot = 0
        self._engine.compile()  # like the rest of this, too slow to do while holding the lock
        self._follow()
        self._stale = False

    def _follow(self) -> None:
        """Apply the entries that this process has not seen."""
        for entry, size in self._journal.entries(after=self._position):
            if entry.problem is not None:
                self._engine = self._engine.changed(Problem.from_dict(entry.problem))
            self._engine.relearn(entry.records, since=self._clock())
            if self._clock() != entry.clock:
                raise self._journal.damaged(f"entry {self._position + 1} does not follow on")
            self._ledger.apply(entry)
            self._numbered = entry.numbered
            self._position += 1
            self._since_snapshot += size
        self._followed_at = time.monotonic()

    def _begin(self) -> None:
        if not self._close.alive:
            raise StoreError(f"{self._journal.name} has been closed")
        if not self._stale:
            try:
                if time.monotonic() > self._followed_at + IDLE_AFTER:
                    self._follow()  # a long way, perhaps, so not while others wait
                self._journal.lock(self._engine.learner)
            except StoreError:
                if not self._journal.database.is_lost():
                    raise
                self._abort()  # the server went away between calls, and may be back by now
        if self._stale:
            self._load()
            self._journal.lock(self._engine.learner)
        self._follow()
        self._began_at, self._journaled_clock = self._position, self._clock()

    def _commit(self) -> None:
        self._append(entry := self._entry())
        wrote = self._position > self._began_at
        room = max(SNAPSHOT_AFTER, SNAPSHOTS_APART * self._snapshot_size)
        crowd = max(FILE_AFTER_CASES, FILE_AFTER_BATCHES * self._ledger.largest_entry)
        if self._outdated or (wrote and self._since_snapshot > room):
            self._take_snapshot()
        # A withdrawn case must give up its place in the order before its id can come again.
        elif entry.withdrawn or (wrote and len(self._ledger.unfiled) >= crowd):
            self._file_cases()
        self._journal.database.run("COMMIT" if self._position > self._began_at else "ROLLBACK")

    def _file_cases(self) -> None:
        self._journal.file(self._ledger.unfiled, deadlines=self._engine.problem.silence is not None)
        self._append(Entry(self._clock(), self._numbered, filed=True))

    def _take_snapshot(self) -> None:
        self._file_cases()
        content = saved.pack(self._engine, (), self._numbered, compress=False)
        self._journal.set_snapshot(self._position, content, self._engine.learner)
        self._since_snapshot, self._snapshot_size, self._outdated = 0, len(content), False

    def _abort(self) -> None:
        self._stale = True
        self._journal.database.roll_back()

    def _entry(self) -> Entry:
        records, withdrawn = self._ledger.changes()
        ticks = [tick for record in records for tick, _ in record.facts()]
        since = self._journaled_clock
        # A fact left out of the journal would make every later entry impossible to replay.
        if sum([tick >= since for tick in ticks]) != self._clock() - since:
            raise StoreError("the model and its cases disagree, so nothing was recorded")
        return Entry(self._clock(), self._numbered, None, records, withdrawn)

    def _append(self, entry: Entry) -> None:
        if entry.records or entry.withdrawn or entry.problem or entry.filed:
            self._since_snapshot += self._journal.append(self._position + 1, entry)
            self._position += 1
        self._journaled_clock = entry.clock
        self._ledger.apply(entry)

    def _clock(self) -> int:
        return self._engine.model.clock
