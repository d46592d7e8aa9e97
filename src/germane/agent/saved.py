"""The file that `Agent.save` writes: a signature, a SHA-256, then a zip of JSON and arrays.

A store's snapshot is the zip alone.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from germane import learners
from germane.agent import relearning
from germane.agent.storage import Snapshot
from germane.errors import FileError, InputError, UnsupportedError
from germane.paths import Location, checked_path, is_database, replacing, starts_with
from germane.problem import Problem
from germane.records import Record, to_json
from germane.schema import ColumnSchema

SIGNATURE = b"germane agent\n"
FORMAT = 2


def write(place: Location, snapshot: Snapshot) -> None:
    content = pack(snapshot)
    with replacing(place) as file:
        file.write(content)


def read(place: Location) -> Snapshot:
    path = checked_path(place)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    return unpack(content, str(path))


def is_saved_agent(path: Path) -> bool:
    return not is_database(path) and starts_with(path, SIGNATURE)


def check_destination(place: Location) -> None:
    """Never write over a table or a store by a slip."""
    path = checked_path(place, writing=True)
    try:
        path.parent.stat()
        if path.exists() and path.stat().st_size and not is_saved_agent(path):
            raise FileError(f"{path} is not a saved agent, and saving would replace it")
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from error


def check_storable(learner: learners.Learner) -> None:
    """Files name a learner and hold no code, so its name and settings must bring it back."""
    kind = type(learner)
    name = getattr(kind, "name", None)
    if not isinstance(name, str) or learners.LEARNERS.get(name) is not kind:
        raise UnsupportedError(
            f"{kind.__name__} could not be opened again. Give it a name of its own, and in each "
            f"process run germane.learners.LEARNERS[{kind.__name__}.name] = {kind.__name__}"
        )
    try:
        comes_back = kind(**json.loads(json.dumps(learner.to_dict()))["settings"]) == learner
    except (TypeError, ValueError):
        comes_back = False
    if not comes_back:
        raise UnsupportedError(f"{kind.__name__}'s settings must come back from JSON unchanged")


def stored_learner(described: dict[str, Any], version: int, origin: str) -> learners.Learner:
    kind = learners.LEARNERS.get(described["name"])
    if kind is None:
        raise FileError(
            f"{origin} holds the learner {described['name']!r}. Add it to "
            "germane.learners.LEARNERS if it is your own; if not, it needs a newer germane"
        )
    if version > kind.version:
        raise from_newer_release(origin)
    try:
        return kind(**described["settings"])
    except (TypeError, InputError) as error:
        raise FileError(f"{origin} holds settings that {kind.name} refuses: {error}") from None


def from_newer_release(origin: str) -> FileError:
    return FileError(f"{origin} was written by a newer version of germane; upgrade to use it")


def pack(snapshot: Snapshot) -> bytes:
    write_archive(archive := io.BytesIO(), snapshot)
    body = archive.getvalue()
    return SIGNATURE + hashlib.sha256(body).digest() + body


def unpack(content: bytes, origin: str, learner: learners.Learner | None = None) -> Snapshot:
    if not content.startswith(SIGNATURE):
        raise FileError(f"{origin} is not a saved germane agent")
    start = len(SIGNATURE) + hashlib.sha256().digest_size
    body = content[start:]
    if hashlib.sha256(body).digest() != content[len(SIGNATURE) : start]:
        raise FileError(f"{origin} is truncated or has been altered: its checksum does not match")
    return read_archive(io.BytesIO(body), origin, learner=learner)


def write_archive(stream: Any, snapshot: Snapshot) -> None:
    engine = snapshot.engine
    manifest = {
        "format": FORMAT,
        "problem": engine.problem.to_dict(),
        "learner": engine.learner.to_dict(),
        "learner_version": engine.learner.version,
        "seed": engine.seed,
        "numbered": snapshot.numbered,
        "settled": {name: each.to_dict() for name, each in engine.inputs.values.settled.items()},
    }
    # Not `with`: closing a zip in mid-member raises, which would hide an interrupt.
    members = zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    members.writestr("manifest.json", json.dumps(manifest, default=repr))
    members.writestr("cases.json", to_json(snapshot.records))
    for name, array in engine.model.arrays().items():
        with members.open(f"model/{name}", "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
    members.close()


def read_archive(
    stream: io.BytesIO,
    origin: str,
    log: Callable[[], list[Record]] | None = None,
    learner: learners.Learner | None = None,
) -> Snapshot:
    """`log` gives the cases, if they are kept elsewhere. `learner` stands in for the named one."""
    with zipfile.ZipFile(stream) as members:
        manifest = json.loads(members.read("manifest.json"))
        version = manifest["learner_version"]
        if manifest["format"] > FORMAT or (learner is not None and version > learner.version):
            raise from_newer_release(origin)
        learner = learner or stored_learner(manifest["learner"], version, origin)
        records = msgspec.json.decode(members.read("cases.json"), type=list[Record])
        arrays = {
            name.removeprefix("model/"): np.load(members.open(name), allow_pickle=False)
            for name in members.namelist()
            if name.startswith("model/")
        }
    problem = Problem.from_dict(manifest["problem"])
    engine = relearning.restored(
        problem, learner, manifest["seed"], arrays, version, log or (lambda: records), origin
    )
    values = engine.inputs.values
    if "settled" in manifest:
        values.resume({name: ColumnSchema.of(each) for name, each in manifest["settled"].items()})
    else:
        for record in sorted(log() if log else records, key=lambda each: each.decided_at or 0):
            values.settle(record)
    return Snapshot(engine, records, manifest["numbered"])


def clock_in(archive: io.BytesIO) -> int:
    """How many facts the archived model has applied. It needs no learner."""
    with zipfile.ZipFile(archive) as members:
        return int(np.load(members.open("model/clock"), allow_pickle=False))
