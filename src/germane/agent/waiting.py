"""Deadlines for rewards."""

import heapq
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from germane.errors import LateError
from germane.payoffs import Outcome
from germane.records import Record


class Deadlines:
    """The cases whose silence will count as a reward.

    A heap, since a clock that steps back gives a later case an earlier deadline.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, str]] = []

    def add(self, record: Record) -> None:
        if record.due is not None:
            heapq.heappush(self._heap, (*urgency(record), record.id))

    def overdue(self, records: Mapping[str, Record], now: float, most: int) -> Iterator[Record]:
        """A case leaves the heap only once `records` show it settled."""
        while most and self._heap and self._heap[0][0] < now:
            if (record := records[self._heap[0][-1]]).due is None:
                heapq.heappop(self._heap)
            else:
                most -= 1
                yield record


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
