"""Stores and saved agents from every release open and carry on. See releases/write.py.

The draft was written by a Scout whose arrays were wholly different, so it is always relearned.
If this fails after a change to a learner's arrays, raise that learner's `version`.
"""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import germane
from germane.learners import Scout

RELEASES = Path(__file__).with_name("releases")
FILES = [
    log.with_suffix(kind) for log in RELEASES.glob("*.parquet") for kind in (".db", ".germane")
]
VALUES = {"bureau": 0.9, "device": {"age": 1, "kind": "phone"}, "grade": "A"}


@pytest.mark.parametrize("relearn", [False, True], ids=["as it is", "relearning"])
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_an_earlier_release_opens_whole_and_its_pending_cases_go_on(
    file, relearn, tmp_path, monkeypatch
):
    monkeypatch.setattr(Scout, "version", Scout.version + relearn)
    written = pl.read_parquet(file.with_suffix(".parquet"))

    agent = (germane.open if file.suffix == ".db" else germane.load)(shutil.copy(file, tmp_path))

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
