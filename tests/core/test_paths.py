"""The gate that every path passes."""

import os
import sqlite3
from pathlib import Path

import pytest

from germane import paths
from germane.errors import FileError

ADDRESSES = [
    "postgresql://me:hunter2@db/loans",
    "postgresql+psycopg://me:hunter2@db/loans",
    "postgres:///loans?password=hunter2",
    "jdbc:postgresql://db/loans?user=me&password=hunter2",
    "mysql://me:hunter2@db/loans",
    "host=db password=hunter2",
    " sslmode=require password = 'hunter2'",
    "password=hunter2",
    "Host=db;Username=me;Password=hunter2",
    "dbname=hunter2",
]


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_is_refused_and_not_quoted(address, kind):
    with pytest.raises(FileError, match="URL or a connection string") as raised:
        paths.checked_path(kind(address))

    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "name",
    ["a.csv", "me@work.csv", "12:30.csv", "C:/me@work/a.csv", "k=3 seed=1.csv", "user=7/a.csv"],
)
def test_an_odd_name_is_still_a_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("user=7").mkdir()

    assert paths.checked_path(name) == Path(name)


def test_a_database_in_use_is_refused_unopened_under_any_name(tmp_path, monkeypatch):
    class Owner:
        connection = sqlite3.connect(tmp_path / "a.db")

    Owner.connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
    paths.note_connected(owner := Owner(), tmp_path / "a.db")
    os.link(tmp_path / "a.db", tmp_path / "hard.csv")
    (tmp_path / "soft.csv").symlink_to("a.db")

    with monkeypatch.context() as unopened:
        unopened.setattr(Path, "open", lambda *_: pytest.fail("the file was opened"))
        for name in ("a.db", "a.db-wal", "a.db-shm", "hard.csv", "soft.csv"):
            with pytest.raises(FileError, match="is a database"):
                paths.checked_path(tmp_path / name)

    Owner.connection.close()
    paths.note_disconnected(owner)
    with pytest.raises(FileError, match="would replace it"):
        paths.checked_path(tmp_path / "a.db", writing=True)
