"""What an agent may buy and do, and at what price."""

import math
import numbers
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import timedelta
from functools import cached_property
from types import EllipsisType
from typing import Any, NamedTuple, Self, TypeAlias

from germane.arguments import checked_count, checked_list, checked_name, checked_number
from germane.errors import InputError, shown, unknown_name
from germane.payoffs import LARGEST_REWARD, Outcome, Payoff, Payoffs, PayoffTable
from germane.payoffs import Action as Action
from germane.schema import ColumnSchema
from germane.schema.column import LIVE_KINDS

Level: TypeAlias = str | int | float | bool
ColumnTerms: TypeAlias = ColumnSchema | Mapping[str, Any] | str  # a schema, its fields or its kind

MOST_ACTIONS = 1_000
MOST_COLUMNS = 100_000
ROUNDING = 1e-12  # so that prices of 0.1 and 0.2 fit a cap of 0.3


def _distinct(what: str, items: Iterable[Any]) -> tuple[Any, ...]:
    counts = Counter(items)
    if repeated := [item for item, count in counts.items() if count > 1]:
        raise InputError(f"{what} has {shown(repeated[0])} twice")
    if not counts:
        raise InputError(f"{what} is empty")
    return tuple(counts)


def _interval(what: str, ends: Any) -> tuple[float, float]:
    bounds = [checked_number(what, end) for end in checked_list(what, ends)]
    if len(bounds) != 2 or not 0 < bounds[1] - bounds[0] < math.inf:
        raise InputError(f"{what} must be (low, high) with low below high, not {shown(ends)}")
    return bounds[0], bounds[1]


def _unwrapped(value: Any) -> Any:
    """NumPy's scalars as Python's own."""
    return value.item() if getattr(value, "shape", None) == () else value


def _level(what: str, level: Any) -> Level:
    plain = _unwrapped(level)
    return plain if isinstance(plain, str | int) else checked_number(what, plain)


@dataclass(frozen=True, init=False)
class Source:
    """Something to buy for a case: one value, or a mapping of `columns` for one price.

    `levels` lists every value it can take (a count n means 0 to n - 1), which makes even numbers
    categories. `range` gives the scale of its numbers. Both are learned when left out.
    """

    name: str
    price: float
    columns: tuple[str, ...] | None
    levels: tuple[Level, ...] | None
    range: tuple[float, float] | None

    def __init__(
        self,
        name: str,
        price: float = 0.0,
        columns: Iterable[str] | None = None,
        levels: Iterable[Level] | int | None = None,
        range: tuple[float, float] | None = None,
    ) -> None:
        of = f"of source {checked_name('a source name', name)!r}"
        if columns is not None:
            listed = checked_list(f"columns {of}", columns)
            columns = _distinct(
                f"columns {of}", (checked_name(f"a column {of}", c) for c in listed)
            )
        if levels is not None:
            levels = _count_up(levels) if isinstance(levels, int) else levels
            listed = checked_list(f"levels {of}", levels)
            levels = _distinct(f"levels {of}", (_level(f"a level {of}", x) for x in listed))
        vars(self).update(
            name=str(name),
            price=checked_number(f"the price {of}", price, least=0),
            columns=columns,
            levels=levels,
            range=None if range is None else _interval(f"the range {of}", range),
        )


Sources: TypeAlias = Mapping[str, float] | Iterable[str | Source]


def checked_sources(sources: Sources) -> tuple[Source, ...]:
    if isinstance(sources, Mapping):
        return tuple(Source(name, price) for name, price in sources.items())
    return tuple(
        s if isinstance(s, Source) else Source(s) for s in checked_list("sources", sources)
    )


def _count_up(count: int) -> tuple[int, ...]:
    if count > MOST_COLUMNS:
        raise InputError(f"a source may declare {MOST_COLUMNS:,} levels, not {count:,}")
    return tuple(range(count))


class Column(NamedTuple):
    """One place in a case's vector of values."""

    name: str  # "amount", or "bureau.score" for a source with columns
    source: Source | None  # None for a known column


@dataclass(frozen=True, init=False)
class Problem:
    """The actions, the sources with their prices, and the limits on one case.

    Prices are in the reward's unit. `known` columns arrive free with every case, and
    `reward_price` is what it costs to find out a reward. A `retired` source is no longer sold.

    `wait` is how many seconds after its action a case may still be told its reward, and `silence`
    is the reward of one that never was. By default cases wait for ever and silence teaches nothing.

    `payoffs` says what each action earns for each outcome, as in `{"approve": {"repaid": 0.15,
    "default": -0.6}, "decline": 0}`, and `stake` names a known column that multiplies them. Cases
    may then be told their outcome, and `silence` may name one.

    `reward_range` holds every reward, and None means no bounds. By default it is (0, 1) or, with
    payoffs, their least and greatest; with a stake there are then no bounds.

    `schema` says how the values of a column are written: a `ColumnSchema`, a mapping of its fields,
    or just a kind, as in `{"ward": "category"}`. A table that trains an agent fills it in.
    """

    actions: tuple[Action, ...]
    sources: tuple[Source, ...]
    known: tuple[str, ...]
    max_sources: int | None
    max_spend: float | None
    reward_range: tuple[float, float] | None
    reward_price: float
    retired: tuple[str, ...]
    wait: float | None
    silence: float | Outcome | None  # a float is a reward
    payoffs: Payoffs | None
    stake: str | None
    schema: Mapping[str, ColumnSchema] = field(compare=False, repr=False)

    def __init__(
        self,
        actions: Iterable[Action],
        sources: Sources = (),
        known: Iterable[str] = (),
        max_sources: int | None = None,
        max_spend: float | None = None,
        reward_range: tuple[float, float] | EllipsisType | None = ...,
        reward_price: float = 0.0,
        retired: Iterable[str] = (),
        wait: float | timedelta | None = None,
        silence: float | Outcome | None = None,
        payoffs: PayoffTable | None = None,
        stake: str | None = None,
        schema: Mapping[str, ColumnTerms] | None = None,
    ) -> None:
        seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
        actions = _actions(actions)
        table = None if payoffs is None else Payoffs(payoffs, actions)
        vars(self).update(
            actions=actions,
            sources=checked_sources(sources),
            known=tuple(checked_name("a known column", c) for c in checked_list("known", known)),
            max_sources=None if max_sources is None else checked_count("max_sources", max_sources),
            max_spend=None if max_spend is None else checked_number("max_spend", max_spend, 0),
            reward_range=_reward_range(reward_range, table, stake),
            reward_price=checked_number("reward_price", reward_price, least=0),
            retired=tuple(dict.fromkeys(checked_list("retired", retired))),
            wait=None if seconds is None else checked_number("wait", seconds),
            silence=None if silence is None else _silence(silence, table),
            payoffs=table,
            stake=None if stake is None else checked_name("stake", stake),
        )
        self._check_payoffs()
        self._check_waiting()
        if len(self.columns) > MOST_COLUMNS:
            raise InputError(f"{len(self.columns):,} columns is over the limit of {MOST_COLUMNS:,}")
        if self.columns:
            bundles = [source.name for source in self.sources if source.columns]
            _distinct("sources and known", [column.name for column in self.columns] + bundles)
        for name in self.retired:
            self.source(name)
        vars(self)["schema"] = _schema({} if schema is None else schema, self.columns)

    def _check_payoffs(self) -> None:
        if self.stake is not None and self.payoffs is None:
            raise InputError("a stake multiplies the payoffs, so give payoffs too")
        if self.stake is not None and self.stake not in self.known:
            known = shown(list(self.known))
            raise InputError(f"the stake {self.stake!r} must be among the known columns, {known}")
        if self.payoffs and self.stake is None:
            for payoff in (self.payoffs.least, self.payoffs.most):
                self.check_within_range(f"the payoff {payoff:g} is", payoff)

    def _check_waiting(self) -> None:
        if self.wait is not None and self.wait <= 0:
            raise InputError(f"wait must be above 0 seconds, not {self.wait:g}")
        if self.silence is not None and self.wait is None:
            raise InputError("silence needs a wait: say how long a reward may take to come")
        if isinstance(self.silence, float):
            self.check_within_range(f"silence is {self.silence:g}, which is", self.silence)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """Known columns, then each source's. A change to the problem only ever appends."""
        columns = [Column(name, None) for name in self.known]
        for source in self.sources:
            names = [f"{source.name}.{part}" for part in source.columns or ()] or [source.name]
            columns += [Column(name, source) for name in names]
        return tuple(columns)

    @cached_property
    def source_index(self) -> dict[str, int]:
        return {source.name: index for index, source in enumerate(self.sources)}

    @cached_property
    def action_index(self) -> dict[Action, int]:
        return {action: index for index, action in enumerate(self.actions)}

    def source(self, name: object) -> Source:
        if not isinstance(name, str) or name not in self.source_index:
            raise InputError(unknown_name("source", name, self.source_index))
        return self.sources[self.source_index[name]]

    def action(self, name: object) -> Action:
        """The action as this problem spells it."""
        name = _unwrapped(name)
        if not isinstance(name, str | int | float) or name not in self.action_index:
            raise InputError(unknown_name("action", name, map(str, self.actions)))
        return self.actions[self.action_index[name]]

    def outcome(self, name: object) -> Outcome:
        """The outcome as this problem spells it."""
        if self.payoffs is None:
            raise InputError("the problem has no payoffs, so it has no outcomes: tell a reward")
        return self.payoffs.outcome(name)

    def payoff(self, action: Action, outcome: Outcome, known: Sequence[Any] = ()) -> float:
        """What an action earns for an outcome, in a case with these `known` values."""
        assert self.payoffs is not None
        return self.payoffs.by_action[action][self.payoffs.place(outcome)] * self.stake_in(known)

    def stake_in(self, known: Sequence[Any]) -> float:
        """What multiplies the payoffs of a case with these `known` values."""
        return 1.0 if self.stake is None else float(known[self.known.index(self.stake)])

    def check_stake(self, stake: object) -> None:
        """Refuse a stake that is missing, negative, no number, or too large for `reward_range`."""
        assert self.payoffs is not None
        what = f"the stake {self.stake!r}"
        if stake is None:
            raise InputError(f"{what} is missing")
        amount = checked_number(what, str(stake) if isinstance(stake, bool) else stake, least=0)
        low, high = self.reward_limits
        for payoff in (self.payoffs.least, self.payoffs.most):
            reward = amount * payoff
            if not low - abs(low) * ROUNDING <= reward <= high + abs(high) * ROUNDING:
                self.check_within_range(f"{what} is {amount:g}, and could earn {reward:g},", reward)

    @cached_property
    def reward_limits(self) -> tuple[float, float]:
        """The least and the greatest reward that may be told."""
        return self.reward_range or (-LARGEST_REWARD, LARGEST_REWARD)

    def check_within_range(self, subject: str, reward: float) -> None:
        """Refuse a reward beyond the limits, in a message that starts with `subject`."""
        low, high = self.reward_limits
        if not low <= reward <= high:
            limits = "reward_range" if self.reward_range else "the limits of any reward"
            raise InputError(f"{subject} outside {limits} ({low:g}, {high:g})")

    def with_action(self, action: Action, payoffs: Payoff | None = None) -> Self:
        """Add an action. A problem with payoffs needs those of the new action."""
        actions = _actions((*self.actions, action))
        if self.payoffs is None:
            if payoffs is not None:
                raise InputError(f"the problem has no payoffs, so {shown(action)} can have none")
            return replace(self, actions=actions)
        if payoffs is None:
            outcomes = shown(list(self.payoffs.outcomes))
            raise InputError(
                f"give payoffs= for {shown(action)}: one number, or one for each of {outcomes}"
            )
        derived = self.reward_range == _reward_range(None, self.payoffs, self.stake)
        return replace(
            self,
            actions=actions,
            payoffs=Payoffs({**self.payoffs, action: payoffs}, actions),
            reward_range=None if derived else self.reward_range,
        )

    def with_source(self, source: Source | str) -> Self:
        """Add a source, or put a retired one on sale again."""
        source = source if isinstance(source, Source) else Source(source)
        if source.name in self.retired:
            if replace(self.source(source.name), price=source.price) != source:
                raise InputError(f"retired source {source.name!r} was declared differently")
            still_retired = tuple(name for name in self.retired if name != source.name)
            return replace(self.with_price(source.name, source.price), retired=still_retired)
        return replace(self, sources=(*self.sources, source))

    def without_source(self, name: str) -> Self:
        return replace(self, retired=(*self.retired, self.source(name).name))

    def with_price(self, name: str, price: float) -> Self:
        repriced = replace(self.source(name), price=price)
        return replace(self, sources=tuple(repriced if s.name == name else s for s in self.sources))

    def with_schema(self, schema: Mapping[str, ColumnTerms]) -> Self:
        """Set the schema of these columns, and keep that of the others."""
        return replace(self, schema={**self.schema, **_schema(schema, self.columns)})

    def without_spellings(self, unwanted: Collection[tuple[str, str]] | None = None) -> Self:
        """Take these columns' categories, or all, out of the schema's spellings."""
        schema = {}
        for name, column in self.schema.items():
            kept = [x for x in column.spellings if unwanted and (name, x) not in unwanted]
            schema[name] = replace(column, spellings=tuple(kept))
        return replace(self, schema=schema)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, which `from_dict` reads back."""
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        plain["sources"] = tuple(map(asdict, self.sources))
        plain["payoffs"] = self.payoffs and self.payoffs.to_dict()
        plain["schema"] = {name: column.to_dict() for name, column in self.schema.items()}
        return plain

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(**{**data, "sources": [Source(**source) for source in data["sources"]]})


def _schema(given: Mapping[str, ColumnTerms], columns: Sequence[Column]) -> dict[str, ColumnSchema]:
    if not isinstance(given, Mapping):
        raise InputError(f"schema must map columns to their kinds, not {shown(given)}")
    names = dict.fromkeys(column.name for column in columns)
    schema = {}
    for name, terms in given.items():
        if name not in names:
            raise InputError(f"schema: {unknown_name('column', name, names)}")
        try:
            schema[name] = ColumnSchema.of(terms)
            if schema[name].kind not in LIVE_KINDS:
                raise InputError(unknown_name("kind", schema[name].kind, LIVE_KINDS))
        except InputError as error:
            raise InputError(f"the schema of {name!r}: {error}") from None
    return schema


def _reward_range(
    given: Any, payoffs: Payoffs | None, stake: str | None
) -> tuple[float, float] | None:
    if given is not ... and given is not None:
        return _interval("reward_range", given)
    if payoffs is None:
        return (0.0, 1.0) if given is ... else None
    return (payoffs.least, payoffs.most) if stake is None else None


def _silence(given: object, payoffs: Payoffs | None) -> float | Outcome:
    """Text names an outcome, and so does an integer where the outcomes are integers."""
    if payoffs and isinstance(given, str | type(payoffs.outcomes[0])):
        try:
            return payoffs.outcome(given)
        except InputError as error:
            raise InputError(f"silence: {error}") from None
    return checked_number("silence", given)


def _actions(actions: Iterable[Action]) -> tuple[Action, ...]:
    listed = checked_list("actions", actions)
    if len(listed) > MOST_ACTIONS:
        raise InputError(f"{len(listed):,} actions is over the limit of {MOST_ACTIONS:,}")
    listed = tuple(map(_unwrapped, listed))
    if all(isinstance(action, bool) for action in listed):
        return _distinct("actions", listed)
    if all(isinstance(action, numbers.Integral) for action in listed):
        return _distinct("actions", map(int, listed))
    if all(isinstance(action, int | float) for action in listed):
        return _distinct("actions", (checked_number("an action", action) for action in listed))
    return _distinct("actions", (checked_name("an action", action) for action in listed))
