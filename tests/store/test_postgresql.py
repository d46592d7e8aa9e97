"""PostgreSQL as people run it: behind a pooler, beside a standby, and named in several ways."""

import os
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cluster import pooler_program, running_cluster, running_pooler
from keeping import state
from playing import agent, cases, play, problem

import germane
from germane.errors import FileError, InputError, StoreError
from germane.store import backup, compact

pytestmark = pytest.mark.usefixtures("hasty")

CASE = cases(1)[0][0]


@pytest.fixture
def needs_pooler():
    if pooler_program() is None and not os.environ.get("CI"):
        pytest.skip("PgBouncer is not installed")


def ids(agent):
    return agent.log()["id"].to_list()


@pytest.mark.usefixtures("needs_pooler")
def test_replicas_share_a_pooler(cluster, path):
    with running_pooler(cluster) as pooler:
        url = pooler.url(cluster.new_database())

        def work(seed):
            with germane.open(url, problem()) as ours:
                steps = play(ours, cases(40, seed))
                ours.correct(steps[0].id, 0.5)
                ours.forget(steps[1].id)
                return ours.log().height

        with ThreadPoolExecutor(3) as pool:
            assert max(pool.map(work, range(3))) == 120
        compact(url)
        backup(url, path)

        assert state(germane.open(url)) == state(germane.open(path))


@pytest.mark.usefixtures("needs_pooler")
def test_nothing_is_left_on_a_connection_for_the_poolers_other_clients(cluster):
    settings = "SELECT name, setting FROM pg_settings"
    with running_pooler(cluster, size=1) as pooler:
        direct = cluster.new_database()
        with psycopg.connect(direct, autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE {admin.info.dbname} SET synchronous_commit = off")
        with psycopg.connect(url := pooler.url(direct), autocommit=True) as other:
            before = other.execute(settings).fetchall()
            play(ours := germane.open(url, problem()), cases(20))
            with ours.batch():
                assert ours.storage._database.run("SHOW synchronous_commit") == [("on",)]

            assert other.execute(settings).fetchall() == before
            assert other.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


@pytest.mark.usefixtures("needs_pooler")
@pytest.mark.parametrize("others_write_first", [False, True])
def test_after_a_failover_that_loses_a_commit_the_store_goes_on_whole(
    cluster, path, caplog, others_write_first
):
    with running_pooler(cluster) as pooler:
        url = pooler.url(cluster.new_database())
        ours, other, twin = germane.open(url, problem()), germane.open(url), agent(None)
        for each in (ours, twin):
            each.decide(CASE, "kept")
        with running_cluster(primary=cluster) as standby:
            ours.decide(CASE, "lost")
            connection = ours.storage._database._connection
            standby.promote()
            pooler.switch_to(standby)
            if others_write_first:  # so that the position is there again, with another entry
                other.decide(CASE, "other")
                twin.decide(CASE, "other")

            assert ours.decide(CASE, "next") == twin.decide(CASE, "next")

            assert ours.storage._database._connection is connection
            assert "has lost entry" in caplog.text
            backup(url, path)
            for each in (ours, other, germane.open(url), germane.open(path)):
                assert state(each) == state(twin)


def test_a_url_with_two_hosts_finds_whichever_takes_writes(path):
    with running_cluster() as primary:
        name = primary.new_database().rpartition("/")[2]
        germane.open(primary.url(name), problem()).decide(CASE, "first")
        with running_cluster(primary=primary) as standby:
            hosts = f"127.0.0.1:{standby.port},127.0.0.1:{primary.port}"
            ours = germane.open(f"postgresql://germane:{primary.password}@{hosts}/{name}")
            ours.decide(CASE, "on the primary")
            assert ids(germane.open(primary.url(name))) == ["first", "on the primary"]

            primary.crash()
            try:
                with pytest.raises(StoreError, match="read-only"):
                    ours.decide(CASE, "refused")
                assert ids(ours) == ["first"]
                backup(standby.url(name), path)
            finally:
                primary.start()
            ours.decide(CASE, "back")

            assert ids(ours) == ["first", "on the primary", "back"]
            assert ids(germane.open(path)) == ["first"]


@pytest.mark.parametrize(
    "form",
    [
        "host=127.0.0.1 port={port} user=germane password={password} dbname={name}",
        " dbname={name} password='{password}' user = germane port={port} hostaddr=127.0.0.1",
        "postgresql+psycopg://germane:{password}@127.0.0.1:{port}/{name}",
        "postgresql+psycopg2://germane:{password}@127.0.0.1:{port}/{name}?sslmode=disable",
        "postgres://germane:{password}@127.0.0.1:{port}/{name}",
    ],
)
def test_keywords_and_sqlalchemys_urls_name_the_same_store(cluster, form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = cluster.new_database()
    address = form.format(port=cluster.port, password=cluster.password, name=url.rpartition("/")[2])

    germane.open(address, problem()).ask("here")

    assert ids(germane.open(url)) == ids(germane.store.load_or_open(address)) == ["here"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://germane:hunter2@127.0.0.1:{port}/postgres",
        "postgresql://germane:x@hunter2@127.0.0.1:{port}/postgres",
        "postgresql://127.0.0.1:{port}/hunter2@127.0.0.1/postgres",
        "postgresql://127.0.0.1:hunter2/postgres",
        "postgresql://germane:hunter2%zz@127.0.0.1:{port}/postgres",
        "postgresql+asyncpg://germane:hunter2@127.0.0.1:{port}/postgres?unknown=1",
        "host=127.0.0.1 port={port} user=germane password=hunter2",
        "host=127.0.0.1 port={port} password=x hunter2",
        "host=127.0.0.1;port={port};password=hunter2",
        "Host=127.0.0.1;Port={port};Password=hunter2",
        "jdbc:postgresql://127.0.0.1:{port}/postgres?password=hunter2",
    ],
)
def test_no_message_shows_a_password_and_no_file_is_named_for_one(
    cluster, form, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    address, ours = form.format(port=cluster.port), agent("ucb1")
    calls = [
        lambda: germane.open(address, problem()),
        lambda: germane.load(address),
        lambda: germane.replay(address, "y"),
        lambda: germane.evaluate(address, "uniform"),
        lambda: ours.save(address),
        lambda: ours.learn_from(address),
        lambda: germane.store.export(ours, address),
        lambda: backup(address, "copy.db"),
        lambda: compact(address),
    ]

    for call in calls:
        with pytest.raises((InputError, StoreError)) as raised:
            call()
        assert "hunter2" not in str(raised.getrepr(style="no", chain=True))

    assert not list(tmp_path.iterdir())


def test_a_role_that_may_only_read_can_read(cluster):
    play(ours := germane.open(url := cluster.new_database(), problem()), cases(10))
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE ROLE analyst LOGIN PASSWORD 'reader' IN ROLE pg_read_all_data")
    reader = germane.open(f"{url}?user=analyst&password=reader")

    with pytest.raises(StoreError, match="permission denied"):
        reader.ask()

    assert state(reader) == state(ours)
    with pytest.raises(FileError, match="already holds"):
        backup(f"{url}?user=analyst&password=reader", url)
