"""How entries, cases and snapshots are laid out in a store's rows."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from germane.errors import FileError
from germane.records import Record, to_json

LONGEST_KEY = 256  # bytes; PostgreSQL cannot index the longest ids
PART_SIZE = 4_000_000  # bytes of a snapshot in one row; neither database takes a value of 1 GB


class Entry(msgspec.Struct, omit_defaults=True):
    """What one transaction changed. A new problem comes into force before the records."""

    clock: int  # of the model, afterwards
    numbered: int = 0
    problem: dict[str, Any] | None = None
    records: Sequence[Record] = ()
    withdrawn: Sequence[str] = ()
    filed: bool = False  # the table of cases is up to date as of this entry
    reload: bool = False  # it cannot be replayed, and a snapshot was committed with it

    def follows_on(self, clock: int) -> bool:
        """Whether its records hold just the facts that take a model from `clock` to its own."""
        ticks = [tick for record in self.records for tick in record.ticks() if tick >= clock]
        return len(ticks) == self.clock - clock and sorted(ticks) == list(range(clock, self.clock))


_ENTRY = msgspec.json.Decoder(Entry)
_RECORD = msgspec.json.Decoder(Record)


def sealed(value: Entry | Record) -> bytes:
    """JSON, then its CRC-32: SQLite does not notice a changed byte inside a row."""
    body = to_json(value)
    return body + zlib.crc32(body).to_bytes(4)


def entry_in(content: bytes, store: str) -> Entry:
    return _ENTRY.decode(_unsealed(content, store))


def record_in(content: bytes, store: str) -> Record:
    return _RECORD.decode(_unsealed(content, store))


def key(id: str) -> bytes:
    """Bytes, since PostgreSQL's text cannot hold every id. No UTF-8 starts with 0xFF."""
    encoded = id.encode(errors="surrogatepass")
    return encoded if len(encoded) <= LONGEST_KEY else b"\xff" + hashlib.sha256(encoded).digest()


def damaged(store: str, how: str) -> FileError:
    return FileError(f"{store} is damaged: {how}. Restore it from a backup")


def check_archive(archive: io.BytesIO, store: str) -> None:
    """A snapshot's zip has a checksum for each member."""
    try:
        is_sound = zipfile.ZipFile(archive).testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError):
        is_sound = False
    if not is_sound:
        raise damaged(store, "its snapshot does not match its checksum")


class Parts:
    """A stream that hands on what is written to it in numbered parts, as each one fills."""

    def __init__(self, keep: Callable[[int, bytes], object]) -> None:
        self._keep = keep
        self._count = 0
        self._unkept = bytearray()

    def write(self, content: bytes | memoryview) -> int:
        for start in range(0, len(content), PART_SIZE):
            self._unkept += content[start : start + PART_SIZE]
            if len(self._unkept) >= PART_SIZE:
                self._keep_part()
        return len(content)

    def flush(self) -> None:
        """Parts are kept as they fill."""

    def finish(self) -> None:
        if self._unkept:
            self._keep_part()

    def abandon(self) -> None:
        """Ignore the rest: an interrupted archive writes its ending whenever it is collected."""
        self._keep = lambda *_: None

    def _keep_part(self) -> None:
        self._keep(self._count, bytes(self._unkept))
        self._count += 1
        self._unkept.clear()


def _unsealed(content: bytes, store: str) -> bytes:
    if not isinstance(content, bytes) or zlib.crc32(content[:-4]).to_bytes(4) != content[-4:]:
        raise damaged(store, "a checksum does not match")
    return content[:-4]
