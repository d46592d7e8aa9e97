"""Logs whose rewards follow from their outcomes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from germane.agent.logged import Logged, action_named
from germane.errors import InputError
from germane.kernels.state import AnyArray
from germane.payoffs import Action, Payoffs
from germane.problem import Problem
from germane.replaying.outcomes import checked_stakes, outcome_places, payoffs_for
from germane.tables import Table
from germane.tables.payoffs import PayoffSource
from germane.tables.reading import find_name


@dataclass(frozen=True)
class Earnings:
    """What any action would have earned on a row that shows its outcome."""

    payoffs: Payoffs
    stake: str | None

    @classmethod
    def of(
        cls, logged: Logged, payoffs: PayoffSource, stake: str | None, decimal: str | None
    ) -> Self:
        if "outcome" not in logged.facts.columns:
            raise InputError("payoffs need the log's outcomes: name their column with --outcome")
        seen, taken = (logged.facts[n].unique().drop_nulls() for n in ("outcome", "action"))
        stake = None if stake is None else find_name("column", stake, logged.values)
        return cls(payoffs_for(payoffs, seen, decimal, taken), stake)

    @property
    def actions(self) -> list[Action]:
        return list(self.payoffs)

    def stakes(self, logged: Logged) -> AnyArray:
        if self.stake is None:
            return np.ones(len(logged))
        problem = Problem(self.actions, known=[self.stake], payoffs=self.payoffs, stake=self.stake)
        column = Table(logged.values[self.stake].to_frame(self.stake), []).numbers(self.stake)
        return checked_stakes(problem, column, np.arange(len(logged)))

    def rewards(self, logged: Logged, actions: AnyArray) -> AnyArray:
        """[row, draw]: what `actions` [row, draw] earn, or NaN if that takes an unseen outcome."""
        unseen = [self.payoffs.fixed.get(action, np.nan) for action in self.payoffs]
        table = np.column_stack([list(self.payoffs.by_action.values()), unseen])
        outcomes = outcome_places(self.payoffs, logged.facts["outcome"]).fill_null(-1).to_numpy()
        rewards: AnyArray = table[actions, outcomes[:, None]] * self.stakes(logged)[:, None]
        return rewards

    def applied_to(self, logged: Logged) -> Logged:
        """The log with the rewards that the payoffs give, and its own where they give none."""
        taken = logged.facts["action"]
        places = {a: self.actions.index(action_named(a, self.actions)) for a in taken.unique()}
        numbers = taken.replace_strict(places, return_dtype=pl.Int64).to_numpy()
        rewards = pl.Series(self.rewards(logged, numbers[:, None])[:, 0]).fill_nan(None)
        outcomes = outcome_places(self.payoffs, logged.facts["outcome"])
        facts = logged.facts.with_columns(
            reward=rewards.fill_null(logged.facts["reward"]),
            outcome=pl.Series(self.payoffs.outcomes).gather(outcomes),
        )
        return replace(logged, facts=facts)
