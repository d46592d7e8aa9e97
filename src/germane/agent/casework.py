"""Takes a case from its arrival to its action.

A function whose first argument is a storage is an operation for it to run, unless it says not.
"""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from msgspec.structs import replace

from germane.agent import checks
from germane.agent.checks import Terms
from germane.agent.engine import Engine
from germane.agent.inputs import NAMED_KEYS, CaseId, checked_id, key_of
from germane.agent.storage import Storage
from germane.agent.telling import expire
from germane.errors import InputError, StoreError, shown
from germane.records import Record

Fetch: TypeAlias = Callable[[str], Any] | Mapping[str, Any]

NUMBERED = "auto-"  # starts the id of a case that was given none


@dataclass(slots=True)
class _Attempt:
    """How far a call has come, for clearing up should it fail."""

    is_named: bool
    is_paying: bool
    fetched: dict[str, Any]
    record: Record | None = None
    is_new: bool = False
    is_kept: bool = False


def ask(
    storage: Storage, id: CaseId | None, terms: Terms | None, attempt: _Attempt | None = None
) -> Record:
    record, earlier = _opened(storage, id, terms, None)
    if attempt is not None:
        attempt.is_new = earlier is None
        attempt.record = record
    return _kept(storage, record, earlier)


def answer(
    storage: Storage,
    id: CaseId,
    values: Mapping[str, Any] | None,
    unavailable: Iterable[str] | None,
) -> Record:
    if storage.engine.problem.silence is not None:
        expire(storage)
    engine = storage.engine
    earlier = checks.find(storage, id)
    if earlier.forgotten_at is not None:
        raise checks.forgotten(earlier)
    if type(values) is dict and values and tuple(values) == earlier.asked and unavailable is None:
        record = engine.editable(earlier)
        _accept(engine, record, list(values.values()))
    else:
        fresh, missing = checks.checked_answer(engine.inputs, earlier, values, unavailable)
        record = _settled(engine, earlier, fresh, missing)
    return _kept(storage, record, earlier)


def decide_at_once(
    storage: Storage, values: dict[str, Any], id: CaseId | None, terms: Terms | None
) -> Record:
    """Decide a case whose values are all at hand."""
    record, earlier = _opened(storage, id, terms, values)
    if record.asked:
        engine = storage.engine
        record = engine.editable(record)
        try:
            while record.asked:
                _accept(engine, record, [_value_in(values, name, record) for name in record.asked])
        except InputError:
            record = _settled(engine, record, _valid(engine, record, values), ())
            if id is not None and (record.bought or earlier is not None):
                _kept(storage, record, earlier)
            raise
    return _kept(storage, record, earlier)


def decide_in_steps(storage: Storage, fetch: Any, id: CaseId | None, terms: Terms | None) -> Record:
    """Decide a case, fetching between one operation and the next: a provider may be slow."""
    attempt = _Attempt(id is not None, callable(fetch), {})
    try:
        record = storage.write(ask, id, terms, attempt)
        attempt.is_kept = True
        get = fetch if attempt.is_paying else lambda name: _value_in(fetch, name, record)
        row = checks.row_behind(fetch) if attempt.is_paying else fetch
        while asked := record.asked:
            if row is not None and not all(map(row.__contains__, asked)):
                checks.refuse_slips(row, storage.engine.problem, record)
            # In one step, so that no interrupt comes between paying for a value and noting it.
            attempt.fetched.update(zip(asked, map(get, asked)))  # noqa: B905
            record = storage.write(_receive, record, attempt.fetched)
        return record
    except BaseException as error:
        if attempt.record is not None:
            with contextlib.suppress(StoreError):  # the first error is the one to hear of
                storage.write(_give_up, attempt, isinstance(error, InputError))
        raise


def _opened(
    storage: Storage, id: CaseId | None, terms: Terms | None, at_hand: dict[str, Any] | None
) -> tuple[Record, Record | None]:
    """The case's record, one step on if it is new, and the one that the storage has."""
    if storage.engine.problem.silence is not None:
        expire(storage)
    engine = storage.engine
    if id is None:
        number = storage.numbered
        while storage.get(name := f"{NUMBERED}{number}") is not None:
            number += 1
        record = Record(name, number)
    else:
        name = checked_id(id)
        record = Record(name, key_of(name))
    if terms is not None:
        checks.describe(engine.inputs, record, terms)
    if id is not None and (earlier := storage.get(name)) is not None:
        if earlier.forgotten and earlier.action is None:
            raise checks.forgotten(earlier)
        checks.check_retry(engine.problem, earlier, record)
        return _settled(engine, earlier, {}, record.unavailable), earlier
    if engine.problem.stake is not None:
        checks.check_stake(engine.problem, record)
    if terms is None:
        engine.start(record, at_hand)
    else:
        engine.step(record)
    return record, None


def _kept(storage: Storage, record: Record, earlier: Record | None) -> Record:
    if record is not earlier:
        storage.put(record)
    if earlier is None and record.key < NAMED_KEYS:
        storage.numbered = record.key + 1
    return record


def _receive(storage: Storage, awaiting: Record, fetched: dict[str, Any]) -> Record:
    """Record the values of all the sources that `awaiting` asked for."""
    engine = storage.engine
    earlier = storage.get(awaiting.id) or awaiting  # another caller may have given it up
    if earlier.asked == awaiting.asked:
        record = engine.editable(earlier)
        _accept(engine, record, list(map(fetched.get, record.asked)))
    elif earlier.forgotten and earlier.action is None:
        raise checks.forgotten(earlier)
    else:  # another caller got here first
        record = _settled(engine, earlier, _valid(engine, earlier, fetched), ())
    return _kept(storage, record, earlier)


def _give_up(storage: Storage, attempt: _Attempt, was_refused: bool) -> None:
    """Keep what a failed call has paid for, and drop a new case that has nothing worth keeping."""
    assert attempt.record is not None
    if (earlier := storage.get(attempt.record.id)) is None or earlier.forgotten:
        return
    if not attempt.is_kept and earlier is not attempt.record:  # another caller has taken the id
        return
    record = earlier
    # The caller still holds a mapping's values, and cannot retry a case without an id.
    if worth_keeping := attempt.is_paying or attempt.is_named:
        valid = _valid(storage.engine, earlier, attempt.fetched)
        record = _kept(storage, _settled(storage.engine, earlier, valid, ()), earlier)
    # A provider that failed may have charged, so a retry asks it for the same thing.
    in_doubt = attempt.is_paying and attempt.is_named and not was_refused
    is_spare = attempt.is_new and record.action is None and not in_doubt
    if is_spare and not (record.bought and worth_keeping):
        if record.key == storage.numbered - 1:
            storage.numbered -= 1
        storage.remove(record.id)


def _accept(engine: Engine, record: Record, values: Sequence[Any]) -> None:
    """Record a value for each source awaited, and take the next step."""
    if engine.inputs.need_no_encoding(record.asked, values):
        columns: Any = values
    else:
        try:
            values = engine.inputs.take(record, record.asked, values)
        except InputError as error:
            raise checks.about(record.id, "values", error) from None
        columns = engine.inputs.encode(record.asked, values)
    engine.receive(record, tuple(values), columns)


def _settled(
    engine: Engine, earlier: Record, values: dict[str, Any], missing: tuple[str, ...]
) -> Record:
    """Strike off the sources that have arrived or never will, and go on once none is left."""
    unavailable = tuple(sorted({*earlier.unavailable, *missing} - {*earlier.bought}))
    if earlier.action is not None or (not values and unavailable == earlier.unavailable):
        return earlier
    record = replace(earlier, unavailable=unavailable)
    quotes = dict(zip(record.asked, record.quoted, strict=True))
    arrived = tuple(name for name in quotes if name in values)
    prices = tuple(quotes[name] for name in arrived)
    checked = engine.inputs.take(record, arrived, map(values.get, arrived))
    record.add_purchase(arrived, checked, prices)
    record.asked = tuple(name for name in quotes if name not in values and name not in missing)
    record.quoted = tuple(quotes[name] for name in record.asked)
    if not record.asked:
        engine.step(record)
    return record


def _valid(engine: Engine, record: Record, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that the case awaits, and that pass their checks."""
    valid = {}
    for name in record.asked:
        with contextlib.suppress(InputError, KeyError):
            engine.inputs.value(name, values[name])
            valid[name] = values[name]
    return valid


def _value_in(values: Mapping[str, Any], name: str, record: Record) -> Any:
    try:
        return values[name]
    except KeyError:
        missing = f"no value for source {name!r} in {shown(values)}"
        raise InputError(f"case {record.id!r}: {missing}") from None
