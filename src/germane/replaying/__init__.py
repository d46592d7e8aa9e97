"""The driver that plays a whole table as a stream."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from germane import learners
from germane.arguments import checked_count
from germane.problem import Sources, checked_sources
from germane.replaying.baselines import baseline_problems
from germane.replaying.outcomes import hidden_outcomes
from germane.replaying.player import Player, Progress
from germane.replaying.posing import RewardColumns, pose, reading_for
from germane.replaying.pricing import Prices
from germane.replaying.run import Run, Summary
from germane.tables import Reading, TableSource, read_blocks
from germane.tables.payoffs import PayoffSource
from germane.tables.reading import names_in

__all__ = ["Run", "Summary", "replay"]


def replay(
    table: TableSource,
    label: str | None = None,
    *,
    rewards: RewardColumns | None = None,
    payoffs: PayoffSource | None = None,
    stake: str | None = None,
    outcome_always_seen: bool = False,
    prices: Prices | None = None,
    sources: Sources | None = None,
    known: Iterable[str] = (),
    ignore: Iterable[str] = (),
    max_sources: int | None = None,
    max_spend: float | None = None,
    reward_range: tuple[float, float] | None = None,
    reward_price: float = 0.0,
    learner: learners.Learner | str | None = None,
    seed: int = 0,
    shuffle: bool = True,
    delay: int = 0,
    keep_log: bool = True,
    baselines: bool = False,
    reading: Reading | None = None,
    progress: Progress | None = None,
) -> Run:
    """Play each row of a table once, as a case whose values must be bought.

    With `label`, the actions are its classes: the right one earns the top of `reward_range` (1),
    any other the bottom (0). With `rewards`, each action earns what its column says. Either way
    the learner hears only the reward of the action it took, `delay` cases later.

    With `payoffs`, a mapping as in `Problem` or the path of a table, the label is the outcome and
    the learner hears that. `stake` names a column that multiplies them. An action that earns one
    number, as declining a loan does, shows no outcome unless `outcome_always_seen`.

    Every other column is a source, unless it is `known` or in `ignore`, or `sources` lists them.
    `prices` is one price for all, a mapping, or the path of a price list; by default all are free.
    Ids, empty columns and rows without a label are set aside, as `Run.notes` tells.
    With `baselines`, Scout also plays the same cases buying nothing, and buying everything.
    """
    chosen = learners.resolve(learner)
    ignore = names_in(ignore)
    sources = None if sources is None else checked_sources(sources)
    reading = reading_for(reading, label, ignore, stake, sources)
    generator = np.random.default_rng(checked_count("seed", seed))
    with read_blocks(table, reading, seed=seed if shuffle else None) as blocks:
        task = pose(
            blocks,
            label=label,
            rewards=rewards,
            payoffs=payoffs,
            stake=stake,
            prices=prices,
            sources=sources,
            known=known,
            ignore=ignore,
            reward_range=reward_range,
            decimal=reading.decimal,
            max_sources=max_sources,
            max_spend=max_spend,
            reward_price=reward_price,
        )
        start = partial(
            Player,
            cases=task.cases,
            seed=seed,
            delay=delay,
            outcome_always_seen=outcome_always_seen,
            scale=task.scale,
        )
        player = start(task.problem_for(chosen), chosen, keep_log=keep_log, progress=progress)
        rivals = {
            name: start(problem, learners.Scout(), keep_log=False, surcharge=fee)
            for name, (problem, fee) in baseline_problems(
                task.problem_for(learners.Scout())
            ).items()
            if baselines
        }
        for frame, places in blocks:
            block = task.block(frame, places)
            cases = len(block.places)
            sequence = generator.permutation(cases) if shuffle else np.arange(cases)
            for each in (player, *rivals.values()):
                each.play(block, sequence)
    notes = task.notes + hidden_outcomes(task.problem, outcome_always_seen)
    return player.finish(notes, {name: rival.finish([], {}) for name, rival in rivals.items()})
