"""A call that is interrupted at any line has happened wholly or not at all."""

import contextlib
import copy
import itertools
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from keeping import state
from playing import EVERY_LEARNER, agent, cases, play

import germane
from germane.store.database import database_at

pytestmark = [
    pytest.mark.usefixtures("hasty", "hoarder", "clock"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),  # in finalizers
]

SOURCE = str(Path(germane.__file__).parent)
# Reading a table or setting up a model changes nothing, and takes thousands of lines.
UNTRACED = tuple(f"{SOURCE}/{name}" for name in ("tables", "problem", "payoffs", "arguments"))
VALUES = {"x": 0.5, "y": "text", "z": 2.0}
PLAIN = germane.Problem(["a", "b"], dict.fromkeys(VALUES, 0.01), max_sources=2, wait=10, silence=0)
LENDING = germane.Problem(
    ["approve", "decline"], {"x": 0.01}, payoffs={"approve": {"good": 1, "bad": -1}, "decline": 0}
)
LOG = pl.DataFrame({"x": [1.0, 2.0], "action": ["a", "b"], "reward": [1.0, 0.0]})


@pytest.fixture
def clock(monkeypatch):
    """The same lines run each time."""
    monkeypatch.setattr(time, "time", lambda: 1.8e9)
    monkeypatch.setattr("germane.store.storage.IDLE_AFTER", -1)


def in_a_batch(agent):
    with agent.batch(["told"]):
        agent.tell("decided", 1.0)


def after_a_deadline(agent):
    with pytest.MonkeyPatch.context() as later:
        later.setattr(time, "time", lambda: 1.9e9)
        agent.expire()


CALLS = {
    "ask": lambda a: a.ask("new"),
    "decide": lambda a: a.decide(VALUES, "new"),
    "decide, numbered": lambda a: a.decide({"x": 1.0, "y": 2.0}),
    "decide, open": lambda a: a.decide(VALUES, "open"),
    "answer": lambda a: a.answer("nearly", {"y": "text"}),
    "unavailable": lambda a: a.answer("open", unavailable=["x"]),
    "tell": lambda a: a.tell("decided", 1.0),
    "tell several": lambda a: a.tell("decided", rewards={"a": 1, "b": 0}),
    "correct": lambda a: a.correct("told", 0.25),
    "forget": lambda a: a.forget("told"),
    "expire": after_a_deadline,
    "set_price": lambda a: a.set_price("x", 0.5),
    "learn_from": lambda a: a.learn_from(LOG),
}


def prepared(agent):
    agent.tell(agent.decide(VALUES, "told").id, 1.0)
    agent.decide(VALUES, "decided")
    agent.ask("open")
    agent.answer(agent.ask("nearly").id, {"x": 0.5})
    return agent


def interrupted(call, agent, at):
    """Raise at the `at`-th distinct visit to a line of germane. Returns the error, if it came."""
    visits, seen = itertools.count(), {}

    def trace(frame, event, _):
        file = frame.f_code.co_filename
        if not file.startswith(SOURCE) or file.startswith(UNTRACED):
            return None
        place = file, frame.f_lineno, event, frame.f_back.f_code, frame.f_back.f_lineno
        seen[place] = seen.get(place, 0) + 1
        if event in ("call", "line") and seen[place] <= 2 and next(visits) == at:
            raise KeyboardInterrupt
        return trace

    try:
        sys.settrace(trace)
        # In a generator, which takes with it the exception that a skipped handler leaves behind.
        next(call(each) for each in [agent])
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.settrace(None)
    return KeyboardInterrupt() if next(visits) > at else None  # a finalizer swallows its errors


def check_every_line(call, fresh, every=1):
    """`fresh` gives an agent in the same state each time, and a way to read it back."""
    with fresh() as (ours, _):
        before = state(ours)
        call(ours)
        after = state(ours)
    assert after != before
    outcomes = []
    with ThreadPoolExecutor(1) as other_thread:
        for at in itertools.count(0, every):
            with fresh() as (ours, reread):
                # The error is kept, as a notebook keeps it, and with it every frame.
                if (error := interrupted(call, ours, at)) is None:
                    break
                now = other_thread.submit(state, ours).result(timeout=30)
                assert now in (before, after), (at, error.__traceback__)
                outcomes.append(now == after)
                if now == before:
                    call(ours)
                assert state(ours) == state(reread()) == after, at
    assert set(outcomes) == {False, True}


def copies_of(original):
    @contextlib.contextmanager
    def fresh():
        ours = germane.Agent.resumed(*original.storage.snapshot())
        yield ours, lambda: ours

    return fresh


@pytest.mark.parametrize("name", CALLS)
def test_in_memory(name):
    check_every_line(CALLS[name], copies_of(prepared(germane.Agent(PLAIN, "hoarder"))))


@pytest.mark.parametrize("earlier", range(6))
def test_while_the_model_grows_or_pays_a_fixed_reward(earlier):
    ours = germane.Agent(LENDING, "hoarder")
    for _ in range(earlier):
        ours.decide(VALUES, allowed=["approve"])

    check_every_line(lambda a: a.decide(VALUES, "new", allowed=["decline"]), copies_of(ours))


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_for_every_learner(learner):
    play(ours := agent(learner), cases(3))
    ours.decide(cases()[3][0], "decided")

    check_every_line(lambda a: a.decide(cases()[4][0], "new"), copies_of(ours))
    check_every_line(lambda a: a.tell("decided", 1.0), copies_of(ours))


@pytest.mark.parametrize("learner", ["rs-ucb", "orl-cf", "linucb"])
def test_while_a_published_learner_grows(learner):
    def size(agent):
        return sum(map(len, state(agent)[2].values()))

    ours = agent(learner, known=["shade"])
    for number, (values, _) in enumerate(cases()):
        case = values | {"shade": "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[number % 26]}
        for call in (lambda a: a.decide(case, number), lambda a: a.tell(number, 1.0)):  # noqa: B023
            before = copy.deepcopy(ours)
            call(ours)
            if size(ours) > size(before):
                return check_every_line(call, copies_of(before))
    pytest.fail("it never grew")


@pytest.mark.parametrize("name", ["correct", "forget"])
def test_while_relearning(name):
    ours = germane.Agent(PLAIN, "ucb1")
    ours.tell(ours.decide(VALUES, "told").id, 1.0)

    check_every_line(CALLS[name], copies_of(ours))


def test_no_value_that_was_paid_for_is_fetched_again():
    original = prepared(germane.Agent(PLAIN, "hoarder"))
    twin = copy.deepcopy(original)
    expected = twin.decide(VALUES, "new")
    for at in itertools.count():
        ours, paid = copy.deepcopy(original), []

        def call(agent, paid=paid):
            return agent.decide(lambda name: paid.append(name) or VALUES[name], "new")

        if interrupted(call, ours, at) is None:
            break
        assert call(ours) == expected
        assert (paid, state(ours)) == (["x", "y"], state(twin)), at
    assert at > 100


def test_a_case_without_an_id_is_dropped_unless_something_was_paid_for():
    original = prepared(germane.Agent(PLAIN, "hoarder"))
    for at in itertools.count():
        ours, paid = copy.deepcopy(original), []

        def call(agent, paid=paid):
            agent.decide(lambda name: paid.append(name) or VALUES[name])

        if interrupted(call, ours, at) is None:
            break
        assert ours.log()["bought"].to_list()[4:] == ([paid] if paid else []), at
        assert ours.ask().id == f"auto-{int(bool(paid))}"
    assert at > 100


@pytest.mark.parametrize("call", [*CALLS.values(), in_a_batch], ids=[*CALLS, "batch"])
def test_in_sqlite(call, tmp_path, monkeypatch):
    monkeypatch.setattr("germane.store.database.sqlite._SETTINGS", "PRAGMA synchronous = OFF")
    prepared(germane.open(tmp_path / "first.db", PLAIN, "hoarder")).close()

    @contextlib.contextmanager
    def fresh():
        with tempfile.TemporaryDirectory(dir=tmp_path) as folder:
            path = shutil.copy(tmp_path / "first.db", folder)
            with germane.open(path) as ours, germane.open(path) as other:
                yield ours, lambda: other

    check_every_line(call, fresh)


@pytest.mark.parametrize("call", [CALLS["tell"], in_a_batch], ids=["tell", "batch"])
def test_in_postgresql(call, cluster):
    url = cluster.new_database()
    prepared(germane.open(url, PLAIN, "hoarder")).close()
    tables = ["germane_journal", "germane_cases", "germane_snapshot"]
    keep = [f"CREATE TABLE first_{t} AS TABLE {t}" for t in tables]
    restore = [f"DELETE FROM {t}; INSERT INTO {t} TABLE first_{t}" for t in tables]

    with database_at(url).briefly() as admin, germane.open(url) as ours, germane.open(url) as other:
        admin.run(";".join(keep))

        @contextlib.contextmanager
        def fresh():
            admin.run(";".join(restore))  # which both agents must notice, as after a failover
            state(ours)
            yield ours, lambda: other

        check_every_line(call, fresh, every=3)


def test_a_batch_that_is_left_without_its_exit_blocks_nobody(path):
    ours, other = germane.open(path, PLAIN, "hoarder"), germane.open(path)

    def at_exit(frame, event, _):
        if frame.f_code.co_name == "_exit":
            raise KeyboardInterrupt

    def block():
        with ours.batch():
            ours.ask("lost")
            sys.settrace(at_exit)

    with pytest.raises(KeyboardInterrupt) as kept:
        block()
    other.ask("other")
    ours.ask("later")

    assert other.log()["id"].to_list() == ["other", "later"], kept


def test_real_signals_reach_into_the_driver(store):
    ours, twin = germane.open(store, PLAIN, "hoarder"), germane.Agent(PLAIN, "hoarder")
    armed, interrupts = False, 0

    def alarm(*_):
        if armed:
            raise KeyboardInterrupt

    def case(agent, number):
        with agent.batch() if number % 2 else contextlib.nullcontext():
            agent.tell(agent.decide(VALUES.get, number).id, number % 3 / 2)

    before = signal.signal(signal.SIGALRM, alarm)
    try:
        for number in range(300):
            try:
                armed = True
                signal.setitimer(signal.ITIMER_REAL, 1e-5 * (1 + number * 37 % 200))
                case(ours, number)
                armed = False
            except KeyboardInterrupt:
                armed = False
                interrupts += 1
                case(ours, number)
            case(twin, number)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)

    assert interrupts > 20
    assert state(germane.open(store)) == state(twin)
