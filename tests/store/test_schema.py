"""A store keeps the schema, and every process that opens it reads a value alike."""

import shutil
from pathlib import Path

import httpx
import polars as pl
import pytest
from serving import Server

import germane
from germane import ColumnSchema, Problem
from germane.errors import ConflictError
from germane.service.config import read_config

PROBLEM = Problem([False, True], ["fee", "seen", "score"])
FIRST = {"fee": "2,5 €", "seen": "31/01/2024", "score": 712.0}
LATER = {"fee": "1.200", "seen": "01/02/2024", "score": "NA"}
MEANING = {"fee": 1200, "seen": 45323, "score": None}


@pytest.mark.parametrize("snapshots", [False, True])
def test_replicas_agree_on_what_was_settled(store, snapshots, request):
    if snapshots:
        request.getfixturevalue("hasty")
    with germane.open(store, PROBLEM) as one, germane.open(store) as other:
        assert one.ask("first").sources == tuple(FIRST)
        one.answer("first", {"fee": FIRST["fee"]})
        other.answer("first", FIRST)
        for _ in range(30):
            assert one.decide(LATER).bought == MEANING
        one.forget("first")

        assert other.decide(LATER).bought == MEANING
        assert type(other.ask("first").action) is bool
    with germane.open(store, PROBLEM) as again:
        assert again.decide(LATER).bought == MEANING


def test_a_logs_schema_reaches_every_replica(store):
    log = pl.DataFrame([FIRST | {"action": True, "reward": 1}])
    with germane.open(store, PROBLEM) as one, germane.open(store, PROBLEM) as other:
        one.learn_from(log)

        assert other.problem.schema["seen"] == ColumnSchema("date", dates="day-first")
        assert other.decide(LATER).bought == MEANING


def test_a_problem_file_declares_a_schema_which_the_store_must_have(path, tmp_path):
    (tmp_path / "problem.toml").write_text(
        'actions = [false, true]\nsources = ["fee", "seen", "score"]\n[schema]\nscore = "number"\n'
        'fee = { kind = "number", decimal = "," }\nseen = { kind = "date", dates = "day-first" }\n'
    )
    declared = read_config(tmp_path / "problem.toml").problem
    with germane.open(path, PROBLEM) as agent:
        with pytest.raises(ConflictError, match="for 'score' the schema None"):
            germane.open(path, declared)
        agent.set_schema(declared.schema)

    with germane.open(path, declared) as agent:
        assert agent.decide(LATER).bought == MEANING


@pytest.mark.parametrize("suffix", [".db", ".germane"])
def test_digits_that_an_earlier_release_learned_as_text_stay_categories(suffix, tmp_path):
    """Release 0.1.0 wrote both, after 40 cases whose `branch` was "A", "11" or "12"."""
    file = Path(__file__).with_name("releases") / f"0.1.0-codes{suffix}"

    agent = (germane.open if suffix == ".db" else germane.load)(shutil.copy(file, tmp_path))

    for branch in ("11", 11):
        step = agent.decide({"branch": branch, "score": "712"})
        assert step.bought == {"branch": "11", "score": 712}


def test_the_service_reads_a_request_as_the_file_was_read(path, tmp_path):
    rows = "".join(f"{n}%,{10111 + n % 4},{n > 50}\n" for n in range(100))
    (tmp_path / "cases.csv").write_text("usage,zip,late\n" + rows)
    germane.open(path, germane.replay(tmp_path / "cases.csv", "late").problem).close()

    with Server(path) as server, httpx.Client(base_url=server.url, trust_env=False) as http:
        http.timeout = httpx.Timeout(120)
        http.post("/ask", json={"id": "a", "allowed": [False]}).raise_for_status()
        refusal = http.post("/answer", json={"id": "a", "values": {"usage": "high"}})
        step = http.post("/answer", json={"id": "a", "values": {"usage": "45%", "zip": 10111}})
        schema = http.get("/problem").json()["schema"]

    assert (refusal.status_code, refusal.json()["field"]) == (400, "values")
    assert "'usage' must be a number in %, not 'high'" in refusal.json()["error"]
    assert step.json()["bought"] == {"usage": 0.45, "zip": "10111"}
    assert step.json()["action"] is False
    assert list(step.json()["expected"]) == ["false"]
    assert schema["usage"] == {"kind": "number", "decimal": ".", "unit": "%"}
