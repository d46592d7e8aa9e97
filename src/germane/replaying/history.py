"""A replay's per-case rows, kept as arrays until somebody asks for a frame or for records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from germane.agent.casework import NUMBERED
from germane.kernels.state import AnyArray
from germane.problem import Problem
from germane.records import Record
from germane.replaying.loop import Rows

NEVER = -1  # the tick of a fact that did not come


@dataclass
class History:
    problem: Problem
    revealing: AnyArray  # [action]: whether taking it shows how the case turned out
    _raws: list[pl.DataFrame] = field(default_factory=list)
    _places: list[AnyArray] = field(default_factory=list)
    _columns: dict[str, list[AnyArray]] = field(default_factory=dict)
    _first_row: int = 0

    def start_block(self, raw: pl.DataFrame, places: AnyArray, first_row: int) -> None:
        self._places.append(places)
        self._raws.append(raw)
        self._first_row = first_row

    def add(self, rows: Rows) -> None:
        arrays: dict[str, AnyArray] = {
            "row": rows.sequence + self._first_row,
            "action": rows.actions,
            "probability": rows.probabilities,
            "reward": rows.rewards,
            "spent": rows.spends,
            "wants_reward": rows.wants_reward,
            "decided_at": rows.decided_at,
            "purchase_counts": rows.purchase_counts,
            "repeats": rows.repeats,
            "purchases": rows.purchases[: rows.purchased].copy(),
        }
        if self.problem.payoffs:
            arrays["outcome"] = rows.outcomes[rows.sequence]
        for name, array in arrays.items():
            self._columns.setdefault(name, []).append(array)

    def decisions(self) -> pl.DataFrame:
        names = ("row", "action", "probability", "reward", "spent", "wants_reward")
        frame = pl.DataFrame({name: self._whole(name) for name in names})
        if payoffs := self.problem.payoffs:
            outcomes = pl.Series("outcome", payoffs.outcomes).gather(self._whole("outcome"))
            frame = frame.with_columns(outcomes)
        return frame.with_columns(
            row=pl.Series(np.concatenate(self._places)).gather(frame["row"]),
            action=pl.Series(self.problem.actions).gather(frame["action"]),
        )

    def records(self) -> Iterator[Record]:
        """The records that an agent would hold, had it been given these cases one by one."""
        problem, decisions = self.problem, self.decisions()
        raw = pl.concat(self._raws, how="vertical_relaxed").fill_nan(None)
        rows = raw[self._whole("row")].iter_rows() if raw.width else [()] * len(decisions)
        decided_at = self._whole("decided_at")
        rewarded_at, told_at = self._feedback_ticks()
        places = {column.name: place for place, column in enumerate(problem.columns)}

        def value(name: str, row: tuple[Any, ...]) -> Any:
            if name in places:
                return row[places[name]]
            return {c: row[places[f"{name}.{c}"]] for c in problem.source(name).columns or ()}

        cases = zip(rows, decisions.iter_rows(), self._baskets(), strict=True)
        for case, (row, decision, bought) in enumerate(cases):
            _, action, probability, reward, spent, wanted, *outcome = decision
            rewarded = rewarded_at[case] != NEVER
            observed = outcome and told_at[case] != NEVER
            yield Record(
                f"{NUMBERED}{case}",
                case,
                known=row[: len(problem.known)],
                bought=bought,
                values=tuple([value(name, row) for name in bought]),
                spent=spent,
                action=action,
                probability=probability,
                wants_reward=wanted,
                decided_at=int(decided_at[case]),
                reward=reward if rewarded else None,
                rewarded_at=rewarded_at[case] if rewarded else None,
                outcome=outcome[0] if observed else None,
                observed_at=told_at[case] if observed else None,
            )

    def _baskets(self) -> Iterator[tuple[str, ...]]:
        """The names of each case's sources. Equal baskets share one tuple."""
        purchases, end, names = self._whole("purchases"), 0, list(self.problem.source_index)
        counts, repeats = self._whole("purchase_counts").tolist(), self._whole("repeats").tolist()
        known: dict[bytes, tuple[str, ...]] = {}
        for count, repeat in zip(counts, repeats, strict=True):
            end += 0 if repeat else count
            basket = purchases[end - count : end]
            if (key := basket.tobytes()) not in known:
                known[key] = tuple(names[source] for source in basket)
            yield known[key]

    def _whole(self, name: str) -> AnyArray:
        return np.concatenate(self._columns[name])

    def _feedback_ticks(self) -> tuple[list[int], list[int]]:
        """When each case had its reward, and when it was told anything.

        A fixed payoff follows its decision. The rest come in case order, at the ticks left over.
        """
        decided_at, actions = self._whole("decided_at"), self._whole("action")
        fixed_payoffs = self.problem.payoffs.fixed if self.problem.payoffs else {}
        fixed = np.array([action in fixed_payoffs for action in self.problem.actions])[actions]
        told = self._whole("wants_reward") & self.revealing[actions]
        taken = np.concatenate([decided_at, decided_at[fixed] + 1])
        told_at = np.full_like(decided_at, NEVER)
        told_at[told] = np.setdiff1d(np.arange(len(taken) + told.sum()), taken, assume_unique=True)
        return np.where(fixed, decided_at + 1, told_at).tolist(), told_at.tolist()
