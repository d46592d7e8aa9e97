"""Why a case was decided as it was."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from germane.agent import checks, relearning
from germane.agent.engine import Engine
from germane.agent.inputs import CaseId
from germane.agent.storage import Storage
from germane.errors import InputError, UnsupportedError, shown
from germane.payoffs import Outcome
from germane.problem import Action
from germane.records import Record
from germane.wording import amount, counted, for_notebook

MOST_FACTS_RETRACED = 200_000  # a few seconds' work


@dataclass(frozen=True)
class Explanation:
    """What was bought for a case, in order, and how each value moved the expected rewards.

    `steps` has a row for each step and action: step, source, value (as text), action, allowed,
    expected and change. Step 0 comes before any purchase. `as_of` is "decision" if the expectations
    are those the agent had when it decided, and "now" if they are today's.
    """

    id: str
    bought: dict[str, Any]
    action: Action | None
    probability: float | None
    reward: float | None
    as_of: str
    steps: pl.DataFrame
    finding: list[str]
    outcome: Outcome | None = None

    def __str__(self) -> str:
        return "\n".join(self.finding)

    def _repr_html_(self) -> str:
        return for_notebook(self.finding, self.steps)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"steps": self.steps.to_dicts()}


def engine_before(record: Record, engine: Engine, records: Sequence[Record]) -> Engine | None:
    """The model as it stood when `record` was decided, if `records` hold all that it had seen."""
    moment = record.decided_at or 0
    if not relearning.holds_every_fact(records, moment):
        return None
    return relearning.relearned(engine.problem, engine.learner, engine.seed, records, moment)


def explain_case(storage: Storage, id: CaseId, as_of: str | None) -> Explanation:
    """Retrace the decision from the log, if that is asked for or quick, or else explain it now."""
    record = storage.read(_remembered, id)
    is_quick = storage.engine.model.clock <= MOST_FACTS_RETRACED
    if record.decided_at is not None and (as_of == "decision" or (as_of is None and is_quick)):
        engine, records, _ = storage.snapshot()
        if earlier := engine_before(record, engine, records):
            explanation = explain(earlier, record, "decision")
            gone = [r for r in records if r.forgotten and r.decided_at is not None]
            if count := sum(min(other.ticks()) < record.decided_at for other in gone):
                explanation.finding.append(
                    f"Retraced without {counted(count, 'earlier case')} that it has forgotten."
                )
            return explanation
        if as_of:
            raise InputError("this agent did not keep the log of all that it had learned")
    return storage.read(lambda now: explain(now.engine, record, "now"))


def _remembered(storage: Storage, id: CaseId) -> Record:
    record = checks.find(storage, id)
    if record.forgotten:
        raise checks.forgotten(record)
    return record


def explain(engine: Engine, record: Record, as_of: str) -> Explanation:
    actions, count = engine.problem.actions, len(record.bought) + 1
    so_far = copy.copy(record)
    expected = np.empty((count, len(actions)))
    for step in range(count):
        so_far.bought, so_far.values = record.bought[:step], record.values[:step]
        expected[step] = engine.expected_rewards(so_far)
    if np.isnan(expected).any():
        raise UnsupportedError(f"{engine.learner.name} does not say what rewards it expects")
    allowed = np.array([record.allowed is None or a in record.allowed for a in actions])
    purchases = pl.DataFrame(
        {
            "step": range(count),
            "source": [None, *record.bought],
            "value": [None, *(None if x is None else str(x) for x in record.values)],
        },
        schema_overrides={"source": pl.String, "value": pl.String},
    )
    options = pl.DataFrame({"action": actions, "allowed": allowed})
    steps = purchases.join(options, how="cross", maintain_order="left_right").with_columns(
        expected=expected.ravel(), change=np.diff(expected, axis=0, prepend=expected[:1]).ravel()
    )
    largest = float(np.abs(expected).max())
    low, high = engine.problem.reward_range or (-largest, largest)
    finding = _finding(record, actions, np.where(allowed, expected, -np.inf), (high - low) / 2)
    if as_of == "now":
        finding.append("These are the agent's expectations now, after all it has since learned.")
    bought = record.step(actions).bought
    decision = (record.action, record.probability, record.reward)
    return Explanation(record.id, bought, *decision, as_of, steps, finding, record.outcome)


def _finding(record: Record, actions: Sequence[Action], expected: Any, scale: float) -> list[str]:
    def standing(step: int) -> str:
        ahead = [a for a in np.argsort(-expected[step])[:3] if expected[step, a] > -np.inf]
        return ", ".join(f"{actions[a]!r} {amount(expected[step, a], scale)}" for a in ahead)

    lines = [f"Case {record.id!r}. Expected rewards before buying anything: {standing(0)}."]
    for step, (name, value) in enumerate(zip(record.bought, record.values, strict=True), 1):
        told = "empty" if value is None else f"{value:g}" if type(value) is float else shown(value)
        lines.append(f"Bought {name!r}, which was {told}: {standing(step)}.")
    if record.action is None:
        return [*lines, f"It still awaits {shown(list(record.asked))}."]
    if record.taken is not None:
        lines.append(f"Someone else took {record.taken!r}; the agent proposed {record.proposed!r}.")
    else:
        chance = f", with probability {record.probability:.3g}" if record.probability else ""
        behind = expected[-1, actions.index(record.action)] < expected[-1].max()
        aside = ", though it was not the action expected to do best" * bool(behind)
        lines.append(f"Took {record.action!r}{chance}{aside}.")
    if record.outcome is not None:
        lines.append(f"The outcome was {record.outcome!r}.")
    return lines if record.reward is None else [*lines, f"The reward was {record.reward:,g}."]
