"""What is recorded about a case, and what the caller is shown of it."""

import math
import struct
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec
from msgspec.structs import replace

from germane.payoffs import Action, Outcome
from germane.schema import ColumnSchema


class Feedback(NamedTuple):
    """What one fact tells of how a case turned out."""

    reward: float | None  # of the action taken
    outcome: Outcome | None = None
    rewards: tuple[tuple[Action, float], ...] = ()  # of other actions, in the problem's order


class Correction(NamedTuple):
    """A fact: all of a case's feedback is replaced."""

    tick: int
    retracted: Feedback
    feedback: Feedback


Fact: TypeAlias = Feedback | Correction | None  # None is the decision


class Record(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """All that is known of one case. Its fields hold immutable values, so a shallow copy is safe.

    A learner's state is a fold over facts, in the order of their ticks: the decision, the reward,
    and the outcome or the other actions' rewards. The last two are one fact if told together.
    Corrections may follow, and an erasure.

    Files hold the fields by position, so add new ones at the end.
    """

    id: str
    key: int  # of its random draws
    known: tuple[Any, ...] = ()  # in the problem's order; () if none was given
    allowed: tuple[Action, ...] | None = None
    unavailable: tuple[str, ...] = ()
    explore: bool = True
    taken: Action | None = None
    asked: tuple[str, ...] = ()  # sources still awaited
    quoted: tuple[float, ...] = ()  # their prices when they were asked for
    bought: tuple[str, ...] = ()  # in the order of purchase
    values: tuple[Any, ...] = ()  # as the schema read them; a dict for a source with columns
    spent: float = 0.0
    action: Action | None = None
    probability: float | None = None  # the taker's, where someone else took the action
    wants_reward: bool = False
    decided_at: int | None = None
    reward: float | None = None
    rewarded_at: int | None = None
    deadline: float | None = None  # for the reward, in seconds since 1970
    silent: bool = False  # the reward is what the problem says that silence means
    proposed: Action | None = None  # what the agent would have done, in place of `taken`
    expected: bytes = b""  # a double for each allowed action, which is far smaller than a tuple
    outcome: Outcome | None = None
    rewards: tuple[tuple[Action, float], ...] = ()  # told for actions not taken
    observed_at: int | None = None  # the tick of `outcome` or `rewards`
    corrections: tuple[Correction, ...] = ()  # the fields above hold the latest feedback
    forgotten_at: int | None = None
    # What the form of its values showed of columns without a schema, such as a decimal mark.
    learned: tuple[tuple[str, ColumnSchema], ...] = ()

    @property
    def due(self) -> float | None:
        """The deadline, while a reward is wanted and has not come."""
        is_awaited = self.reward is None and self.wants_reward and self.forgotten_at is None
        return self.deadline if is_awaited else None

    @property
    def forgotten(self) -> bool:
        return self.forgotten_at is not None

    @property
    def feedback(self) -> Feedback:
        """All that the case has been told, as it now stands."""
        return Feedback(self.reward, self.outcome, self.rewards)

    def add_purchase(
        self, sources: tuple[str, ...], values: tuple[Any, ...], prices: tuple[float, ...]
    ) -> None:
        self.bought += sources
        self.values += values
        if any(prices):
            self.spent = reduce(add, prices, self.spent)  # in turn, to match `Case.want` exactly

    def add_feedback(self, tick: int, feedback: Feedback) -> None:
        """Record feedback, all of which is new."""
        if feedback.reward is not None:
            self.reward = feedback.reward
            self.rewarded_at = tick
        if feedback.outcome is not None or feedback.rewards:
            self.outcome = feedback.outcome
            self.rewards = feedback.rewards
            self.observed_at = tick

    def add_correction(self, tick: int, feedback: Feedback) -> Correction:
        correction = Correction(tick, self.feedback, feedback)
        self.corrections += (correction,)
        self.reward, self.outcome, self.rewards = feedback
        return correction

    def erased(self, tick: int) -> Self:
        """The record without its values, and without the expectations drawn from them."""
        blanks = (None,) * len(self.bought)
        return replace(
            self, known=(), values=blanks, asked=(), quoted=(), expected=b"", forgotten_at=tick
        )

    def cells(self, known: Sequence[str]) -> Iterator[tuple[str, Any]]:
        """Each column that the case has a value for, with that value. `known` are the problem's."""
        if self.forgotten:
            return
        yield from zip(known, self.known, strict=False)
        for name, value in zip(self.bought, self.values, strict=True):
            if type(value) is dict:
                yield from ((f"{name}.{part}", entry) for part, entry in value.items())
            else:
                yield name, value

    def ticks(self) -> set[int]:
        """The places of its facts on the model's clock."""
        ticks = {self.decided_at, self.rewarded_at, self.observed_at, self.forgotten_at}
        if self.corrections:
            ticks.update(correction.tick for correction in self.corrections)
        ticks.discard(None)
        return ticks  # type: ignore[return-value]

    def facts(self) -> Iterator[tuple[int, Fact]]:
        """Each fact with its tick, as it was first applied. An erasure cannot be applied again."""
        if self.decided_at is not None:
            yield self.decided_at, None
        first = self.corrections[0].retracted if self.corrections else self.feedback
        together = self.rewarded_at == self.observed_at
        if self.rewarded_at is not None and not together:
            yield self.rewarded_at, Feedback(first.reward)
        if self.observed_at is not None:
            yield self.observed_at, first if together else first._replace(reward=None)
        for correction in self.corrections:
            yield correction.tick, correction

    def amended(self, until: float) -> Self:
        """The record as if its corrections before the tick `until` had been told at the start."""
        if not self.corrections:
            return self
        made = [correction.feedback for correction in self.corrections if correction.tick < until]
        reward, outcome, rewards = made[-1] if made else self.corrections[0].retracted
        rewarded_at = self.observed_at if self.rewarded_at is None else self.rewarded_at
        observed_at = rewarded_at if self.observed_at is None else self.observed_at
        return replace(
            self,
            reward=reward,
            outcome=outcome,
            rewards=rewards,
            rewarded_at=None if reward is None else rewarded_at,
            observed_at=None if outcome is None and not rewards else observed_at,
            corrections=(),
        )

    def step(self, actions: tuple[Action, ...]) -> "Step":
        """The caller's view. `actions` are the problem's, to which some may have been added."""
        # Skips the named tuple's own constructor, which is slower than a whole kernel call.
        return tuple.__new__(
            Step,
            (
                self.id,
                self.action,
                self.asked,
                self.spent,
                self.probability,
                self.wants_reward,
                self.bought,
                self.values,
                self.proposed,
                self.allowed or actions[: len(self.expected) >> 3],
                self.expected,
            ),
        )


class Step(NamedTuple):
    """Where a case stands: `sources` to buy next or, once there are none, the `action`."""

    id: str
    action: Action | None
    sources: tuple[str, ...]
    spent: float
    probability: float | None
    wants_reward: bool
    bought_sources: tuple[str, ...]
    bought_values: tuple[Any, ...]
    proposed: Action | None = None  # in shadow: the action that the agent would have taken
    expected_actions: tuple[Action, ...] = ()
    expected_doubles: bytes = b""

    @property
    def expected(self) -> dict[Action, float]:
        """Each allowed action's expected reward, as the agent saw it when it decided.

        Empty until then, and for a case that was replayed or learned from a log.
        """
        rewards = struct.iter_unpack("d", self.expected_doubles)
        pairs = zip(self.expected_actions, rewards, strict=False)
        return {action: reward for action, (reward,) in pairs if math.isfinite(reward)}

    @property
    def bought(self) -> dict[str, Any]:
        """Each source bought so far and its value, in the order of purchase."""
        pairs = zip(self.bought_sources, self.bought_values, strict=True)
        return {name: dict(value) if isinstance(value, dict) else value for name, value in pairs}

    def __repr__(self) -> str:
        shown = ("id", "action", "sources", "bought", "spent", "probability", "wants_reward")
        return f"Step({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def _plain(value: Any) -> Any:
    """Values may be NumPy's numbers, or of any subclass of a plain type."""
    if isinstance(value, str):
        return str.__str__(value)
    return value.item() if hasattr(value, "item") else float(value)


to_json = msgspec.json.Encoder(enc_hook=_plain).encode
