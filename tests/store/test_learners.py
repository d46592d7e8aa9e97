"""Files and stores with a user's own learner, or with an earlier version of one; and pickles."""

import copy
import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
from keeping import Hoarder, saved_bytes, state
from playing import EVERY_LEARNER, agent, cases, knowledge, play, problem, table

import germane
from germane.agent import saved
from germane.errors import FileError, UnsupportedError
from germane.learners import LEARNERS, UCB1
from germane.store import backup, compact

pytestmark = pytest.mark.usefixtures("hasty")


class Namesake(UCB1):
    """It would come back as UCB1."""


@dataclass(frozen=True)
class Unwritable(UCB1):
    name = "unwritable"
    odd: object = field(default_factory=set)


@pytest.mark.parametrize("learner", [Hoarder(), Namesake(), Unwritable(), Unwritable((1, 2))])
def test_a_learner_that_could_not_come_back_is_refused_before_any_file(learner, path, monkeypatch):
    monkeypatch.setitem(LEARNERS, Unwritable.name, Unwritable)

    with pytest.raises(UnsupportedError, match=type(learner).__name__):
        germane.open(path, problem(), learner)
    with pytest.raises(UnsupportedError, match=type(learner).__name__):
        agent(learner).save(path)

    assert not list(path.parent.iterdir())


def test_a_learner_that_is_listed_is_stored(store, tmp_path, monkeypatch):
    with monkeypatch.context() as listed:
        listed.setitem(LEARNERS, Hoarder.name, Hoarder)
        play(ours := germane.open(store, problem(), Hoarder()), cases(30))
        ours.save(tmp_path / "saved")
        assert state(germane.open(store)) == state(germane.load(tmp_path / "saved")) == state(ours)

    for reopen in (lambda: germane.open(store), lambda: germane.load(tmp_path / "saved")):
        with pytest.raises(FileError, match=r"'hoarder'\. Add it to germane\.learners\.LEARNERS"):
            reopen()
    assert backup(store, tmp_path / "copy.db") == ours.position


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
@pytest.mark.parametrize("learner", [*EVERY_LEARNER, Hoarder(), Unwritable()], ids=str)
def test_a_copy_carries_on_apart_from_its_original(learner, clone):
    play(ours := agent(learner), cases(20), delay=3)
    ours.ask("open")
    before = state(ours)

    twin = clone(ours)
    steps = play(twin, cases(20, seed=1))

    assert state(ours) == before
    assert play(ours, cases(20, seed=1)) == steps
    assert saved_bytes(twin) == saved_bytes(ours)


def test_a_pickle_holds_the_saved_file_and_a_store_has_none(path):
    assert saved.SIGNATURE in pickle.dumps(agent("ucb1"))

    for clone in (pickle.dumps, copy.copy, copy.deepcopy):
        with pytest.raises(UnsupportedError, match="open the store in each process"):
            clone(germane.open(path, problem()))


@pytest.fixture
def later_release(monkeypatch):
    """Raises UCB1's version, and gives it an upgrade that doubles its totals if `converts`."""

    def release(converts):
        def upgrade(self, problem, arrays, version):
            assert version == 1
            return {name: x * 2 if name == "totals" else x for name, x in arrays.items()}

        monkeypatch.setattr(UCB1, "version", 2)
        if converts:
            monkeypatch.setattr(UCB1, "upgrade", upgrade)

    return release


def test_a_whole_log_is_relearned_even_if_the_arrays_could_be_converted(path, later_release):
    play(ours := agent("ucb1"), cases(30))
    ours.save(path)
    later_release(converts=True)

    assert knowledge(germane.load(path)) == knowledge(ours)


@pytest.mark.parametrize("converts", [False, True])
def test_without_a_whole_log_the_arrays_are_converted_or_refused(path, later_release, converts):
    ours = germane.replay(table(50), "label", learner="ucb1", keep_log=False).agent
    ours.save(path)
    later_release(converts)

    if converts:
        upgraded, model = germane.load(path).storage.engine.model, ours.storage.engine.model
        assert (upgraded.clock, *upgraded.totals) == (model.clock, *(2 * model.totals))
    else:
        with pytest.raises(FileError, match=r"version 1 of ucb1.*its log lacks"):
            germane.load(path)


@pytest.mark.parametrize("converts", [False, True])
def test_an_erasure_does_not_bar_a_store_from_upgrades(store, later_release, converts):
    with germane.open(store, problem("ucb1"), "ucb1") as ours:
        ours.forget(play(ours, cases(30))[4].id)
        compact(store)
        totals, log = ours.snapshot().engine.model.totals, ours.log()
    later_release(converts)

    for _ in range(2):
        upgraded = germane.open(store)
        assert np.array_equal(upgraded.storage.engine.model.totals, totals * (1 + converts))
        assert upgraded.log().equals(log)
