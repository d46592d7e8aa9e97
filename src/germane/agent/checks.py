"""Checks a call against the case that it is about. Nothing here changes what is recorded."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from germane.agent.inputs import CaseId, Inputs, checked_id, misspelt
from germane.agent.storage import Storage
from germane.arguments import checked_number
from germane.errors import ConflictError, InputError, UnknownCaseError, shown, unknown_name
from germane.problem import Action, Problem
from germane.records import Record
from germane.wording import listed


class Terms(NamedTuple):
    """What arrives with a case, as the caller gave it."""

    known: Mapping[str, Any] | None = None
    allowed: Iterable[Action] | None = None
    unavailable: Iterable[str] | None = None
    explore: bool = True
    taken: Action | None = None
    probability: float | None = None


def find(storage: Storage, id: CaseId) -> Record:
    record = storage.get(id if type(id) is str else checked_id(id))
    if record is None:
        raise UnknownCaseError(f"no case has the id {shown(id)}", "id")
    return record


def forgotten(record: Record) -> ConflictError:
    return ConflictError(f"case {record.id!r} has been forgotten, so it has no values", "id")


def about(id: str, field: str, error: InputError) -> InputError:
    """The same error, naming the case and the argument at fault."""
    return type(error)(f"case {id!r}: {error}", field)


def row_behind(fetch: Any) -> Any:
    """The mapping that `fetch` is, or looks values up in, as `row.get` does. Otherwise None."""
    if not callable(fetch):
        return fetch
    row = getattr(fetch, "__self__", None)
    return row if hasattr(row, "keys") and fetch.__name__ in ("get", "__getitem__") else None


def known_in(fetch: Any, problem: Problem) -> dict[str, Any] | None:
    """The known values that come with `fetch`, for a call that gives none of its own."""
    if (row := row_behind(fetch)) is None:
        raise InputError(
            f"a function is asked only for sources, so give the known {listed(problem.known)} as "
            "known=, or say with known={} that they are empty",
            "known",
        )
    keys = row.keys()
    known = {name: row[name] for name in problem.known if name in keys}
    if len(known) < len(problem.known) and (spare := _spare_keys(row, problem)):
        name = next(name for name in problem.known if name not in known)
        others = listed([near] if (near := misspelt(name, spare)) else spare)
        raise InputError(
            f"no value for the known column {name!r}, but one for {others}: correct the key, "
            "or give None if it is empty",
            "known",
        )
    return known or None


def refuse_slips(row: Any, problem: Problem, record: Record) -> None:
    """`row.get` would take a source under a misspelt key for empty."""
    for name in record.asked:
        if name not in row and (near := misspelt(name, _spare_keys(row, problem))):
            slip = f"no value for source {name!r}, but one for {shown(near)}"
            raise InputError(f"case {record.id!r}: {slip}")


def _spare_keys(row: Any, problem: Problem) -> list[str]:
    names = (key for key in row.keys() if key not in problem.source_index)  # noqa: SIM118
    return [str(name) for name in names if name not in problem.known]


def describe(inputs: Inputs, record: Record, terms: Terms) -> None:
    """Fill a new record with what arrived with its case."""
    known, allowed, unavailable, explore, taken, probability = terms
    record.explore = bool(explore)
    try:
        field = "known"
        if known is not None:
            inputs.take_known(record, known)
        field = "allowed"
        record.allowed = None if allowed is None else inputs.allowed(allowed)
        field = "unavailable"
        record.unavailable = () if unavailable is None else inputs.unavailable(unavailable)
        field = "taken"
        record.taken = None if taken is None else inputs.problem.action(taken)
        if taken is not None and record.allowed and taken not in record.allowed:
            raise InputError(f"the action taken, {taken!r}, is not among those allowed")
    except InputError as error:
        raise about(record.id, field, error) from None
    if probability is not None:
        _describe_taker(record, probability)


def _describe_taker(record: Record, probability: float) -> None:
    """Record the chance with which someone else took their action."""
    try:
        if record.taken is None:
            raise InputError("a probability belongs to an action that was taken: give taken= too")
        record.probability = checked_number("the probability", probability)
        if not 0 < record.probability <= 1:
            raise InputError(f"the probability must be in (0, 1], not {probability}")
    except InputError as error:
        raise about(record.id, "probability", error) from None


def check_retry(problem: Problem, record: Record, retry: Record) -> None:
    """A retry gets the first call's answer, unless that would break the retry's own terms."""
    terms = retry.allowed if retry.taken is None else (retry.taken,)
    settled = record.taken if record.action is None else record.action
    possible = (record.allowed or problem.actions) if settled is None else (settled,)
    if terms is not None and not set(possible) <= set(terms):
        raise ConflictError(
            f"case {record.id!r} already exists with {shown(list(possible))} as its action, "
            f"not {shown(list(terms))}",
            "allowed" if retry.taken is None else "taken",
        )


def checked_answer(
    inputs: Inputs,
    record: Record,
    values: Mapping[str, Any] | None,
    unavailable: Iterable[str] | None,
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The values that an earlier copy of this answer has not recorded, and the missing sources."""
    try:
        field = "values"
        fresh = {} if values is None else _fresh_values(inputs, record, values)
        field = "unavailable"
        missing = () if unavailable is None else inputs.unavailable(unavailable)
        if both := [name for name in missing if name in fresh]:
            raise InputError(f"{both[0]!r} has a value and is also unavailable")
    except InputError as error:
        raise about(record.id, field, error) from None
    return fresh, missing


def check_stake(problem: Problem, record: Record) -> None:
    assert problem.stake is not None
    try:
        stake = record.known[problem.known.index(problem.stake)] if record.known else None
        problem.check_stake(stake)
    except InputError as error:
        raise about(record.id, "known", error) from None


def _fresh_values(inputs: Inputs, record: Record, values: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(values, Mapping):
        raise InputError(f"values must map each source to its value, not {shown(values)}")
    recorded, asked = dict(zip(record.bought, record.values, strict=True)), set(record.asked)
    fresh = {}
    for name, given in values.items():
        if name not in inputs.problem.source_index:
            raise InputError(unknown_name("source", name, inputs.problem.source_index))
        value = inputs.value(name, given)
        if name in asked:
            fresh[name] = given
        elif name not in recorded:
            raise ConflictError(f"{name!r} was not asked for; awaited: {shown(record.asked)}")
        elif recorded[name] != value:
            raise ConflictError(f"{name!r} is already {shown(recorded[name])}, not {shown(value)}")
    return fresh
