"""A short run of benchmarks/crashes.py, and proof that its audit can fail."""

import copy
import os
import subprocess
import sys

import crashes
import pytest
from promises import PROBLEM, Promises, audit, value

import germane
from germane.records import Record


@pytest.mark.skipif(sys.platform != "linux", reason="the crash trials need Linux")
@pytest.mark.parametrize("trial", ["kills", "replicas", "full-disk"])
def test_nothing_acknowledged_is_lost(trial, request):
    if trial == "replicas":
        request.getfixturevalue("cluster")  # skips without PostgreSQL
    command = [sys.executable, crashes.__file__, trial, "--kills", "8"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr


def test_the_audit_notices_broken_promises(path):
    with germane.open(path, PROBLEM) as ours:
        step = ours.decide(lambda source: value("a", source), id="a")
        ours.tell("a", 1.0)
        with ours.batch():  # a snapshot that has learned the reward twice
            ours.storage.engine.learn(copy.copy(ours.storage.get("a")), 1.0)
            ours.storage._clock += 1
            ours.storage.purge()
        ours.storage.write(lambda storage: storage.put(Record("c", 0, known=(value("c", "s0"),))))
    names = ("id", "sources", "bought", "action", "probability")
    told = {name: getattr(step, name) for name in names}
    promises = Promises(
        steps=[told, told | {"action": "other"}],
        rewards=[{"id": "b", "reward": 1.0}],
        corrections=[{"id": "a", "reward": 0.5}],
        erasures=[{"id": "c"}],
    )

    faults = audit(path, promises)

    assert faults.pop("model differs") > 0
    assert faults == {
        "lost": 4,
        "applied twice": 1,
        "two answers": 1,
        "not erased": 1,
        "refused": 0,
    }
