"""Each kind of policy, turned into its choices on the rows of a log."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from germane import learners
from germane.agent import Agent
from germane.agent.logged import Logged, action_named
from germane.arguments import checked_number
from germane.errors import InputError, shown, unknown_name
from germane.evaluation.payoffs import Earnings
from germane.kernels.state import AnyArray
from germane.problem import Action, Problem, Source
from germane.replaying.outcomes import staked_range
from germane.replaying.pricing import Prices, priced
from germane.tables import Table
from germane.tables.reading import find_name, names_in
from germane.wording import counted, listed, share

Rule: TypeAlias = Callable[[Mapping[str, Any]], Action | Mapping[Action, float]]
Policy: TypeAlias = str | os.PathLike[str] | Agent | Rule

MOST_DRAWS = 12
MOST_UNANSWERED = 0.02  # of cases; up to this, intervals widen to allow for them
KINDS = (
    "always:NAME, uniform, column:NAME, proposed, learn, a function, an agent, or an agent's file"
)


class Choices(NamedTuple):
    agreement: AnyArray  # the policy's chance of each row's logged action
    draws: AnyArray  # [row, draw]: its actions, each in proportion to its chance
    spend: AnyArray
    unanswered: float = 0.0  # the share of rows that lack a value which the policy wanted


@dataclass
class Terms:
    """What a policy may do and read, and what it pays."""

    actions: list[Action]
    columns: list[str]
    prices: Prices | None
    known: Iterable[str]
    max_sources: int | None
    generator: np.random.Generator
    decimal: str | None  # the mark in a price list
    earnings: Earnings | None = None

    def __post_init__(self) -> None:
        self.number = functools.cache(lambda a: self.actions.index(action_named(a, self.actions)))

    def numbers(self, actions: pl.Series) -> AnyArray:
        index = {action: self.number(action) for action in actions.unique()}
        return actions.replace_strict(index, return_dtype=pl.Int64).to_numpy()

    def for_sale(self, logged: Logged) -> tuple[list[str], list[Source]]:
        """The known columns, and the others as sources with their prices."""
        known = {find_name("column", name, self.columns) for name in names_in(self.known)}
        if self.earnings and self.earnings.stake:
            known.add(self.earnings.stake)
        if logged.is_own:
            known |= {
                n for n in self.columns if logged.values[n].count() and not logged.source_of(n)
            }
        unusable = {name for name, kind in logged.table.kinds.items() if kind in ("id", "empty")}
        parts: dict[str, list[str]] = {}
        for name in self.columns:
            if name not in known and name not in unusable:
                parts.setdefault(logged.source_of(name) or name, []).append(name)
        sources = [
            Source(name, columns=None if each == [name] else [c[len(name) + 1 :] for c in each])
            for name, each in parts.items()
        ]
        names = Table(pl.DataFrame(schema=[*{*logged.table.frame.columns, *logged.values}]), [])
        sources = priced(sources, self.prices, names, self.decimal)
        return [n for n in self.columns if n in known], sources


def actions_in(logged: Logged, declared: Sequence[Action]) -> list[Action]:
    found = logged.facts["action"].unique()
    if logged.is_own:
        found = pl.concat([found, logged.facts["allowed"].explode().drop_nulls()]).unique()
    return list(declared) or found.sort().to_list()


def name_of(policy: Policy) -> str:
    if isinstance(policy, Agent):
        return "the agent"
    return policy if isinstance(policy, str) else getattr(policy, "__name__", "the function")


def choices(policy: Policy, logged: Logged, terms: Terms) -> Choices:
    if isinstance(policy, Agent):
        return _of_agent(policy, logged, terms)
    if callable(policy):
        return _of_function(policy, logged, terms)
    kind, colon, name = policy.partition(":") if isinstance(policy, str) else ("", "", "")
    free = np.zeros(len(logged))
    if policy == "uniform":
        return _mixed(_allowed(logged, terms), free, logged, terms)
    if policy == "proposed":
        if None in logged.column("proposed"):
            raise InputError("'proposed' needs the log of an agent that ran only in shadow")
        proposed = terms.numbers(logged.facts["proposed"])
        return _certain(proposed, logged.facts["spent"].to_numpy(), logged, terms)
    if kind == "always" and colon:
        return _certain(np.full(len(logged), terms.number(name)), free, logged, terms)
    if kind == "column" and colon:
        column = logged.values[find_name("column", name, logged.values)]
        return _certain(terms.numbers(column), free, logged, terms)
    raise InputError(f"unknown policy {shown(policy)}; it must be {KINDS}")


def learn(
    logged: Logged,
    rows: AnyArray,
    terms: Terms,
    learner: learners.Learner | str | None,
    seed: int,
    notes: list[str],
) -> Agent:
    """An agent trained on `rows`, and offered only sources that the log holds for nearly all."""
    known, sources = terms.for_sale(logged)
    if logged.is_own:
        shares = {source.name: logged.bought_shares.get(source.name, 0) for source in sources}
        patchy = [name for name, bought in shares.items() if bought < 1 - MOST_UNANSWERED / 4]
        sources = [source for source in sources if source.name not in patchy]
        biased = f"{listed(patchy)}, bought for only some cases, which are a biased sample"
        if patchy and not sources and not known:
            raise InputError(f"there is nothing to learn from but {biased}")
        notes += [f"The policy was not offered {biased}."] * bool(patchy)
    rewards = pl.concat(logged.facts.select("^reward.*$")).drop_nulls().to_numpy()
    ends = (rewards.min(), rewards.max() if np.ptp(rewards) else rewards.min() + 1)
    problem = Problem(terms.actions, sources, known, terms.max_sources, reward_range=ends)
    if earnings := terms.earnings:
        low, high = staked_range(earnings.payoffs, earnings.stakes(logged).max())
        bounds = (min(low, ends[0]), max(high, rewards.max()))
        problem = replace(
            problem,
            payoffs=earnings.payoffs,
            stake=earnings.stake,
            reward_range=bounds if learners.resolve(learner).needs_bounds else None,
        )
    agent = Agent(problem, learner, seed)
    agent.learn_from(logged.take(rows))
    notes.append(f"Trained on a random {counted(len(rows), 'case')}, and scored on the others.")
    return agent


def _of_agent(agent: Agent, logged: Logged, terms: Terms) -> Choices:
    engine = agent.snapshot().engine
    problem = replace(engine.problem, wait=None, silence=None)
    player = Agent.resumed(engine.changed(problem), (), 0)  # a copy, which hears no rewards
    own = functools.cache(lambda name: action_named(name, problem.actions))
    actions, spend = np.empty(len(logged), np.int64), np.empty(len(logged))
    gaps: dict[int, str] = {}
    rows = zip(logged.cases(problem), logged.column("allowed"), strict=True)
    for row, ((known, values), allowed) in enumerate(rows):
        allowed = allowed and list(map(own, allowed))
        step = player.ask(known=known or None, allowed=allowed, explore=False)
        while step.action is None:
            missing = [name for name in step.sources if name not in values]
            gaps.update((row, name) for name in missing)
            found = {name: values[name] for name in step.sources if name in values}
            step = player.answer(step.id, found, missing or None)
        player.storage.remove(step.id)  # so that a long log needs no more memory
        actions[row], spend[row] = _number(step.action, terms), step.spent
    return _certain(actions, spend, logged, terms)._replace(unanswered=_checked(gaps, logged))


class _Row(Mapping[str, Any]):
    """A case's values, which notes those that are read."""

    def __init__(self, places: dict[str, int], values: Sequence[Any]) -> None:
        self._places, self._values = places, values
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        place = self._places[name]
        self.read.add(name)
        return self._values[place]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def _of_function(policy: Rule, logged: Logged, terms: Terms) -> Choices:
    prices = {source.name: source.price for source in terms.for_sale(logged)[1]}
    source_of = {name: logged.source_of(name) or name for name in terms.columns}
    places = {name: place for place, name in enumerate(terms.columns)}
    frame = pl.DataFrame({name: logged.values[name] for name in terms.columns})
    chances, spend = np.zeros((len(logged), len(terms.actions)), np.float32), np.empty(len(logged))
    gaps: dict[int, str] = {}
    rows = frame.iter_rows() if frame.width else [()] * len(logged)
    for row, (values, basket) in enumerate(zip(rows, logged.column("bought"), strict=True)):
        case, chosen = _Row(places, values), None
        try:
            chosen = policy(case)
        except Exception as error:
            if basket is None or _bought(case, source_of, prices) <= set(basket):
                if isinstance(error, KeyError) and error.args and error.args[0] not in places:
                    raise InputError(unknown_name("column", error.args[0], places)) from error
                raise
        bought = _bought(case, source_of, prices)
        spend[row] = sum(prices[name] for name in bought)
        if basket is not None and (missing := bought.difference(basket)):
            gaps[row], chosen = min(missing), terms.actions[0]  # any action: the interval allows
        for action, chance in (chosen if isinstance(chosen, Mapping) else {chosen: 1}).items():
            chances[row, _number(action, terms)] = checked_number("a probability", chance, 0)
    if len(wrong := np.flatnonzero(abs(chances.sum(axis=1) - 1) > 1e-4)):
        raise InputError(f"row {wrong[0] + 1}: the policy's probabilities must add up to 1")
    return _mixed(chances, spend, logged, terms)._replace(unanswered=_checked(gaps, logged))


def _bought(case: _Row, source_of: dict[str, str], prices: dict[str, float]) -> set[str]:
    return {source_of[name] for name in case.read}.intersection(prices)


def _number(action: object, terms: Terms) -> int:
    try:
        return terms.number(action)
    except (InputError, TypeError):
        raise InputError(
            f"the policy takes {shown(action)}, but the log has only {shown(terms.actions)}"
        ) from None


def _checked(gaps: dict[int, str], logged: Logged) -> float:
    if (unanswered := len(gaps) / len(logged)) > MOST_UNANSWERED:
        raise InputError(
            f"in {share(unanswered)} of cases the policy wants a value that the log does not hold "
            f"({listed(sorted(set(gaps.values())))}), and the other cases are a biased sample"
        )
    return unanswered


def _allowed(logged: Logged, terms: Terms) -> AnyArray:
    allowed = np.ones((len(logged), len(terms.actions)), np.bool_)
    for row, actions in enumerate(logged.column("allowed")):
        if actions is not None:
            allowed[row] = False
            allowed[row, list(map(terms.number, actions))] = True
    return allowed


def _certain(actions: AnyArray, spend: AnyArray, logged: Logged, terms: Terms) -> Choices:
    agreement = actions == terms.numbers(logged.facts["action"])
    return Choices(agreement.astype(np.float64), actions[:, None], spend)


def _mixed(shares: AnyArray, spend: AnyArray, logged: Logged, terms: Terms) -> Choices:
    """Evenly spaced draws from each row's chances, which are in proportion to `shares`."""
    totals = shares.sum(axis=1, dtype=np.float64)
    agreement = shares[np.arange(len(shares)), terms.numbers(logged.facts["action"])] / totals
    count = 1 if (shares.max(axis=1) == totals).all() else min(shares.shape[1], MOST_DRAWS)
    points = (np.arange(count)[:, None] + terms.generator.random(len(shares))) / count * totals
    ends = shares.cumsum(axis=1, dtype=np.float32)[:, :-1]
    draws = np.column_stack([(ends <= point[:, None]).sum(axis=1) for point in points])
    return Choices(agreement, draws, spend)
