"""Feeds blocks of rows to the compiled loop, a stretch at a time."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from germane.agent import Agent
from germane.agent.engine import Engine
from germane.arguments import checked_count, checked_seed
from germane.kernels.columns import Columns
from germane.kernels.state import AnyArray
from germane.learners import Learner
from germane.problem import Problem
from germane.replaying.history import History
from germane.replaying.loop import Rows, Waiting, play
from germane.replaying.run import Run, Totals, summarise
from germane.replaying.task import Block

Progress: TypeAlias = Callable[[int, int], None]  # cases played, and cases in all

STRETCHES = 100  # points on a learning curve
MOST_CELLS_PER_STRETCH = 2_000_000  # bounds memory, and the wait for progress or Ctrl-C


class Player:
    """One run of one learner over `cases` rows."""

    def __init__(
        self,
        problem: Problem,
        learner: Learner,
        cases: int,
        *,
        seed: int = 0,
        delay: int = 0,
        keep_log: bool = True,
        surcharge: float = 0.0,
        outcome_always_seen: bool = False,
        scale: float = 1.0,
        progress: Progress | None = None,
    ) -> None:
        self._engine = Engine(problem, learner, checked_seed(seed))
        delay = min(checked_count("delay", delay), cases)
        self._waiting = Waiting(delay, self._engine.case, outcome_always_seen)
        # [action]: whether taking it shows how the case turned out.
        self._revealing = ~self._engine.case.fixed | bool(outcome_always_seen)
        self._history = History(problem, self._revealing) if keep_log else None
        self._rows = Rows()
        self._stretches: list[Totals] = []
        self._cases, self._surcharge, self._progress = cases, surcharge, progress
        self._scale = scale
        longest = MOST_CELLS_PER_STRETCH // max(len(problem.columns), 10)
        self._stretch = max(1, min(cases // STRETCHES, longest))

    def play(self, block: Block, sequence: AnyArray) -> None:
        """Play the rows of `block` that `sequence` lists, in that order."""
        rows = self._rows
        rows.values, rows.outcomes, rows.payoffs = (
            Columns(block.values),
            block.outcomes,
            block.payoffs,
        )
        if self._history:
            self._history.start_block(block.raw, block.places, self._waiting.decided)
        for start in range(0, len(sequence), self._stretch):
            stretch = sequence[start : start + self._stretch]
            rows.prepare(stretch, self._engine.case, self._history is not None)
            self._drive()
            spend = float(rows.spends.sum()) + self._surcharge * len(stretch)
            asked = rows.wants_reward & self._revealing[rows.actions]
            sums = float(rows.rewards.sum()), spend, int(asked.sum())
            self._stretches.append(Totals(len(stretch), *sums, rows.times_bought))
            if self._history:
                self._history.add(rows)
            if self._progress:
                self._progress(self._waiting.decided, self._cases)

    def finish(self, notes: list[str], baselines: dict[str, Run]) -> Run:
        """Deliver the rewards still on their way, and sum up."""
        self._waiting.delay = 0
        self._rows.prepare(np.empty(0, np.int64), self._engine.case, keep_log=False)
        self._drive()
        engine, history, cases = self._engine, self._history, self._waiting.decided
        return Run(
            **vars(summarise(engine.problem, self._stretches)),
            problem=engine.problem,
            learner=engine.learner,
            notes=notes,
            baselines=baselines,
            stretches=self._stretches,
            scale=self._scale,
            _decisions=history.decisions if history else None,
            relevance=Agent.resumed(engine, (), cases).relevance,
            _agent=lambda: Agent.resumed(engine, history.records() if history else (), cases),
        )

    def _drive(self) -> None:
        model = self._engine.model
        while True:
            play(model, self._engine.case, self._rows, self._waiting)
            if not model.crowded:
                return
            model.make_room()
