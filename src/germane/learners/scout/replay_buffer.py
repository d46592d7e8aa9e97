"""The most recent cases, with their raw values and whatever feedback has come."""

import numpy as np

from germane.kernels.draws import uniform
from germane.kernels.jit import kernel
from germane.kernels.state import Matrix, State, Vector, zeros
from germane.learners.case import NOBODY
from germane.learners.scout.example import Example
from germane.learners.scout.features import Encoder

CAPACITY = 16_384
INBOX = CAPACITY  # a spare slot, for feedback on its way to a case
MOST_VALUES = 128  # kept of one case
MOST_PURCHASES = 64
MOST_BUYERS = 1024  # remembered of one source
INDEX = 4 * CAPACITY  # ticks of the model's clock that `find` tells apart

# A case's feedback has not come; has come and is held back; is imputed; or has been learned.
PENDING, HELD, IMPUTED, LEARNED = range(4)


class ReplayBuffer(State):
    """A ring. A case enters when it is decided, so that one with no feedback still shows what
    its purchases tell about each other.
    """

    stored: int  # cases ever
    columns: Matrix[np.int32]  # [slot, place]
    values: Matrix[np.float64]
    purchases: Vector[np.int32]  # [slot]
    sources: Matrix[np.int32]  # [slot, purchase]
    starts: Matrix[np.uint8]  # as in `Example`
    stakes: Vector[np.float64]
    actions: Vector[np.int32]
    decided_at: Vector[np.int64]
    slots: Vector[np.int16]  # by `decided_at`, modulo INDEX
    buyers: Matrix[np.int16]  # [source]: a ring of the latest slots that bought it
    times_bought: Vector[np.int64]

    status: Vector[np.int8]
    delays: Vector[np.int64]  # ticks from the decision to its feedback
    # [slot, action]: whether its reward is known, and the reward. With payoffs, `told` is by
    # outcome, and marks those that the feedback leaves possible.
    told: Matrix[np.bool_]
    rewards: Matrix[np.float64]

    def __init__(self, columns: int, sources: int, outputs: int) -> None:
        places = min(columns, MOST_VALUES)
        purchases = min(sources, MOST_PURCHASES)
        self.columns = zeros((CAPACITY, places), np.int32)
        self.values = zeros((CAPACITY, places), np.float64)
        self.purchases = zeros(CAPACITY, np.int32)
        self.sources = zeros((CAPACITY, purchases), np.int32)
        self.starts = zeros((CAPACITY, purchases + 1), np.uint8)
        self.stakes = zeros(CAPACITY, np.float64)
        self.actions = zeros(CAPACITY, np.int32)
        self.decided_at = zeros(CAPACITY, np.int64)
        self.slots = zeros(INDEX, np.int16)
        self.buyers = zeros((sources, MOST_BUYERS), np.int16)
        self.times_bought = zeros(sources, np.int64)
        self.status = zeros(CAPACITY + 1, np.int8)
        self.delays = zeros(CAPACITY, np.int64)
        self.told = zeros((CAPACITY + 1, outputs), np.bool_)
        self.rewards = zeros((CAPACITY + 1, outputs), np.float64)

    @kernel
    def size(self) -> int:
        return min(self.stored, CAPACITY)

    @kernel
    def append(self, example: Example, action: int, decided_at: int) -> int:
        slot = self.stored % CAPACITY
        self.erase(slot)
        purchases = min(example.purchases, MOST_PURCHASES)
        count = min(example.starts[purchases] - example.first, MOST_VALUES)
        for place in range(count):
            self.columns[slot, place] = example.columns[example.first + place]
            self.values[slot, place] = example.values[example.first + place]
        for purchase in range(purchases):
            source = example.sources[purchase]
            self.sources[slot, purchase] = source
            self.buyers[source, self.times_bought[source] % MOST_BUYERS] = slot
            self.times_bought[source] += 1
        for purchase in range(purchases + 1):
            self.starts[slot, purchase] = min(example.starts[purchase] - example.first, count)
        self.purchases[slot] = purchases
        self.stakes[slot] = example.stake
        self.actions[slot] = action
        self.decided_at[slot] = decided_at
        self.slots[decided_at % INDEX] = slot
        self.stored += 1
        return slot

    @kernel
    def erase(self, slot: int) -> None:
        """Leave a case that has no values and no feedback."""
        for place in range(self.starts[slot, self.purchases[slot]]):
            self.values[slot, place] = 0.0
        self.purchases[slot] = self.starts[slot, 0] = 0
        self.stakes[slot] = 1.0
        self.clear_feedback(slot)

    @kernel
    def clear_feedback(self, slot: int) -> None:
        self.status[slot] = PENDING
        for output in range(self.told.shape[1]):
            self.told[slot, output] = False

    @kernel
    def deliver(self, slot: int) -> None:
        """Give a case the feedback in the inbox."""
        for output in range(self.told.shape[1]):
            self.told[slot, output] = self.told[INBOX, output]
            self.rewards[slot, output] = self.rewards[INBOX, output] * self.told[INBOX, output]

    @kernel
    def agrees_with_inbox(self, slot: int) -> bool:
        for output in range(self.told.shape[1]):
            if self.told[slot, output] != self.told[INBOX, output] or (
                self.told[slot, output]
                and self.rewards[slot, output] != self.rewards[INBOX, output]
            ):
                return False
        return True

    @kernel
    def find(self, decided_at: int) -> int:
        """The slot of the case decided then, or NOBODY if it has left the ring."""
        slot = int(self.slots[decided_at % INDEX])
        return slot if slot < self.stored and self.decided_at[slot] == decided_at else NOBODY

    @kernel
    def has_label(self, slot: int) -> bool:
        return bool(self.status[slot] >= IMPUTED)

    @kernel
    def sample(self, key: int, source_share: float) -> tuple[int, int]:
        """A slot and one of its purchases, at random. Recent cases come more often, so that the
        models follow drift. `source_share` of the time every source has the same chance, so that
        one that is seldom bought is not forgotten.
        """
        if len(self.times_bought) and uniform(key, 0) < source_share:
            source = int(uniform(key, 1) * len(self.times_bought))
            buyer = int(uniform(key, 2) * min(self.times_bought[source], MOST_BUYERS))
            slot = int(self.buyers[source, buyer])
            for purchase in range(self.purchases[slot]):
                if self.sources[slot, purchase] == source:
                    return slot, purchase
        age = int(uniform(key, 1) ** 2 * self.size())
        slot = (self.stored - 1 - age) % CAPACITY
        return slot, int(uniform(key, 2) * self.purchases[slot])

    @kernel
    def load(self, slot: int, encoder: Encoder, into: Example, moved: int, to: int) -> None:
        """Encode a case as if its purchase number `moved` had been number `to`."""
        into.clear(self.stakes[slot])
        for place in range(self.starts[slot, 0]):
            into.append(encoder, self.columns[slot, place], self.values[slot, place])
        for position in range(self.purchases[slot]):
            other = position - (position > to)
            purchase = moved if position == to else other + (other >= moved)
            into.begin_purchase(self.sources[slot, purchase])
            for place in range(self.starts[slot, purchase], self.starts[slot, purchase + 1]):
                into.append(encoder, self.columns[slot, place], self.values[slot, place])
