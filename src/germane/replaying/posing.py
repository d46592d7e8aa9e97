"""Turns a table and a user's options into a task."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from germane.agent.keeping import reading_by, schema_of
from germane.arguments import checked_list
from germane.errors import InputError
from germane.payoffs import Payoffs
from germane.problem import MOST_ACTIONS, Action, Column, Problem, Source, Sources, checked_sources
from germane.replaying import outcomes
from germane.replaying.giveaways import giveaways
from germane.replaying.pricing import Prices, priced
from germane.replaying.task import Task, classes_in, payoffs_in
from germane.tables import Blocks, Reading, Table
from germane.tables.payoffs import PayoffSource
from germane.tables.reading import names_in
from germane.wording import counted, listed

RewardColumns: TypeAlias = Sequence[str] | Mapping[Action, str]

_NO_SOURCE = {"id": "ids or free text (--kind changes that)", "empty": "empty"}


def reading_for(
    reading: Reading | None,
    label: str | None,
    ignore: Iterable[str],
    stake: str | None = None,
    sources: Iterable[Source] | None = None,
) -> Reading:
    """`reading`, with the label as classes, the stake as numbers and the ignored left unread."""
    roles = dict.fromkeys(ignore, "id") | ({} if label is None else {str(label): "label"})
    roles |= {} if stake is None else {str(stake): "number"}
    return reading_by(reading, {}, sources or ()).assuming(roles)


def pose(
    blocks: Blocks,
    *,
    label: str | None = None,
    rewards: RewardColumns | None = None,
    prices: Prices | None = None,
    sources: Sources | None = None,
    known: Iterable[str] = (),
    ignore: Iterable[str] = (),
    reward_range: tuple[float, float] | None = None,
    payoffs: PayoffSource | None = None,
    stake: str | None = None,
    decimal: str | None = None,
    **limits: Any,
) -> Task:
    """The task that `replay`'s arguments describe. `limits` go to `Problem` as they are."""
    table, cases, notes = blocks.table, blocks.rows, list(blocks.table.notes)
    if payoffs is not None and (label is None or rewards is not None):
        raise InputError("payoffs go with label=, the column of outcomes, and not with rewards=")
    if (label is None) == (rewards is None):
        raise InputError("give either label= (the right action) or rewards= (a column per action)")
    if not cases:
        raise InputError("the table has no rows")
    by_action: dict[Action, str] = {}
    if rewards is None:
        label = table.column(str(label))
        actions, cases = _classes(blocks, label)
        if unlabelled := blocks.rows - cases:
            notes.append(f"Set aside {counted(unlabelled, 'row')} without a label.")
    else:
        if not isinstance(rewards, Mapping):
            rewards = {column: column for column in checked_list("rewards", rewards)}
        by_action = {action: table.numbers(column).name for action, column in rewards.items()}
        actions = list(by_action)
    reward_columns = tuple(by_action.values())
    terms: Payoffs | None = None
    if payoffs is not None:
        terms = outcomes.payoffs_for(payoffs, actions, decimal)
        outcomes.outcome_places(terms, pl.Series(label, actions))
        actions = list(terms)
    elif reward_range is None:
        reward_range = _range(blocks, reward_columns)

    answers = {label, *reward_columns}
    free, ignored = _resolve(table, known), _resolve(table, ignore)
    if stake is not None and (stake := table.numbers(stake).name) not in free:
        free.append(stake)
    if sources is None:
        taken = answers | {*free, *ignored}
        offered = [name for name in table.frame.columns if name not in taken]
        sources = [Source(name) for name in offered if table.kinds.get(name) not in _NO_SOURCE]
        for kind, reason in _NO_SOURCE.items():
            if unused := [name for name in offered if table.kinds.get(name) == kind]:
                notes.append(f"Set aside {listed(unused)} as {reason}.")
    problem = Problem(
        actions,
        priced(checked_sources(sources), prices, table, decimal),
        free,
        reward_range=reward_range,
        payoffs=terms,
        stake=stake,
        **limits,
    )
    columns = tuple(_locate(table, column) for column in problem.columns)
    if leaked := answers.intersection(columns):
        raise InputError(f"{leaked.pop()!r} holds the outcome, so it cannot be known or bought")
    headings = {ours.name: theirs for ours, theirs in zip(problem.columns, columns, strict=True)}
    problem = problem.with_schema(schema_of(table, headings))
    if label is not None and (telling := giveaways(table.frame, label, columns)):
        notes.append(
            f"The label is given away by {listed(telling)}. If that would not be known in time "
            "for the decision, leave it out with --ignore."
        )
    notes += outcomes.described(problem)
    (low, high), scale = _sizes(blocks, problem, label)
    if dear := [source.name for source in problem.sources if source.price > high - low]:
        remedy = " For prices in money, say what a mistake costs with --wrong-costs."
        remedy = remedy if label and not terms else ""
        notes.append(
            f"No decision can repay the price of {listed(dear)}: rewards run only from {low:,g} to "
            f"{high:,g}, in the prices' own unit.{remedy}"
        )
    return Task(problem, columns, label, reward_columns, cases, notes, (low, high), scale)


def _sizes(
    blocks: Blocks, problem: Problem, label: str | None
) -> tuple[tuple[float, float], float]:
    """Bounds on the rewards, and their usual size. Checks every stake, before any is played."""
    if problem.payoffs is None or problem.stake is None or label is None:
        low, high = problem.reward_limits
        return (low, high), (high - low) / 2
    largest, total, cases = 0.0, 0.0, 0
    for frame, places in blocks.of([problem.stake, label]):
        played = frame[label].is_not_null()
        column = frame[problem.stake].filter(played)
        stakes = outcomes.checked_stakes(problem, column, places[played.to_numpy()])
        largest = float(stakes.max(initial=largest))
        total += float(stakes.sum())
        cases += len(stakes)
    low, high = outcomes.staked_range(problem.payoffs, total / cases)
    return problem.reward_range or outcomes.staked_range(problem.payoffs, largest), (high - low) / 2


def _resolve(table: Table, names: Iterable[str]) -> list[str]:
    return [table.column(name) for name in names_in(names)]


def _locate(table: Table, column: Column) -> str:
    """Column "score" of source "bureau" may be headed "bureau.score" or "score"."""
    if column.source and column.source.columns and column.name not in table.frame.schema:
        return table.column(column.name.removeprefix(f"{column.source.name}."))
    return table.column(column.name)


def _classes(blocks: Blocks, label: str) -> tuple[list[Action], int]:
    """The label's classes, and the number of rows that have one."""
    classes, labelled = classes_in(blocks.table.frame[label].clear()), 0
    for frame, _ in blocks.of([label]):
        classes = pl.concat([classes, classes_in(frame[label])]).unique().drop_nulls()
        labelled += frame[label].count()
        if len(classes) > MOST_ACTIONS:
            more = "" if frame.height == blocks.rows else "at least "
            raise InputError(
                f"the label {label!r} has {more}{len(classes):,} distinct values, and each would "
                f"be an action (the limit is {MOST_ACTIONS:,}); name a column of classes, or bin "
                "this one"
            )
    if not labelled:
        raise InputError(f"the label {label!r} is empty in every row")
    return classes.sort().to_list(), labelled


def _range(blocks: Blocks, columns: Sequence[str]) -> tuple[float, float]:
    low, high = 0.0, 1.0
    for frame, places in blocks.of(columns) if columns else ():
        payoffs = payoffs_in(frame, columns, places)
        low, high = payoffs.min(initial=low), payoffs.max(initial=high)
    return low, high
