"""What a policy would have earned on the cases of a log. See docs/evaluate.md."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from germane import learners
from germane.agent import Agent
from germane.agent.keeping import reading_by
from germane.agent.logged import Logged, read_log
from germane.arguments import checked_count
from germane.errors import InputError
from germane.evaluation import estimators, leaks, models, policies
from germane.evaluation.estimators import Estimate
from germane.evaluation.payoffs import Earnings
from germane.evaluation.policies import Choices, Policy
from germane.evaluation.result import Evaluation
from germane.kernels.state import AnyArray
from germane.replaying.pricing import Prices
from germane.store.opening import holds_agent, load_or_open
from germane.tables import Reading, TableSource
from germane.tables.payoffs import PayoffSource
from germane.wording import counted, listed

__all__ = ["Estimate", "Evaluation", "evaluate"]

ESTIMATE = "estimate"


def evaluate(
    log: TableSource | Agent,
    policy: Policy,
    *,
    action: str = "action",
    reward: str = "reward",
    outcome: str | None = None,
    payoffs: PayoffSource | None = None,
    stake: str | None = None,
    probability: str | float | None = None,
    prices: Prices | None = None,
    known: Iterable[str] = (),
    ignore: Iterable[str] = (),
    max_sources: int | None = None,
    learner: learners.Learner | str | None = None,
    seed: int = 0,
    reading: Reading | None = None,
) -> Evaluation:
    """Estimate a policy's net value per case from a log, or say why the log cannot show it.

    `log` is an agent, its file or store, its log, or any table with an action and a reward per row.
    `probability` is the logger's chance of its action: a column, one number, or "estimate" to model
    it from the other columns. `policy` is one of:

    - "always:NAME", "uniform", or "column:NAME" for the action that a column holds;
    - "proposed", for what an agent in shadow would have done;
    - a function from a case's values to an action, or to a mapping of actions to probabilities;
    - an agent, or its file or store, which takes its best known choices at its own prices;
    - "learn", which trains `learner` on a random half of the log and scores it on the other.

    `prices` and `known` say what a function or "learn" pays for the columns that it reads.

    With `payoffs` and `stake`, by default those of an agent, the rewards follow from the column
    `outcome`. A log that shows every case's outcome can score any policy, without probabilities.
    """
    log = _opened(log)
    kinds = ("uniform", "learn", "proposed", "always", "column")
    if not (isinstance(policy, str) and policy.partition(":")[0] in kinds):
        policy = _opened(policy)
    estimated = isinstance(probability, str) and probability == ESTIMATE
    source = log.log() if isinstance(log, Agent) else log
    if isinstance(log, Agent) and payoffs is None:
        payoffs, stake = log.problem.payoffs, stake or log.problem.stake
    if payoffs is None and (outcome is not None or stake is not None):
        raise InputError("an outcome and a stake go with payoffs, which say what they are worth")
    outcome = None if payoffs is None else outcome or "outcome"
    probability = None if estimated else probability
    if isinstance(policy, Agent):
        reading = reading_by(reading, policy.schema, policy.problem.sources)
    logged = read_log(source, action, reward, probability, ignore, reading, outcome)
    decimal = reading.decimal if reading else None
    earnings = None if payoffs is None else Earnings.of(logged, payoffs, stake, decimal)
    generator = np.random.default_rng(checked_count("seed", seed))
    notes = list(logged.notes)
    declared = log.problem.actions if isinstance(log, Agent) else ()
    unseen = 1.0  # the share of cases without an outcome
    if earnings:
        logged, declared = earnings.applied_to(logged), tuple(earnings.actions)
        unseen = logged.facts["outcome"].null_count() / len(logged)
    if complete := unseen <= policies.MOST_UNANSWERED:
        logged = logged.take(logged.facts["outcome"].is_not_null().arg_true().to_numpy())
    logged = _usable(logged, estimated or complete, notes)
    actions = policies.actions_in(logged, declared)
    unweighted = estimated or logged.facts["probability"].has_nulls()
    if late := [] if unweighted else leaks.after_the_action(logged):
        notes.append(
            f"Left out {listed(late)}: the values depend on the action drawn, so they cannot have "
            "been known before it."
        )
    columns = [name for name in logged.values if name not in late]
    terms = policies.Terms(
        actions, columns, prices, known, max_sources, generator, decimal, earnings
    )

    name, trained = policies.name_of(policy), None
    if policy == "learn":
        halves = np.array_split(generator.permutation(len(logged)), 2)
        policy = trained = policies.learn(logged, halves[0], terms, learner, seed, notes)
        logged = logged.take(np.sort(halves[1]))
    elif isinstance(policy, Agent):
        leaks.refuse_if_trained_on(policy, logged)
    choices = policies.choices(policy, logged, terms)

    if earnings and complete:
        notes.append(
            "The log shows how each case turned out, so every action's reward is known and no "
            "probabilities are used. That assumes the action did not change the outcome."
        )
        outcomes = _exact(earnings.rewards(logged, choices.draws), choices, unseen)
        rewards, spend = logged.facts["reward"].to_numpy(), _logger_spend(logged)
        logger, lift = float(rewards.mean() - spend), outcomes.lead_over(rewards, spend)
    else:
        outcomes = _weighted(logged, terms, choices, estimated, seed, notes)
        logger, lift = outcomes.against_logger(_logger_spend(logged))
    estimates = outcomes.estimates(modelled=estimated and not complete)
    return Evaluation(
        *estimates[estimators.DOUBLY_ROBUST],
        effective_cases=estimators.effective_cases(outcomes.weights),
        cases=len(logged),
        policy=name,
        mean_spend=float(choices.spend.mean()),
        estimates=estimates,
        logged=logger,
        lift=lift,
        probabilities="unused" if complete else "estimated" if estimated else "logged",
        notes=notes,
        agent=trained,
    )


def _exact(rewards: AnyArray, choices: Choices, unseen: float) -> estimators.Outcomes:
    """Cases that need no weights, since the reward of each of the policy's draws is known."""
    rewards = rewards.mean(axis=1)
    ones, mean = np.ones(len(rewards)), np.full(len(rewards), rewards.mean())
    doubt = choices.unanswered + unseen
    return estimators.Outcomes(rewards, choices.spend, ones, ones, mean, mean, doubt)


def _weighted(
    logged: Logged,
    terms: policies.Terms,
    choices: Choices,
    estimated: bool,
    seed: int,
    notes: list[str],
) -> estimators.Outcomes:
    """Cases weighted by how much likelier the policy is than the logger to act as was logged."""
    features = models.features(logged, terms.columns)
    taken, rewards = terms.numbers(logged.facts["action"]), logged.facts["reward"].to_numpy()
    if estimated:
        chances = models.action_chances(features, taken, seed)
        notes.append(
            "The probabilities are ESTIMATED from the other columns. If the logger acted on "
            "anything else, the result is biased, and its interval does not allow for that."
        )
    else:
        chances = logged.facts["probability"].to_numpy()
    seen = models.seen_weights(features, taken, ~np.isnan(rewards), seed)
    if missing := int(np.isnan(rewards).sum()):
        notes.append(
            f"{counted(missing, 'case')} had no reward, so the rest are weighted by their "
            "estimated chance of having one. That assumes the reward itself did not decide it."
        )
    weights = choices.agreement / chances * seen
    doubt = estimators.checked_coverage(weights, choices.unanswered)

    expected = models.expected_rewards(features, taken, rewards, choices.draws, seed)
    return estimators.Outcomes(rewards, choices.spend, weights, seen, *expected, doubt)


def _opened(given: Any) -> Any:
    """The agent, if `given` is the place of one."""
    is_place = isinstance(given, str | os.PathLike) and holds_agent(given)
    return load_or_open(given) if is_place else given


def _usable(logged: Logged, estimated: bool, notes: list[str]) -> Logged:
    """The rows that can be weighted."""
    facts = logged.facts
    usable = np.ones(len(logged), np.bool_)
    if "silent" in facts.columns:
        # Until the deadline only rewards that beat it have come, and those are no fair sample.
        awaited = facts["reward"].is_null() & facts["wants_reward"]
        usable = ~awaited.cum_max().to_numpy()
        if not usable.all():
            notes.append(f"Set aside the last {counted(sum(~usable), 'case')}, not yet all due.")
    unknown = facts["probability"].is_null().to_numpy() & (not estimated)
    if unknown.all():
        raise InputError(
            "the log has no probabilities, so it cannot show what other actions would have earned: "
            "name their column, give one number for all rows, or ask for --probability estimate"
        )
    if unknown.any() and not logged.is_own:
        raise InputError(f"row {unknown.argmax() + 1}: the probability is empty")
    if unknown.any():
        notes.append(f"Set aside {counted(unknown.sum(), 'case')} without a probability.")
    usable = usable & ~unknown
    if (rewarded := facts["reward"].filter(usable).count()) < estimators.FEWEST_CASES:
        raise InputError(f"the log has only {counted(rewarded, 'usable case')} with a reward")
    return logged if usable.all() else logged.take(np.flatnonzero(usable))


def _logger_spend(logged: Logged) -> float:
    """Only germane's own log tells, and what an agent spent in shadow was not the taker's."""
    if not logged.is_own:
        return 0.0
    acting = pl.col("proposed").is_null() if "proposed" in logged.facts.columns else True
    return float(logged.facts.select((pl.col("spent") * acting).mean()).item())
