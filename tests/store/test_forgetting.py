"""`forget`: a case's values are then in no file, row, array or copy."""

import contextlib
import lzma
import sqlite3
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from keeping import Hoarder, saved_bytes, state, unzipped
from playing import EVERY_LEARNER, agent, cases, play, problem
from polars.testing import assert_frame_equal

import germane
from germane.agent.logged import read_log
from germane.errors import ConflictError, InputError, StoreError, UnknownCaseError
from germane.kernels.values import from_text
from germane.store import backup, export
from germane.store.database import SQLite, database_at

pytestmark = pytest.mark.usefixtures("hasty", "hoarder")

CASE = cases(1)[0][0]
SECRET = {"signal": 7.123456789012, "town": "Llanfairpwll", "noise": -3.987654321098e9}
KNOWN = {"age": 117.318273645, "name": "Zebulon Quill"}
VALUES = SECRET | KNOWN | {"flag": True}


def spellings(value):
    """A value as text, and as a model might hold it."""
    if isinstance(value, str):
        return [value.encode(), struct.pack("d", from_text(value))[:6]]
    return [repr(value).encode()[:12], struct.pack("d", value), struct.pack("f", value)]


def secrets_in(content):
    return {n for n, x in (SECRET | KNOWN).items() if any(s in content for s in spellings(x))}


def everything_in(store):
    """Every byte of a SQLite store's files, or of PostgreSQL's live rows; and the snapshot's."""
    with database_at(store).briefly() as database:
        parts = database.run("SELECT content FROM germane_snapshot ORDER BY part")
        content = unzipped(b"".join(part for (part,) in parts)) if parts else b""
        if not isinstance(database, SQLite):
            rows = database.run(
                "SELECT entry FROM germane_journal UNION ALL SELECT record FROM germane_cases"
            )
            return content + b"".join(row for (row,) in rows)
    # In another process, since to open the files here would drop the store's locks.
    return content + subprocess.check_output(["cat", *Path(store).parent.glob("agent.db*")])


def with_known(rows):
    return [
        (values | {"age": 20.0 + n % 50, "name": "Ann"}, y) for n, (values, y) in enumerate(rows)
    ]


def told_a_secret(agent, earlier=2, later=40):
    """Early, so that its numbers become knots of the learner's scales."""
    play(agent, with_known(cases(earlier)))
    agent.tell(agent.decide(VALUES, "secret").id, 1.0)
    play(agent, with_known(cases(later, seed=1)))
    return agent


@pytest.mark.parametrize("earlier", [0, 2, 30])
@pytest.mark.parametrize("learner", [*EVERY_LEARNER, "hoarder"])
def test_no_learner_keeps_the_values(learner, earlier):
    ours = told_a_secret(agent(learner, known=list(KNOWN)), earlier)
    assert secrets_in(saved_bytes(ours)) >= {*KNOWN}

    ours.forget("secret")

    assert not secrets_in(saved_bytes(ours))
    play(ours, with_known(cases(40, seed=2)))
    assert not secrets_in(saved_bytes(ours))
    assert np.isfinite([*ours.decide(VALUES).expected.values()]).sum() == 3


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_a_category_stays_until_its_last_case_is_forgotten(learner):
    ours = told_a_secret(agent(learner, known=list(KNOWN)))
    ours.tell(ours.decide(CASE | {"age": 30, "name": KNOWN["name"]}, "namesake").id, 1.0)
    ours.forget("secret")
    assert secrets_in(saved_bytes(ours)) == {"name"}

    ours.forget("namesake")

    assert not secrets_in(saved_bytes(ours))


@pytest.mark.parametrize("learner", [*EVERY_LEARNER, "hoarder"])
def test_replicas_and_reopened_stores_reach_the_same_model(learner, path):
    terms = problem(learner, known=list(KNOWN))
    ours, behind = germane.open(path, terms, learner), germane.open(path)
    twin = germane.Agent(terms, learner)
    for each in (ours, twin):
        told_a_secret(each, later=10).forget("secret")
    rows = with_known(cases(10, seed=2))

    assert play(behind, rows) == play(twin, rows)
    assert state(ours) == state(germane.open(path)) == state(twin)
    assert not secrets_in(everything_in(path))


@pytest.mark.parametrize("later", [0, 300])
@pytest.mark.parametrize("learner", ["scout", "hoarder"])
def test_the_values_are_in_no_store_backup_save_or_export(store, learner, later, tmp_path):
    terms = problem(known=list(KNOWN), max_sources=None)
    ours, other = germane.open(store, terms, learner), germane.open(store)
    told_a_secret(ours, later=later).correct("secret", 0.5)
    other.log()
    assert secrets_in(everything_in(store)) >= {*KNOWN}

    ours.forget("secret")

    assert not secrets_in(everything_in(store))
    (folder := tmp_path / "copies").mkdir()
    backup(store, folder / "agent.db")
    export(other, folder / "log.csv")
    other.save(folder / "saved")
    assert not secrets_in(everything_in(folder / "agent.db"))
    assert not secrets_in((folder / "log.csv").read_bytes())
    assert not secrets_in(unzipped((folder / "saved").read_bytes()))


def test_free_pages_are_cleared_whatever_sqlite_was_built_with(path):
    ours = germane.open(path, problem("ucb1", known=list(KNOWN)), "ucb1")
    ours.storage._database.run("PRAGMA secure_delete = OFF")
    ours.decide(CASE | {"name": KNOWN["name"] * 2_000}, "secret")
    play(ours, with_known(cases(50)))

    ours.forget("secret")

    assert not secrets_in(everything_in(path))


def test_a_case_from_release_0_1_0_is_erased(path):
    old = Path(__file__).with_name("releases") / "0.1.0.db.xz"
    path.write_bytes(lzma.decompress(old.read_bytes()))
    ours = germane.open(path)
    id, value = ours.log().select("id", "value.bureau").drop_nulls().row(0)
    assert repr(value).encode() in everything_in(path)

    ours.forget(id)

    assert not [spelling for spelling in spellings(value) if spelling in everything_in(path)]


def test_it_does_not_return_while_a_reader_keeps_the_values_in_the_files(path, monkeypatch):
    ours = told_a_secret(germane.open(path, problem("ucb1", known=list(KNOWN)), "ucb1"))
    with contextlib.closing(sqlite3.connect(path, check_same_thread=False)) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM germane_cases").fetchall()
        with monkeypatch.context() as impatient:
            impatient.setattr("germane.store.database.sqlite.LOCK_WAIT", 0.2)
            with pytest.raises(StoreError, match="repeat the call"):
                ours.forget("secret")
        assert secrets_in(everything_in(path))
        threading.Timer(0.3, reader.rollback).start()

        ours.forget("secret")

        assert not secrets_in(everything_in(path))


def test_a_batch_erases_what_it_has_itself_written(store):
    ours = germane.open(store, problem(known=list(KNOWN)), "hoarder")

    with ours.batch():
        ours.decide(VALUES, "secret")
        ours.set_price("town", 0.5)
        ours.forget("secret")
        ours.add_action("refer")
        ours.decide(CASE)

    assert not secrets_in(everything_in(store))
    assert state(germane.open(store)) == state(ours)


def test_a_case_that_was_refused_midway_can_be_erased_from_the_journal(store):
    ours = germane.open(store, problem(known=list(KNOWN)), "hoarder")
    with pytest.raises(InputError, match="finite"):
        ours.decide(lambda _: np.inf, "secret", known=KNOWN)
    assert ours.log().is_empty()
    assert secrets_in(everything_in(store))

    ours.forget("secret")

    assert not secrets_in(everything_in(store))


def test_the_log_keeps_the_rest_of_the_case_and_no_answer_uses_it(tmp_path):
    ours = told_a_secret(agent("linucb", known=list(KNOWN)), later=200)
    before = ours.log()
    engine, records, numbered = ours.snapshot()
    never_told = germane.Agent.resumed(engine, [r for r in records if r.id != "secret"], numbered)

    ours.forget("secret")

    log, is_secret = ours.log(), pl.col("id") == "secret"
    blanked = before.with_columns(pl.when(~is_secret).then(pl.col("^value.*$")))
    assert_frame_equal(log.drop("forgotten"), blanked)
    assert log.filter("forgotten")["id"].to_list() == ["secret"]
    assert_frame_equal(ours.worth(), never_told.worth())
    export(ours, tmp_path / "log.csv")
    for source in (ours, log, tmp_path / "log.csv"):
        assert agent("linucb", known=list(KNOWN)).learn_from(source) == 202
    assert len(read_log(ours.log())) == 202  # as `evaluate` reads it


def test_a_forgotten_case_takes_feedback_for_the_log_alone():
    ours = agent(Hoarder(), known=list(KNOWN))
    step = ours.decide(VALUES, "secret")
    ours.forget("secret")
    model = state(ours)[2]

    again = ours.decide(VALUES, "secret")
    ours.tell("secret", 1.0)
    ours.correct("secret", 0.5)
    ours.forget("secret")

    assert (again.action, again.bought) == (step.action, dict.fromkeys(step.bought))
    assert ours.log()["reward"].to_list() == [0.5]
    assert state(ours)[2] == model
    assert not secrets_in(saved_bytes(ours))
    with pytest.raises(ConflictError, match="forgotten"):
        ours.explain("secret")
    assert "without 1 earlier case" in str(ours.explain(ours.decide(CASE).id))


def test_an_open_case_goes_no_further_even_in_mid_purchase():
    ours = agent(Hoarder(), known=list(KNOWN))

    def fetch(name):
        ours.forget("secret")
        return VALUES[name]

    for call in (
        lambda: ours.decide(fetch, "secret", known=KNOWN),
        lambda: ours.decide(VALUES, "secret"),
        lambda: ours.answer("secret", SECRET),
    ):
        with pytest.raises(ConflictError, match="forgotten"):
            call()
    with pytest.raises(UnknownCaseError):
        ours.forget("nobody")

    assert not secrets_in(saved_bytes(ours))


def test_without_its_stake_a_case_takes_a_reward_but_no_new_outcome():
    payoffs = {"lend": {"repaid": 0.25, "default": -1}}
    terms = germane.Problem(
        ["lend"], [], ["sum"], payoffs=payoffs, stake="sum", reward_range=(-9, 9)
    )
    ours = germane.Agent(terms, "ucb1")
    ours.tell(ours.decide({"sum": 8}, "loan").id, outcome="repaid")
    ours.forget("loan")

    ours.tell("loan", outcome="repaid")
    with pytest.raises(ConflictError, match="stake has been forgotten"):
        ours.correct("loan", outcome="default")
    ours.correct("loan", -8)

    assert ours.log().select("reward", "outcome").rows() == [(-8, None)]


def test_a_log_that_is_learned_again_brings_no_value_back():
    teacher = told_a_secret(agent("ucb1", known=list(KNOWN)))
    (ours := agent("ucb1", known=list(KNOWN))).learn_from(teacher)
    ours.forget("secret")

    assert ours.learn_from(teacher) == 0
    assert not secrets_in(saved_bytes(ours))


def test_a_schema_loses_a_category_with_its_last_case(store):
    towns = ["Leeds", "York"] * 5 + [SECRET["town"]] * 2
    log = pl.DataFrame({"town": towns, "action": "a", "reward": 1.0})
    ours = germane.open(store, germane.Problem(["a"], ["town"]), "hoarder")
    ours.learn_from(log)
    learned, behind = ours.problem, germane.open(store)
    ours.set_price("town", 0.5)
    first, second = ours.log()["id"][-2:]

    ours.forget(first)
    assert SECRET["town"] in behind.problem.schema["town"].spellings
    ours.forget(second)

    assert not secrets_in(everything_in(store))
    assert {*behind.problem.schema["town"].spellings} == {"Leeds", "York"}
    assert state(germane.open(store, learned)) == state(behind)


def test_erasures_beside_other_writers_and_readers(store):
    def work(number):
        ours = germane.open(store, problem(known=list(KNOWN)), "hoarder")
        for round in range(6):
            play(ours, with_known(cases(3, seed=round)))
            ours.forget(ours.decide(VALUES, f"secret-{number}-{round}").id)
            assert ours.log()["forgotten"].sum() > round
        return ours

    with ThreadPoolExecutor(3) as pool:
        replicas = list(pool.map(work, range(3)))

    assert not secrets_in(everything_in(store))
    assert replicas[0].log().height == 3 * 6 * 4
    assert all(state(each) == state(germane.open(store)) for each in replicas)
