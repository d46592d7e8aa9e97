"""From a path or standard input to bytes and text that can be read more than once."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import polars as pl

from germane.errors import FileError
from germane.paths import checked_path

_COMPRESSIONS = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY": bz2, rb"\xfd7zXZ": lzma}
# What Windows and Excel write. A longer list only adds wrong answers for short files.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030")
# A lone £ or è fits several code pages about as well, and the Western one is the commonest.
_PRIOR = {"Windows-1252": 3}
_EVIDENCE_BYTES = 1 << 16


@contextmanager
def on_disk(source: str | os.PathLike[str]) -> Iterator[Path]:
    """A regular file with the source's bytes. Whatever goes wrong with it is a `FileError`."""
    path = checked_path(source)
    name = "standard input" if source == "-" else os.fspath(source)
    try:
        with ExitStack() as stack:
            if source == "-" or not path.is_file():
                pipe = sys.stdin.buffer if source == "-" else stack.enter_context(path.open("rb"))
                path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "piped"
                with path.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
            yield path
    except FileError as error:
        raise FileError(f"{name}: {error}") from error
    except UnicodeError as error:
        raise FileError(
            f"{name}: not text in one encoding ({error}); name it with --encoding"
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise FileError(f"cannot read {name}: {cause}") from error


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(8)
    for magic, compression in _COMPRESSIONS.items():
        if re.match(magic, start):
            return cast(IO[bytes], compression.open(path))
    return path.open("rb")


def encoding_of(path: Path) -> str:
    import chardet

    fits = chardet.detect_all(_evidence(path), ignore_threshold=True, include_encodings=_ENCODINGS)
    best = max(fits, key=lambda fit: fit["confidence"] * _PRIOR.get(fit["encoding"] or "", 1))
    encoding = best["encoding"]
    if encoding is None:
        raise FileError("not a table: expected CSV, Parquet, Excel, JSON Lines or ARFF")
    return encoding


@contextmanager
def open_utf8(path: Path, encoding: str) -> Iterator[IO[bytes]]:
    """The file's text in UTF-8, with lines that end in a newline. Most files need no copy."""
    with open_bytes(path) as file:
        start = file.read(_EVIDENCE_BYTES)
        if encoding.lower() in ("utf-8", "utf-8-sig") and not re.search(rb"\r[^\n]", start):
            file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
            yield file
            return
        file.seek(0)
        with io.TextIOWrapper(file, encoding) as text, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(text, codecs.getwriter("utf-8")(copy))
            copy.seek(0)
            yield copy


def _evidence(path: Path) -> bytes:
    """The first stretch that says anything about the encoding, however far down it is."""
    with open_bytes(path) as file:
        while stretch := file.read(_EVIDENCE_BYTES):
            if not stretch.isascii() or b"\0" in stretch:
                return stretch + file.read(_EVIDENCE_BYTES)
    return b""
