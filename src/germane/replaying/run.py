"""What a replay found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from germane.agent import Agent
from germane.errors import InputError
from germane.kernels.state import AnyArray
from germane.learners import Learner
from germane.problem import Problem
from germane.wording import amount, for_notebook

LATELY = 0.2  # the last fifth of a run


@dataclass(frozen=True)
class Totals:
    """Sums over a stretch of cases."""

    cases: int
    reward: float
    spend: float
    rewards_asked: int
    times_bought: AnyArray


@dataclass(frozen=True)
class Summary:
    """Means per case over some part of a run."""

    cases: int
    mean_reward: float
    mean_spend: float  # on sources
    asked_share: float  # of cases whose reward the learner asked to see
    mean_net: float  # the reward, less the spend and the price of the rewards seen
    sources: dict[str, float]  # the share of cases for which each was bought


def summarise(problem: Problem, stretches: list[Totals]) -> Summary:
    cases = sum(stretch.cases for stretch in stretches)
    reward = sum(stretch.reward for stretch in stretches) / cases
    spend = sum(stretch.spend for stretch in stretches) / cases
    asked = sum(stretch.rewards_asked for stretch in stretches) / cases
    shares = np.sum([stretch.times_bought for stretch in stretches], axis=0) / cases
    net = reward - spend - asked * problem.reward_price
    sources = dict(zip(problem.source_index, shares.tolist(), strict=True))
    return Summary(cases, reward, spend, asked, net, sources)


@dataclass(frozen=True)
class Run(Summary):
    """A whole replay: its means, its course, and the agent that it trained."""

    problem: Problem = field(repr=False)
    learner: Learner
    notes: list[str] = field(repr=False)  # on how the table was read
    baselines: dict[str, "Run"] = field(repr=False)  # "nothing" and "everything", if asked for
    stretches: list[Totals] = field(repr=False)
    scale: float = field(repr=False)  # the size to which figures are rounded
    _decisions: Callable[[], pl.DataFrame] | None = field(repr=False)
    _agent: Callable[[], Agent] = field(repr=False)
    # The same as `agent.relevance`, without the wait for the agent's log to be built.
    relevance: Callable[[], pl.DataFrame] = field(repr=False)

    @cached_property
    def agent(self) -> Agent:
        """The agent as the replay left it, ready for more cases."""
        return self._agent()

    @property
    def side_by_side(self) -> dict[str, "Run"]:
        """This run and its baselines, under the names that a table or a chart gives them."""
        return {self.learner.name: self} | {f"buying {n}": r for n, r in self.baselines.items()}

    @property
    def kept_log(self) -> bool:
        return self._decisions is not None

    @cached_property
    def decisions(self) -> pl.DataFrame:
        """Per case: its `row` in the table, and its `reward` and `outcome`, seen or not."""
        if self._decisions is None:
            raise InputError("this replay kept no per-case rows; run it with keep_log=True")
        return self._decisions()

    @cached_property
    def lately(self) -> Summary:
        """The last fifth of the run, which shows where the learner ended up."""
        ends = np.cumsum([stretch.cases for stretch in self.stretches])
        first = np.searchsorted(ends, self.cases * (1 - LATELY), side="right")
        return summarise(self.problem, self.stretches[first:])

    @cached_property
    def course(self) -> list[Summary]:
        """The run in about a hundred consecutive parts."""
        return [summarise(self.problem, [stretch]) for stretch in self.stretches]

    @property
    def curve(self) -> list[tuple[int, float, float]]:
        """The cases, mean net and mean spend of each part of the course."""
        return [(part.cases, part.mean_net, part.mean_spend) for part in self.course]

    @property
    def finding(self) -> list[str]:
        """The result in plain sentences."""
        lately, said = self.lately, partial(amount, beside=self.scale)
        rivals = [f"{said(r.lately.mean_net)} buying {name}" for name, r in self.baselines.items()]
        return [
            f"Over the last {lately.cases:,} cases, {self.learner.name} netted "
            f"{said(lately.mean_net)} per case{', against ' * bool(rivals)}{' and '.join(rivals)}.",
            f"It earned {said(lately.mean_reward)} and spent {said(lately.mean_spend)}, buying "
            f"{sum(lately.sources.values()):.1f} of the {len(lately.sources):,} sources per case. "
            f"Over the whole run, learning included, it netted {said(self.mean_net)}.",
        ]

    def _repr_html_(self) -> str:
        shares = {"bought_share": self.sources, "lately": self.lately.sources}
        columns = {name: list(by_source.values()) for name, by_source in shares.items()}
        frame = pl.DataFrame({"source": list(self.sources)} | columns)
        return for_notebook(self.finding, frame.sort("lately", descending=True))
