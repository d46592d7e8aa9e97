"""What is recorded about a case, and what the caller is shown of it."""

import math
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from germane.payoffs import Action, Outcome


class Feedback(NamedTuple):
    """What one fact tells of how a case turned out."""

    reward: float | None  # of the action taken
    outcome: Outcome | None = None
    rewards: tuple[tuple[Action, float], ...] = ()  # of other actions, in the problem's order


class Record(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """All that is known of one case. Its fields hold immutable values, so a shallow copy is safe.

    A learner's state is a fold over facts, in the order of their ticks: the decision, the reward,
    and the outcome or the other actions' rewards. The last two are one fact if told together.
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
    values: tuple[Any, ...] = ()  # raw; a dict for a source with columns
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

    @property
    def due(self) -> float | None:
        """The deadline, while a reward is wanted and has not come."""
        return self.deadline if self.reward is None and self.wants_reward else None

    def facts(self) -> Iterator[tuple[int, Feedback | None]]:
        """Each fact's tick, with its feedback, or None for the decision."""
        if self.decided_at is not None:
            yield self.decided_at, None
        together = self.rewarded_at == self.observed_at
        if self.rewarded_at is not None and not together:
            yield self.rewarded_at, Feedback(self.reward)
        if self.observed_at is not None:
            reward = self.reward if together else None
            yield self.observed_at, Feedback(reward, self.outcome, self.rewards)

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
