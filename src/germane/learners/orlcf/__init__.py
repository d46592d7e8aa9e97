"""ORL-CF and CON-S: Tekin and van der Schaar, "Discovering, Learning and Exploiting Relevance"."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from germane.arguments import checked_count, checked_name, checked_number
from germane.errors import InputError, UnsupportedError, unknown_name
from germane.kernels.cells import Cells
from germane.kernels.state import AnyArray
from germane.learners.base import Learner, by_source
from germane.learners.limits import require_affordable, require_memory
from germane.learners.orlcf.model import Layout, ORLCFModel
from germane.learners.orlcf.partition import DEEPEST, Partition, lifetime
from germane.problem import Problem

BALANCED_RHO = 2 + 2 * math.sqrt(2)  # Theorem 3
USUAL_SCALE = 0.01
MOST_FIRST_LEVEL = 16
PLANNED_CASES = 1_000_000  # a problem is refused if so many, evenly spread, would overfill memory
LAYOUT_BYTES = 1_000  # per tuple and candidate in it, at most, while Python lists them


class Shape(NamedTuple):
    types: range  # their columns
    relevant: int  # types in a candidate
    size: int  # types in a tuple


@dataclass(frozen=True)
class _Partitioning(Learner):
    lipschitz: float = 1.0
    rho: float = BALANCED_RHO
    delta: float = 0.1
    scale: float | None = None
    epsilon: float | None = None
    first_level: int = 0

    def __post_init__(self) -> None:
        for name in ("lipschitz", "rho", "delta", "scale", "epsilon"):
            value = getattr(self, name)
            if value is not None or name not in ("scale", "epsilon"):
                vars(self)[name] = checked_number(name, value)
                if not 1e-12 <= value <= 1e12:
                    raise InputError(f"{name} must be positive (1e-12 to 1e12), not {value}")
        vars(self).update(first_level=checked_count("first_level", self.first_level))
        if self.delta >= 1:
            raise InputError(f"delta is a probability, so it must be below 1, not {self.delta}")
        if self.epsilon is not None and self._scale < 1:
            raise InputError(f"scale={self.scale} would void the guarantee that epsilon asks for")

    @abstractmethod
    def _shape(self, problem: Problem) -> Shape: ...

    @property
    def _scale(self) -> float:
        return self.scale or (USUAL_SCALE if self.epsilon is None else 1.0)

    def starting_level(self, problem: Problem) -> int:
        """With `epsilon`, the level at which Theorem 1's loss of 16 L s is within it."""
        if self.epsilon is None:
            return self.first_level
        low, high = problem.reward_limits
        loss = 16 * self.lipschitz * max(self._shape(problem).relevant, 1) * (high - low)
        return max(self.first_level, math.ceil(math.log2(loss / self.epsilon)))

    def cases_before_exploiting(self, problem: Problem) -> float:
        """Roughly how long it will only explore, if values are independent and evenly spread.

        That is until the first level whose cells all fill before they split, which may be never.
        """
        types, relevant, size = self._shape(problem)
        actions, elapsed = len(problem.actions), 0.0
        events = math.comb(len(types), relevant) * actions / self.delta
        for level in range(self.starting_level(problem), DEEPEST):
            filling = 1.0
            for _ in range(5):  # the control number grows with the time that filling takes
                control = 2 * math.log((elapsed + filling) * events) * 4**level / self.lipschitz**2
                filling = 2.0 ** (level * size) * actions * math.ceil(self._scale * control)
            lasts = 2**level * lifetime(self.rho, level)
            if filling < lasts:
                return elapsed + filling
            elapsed += lasts
        return math.inf

    def start(self, problem: Problem) -> ORLCFModel:
        shape, level = self._shape(problem), self.starting_level(problem)
        columns = [problem.columns[column] for column in shape.types]
        require_affordable(problem, {c.source: 0 for c in columns if c.source}, self.name)
        for name, source in columns if self.epsilon else ():
            if not (source and (source.range or source.levels)):
                raise UnsupportedError(
                    f"epsilon needs values on a fixed scale: make {name!r} a Source "
                    "with a range or levels"
                )
        if level > MOST_FIRST_LEVEL:
            raise UnsupportedError(
                f"{self.name} would start at level {level}, and the limit is {MOST_FIRST_LEVEL}: "
                "raise epsilon or lower first_level"
            )
        self._check_memory(problem, shape, level)
        model = ORLCFModel(problem, Layout(problem, *shape), Partition(problem, self.rho, level))
        model.lipschitz, model.delta, model.scale = self.lipschitz, self.delta, self._scale
        return model

    def _check_memory(self, problem: Problem, shape: Shape, level: int) -> None:
        elapsed = 0.0
        while (elapsed := elapsed + 2**level * lifetime(self.rho, level)) < PLANNED_CASES:
            level += 1
        sources = [problem.columns[column].source for column in shape.types]
        parts = sum(len(s.levels) if s and s.levels else 2**level for s in sources)
        cells = min((parts // max(len(sources), 1)) ** shape.size, PLANNED_CASES)
        per_tuple = cells * Cells.bytes_per_cell(len(problem.actions), shape.size)
        per_tuple += LAYOUT_BYTES * math.comb(shape.size, shape.relevant)
        require_memory(
            math.comb(len(sources), shape.size) * per_tuple,
            f"within {PLANNED_CASES:,} cases, {self.name}'s cells for every {shape.size} "
            f"of {len(sources):,} columns",
        )

    def resume(self, problem: Problem, arrays: dict[str, AnyArray]) -> ORLCFModel:
        model = self.start(problem)
        if arrays["partition.levels"][0] != model.partition.levels[0]:
            raise UnsupportedError(f"this change would move the level at which {self.name} starts")
        model.absorb(arrays)
        model.cells.reindex()
        model.make_room()
        return model

    def relevance(self, model: ORLCFModel, problem: Problem) -> AnyArray:
        """The share of exploitations in which the source was held relevant to the action."""
        return by_source(problem, model.votes / np.maximum(model.ballots, 1)[:, None])


@dataclass(frozen=True)
class ORLCF(_Partitioning):
    """Buys every source, finds which one each action depends on, and asks for few rewards.

    `lipschitz` bounds the slope of an expected reward, with rewards and values scaled to [0, 1].
    An interval of level l splits after 2^(`rho` l) arrivals. `scale` multiplies the control
    numbers: 1 is the published algorithm, and the default is 0.01. With `epsilon`, the scale is 1
    and, with probability 1 - `delta`, no exploitation loses more than `epsilon` of reward.

    `relevant` is section 3.3's number of types per action. Tuples hold twice as many, unless
    `tuple_size` says otherwise.
    """

    name = "orl-cf"
    relevant: int = 1
    tuple_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(relevant=checked_count("relevant", self.relevant, least=1))
        if self.tuple_size is not None:
            least = 2 * self.relevant if self.epsilon else self.relevant + 1
            vars(self).update(tuple_size=checked_count("tuple_size", self.tuple_size, least))

    def _shape(self, problem: Problem) -> Shape:
        types, size = len(problem.columns), self.tuple_size or 2 * self.relevant
        return Shape(range(types), min(self.relevant, types), min(size, types))


@dataclass(frozen=True)
class CONS(_Partitioning):
    """ORL-CF's partition of one `column` (the first by default), and nothing of the others."""

    name = "con-s"
    column: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.column is not None:
            checked_name("column", self.column)

    def _shape(self, problem: Problem) -> Shape:
        names = [column.name for column in problem.columns]
        if not names:
            raise UnsupportedError(f"{self.name} needs a source or a known column")
        if self.column is not None and self.column not in names:
            raise InputError(unknown_name("column", self.column, names))
        column = names.index(self.column or names[0])
        return Shape(range(column, column + 1), 1, 1)
