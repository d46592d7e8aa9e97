"""What a learner is: settings (`Learner`) that start a compiled state (`Model`)."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.state import AnyArray, State
from germane.learners.case import Case
from germane.problem import Problem


class Model(State):
    """What a learner has learned, with the kernels that read and change it.

    `shop`, `weigh` and `estimate` only read the model. `note`, `learn` and `observe` apply facts
    and may use only what the log holds: the purchases and their values, the action,
    `wants_reward`, `decided_at` and the feedback.
    """

    clock: int  # facts applied so far
    crowded: bool  # set it when the next fact might not fit; the driver then calls `make_room`

    @kernel
    def shop(self, case: Case) -> None:
        """Call `case.want` for each source to buy next. Wanting none ends the buying."""

    @kernel
    def weigh(self, case: Case) -> None:
        """Set `case.chances`, zero on entry, in proportion to each allowed action's probability.

        May clear `case.wants_reward`. Without `case.explore`, favour the best known action.
        """
        raise NotImplementedError

    @kernel
    def note(self, case: Case) -> None:
        """Apply a fact: this case bought these values and took this action."""

    @kernel
    def learn(self, case: Case) -> None:
        """Apply a fact: the action taken earned `case.reward`. Called once for a case at most."""

    @kernel
    def observe(self, case: Case) -> None:
        """Apply a fact: the case was told `case.outcome` or, without one, `case.rewards`.

        Called for each feedback that is told or falls due, after `learn` if it brings the taken
        action's reward. The reward that an action with a fixed payoff has at once is no feedback.
        """

    @kernel
    def correct(self, case: Case) -> None:
        """Apply a fact: the case's feedback is `case.outcome` or `case.rewards` after all.

        That takes the place of all that `observe` and `correct` have heard of the case, which is
        in `case.retracted_outcome` and `case.retracted_rewards`. Neither `learn` nor `observe` is
        called. A model without this kernel is learned again from the corrected log.
        """

    @kernel
    def forget(self, case: Case) -> None:
        """Apply a fact: take this decided case's raw values out of the arrays.

        That includes categories that no other case has had. A model without this kernel is
        learned again from the log, without the case.
        """

    @kernel
    def expect(self, case: Case) -> None:
        """Set `case.chances` to each action's expected reward, in [0, 1], given what is bought."""
        for action in range(len(case.chances)):
            case.chances[action] = math.nan

    @kernel
    def estimate(self, case: Case) -> None:
        """Set `case.expected` to each action's expected reward, in the reward's own unit."""
        self.expect(case)
        span = case.reward_span if case.reward_span < math.inf else 1.0
        for action in range(len(case.chances)):
            case.expected[action] = case.reward_low + span * case.chances[action]

    def make_room(self) -> None:
        """Grow or tidy the arrays, which compiled code cannot do, and clear `crowded`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Learner(ABC):
    """A learner's settings. Subclasses are frozen dataclasses whose fields JSON can hold."""

    name: ClassVar[str]  # as `--learner` and saved files spell it
    # Raise it when the model's arrays change meaning: stored agents then relearn from their logs.
    version: ClassVar[int] = 1
    needs_bounds: ClassVar[bool] = True  # whether it refuses a problem without a `reward_range`

    @abstractmethod
    def start(self, problem: Problem) -> Model:
        """A model that knows nothing. Raises `UnsupportedError` for what it cannot honour."""

    def resume(self, problem: Problem, arrays: dict[str, AnyArray]) -> Model:
        """A model that knows `arrays`, for the same problem or one with more actions or sources."""
        model = self.start(problem)
        model.absorb(arrays)
        return model

    def upgrade(
        self, problem: Problem, arrays: dict[str, AnyArray], version: int
    ) -> dict[str, AnyArray] | None:
        """The `arrays` of an earlier `version` as this one keeps them, or None if it cannot tell.

        It is asked only where the log lacks some of what the model learned.
        """
        return None

    @abstractmethod
    def relevance(self, model: Any, problem: Problem) -> AnyArray:
        """How much each action's reward depends on each source: [action, source]."""

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "settings": asdict(self)}


def by_source(problem: Problem, by_column: AnyArray) -> AnyArray:
    """Sum [action, column] figures over each source's columns, leaving out the known ones."""
    return np.add.reduceat(by_column, Case(problem, 0).first_column[:-1], axis=1)
