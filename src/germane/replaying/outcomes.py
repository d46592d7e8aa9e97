"""Sets a payoff table against the outcomes and the stakes in a table of cases."""

import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from germane.errors import InputError, shown, unknown_name
from germane.kernels.state import AnyArray
from germane.payoffs import Action, Payoffs
from germane.problem import Problem
from germane.tables import Reading, read_payoffs
from germane.tables.payoffs import PayoffSource, plain_name
from germane.wording import listed

MOST_DESCRIBED = 24  # payoffs; a larger table is not repeated in the notes


def payoffs_for(
    source: PayoffSource, outcomes: Iterable[Any], decimal: str | None, actions: Iterable[Any] = ()
) -> Payoffs:
    """The payoffs that a mapping or a file gives, which name the actions too."""
    table = read_payoffs(source, Reading(decimal=decimal), actions=actions, outcomes=outcomes)
    if not hasattr(table, "keys"):
        raise InputError(f"payoffs must map each action to what it earns, not {shown(table)}")
    names: list[Action] = list(table)
    if table is not source and all(re.fullmatch(r"0|-?[1-9]\d*", str(name)) for name in names):
        names = list(map(int, names))
    return Payoffs(table, Problem(names).actions)


def outcome_places(payoffs: Payoffs, column: pl.Series) -> pl.Series:
    """Each row's place among the outcomes, however the column spells them. Null stays null."""
    exact = {str(outcome): place for place, outcome in enumerate(payoffs.outcomes)}
    loose = {plain_name(name): place for name, place in exact.items()}
    texts = column.cast(pl.String)
    places = {}
    for name in texts.unique().drop_nulls().sort():
        places[name] = exact.get(name, loose.get(plain_name(name)))
        if places[name] is None:
            unknown = unknown_name("outcome", name, exact)
            raise InputError(f"the payoffs do not cover the column {column.name!r}: {unknown}")
    return texts.replace_strict(places, default=None, return_dtype=pl.Int64)


def checked_stakes(problem: Problem, column: pl.Series, places: AnyArray) -> AnyArray:
    """The stakes as floats. `places` are the rows' own in the table, for naming a bad one."""
    stakes = column.cast(pl.Float64).fill_nan(None)
    for row in (*stakes.is_null().arg_true().head(1), stakes.arg_min(), stakes.arg_max()):
        try:
            if row is not None:
                problem.check_stake(stakes[row])
        except InputError as error:
            raise InputError(f"row {places[row] + 1}: {error}") from None
    return stakes.to_numpy()


def staked_range(payoffs: Payoffs, largest_stake: float) -> tuple[float, float]:
    """Bounds on the reward of any case whose stake is at most `largest_stake`."""
    stake = largest_stake or 1.0
    return min(payoffs.least * stake, 0.0), max(payoffs.most * stake, 0.0)


def described(problem: Problem) -> list[str]:
    """The payoffs in a sentence, so that a reader can see that they were understood."""
    payoffs = problem.payoffs
    if payoffs is None or len(payoffs) * len(payoffs.outcomes) > MOST_DESCRIBED:
        return []

    def earnings(action: Action) -> str:
        if action in payoffs.fixed:
            return f"{payoffs.fixed[action]:,g}"
        pairs = zip(payoffs.by_action[action], payoffs.outcomes, strict=True)
        return ", ".join(f"{amount:,g} for {outcome!r}" for amount, outcome in pairs)

    unit = "" if problem.stake is None else f", times {problem.stake!r}"
    return [f"Payoffs{unit}: {'; '.join(f'{a!r} earns {earnings(a)}' for a in payoffs)}."]


def hidden_outcomes(problem: Problem, always_seen: bool) -> list[str]:
    """A note on the actions after which the learner is told nothing."""
    if always_seen or not problem.payoffs or not problem.payoffs.fixed:
        return []
    return [
        f"No outcome was seen after {listed(list(problem.payoffs.fixed))}. If you learn the "
        "outcome whatever is done, say --outcome-always-seen."
    ]
