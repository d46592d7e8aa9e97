"""The case in hand, kept between its steps so that each adds only what is new."""

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.state import Scratch, Vector, zeros
from germane.learners.case import NOBODY, Case
from germane.learners.scout.example import Example
from germane.learners.scout.features import Encoder
from germane.learners.scout.replay_buffer import ReplayBuffer
from germane.learners.scout.reward_model.forecast import BARRED, Forecast, Gradient, outputs_of

MOST_GIVEN = 64  # known and free columns that the network reads; the additive model reads all
USUAL_PURCHASES = 6  # a case, when prices and not a cap are the limit


class Cache(Scratch):
    opened: int = NOBODY  # with `version`, says which case and which model this describes
    version: int
    followed: int  # of the case's sources
    uncapped: bool  # so a free source displaces nothing, and counts as given
    actions: int
    example: Example
    forecast: Forecast
    gradient: Gradient
    given: Vector[np.int64]  # columns

    def __init__(self, case: Case) -> None:
        self.uncapped = case.max_sources >= case.on_sale.sum()
        self.actions = len(case.chances)
        self.example = Example(case)
        self.forecast = Forecast(case)
        self.gradient = Gradient(outputs_of(case))
        self.given = zeros(len(case.values), np.int64)

    def usual_inputs(self, case: Case) -> int:
        """About how many values the network reads of a case."""
        free = np.sum(case.on_sale & (case.prices == 0)) if self.uncapped else 0
        inputs = case.first_column[0] + min(case.max_sources, free + USUAL_PURCHASES)
        return int(np.clip(inputs, 1, MOST_GIVEN))

    @kernel
    def is_current(self, case: Case, version: int) -> bool:
        is_same = self.opened == case.opened and self.version == version
        return is_same and self.followed == case.bought

    @kernel
    def follow(
        self, case: Case, version: int, encoder: Encoder, evidence: Vector[np.float64], least: float
    ) -> int:
        """Bring the example up to date, and return how many of its values it had already.

        Where there are too many given columns, the network reads those of over `least` evidence.
        """
        example = self.example
        done = example.count
        is_stale = self.opened != case.opened or self.version != version
        if is_stale or (example.purchases == 0 and self._is_given(case, self.followed)):
            self._encode_given(case, encoder, evidence, least)
            done = 0
        for place in range(self.followed, case.bought):
            source = case.order[place]
            example.begin_purchase(source)
            for column in range(case.first_column[source], case.first_column[source + 1]):
                example.append(encoder, column, case.values[column])
        self.opened = case.opened
        self.version = version
        self.followed = case.bought
        return done

    @kernel
    def load(self, buffer: ReplayBuffer, slot: int, encoder: Encoder) -> None:
        self.opened = NOBODY
        buffer.load(slot, encoder, self.example, 0, 0)
        for action in range(self.actions):
            self.forecast.barred[0, action] = 0.0

    @kernel
    def _is_given(self, case: Case, place: int) -> bool:
        return self.uncapped and place < case.bought and not case.prices[case.order[place]]

    @kernel
    def _encode_given(
        self, case: Case, encoder: Encoder, evidence: Vector[np.float64], least: float
    ) -> None:
        example = self.example
        example.clear(case.stake())
        for action in range(self.actions):
            self.forecast.barred[0, action] = 0.0 if case.allowed[action] else BARRED
        count = self._list_given(case)
        networked = count if count <= MOST_GIVEN else 0
        for place in range(networked, count):
            column = self.given[place]
            if networked < MOST_GIVEN and evidence[column] > least:
                self.given[networked] = column
                networked += 1
            else:
                example.append(encoder, column, case.values[column])
        example.first = example.count
        for place in range(networked):
            example.append(encoder, self.given[place], case.values[self.given[place]])

    @kernel
    def _list_given(self, case: Case) -> int:
        count = int(case.first_column[0])
        for column in range(count):
            self.given[column] = column
        self.followed = 0
        while self._is_given(case, self.followed):
            source = case.order[self.followed]
            for column in range(case.first_column[source], case.first_column[source + 1]):
                self.given[count] = column
                count += 1
            self.followed += 1
        return count
