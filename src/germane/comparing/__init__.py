"""Learners, budgets, prices and seeds side by side on one table. See docs/compare.md."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from germane.arguments import checked_count
from germane.comparing.checkpoint import Checkpoint
from germane.comparing.result import Comparison, Setting
from germane.comparing.trial import Trial
from germane.comparing.workers import on_cluster, on_cores
from germane.errors import InputError, UnsupportedError
from germane.learners import Learner, resolve
from germane.problem import Problem, Sources, checked_sources
from germane.replaying.outcomes import hidden_outcomes
from germane.replaying.player import Progress
from germane.replaying.posing import RewardColumns, pose, reading_for
from germane.replaying.pricing import Prices
from germane.replaying.task import Task
from germane.tables import Blocks, Reading, TableSource, read_table
from germane.tables.payoffs import PayoffSource
from germane.tables.reading import names_in

__all__ = ["Comparison", "compare"]

MOST_RUNS = 100_000
LADDER = (0, 1, 2, 3, 5, 8)  # the caps tried when no budgets or prices are given to compare


def compare(
    table: TableSource,
    label: str | None = None,
    *,
    rewards: RewardColumns | None = None,
    payoffs: PayoffSource | None = None,
    stake: str | None = None,
    outcome_always_seen: bool = False,
    learners: Iterable[Learner | str] | Learner | str = "scout",
    max_sources: Iterable[int | None] | int | None = None,
    max_spend: Iterable[float | None] | float | None = None,
    prices: Iterable[Prices] | Prices | None = None,
    seeds: Iterable[int] | int = 5,
    sources: Sources | None = None,
    known: Iterable[str] = (),
    ignore: Iterable[str] = (),
    reward_range: tuple[float, float] | None = None,
    delay: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    reading: Reading | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Replay a table under every mix of `learners`, `max_sources`, `max_spend` and `prices`.

    Each of those is one value or a list, and `seeds` is a count or a list. With nothing to vary
    but seeds, a ladder of caps on sources is compared. Other arguments are those of `replay`.

    Runs are spread over `jobs` processes (all cores by default), or over the Dask cluster whose
    `scheduler` is given. Finished runs are noted in `checkpoint`, or by default in a cache file
    that goes once the sweep ends, so the same call after an interruption plays only the rest.
    """
    chosen = _labelled([resolve(learner) for learner in _each("learners", learners)])
    price_lists = _each("prices", prices)
    if isinstance(seeds, int):
        seeds = range(min(checked_count("seeds", seeds, least=1), MOST_RUNS + 1))
    seed_list = list(dict.fromkeys(checked_count("a seed", seed) for seed in _each("seeds", seeds)))
    jobs = None if jobs is None else checked_count("jobs", jobs, least=1)

    ignore, known = names_in(ignore), names_in(known)
    sources = None if sources is None else checked_sources(sources)
    reading = reading_for(reading, label, ignore, stake, sources)
    blocks = Blocks(read_table(table, reading))
    terms: dict[str, Any] = {"label": label, "rewards": rewards, "known": known, "ignore": ignore}
    terms |= {
        "sources": sources,
        "payoffs": payoffs,
        "stake": stake,
        "decimal": reading.decimal,
    }
    tasks = {
        _price_label(each, place): pose(blocks, prices=each, reward_range=reward_range, **terms)
        for place, each in enumerate(price_lists, 1)
    }
    task = next(iter(tasks.values()))
    if max_sources is None and max_spend is None and len(chosen) == len(tasks) == 1:
        max_sources = [*(cap for cap in LADDER if cap < len(task.problem.sources)), None]

    budgets = list(product(_each("max_sources", max_sources), _each("max_spend", max_spend)))
    if (count := len(chosen) * len(tasks) * len(budgets) * len(seed_list)) > MOST_RUNS:
        raise InputError(f"{count:,} runs is over the limit of {MOST_RUNS:,}")
    settings, refusals = _supported(chosen, tasks, budgets)
    delay = checked_count("delay", delay)
    trials = {
        (setting, seed): Trial(
            problem, chosen[setting.learner], seed, delay, bool(outcome_always_seen)
        )
        for (setting, problem), seed in product(settings.items(), seed_list)
    }

    # Encoded once, so that workers get plain arrays and never read the file.
    block = replace(task.block(*next(iter(blocks))), raw=pl.DataFrame())
    with Checkpoint(checkpoint, block, trials.values()) as done:
        waiting = [trial for trial in trials.values() if trial.key not in done.outcomes]
        running = (
            on_cluster(scheduler, block, waiting) if scheduler else on_cores(jobs, block, waiting)
        )
        with closing(running):
            for finished, (key, outcome) in enumerate(running, len(trials) - len(waiting) + 1):
                done.add(key, outcome)
                if progress:
                    progress(finished, len(trials))
    notes = task.notes + hidden_outcomes(task.problem, outcome_always_seen) + refusals
    if resumed := len(trials) - len(waiting):
        notes.append(f"Took {resumed:,} of the {len(trials):,} runs from an earlier sweep.")
    outcomes = {s: [done.outcomes[trials[s, seed].key] for seed in seed_list] for s in settings}
    return Comparison(task.cases, seed_list, outcomes, notes, task.scale)


def _each(what: str, given: Any) -> list[Any]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        return [given]
    if not (items := list(given)):
        raise InputError(f"{what} is empty, so there is nothing to compare")
    return items


def _labelled(learners: Sequence[Learner]) -> dict[str, Learner]:
    """By name, with the settings too where two share one."""
    names = [learner.name for learner in dict.fromkeys(learners)]
    return {repr(each) if names.count(each.name) > 1 else each.name: each for each in learners}


def _price_label(prices: Prices | None, place: int) -> str:
    if isinstance(prices, str | os.PathLike):
        return str(Path(prices))
    return f"list {place}" if isinstance(prices, Mapping) else str(prices or 0)


def _supported(
    learners: dict[str, Learner], tasks: dict[str, Task], budgets: list[tuple[Any, Any]]
) -> tuple[dict[Setting, Problem], list[str]]:
    """The settings that can be played, and a note on each learner that refused any."""
    settings, refusals = {}, {}
    mixes = product(learners.items(), tasks.items(), budgets)
    for (name, learner), (price, task), (cap, spend) in mixes:
        problem = replace(task.problem_for(learner), max_sources=cap, max_spend=spend)
        try:
            learner.start(problem)
        except UnsupportedError as error:
            refusals[name] = str(error)
        else:
            settings[Setting(name, price, problem.max_sources, problem.max_spend)] = problem
    if not settings:
        raise UnsupportedError("; ".join(refusals.values()))
    return settings, [f"Skipped settings for {name}: {why}." for name, why in refusals.items()]
