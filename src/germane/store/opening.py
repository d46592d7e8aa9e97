"""`germane.open`: start a store, or check that it is the one meant."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from germane import learners
from germane.agent import Agent, load
from germane.agent.saved import check_storable, is_saved_agent
from germane.arguments import checked_seed
from germane.errors import ConflictError, FileError, shown
from germane.paths import Location, expanded, is_address, is_database
from germane.problem import Problem
from germane.store.database import database_at
from germane.store.journal import Journal
from germane.store.storage import JournalStorage


def open(
    store: Location,
    problem: Problem | None = None,
    learner: learners.Learner | str | None = None,
    seed: int | None = None,
) -> Agent:
    """The agent kept in a SQLite file or at a postgresql:// URL, started there if need be.

    Only a new store needs a `problem`. For one that exists, whatever is given must agree with it:
    the problem may be the store's at any point of its history, and later changes stay in force.
    """
    database = database_at(store)
    with database.lock:
        try:
            return Agent.holding(_storage(Journal(database), problem, learner, seed))
        except BaseException:
            database.disconnect()
            raise


def load_or_open(place: Location) -> Agent:
    """The agent in a saved file or in a store, whichever `place` is."""
    return open(place) if _is_store(place) else load(place)


def holds_agent(place: Location) -> bool:
    """Whether `place` is a store or a saved agent, rather than a table. A pipe is left unread."""
    return _is_store(place) or is_saved_agent(expanded(place))


def _storage(
    journal: Journal,
    problem: Problem | None,
    learner: learners.Learner | str | None,
    seed: int | None,
) -> JournalStorage:
    if problem is not None:
        fresh = Agent(problem, learner, seed or 0)  # refuses bad input before a file is made
        check_storable(fresh.learner)
        with journal.database.preparing():
            if not journal.exists():
                journal.create(problem, fresh.learner, checked_seed(seed or 0))
    elif not journal.exists():
        raise FileError(f"there is no store in {journal.name}; give a problem to start one")
    if conflicts := list(_conflicts(journal, problem, learner, seed)):
        raise ConflictError(f"{journal.name} holds another agent: {'; '.join(conflicts[:10])}")
    return JournalStorage(journal)


def _is_store(place: Location) -> bool:
    return is_address(place) or is_database(expanded(place))


def _conflicts(
    journal: Journal,
    problem: Problem | None,
    learner: learners.Learner | str | None,
    seed: int | None,
) -> Iterator[str]:
    stored_learner, stored_seed, _ = journal.origin()
    if problem is not None:
        given = problem.without_spellings()  # since `forget` takes some out
        history = [past.without_spellings() for past in journal.problems()]
        differences = [list(_differences(past, given)) for past in history]
        yield from differences[-1] if all(differences) else ()
    if learner is not None and learners.resolve(learner) != stored_learner:
        yield _differs("the learner", stored_learner, learners.resolve(learner))
    if seed is not None and checked_seed(seed) != stored_seed:
        yield _differs("the seed", stored_seed, seed)


def _differences(stored: Problem, given: Problem) -> Iterator[str]:
    """All but the order of names, in which the store has the last word."""
    for field in fields(Problem):
        ours, theirs = getattr(stored, field.name), getattr(given, field.name)
        listed = isinstance(ours, tuple) and isinstance(theirs, tuple)
        same = {*ours} == {*theirs} if listed else ours == theirs
        if not same and field.name not in ("sources", "schema"):
            yield _differs(field.name, ours, theirs)
    for name, schema in given.schema.items():
        if schema != stored.schema.get(name):
            held = stored.schema[name].to_dict() if name in stored.schema else None
            yield _differs(f"for {name!r} the schema", held, schema.to_dict())
    for name in stored.source_index | given.source_index:
        if name not in given.source_index:
            yield f"it has the source {name!r}, which was not given"
        elif name not in stored.source_index:
            yield f"it has no source {name!r} (add_source adds one)"
        else:
            for field in fields(source := stored.source(name)):
                ours, theirs = getattr(source, field.name), getattr(given.source(name), field.name)
                if ours != theirs:
                    yield _differs(f"for {name!r} the {field.name}", ours, theirs)


def _differs(what: str, stored: Any, given: Any) -> str:
    return f"it has {what} {shown(stored)}, not {shown(given)}"
