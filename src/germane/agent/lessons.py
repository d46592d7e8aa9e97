"""Teaches an agent from a log of cases that were decided without it."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from germane.agent import checks, feedback
from germane.agent.casework import NUMBERED
from germane.agent.engine import Engine
from germane.agent.inputs import Inputs, checked_id, key_of
from germane.agent.logged import Logged, action_named
from germane.agent.storage import Storage
from germane.errors import ConflictError, InputError
from germane.learners.case import ROUNDING
from germane.problem import Action, Problem
from germane.records import Feedback, Record
from germane.schema import ColumnSchema

IMPORTED = "log-{}-{}"  # the id of a case from a log without ids: the log's digest, and the row


def informed(problem: Problem, schema: Mapping[str, ColumnSchema]) -> Problem:
    """The problem, with `schema` for those of its columns that have none."""
    names = [column.name for column in problem.columns if column.name not in problem.schema]
    new = {name: schema[name] for name in names if name in schema}
    return problem.with_schema(new) if new else problem


def records_in(
    logged: Logged, problem: Problem, settled: Mapping[str, ColumnSchema]
) -> list[Record]:
    """Every row as a checked record that no model has yet seen."""
    inputs = Inputs(problem)
    inputs.values.resume(settled)
    records: list[Record] = []
    try:
        records.extend(_records(logged, inputs))
    except InputError as error:
        raise InputError(f"row {len(records) + 1} of the log: {error}") from None
    if len({record.id for record in records}) < len(records):
        raise InputError("the log has two rows with the same id")
    return records


def teach(
    storage: Storage, records: list[Record], logged: Logged, schema: Mapping[str, ColumnSchema]
) -> int:
    """Apply the facts of `records` that the storage lacks. Returns how many cases taught."""
    storage.prefetch(record.id for record in records)
    earlier = [storage.get(record.id) for record in records]
    problem = storage.engine.problem
    pairs = zip(earlier, records, strict=True)
    clashes = [new.id for old, new in pairs if old is not None and _clash(problem, old, new)]
    if clashes and all(id.startswith(NUMBERED) for id in clashes):
        # Every agent numbers its cases alike, so these are another agent's.
        for row, record in enumerate(records):
            if record.id.startswith(NUMBERED):
                record.id = IMPORTED.format(logged.digest, row)
        storage.prefetch(record.id for record in records)
        earlier = [storage.get(record.id) for record in records]
    elif clashes:
        raise ConflictError(f"case {clashes[0]!r} already exists, with another action or reward")

    # A copy, so that the agent learns all of the log or none.
    engine = storage.engine.changed(informed(problem, schema))
    changed = []
    learned = 0
    for old, record in zip(earlier, records, strict=True):
        if old is not None and _is_revised(old):
            continue
        told = record.feedback
        if old is None:
            record.reward, record.outcome, record.rewards = Feedback(None)
            _note(engine, record)
            engine.pay_fixed(record)
        else:
            record = engine.editable(old)
        if new := feedback.news(problem, record, told):
            engine.observe(record, new)
        if new or old is None:
            changed.append(record)
            learned += bool(new) or record.reward is not None
    storage.replace(engine, changed)
    return learned


def _records(logged: Logged, inputs: Inputs) -> Iterator[Record]:
    problem = inputs.problem
    prices = {source.name: source.price for source in problem.sources}
    action_of = functools.cache(lambda name: action_named(name, problem.actions))
    shared = functools.cache(lambda basket: (basket, sum(map(prices.__getitem__, basket), 0.0)))
    names = ("id", "action", "reward", "probability", "allowed", "spent", "wants_reward", "outcome")
    facts = zip(*map(logged.column, names), strict=True)
    rows = zip(facts, logged.cases(problem), logged.rewards_by_action(), strict=True)
    for row, (fact, (known, values), rewards) in enumerate(rows):
        id, action, reward, probability, allowed, spent, wanted, outcome = fact
        id = IMPORTED.format(logged.digest, row) if id is None else checked_id(id)
        record = Record(id, key_of(id), action=action_of(action), probability=probability)
        if known:
            inputs.take_known(record, known)
        record.allowed = allowed and inputs.allowed(map(action_of, allowed))
        record.bought, record.spent = shared(tuple(values))
        record.spent = record.spent if spent is None else spent
        record.values = tuple(values.values())
        if not inputs.need_no_encoding(record.bought, record.values):
            record.values = inputs.take(record, record.bought, record.values)
        record.wants_reward = wanted is not False
        if problem.stake is not None:
            checks.check_stake(problem, record)
        by_action = {action_of(name): amount for name, amount in rewards.items()}
        told = _feedback(problem, record, reward, outcome, by_action)
        record.reward, record.outcome, record.rewards = told
        yield record


def _feedback(
    problem: Problem, record: Record, reward: Any, outcome: Any, rewards: dict[Action, float]
) -> Feedback:
    """A row's feedback. Where the payoffs give a reward they overrule the log's, which may have
    been worked out from other payoffs.
    """
    if outcome is not None:
        return feedback.checked_feedback(problem, record, None, outcome, None)
    fixed = problem.payoffs.fixed if problem.payoffs else {}
    if record.action in fixed:
        reward = None
    if others := {a: x for a, x in rewards.items() if a != record.action and a not in fixed}:
        own = {} if reward is None else {record.action: reward}
        return feedback.checked_feedback(problem, record, None, None, own | others)
    if reward is None:
        return Feedback(None)
    return feedback.checked_feedback(problem, record, reward, None, None)


def _is_revised(record: Record) -> bool:
    """A correction or an erasure stands, whatever a log says of the case."""
    return bool(record.corrections) or record.forgotten


def _clash(problem: Problem, old: Record, new: Record) -> bool:
    try:
        if not _is_revised(old):
            feedback.news(problem, old, new.feedback)
    except ConflictError:
        return True
    return old.action != new.action


def _note(engine: Engine, record: Record) -> None:
    """Apply the decision. If the row holds more than the caps allow, the learner picks from it."""
    case = engine.case
    if len(record.bought) <= case.max_sources and record.spent <= case.max_spend * (1 + ROUNDING):
        return engine.note(record)
    values = dict(zip(record.bought, record.values, strict=True))
    if len(values) < len(engine.problem.sources):
        record.unavailable = tuple(sorted(engine.problem.source_index.keys() - values))
    record.taken, record.action = record.action, None
    record.bought, record.values, record.spent = (), (), 0.0
    engine.step(record)
    while record.asked:
        wanted = tuple(values[name] for name in record.asked)
        engine.receive(record, wanted, engine.inputs.encode(record.asked, wanted))
    record.deadline = None
    return None
