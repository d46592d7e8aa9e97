"""The JSON that goes in and comes out."""

import re
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from germane import records
from germane.agent import Agent
from germane.arguments import LONGEST_NAME
from germane.errors import ConflictError, InputError, LateError, UnknownCaseError
from germane.problem import MOST_ACTIONS, MOST_COLUMNS

LARGEST_BODY = 16_000_000  # bytes
LARGEST_BATCH = 10_000
LONGEST_MESSAGE = 3_000

Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=LONGEST_NAME)]
Id: TypeAlias = Name | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Action: TypeAlias = Name | int | float | bool
Actions: TypeAlias = Annotated[list[Action], Meta(min_length=1, max_length=MOST_ACTIONS)]
Sources: TypeAlias = Annotated[list[Name], Meta(max_length=MOST_COLUMNS)]
Rewards: TypeAlias = Annotated[
    dict[str, float], Meta(min_length=1, max_length=MOST_ACTIONS, description="By action")
]
# The agent checks the values themselves, since its errors name the source.
Values: TypeAlias = Annotated[
    dict[str, Any],
    Meta(
        description="By name: a number, text, boolean or null, or an object of a source's columns"
    ),
]
Decoded = TypeVar("Decoded")


class Step(Struct, gc=False):
    """Where a case stands: the sources to buy next or, once there are none, the action."""

    id: str
    sources: tuple[str, ...]
    action: str | int | float | bool | None
    bought: Values
    spent: float
    probability: float | None
    wants_reward: bool
    proposed: str | int | float | bool | None
    expected: Annotated[
        dict[str, float],
        Meta(description="Each allowed action's expected reward, once there is an action"),
    ]


class Told(Struct, omit_defaults=True, gc=False):
    """What was told, which is now recorded."""

    id: str
    reward: float | None = None
    outcome: str | int | bool | None = None
    rewards: dict[str, float] | None = None


class Refusal(Struct):
    """What was wrong, and the field or header at fault if it was one."""

    error: str
    field: str | None
    status: int


class Ask(Struct, forbid_unknown_fields=True, gc=False):
    """Open a case, or see where it stands. The id makes a retry safe, so it is required."""

    id: Id
    known: Values | None = None
    allowed: Actions | None = None
    unavailable: Sources | None = None
    explore: bool = True
    taken: Action | None = None
    probability: float | None = None

    def put_to(self, agent: Agent) -> Step:
        terms = (self.known, self.allowed, self.unavailable, self.explore, self.taken)
        return _step(agent.ask(self.id, *terms, self.probability))


class Answer(Struct, forbid_unknown_fields=True, gc=False):
    """Give some or all of the values asked for, or say that a source is not to be had."""

    id: Id
    values: Values | None = None
    unavailable: Sources | None = None

    def put_to(self, agent: Agent) -> Step:
        return _step(agent.answer(self.id, self.values, self.unavailable))


class Tell(Struct, forbid_unknown_fields=True, gc=False):
    """Report how a case turned out: its reward, its outcome, or several actions' rewards."""

    id: Id
    reward: float | None = None
    outcome: Name | int | bool | None = None
    rewards: Rewards | None = None

    def put_to(self, agent: Agent) -> Told:
        rewards: dict[Any, float] | None = self.rewards
        if rewards:  # keys in JSON are text, even where the actions are numbers
            actions = {_key(action): action for action in agent.problem.actions}
            rewards = {actions.get(name, name): reward for name, reward in rewards.items()}
        agent.tell(self.id, self.reward, outcome=self.outcome, rewards=rewards)
        return Told(str(self.id), self.reward, self.outcome, self.rewards)


Call: TypeAlias = Ask | Answer | Tell
Reply: TypeAlias = Step | Told | Refusal

CALLS: dict[str, tuple[Any, Any]] = {
    "ask": (Ask, Step),
    "answer": (Answer, Step),
    "tell": (Tell, Told),
}


def batch_of(call: Any) -> Any:
    return Annotated[list[call], Meta(max_length=LARGEST_BATCH)]


def refusal(error: InputError) -> Refusal:
    statuses = {UnknownCaseError: 404, ConflictError: 409, LateError: 410}
    return Refusal(str(error)[:LONGEST_MESSAGE], error.field, statuses.get(type(error), 400))


def decode(decoder: msgspec.json.Decoder[Decoded], body: bytearray) -> Decoded:
    try:
        return decoder.decode(body)
    except RecursionError:
        raise InputError("the body is nested too deeply", "body") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(str(error), _field_in(str(error))) from None


def _field_in(message: str) -> str:
    """The place that msgspec names, as "[3].reward"."""
    fault, at, place = message.rpartition(" - at `$")
    key = re.match(r"Object [a-z ]+ field `(.*)`$", fault if at else message, re.DOTALL)
    path = (place.removesuffix("`") if at else "") + (f".{key[1]}" if key else "")
    return path.removeprefix(".")[:LONGEST_NAME] or "body"


def _key(action: object) -> str:
    return str(action).lower() if isinstance(action, bool) else str(action)


def _step(step: records.Step) -> Step:
    id, action, sources, spent, probability, wants_reward, names, values, proposed, _, _ = step
    bought = dict(zip(names, values))  # noqa: B905  `strict` would double this function's time
    expected = {_key(name): reward for name, reward in step.expected.items()}
    return Step(id, sources, action, bought, spent, probability, wants_reward, proposed, expected)
