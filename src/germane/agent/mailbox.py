"""The one compiled entry point through which `Engine` reaches a model, so it is compiled once."""

import functools
import struct
from collections.abc import Callable

import numpy as np

from germane.kernels.jit import kernel
from germane.kernels.state import Scratch, Vector
from germane.learners import turns
from germane.learners.base import Model
from germane.learners.case import NOBODY, Case

# What Python asks of `serve`.
OPEN, RECEIVE, LEARN, START, LOAD, NOTE, EXPECT, OBSERVE, CORRECT, FORGET = range(10)
# What it answers, unless it is the one source wanted.
SEVERAL, DONE, CROWDED = -1, -2, -3


class Mailbox(Scratch):
    """Python writes here in bulk, which is cheaper than passing arguments."""

    values: Vector[np.float64]  # of the wanted sources, column after column
    rewarding: bool  # the feedback brings the taken action's reward


@kernel
def serve(model: Model, case: Case, mailbox: Mailbox, request: int, key: int) -> int:
    if request in (OPEN, START):
        case.open(key)
    if request in (RECEIVE, LOAD):
        unread = 0
        for source in case.order[case.bought : case.bought + case.wanted]:
            for column in range(case.first_column[source], case.first_column[source + 1]):
                case.values[column] = mailbox.values[unread]
                unread += 1
            case.offered[source] = False
        case.bought += case.wanted
        case.wanted = 0
    if request in (START, RECEIVE):
        turns.shop(model, case)
        if case.wanted:
            return case.order[case.bought] if case.wanted == 1 else SEVERAL
        turns.estimate(model, case)
        turns.act(model, case)
    elif request in (LEARN, OBSERVE):
        if request == LEARN:
            turns.set_reward(case, mailbox.values[0])
        elif key != NOBODY:
            turns.set_outcome(case, key)
        turns.apply_feedback(model, case, request == LEARN or mailbox.rewarding)
    elif request == NOTE:
        turns.apply_decision(model, case)
    elif request == EXPECT:
        turns.estimate(model, case)
    elif request == CORRECT:
        model.correct(case)
        model.clock += 1
    elif request == FORGET:
        model.forget(case)
    return CROWDED if model.crowded else DONE


@functools.cache
def packer(count: int) -> Callable[..., None]:
    """What writes `count` numbers into a mailbox."""
    return struct.Struct(f"{count}d").pack_into
