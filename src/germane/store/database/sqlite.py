"""A store in one SQLite file."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from germane import paths
from germane.agent.saved import is_saved_agent
from germane.errors import FileError, GermaneError, StoreError
from germane.store.database.base import LOCK_WAIT, Database, ReadOnlyError

_SETTINGS = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- on macOS, nothing less gets past the drive's own cache
    PRAGMA journal_size_limit = 64000000;  -- give back the room that a long reader needed
"""


class SQLite(Database):
    column_types: ClassVar = {"bytes": "BLOB", "integer": "INTEGER", "serial": "INTEGER"}
    begin_writing = "BEGIN IMMEDIATE"
    begin_reading = "BEGIN"
    row_lock = ""
    list_tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    place_in_entry = "instr(entry, ?)"
    _placeholder = "?"
    _driver = sqlite3

    def __init__(self, place: paths.Location) -> None:
        super().__init__()
        self.name = os.fspath(place)
        self.path = paths.expanded(place).absolute()
        self._unlocked_at: tuple[int, int] | None = None  # the file's version, if read unlocked

    @contextlib.contextmanager
    def preparing(self) -> Iterator[None]:
        """Create the file for its owner alone. SQLite gives its side files the same mode."""
        is_new = False
        try:
            with contextlib.suppress(FileExistsError):
                paths.exclusively(lambda: self.path.touch(mode=0o600, exist_ok=False))
                is_new = True
            if self.path.is_file() and self.path.stat().st_size == 0:
                self.path.chmod(0o600)
        except OSError as error:
            raise FileError(f"cannot create {self.name}: {error.strerror}") from None
        try:
            yield
        except BaseException:
            if is_new:
                self._remove_if_unused()
            raise

    def reclaim(self) -> None:
        """Write the file afresh, and empty its write-ahead log.

        `secure_delete` would not do: it misses the copies left when rows move between pages.
        """
        self.run("VACUUM")
        give_up = time.monotonic() + LOCK_WAIT
        with self.another().briefly() as impatient:
            impatient.run("PRAGMA busy_timeout = 100")  # writers wait while it waits for readers
            while impatient.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() > give_up:
                    raise StoreError(
                        f"{self.name}: a long read keeps deleted rows in its files; repeat the call"
                    )
                time.sleep(0.05)

    def end_reading(self) -> None:
        super().end_reading()
        if self._unlocked_at is not None:
            self.disconnect()  # or it would never notice a later change
            if self._unlocked_at != self._version():
                raise StoreError(f"{self.name} changed while it was being read; repeat the call")

    def roll_back(self) -> None:
        super().roll_back()
        if self._unlocked_at is not None:
            self.disconnect()

    def is_lost(self) -> bool:
        return False

    def _in_transaction(self) -> bool:
        return bool(self._connection.in_transaction)

    def _begin_creating(self) -> None:
        # When two connections switch to WAL at once, SQLite fails one instead of having it wait.
        for _ in range(100):
            with contextlib.suppress(StoreError):
                self.run("PRAGMA journal_mode = WAL")
                break
            time.sleep(0.01)
        self.run(self.begin_writing)

    def _connect(self) -> sqlite3.Connection:
        connection = paths.exclusively(self._open_file)
        try:
            if self._unlocked_at is not None:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # which needs no -shm file
            connection.executescript(_SETTINGS)
        except BaseException:
            connection.close()
            paths.note_disconnected(self)
            raise
        return connection

    def _open_file(self) -> sqlite3.Connection:
        others = paths.connections_to(self.path)
        if any(isinstance(other, Database) and other.is_inherited for other in others):
            raise self._forked()
        self._unlocked_at = None if self._can_lock() else self._version()
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?{self._mode()}",
            uri=True,
            timeout=LOCK_WAIT,
            isolation_level=None,
            check_same_thread=False,
        )
        paths.note_connected(self, self.path)
        return connection

    def _remove_if_unused(self) -> None:
        """So that no empty file passes for a backup. Side files show that others have it open."""
        with contextlib.suppress(GermaneError, OSError):
            is_empty = not self.run(self.list_tables)
            self.disconnect()
            if is_empty and not self._has_side_file("-wal"):
                self.path.unlink()

    def _can_lock(self) -> bool:
        """Even a reader takes its locks in the -shm file, which must exist or be ours to make."""
        if not os.path.isfile(self.path):  # noqa: PTH113 (pathlib raises on a very long name)
            return True
        places = (self.path, self.path.resolve().parent)
        return self._has_side_file("-shm") or all(os.access(each, os.W_OK) for each in places)

    def _mode(self) -> str:
        if self._unlocked_at is None:
            return "mode=rw"
        # An immutable file's write-ahead log would be ignored, with the commits in it.
        return "mode=ro&vfs=unix-none" if self._has_side_file("-wal") else "mode=ro&immutable=1"

    def _has_side_file(self, suffix: str) -> bool:
        return Path(f"{self.path.resolve()}{suffix}").exists()

    def _version(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_mtime_ns, status.st_size

    def _explained(self, error: Any) -> GermaneError:
        kind = getattr(error, "sqlite_errorname", "")
        if kind == "SQLITE_NOTADB" and is_saved_agent(self.path):
            return FileError(
                f"{self.name} is a saved agent, not a store. To start a store from it, load it "
                "and call germane.open(STORE, agent.problem).learn_from(agent)"
            )
        if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return FileError(f"{self.name} is damaged or is not a germane store: {error}")
        if kind == "SQLITE_CANTOPEN" and not os.path.isfile(self.path):  # noqa: PTH113
            return FileError(f"there is no store at {self.name}; give a problem to start one")
        if kind.startswith("SQLITE_READONLY"):
            return ReadOnlyError(f"{self.name} is read-only, so it cannot be changed")
        return StoreError(f"{self.name}: {error}")
