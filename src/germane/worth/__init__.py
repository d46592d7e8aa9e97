"""Which sources repay their price, worked out from any learner's log. See docs/worth.md."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from germane.errors import InputError
from germane.problem import Problem
from germane.records import Record
from germane.worth.appraisal import Appraisal
from germane.worth.finding import MEANING, finding, ranked
from germane.worth.gains import Gain
from germane.worth.sample import Sample

__all__ = ["MEANING", "finding", "ranked", "worth"]

_SCHEMA: dict[str, Any] = {
    "source": pl.String,
    "price": pl.Float64,
    "bought_share": pl.Float64,
    "gain": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
    "verdict": pl.String,
    "bought": pl.Int64,
    "substitutes": pl.List(pl.String),
    "steers": pl.List(pl.String),
}


def worth(problem: Problem, records: Iterable[Record]) -> pl.DataFrame:
    """One row per source, in the problem's order."""
    decided = [record for record in records if record.action is not None]
    if not decided:
        raise InputError(
            "worth is worked out from the agent's log, which is empty: decide some cases and tell "
            "their rewards first, or replay with keep_log=True"
        )
    sample = Sample(problem, decided)
    appraisal = Appraisal(sample) if np.isfinite(sample.rewards).any() else None
    names = list(problem.source_index)
    low, high = sample.reward_range
    stake = float(sample.stakes.mean())
    rows = []
    for number, source in enumerate(problem.sources):
        bought = int(sample.times_bought[number])
        row = (source.name, source.price, bought / len(decided))
        if appraisal and (gain := appraisal.gains.get(number)):
            alike, steered = appraisal.substitutes[number], appraisal.steered[number]
            linked = [[names[other] for other in sorted(group)] for group in (alike, steered)]
            rows.append((*row, *gain, _verdict(gain, source.price), bought, *linked))
        else:
            rows.append((*row, None, 0.0, (high - low) * stake, "undecided", bought, [], []))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _verdict(gain: Gain, price: float) -> str:
    return "keep" if gain.low > price else "drop" if gain.high < price else "undecided"
