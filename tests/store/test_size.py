"""Large models, long journals and wide logs."""

import os
import subprocess
import sys

import polars as pl
import pytest
from keeping import state
from playing import agent, cases, play, problem
from typer.testing import CliRunner

import germane
from germane.agent.log import log_frame
from germane.cli import app
from germane.errors import FileError
from germane.records import Record
from germane.store import backup, compact
from germane.store.database import database_at

pytestmark = pytest.mark.usefixtures("hasty")


def query(store, sql):
    with database_at(store).briefly() as database:
        return database.run(sql)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("germane.store.rows.PART_SIZE", 500)


@pytest.mark.usefixtures("small_parts")
def test_a_snapshot_is_compressed_and_split(store, tmp_path):
    play(ours := germane.open(store, problem("linucb"), "linucb"), cases(40))
    backup(store, tmp_path / "copy.db")

    sizes = [size for (size,) in query(store, "SELECT length(content) FROM germane_snapshot")]

    assert len(sizes) > 5
    assert max(sizes) < 1_000
    assert sum(sizes) < sum(map(len, state(ours)[2].values())) / 2
    assert state(germane.open(store)) == state(germane.open(tmp_path / "copy.db")) == state(ours)


def test_a_change_too_large_for_an_entry_is_committed_as_a_snapshot(store, monkeypatch):
    monkeypatch.setattr("germane.store.storage.LARGEST_ENTRY", 2_000)
    ours, other, twin = germane.open(store, problem()), germane.open(store), agent(None)
    play(teacher := agent(None, seed=1), cases(50))

    assert ours.learn_from(teacher) == twin.learn_from(teacher) == 50

    assert query(store, "SELECT max(length(entry)) FROM germane_journal")[0][0] < 2_000
    assert state(ours) == state(other) == state(twin)


def test_compacting_keeps_the_agent_and_the_problems_history(store):
    ours, behind, twin = germane.open(store, problem()), germane.open(store), agent(None)
    for each in (ours, twin):
        play(each, cases(60))
        each.set_price("town", 0.03)
        play(each, cases(60, seed=1))
    position = ours.position

    compact(store)

    assert query(store, "SELECT count(*) FROM germane_journal") == [(3,)]
    assert play(behind, cases(5, seed=2)) == play(twin, cases(5, seed=2))
    assert state(ours) == state(germane.open(store, problem())) == state(twin)
    assert ours.position > position


def test_compacting_shrinks_the_file(path):
    with germane.open(path, problem("ucb1"), "ucb1") as ours:
        play(ours, cases(500))
    before = path.stat().st_size

    assert CliRunner().invoke(app, ["compact", str(path)]).exit_code == 0

    assert path.stat().st_size < before / 2


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize(
    ("damage", "says"),
    [
        ("DELETE FROM germane_journal WHERE position = {end} - 1", "missing"),
        ("DELETE FROM germane_journal WHERE position >= {end} - 2", "missing"),
        ("UPDATE germane_journal SET entry = {earlier} WHERE position = {end}", "follow on"),
        ("DELETE FROM germane_snapshot WHERE part = 2", "checksum"),
        ("UPDATE germane_cases SET record = substr(record, 2) WHERE number = 3", "checksum"),
    ],
)
def test_a_backup_that_could_not_be_read_is_refused_and_leaves_no_store(
    store, tmp_path, damage, says
):
    play(ours := germane.open(store, problem("ucb1"), "ucb1"), cases(20))
    compact(store)
    play(ours, cases(1))
    earlier = f"(SELECT entry FROM germane_journal WHERE position = {ours.position - 2})"
    query(store, damage.format(end=ours.position, earlier=earlier))

    with pytest.raises(FileError, match=says):
        backup(store, tmp_path / "copy.db")

    assert not list(tmp_path.glob("copy*"))


def test_a_sparse_log_is_the_table_that_a_dense_one_would_be():
    terms = germane.Problem(["a"], ["all", "half", "few", "text", "flag", "none", "empty"])
    every = {"all": 1, "half": 2, "few": 199, "text": 333, "flag": 500, "empty": 100}
    kinds = {"text": str, "flag": bool, "empty": lambda _: None}
    rows = [
        {name: kinds.get(name, float)(row) for name, gap in every.items() if row % gap == 0}
        for row in range(1_000)
    ]
    records = [Record("", 0, bought=tuple(row), values=tuple(row.values())) for row in rows]

    log = log_frame(terms, records).select(pl.col("^value.*$"))

    assert log.rows() == [tuple(map(row.get, terms.source_index)) for row in rows]
    assert log.dtypes == [pl.Float64] * 3 + [pl.String, pl.Boolean] + [pl.Float64] * 2


WIDE = """
import resource, germane
from germane.agent.log import log_frame
from germane.records import Record

names = [f"s{number}" for number in range(5_000)]
baskets = [tuple(names[(3 * row + n) % 5_000] for n in range(3)) for row in range(31_000)]
records = [Record("", 0, bought=basket, values=(1.0, 2.0, 3.0)) for basket in baskets]
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
log = log_frame(germane.Problem(["a"], names), records)
assert log["value.s4999"].count() == 18
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads memory in kilobytes")
def test_a_log_takes_memory_for_what_was_bought():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    kilobytes = subprocess.check_output([sys.executable, "-c", WIDE], env=environment)

    assert int(kilobytes) < 150_000  # its 155 million cells would take 1.2 GB
