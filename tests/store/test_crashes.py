"""A short run of benchmarks/crashes.py, and proof that its audit can fail."""

import copy
import os
import subprocess
import sys

import crashes
import pytest

import germane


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
    with germane.open(path, crashes.PROBLEM) as ours:
        step = ours.decide(lambda source: crashes.value("a", source), id="a")
        ours.tell("a", 1.0)
        with ours.batch():  # a snapshot that has learned the reward twice
            ours.storage.engine.learn(copy.copy(ours.storage.get("a")), 1.0)
            ours.storage._take_snapshot()
    told = {
        name: getattr(step, name) for name in ("id", "sources", "bought", "action", "probability")
    }
    promises = crashes.Promises([told, told | {"action": "other"}], [{"id": "b", "reward": 1.0}])

    faults = crashes.audit(path, promises)

    assert (faults["lost"], faults["applied twice"], faults["two answers"]) == (2, 1, 1)
    assert faults["model differs"] > 0
