"""Scout in small worlds whose best policy is known."""

import numpy as np
import polars as pl
import pytest
import worlds
from playing import agent, cases, play

import germane
from germane.learners import Scout


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def frame(values, **more):
    return pl.DataFrame(values, [f"s{j}" for j in range(values.shape[1])]).with_columns(**more)


def replay(table, *arguments, **options):
    return germane.replay(table, *arguments, shuffle=False, **options)


def by_means(rng, values, means, **options):
    """Replay a world in which action a pays 1 with chance `means[:, a]`."""
    paid = {f"a{a}": 1.0 * (rng.random(len(mean)) < mean) for a, mean in enumerate(means.T)}
    return replay(frame(values, **paid), rewards=list(paid), **options)


def test_it_stops_paying_for_noise(rng):
    x = rng.normal(size=(6000, 12))

    lately = replay(frame(x, label=x[:, 3] > 0), "label", prices=0.03).lately

    assert lately.sources["s3"] > 0.98
    assert lately.mean_net > 0.93  # of 0.97


def test_it_buys_nothing_where_nothing_repays_its_price(rng):
    x = rng.normal(size=(6000, 8))

    lately = replay(frame(x, label=rng.random(6000) < 0.2), "label", prices=0.02).lately

    assert lately.mean_spend < 0.003
    assert lately.mean_reward > 0.77  # of 0.8


def test_it_buys_a_second_source_only_for_the_cases_in_doubt(rng):
    x = rng.integers(2, size=(12_000, 5))
    x[:, 0] = rng.choice(3, len(x), p=[0.4, 0.2, 0.4])
    label = np.where(x[:, 0] == 1, x[:, 1], x[:, 0] // 2)

    lately = replay(frame(x, label=label), "label", prices=0.05).lately

    assert lately.sources["s1"] == pytest.approx(0.2, abs=0.04)
    assert lately.mean_reward > 0.99


def test_it_finds_a_pair_that_tells_nothing_alone(rng):
    x = rng.integers(2, size=(10_000, 6))

    run = replay(frame(x, label=x[:, 1] ^ x[:, 4]), "label", max_sources=2)

    assert run.lately.mean_reward > 0.9


def test_one_value_can_say_which_source_to_buy_next():
    runs = [worlds.signpost(np.random.default_rng(seed)).play(seed=seed) for seed in range(60)]

    # A share of 0.8 is right nine times in ten. No fixed pair gets over half.
    assert np.mean([lately > 0.8 for _, lately in runs]) >= 0.9


def test_after_long_routine_it_still_buys_what_pays_and_takes_up_a_change(rng):
    x = rng.integers(2, size=(90_000, 5))
    x[:, 0] = rng.choice(3, len(x), p=[0.4, 0.2, 0.4])
    tiebreak = np.where(np.arange(len(x)) < 45_000, x[:, 1], x[:, 2])
    label = np.where(x[:, 0] == 1, tiebreak, x[:, 0] // 2)

    lately = replay(frame(x, label=label), "label", prices=0.02).lately

    assert lately.sources["s0"] > 0.98
    assert lately.sources["s1"] < 0.03
    assert lately.mean_reward > 0.98


def test_it_follows_drift(rng):
    x = rng.normal(size=(16_000, 6))
    label = np.where(np.arange(len(x)) < 8000, x[:, 0], x[:, 1]) > 0

    run = replay(frame(x, label=label), "label", max_sources=1)

    assert run.lately.mean_reward > 0.93


def test_it_finds_two_relevant_sources_among_three_hundred_free_ones(rng):
    x = rng.normal(size=(6000, 300))

    run = replay(frame(x, label=x[:, 17] > x[:, 250]), "label")

    assert run.lately.mean_reward > 0.92


def test_relevance_is_per_action(rng):
    x = rng.random((12_000, 6))

    relevance = by_means(rng, x, 0.1 + 0.8 * x[:, [4, 1, 2]]).agent.relevance()

    strongest = relevance.sort("relevance").group_by("action").last().sort("action")
    assert strongest["source"].to_list() == ["s4", "s1", "s2"]


def test_it_explores_where_rewards_do_not_compete(rng):
    x = rng.random((8000, 3))

    run = by_means(rng, x, np.tile([0.7, 0.75, 0.9], (len(x), 1)))

    assert run.lately.mean_reward > 0.87


@pytest.mark.parametrize("reward_range", [(-50, 50), (-1e9, 1e9), (-50, 1e6)])
def test_amounts_are_learned_however_wide_their_declared_range(rng, reward_range):
    x = rng.normal(size=(5000, 5))
    margins = {"decline": np.zeros(len(x)), "lend": 5 * x[:, 2] + rng.normal(size=len(x))}

    run = replay(frame(x, **margins), rewards=list(margins), prices=0.2, reward_range=reward_range)

    assert run.lately.mean_net > 1.55  # of 5 / sqrt(2 pi) - 0.2 = 1.79


def test_it_asks_for_fewer_rewards_the_dearer_they_are(rng):
    x = rng.normal(size=(8000, 4))
    table = frame(x, label=x[:, 0] > 0)

    cheap, dear = (replay(table, "label", reward_price=price).lately for price in (0.001, 0.5))

    assert dear.asked_share < 0.1 < cheap.asked_share
    assert dear.mean_reward > 0.93


def test_it_learns_two_hundred_categories_beside_a_column_of_ids(rng):
    shop = rng.integers(200, size=12_000)
    table = pl.DataFrame({"shop": [f"shop {n}" for n in shop], "label": shop % 3})
    table = table.with_columns(ticket=pl.format("ticket {}", pl.int_range(pl.len())))
    sources = [germane.Source("shop"), germane.Source("ticket")]

    run = replay(table, "label", sources=sources)

    assert run.lately.mean_reward > 0.95


def test_among_two_hundred_actions_it_settles_on_those_that_pay(rng):
    x = rng.normal(size=(15_000, 6))
    label = (x[:, :3] @ rng.normal(size=(3, 200))).argmax(axis=1)
    label[:200] = range(200)

    run = replay(frame(x, label=label), "label", max_sources=3)

    assert run.lately.mean_reward > np.bincount(label).max() / len(label) + 0.1


def test_free_sources_with_no_cap_come_in_one_step():
    problem = germane.Problem(["a", "b"], {"x": 0, "dear": 0.1, "y": 0})

    assert germane.Agent(problem).ask().sources == ("x", "y")


def test_together_names_a_whole_set_at_once():
    play(ours := agent(Scout(together=True)), cases(2000))
    values, _ = cases(1)[0]

    step = ours.ask(explore=False)
    decided = ours.answer(step.id, {name: values[name] for name in step.sources})

    assert set(step.sources) == {"signal", "town"}
    assert decided.action is not None


def test_a_new_action_and_a_new_source_are_taken_up_without_starting_over(rng):
    ours = germane.Agent(germane.Problem(["high", "low"], {"signal": 0.01}))

    def world(count):
        for signal, flag in zip(rng.normal(size=count), rng.random(count) < 0.3, strict=True):
            yield (
                {"signal": signal, "flag": flag},
                "odd" if flag else ["low", "high"][int(signal > 0)],
            )

    play(ours, list(world(3000)))
    ours.add_action("odd")
    ours.add_source(germane.Source("flag", 0.01))
    later = list(world(3000))
    right = [
        step.action == label for step, (_, label) in zip(play(ours, later), later, strict=True)
    ]

    assert np.mean(right[:200]) > 0.5
    assert np.mean(right[-1000:]) > 0.95


def test_long_runs_of_one_case_leave_it_finite_and_no_larger(rng):
    kinds = rng.normal(size=(6, 30))
    kind = np.repeat(rng.integers(6, size=40), 2500)
    table = frame(kinds[kind], label=(kind + (rng.random(len(kind)) < 0.01)) % 4)

    short, long = (replay(t, "label", keep_log=False) for t in (table.gather_every(99), table))

    before, after = (run.agent.storage.engine.model.arrays() for run in (short, long))
    assert all(np.isfinite(array).all() for array in after.values())
    assert [a.shape for a in after.values()] == [a.shape for a in before.values()]
    assert long.mean_reward > 0.97


def test_it_goes_on_paying_for_a_pair_that_tells_nothing_alone(rng):
    x = rng.integers(2, size=(10_000, 4))

    lately = replay(frame(x, label=x[:, 1] ^ x[:, 3]), "label", prices=0.01).lately

    assert lately.mean_net > 0.95


def test_it_stops_paying_for_a_sharper_forecast_that_never_changes_the_action(rng):
    x = rng.integers(2, size=(30_000, 3))
    label = rng.random(len(x)) < np.where(x[:, 0], 0.36, 0.02)

    lately = replay(frame(x, label=label), "label", prices=0.02).lately

    assert lately.sources["s0"] < 0.5


def test_a_log_shows_that_rewards_do_not_compete_though_they_sum_to_one_on_average():
    def is_right(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=4000)
        up = (x > 0) == (rng.random(len(x)) < 0.85)
        won = rng.random(len(x)) < np.where(up, np.where(x > 0, 0.85, 0.15), 0.45)
        ours = germane.Agent(germane.Problem(["up", "down"], ["x"]))
        ours.learn_from(
            pl.DataFrame({"x": x, "action": np.where(up, "up", "down"), "reward": 1 * won})
        )
        return ours.decide({"x": -1.0}).expected["up"] < 0.3

    assert sum(map(is_right, range(10))) >= 9
