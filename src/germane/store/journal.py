"""What a store holds, and all the SQL that reads and writes it.

The snapshot of the model, with the table of cases, is the agent as of one entry of the journal.
The entries after that one bring it up to date.
"""

import io
import json
import logging
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from germane import learners
from germane.agent import saved
from germane.errors import FileError
from germane.problem import Problem
from germane.records import Record
from germane.store import rows
from germane.store.database import Database, SQLite
from germane.store.rows import Entry

FORMAT = 2

SCHEMA = """
    CREATE TABLE germane_store (
        format INTEGER NOT NULL, learner_version INTEGER NOT NULL,
        learner TEXT NOT NULL, seed {integer} NOT NULL);
    CREATE TABLE germane_journal (
        position {integer} PRIMARY KEY, stamp {integer} NOT NULL,
        sets_problem INTEGER NOT NULL, entry {bytes} NOT NULL);
    CREATE INDEX germane_problems ON germane_journal (position) WHERE sets_problem = 1;
    CREATE TABLE germane_cases (
        number {serial} PRIMARY KEY, id {bytes} NOT NULL UNIQUE,
        due DOUBLE PRECISION, record {bytes} NOT NULL);
    CREATE INDEX germane_due ON germane_cases (due) WHERE due IS NOT NULL;
    CREATE TABLE germane_snapshot (
        position {integer} NOT NULL, part INTEGER NOT NULL, content {bytes} NOT NULL)
"""
# In the order in which readers lock the tables. Until this has run, both columns read as 0.
FROM_FORMAT_1 = """
    ALTER TABLE germane_snapshot ADD COLUMN part INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE germane_journal ADD COLUMN stamp {integer} NOT NULL DEFAULT 0
"""
_INSERT_ENTRY = (
    "INSERT INTO germane_journal (position, stamp, sets_problem, entry) VALUES (?, ?, ?, ?)"
)
_INSERT_CASE = "INSERT INTO germane_cases (id, due, record) VALUES (?, ?, ?)"
_GONE_BACK = "%s has lost entry %d, which it had committed; carrying on from what it holds"

ENTRIES_PER_QUERY = 32
CASES_PER_QUERY = 900  # SQLite before 3.32 takes 999 variables in a statement


class Mark(NamedTuple):
    """An entry's place, and a random stamp that tells it from any other written in that place."""

    position: int
    stamp: int


class Origin(NamedTuple):
    learner: learners.Learner
    seed: int
    is_outdated: bool  # the format or the learner is of an earlier release


class Journal:
    """Entries are numbered 1, 2, 3... by the writer that holds the lock, never by a sequence of
    the database. So they commit in order, and a reader that has seen one has seen all before it.
    """

    def __init__(self, database: Database, name: str | None = None) -> None:
        self.database = database
        self.name = name or database.name
        self._format = FORMAT  # as of this transaction

    def exists(self) -> bool:
        """Whether there is a store here. One that this release cannot use is refused."""
        tables = {name for (name,) in self._run(self.database.list_tables)}
        if "germane_store" not in tables:
            if tables and isinstance(self.database, SQLite):
                raise FileError(f"{self.name} is a database, but not a germane store")
            return False
        self._check_versions()
        return True

    def create(self, problem: Problem, learner: learners.Learner, seed: int) -> None:
        """Start a store, unless another process has just done so."""
        with self.database.creating():
            if not self.exists():
                self._create_tables((learner.version, json.dumps(learner.to_dict()), seed))
                self.append(1, rows.sealed(Entry(clock=0, problem=problem.to_dict())), True)

    def origin(self) -> Origin:
        version, described, seed = self._origin_row()
        learner = saved.stored_learner(json.loads(described), version, self.name)
        return Origin(learner, seed, self._format < FORMAT or version < learner.version)

    def problems(self) -> list[Problem]:
        """The problem as it was at first, and after each change."""
        query = "SELECT entry FROM germane_journal WHERE sets_problem = 1 ORDER BY position"
        entries = [rows.entry_in(content, self.name) for (content,) in self._run(query)]
        return [Problem.from_dict(entry.problem or {}) for entry in entries]

    def begin_writing(self, learner: learners.Learner) -> None:
        """Begin a transaction that no other writer overlaps."""
        self._run(self.database.begin_writing)
        self._check_versions(learner, self.database.row_lock)

    def begin_reading(self, learner: learners.Learner | None = None) -> None:
        """From here on, see the store as it is now, whatever others commit."""
        self._run(self.database.begin_reading)
        self._check_versions(learner)

    def upgrade(self, learner: learners.Learner) -> None:
        """Shut earlier releases out. The caller then takes a snapshot, in the same transaction."""
        if self._format == 1:
            self._run_script(FROM_FORMAT_1)
        self._format = FORMAT
        query = "UPDATE germane_store SET format = ?, learner_version = ?"
        self._run(query, (FORMAT, learner.version))

    def mark_at(self, position: int) -> Mark:
        query = f"SELECT {self._since_format_2('stamp')} FROM germane_journal WHERE position = ?"
        for (stamp,) in self._run(query, (position,)):
            return Mark(position, stamp)
        raise rows.damaged(self.name, f"entry {position} of its journal is missing")

    def entries_after(self, mark: Mark, clock: int) -> Iterator[tuple[Mark, Entry, int]]:
        """Each entry that follows on from `mark`, where the model's clock read `clock`; its size.

        Raises:
            FileError: If none can. The entries may have been compacted away, or the database may
                have gone back, as after a failover.
        """
        found = self._rows_from(mark.position)
        first, _ = next(found, (Mark(0, 0), b""))
        if first != mark:
            if first.position <= mark.position:
                logging.getLogger("germane").warning(_GONE_BACK, self.name, mark.position)
            raise rows.damaged(self.name, f"entry {mark.position} of its journal is missing")
        for position, (later, content) in enumerate(found, mark.position + 1):
            if later.position != position:
                raise rows.damaged(self.name, f"entry {position} of its journal is missing")
            entry = rows.entry_in(content, self.name)
            if entry.reload or not entry.follows_on(clock):
                raise rows.damaged(self.name, f"entry {position} does not follow on")
            clock = entry.clock
            yield later, entry, len(content)

    def has_withdrawn(self, id: str) -> bool:
        query = f"SELECT entry FROM germane_journal WHERE {self.database.place_in_entry} > 0"
        found = self._run(query, (b'"withdrawn":',))
        return any(id in rows.entry_in(content, self.name).withdrawn for (content,) in found)

    def append(self, position: int, content: bytes, sets_problem: bool) -> Mark:
        mark = Mark(position, secrets.randbits(63))
        self._run(_INSERT_ENTRY, (*mark, int(sets_problem), content))
        return mark

    def compact(self, before: int) -> None:
        """Delete the entries that a snapshot has superseded, except the history of the problem.

        That is kept only to be compared, so it can do without the categories of a schema, which
        may be those of a forgotten case.
        """
        self._run("DELETE FROM germane_journal WHERE position < ? AND sets_problem = 0", (before,))
        query = "SELECT position, entry FROM germane_journal WHERE position < ?"
        for position, content in self._run(query, (before,)):
            entry = rows.entry_in(content, self.name)
            entry.problem = Problem.from_dict(entry.problem or {}).without_spellings().to_dict()
            entry.reload = True
            if (rewritten := rows.sealed(entry)) != content:
                update = "UPDATE germane_journal SET entry = ? WHERE position = ?"
                self._run(update, (rewritten, position))

    def snapshot(self) -> tuple[int, io.BytesIO | None]:
        """The position of the snapshot and its archive. Without one, a store starts at entry 1."""
        part = self._since_format_2("part")
        parts = sorted(self._run(f"SELECT {part}, position FROM germane_snapshot"))
        if not parts:
            return 1, None
        archive = io.BytesIO()
        for number, _ in parts:
            query = f"SELECT content FROM germane_snapshot WHERE {part} = ?"
            [(content,), *_] = self._run(query, (number,))
            archive.write(content if isinstance(content, bytes) else b"")
        rows.check_archive(archive, self.name)
        return parts[0][1], archive

    def new_snapshot(self, position: int) -> rows.Parts:
        """A stream to write the archive to, in place of the old one. `finish` it."""
        self._run("DELETE FROM germane_snapshot")
        query = "INSERT INTO germane_snapshot (position, part, content) VALUES (?, ?, ?)"
        return rows.Parts(lambda part, content: self._run(query, (position, part, content)))

    def file(self, records: Mapping[str, Record | None], deadlines: bool) -> None:
        """Bring the table of cases up to date. None stands for a case that was withdrawn."""
        gone = [(rows.key(id),) for id, record in records.items() if record is None]
        self.database.run_many("DELETE FROM germane_cases WHERE id = ?", gone)
        self.database.run_many(
            f"{_INSERT_CASE} ON CONFLICT (id)"
            " DO UPDATE SET due = excluded.due, record = excluded.record",
            (
                (rows.key(id), record.due if deadlines else None, rows.sealed(record))
                for id, record in records.items()
                if record is not None
            ),
        )

    def find(self, ids: Sequence[str]) -> Iterator[Record]:
        """Those of `ids` that have been filed."""
        for start in range(0, len(ids), CASES_PER_QUERY):
            keys = list(map(rows.key, ids[start : start + CASES_PER_QUERY]))
            marks = ",".join("?" * len(keys))
            yield from self._records(f"WHERE id IN ({marks})", keys)

    def overdue(self, now: float, most: int) -> list[Record]:
        return self._records("WHERE due < ? ORDER BY due LIMIT ?", (now, most))

    def cases(self) -> Iterator[Record]:
        """Every filed case, in order of arrival."""
        for page in self._pages("germane_cases", "number", "record", CASES_PER_QUERY):
            yield from [rows.record_in(content, self.name) for (content,) in page]

    def copy_to(self, other: "Journal") -> None:
        """Fill an empty database with this one's rows."""
        other._create_tables(self._origin_row())
        position, archive = self.snapshot()
        if archive is not None:
            parts = other.new_snapshot(position)
            parts.write(archive.getbuffer())
            parts.finish()
        for page in self._pages("germane_cases", "number", "id, due, record", CASES_PER_QUERY):
            other.database.run_many(_INSERT_CASE, page)
        columns = f"position, {self._since_format_2('stamp')}, sets_problem, entry"
        for page in self._pages("germane_journal", "position", columns, ENTRIES_PER_QUERY):
            other.database.run_many(_INSERT_ENTRY, page)

    def _rows_from(self, position: int) -> Iterator[tuple[Mark, bytes]]:
        """The entries past `position`, sealed. The one at it comes first, without its content."""
        query = (
            f"SELECT position, {self._since_format_2('stamp')},"
            " CASE WHEN position > ? THEN entry END FROM germane_journal"
            f" WHERE position >= ? ORDER BY position LIMIT {ENTRIES_PER_QUERY}"
        )
        first = position
        while page := self._run(query, (position, first)):
            for place, stamp, content in page:
                yield Mark(place, stamp), content
            if len(page) < ENTRIES_PER_QUERY:
                return
            first = page[-1][0] + 1

    def _origin_row(self) -> Any:
        return self._run("SELECT learner_version, learner, seed FROM germane_store")[0]

    def _check_versions(self, learner: learners.Learner | None = None, locking: str = "") -> None:
        """Another process may upgrade the store at any time."""
        query = f"SELECT format, learner_version FROM germane_store {locking}"
        [(self._format, version)] = self._run(query)
        if self._format > FORMAT or (learner is not None and version > learner.version):
            raise saved.from_newer_release(self.name)

    def _since_format_2(self, column: str) -> str:
        return column if self._format >= 2 else "0"

    def _create_tables(self, origin: Sequence[Any]) -> None:
        self._run_script(SCHEMA)
        self._run("INSERT INTO germane_store VALUES (?, ?, ?, ?)", (FORMAT, *origin))

    def _records(self, condition: str, parameters: Sequence[Any]) -> list[Record]:
        found = self._run(f"SELECT record FROM germane_cases {condition}", parameters)
        return [rows.record_in(content, self.name) for (content,) in found]

    def _pages(self, table: str, order: str, columns: str, size: int) -> Iterator[list[Any]]:
        query = f"SELECT {order}, {columns} FROM {table} WHERE {order} > ? ORDER BY 1 LIMIT {size}"
        after = 0
        while page := self._run(query, (after,)):
            yield [row[1:] for row in page]
            after = page[-1][0]

    def _run_script(self, script: str) -> None:
        for statement in script.format(**self.database.column_types).split(";"):
            self._run(statement)

    def _run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self.database.run(sql, parameters)
