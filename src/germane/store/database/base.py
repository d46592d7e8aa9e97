"""What the two databases share: running SQL, transactions, and surviving a fork."""

import contextlib
import copy
import ctypes
import os
import sys
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

from germane import paths
from germane.errors import GermaneError, StoreError

LOCK_WAIT = 30  # seconds before a call gives up on another process's transaction
FORK_WAIT = 5  # seconds for which a fork waits for other threads' transactions


class ReadOnlyError(StoreError):
    """The store can be read, but not changed."""


class Database(ABC):
    """Runs SQL written with `?`. It connects when first used, and again after `disconnect`.

    Whoever uses it holds `lock`, for the whole of a transaction.
    """

    name: str  # for messages, so without any password
    _driver: Any
    _is_closed = False

    column_types: ClassVar[dict[str, str]]
    begin_writing: ClassVar[str]
    begin_reading: ClassVar[str]  # sees one moment, fixed by its first query
    row_lock: ClassVar[str]
    list_tables: ClassVar[str]
    place_in_entry: ClassVar[str]  # of the bytes `?`, or 0
    _placeholder: ClassVar[str]

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._connection: Any = None
        self._process = os.getpid()  # that made the connection
        _databases[self] = None

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self._execute("execute", sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._execute("executemany", sql, rows)

    def preparing(self) -> contextlib.AbstractContextManager[None]:
        """Make the place fit for a block to start a store in. A server's is its administrator's."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def creating(self) -> Iterator[None]:
        """A transaction that excludes any other that would create a store here."""
        try:
            self._begin_creating()
            yield
            self.run("COMMIT")
        finally:
            self.roll_back()

    def end_reading(self) -> None:
        """End a transaction that changed nothing."""
        self.run("ROLLBACK")

    def roll_back(self) -> None:
        """End any transaction. A working connection is kept: a full disk may refuse another."""
        if self._connection is not None and not self.is_inherited:
            try:
                self._connection.rollback()
            except self._driver.Error:
                self.disconnect()

    def disconnect(self) -> None:
        """Drop the connection, and with it any open transaction."""
        if self.is_inherited:
            # Never collected, even at exit: closing it would undo the parent's transaction.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        elif self._connection is not None:
            self._connection.close()
            self._connection = None
            paths.note_disconnected(self)

    def close(self) -> None:
        """Disconnect for good, so that the rest of a transaction cannot run outside it."""
        self._is_closed = True
        self.disconnect()

    @contextlib.contextmanager
    def briefly(self) -> Iterator[Self]:
        """Hold the lock for a block, and disconnect after it."""
        with self.lock:
            try:
                yield self
            finally:
                self.disconnect()

    def check_process(self) -> None:
        if self.is_inherited:
            raise self._forked()

    @property
    def is_inherited(self) -> bool:
        """Whether the connection came through a fork, and so is another process's to use."""
        return self._connection is not None and self._process != os.getpid()

    def another(self) -> Self:
        """A separate connection to the same database."""
        twin = copy.copy(self)
        Database.__init__(twin)
        return twin

    def _execute(self, method: str, sql: str, parameters: Any) -> list[Any]:
        self.check_process()
        if self._is_closed:
            raise StoreError(f"{self.name} has been closed")
        being_handled = sys.exception()
        try:
            if self._connection is None:
                self._process = os.getpid()
                self._connection = self._connect()
            cursor = self._connection.cursor()
            try:
                getattr(cursor, method)(sql.replace("?", self._placeholder), parameters)
                return cursor.fetchall() if cursor.description else []
            finally:
                cursor.close()  # or an interrupted query would keep its read lock
        except self._driver.Error as error:
            raise _interrupt_behind(error, being_handled) or self._explained(error) from None

    def _forked(self) -> StoreError:
        return StoreError(
            f"{self.name} was in use when this process was forked, so it cannot be shared safely. "
            "Fork outside any batch, or open the store only after the fork (uWSGI: lazy-apps)"
        )

    def _is_idle(self) -> bool:
        return self._connection is None or not self._in_transaction()

    @abstractmethod
    def is_lost(self) -> bool:
        """Whether a new connection might succeed where this one has just failed."""

    @abstractmethod
    def reclaim(self) -> None:
        """Give up what has been deleted. Call it outside any transaction."""

    @abstractmethod
    def _in_transaction(self) -> bool: ...

    @abstractmethod
    def _begin_creating(self) -> None: ...

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _explained(self, error: Any) -> GermaneError: ...


def _interrupt_behind(error: BaseException | None, earlier: object) -> BaseException | None:
    """A driver may fail in clearing up after a Ctrl-C, which must still reach the caller."""
    while isinstance(error, Exception) and error is not earlier:
        error = error.__context__
    return None if error is earlier else error


_databases: weakref.WeakKeyDictionary[Database, None] = weakref.WeakKeyDictionary()  # in order


class _Fork(threading.local):
    """Lets no connection cross a fork: each side makes its own when it next needs one.

    SQLite keeps a table of the locks that the process holds. A child inherits that table but not
    the locks, so even its own new connections would write unprotected.
    """

    held: Sequence[Database] = ()

    def before(self) -> None:
        give_up = time.monotonic() + FORK_WAIT
        # Newest first, since a reader's lock is taken before its agent's.
        databases = filter(None, [reference() for reference in reversed(_databases.keyrefs())])
        self.held = held = []
        for database in databases:
            if database.lock.acquire(timeout=max(give_up - time.monotonic(), 0)):
                held.append(database)
                if database._is_idle():
                    database.disconnect()

    def after_in_parent(self) -> None:
        for database in self.held:
            database.lock.release()
        self.held = ()

    def after_in_child(self) -> None:
        for database in _databases:
            if database not in self.held:
                database.lock = threading.RLock()  # its holder did not come along
        self.after_in_parent()


if hasattr(os, "register_at_fork"):
    _fork = _Fork()
    os.register_at_fork(
        before=_fork.before,
        after_in_parent=_fork.after_in_parent,
        after_in_child=_fork.after_in_child,
    )
