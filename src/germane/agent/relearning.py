"""Builds a model from records: for a replica, an explanation, an upgrade or a change of mind."""

import math
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter

from germane.agent.engine import Engine
from germane.errors import FileError
from germane.kernels.state import AnyArray
from germane.learners.base import Learner
from germane.problem import Problem
from germane.records import Record


def replay(
    engine: Engine, records: Iterable[Record], since: int = 0, until: float = math.inf
) -> None:
    """Apply the facts of `records` in their first order, from the tick `since` to `until`.

    Forgotten cases are left out. A model that cannot apply a correction hears the corrected
    feedback in the first place.
    """
    facts = [
        (tick, record, fact)
        for record in records
        if not record.forgotten
        for tick, fact in (record if engine.can_correct else record.amended(until)).facts()
        if since <= tick < until
    ]
    clock = engine.model.cell("clock")
    for tick, record, fact in sorted(facts, key=itemgetter(0)):
        clock[0] = tick
        engine.apply(record, fact)


def holds_every_fact(records: Iterable[Record], clock: int) -> bool:
    """Whether `records` account for all that a model had learned when its clock read `clock`."""
    return sum(tick < clock for record in records for tick in record.ticks()) == clock


def relearned(
    problem: Problem, learner: Learner, seed: int, records: Iterable[Record], clock: int
) -> Engine:
    """A new model of the facts before `clock`."""
    engine = Engine(problem, learner, seed)
    replay(engine, records, until=clock)
    engine.model.clock = clock
    return engine


def restored(
    problem: Problem,
    learner: Learner,
    seed: int,
    arrays: dict[str, AnyArray],
    version: int,
    log: Callable[[], Sequence[Record]],
    origin: str,
) -> Engine:
    """The engine whose `arrays` some `version` of the learner wrote to a file or a store.

    An earlier version's model is learned again from the `log`. Where that lacks anything, the
    learner is asked to convert the arrays instead.
    """
    if version == learner.version:
        return Engine(problem, learner, seed, arrays)
    clock = int(arrays["clock"])
    records = log()
    is_accounted_for = holds_every_fact(records, clock)
    is_whole = is_accounted_for and not any(record.forgotten for record in records)
    if not is_whole and (upgraded := learner.upgrade(problem, arrays, version)) is not None:
        return Engine(problem, learner, seed, upgraded | {"clock": arrays["clock"]})
    if not is_accounted_for:
        raise FileError(
            f"{origin} holds version {version} of {learner.name}, which this release would have "
            "to learn again, and its log lacks some of what it learned. Train it again, or open "
            "it with the release that wrote it"
        )
    return relearned(problem, learner, seed, records, clock)
