"""A small mixed world, and a way to play it, shared by the tests of every learner."""

import numpy as np
import polars as pl
from msgspec.structs import replace

import germane
from germane.learners import LEARNERS

EVERY_LEARNER = sorted(LEARNERS)
PRICES = {"signal": 0.01, "town": 0.02, "noise": 0.01, "flag": 0.0}
ACTIONS = ["high", "low", "odd"]


def table(rows=400, seed=0):
    """`signal` and `town` settle the label. `noise` is huge and sometimes empty."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=rows)
    town = rng.choice(["St Mary", "12:30", "Leeds"], rows)
    noise = np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(size=rows) * 1e9)
    label = np.where(town == "12:30", "odd", np.where(signal > 0, "high", "low"))
    columns = {"signal": signal, "town": town, "noise": noise, "flag": rng.random(rows) < 0.5}
    return pl.DataFrame(columns | {"label": label})


def cases(rows=400, seed=0):
    frame = table(rows, seed)
    return list(zip(frame.drop("label").iter_rows(named=True), frame["label"], strict=True))


def problem(learner=None, **changes):
    """Two sources per case, or every source for a learner that cannot choose among them."""
    capped = germane.Problem(**{"actions": ACTIONS, "sources": PRICES, "max_sources": 2} | changes)
    try:
        germane.learners.resolve(learner).start(capped)
    except germane.errors.UnsupportedError:
        return germane.Problem(**{"actions": ACTIONS, "sources": PRICES} | changes)
    return capped


def agent(learner, seed=0, **changes):
    return germane.Agent(problem(learner, **changes), learner, seed=seed)


def play(agent, cases, delay=0):
    """Decide each case, and tell the rewards that were asked for `delay` cases later."""
    steps, due = [], []
    for values, label in cases:
        steps.append(step := agent.decide(values))
        due.append((step, float(step.action == label)))
        while len(due) > delay or (due and len(steps) == len(cases)):
            step, reward = due.pop(0)
            if step.wants_reward:
                agent.tell(step.id, reward)
    return steps


def without_forecasts(agent):
    """An agent's records, less the one thing that a replay does not work out."""
    return [replace(record, expected=b"") for record in agent.storage.records()]


def knowledge(agent):
    """The model's arrays as bytes, to compare exactly."""
    return {name: array.tobytes() for name, array in agent.storage.engine.model.arrays().items()}
