"""Scout, the default learner. docs/scout.md gives its equations, which the code cites."""

from dataclasses import dataclass

import numpy as np

from germane.kernels.lanes import WIDE, padded
from germane.kernels.state import AnyArray
from germane.learners.base import Learner, by_source
from germane.learners.case import Case
from germane.learners.limits import require_memory
from germane.learners.scout.features import POOL, ROWS_PER_COLUMN
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.model import ScoutModel
from germane.learners.scout.relevance import permute_values
from germane.learners.scout.reward_model.forecast import HEADS, outputs_of
from germane.learners.scout.upgrading import learn_remembered
from germane.problem import Problem


@dataclass(frozen=True)
class Scout(Learner):
    """Buys one source at a time, while the next is expected to repay its price.

    Args:
        together: Name a case's whole set of sources at once, for tests that are ordered together.
    """

    name = "scout"
    version = 2
    needs_bounds = False

    together: bool = False

    def hyperparameters(self) -> Hyperparameters:
        """The tuned values. An experiment can override this to change them."""
        return Hyperparameters()

    def start(self, problem: Problem) -> ScoutModel:
        case = Case(problem, 0)
        rows = POOL + len(problem.columns) * ROWS_PER_COLUMN
        require_memory(8 * rows * (WIDE + HEADS * padded(outputs_of(case))), "Scout's weights")
        return ScoutModel(case, self.together, self.hyperparameters())

    def resume(self, problem: Problem, arrays: dict[str, AnyArray]) -> ScoutModel:
        model = self.start(problem)
        model.absorb(arrays)
        model.reward_model.scale.take_terms(Case(problem, 0))
        return model

    def upgrade(
        self, problem: Problem, arrays: dict[str, AnyArray], version: int
    ) -> dict[str, AnyArray] | None:
        if version != 1:
            return None
        model = self.start(problem)
        learn_remembered(model, problem, arrays)
        return model.arrays()

    def relevance(self, model: ScoutModel, problem: Problem) -> AnyArray:
        """The standard deviation of the expected reward as one source's value varies alone."""
        columns = len(problem.columns)
        squares = np.zeros((columns, len(problem.actions)))
        counts = np.zeros(columns)
        permute_values(model, np.zeros(columns), squares, counts)
        variances = squares.T / np.maximum(2 * (counts - 1), 1)
        deviations: AnyArray = model.reward_model.scale.unit * np.sqrt(
            by_source(problem, variances)
        )
        return deviations
