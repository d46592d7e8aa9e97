"""After a failure, memory and disk agree and a retry goes through."""

import contextlib
import resource

import pytest
from playing import agent, cases, knowledge, play, problem

import germane
from germane.errors import InputError, StoreError
from germane.records import Record

CASE = cases(1)[0][0]


@contextlib.contextmanager
def files_no_larger_than(size):
    """The kernel then refuses writes, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_gives_an_error_and_no_damage(path):
    ours, twin = germane.open(path, problem()), agent(None)
    assert play(ours, cases(20)) == play(twin, cases(20))

    with files_no_larger_than(path.with_name("agent.db-wal").stat().st_size + 100):
        for _ in range(2):
            with pytest.raises(StoreError, match=r"agent\.db"):
                ours.decide(CASE)
        assert ours.log().height == 20

    assert play(ours, cases(20, seed=1)) == play(twin, cases(20, seed=1))
    assert knowledge(germane.open(path)) == knowledge(twin)


@pytest.mark.usefixtures("hasty")
@pytest.mark.parametrize("went_through", [False, True])
def test_whichever_statement_fails_a_retry_counts_once(path, went_through):
    ours, twin = germane.open(path, problem()), agent(None)
    database, countdown = ours.storage._database, [0]
    run = database.run

    def unreliable(sql, parameters=()):
        countdown[0] -= 1
        result = run(sql, parameters) if countdown[0] or went_through else None
        if countdown[0] == 0:
            raise StoreError("the line went dead")
        return result

    database.run = unreliable
    failures = 0
    for number, (values, _) in enumerate(cases(50)):
        for call in (lambda a: a.decide(values.get, number), lambda a: a.tell(number, 1)):  # noqa: B023
            countdown[0] = 1 + number % 13
            try:
                call(ours)
            except StoreError:
                failures += 1
            countdown[0] = 0
            assert call(ours) == call(twin)

    assert failures > 40
    assert knowledge(ours) == knowledge(germane.open(path)) == knowledge(twin)


def test_an_interrupted_call_undoes_its_batch_even_if_caught(path):
    ours = germane.open(path, problem())

    class Interrupting(dict):
        def __getitem__(self, name):
            raise KeyboardInterrupt

    def batch():
        with ours.batch():
            play(ours, cases(5))
            with contextlib.suppress(KeyboardInterrupt):
                ours.decide(Interrupting())

    with pytest.raises(StoreError, match="none of the batch"):
        batch()

    assert ours.log().height == 0
    assert knowledge(ours) == knowledge(agent(None))


@pytest.mark.parametrize("mistake", [lambda a: a.tell("nobody", 1), lambda a: 1 / 0])
def test_the_callers_own_mistake_keeps_the_calls_before_it(path, mistake):
    ours = germane.open(path, problem())

    def batch():
        with ours.batch():
            ours.decide(CASE)
            mistake(ours)

    with pytest.raises((InputError, ZeroDivisionError)):
        batch()

    assert germane.open(path).log().height == 1


def test_a_fact_without_its_case_is_never_committed(path):
    ours = germane.open(path, problem())

    with pytest.raises(StoreError, match="disagree"), ours.batch():
        ours.storage.engine.note(Record("unlisted", 0, action="low"))

    assert knowledge(germane.open(path)) == knowledge(agent(None))
    assert play(ours, cases(5)) == play(agent(None), cases(5))


def test_an_agent_outlives_a_crash_of_postgresql(cluster):
    ours, twin = germane.open(cluster.new_database(), problem()), agent(None)
    for seed in range(3):
        assert play(ours, cases(10, seed)) == play(twin, cases(10, seed))
        cluster.crash()
        try:
            if seed:
                with pytest.raises(StoreError, match="PostgreSQL"):
                    ours.decide(CASE)
        finally:
            cluster.start()

    assert ours.log().equals(twin.log())


def test_closing_within_a_batch_records_none_of_it(store):
    ours = germane.open(store, problem())

    def batch():
        with ours.batch():
            ours.decide(CASE)
            ours.close()

    for call in (batch, ours.log):
        with pytest.raises(StoreError, match="closed"):
            call()

    assert germane.open(store).log().is_empty()
