"""What each action earns for each outcome."""

import numbers
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from germane.arguments import checked_name, checked_number
from germane.errors import InputError, shown, unknown_name

Action: TypeAlias = str | int | float | bool
Outcome: TypeAlias = str | int
Payoff: TypeAlias = float | Mapping[Any, float]  # one action's: a number, or one for each outcome
PayoffTable: TypeAlias = Mapping[Any, Payoff]  # by action

MOST_OUTCOMES = 1_000
LARGEST_REWARD = 1e100  # where no range is given; its square is still finite


class Payoffs(Mapping[Action, Payoff]):
    """A checked payoff table, which reads like the mapping that it was made from.

    An action that earns the same for every outcome has a *fixed* payoff, however it was written.
    Outcomes are sorted, and are integers if all of them spell one: keys in JSON can only be text.
    """

    def __init__(self, table: PayoffTable, actions: Sequence[Action]) -> None:
        given = _by_action(table, actions)
        rows = {a: _by_outcome(a, row) for a, row in given.items() if hasattr(row, "keys")}
        self.outcomes = _outcomes(rows)
        self._places = {_spelling(name) or "": place for place, name in enumerate(self.outcomes)}
        self.by_action: dict[Action, tuple[float, ...]] = {}  # in the order of `outcomes`
        for action, row in given.items():
            of = f"the payoff of {action!r}"
            self.by_action[action] = tuple(
                _amount(f"{of} for {outcome!r}", rows[action][spelling][1])
                if action in rows
                else _amount(of, row)
                for spelling, outcome in zip(self._places, self.outcomes, strict=True)
            )
        self.fixed = {a: row[0] for a, row in self.by_action.items() if min(row) == max(row)}
        self.least = min(map(min, self.by_action.values()))
        self.most = max(map(max, self.by_action.values()))
        if len(self.fixed) == len(actions):
            raise InputError("no action's payoff depends on the outcome, so there is none to learn")

    def place(self, name: object) -> int:
        """Where an outcome stands in `outcomes`. 1, 1.0, "1" and True name the same one."""
        place = self._places.get(name) if type(name) is str else None
        if place is None and (place := self._places.get(_spelling(name) or "")) is None:
            raise InputError(unknown_name("outcome", name, map(str, self.outcomes)))
        return place

    def outcome(self, name: object) -> Outcome:
        """The outcome as this table spells it."""
        return self.outcomes[self.place(name)]

    def to_dict(self) -> dict[Any, Payoff]:
        """With keys that JSON can hold."""
        return {a if type(a) is int else str(a): payoff for a, payoff in self.items()}

    def __getitem__(self, action: Action) -> Payoff:
        if action in self.fixed:
            return self.fixed[action]
        return dict(zip(self.outcomes, self.by_action[action], strict=True))

    def __iter__(self) -> Iterator[Action]:
        return iter(self.by_action)

    def __len__(self) -> int:
        return len(self.by_action)

    def __hash__(self) -> int:
        return hash((self.outcomes, frozenset(self.by_action.items())))

    def __repr__(self) -> str:
        return repr(dict(self))


def _spelling(name: Any) -> str | None:
    """One text for all the ways in which a file, a frame and a call may write an outcome."""
    plain = name.item() if getattr(name, "shape", None) == () else name
    if isinstance(plain, str):
        return {"true": "1", "false": "0"}.get(plain.casefold(), plain)
    if isinstance(plain, numbers.Integral) or (isinstance(plain, float) and plain.is_integer()):
        return str(int(plain))
    return repr(plain) if isinstance(plain, float) and plain == plain else None


def _amount(what: str, value: object) -> float:
    amount = checked_number(what, value)
    if abs(amount) > LARGEST_REWARD:
        raise InputError(f"{what} must be within {LARGEST_REWARD:g} of zero, not {amount:g}")
    return amount


def _by_action(table: PayoffTable, actions: Sequence[Action]) -> dict[Action, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"payoffs must map each action to what it earns, not {shown(table)}")
    named = {str(action): action for action in actions}
    spelled = {_spelling(action): str(action) for action in actions}
    given = {}
    for name, row in table.items():
        text = str(name) if str(name) in named else spelled.get(_spelling(name) or "", "")
        if text not in named:
            raise InputError(f"payoffs: {unknown_name('action', name, named)}")
        if named[text] in given:
            raise InputError(f"payoffs has {shown(name)} twice")
        given[named[text]] = row
    if missing := [action for action in actions if action not in given]:
        raise InputError(f"payoffs do not say what {missing[0]!r} earns")
    return {action: given[action] for action in actions}


def _by_outcome(action: Action, row: Any) -> dict[str, tuple[Any, Any]]:
    """Each outcome's name as given and its payoff, by its spelling."""
    cells = {}
    for name, amount in dict(row).items():
        spelling = checked_name(f"an outcome of {action!r}", _spelling(name) or name)
        if spelling in cells:
            raise InputError(f"the payoffs of {action!r} have {shown(name)} twice")
        cells[spelling] = (name, amount)
    return cells


def _outcomes(rows: dict[Action, dict[str, tuple[Any, Any]]]) -> tuple[Outcome, ...]:
    names = {spelling: cell[0] for row in rows.values() for spelling, cell in row.items()}
    if len(names) < 2:
        example = "{'approve': {'repaid': 0.15, 'default': -0.6}, 'decline': 0}"
        raise InputError(f"payoffs must name at least two outcomes, as in {example}")
    if len(names) > MOST_OUTCOMES:
        raise InputError(f"{len(names):,} outcomes is over the limit of {MOST_OUTCOMES:,}")
    for action, row in rows.items():
        if missing := [name for spelling, name in names.items() if spelling not in row]:
            raise InputError(f"payoffs do not say what {action!r} earns for {shown(missing[0])}")
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", spelling) for spelling in names):
        return tuple(sorted(map(int, names)))
    return tuple(sorted(str(name) if isinstance(name, str) else s for s, name in names.items()))
