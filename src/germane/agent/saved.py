"""The file that `Agent.save` writes: a signature, a SHA-256, then a zip of JSON and arrays."""

import contextlib
import hashlib
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from germane import learners
from germane.agent.engine import Engine
from germane.errors import FileError
from germane.problem import Problem
from germane.records import Record, to_json

SIGNATURE = b"germane agent\n"
FORMAT = 2


def write(
    path: str | os.PathLike[str], engine: Engine, records: Iterable[Record], numbered: int
) -> None:
    check_destination(Path(path))
    content = pack(engine, records, numbered)
    with replacing(Path(path)) as file:
        file.write(content)


def is_saved_agent(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def check_destination(path: Path) -> None:
    """Never write over a table or a store by a slip."""
    try:
        path.parent.stat()
        if path.exists() and path.stat().st_size and not is_saved_agent(path):
            raise FileError(f"{path} is not a saved agent, and saving would replace it")
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` in one step, so that a crash leaves the old one whole."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)  # the log holds the cases' values
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error


def read(path: str | os.PathLike[str]) -> tuple[Engine, list[Record], int]:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    return unpack(content, str(path))


def pack(engine: Engine, records: Iterable[Record], numbered: int, compress: bool = True) -> bytes:
    manifest = {
        "format": FORMAT,
        "problem": engine.problem.to_dict(),
        "learner": engine.learner.to_dict(),
        "learner_version": engine.learner.version,
        "seed": engine.seed,
        "numbered": numbered,
    }
    archive = io.BytesIO()
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(archive, "w", method, compresslevel=1) as members:
        members.writestr("manifest.json", json.dumps(manifest))
        members.writestr("cases.json", to_json(list(records)))
        for name, array in engine.model.arrays().items():
            with members.open(f"model/{name}", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    body = archive.getvalue()
    return SIGNATURE + hashlib.sha256(body).digest() + body


def unpack(content: bytes, origin: str) -> tuple[Engine, list[Record], int]:
    if not content.startswith(SIGNATURE):
        raise FileError(f"{origin} is not a saved germane agent")
    start = len(SIGNATURE) + hashlib.sha256().digest_size
    if hashlib.sha256(content[start:]).digest() != content[len(SIGNATURE) : start]:
        raise FileError(f"{origin} is truncated or has been altered: its checksum does not match")
    with zipfile.ZipFile(io.BytesIO(content[start:])) as members:
        manifest = json.loads(members.read("manifest.json"))
        newer = FileError(f"{origin} was saved by a newer version of germane; upgrade to open it")
        if manifest["format"] > FORMAT:
            raise newer
        learner = learners.named(**manifest["learner"])
        if manifest["learner_version"] > learner.version:
            raise newer
        problem = Problem.from_dict(manifest["problem"])
        records = msgspec.json.decode(members.read("cases.json"), type=list[Record])
        if manifest["learner_version"] < learner.version:
            engine = Engine(problem, learner, manifest["seed"])
            engine.relearn(records)
        else:
            arrays = {
                name.removeprefix("model/"): np.load(members.open(name), allow_pickle=False)
                for name in members.namelist()
                if name.startswith("model/")
            }
            engine = Engine(problem, learner, manifest["seed"], arrays)
    return engine, records, manifest["numbered"]
