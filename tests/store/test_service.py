"""`germane serve`, as a real process called over loopback."""

import json
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playing import agent, cases, knowledge, play, problem
from prometheus_client.parser import text_string_to_metric_families
from serving import Server

import germane
from germane.errors import InputError
from germane.service.config import Config
from germane.service.messages import LARGEST_BATCH, LARGEST_BODY
from germane.service.server import serve

TOML = """
actions = ["approve", "decline"]
known = ["amount"]
[sources]
bureau = 0
device = { columns = ["age", "kind"] }
"""
VALUES = {"bureau": 7, "device": {"age": 2.5, "kind": "tablet"}}
TOKEN = "a-token-for-these-tests"
JSON = {"content-type": "application/json"}


def client(server, **options):
    return httpx.Client(base_url=server.url, timeout=120, trust_env=False, **options)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "problem.toml").write_text(TOML)
    with Server(folder / "agent.db", "--problem", folder / "problem.toml") as running:
        yield running


@pytest.fixture(scope="module")
def http(server):
    with client(server) as connected:
        connected.post("/batch/ask", json=[{"id": "open"}, {"id": "done"}])
        connected.post("/answer", json={"id": "done", "values": VALUES})
        connected.post("/tell", json={"id": "done", "reward": 1})
        yield connected


def test_replicas_take_any_step_and_give_the_run_of_one_agent(store):
    germane.open(store, problem()).close()
    twin = agent(None)
    with Server(store) as one, Server(store) as other, client(one) as a, client(other) as b:
        assert "No case has been decided" in a.get("/").text
        for id, (values, label) in enumerate(cases(60)):
            values["noise"] = None
            step, expected = a.post("/ask", json={"id": id}).json(), twin.decide(values, id)
            while step["action"] is None:
                a, b = b, a
                answer = {"id": id, "values": {name: values[name] for name in step["sources"]}}
                step = a.post("/answer", json=answer).json()
            assert step == {name: getattr(expected, name) for name in step} | {"sources": []}
            twin.tell(id, reward := float(step["action"] == label))
            b.post("/tell", json={"id": id, "reward": reward}).raise_for_status()

        assert a.get("/worth").json()["sources"] == twin.worth().to_dicts()
        assert "signal" in a.get("/").text
        germane.open(store).set_price("signal", 0.5)
        assert b.get("/problem").json()["sources"][0]["price"] == 0.5

    twin.set_price("signal", 0.5)
    assert knowledge(germane.open(store)) == knowledge(twin)


def test_outcomes_and_several_rewards_are_told_and_each_step_says_what_is_expected(path):
    terms = {"payoffs": {1: {True: -0.5, False: 0.25}, 2: 0}, "stake": "amount"}
    lending = germane.Problem([1, 2], known=["amount"], reward_range=(-500, 250), **terms)
    germane.open(path, lending, "ucb1").close()
    told = [{"id": "a", "outcome": True}, {"id": "b", "rewards": {"1": 100, "2": 0}}]
    with Server(path) as server, client(server) as http:
        for id in "ab":
            http.post("/ask", json={"id": id, "known": {"amount": 400}, "allowed": [1]})
        assert http.post("/batch/tell", json=told).json() == told
        step = http.post("/ask", json={"id": "c", "known": {"amount": 8}}).json()
        refusals = [
            http.post("/ask", json={"id": "d"}).json(),
            *(
                http.post("/tell", json={"id": "a", **call}).json()
                for call in ({}, {"outcome": "late"}, {"outcome": 0}, {"rewards": {"3": 1}})
            ),
        ]
        assert germane.Problem.from_dict(http.get("/problem").json()) == lending
        assert (
            "expected"
            in http.get("/openapi.json").json()["components"]["schemas"]["Step"]["required"]
        )

    assert step["expected"] == {"1": pytest.approx(-50), "2": 0}
    assert [(refusal["status"], refusal["field"]) for refusal in refusals] == [
        (400, "known"),
        (400, "reward"),
        (400, "outcome"),
        (409, "outcome"),
        (400, "rewards"),
    ]
    assert germane.open(path).log()["reward"].to_list()[:2] == [-200, 100]


def test_each_call_of_a_batch_gets_its_own_reply(http):
    asked = http.post("/batch/ask", json=[{"id": 1}, {"id": 2, "allowed": ["aprove"]}, {"id": 1}])
    answers = [{"id": id, "values": VALUES} for id in (2, 1)]
    answered = http.post("/batch/answer", json=answers).json()
    told = http.post("/batch/tell", json=[{"id": 1, "reward": r} for r in (1, 0, 1)]).json()

    first, refused, again = asked.json()
    assert first == again
    assert (refused["status"], refused["field"]) == (400, "allowed")
    assert (answered[0]["status"], answered[1]["bought"]) == (404, VALUES)
    assert [reply.get("status") for reply in told] == [None, 409, None]


@pytest.mark.parametrize(
    ("path", "body", "status", "field", "says"),
    [
        ("/ask", {}, 400, "id", "missing"),
        ("/ask", {"id": "x" * 1001}, 400, "id", "1000"),
        ("/ask", {"id": "x", "alowed": []}, 400, "alowed", "unknown"),
        ("/ask", {"id": "x", "allowed": []}, 400, "allowed", ">= 1"),
        ("/ask", {"id": "x", "known": {"amuont": 1}}, 400, "known", "did you mean 'amount'"),
        ("/ask", {"id": "x", "taken": "none"}, 400, "taken", "unknown action"),
        ("/answer", {"id": "open", "values": {"bureau": [1]}}, 400, "values", "'bureau'"),
        ("/answer", {"id": "open", "values": {"bureau": 10**400}}, 400, "values", "finite"),
        ("/answer", {"id": "done", "values": {"bureau": 8}}, 409, "values", "already 7"),
        ("/tell", {"id": "done", "reward": "1"}, 400, "reward", "float"),
        ("/tell", {"id": "done", "reward": 2}, 400, "reward", "outside"),
        ("/tell", {"id": "done", "reward": 0}, 409, "reward", "already"),
        ("/tell", {"id": "open", "reward": 0}, 409, "id", "no action"),
        ("/tell", {"id": "x", "reward": 0}, 404, "id", "no case"),
        ("/tell", b'{"id": "done", "reward": NaN}', 400, "body", "malformed"),
        ("/ask", b'{"id": "\xff"}', 400, "body", "UTF-8"),
        ("/ask", b'{"id": "x", "known": {"amount":' + b"[" * 100_000, 400, "body", "nested"),
        ("/ask", b" " * (LARGEST_BODY + 1), 413, "body", "limit"),
        ("/batch/ask", [{"id": "x"}, {"id": None}], 400, "[1].id", "null"),
        ("/batch/ask", [{"id": "x"}] * (LARGEST_BATCH + 1), 400, "body", "10000"),
        ("/asks", {}, 404, None, "Not Found"),
        ("/health", {}, 405, None, "Not Allowed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_4xx_json_that_names_the_field(http, path, body, status, field, says):
    content = body if isinstance(body, bytes) else json.dumps(body)

    response = http.post(path, content=content, headers=JSON)

    assert (response.status_code, response.json()["field"]) == (status, field)
    assert says.lower() in response.json()["error"].lower()
    assert http.post("/answer", json={"id": "x"}).status_code == 404


def test_a_body_of_unstated_length_is_limited_too(http):
    chunks = (b" " * 1_000_000 for _ in range(LARGEST_BODY // 1_000_000 + 1))

    assert http.post("/ask", content=chunks, headers=JSON).status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1234"}, 200),
        ({"host": "[::1]"}, 200),
        ({"sec-fetch-site": "none"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403),
    ],
    ids=str,
)
def test_a_web_page_can_neither_drive_nor_read_it(http, headers, status):
    responses = [
        http.post("/ask", json={"id": "open"}, headers=headers),
        http.get("/problem", headers=headers),
    ]

    assert [response.status_code for response in responses] == [status] * 2
    assert not any("access-control-allow-origin" in response.headers for response in responses)


def test_what_a_form_can_post_is_refused(http):
    for headers in ({}, {"content-type": "text/plain"}):
        assert http.post("/ask", content='{"id": "x"}', headers=headers).status_code == 415


@pytest.mark.parametrize("token", [None, "", "short"])
def test_beyond_loopback_it_does_not_start_without_a_token(path, token, monkeypatch):
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it went on to bind"))

    with pytest.raises(InputError, match="GERMANE_TOKEN"):
        serve(path, Config(problem()), "0.0.0.0", 0, token, print)

    assert not path.exists()


def test_a_token_guards_all_but_health(path):
    germane.open(path, problem()).close()
    with (
        Server(path, token=TOKEN) as server,
        client(server, headers={"host": "any.example"}) as http,
    ):
        for wrong in ("", "Bearer", f"Bearer {TOKEN}x", TOKEN, "Basic ?", "Basic a"):
            headers = {"authorization": wrong}
            assert http.post("/ask", json={"id": 1}, headers=headers).status_code == 401
            for page in ("/", "/worth", "/problem", "/metrics", "/openapi.json", "/health/../"):
                assert http.get(page, headers=headers).status_code == 401

        assert http.get("/health").json() == {"status": "ok"}
        assert http.get("/problem", auth=("anyone", TOKEN)).status_code == 200
        assert http.post(
            "/ask", json={"id": 1}, headers={"authorization": f"Bearer {TOKEN}"}
        ).is_success


def test_metrics_count_requests_under_fixed_labels(http):
    def counts():
        families = text_string_to_metric_families(http.get("/metrics").text)
        samples = [
            s for f in families for s in f.samples if s.name == "germane_request_seconds_count"
        ]
        return {(s.labels["path"], s.labels["status"]): s.value for s in samples}

    before = counts()
    http.post("/ask", json={"id": "open"})
    http.get("/something-a-caller-wrote")

    grown = {key: n - before.get(key, 0) for key, n in counts().items() if n != before.get(key)}
    assert grown == {("/ask", "200"): 1, ("other", "404"): 1, ("/metrics", "200"): 1}


def test_deadlines_pass_while_idle_and_a_broken_store_is_503_with_no_value_logged(path):
    germane.open(path, germane.Problem(["a"], ["x"], wait=0.05, silence=0)).close()
    with Server(path) as server, client(server) as http:
        http.post("/ask", json={"id": "secret-id"})
        http.post("/answer", json={"id": "secret-id", "values": {"x": ["secret"]}})
        http.post("/answer", json={"id": "secret-id", "values": {"x": "secret"}})
        database, give_up = sqlite3.connect(path, isolation_level=None), time.monotonic() + 30
        while database.execute("SELECT count(*) FROM germane_journal").fetchone() != (4,):
            assert time.monotonic() < give_up
            time.sleep(0.05)
        assert http.post("/tell", json={"id": "secret-id", "reward": 1}).status_code == 410

        database.execute("ALTER TABLE germane_journal RENAME TO away")
        failed = [http.post("/ask", json={"id": "secret-too"}), http.get("/health")]
        database.execute("ALTER TABLE away RENAME TO germane_journal")

        assert [response.status_code for response in failed] == [503, 503]
        assert http.post("/ask", json={"id": "secret-too"}).status_code == 200

    assert "germane_journal" in server.log()
    assert "secret" not in server.log()


def test_sigterm_answers_the_requests_in_hand_and_exits_cleanly(path):
    play(ours := germane.open(path, problem()), cases(5))
    with Server(path) as server, client(server) as http, ThreadPoolExecutor() as pool:
        http.get("/health")
        with ours.batch():  # holds the lock, so the request is still waiting at the signal
            waiting = pool.submit(http.post, "/ask", json={"id": "last"})
            time.sleep(0.5)
            server.process.terminate()
            time.sleep(0.5)
            assert not waiting.done()

        assert waiting.result().status_code == 200
        assert server.process.wait(30) == 0

    assert ours.log()["id"][-1] == "last"
    assert "Traceback" not in server.log()


def test_schemathesis_finds_no_server_error_and_no_undescribed_reply(server, http, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--checks", f"{checks},response_schema_conformance"]
    command += ["--max-examples", "15", "--seed", "0", "--phases", "coverage,fuzzing"]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout
    assert "Tested: 11" in result.stdout
