"""The operations on a case after its action: feedback, silence, corrections and erasure."""

import time

from germane.agent import checks, feedback, relearning
from germane.agent.engine import Engine
from germane.agent.inputs import CaseId, checked_id
from germane.agent.storage import Storage
from germane.agent.waiting import too_late
from germane.errors import ConflictError, UnsupportedError
from germane.records import Feedback, Record

EXPIRED_AT_ONCE = 2_000  # so that a backlog of deadlines holds up no call for long


def tell(storage: Storage, id: CaseId, reward: object, outcome: object, rewards: object) -> None:
    problem = storage.engine.problem
    if problem.silence is not None:
        expire(storage)
    record = (storage.get(id) if type(id) is str else None) or checks.find(storage, id)
    low, high = problem.reward_limits
    if (
        type(reward) is float
        and low <= reward <= high
        and outcome is None
        and rewards is None
        and record.reward is record.deadline is record.observed_at is record.forgotten_at is None
        and record.action is not None
    ):  # the usual call, with nothing to check
        engine = storage.engine
        record = engine.editable(record)
        engine.learn(record, reward)
        return storage.put(record)
    told = feedback.checked_feedback(problem, record, reward, outcome, rewards)
    if record.silent:
        raise too_late(record, problem.silence)
    if new := feedback.news(problem, record, told):
        if record.deadline is not None and time.time() > record.deadline:
            raise too_late(record, problem.silence)
        _add(storage, storage.engine.editable(record), new)
    return None


def expire(storage: Storage) -> int:
    """Give some of the cases that are past their deadlines the problem's silence."""
    count = 0
    for overdue in storage.overdue(time.time(), EXPIRED_AT_ONCE):
        record = storage.engine.editable(overdue)
        record.silent = True
        _add(storage, record, feedback.of_silence(storage.engine.problem, record))
        count += 1
    return count


def correct(storage: Storage, id: CaseId, reward: object, outcome: object, rewards: object) -> None:
    problem = storage.engine.problem
    earlier = checks.find(storage, id)
    told = feedback.checked_feedback(problem, earlier, reward, outcome, rewards)
    record = storage.engine.editable(earlier)
    record.silent = False
    try:
        new = feedback.news(problem, earlier, told)
    except ConflictError:
        return _revise(storage, record, told)
    if new:
        _add(storage, record, new)
    elif earlier.silent:
        storage.put(record)
    return None


def forget(storage: Storage, id: CaseId) -> None:
    name = checked_id(id)
    if storage.get(name) is not None or not storage.has_traces(name):
        record = checks.find(storage, name)
        if not record.forgotten:
            _erase(storage, record)
    storage.purge()  # also on a repeat, since the first call may have failed at this


def _add(storage: Storage, record: Record, new: Feedback) -> None:
    if record.corrections or record.forgotten:
        return _revise(storage, record, new)
    storage.engine.observe(record, new)
    return storage.put(record)


def _revise(storage: Storage, record: Record, told: Feedback) -> None:
    engine = storage.engine
    whole = feedback.revised(engine.problem, record, told)
    if record.forgotten:  # the log can follow, but without values there is nothing to learn
        record.reward, record.outcome, record.rewards = whole
        storage.put(record)
    elif engine.can_correct:
        engine.correct(record, whole)
        storage.put(record)
    else:
        record.add_correction(engine.model.clock, whole)
        storage.replace(_relearned_with(storage, record, "correct"), [record], replayable=False)


def _erase(storage: Storage, record: Record) -> None:
    clock = storage.engine.model.clock
    erased = record.erased(clock)
    if record.action is None or storage.engine.can_forget:
        engine = storage.engine.copy()
        if record.action is not None:
            engine.forget(record)
        engine.model.clock = clock + 1
    else:
        engine = _relearned_with(storage, erased, "forget")
    if lone := _lone_spellings(storage, record):
        engine = engine.changed(engine.problem.without_spellings(lone))
    storage.replace(engine, [erased], replayable=False)


def _lone_spellings(storage: Storage, record: Record) -> set[tuple[str, str]]:
    """The columns and categories that the problem's schema lists, and no other case has had."""
    problem = storage.engine.problem
    listed = {name: column.spellings for name, column in problem.schema.items()}
    lone = {(name, x) for name, x in record.cells(problem.known) if x in listed.get(name, ())}
    facts = 0
    for other in storage.records() if lone else ():
        facts += len(other.ticks())
        if other.id != record.id:
            lone.difference_update(other.cells(problem.known))
        if not lone:
            break
    # Cases that the log lacks may have had them.
    return lone if facts == storage.engine.model.clock else set()


def _relearned_with(storage: Storage, revised: Record, verb: str) -> Engine:
    """A model of the log in which `revised`, with one more fact, stands for its case."""
    engine = storage.engine
    clock = engine.model.clock + 1
    records = [revised if each.id == revised.id else each for each in storage.records()]
    if not relearning.holds_every_fact(records, clock):
        raise UnsupportedError(
            f"to {verb} a case, {engine.learner.name} learns again from its log, and this agent's "
            "log lacks some of what it has learned: replay with keep_log=True"
        )
    fresh = relearning.relearned(engine.problem, engine.learner, engine.seed, records, clock)
    fresh.inputs.values.resume(engine.inputs.values.settled)  # forgotten cases had their part
    return fresh
