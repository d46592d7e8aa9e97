"""The one gate for every path that germane is given to read or write as a plain file.

It turns away two things. One is a database's address, which may hold a password that a message
about a missing file would show. The other is a SQLite file: on POSIX, closing any descriptor of a
file drops all of the process's locks on it, after which a store that is open loses commits.
"""

import contextlib
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias, TypeVar

from germane.errors import FileError

Location: TypeAlias = str | os.PathLike[str]

SQLITE_SIGNATURE = b"SQLite format 3\0"
SQLITE_SIDE_FILES = ("-wal", "-shm")

# `pathlib` makes one slash of a URL's two.
_URL = re.compile(r".*://|\s*postgres[\w+]*:/|\s*[\w+:]{2,}:/.*(@|password=)", re.I | re.S)
_KEYWORDS = re.compile(r"\s*(\w+\s*=.*\s)?(host|hostaddr|port|dbname|user|service)\s*=", re.S)
_PASSWORD = re.compile(r"(^|[\s;])(password|pwd)\s*=", re.I)

Result = TypeVar("Result")

_looking = threading.RLock()
_connected: weakref.WeakKeyDictionary[object, tuple[Path, os.stat_result]] = (
    weakref.WeakKeyDictionary()
)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_looking.acquire, after_in_parent=_looking.release, after_in_child=_looking.release
    )


def exclusively(action: Callable[[], Result]) -> Result:
    """Look into a file or connect to one, while no other thread does either."""
    with _looking: return action()  # noqa: E701  # fmt: skip


def checked_path(place: Location, writing: bool = False) -> Path:
    """`place` as a path that is safe to open and to quote. It need not exist.

    Raises:
        FileError: If it is a URL, a connection string or a SQLite database.
    """
    if not isinstance(place, str | os.PathLike):
        raise FileError(f"expected the path of a file, not a value of type {type(place).__name__}")
    if is_address(place):
        raise FileError(
            "expected the path of a file, not a URL or a connection string. "
            "A store is opened with germane.open"
        )
    path = expanded(place)
    if is_database(path):
        advice = "saving would replace it" if writing else "a store is opened with germane.open"
        raise FileError(f"{path} is a database, and {advice}")
    return path


def expanded(place: Location) -> Path:
    """`place` with a leading ~ spelt out."""
    if "\0" in os.fspath(place):
        raise FileError("a path cannot hold a NUL character")
    return Path(os.path.expanduser(place))  # noqa: PTH111 (pathlib raises on an unknown user)


def is_address(place: Location) -> bool:
    """Whether `place` is a URL or a string of keywords such as "host=db user=me", not a path."""
    text = os.fspath(place)
    if _URL.match(text) or _PASSWORD.search(text):
        return True
    # The folders of a partitioned table have names such as user=17.
    return bool(_KEYWORDS.match(text)) and _status(Path(Path(text).parts[0])) is None


def is_database(path: Path) -> bool:
    """Whether `path` is a SQLite file. One that is in use here is told without opening it."""
    return exclusively(lambda: bool(connections_to(path)) or starts_with(path, SQLITE_SIGNATURE))


def starts_with(path: Path, signature: bytes) -> bool:
    """Whether `path`, which has passed the gate, is a regular file that begins so."""
    with contextlib.suppress(OSError):
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return file.read(len(signature)) == signature
    return False


def note_connected(owner: object, path: Path) -> None:
    """Say that `owner` has the SQLite file at `path` open."""
    _connected[owner] = path.resolve(), path.stat()


def note_disconnected(owner: object) -> None:
    _connected.pop(owner, None)


def connections_to(path: Path) -> list[object]:
    """Whatever has `path` open, under any name, as a SQLite file or as one of its side files."""
    if (status := _status(path)) is None:
        return []
    owners = []
    for owner in [reference() for reference in _connected.keyrefs()]:
        if owner is not None and (noted := _connected.get(owner)):
            database, main = noted
            sides = [_status(Path(f"{database}{suffix}")) for suffix in SQLITE_SIDE_FILES]
            if any(file and os.path.samestat(file, status) for file in (main, *sides)):
                owners.append(owner)
    return owners


@contextlib.contextmanager
def replacing(place: Location) -> Iterator[BinaryIO]:
    """A private file that replaces `place` in one step, so a crash leaves the old one whole."""
    path = checked_path(place, writing=True)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)  # a log holds the cases' values
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except (OSError, ValueError):
        return None
