"""The rules that every learner keeps, whichever way it is driven."""

import contextlib
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playing import (
    ACTIONS,
    EVERY_LEARNER,
    PRICES,
    agent,
    cases,
    knowledge,
    play,
    problem,
    table,
    without_forecasts,
)
from polars.testing import assert_frame_equal

import germane
from germane.agent import relearning
from germane.errors import UnsupportedError

CASE = {"signal": 0.5, "town": "Leeds", "noise": 3.0, "flag": True}

pytestmark = pytest.mark.parametrize("learner", EVERY_LEARNER)


def trained(learner, **changes):
    play(result := agent(learner, **changes), cases(200))
    return result


def replayed(learner, frame=None, **options):
    return germane.replay(
        table() if frame is None else frame,
        "label",
        prices=PRICES,
        max_sources=problem(learner).max_sources,
        learner=learner,
        shuffle=False,
        **options,
    )


def test_values_that_were_not_bought_change_nothing(learner):
    run = replayed(learner)
    bought = run.agent.log()["bought"].to_list()
    hidden = table().with_columns(
        table()[name].scatter([row for row, b in enumerate(bought) if name not in b], None)
        for name in PRICES
    )

    assert_frame_equal(replayed(learner, hidden).agent.log(), run.agent.log())


@pytest.mark.parametrize("caps", [{"max_sources": 1}, {"max_spend": 0.02}, {"max_sources": 0}])
def test_caps_hold_or_the_learner_refuses_them(learner, caps):
    with contextlib.suppress(UnsupportedError):
        capped = germane.Agent(germane.Problem(ACTIONS, PRICES, **caps), learner)
        for values, label in cases():
            fetched = []
            step = capped.decide(lambda name, v=values, f=fetched: f.append(name) or v[name])
            capped.tell(step.id, float(step.action == label))

            assert fetched == list(step.bought)
            assert len(fetched) <= caps.get("max_sources", len(PRICES))
            assert step.spent == pytest.approx(sum(PRICES[name] for name in fetched))
            assert step.spent <= caps.get("max_spend", 1) + 1e-12


def test_allowed_and_unavailable_hold_while_exploring(learner):
    limited = agent(learner)
    for values, label in cases():
        step = limited.decide(values, allowed=["odd", "low"], unavailable=["signal"])
        limited.tell(step.id, float(step.action == label))

        assert step.action != "high"
        assert "signal" not in step.bought


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda a: a.decide(CASE, id="x", allowed=[]), "'x'.*allowed"),
        (lambda a: a.decide(CASE, id="x", allowed=["hihg"]), "'x'.*'hihg'.*'high'"),
        (lambda a: a.decide(CASE, id="x", known={"amuont": 1}), "'x'.*'amuont'"),
        (lambda a: a.decide(CASE, id="x", unavailable=["twon"]), "'x'.*'twon'.*'town'"),
        (lambda a: a.decide(CASE, id="x", taken="none"), "'x'.*'none'"),
        (lambda a: a.decide(None), "fetch"),
        (lambda a: a.tell("nobody", 1.0), "'nobody'"),
        (lambda a: a.tell("open", math.nan), "'open'.*reward.*nan"),
        (lambda a: a.tell("open", 1.5), "'open'.*1.5"),
        (lambda a: a.tell("open", "1"), "'open'.*'1'"),
        (lambda a: a.answer("open", {"sginal": 1}), "'open'.*'sginal'"),
        (lambda a: a.set_price("signal", -1), "'signal'.*-1"),
        (lambda a: a.add_action("low"), "'low' twice"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(learner, call, named):
    ours, twin = trained(learner), trained(learner)
    for each in (ours, twin):
        each.decide(CASE, id="open")

    with pytest.raises(ValueError, match=named) as raised:
        call(ours)

    assert isinstance(raised.value, germane.GermaneError)
    assert play(ours, cases(50, seed=1)) == play(twin, cases(50, seed=1))
    assert_frame_equal(ours.log(), twin.log())


@pytest.mark.parametrize("bad", [math.inf, [1], 10**400, b"bytes"], ids=type)
def test_a_bad_value_is_named_and_leaves_no_trace(learner, bad):
    ours, twin = agent(learner), agent(learner)
    if not (asked := agent(learner).ask().sources):
        assert ours.decide(dict.fromkeys(PRICES, bad)).bought == {}
        return

    with pytest.raises(ValueError, match=f"'auto-0'.*'{asked[0]}'"):
        ours.decide(dict.fromkeys(PRICES, bad))

    assert play(ours, cases(50)) == play(twin, cases(50))


def test_one_wild_value_spoils_nothing(learner):
    def later_reward(first_signal):
        wild = agent(learner)
        play(wild, [(CASE | {"signal": first_signal}, "high"), *cases(1500)])
        later = cases(1500, seed=1)
        return np.mean([s.action == x for s, (_, x) in zip(play(wild, later), later, strict=True)])

    assert later_reward(1e30) > later_reward(0.5) - 0.07


def test_a_retry_gets_the_same_answer_and_buys_nothing(learner):
    ours = trained(learner)
    first = ours.decide(CASE, id="A-17")
    play(ours, cases(100, seed=1))

    assert ours.decide(pytest.fail, id="A-17") == ours.ask(id="A-17") == first


def test_values_bought_before_fetch_raised_are_kept(learner):
    ours, fetched = agent(learner), Counter()

    def flaky(name):
        fetched["calls"] += 1
        if fetched["calls"] % 2 == 0:
            raise TimeoutError
        fetched[name] += 1
        return CASE[name]

    for _ in PRICES:
        with contextlib.suppress(TimeoutError):
            step = ours.decide(flaky, id="A-17")

    assert step == agent(learner).decide(CASE, id="A-17")
    assert all(fetched[name] == (name in step.bought) for name in PRICES)


def test_the_same_reward_counts_once_and_another_is_refused(learner):
    ours = agent(learner)
    step = ours.decide(CASE)
    ours.tell(step.id, 1)
    once = knowledge(ours)

    ours.tell(step.id, 1.0)
    with pytest.raises(ValueError, match="already"):
        ours.tell(step.id, 0.0)

    assert knowledge(ours) == once


def test_a_late_reward_goes_to_its_own_case_and_a_missing_one_is_not_zero(learner):
    ours = agent(learner)
    first = ours.decide(CASE, allowed=["high"])
    ours.decide(CASE, allowed=["low"])

    ours.tell(first.id, 1.0)

    assert ours.log().select("action", "reward").rows() == [("high", 1.0), ("low", None)]


def test_key_order_changes_nothing(learner):
    backwards = [(dict(reversed(values.items())), label) for values, label in cases()]

    assert play(agent(learner), backwards) == play(agent(learner), cases())


def test_asking_and_answering_is_deciding(learner):
    ours, steps = agent(learner), []
    for values, label in cases():
        step = ours.ask()
        while step.action is None:
            ours.storage.engine.compile()  # as if other cases had come between
            step = ours.answer(step.id, {name: values[name] for name in reversed(step.sources)})
        steps.append(step)
        if step.wants_reward:
            ours.storage.engine.compile()
            ours.tell(step.id, float(step.action == label))

    assert steps == play(agent(learner), cases())


@pytest.mark.parametrize("experience", [0, 12, 200])
def test_probabilities_are_frequencies(learner, experience):
    play(ours := agent(learner), cases(experience))
    engine, draws = ours.storage.engine, 600
    steps = [
        germane.Agent.resumed(engine.changed(engine.problem), (), number).decide(CASE)
        for number in range(draws)
    ]

    by_basket = Counter(step.bought_sources for step in steps)
    outcomes = Counter((step.bought_sources, step.action, step.probability) for step in steps)
    for (basket, action, chance), times in outcomes.items():
        expected = by_basket[basket] * chance
        assert 0 < chance <= 1
        assert abs(times - expected) <= 4.5 * math.sqrt(expected * (1 - chance)) + 1.5, action
    assert ours.decide(CASE, allowed=["odd"]).probability == 1


def test_an_added_action_gets_tried(learner):
    ours = trained(learner)

    ours.add_action("refer")

    assert "refer" in {step.action for step in play(ours, cases(300, seed=1))}


def test_sources_can_be_added_retired_and_repriced(learner):
    ours = trained(learner)
    waiting = ours.decide(CASE)

    ours.add_source(germane.Source("extra", 0.001))
    ours.retire_source("noise")
    ours.set_price("signal", 0.015)
    ours.tell(waiting.id, 1.0)
    steps = play(ours, [(values | {"extra": 1}, label) for values, label in cases(seed=1)])

    prices = PRICES | {"extra": 0.001, "signal": 0.015}
    assert not any("noise" in step.bought for step in steps)
    assert all(step.spent == pytest.approx(sum(map(prices.get, step.bought))) for step in steps)


def test_reports_change_nothing(learner):
    ours = trained(learner)
    before = knowledge(ours)

    ours.log()
    relevance = ours.relevance()
    expected = ours.storage.engine.expected_rewards(ours.storage.get("auto-150"))

    assert knowledge(ours) == before
    assert relevance.columns == ["action", "source", "relevance"]
    assert len(relevance) == len(ACTIONS) * len(PRICES)
    assert np.isfinite(expected).all()
    assert play(ours, cases(50, seed=1)) == play(trained(learner), cases(50, seed=1))


@pytest.mark.parametrize("delay", [0, 1, 37, 10_000])
def test_replay_is_the_same_run_as_one_by_one(learner, delay):
    play(ours := agent(learner, seed=3), cases(), delay)

    run = replayed(learner, delay=delay, seed=3)

    assert list(run.agent.storage.records()) == without_forecasts(ours)
    assert knowledge(run.agent) == knowledge(ours)


def test_the_model_is_a_fold_over_the_log(learner):
    play(ours := agent(learner), cases(), delay=20)

    rebuilt = agent(learner)
    relearning.replay(rebuilt.storage.engine, ours.storage.records())

    assert knowledge(rebuilt) == knowledge(ours)


def test_saving_and_loading_changes_nothing(learner, tmp_path):
    ours = trained(learner)
    unrewarded, pending = ours.decide(CASE), ours.ask(id="pending")

    ours.save(tmp_path / "agent.germane")
    loaded = germane.load(tmp_path / "agent.germane")

    assert loaded.ask(id="pending") == pending
    for each in (ours, loaded):
        each.tell(unrewarded.id, 1.0)
    assert play(loaded, cases(seed=1)) == play(ours, cases(seed=1))
    assert_frame_equal(loaded.log(), ours.log())


def test_threads_may_share_an_agent(learner):
    ours = agent(learner)

    def work(seed):
        return [ours.decide(CASE, id="shared"), *play(ours, cases(300, seed))]

    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(work, range(4)))

    rebuilt = agent(learner)
    relearning.replay(rebuilt.storage.engine, ours.storage.records())
    assert len({run[0] for run in runs}) == 1
    assert len(ours.log()) == 1 + 4 * 300
    assert knowledge(rebuilt) == knowledge(ours)
