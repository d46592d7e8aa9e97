"""A durable agent does what one in memory does, however often it is reopened or shared."""

import contextlib
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from playing import ACTIONS, EVERY_LEARNER, PRICES, agent, cases, knowledge, play, problem
from polars.testing import assert_frame_equal

import germane
from germane.agent import relearning
from germane.errors import FileError, InputError

pytestmark = pytest.mark.usefixtures("hasty")

CASE = {"signal": 0.5, "town": "Leeds", "noise": 3.0, "flag": True}


def assert_same(durable, in_memory):
    assert_frame_equal(durable.log(), in_memory.log())
    assert durable.problem == in_memory.problem
    assert knowledge(durable) == knowledge(in_memory)


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_every_learner_plays_the_same_run(learner, path):
    twin = agent(learner, seed=3)
    for seed in range(3):
        with germane.open(path, problem(learner), learner, seed=3) as ours:
            assert play(ours, cases(60, seed), delay=9) == play(twin, cases(60, seed), delay=9)

    assert_same(germane.open(path), twin)
    assert_frame_equal(germane.open(path).relevance(), twin.relevance())


def random_call(draw, serial):
    """Any call about one of the latest cases: good, repeated, contradictory or plain wrong."""
    id = f"case-{serial // 6 - draw.randrange(8)}"
    values = cases(1, serial)[0][0] | {"extra": serial}
    terms = draw.choice([{}, {}, {"allowed": ["low"]}, {"unavailable": ["town"]}, {"taken": "odd"}])
    terms |= {"known": {"age": draw.choice([None, 31, "old"])}}
    price, reward, some = draw.random() / 50, draw.choice([0, 1.0, 1.0, 7]), draw.randrange(1, 4)

    def answer(agent):
        return agent.answer(id, {name: values[name] for name in agent.ask(id).sources[:some]})

    def failing(name):
        return {"signal": 1.5, "flag": math.inf}[name]

    common = [
        lambda a: a.ask(id, **terms),
        *[lambda a: a.decide(values, id, **terms)] * 2,
        lambda a: a.decide(values.get, **terms),
        lambda a: a.decide(failing, id),
        lambda a: a.decide(failing),
        lambda a: a.decide(dict.fromkeys(values, math.inf), id),
        lambda a: a.answer(id, unavailable=["signal"]),
        answer,
        *[lambda a: a.tell(id, reward)] * 4,
        lambda a: a.tell(id, rewards={"low": reward, "odd": 0.5}),
        *[lambda a: a.correct(id, price)] * 4,
        lambda a: a.correct(id, rewards={"high": price}),
    ]
    rare = [
        lambda a: a.set_price("signal", price),
        lambda a: a.add_action("refer"),
        lambda a: a.add_source("extra"),
        lambda a: a.retire_source("noise"),
        *[lambda a: a.forget(id)] * 4,
    ]
    return draw.choice(rare if draw.random() < 0.06 else common)


def outcome(call, agent):
    try:
        return call(agent)
    except (InputError, KeyError) as error:
        return repr(error)


@pytest.mark.parametrize(
    "waiting", [{}, {"wait": 9.5, "silence": 0.0}], ids=["for ever", "silence"]
)
@pytest.mark.parametrize("learner", ["scout", "beta-linucb"])
def test_replicas_that_take_turns_at_random_are_one_agent(store, learner, waiting, monkeypatch):
    now, draw = [1.8e9], random.Random(0)
    monkeypatch.setattr(time, "time", lambda: now[0])
    terms = problem(known=["age"], **waiting)
    twin = germane.Agent(terms, learner)
    replicas = [germane.open(store, terms, learner) for _ in range(2)]

    for serial in range(0, 900, 3):
        now[0] += 1
        ours, calls = draw.choice(replicas), [random_call(draw, serial + n) for n in range(3)]
        with ours.batch() if draw.random() < 0.4 else contextlib.nullcontext():
            assert [outcome(call, ours) for call in calls] == [outcome(c, twin) for c in calls]
        if draw.random() < 0.04:
            replicas.pop(0).close()
            replicas.append(germane.open(store))

    assert twin.log()["reward"].count() > 30
    assert twin.log()["forgotten"].sum() > 3
    assert sum(bool(record.corrections) for record in twin.storage.records()) > 10
    for ours in (*replicas, germane.open(store)):
        assert_same(ours, twin)


def test_any_value_and_id_comes_back_as_it_went_in(store):
    values = [10**30, -0.0, 5e-324, True, None, "nul\0", "é" * 65_536, np.float32(0.1), np.int8(3)]
    values += [np.float64(0.1), Fraction(1, 4), np.str_("text")]
    terms = germane.Problem([1, 2], [germane.Source("pair", columns=["a", "b"]), "x"])
    ids = [f"{'😀' * 990}\0'?%s{number}" for number in range(len(values))]
    ours, twin = germane.open(store, terms), germane.Agent(terms)
    for each in (ours, twin):
        for id, value in zip(ids, values, strict=True):
            each.decide({"x": value, "pair": {"b": value}}.get, id)

    reopened = germane.open(store)

    assert [reopened.ask(id) for id in ids] == [twin.ask(id) for id in ids]
    assert_same(reopened, twin)
    with pytest.raises(InputError, match="no case"):
        reopened.tell("\ud800", 1.0)


def test_writers_that_race_converge(store):
    """Each thread has its own connection and model, as a process would, and all start the store."""

    def work(seed):
        ours = germane.open(store, problem())
        return ours, [ours.decide(CASE.get, id=n) for n in range(20)], play(ours, cases(40, seed))

    with ThreadPoolExecutor(4) as pool:
        replicas, shared, own = zip(*pool.map(work, range(4)), strict=True)

    rebuilt = agent(None)
    relearning.replay(rebuilt.storage.engine, replicas[0].snapshot()[1])
    assert all(steps == shared[0] for steps in shared)
    assert len({step.id for steps in own for step in steps}) == 4 * 40
    for ours in replicas:
        assert ours.log().height == 20 + 4 * 40
        assert knowledge(ours) == knowledge(rebuilt)


def test_threads_may_share_a_durable_agent(path):
    ours = germane.open(path, problem())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: play(ours, cases(50, seed)), range(4)))

    assert ours.log().height == 200
    assert_same(germane.open(path), ours)


def test_a_slow_provider_holds_up_nobody(store):
    ours, other = (germane.open(store, germane.Problem(ACTIONS, list(PRICES))) for _ in range(2))

    step = ours.decide(lambda name: other.decide(CASE, id=name).bought[name], id="slow")

    assert step.bought == CASE


def test_a_store_can_be_saved_as_a_file(path, tmp_path):
    play(ours := germane.open(path, problem()), cases(30))

    ours.save(tmp_path / "agent.germane")

    assert_same(ours, germane.load(tmp_path / "agent.germane"))
    with pytest.raises(FileError, match="would replace"):
        ours.save(path)


def test_a_store_learns_from_a_log_and_explains_a_case(store):
    play(teacher := agent(None, seed=5), cases(80))
    ours, twin = germane.open(store, problem()), agent(None)
    for each in (ours, twin):
        play(each, cases(10, seed=1))
        each.learn_from(teacher)
        each.decide(CASE, id="later")

    reopened = germane.open(store)

    assert_same(reopened, twin)
    assert reopened.learn_from(teacher) == 0
    assert_frame_equal(reopened.explain("later").steps, twin.explain("later").steps)
