"""Finished runs, noted a line at a time so that an interrupted sweep can resume."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, Self

import msgspec

from germane.comparing.trial import Outcome, Trial
from germane.errors import FileError
from germane.paths import checked_path
from germane.replaying.task import Block

HEADING = b"germane sweep 1\n"


class Checkpoint:
    """With no `path`, a file in the user's cache, which lasts only until the sweep completes."""

    def __init__(
        self, path: str | os.PathLike[str] | None, block: Block, trials: Iterable[Trial]
    ) -> None:
        digest = hashlib.sha256()
        for array in (*block.values, block.outcomes, block.payoffs):
            digest.update(array.ravel().data)
        self._table = digest.hexdigest()[:24]
        digest.update("".join(sorted(trial.key for trial in trials)).encode())
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        self._passing = path is None
        default = Path(cache, "germane", f"{digest.hexdigest()[:24]}.sweep")
        self._path = checked_path(path, writing=True) if path else default
        self._file: BinaryIO | None = None
        self.outcomes: dict[str, Outcome] = {}

    def __enter__(self) -> Self:
        try:
            if self._passing:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file = file = self._path.open("a+b")
        except OSError as error:
            if self._passing:  # nowhere to write, so this sweep cannot be resumed
                return self
            raise FileError(f"cannot write {self._path}: {error.strerror}") from error
        file.seek(0)
        if (heading := file.read(len(HEADING))) not in (HEADING, b""):
            file.close()
            raise FileError(f"{self._path} exists, and is not the checkpoint of a sweep")
        for line in file:
            with contextlib.suppress(msgspec.DecodeError):  # a line cut short by a crash
                table, key, outcome = msgspec.json.decode(line, type=tuple[str, str, Outcome])
                if table == self._table:
                    self.outcomes[key] = outcome
        file.write(b"" if heading else HEADING)
        return self

    def add(self, key: str, outcome: Outcome) -> None:
        self.outcomes[key] = outcome
        if self._file:
            self._file.write(b"\n" + msgspec.json.encode((self._table, key, outcome)))
            self._file.flush()

    def __exit__(self, failure: object, *_: object) -> None:
        if self._file:
            self._file.close()
            if self._passing and (failure is None or not self.outcomes):
                self._path.unlink(missing_ok=True)
