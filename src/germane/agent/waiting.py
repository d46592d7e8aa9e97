"""Deadlines for rewards."""

from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Protocol

from germane.errors import LateError
from germane.payoffs import Outcome
from germane.records import Record


class Waiting(Protocol):
    """The cases whose silence will count as a reward."""

    def add(self, record: Record) -> None: ...

    def overdue(self, now: float, most: int) -> list[Record]:
        """The earliest cases still without a reward at their deadline. The caller settles them."""


class Queue:
    """`Waiting` in memory. All cases wait equally long, so they fall due in the order decided."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._records = deque(sorted((r for r in records if r.due is not None), key=urgency))

    def add(self, record: Record) -> None:
        self._records.append(record)

    def overdue(self, now: float, most: int) -> list[Record]:
        found: list[Record] = []
        while self._records and len(found) < most and (self._records[0].due or 0) < now:
            if (record := self._records.popleft()).due is not None:
                found.append(record)
        return found


def urgency(record: Record) -> tuple[float, int]:
    return record.deadline or 0, record.decided_at or 0


def too_late(record: Record, silence: float | Outcome | None) -> LateError:
    """The refusal of feedback that comes after the case's deadline."""
    when = datetime.fromtimestamp(record.deadline or 0, UTC).isoformat(timespec="seconds")
    if silence is not None and (record.silent or record.due is not None):
        meaning = f"{silence:g}" if isinstance(silence, float) else repr(silence)
        result = f"its silence counts as {meaning}"
    else:
        result = "it stays without one" if record.reward is None else "nothing more can be told"
    return LateError(
        f"case {record.id!r}: the deadline for its reward was {when}, so {result}", "reward"
    )
