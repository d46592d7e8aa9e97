"""How fast one server core is with full durability, and what a million cases cost.

    python benchmarks/load.py [--seconds 10] [--cases 1000000]

Linux only. The server is pinned to one core and this script to another. Rates are given per
second of the clock and per second of the server's CPU; the second survives a busy machine.
"""

import argparse
import asyncio
import contextlib
import gc
import itertools
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import msgspec
import numpy as np
import psutil
import uvloop
from serving import Server

import germane

SOURCES = [f"source{number}" for number in range(6)]
PROBLEM = germane.Problem(["a", "b", "c"], dict.fromkeys(SOURCES, 0.01), max_sources=2)
CONNECTIONS = 64
BATCH = 1_000
SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))

_draw = random.Random(0)
ROWS = [{name: _draw.random() for name in SOURCES} for _ in range(50_021)]
LABELS = ["c" if row["source1"] > 0.7 else "ab"[row["source0"] > 0.5] for row in ROWS]


class Line(asyncio.Protocol):
    """A kept-alive HTTP connection that costs far less than the server it measures."""

    def connection_made(self, transport: Any) -> None:
        self.transport, self._received = transport, bytearray()

    def post(self, path: str, content: Any) -> asyncio.Future[Any]:
        body = msgspec.json.encode(content)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        self.transport.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        self._reply = asyncio.get_running_loop().create_future()
        return self._reply

    def data_received(self, data: bytes) -> None:
        self._received += data
        head = re.match(rb"(?s)HTTP/1.1 (\d+).*?content-length: (\d+).*?\r\n\r\n", self._received)
        if head and len(self._received) == head.end() + int(head[2]):
            reply, self._received = self._received[head.end() :], bytearray()
            if head[1] == b"200" and b'"error":' not in reply:
                self._reply.set_result(msgspec.json.decode(reply))
            else:
                self._reply.set_exception(RuntimeError(reply[:500].decode()))


class Traffic:
    """Whole cases: ask, answer until there is an action, tell."""

    def __init__(self, server: Server, name: Callable[[int], str]) -> None:
        self.server, self._name, self._numbers = server, name, itertools.count()
        self.cases = self.requests = 0
        self.latencies: list[float] = []

    def measure(self, client: Callable[[Line], Any], clients: int) -> tuple[float, float]:
        """Run clients until they finish. Returns seconds of the clock and of the server's CPU."""

        async def run() -> None:
            loop, address = asyncio.get_running_loop(), ("127.0.0.1", self.server.port)
            lines = [(await loop.create_connection(Line, *address))[1] for _ in range(clients)]
            await asyncio.gather(*map(client, lines))
            for line in lines:
                line.transport.close()

        self.cases = self.requests = 0
        process = psutil.Process(self.server.process.pid)
        clock, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
        uvloop.run(run())
        return time.perf_counter() - clock, sum(process.cpu_times()[:2]) - cpu

    def singly(self, seconds: float, rate: float | None = None) -> tuple[float, float]:
        """Flat out or, with `rate`, on a timetable: a request sent late counts as slow."""
        start, slots = time.perf_counter() + 0.2, itertools.count()

        async def post(line: Line, path: str, content: Any) -> Any:
            self.requests += 1
            if rate is None:
                return await line.post(path, content)
            due = start + next(slots) / rate
            await asyncio.sleep(max(due - time.perf_counter(), 0))
            reply = await line.post(path, content)
            self.latencies.append(time.perf_counter() - due)
            return reply

        async def client(line: Line) -> None:
            while time.perf_counter() < start + seconds:
                id, row, label = self._next_case()
                step = await post(line, "/ask", {"id": id})
                while step["action"] is None:
                    values = {name: row[name] for name in step["sources"]}
                    step = await post(line, "/answer", {"id": id, "values": values})
                await post(line, "/tell", {"id": id, "reward": float(step["action"] == label)})

        return self.measure(client, CONNECTIONS)

    def delays(self, seconds: float, rate: float) -> str:
        self.latencies.clear()
        self.singly(seconds, rate)
        figures = 1000 * np.percentile(self.latencies, [50, 99, 100])
        return "median {:.1f} ms, p99 {:.1f} ms, worst {:.0f} ms".format(*figures)

    def in_batches(self, cases: int) -> tuple[float, float]:
        async def client(line: Line) -> None:
            while self.cases < cases:
                batch = {id: rest for id, *rest in (self._next_case() for _ in range(BATCH))}
                steps, rewards = await line.post("/batch/ask", [{"id": id} for id in batch]), []
                while steps:
                    self.requests += len(steps)
                    answers = []
                    for step in steps:
                        row, label = batch[id := step["id"]]
                        if step["action"] is None:
                            answers.append(
                                {"id": id, "values": {s: row[s] for s in step["sources"]}}
                            )
                        else:
                            rewards.append({"id": id, "reward": float(step["action"] == label)})
                    steps = await line.post("/batch/answer", answers) if answers else []
                self.requests += len(await line.post("/batch/tell", rewards)) if rewards else 0

        return self.measure(client, 3)

    def _next_case(self) -> tuple[str, dict[str, float], str]:
        number, self.cases = next(self._numbers), self.cases + 1
        return self._name(number), ROWS[number % len(ROWS)], LABELS[number % len(ROWS)]


def serve_nothing(port: int, plain: bool) -> None:
    """The same framework, server and settings, with a handler that does nothing."""
    from litestar import Litestar, asgi, post

    from germane.service.exchange import send_json
    from germane.service.server import make_server

    @post(["/ask", "/tell"], status_code=200)
    async def usual() -> dict[str, str]:
        return {"action": "a"}

    @asgi(["/ask", "/tell"], copy_scope=False)
    async def in_plain_asgi(scope: Any, receive: Any, send: Any) -> None:
        await send_json(send, {"action": "a"})

    app = Litestar([in_plain_asgi if plain else usual], logging_config=None, openapi_config=None)
    make_server(app).run([socket.create_server(("127.0.0.1", port))])


@contextlib.contextmanager
def pinned(server: Server) -> Iterator[Server]:
    os.sched_setaffinity(0, {SERVER_CORE})  # which the server inherits
    with server:
        os.sched_setaffinity(0, {CLIENT_CORE})
        yield server


def rates(count: int, clock: float, cpu: float) -> str:
    return f"{count / clock:,.0f} a second ({count / cpu:,.0f} per CPU-second)"


def single_requests(store: str, name: Callable[[int], str], seconds: float) -> None:
    servers = {
        "germane": Server(store),
        "empty handler": Server(program=(__file__,)),
        "empty handler in plain ASGI": Server("--plain", program=(__file__,)),
    }
    with contextlib.ExitStack() as stack:
        traffic = {k: Traffic(stack.enter_context(pinned(s)), name) for k, s in servers.items()}
        totals = {label: np.zeros(3) for label in servers}
        for _, label in itertools.product(range(5), servers):  # in turns, to share any disturbance
            spent = traffic[label].singly(seconds / 5)
            totals[label] += (traffic[label].requests, *spent)
        ours = totals["germane"][0] / totals["germane"][1:]
        for label, total in totals.items():
            shares = "{:.2f} ({:.2f})".format(*ours * total[1:] / total[0])
            print(f"{label}: requests {rates(*total)}; germane does {shares} of that")
        print(f"at half its load: {traffic['germane'].delays(2 * seconds, rate=ours[0] / 2)}")


def filling(store: str, name: Callable[[int], str], cases: int) -> None:
    with pinned(Server(store)) as server:
        traffic, process = Traffic(server, name), psutil.Process(server.process.pid)
        for part in range(1, 6):
            spent = traffic.in_batches(cases // 5)
            print(
                f"batches, to {part * cases // 5:,}: cases {rates(traffic.cases, *spent)}, "
                f"{traffic.requests / traffic.cases:.1f} calls each, "
                f"server memory {process.memory_info().rss / 1e6:.0f} MB"
            )
        with ThreadPoolExecutor() as pool:
            report = pool.submit(httpx.get, server.url, timeout=600, trust_env=False)
            print(f"500 requests a second beside a report: {traffic.delays(10, rate=500)}")
            print(f"the report: {report.result().raise_for_status().elapsed.total_seconds():.0f} s")
        server.kill()
    reopen = """if True:
        import sys, time, germane, germane.store
        start = time.perf_counter()
        germane.open(sys.argv[1]).ask("after")
        print(f"{time.perf_counter() - start:.2f}", end="")"""
    start = time.perf_counter()
    inner = subprocess.check_output([sys.executable, "-c", reopen, store], text=True)
    whole = time.perf_counter() - start
    print(
        f"reopening after kill -9: {inner} s; {whole:.2f} s with Python's start, imports and exit"
    )


def revising(store: Path) -> None:
    with germane.open(store) as agent:
        ids = [agent.decide(row).id for row in ROWS[:103]]
        for id in ids:
            agent.tell(id, 1.0)
        calls = {
            "a correction": lambda: agent.correct(ids[0], 0.0),
            "the first erasure": lambda: agent.forget(ids[1]),
            "another": lambda: agent.forget(ids[2]),
            "100 in a batch": lambda: forget_together(agent, ids[3:]),
        }
        for label, call in calls.items():
            start = time.perf_counter()
            call()
            print(f"{label}: {time.perf_counter() - start:.3f} s")
    print(f"the store, compacted: {store.stat().st_size / 1e6:,.0f} MB")


def forget_together(agent: germane.Agent, ids: list[str]) -> None:
    with agent.batch(ids):
        for id in ids:
            agent.forget(id)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="0 skips single requests")
    parser.add_argument("--cases", type=int, default=1_000_000, help="0 skips batches")
    parser.add_argument("--uuids", action="store_true", help="random ids, which index more slowly")
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--plain", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.port:
        return serve_nothing(options.port, options.plain)
    name = (lambda _: str(uuid.uuid4())) if options.uuids else "case-{:07}".format
    gc.disable()  # this script's own pauses must not count as the server's
    with tempfile.TemporaryDirectory() as folder:
        for run, size in ((single_requests, options.seconds), (filling, options.cases)):
            if size:
                germane.open(store := Path(folder, run.__name__), PROBLEM).close()
                run(str(store), name, size)
                print(f"the store: {store.stat().st_size / 1e6:,.0f} MB")
        if options.cases:
            revising(store)
    return None


if __name__ == "__main__":
    main()
