"""Kill the service at random moments under retrying clients, then audit what it promised them.

    python benchmarks/crashes.py kills [--kills 200]
    python benchmarks/crashes.py replicas [--kills 200]     two on PostgreSQL, which crashes too
    python benchmarks/crashes.py full-disk [--folder DIR]   DIR on a small file system, to fill

Beside the service, a clerk works on the store from Python. It also corrects and forgets cases, is
interrupted by signals at random moments, and is killed too.

Exits with 1 if the audit finds a fault. Linux only.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import logging
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cluster import free_port, running_cluster
from promises import PROBLEM, Promises, audit, reward, value

import germane
import germane.store.storage
from germane.errors import StoreError
from germane.service.config import Config
from germane.service.server import serve

CLIENTS = 8  # in pairs that race each other through the same cases
PATIENCE = 120  # seconds for which a client retries one request
KILLS_PER_DATABASE_CRASH = 20
CORRECTED = 3  # one in so many of the clerk's cases
FORGOTTEN = 20
SMALL_DISK = 200_000_000  # bytes; a larger one is not ours to fill

forking = multiprocessing.get_context("fork")  # a restart then skips the imports


class Client:
    def __init__(self, number: int, ports: list[int], promises: Promises) -> None:
        self._pair, self._draw = number // 2, random.Random(number)
        self._ports, self._promises = ports, promises

    def run(self, stop: Any) -> None:
        """Whole cases, singly or 20 at a time. Rewards come a round late, and a few never."""
        unrewarded: list[dict[str, Any]] = []
        for round in itertools.count():
            if stop.is_set():
                return
            ids = [f"{self._pair}-{round}-{n}" for n in range(20 if self._pair % 2 else 1)]
            steps, decided = self._send("ask", [{"id": id} for id in ids]), []
            while steps:
                decided += [step for step in steps if step["action"]]
                waiting = [(step["id"], step["sources"]) for step in steps if step["sources"]]
                answers = [
                    {"id": id, "values": {s: value(id, s) for s in names}} for id, names in waiting
                ]
                steps = self._send("answer", answers)
            self._send("tell", unrewarded)
            told = decided if round % 10 else []
            unrewarded = [{"id": s["id"], "reward": reward(s["id"], s["action"])} for s in told]

    def _send(self, name: str, calls: list[Any]) -> list[Any]:
        if not calls:
            return []
        single = len(calls) == 1
        replies = (
            [self._post(f"/{name}", calls[0])] if single else self._post(f"/batch/{name}", calls)
        )
        self._promises.refusals += [reply for reply in replies if "error" in reply]
        replies = [reply for reply in replies if "error" not in reply]
        (self._promises.rewards if name == "tell" else self._promises.steps).extend(replies)
        return replies

    def _post(self, path: str, content: Any) -> Any:
        give_up = time.monotonic() + PATIENCE
        while time.monotonic() < give_up:
            line = http.client.HTTPConnection(
                "127.0.0.1", self._draw.choice(self._ports), timeout=60
            )
            try:
                with contextlib.closing(line):
                    line.request(
                        "POST", path, json.dumps(content), {"content-type": "application/json"}
                    )
                    if (response := line.getresponse()).status != 503:
                        return json.load(response)
                self._promises.retries["503"] += 1
            except ConnectionRefusedError:
                pass
            except (OSError, http.client.HTTPException):
                self._promises.retries["cut off"] += 1
            time.sleep(0.02)
        raise TimeoutError(f"no server answered for {PATIENCE} s")


def run_clients(ports: list[int], stop: Any, results: Any) -> None:
    promises = Promises()
    with ThreadPoolExecutor(CLIENTS) as pool:
        runs = [pool.submit(Client(n, ports, promises).run, stop) for n in range(CLIENTS)]
    promises.refusals += [repr(run.exception()) for run in runs if run.exception()]
    results.put(promises)


class Replica:
    def __init__(self, store: str) -> None:
        self._store, self.port = store, free_port()
        self.start()

    def start(self) -> None:
        self._ready = forking.Event()
        self.process = forking.Process(target=self._serve, daemon=True)
        self.process.start()

    def await_ready(self) -> None:
        if not self._ready.wait(PATIENCE):
            raise TimeoutError("a server did not start")

    def kill(self) -> None:
        self.process.kill()
        self.process.join()

    def _serve(self) -> None:
        logging.disable()
        serve(
            self._store, Config(PROBLEM), "127.0.0.1", self.port, None, lambda _: self._ready.set()
        )


class Clerk:
    """Notes each call that returns in a file, and after a kill repeats the first that did not."""

    def __init__(self, store: str, notes: Path) -> None:
        self._store = store
        self._notes = notes
        self._is_in_call = False
        notes.touch()
        self.start()

    def start(self) -> None:
        self._process = forking.Process(target=self._work, daemon=True)
        self._process.start()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()

    def add_to(self, promises: Promises) -> None:
        for kind, note in self._read_notes():
            if kind == "retries":
                promises.retries[note] += 1
            else:
                getattr(promises, kind).append(note)

    def _read_notes(self) -> list[Any]:
        return list(map(json.loads, self._notes.read_text().splitlines()))

    def _note(self, kind: str, note: Any) -> None:
        with self._notes.open("a") as file:
            file.write(json.dumps([kind, note]) + "\n")

    def _calls(self) -> Iterator[tuple[str, str]]:
        for number in itertools.count():
            yield from [("steps", f"clerk-{number}"), ("rewards", f"clerk-{number}")]
            if number % CORRECTED == 0:
                yield "corrections", f"clerk-{max(number - 1, 0)}"
            if number % FORGOTTEN == 2:
                yield "erasures", f"clerk-{number - 2}"

    def _work(self) -> None:
        signal.signal(signal.SIGALRM, self._interrupt)
        sys.unraisablehook = lambda _: None  # an interrupt may fall in a finalizer
        logging.disable()
        done = sum(kind != "retries" for kind, _ in self._read_notes())
        agent = None
        for kind, id in itertools.islice(self._calls(), done, None):
            while True:
                try:
                    agent = agent or germane.open(self._store, PROBLEM)
                    self._note(kind, self._exposed(agent, kind, id))
                    break
                except KeyboardInterrupt:
                    self._note("retries", "interrupted")
                except StoreError:
                    time.sleep(0.02)
                except Exception as error:
                    return self._note("refusals", repr(error))
        return None

    def _exposed(self, agent: germane.Agent, kind: str, id: str) -> dict[str, Any]:
        """Make one call, which a signal may cut short."""
        try:
            self._is_in_call = random.random() < 0.1
            signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-4.5, -1.5))
            if kind == "steps":
                step = agent.decide(lambda source: value(id, source), id)
                names = ("id", "sources", "bought", "action", "probability")
                return {name: getattr(step, name) for name in names}
            if kind == "erasures":
                agent.forget(id)
                return {"id": id}
            told = reward(id, agent.ask(id).action) if kind == "rewards" else 0.5
            (agent.tell if kind == "rewards" else agent.correct)(id, told)
            return {"id": id, "reward": told}
        finally:
            self._is_in_call = False

    def _interrupt(self, *_: object) -> None:
        if self._is_in_call:
            self._is_in_call = False
            raise KeyboardInterrupt


@contextlib.contextmanager
def under_traffic(store: str, replicas: int, promised: list[Promises]) -> Iterator[list[Replica]]:
    servers = [Replica(store) for _ in range(replicas)]
    stop, results = forking.Event(), forking.Queue()
    ports = [server.port for server in servers]
    forking.Process(target=run_clients, args=(ports, stop, results), daemon=True).start()
    try:
        for server in servers:
            server.await_ready()
        yield servers
        stop.set()
        promised.append(results.get(timeout=2 * PATIENCE))
    finally:
        for server in servers:
            server.kill()


def kill_at_random(store: str, notes: Path, kills: int, cluster: Any = None) -> Promises:
    draw, promised = random.Random(0), []
    with under_traffic(store, 1 if cluster is None else 2, promised) as servers:
        clerk = Clerk(store, notes)
        for kill in range(kills):
            victim = draw.choice(servers)
            if draw.random() < 0.9:  # the others die while they recover
                victim.await_ready()
                time.sleep(draw.uniform(0.02, 0.3))
            time.sleep(draw.uniform(0, 0.03))
            victim.kill()
            if cluster and kill % KILLS_PER_DATABASE_CRASH == 1:
                for survivor in set(servers) - {victim}:
                    survivor.await_ready()
                cluster.crash()
                cluster.start()
            victim.start()
            if kill % 3 == 2:
                clerk.kill()
                clerk.start()
        clerk.kill()
    clerk.add_to(promised[0])
    return promised[0]


def fill_the_disk(store: str, for_real: bool) -> Promises:
    """Without a small file system to fill, have the kernel refuse the server's writes."""
    promised: list[Promises] = []
    ballast, unlimited = Path(store).with_name("ballast"), resource.RLIM_INFINITY
    with under_traffic(store, 1, promised) as [server]:
        for _ in range(3):
            time.sleep(0.5)
            if for_real:
                with contextlib.suppress(OSError):
                    ballast.write_bytes(bytes(SMALL_DISK))
            else:
                resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_000, unlimited))
            time.sleep(5 if for_real else 1)
            ballast.unlink(missing_ok=True)
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    if not promised[0].retries["503"]:
        promised[0].refusals.append("the full disk gave no error")
    return promised[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["kills", "replicas", "full-disk"])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--folder", help="where to keep the store")
    options = parser.parse_args()
    if (
        options.trial == "full-disk"
        and options.folder
        and shutil.disk_usage(options.folder).total > SMALL_DISK
    ):
        parser.error(f"--folder must be on a file system of at most {SMALL_DISK:,} bytes")
    # Snapshots come far more often than usual, so that kills fall in them too.
    germane.store.storage.SNAPSHOT_AFTER, germane.store.storage.SNAPSHOTS_APART = 200_000, 0
    germane.Agent(PROBLEM).ask()  # compile once, before forking
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(running_cluster()) if options.trial == "replicas" else None
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder))
        store = cluster.new_database() if cluster else os.fspath(Path(folder, "agent.db"))
        if options.trial == "full-disk":
            promises = fill_the_disk(store, for_real=bool(options.folder))
        else:
            promises = kill_at_random(store, Path(folder, "notes"), options.kills, cluster)
        faults = audit(store, promises)
    kinds = ("steps", "rewards", "corrections", "erasures")
    print("acknowledged:", ", ".join(f"{len(getattr(promises, k)):,} {k}" for k in kinds))
    print(f"retried: {dict(promises.retries)}")
    print(f"faults: {faults}", *promises.refusals[:3], sep="\n")
    sys.exit(any(faults.values()) or not promises.rewards)


if __name__ == "__main__":
    main()
