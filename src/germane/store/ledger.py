"""A store's records: the few that changed lately in memory, the rest in the database."""

import heapq
from collections.abc import Iterable, Iterator

from germane.agent.waiting import urgency
from germane.records import Record
from germane.store.journal import Journal
from germane.store.rows import Entry


class Ledger:
    """Use it only within a transaction. In all its tables None means no such case."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.changed: dict[str, Record | None] = {}  # not yet in the journal
        self.unfiled: dict[str, Record | None] = {}  # in the journal, not yet in the table of cases
        self.largest_entry = 0  # among those that brought them
        self._read: dict[str, Record | None] = {}  # from the table of cases, in this transaction
        self._expired = False

    def get(self, id: str) -> Record | None:
        return self.changed[id] if id in self.changed else self._journalled(id)

    def remove(self, id: str) -> None:
        if self._journalled(id) is None:
            del self.changed[id]
        else:
            self.changed[id] = None

    def prefetch(self, ids: Iterable[str]) -> None:
        """Look up many cases in one query, rather than each when it is wanted."""
        wanted = [id for id in ids if id not in self.unfiled and id not in self._read]
        self._read.update(dict.fromkeys(wanted))
        self._read.update({record.id: record for record in self._journal.find(wanted)})

    def newest(self) -> dict[str, Record | None]:
        """Every record that the table of cases lacks or holds an older version of."""
        return self.unfiled | self.changed

    def apply(self, entry: Entry) -> None:
        """Take in an entry of the journal, whoever wrote it."""
        self.unfiled.update({record.id: record for record in entry.records})
        self.unfiled.update(dict.fromkeys(entry.withdrawn))
        self.largest_entry = max(self.largest_entry, len(entry.records))
        if entry.filed:
            self.unfiled = {}
            self.largest_entry = 0
        self.changed = {}
        self._read = {}
        self._expired = False

    def overdue(self, now: float, most: int) -> list[Record]:
        if self._expired:  # a batch looks once, not for each of its calls
            return []
        self._expired = True
        most = max(most, len(self._read))  # and settles as many as it may be about to open
        newest = self.newest()
        filed = self._journal.overdue(now, most + len(newest))
        found = [record for record in filed if record.id not in newest]
        found += [r for r in filter(None, newest.values()) if (r.due or now) < now]
        return heapq.nsmallest(most, found, key=urgency)

    def _journalled(self, id: str) -> Record | None:
        if id in self.unfiled:
            return self.unfiled[id]
        if id not in self._read:
            self.prefetch([id])
        return self._read[id]


def overlaid(filed: Iterable[Record], newest: dict[str, Record | None]) -> Iterator[Record]:
    """Every case in order of arrival, each in its newest version. Uses `newest` up."""
    yield from filter(None, (newest.pop(record.id, record) for record in filed))
    yield from filter(None, newest.values())
