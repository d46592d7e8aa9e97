"""`JournalStorage`: an agent's storage whose every change is a database transaction."""

import contextlib
import functools
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from germane.agent import relearning, saved
from germane.agent.engine import Engine
from germane.agent.storage import Snapshot
from germane.errors import FileError, StoreError
from germane.problem import Problem
from germane.records import Record
from germane.store import rows
from germane.store.database import ReadOnlyError
from germane.store.journal import Journal, Mark
from germane.store.ledger import Ledger, overlaid
from germane.store.rows import Entry
from germane.store.transaction import Batch, Transactions

Result = TypeVar("Result")

# Cases are filed in bulk, most of them once only, but not in such bulk that a call is held up.
FILE_AFTER_CASES = 500
FILE_AFTER_BATCHES = 16
# Bytes of journal between snapshots, which bounds the work of opening.
SNAPSHOT_AFTER = 4_000_000
SNAPSHOTS_APART = 3  # in the model's own size, so that a large one is not written all the time
LARGEST_ENTRY = 64_000_000  # bytes; a larger change is committed as a snapshot
IDLE_AFTER = 0.02  # seconds


class JournalStorage:
    """A call comes back only once its change is committed.

    Each write takes the database's lock, applies what other processes have added to the journal,
    runs the operation and appends the result. After any failure, memory is thrown away and read
    again from the store. `agent.storage.Storage` describes the methods.
    """

    is_durable = True
    engine: Engine
    numbered: int

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._database = journal.database
        self._transactions = Transactions(journal.database)
        self._close = weakref.finalize(self, journal.database.close)
        self._is_stale = True  # memory may differ from the store
        self._learner = journal.origin().learner
        self.read(lambda _: None)
        if self._is_outdated:
            with contextlib.suppress(ReadOnlyError):
                self.write(lambda _: None)  # its commit upgrades the store

    @property
    def position(self) -> int:
        return self._mark.position

    def write(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        call = functools.partial(operation, self, *arguments)
        return self._transactions.run(self._begin_writing, call, self._commit)

    def read(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        call = functools.partial(operation, self, *arguments)
        return self._transactions.run(self._begin_reading, call, self._end_reading)

    def batch(self, ids: Iterable[str]) -> Batch:
        first = functools.partial(self.prefetch, ids)
        return Batch(self._transactions, self._begin_writing, first, self._commit)

    def snapshot(self) -> Snapshot:
        """Holds other threads up only to fix the moment; a second connection reads the cases."""
        with self._database.another().briefly() as database:
            reader = Journal(database)
            engine, newest, numbered = self._transactions.exclusively(self._moment, reader)
            records = list(overlaid(reader.cases(), newest))
            database.end_reading()
        return Snapshot(engine, records, numbered)

    def close(self) -> None:
        self._transactions.exclusively(self._close)

    def get(self, id: str) -> Record | None:
        return self._ledger.get(id)

    def put(self, record: Record) -> None:
        self._ledger.changed[record.id] = record
        self.engine.draft = None

    def remove(self, id: str) -> None:
        self._ledger.remove(id)

    def prefetch(self, ids: Iterable[str]) -> None:
        self._ledger.prefetch(ids)

    def overdue(self, now: float, most: int) -> Iterator[Record]:
        return iter(self._ledger.overdue(now, most))

    def records(self) -> Iterator[Record]:
        return overlaid(self._journal.cases(), self._ledger.newest())

    def replace(
        self, engine: Engine, records: Sequence[Record] = (), replayable: bool = True
    ) -> None:
        if engine.problem is not self.engine.problem:
            self._append_changes()  # what went before was done on the old terms
            self._append(Entry(self._clock, self.numbered, engine.problem.to_dict()))
        self.engine = engine
        self.engine.draft = None
        self._must_reload |= not replayable
        for record in records:
            self.put(record)

    def purge(self) -> None:
        self._must_purge = True

    def has_traces(self, id: str) -> bool:
        return self._journal.has_withdrawn(id)

    def _moment(self, reader: Journal) -> tuple[Engine, dict[str, Record | None], int]:
        """Begin reading, and copy what memory adds to the cases that `reader` will see."""
        reader.begin_reading(self._learner)
        if self._transactions.is_open:
            self.read(lambda _: None)  # which refuses a batch that has failed
        else:
            self._catch_up(reader)
        return self.engine.copy(), self._ledger.newest(), self.numbered

    def _begin_reading(self) -> None:
        self._retried(self._catch_up_unlocked)

    def _catch_up_unlocked(self) -> None:
        self._journal.begin_reading(self._learner)
        self._catch_up(self._journal)

    def _end_reading(self) -> None:
        self._ledger.apply(Entry(self._clock))  # others may now change the cases that were read
        self._database.end_reading()

    def _begin_writing(self) -> None:
        self._retried(self._lock)
        self._is_stale = True  # until the commit
        self._began_at = self._mark
        self._must_reload = self._is_outdated
        self._must_purge = False
        if self._is_outdated:
            self._journal.upgrade(self._learner)

    def _lock(self) -> None:
        if self._is_stale or time.monotonic() > self._caught_up_at + IDLE_AFTER:
            self._catch_up_unlocked()  # a long way, perhaps, so not while others wait
            self._database.end_reading()
        self._journal.begin_writing(self._learner)
        self._catch_up(self._journal)

    def _retried(self, begin: Callable[[], None]) -> None:
        """The server may have gone away between calls, and be back or replaced by now."""
        try:
            begin()
        except StoreError:
            if not self._database.is_lost():
                raise
            self._database.roll_back()
            begin()

    def _catch_up(self, journal: Journal) -> None:
        """Bring memory to the moment that `journal`'s transaction sees."""
        if not self._is_stale:
            try:
                self._follow(journal)
            except FileError:  # if that is damage, it will show again
                self._is_stale = True
        if self._is_stale:
            self._load(journal)
            self._follow(journal)
        self._caught_up_at = time.monotonic()

    def _load(self, journal: Journal) -> None:
        self._is_stale = True
        origin = journal.origin()
        position, archive = journal.snapshot()
        if archive is None:
            self.engine = Engine(journal.problems()[0], origin.learner, origin.seed)
            self.numbered = 0
        else:
            loaded = saved.read_archive(archive, journal.name, lambda: list(journal.cases()))
            self.engine = loaded.engine
            self.numbered = loaded.numbered
        self.engine.compile()
        self._is_outdated = origin.is_outdated
        self._mark = journal.mark_at(position)
        self._clock = self.engine.model.clock  # as of that entry
        self._ledger = Ledger(self._journal)
        self._since_snapshot = 0
        self._snapshot_after = self._room_for_entries()

    def _follow(self, journal: Journal) -> None:
        """Apply the entries that this process has not seen.

        It checks that the last one seen is still there, so no entry is ever appended to one that
        the database lacks.
        """
        for mark, entry, size in journal.entries_after(self._mark, self._clock):
            self._is_stale = True
            if entry.problem is not None:
                self.engine = self.engine.changed(Problem.from_dict(entry.problem))
            relearning.replay(self.engine, entry.records, since=self._clock)
            self.numbered = entry.numbered
            self._advance(mark, entry, size)
        self._is_stale = False

    def _commit(self) -> None:
        entry = self._append_changes()
        wrote = self._mark != self._began_at
        crowd = max(FILE_AFTER_CASES, FILE_AFTER_BATCHES * self._ledger.largest_entry)
        is_overdue = wrote and self._since_snapshot > self._snapshot_after
        if self._must_reload or self._must_purge or is_overdue:
            self._take_snapshot()
        # A withdrawn case must give up its place in the order before its id can come again.
        elif entry.withdrawn or (wrote and len(self._ledger.unfiled) >= crowd):
            self._file_cases()
        if self._must_purge:
            self._journal.compact(before=self._mark.position)
        self._database.run("ROLLBACK" if self._mark == self._began_at else "COMMIT")
        self._is_stale = False
        if self._must_purge:
            self._database.reclaim()

    def _append_changes(self) -> Entry:
        changed = self._ledger.changed
        entry = Entry(self.engine.model.clock, self.numbered)
        entry.records = list(filter(None, changed.values()))
        entry.withdrawn = [id for id, record in changed.items() if record is None]
        # A fact left out of the journal would make every later entry impossible to replay.
        if not entry.follows_on(self._clock):
            raise StoreError("the model and its cases disagree, so nothing was recorded")
        if changed:
            self._append(entry)
        else:
            self._ledger.apply(entry)
        return entry

    def _append(self, entry: Entry) -> None:
        entry.reload = self._must_reload
        content = rows.sealed(entry)
        if len(content) > LARGEST_ENTRY and entry.problem is None:
            self._must_reload = True
            content = rows.sealed(Entry(entry.clock, entry.numbered, reload=True))
        mark = self._journal.append(self._mark.position + 1, content, entry.problem is not None)
        self._advance(mark, entry, len(content))

    def _advance(self, mark: Mark, entry: Entry, size: int) -> None:
        self._ledger.apply(entry)
        self._mark = mark
        self._clock = entry.clock
        self._since_snapshot += size

    def _file_cases(self) -> None:
        self._journal.file(self._ledger.unfiled, deadlines=self.engine.problem.silence is not None)
        self._append(Entry(self._clock, self.numbered, filed=True))

    def _take_snapshot(self) -> None:
        self._file_cases()
        parts = self._journal.new_snapshot(self._mark.position)
        try:
            saved.write_archive(parts, Snapshot(self.engine, [], self.numbered))
            parts.finish()
        finally:
            parts.abandon()
        self._is_outdated = False
        self._since_snapshot = 0
        self._snapshot_after = self._room_for_entries()

    def _room_for_entries(self) -> int:
        size = sum(array.nbytes for array in self.engine.model.arrays().values())
        return max(SNAPSHOT_AFTER, SNAPSHOTS_APART * size)
