"""SQLite's locks outlast slips and forks, and a read-only store can still be read."""

import contextlib
import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

import pytest
from keeping import state
from playing import agent, cases, play, problem, table

import germane
from germane.errors import InputError, StoreError
from germane.service.config import read_config
from germane.store import backup, export
from germane.tables import read_prices, read_table

pytestmark = [pytest.mark.usefixtures("hasty"), pytest.mark.filterwarnings("ignore:.*fork")]

CASE = cases(1)[0][0]
NOBODY = 65534

SLIPS = {
    "load": germane.load,
    "save": lambda path: agent("ucb1").save(path),
    "learn_from": lambda path: agent("ucb1").learn_from(path),
    "replay": lambda path: germane.replay(path, "label"),
    "prices": lambda path: germane.replay(table(), "label", prices=path),
    "read_table": read_table,
    "read_prices": read_prices,
    "payoffs": lambda path: germane.replay(table(), "label", payoffs=path),
    "checkpoint": lambda path: germane.compare(table(), "label", learners="ucb1", checkpoint=path),
    "export": lambda path: export(agent("ucb1"), path),
    "problem file": read_config,
}


def is_locked(path):
    """Whether another process, on closing the store, would see that it is still in use."""
    visit = "import sqlite3, sys; (c := sqlite3.connect(sys.argv[1])).execute('PRAGMA page_count')"
    subprocess.run([sys.executable, "-S", "-c", f"{visit}; c.close()", path], check=True)
    return Path(f"{path}-wal").exists()


def forked(work):
    """Run `work` in a child. Returns what waits for it to succeed."""
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def wait():
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0

    return wait


@pytest.mark.parametrize("slip", SLIPS)
def test_a_store_given_as_some_other_file_is_refused_and_keeps_its_locks(path, slip):
    with germane.open(path, problem("ucb1"), "ucb1") as ours:
        ours.ask()
        os.link(path, disguised := path.with_name("log.csv"))

        for name in (path, disguised, path.with_name("agent.db-shm")):
            with pytest.raises(InputError, match="is a database"):
                SLIPS[slip](name)

        assert is_locked(path)
        path.read_bytes()
        assert not is_locked(path)


def test_workers_forked_after_opening_lose_nothing_when_the_parent_closes(store):
    parent = germane.open(store, problem())
    parent.decide(CASE, "parent")
    hear, say = os.pipe()

    def worker(name, reopens):
        ours = germane.open(store) if reopens else parent
        ours.decide(CASE, f"{name}-first")
        os.read(hear, 1)
        for number in range(20):
            ours.tell(ours.decide(CASE, f"{name}-{number}").id, 1.0)

    waits = [forked(lambda n=n: worker(n, reopens=n % 2)) for n in range(4)]
    parent.decide(CASE, "parent again")
    parent.close()
    os.write(say, b"go  ")
    for wait in waits:
        wait()

    log = germane.open(store).log()
    assert (log.height, log["reward"].count()) == (2 + 4 * 21, 4 * 20)


def test_a_fork_waits_for_other_threads_calls(path):
    ours, stop = germane.open(path, problem()), threading.Event()

    def keep_writing():
        while not stop.wait(0.0005):
            ours.decide(CASE)

    (writer := threading.Thread(target=keep_writing)).start()
    try:
        for number in range(10):
            forked(lambda number=number: ours.decide(CASE, f"child-{number}"))()
    finally:
        stop.set()
        writer.join()

    assert ours.log()["id"].str.starts_with("child").sum() == 10
    assert state(germane.open(path)) == state(ours)


def test_a_child_forked_within_a_batch_is_refused_and_harms_nothing(path):
    ours = germane.open(path, problem())

    def child():
        for call in (lambda: ours.ask("child"), lambda: germane.open(path)):
            with pytest.raises(StoreError, match="forked"):
                call()
        ours.close()

    with ours.batch():
        ours.ask("before")
        forked(child)()
        ours.ask("after")

    assert germane.open(path).log()["id"].to_list() == ["before", "after"]


@contextlib.contextmanager
def as_a_stranger():
    """Permissions do not bind root."""
    was = os.getuid()
    os.setresuid(was or NOBODY, was or NOBODY, was)
    try:
        yield
    finally:
        os.setresuid(was, was, was)


@pytest.fixture
def shelf():
    """A folder that anyone can reach, with one inside it that anyone can write."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "out").mkdir()
        (folder / "out").chmod(0o777)
        yield folder
        folder.chmod(0o755)


@pytest.mark.skipif(sys.platform != "linux", reason="it changes its user")
@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
@pytest.mark.parametrize("kind", ["closed", "-wal", "-wal -shm", "0.1.0"])
def test_a_read_only_store_is_read_and_restored_from_untouched(path, shelf, kind, folder_mode):
    if kind == "0.1.0":
        old = Path(__file__).with_name("releases") / "0.1.0.db.xz"
        for copy in (path, shelf / path.name):
            copy.write_bytes(lzma.decompress(old.read_bytes()))
    else:
        with germane.open(path, problem(wait=1e9, silence=0)) as ours:
            play(ours, cases(30))
            if kind != "closed":  # as a crash leaves it; `cp` keeps this process's locks
                sides = [f"{path}{suffix}" for suffix in kind.split()]
                subprocess.run(["cp", path, *sides, shelf], check=True)
        if kind == "closed":
            shutil.copy(path, shelf)
    original = germane.open(path)
    expected, id = state(original), original.log()["id"][-1]
    explanation = str(original.explain(id))
    files = {file: file.read_bytes() for file in shelf.glob("agent*")}
    for file in files:
        file.chmod(0o444)
    shelf.chmod(folder_mode)

    with as_a_stranger(), germane.open(shelf / path.name) as reader:
        with pytest.raises(StoreError, match="read-only"):
            reader.ask("new")
        assert reader.problem == original.storage.engine.problem
        assert (state(reader), str(reader.explain(id))) == (expected, explanation)
        assert reader.log().height == len(expected[1])
        backup(shelf / path.name, shelf / "out" / "restored.db")

    assert state(germane.open(shelf / "out" / "restored.db")) == expected
    assert {file: file.read_bytes() for file in shelf.glob("agent*")} == files


def test_no_statement_has_more_variables_than_an_old_sqlite_takes(path):
    ours = germane.open(path, problem("ucb1"), "ucb1")
    ours.storage._database._connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
    play(teacher := agent("ucb1"), cases(2_100))

    assert [ours.learn_from(teacher), ours.learn_from(teacher)] == [2_100, 0]
