"""What `germane.open` accepts, refuses and rebuilds."""

import contextlib
import sqlite3
import stat

import pytest
from playing import ACTIONS, PRICES, agent, cases, knowledge, play, problem

import germane
from germane.agent import relearning
from germane.errors import ConflictError, FileError, InputError, StoreError
from germane.learners import Scout
from germane.store import compact

pytestmark = pytest.mark.usefixtures("hasty")


@pytest.fixture
def used(path, hasty):
    with germane.open(path, problem()) as ours:
        play(ours, cases(60))
    return path


def execute(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def test_any_problem_that_the_store_has_had_opens_it_as_it_is_now(store):
    ours, history = germane.open(store, problem()), [problem()]
    for price in (0.03, 0.04):
        ours.set_price("town", price)
        history.append(ours.problem)
    reordered = problem(actions=ACTIONS[::-1], sources=dict(reversed(PRICES.items())))

    for given in (None, reordered, *history):
        assert germane.open(store, given).problem == history[-1]


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"problem": problem(sources=PRICES | {"town": 0.5})}, "'town' the price 0.02, not 0.5"),
        ({"problem": problem(sources=PRICES | {"new": 0})}, "no source 'new'"),
        ({"problem": problem(sources={"town": 0.02})}, "'signal', which was not given"),
        ({"problem": problem(actions=["high"], wait=5)}, "actions.*'odd'.*wait None, not 5"),
        ({"learner": "ucb1"}, "learner Scout"),
        ({"seed": 4}, "seed 0, not 4"),
    ],
)
def test_a_conflict_says_how(used, given, says):
    with pytest.raises(ConflictError, match=says):
        germane.open(used, **given)


def test_nothing_is_created_without_a_valid_problem(path):
    with pytest.raises(FileError, match="no store"):
        germane.open(path)
    with pytest.raises(InputError, match="scuot"):
        germane.open(path, problem(), "scuot")

    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize("url", ["mysql://me:secret@localhost/x", "postgresql://me:secret%zz@[/"])
def test_a_bad_url_is_refused_without_quoting_it(url):
    with pytest.raises(InputError) as raised:
        germane.open(url, problem())

    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("existing", [False, True])
def test_only_the_owner_can_read_a_store(path, existing):
    if existing:
        path.touch(mode=0o644)
    with germane.open(path, problem()) as ours:
        ours.ask()
        modes = [stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()]

    assert modes == [0o600] * 3  # with its -wal and -shm
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(StoreError, match="closed"):
        ours.ask()


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ("UPDATE germane_store SET format = format + 1", "newer"),
        ("UPDATE germane_store SET learner_version = learner_version + 1", "newer"),
        ('UPDATE germane_store SET learner = \'{"name": "later"}\'', "newer"),
        ("ALTER TABLE germane_store RENAME TO accounts", "not a germane store"),
        ("UPDATE germane_snapshot SET content = substr(content, 1, 999)", "checksum"),
        ("UPDATE germane_journal SET entry = substr(entry, 2)", "checksum"),
    ],
)
def test_a_newer_foreign_or_damaged_store_is_refused_untouched(used, change, says):
    execute(used, change)
    before = used.read_bytes()

    with pytest.raises(FileError, match=says):
        germane.open(used, problem())

    assert used.read_bytes() == before


def test_a_gap_in_the_journal_is_refused(used):
    execute(used, "DELETE FROM germane_snapshot")
    execute(used, "DELETE FROM germane_journal WHERE position = 7")

    with pytest.raises(FileError, match="entry 7"):
        germane.open(used)


def test_an_altered_case_is_refused(used):
    used.write_bytes(used.read_bytes().replace(b'["auto-3",3,', b'["auto-3",4,'))

    with pytest.raises(FileError, match="checksum"):
        germane.open(used).ask("auto-3")


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"a,b\n1,2\n" * 99])
def test_a_truncated_or_other_file_is_refused(used, damage):
    used.write_bytes(damage(used.read_bytes()))

    with pytest.raises(FileError, match="damaged"):
        germane.open(used, problem())


def test_a_later_learner_relearns_from_the_log_and_shuts_the_old_one_out(used, monkeypatch):
    old, twin = germane.open(used), agent(None)
    play(twin, cases(60))
    compact(used)
    for each in (old, twin):
        play(each, cases(3, seed=1))

    with monkeypatch.context() as later_release:
        later_release.setattr(Scout, "version", Scout.version + 1)
        with monkeypatch.context() as at_first:
            at_first.setattr(Scout, "resume", lambda *_: pytest.fail("it took the old arrays"))
            assert knowledge(germane.open(used)) == knowledge(twin)
        later_release.setattr(relearning, "relearned", lambda *_: pytest.fail("it relearned twice"))
        assert knowledge(germane.open(used)) == knowledge(twin)

    with pytest.raises(FileError, match="newer"):
        old.ask()


def test_a_store_in_memory_is_refused_and_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(germane.GermaneError, match="kept on disk"):
        germane.open(":memory:", problem())

    assert not list(tmp_path.iterdir())


def test_a_batch_takes_whole_numbers_as_ids(path):
    with germane.open(path, problem()) as ours:
        with ours.batch([1, 2]):
            ours.ask(id=1)

        assert ours.log()["id"].to_list() == ["1"]
