"""Feedback whose delay depends on what it says: a click comes at once, and its absence in a week.

Learned as it came, the early kind would pass for the only kind. So a case is held back until the
early kind has had its time to come, and if nothing has, the late kind is imputed until it does
(Ktena et al., 2019; Yang et al., 2021). Times are in ticks of the model's clock.
"""

import math

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.state import Matrix, Scratch, State, zeros
from germane.learners.case import NOBODY, Case
from germane.learners.scout.replay_buffer import CAPACITY, HELD, LEARNED, ReplayBuffer
from germane.learners.scout.reward_model.forecast import DOWNSIDE, UPSIDE
from germane.learners.scout.reward_model.scale import OUTCOMES, RewardScale

SILENT = 0  # where silence is a reward, the kinds are it and any other
FEWEST = 8  # of a kind, to know its delay
WINDOW = 3.0  # mean delays, by which 95% of exponential ones are over
PROMPT = 64  # a delay that is too short to matter
NEVER = 1e30

COUNT, TOTAL = range(2)


class Tallies(Scratch):
    delays: Matrix[np.float64]  # [COUNT | TOTAL, kind]


class Delays(State):
    """A kind of feedback is an outcome, or a side of the pivot."""

    late_kind: int = NOBODY
    window: float = NEVER  # the age at which a case is learned, with feedback or without
    matured: int  # cases of the buffer, ever, that have been passed for learning
    first_imputed: int = NOBODY  # the span of `decided_at` in which the late kind was imputed
    last_imputed: int = NOBODY
    longest: int
    arrivals: int
    next_review: int
    tallies: Tallies

    def __init__(self, case: Case) -> None:
        self.tallies = Tallies()
        self.tallies.delays = zeros((2, max(len(case.payoffs), DOWNSIDE + 1)), np.float64)

    @kernel
    def is_active(self, case: Case) -> bool:
        return self.late_kind != NOBODY or _has_silence(case)

    @kernel
    def holds(self, case: Case, buffer: ReplayBuffer, slot: int) -> bool:
        """Whether a case is too young for its feedback to be learned."""
        age = (buffer.stored - 1 - slot) % CAPACITY
        return self.is_active(case) and buffer.stored - 1 - age >= self.matured

    @kernel
    def note_imputed(self, decided_at: int) -> None:
        if self.first_imputed == NOBODY:
            self.first_imputed = decided_at
        self.last_imputed = decided_at

    @kernel
    def was_imputed(self, case: Case, kind: int) -> bool:
        is_in_span = self.first_imputed <= case.decided_at <= self.last_imputed
        return is_in_span and kind == self.late_kind

    @kernel
    def observe(self, case: Case, buffer: ReplayBuffer, scale: RewardScale, delay: int) -> bool:
        """Count an arrival. True if it has only now turned out that one kind comes late."""
        self.arrivals += 1
        self.longest = max(self.longest, delay)
        if self.arrivals < self.next_review or not (self.longest > PROMPT or _has_silence(case)):
            return False
        self.next_review = self.arrivals + min(self.arrivals // 8, CAPACITY // 32)
        was_active = self.is_active(case)
        self._review(case, buffer, scale)
        if was_active or not self.is_active(case):
            return False
        self.matured = buffer.stored - buffer.size()
        return True

    @kernel
    def _review(self, case: Case, buffer: ReplayBuffer, scale: RewardScale) -> None:
        tallies = self.tallies.delays
        for kind in range(tallies.shape[1]):
            tallies[COUNT, kind] = tallies[TOTAL, kind] = 0.0
        for slot in range(buffer.size()):
            if buffer.status[slot] == HELD or buffer.status[slot] == LEARNED:
                kind = kind_of(case, buffer, scale, slot, buffer.actions[slot])
                if kind != NOBODY:
                    tallies[COUNT, kind] += 1
                    tallies[TOTAL, kind] += buffer.delays[slot]
        late_kind = self._latest_kind(case)
        if late_kind == NOBODY:
            return
        count = total = 0.0
        for kind in range(tallies.shape[1]):
            count += tallies[COUNT, kind] * (kind != late_kind)
            total += tallies[TOTAL, kind] * (kind != late_kind)
        window = WINDOW * total / count if count >= FEWEST else NEVER
        late = tallies[TOTAL, late_kind] / max(tallies[COUNT, late_kind], 1)
        if _has_silence(case) or late_kind == self.late_kind or late > window + PROMPT:
            self.late_kind = late_kind
            if count >= FEWEST or late:
                self.window = min(window, late or NEVER)

    @kernel
    def _latest_kind(self, case: Case) -> int:
        if _has_silence(case):
            return case.silent_outcome if case.silent_outcome != NOBODY else SILENT
        tallies = self.tallies.delays
        latest = self.late_kind
        longest = 0.0
        for kind in range(tallies.shape[1] if self.late_kind == NOBODY else 0):
            if (
                tallies[COUNT, kind] >= FEWEST
                and tallies[TOTAL, kind] > longest * tallies[COUNT, kind]
            ):
                latest = kind
                longest = tallies[TOTAL, kind] / tallies[COUNT, kind]
        return latest


@kernel
def kind_of(case: Case, buffer: ReplayBuffer, scale: RewardScale, slot: int, action: int) -> int:
    """Of the feedback in `slot`, or NOBODY if it could not have been otherwise."""
    if scale.kind == OUTCOMES:
        for outcome in range(buffer.told.shape[1]):
            if buffer.told[slot, outcome]:
                return outcome
    elif buffer.told[slot, action] and not scale.steady[action]:
        reward = buffer.rewards[slot, action]
        if _has_silence(case):
            return SILENT if reward == case.silence else UPSIDE
        return scale.side(action, reward)
    return NOBODY


@kernel
def _has_silence(case: Case) -> bool:
    """Whether the problem says what the late kind is. A bare reward does not name an outcome."""
    if len(case.payoffs):
        return case.silent_outcome != NOBODY
    return not math.isnan(case.silence)
