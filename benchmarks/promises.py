"""The world of crashes.py, what its callers are promised, and the audit of those promises."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

import germane
from germane.agent.storage import Snapshot
from germane.records import Correction, Record
from germane.store.database import SQLite, database_at

SOURCES = ["s0", "s1", "s2", "s3"]
PROBLEM = germane.Problem(["low", "high"], dict.fromkeys(SOURCES, 0.01), max_sources=2)


def value(id: str, source: str) -> float:
    return random.Random(f"{id} {source}").random()


def reward(id: str, action: str) -> float:
    return float((action == "high") == (value(id, "s0") > 0.5))


@dataclass
class Promises:
    """Everything that was acknowledged."""

    steps: list[dict[str, Any]] = field(default_factory=list)
    rewards: list[dict[str, Any]] = field(default_factory=list)
    corrections: list[dict[str, Any]] = field(default_factory=list)
    erasures: list[dict[str, Any]] = field(default_factory=list)
    refusals: list[Any] = field(default_factory=list)
    retries: Counter[str] = field(default_factory=Counter)


def audit(store: str, promises: Promises) -> dict[str, int]:
    """How often each promise was broken."""
    traces = _contents(store)  # before opening and closing the store tidies its files
    with germane.open(store) as agent:
        recovered = agent.snapshot()
    records = {record.id: _unerased(record) for record in recovered.records}
    answers = defaultdict(set)
    for step in promises.steps:
        answers[step["id"], len(step["bought"])].add(json.dumps(step))
    erased = [told["id"] for told in promises.erasures]
    facts = sum(len(record.ticks()) for record in records.values())
    return {
        "lost": _lost(records, promises),
        "applied twice": abs(recovered.engine.model.clock - facts)
        + sum(len(record.corrections) > 1 for record in records.values()),
        "two answers": sum(len(given) > 1 for given in answers.values()),
        "model differs": _differences(recovered, list(records.values())),
        "not erased": sum(repr(value(id, s)).encode() in traces for id in erased for s in SOURCES),
        "refused": len(promises.refusals),
    }


def _contents(store: str) -> bytes:
    """The bytes of a SQLite store's files, or PostgreSQL's live entries and cases."""
    with database_at(store).briefly() as database:
        if isinstance(database, SQLite):
            return b"".join(
                map(Path.read_bytes, database.path.parent.glob(f"{database.path.name}*"))
            )
        query = "SELECT entry FROM germane_journal UNION ALL SELECT record FROM germane_cases"
        return b"".join(content for (content,) in database.run(query))


def _unerased(record: Record) -> Record:
    """This world's values follow from a case's id."""
    if not record.forgotten:
        return record
    return replace(record, values=tuple(value(record.id, source) for source in record.bought))


def _lost(records: dict[str, Record], promises: Promises) -> int:
    def kept(id: str) -> Record:
        return records.get(id, Record(id, 0))

    def first_reward(record: Record) -> float | None:
        return (record.corrections[0].retracted if record.corrections else record).reward

    lost = 0
    for step in promises.steps:
        now = kept(step["id"]).step(PROBLEM.actions)
        whole = step["bought"].items() <= now.bought.items()
        whole &= {*step["sources"]} <= {*now.sources, *now.bought}
        if step["action"]:
            whole &= (step["action"], step["probability"]) == (now.action, now.probability)
        lost += not whole
    lost += sum(first_reward(kept(told["id"])) != told["reward"] for told in promises.rewards)
    lost += sum(kept(told["id"]).reward != told["reward"] for told in promises.corrections)
    return lost + sum(not kept(told["id"]).forgotten for told in promises.erasures)


def _differences(recovered: Snapshot, records: list[Record]) -> int:
    """Put the same calls, in the same order, to an agent in memory.

    Deciding each case afresh shows that every process, at every decision, held this same model.
    """
    twin = germane.Agent(PROBLEM, recovered.engine.learner, recovered.engine.seed)
    calls = [(tick, record, fact) for record in records for tick, fact in record.facts()]
    calls += [(record.forgotten_at, record, "forget") for record in records if record.forgotten]
    differences = 0
    for _, record, fact in sorted(calls, key=lambda call: call[0]):
        if fact is None:
            again = Record(record.id, record.key, bought=record.bought, values=record.values)
            again.spent = record.spent
            twin.storage.engine.step(again)
            twin.storage.put(again)
            differences += (again.action, again.probability) != (record.action, record.probability)
        elif fact == "forget":
            twin.forget(record.id)
        elif isinstance(fact, Correction):
            twin.correct(record.id, fact.feedback.reward)
        else:
            twin.tell(record.id, fact.reward)
    ours, theirs = twin.storage.engine.model.arrays(), recovered.engine.model.arrays()
    return differences + sum(ours[name].tobytes() != theirs[name].tobytes() for name in ours)
