"""What an evaluation found."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from germane.agent import Agent
from germane.evaluation.estimators import Estimate
from germane.wording import amount, for_notebook


@dataclass(frozen=True)
class Evaluation:
    """A policy's net value per case: its reward less `mean_spend`.

    `estimate`, `low` and `high` are the doubly robust entry of `estimates`. `logged` is the
    logger's own net value on the same cases, and `lift` is the policy's lead over it.
    """

    estimate: float
    low: float
    high: float
    effective_cases: float
    cases: int
    policy: str
    mean_spend: float
    logged: float
    lift: Estimate
    probabilities: str  # "logged", "estimated" or, where every outcome is known, "unused"
    estimates: dict[str, Estimate] = field(repr=False)
    notes: list[str] = field(repr=False)
    agent: Agent | None = field(repr=False)  # the one that "learn" trained

    @property
    def scale(self) -> float:
        """The size to which figures are rounded."""
        return max(abs(self.estimate), abs(self.logged), (self.high - self.low) / 10)

    @property
    def finding(self) -> list[str]:
        """The result in plain sentences."""

        def said(estimate: float, low: float, high: float) -> str:
            texts = [amount(x, self.scale) for x in (estimate, low, high)]
            return "{} per case (95% interval {} to {})".format(*texts)

        lift, logged = self.lift, f"the {amount(self.logged, self.scale)} that the log netted"
        if lift.low > 0:
            verdict = f"That beats {logged}, by {said(*lift)}."
        elif lift.high < 0:
            verdict = f"That falls short of {logged}, by {said(-lift[0], -lift.high, -lift.low)}."
        else:
            verdict = f"That cannot be told apart from {logged}: the lead is {said(*lift)}."
        spend = f", after spending {amount(self.mean_spend, self.scale)}" * bool(self.mean_spend)
        label = ", with estimated probabilities" * (self.probabilities == "estimated")
        return [
            f"The policy {self.policy!r} would have netted "
            f"{said(self.estimate, self.low, self.high)}{spend}.",
            verdict,
            f"This rests on {self.cases:,} cases, which count as {self.effective_cases:,.0f} "
            f"once weighted{label}.",
        ]

    def to_dict(self) -> dict[str, Any]:
        figures = {name: value for name, value in vars(self).items() if name != "agent"}
        estimates = {name: estimate._asdict() for name, estimate in self.estimates.items()}
        return figures | {"lift": self.lift._asdict(), "estimates": estimates}

    def _repr_html_(self) -> str:
        rows = [{"estimator": name, **each._asdict()} for name, each in self.estimates.items()]
        return for_notebook(self.finding + self.notes, pl.DataFrame(rows))
