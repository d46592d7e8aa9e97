"""Refusals, at construction, of problems that a learner could not play."""

from collections.abc import Iterable

from germane.errors import UnsupportedError
from germane.learners.case import ROUNDING
from germane.problem import Problem, Source

MOST_BYTES = 2e9


def require_affordable(problem: Problem, sources: Iterable[Source], learner: str) -> None:
    """Refuse caps that would stop a learner from buying all of `sources` for every case."""
    prices = [source.price for source in sources if source.name not in problem.retired]
    if problem.max_sources is not None and problem.max_sources < len(prices):
        raise UnsupportedError(
            f"{learner} buys {len(prices):,} of the sources for every case, "
            f"so it cannot honour max_sources={problem.max_sources}"
        )
    if problem.max_spend is not None and sum(prices) > problem.max_spend * (1 + ROUNDING):
        raise UnsupportedError(
            f"{learner} spends {sum(prices):g} on every case, "
            f"so it cannot honour max_spend={problem.max_spend:g}"
        )


def require_bounds(problem: Problem, learner: str) -> None:
    if problem.reward_range is None:
        which = "reward" if problem.stake is None else f"payoff times any {problem.stake!r}"
        raise UnsupportedError(
            f"{learner} needs bounds on the reward: give a reward_range that holds any {which}"
        )


def require_memory(size: float, what: str) -> None:
    if size > MOST_BYTES:
        raise UnsupportedError(
            f"{what} would take over {MOST_BYTES / 1e9:g} GB: use fewer columns or actions"
        )
