import os

import pytest
from cluster import postgres_programs, running_cluster
from keeping import Hoarder

from germane.learners import LEARNERS


@pytest.fixture(scope="session")
def cluster():
    if postgres_programs() is None and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed, so stores are tested on SQLite alone")
    with running_cluster() as running:
        yield running


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, path):
    """An empty place for a store, in each database."""
    return path if request.param == "sqlite" else request.getfixturevalue("cluster").new_database()


@pytest.fixture
def hasty(monkeypatch):
    """File cases and take snapshots every few calls, so that short tests meet both."""
    monkeypatch.setattr("germane.store.storage.FILE_AFTER_CASES", 5)
    monkeypatch.setattr("germane.store.storage.FILE_AFTER_BATCHES", 1)
    monkeypatch.setattr("germane.store.storage.SNAPSHOT_AFTER", 5_000)
    monkeypatch.setattr("germane.store.storage.SNAPSHOTS_APART", 0)


@pytest.fixture
def hoarder(monkeypatch):
    """Lets files and stores hold the learner called "hoarder"."""
    monkeypatch.setitem(LEARNERS, Hoarder.name, Hoarder)
    return Hoarder()
