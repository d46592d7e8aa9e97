"""Three estimates of a policy's value from weighted cases, and when to trust none of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from germane.errors import InputError
from germane.kernels.state import AnyArray
from germane.wording import share

DOUBLY_ROBUST = "doubly_robust"
Z = 1.96
FEWEST_CASES = 30
MOST_UNCOVERED = 0.05  # of cases; up to this, intervals widen to allow for them


class Estimate(NamedTuple):
    """With its 95% interval."""

    estimate: float
    low: float
    high: float


def effective_cases(weights: AnyArray) -> float:
    """How many equally weighted cases would tell as much (Kish, 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def checked_coverage(weights: AnyArray, unanswered: float) -> float:
    """The share of cases on which the log is silent about the policy. Raises if it is too thin.

    Weights average 1 if the logger could always have taken the policy's action. A shortfall
    is the share of cases where it could not, or all but never did.
    """
    effective, mean = effective_cases(weights), weights.mean()
    error = weights.std() / np.sqrt(len(weights))
    if effective < FEWEST_CASES:
        raise InputError(
            f"coverage is too thin: the log took this policy's actions so seldom that its "
            f"{len(weights):,} cases count as {effective:.0f}, and {FEWEST_CASES} are needed"
        )
    if 1 - mean - 3 * error > MOST_UNCOVERED:
        raise InputError(
            f"coverage is too thin: in about {share(1 - mean)} of cases the log never, or all but "
            "never, shows a reward for this policy's action. If it should, check the probabilities"
        )
    if mean - 1 - 4 * error > MOST_UNCOVERED:
        raise InputError(
            f"the probabilities do not fit the log: this policy's actions were taken {mean:.2f} "
            "times as often as they say"
        )
    return float(max(1 - mean - error, 0) + unanswered)


@dataclass(frozen=True)
class Outcomes:
    """Arrays over the cases scored."""

    rewards: AnyArray  # NaN where none was seen
    spend: AnyArray  # the policy's
    weights: AnyArray  # the policy's chance of the logged action over the logger's, times `seen`
    seen: AnyArray  # one over the chance that the reward was seen, or 0 if it was not
    expected: AnyArray  # the model's reward for the logged action
    expected_of_policy: AnyArray
    doubt: float  # the share of cases on which the log is silent

    def estimates(self, modelled: bool) -> dict[str, Estimate]:
        """`modelled` says that the probabilities were estimated."""
        weights, rewards = self.weights, np.nan_to_num(self.rewards)
        plain = (weights * rewards).mean()
        normalised = plain / weights.mean()
        linearised = normalised + weights * (rewards - normalised) / weights.mean()
        scores = {
            DOUBLY_ROBUST: self._robust(),
            "self_normalised": linearised,
            "inverse_propensity": weights * rewards,
        }
        least = float(np.nanmin(self.rewards) - self.spend.mean())
        intervals = {name: self._interval(x - self.spend, normalised) for name, x in scores.items()}
        if modelled:  # errors in the probabilities bias the plain sum, and cancel in the ratio
            alone, ratio = intervals["inverse_propensity"], intervals["self_normalised"]
            ends = min(alone.low, ratio.low), max(alone.high, ratio.high)
            intervals["inverse_propensity"] = Estimate(alone.estimate, *ends)
        return {
            name: each._replace(low=min(max(each.low, least), each.estimate))
            for name, each in intervals.items()
        }

    def against_logger(self, logger_spend: float) -> tuple[float, Estimate]:
        """The logger's own net value, and the policy's lead over it, paired case by case."""
        own = self.expected + self.seen * np.nan_to_num(self.rewards - self.expected)
        lead = self._interval(self._robust() - self.spend - own + logger_spend, own.mean())
        return float(own.mean() - logger_spend), lead

    def lead_over(self, others: AnyArray, their_spend: float) -> Estimate:
        """The lead over another policy, where the rewards of both are known for every case."""
        lead = self.rewards - self.spend - others + their_spend
        reach = Z * lead.std(ddof=1) / np.sqrt(len(lead)) + self.doubt * np.ptp(lead)
        return Estimate(*map(float, (lead.mean(), lead.mean() - reach, lead.mean() + reach)))

    def _robust(self) -> AnyArray:
        """The model's guess, corrected by its weighted errors (Dudík, Langford and Li, 2011)."""
        errors = np.nan_to_num(self.rewards - self.expected)
        scores: AnyArray = self.expected_of_policy + self.weights * errors
        return scores

    def _interval(self, scores: AnyArray, centre: float) -> Estimate:
        """A normal interval, widened for the rare, heavily weighted case that a sample may lack.

        The variance is at least what it would be if heavy cases erred like the rest, and each end
        adds half an effective case with the worst or best reward.
        """
        effective = effective_cases(self.weights)
        errors = np.nan_to_num(self.rewards - self.expected)
        even = np.average(errors**2, weights=self.weights) / effective
        mean, variance = scores.mean(), max(scores.var(ddof=1) / len(scores), even)

        def reach(gap: float) -> float:
            jump = gap / effective
            unseen = self.doubt * min(gap, 3 * np.nanstd(self.rewards))
            return float(jump / 2 + Z * np.sqrt(variance + jump**2 / 2) + unseen)

        below, above = centre - np.nanmin(self.rewards), np.nanmax(self.rewards) - centre
        return Estimate(*map(float, (mean, mean - reach(below), mean + reach(above))))
