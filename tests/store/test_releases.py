"""Stores and saved agents from every release open and carry on. See releases/write.py.

If this fails after a change to a learner's arrays, raise that learner's `version`.
"""

import lzma
from pathlib import Path

import polars as pl
import pytest
from keeping import state
from polars.testing import assert_frame_equal

import germane
from germane.learners import Scout
from germane.store import backup, load_or_open
from germane.store.database import database_at

RELEASES = Path(__file__).with_name("releases")
FILES = sorted([*RELEASES.glob("*.db.xz"), *RELEASES.glob("*.germane.xz")])
VALUES = {"bureau": 0.9, "device": {"age": 1, "kind": "phone"}, "grade": "A"}


def unpacked(file, folder):
    (copy := folder / file.stem).write_bytes(lzma.decompress(file.read_bytes()))
    return copy


def log_of(file):
    return pl.read_parquet(file.with_suffix("").with_suffix(".parquet"))


@pytest.mark.parametrize("relearn", [False, True], ids=["as it is", "relearning"])
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_an_earlier_release_opens_whole_and_its_pending_cases_go_on(
    file, relearn, tmp_path, monkeypatch
):
    monkeypatch.setattr(Scout, "version", Scout.version + relearn)
    written = log_of(file)

    agent = load_or_open(place := unpacked(file, tmp_path))

    assert_frame_equal(agent.log()[written.columns], written)
    assert agent.storage.engine.model.clock == written["action"].count() + written["reward"].count()
    assert (agent.problem.actions[-1], agent.problem.source("bureau").price) == ("refer", 0.02)

    awaited = agent.ask("awaits values").sources
    step = agent.decide(VALUES, "awaits values")
    for id in ("awaits values", "awaits reward", agent.decide(VALUES).id):
        agent.tell(id, 1.0)

    assert awaited
    assert step.bought_sources[: len(awaited)] == awaited
    assert agent.log()["reward"].count() == written.height + 1
    if place.suffix == ".db":
        assert state(germane.open(place)) == state(agent)


FORMAT_1 = """
    CREATE TABLE germane_store (
        format INTEGER NOT NULL, learner_version INTEGER NOT NULL,
        learner TEXT NOT NULL, seed BIGINT NOT NULL);
    CREATE TABLE germane_journal (
        position BIGINT PRIMARY KEY, sets_problem INTEGER NOT NULL, entry BYTEA NOT NULL);
    CREATE TABLE germane_cases (
        number BIGSERIAL PRIMARY KEY, id BYTEA NOT NULL UNIQUE,
        due DOUBLE PRECISION, record BYTEA NOT NULL);
    CREATE TABLE germane_snapshot (position BIGINT NOT NULL, content BYTEA NOT NULL)
"""


def test_format_1_is_migrated_in_postgresql(cluster, tmp_path):
    file, url = unpacked(RELEASES / "0.1.0.db.xz", tmp_path), cluster.new_database()
    with database_at(file).briefly() as old, database_at(url).briefly() as server:
        server.run(FORMAT_1)
        for table in ("store", "journal", "cases", "snapshot"):
            rows = old.run(f"SELECT * FROM germane_{table}")
            marks = ",".join("?" * len(rows[0]))
            server.run_many(f"INSERT INTO germane_{table} VALUES ({marks})", rows)
        server.run("SELECT setval('germane_cases_number_seq', max(number)) FROM germane_cases")

        agents = [germane.open(url), germane.open(file)]
        for agent in agents:
            agent.tell("awaits reward", 1.0)

        assert state(germane.open(url)) == state(agents[1])
        assert server.run("SELECT format FROM germane_store") == [(2,)]


def test_a_backup_of_an_earlier_store_leaves_it_as_it_was(tmp_path):
    file = unpacked(RELEASES / "0.1.0.db.xz", tmp_path)
    before = file.read_bytes()

    backup(file, tmp_path / "copy.db")

    assert file.read_bytes() == before
    assert state(germane.open(tmp_path / "copy.db")) == state(germane.open(file))
