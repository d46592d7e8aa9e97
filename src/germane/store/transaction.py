"""Runs calls as transactions, alone or in a batch, whenever an interrupt may arrive.

An interrupt can skip any line, and so any `finally` or `__exit__` written in Python. A count of
open blocks could therefore stick, and later calls would wait for a commit that never comes. Here,
whether a transaction is open is told by things that the interpreter itself releases.
"""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from germane.errors import FileError, InputError, StoreError
from germane.store.database import Database

Result = TypeVar("Result")
Step = Callable[[], None]


def is_refusal(error: BaseException) -> bool:
    """Whether a call was turned down for its arguments, and so changed nothing."""
    return isinstance(error, InputError) and not isinstance(error, FileError)


class Transactions:
    """Bad input is raised before anything changes, so the transaction goes on. Any other error may
    have left memory half changed, so it undoes the whole transaction, even if someone catches it.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._process = os.getpid()
        self._running = threading.Lock()  # held during a call
        self._batch: Callable[[], object] | None = None  # gives None once the block has been left
        self._unfinished = 0  # calls of this transaction that are running, or that failed

    @property
    def is_open(self) -> bool:
        """Whether the thread that holds the database's lock is within a call or a batch."""
        self._notice_fork()
        return self._running.locked() or (self._batch is not None and self._batch() is not None)

    def run(self, begin: Step, call: Callable[[], Result], end: Step) -> Result:
        """Run `call` in the open transaction, or else between `begin` and `end`."""
        result: Result = self.exclusively(self._run, begin, call, end)
        return result

    def exclusively(self, action: Callable[..., Result], *arguments: Any) -> Result:
        # On one line, so that not even a debugger's exception comes between call and release.
        with self.database.lock: return action(*arguments)  # noqa: E701  # fmt: skip

    def _run(self, begin: Step, call: Callable[[], Result], end: Step) -> Result:
        if not self.is_open:
            with self._running: return self._alone(begin, call, end)  # noqa: E701  # fmt: skip
        if self._running.locked():
            return self._counted(call)
        self._check_sound()
        with self._running: return self._counted(call)  # noqa: E701  # fmt: skip

    def _alone(self, begin: Step, call: Callable[[], Result], end: Step) -> Result:
        try:
            self._begin(begin)
            try:
                result = self._counted(call)
            except InputError:
                if not self._unfinished:
                    end()  # deadlines may have been settled on the way to a refusal
                raise
            self._check_sound()
            end()
            return result
        except BaseException:
            self.database.roll_back()
            raise

    def _notice_fork(self) -> None:
        """A child is in none of its parent's calls."""
        if self._process != os.getpid():
            self.database.check_process()
            Transactions.__init__(self, self.database)

    def _begin(self, begin: Step) -> None:
        self._notice_fork()
        self.database.roll_back()  # in case a second interrupt cut that short
        self._unfinished = 0
        begin()

    def _counted(self, call: Callable[[], Result]) -> Result:
        self._unfinished += 1
        try:
            result = call()
        except InputError as error:
            self._unfinished -= is_refusal(error)
            raise
        self._unfinished -= 1
        return result

    def _check_sound(self) -> None:
        if self._unfinished:
            raise StoreError("a call in this batch failed, so none of the batch is recorded")


class _WatchedExit:
    """An `__exit__` that also shows when its block has been left without it.

    A `with` statement looks `__exit__` up before it enters, and holds the only reference to what
    it gets until it is over, however that comes about.
    """

    def __get__(self, batch: "Batch | None", owner: "type[Batch]") -> Callable[..., None]:
        if batch is None:
            return owner._exit
        exit = functools.partial(batch._exit)
        batch._block = weakref.ref(exit)
        weakref.finalize(exit, batch._release)
        return exit


class Batch:
    """A block of the user's own code whose calls share a transaction. Its errors spoil nothing."""

    __exit__ = _WatchedExit()

    def __init__(self, transactions: Transactions, begin: Step, first: Step, commit: Step) -> None:
        self._transactions = transactions
        self._begin = begin
        self._first = first
        self._commit = commit
        self._lock: Any = transactions.database.lock
        self._block: Callable[[], object] = weakref.ref(self)
        self._is_outermost = False

    def __enter__(self) -> None:
        transactions = self._transactions
        try:
            if not (self._lock._is_owned() and transactions.is_open):
                self._is_outermost = True
                self._lock.acquire()
                transactions._begin(self._begin)
                transactions._batch = self._block
            transactions.run(self._begin, self._first, self._commit)
        except BaseException:
            self._release()
            raise

    def _exit(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if self._is_outermost and not self._transactions._unfinished:
                self._commit()
            elif self._is_outermost and (error is None or is_refusal(error)):
                self._transactions._check_sound()
        finally:
            self._release()

    def _release(self) -> None:
        """Undo whatever has not been committed, and let other threads in. Safe to repeat."""
        if self._is_outermost and self._lock._is_owned():
            self._transactions._batch = None
            self._transactions.database.roll_back()
            self._lock.release()
        self._is_outermost = False
