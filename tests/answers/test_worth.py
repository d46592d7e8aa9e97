"""Worth against closed forms, on logs made here so that no learner's habits matter."""

import numpy as np
import playing
import polars as pl
import pytest
from scipy.special import ndtr

import germane
from germane.errors import InputError
from germane.records import Record
from germane.worth import sample, worth


def logged(values, means, bought=None, prices=0.01, slip=0.005, seed=0, **problem):
    """The worth of `values` to a logger that all but always takes the best action by `means`.

    `bought` maps a source to the cases that buy it, and its order is the order of purchase.
    """
    rng = np.random.default_rng(seed + 1000)
    cases, count = means.shape
    bought = {name: np.broadcast_to((bought or {}).get(name, True), cases) for name in values}
    slips = rng.random(cases) < slip + 1 / np.sqrt(np.arange(cases) + 1)
    actions = np.where(slips, rng.integers(count, size=cases), means.argmax(axis=1))
    low, high = problem.get("reward_range", (0, 1))
    rewards = np.where(rng.random(cases) < means[np.arange(cases), actions], high, low)
    columns = {name: list(np.asarray(column).tolist()) for name, column in values.items()}
    known = problem.get("known", [])
    records = []
    for case, (action, reward) in enumerate(zip(actions.tolist(), rewards.tolist(), strict=True)):
        basket = tuple(name for name in values if bought[name][case] and name not in known)
        record = Record(str(case), case, bought=basket, action=action, reward=reward)
        record.values = tuple(columns[name][case] for name in basket)
        record.known = tuple(columns[name][case] for name in known)
        records.append(record)
    sources = [name for name in values if name not in known]
    prices = prices if isinstance(prices, dict) else dict.fromkeys(sources, prices)
    frame = worth(germane.Problem(range(count), prices, **problem), records)
    return {row["source"]: row for row in frame.to_dicts()}


def either(chance):
    """Two actions, of which the second is right with this chance."""
    return np.column_stack([1 - chance, chance])


def normals(count, cases=8000, seed=0):
    return np.random.default_rng(seed).normal(size=(count, cases))


def near(row, truth):
    """Within about three standard errors, of an interval that is not vacuous."""
    width = row["high"] - row["low"]
    return abs(row["gain"] - truth) < 0.75 * width < 0.5 * truth


def test_intervals_cover_the_truth_and_noise_is_never_kept():
    covered, kept = [], []
    for seed in range(40):
        a, b, noise = normals(3, 2000, seed)
        means = either(ndtr(1.5 * a + b))
        found = logged({"a": a, "b": b, "noise": noise}, means, seed=seed)
        best = means.max(axis=1).mean()
        for name, other in (("a", b), ("b", a)):
            truth = best - np.where(other > 0, means[:, 1], means[:, 0]).mean()
            covered.append(found[name]["low"] <= truth <= found[name]["high"])
        kept.append(found["noise"]["verdict"] == "keep")

    assert np.mean(covered) >= 0.9
    assert not any(kept)


def test_a_useful_source_is_kept_and_noise_is_dropped_in_the_rewards_unit():
    a, noise = normals(2, 20_000)
    sometimes = {"noise": np.arange(20_000) % 25 == 0}

    found = logged(
        {"a": np.exp(9 * a), "noise": noise},
        either(np.where(a > 0, 0.9, 0.1)),
        sometimes,
        prices=20,
        reward_range=(-1000, 0),
    )

    assert (found["a"]["verdict"], found["noise"]["verdict"]) == ("keep", "drop")
    assert near(found["a"], 400)
    assert (found["noise"]["bought_share"], found["noise"]["low"]) == (0.04, 0)


@pytest.mark.parametrize("times", [0, 3, 25, 60])
def test_a_source_is_not_dropped_for_being_rarely_bought(times):
    a, noise = normals(2)

    found = logged({"a": a, "rare": noise}, either(ndtr(2 * a)), {"rare": np.arange(8000) < times})

    assert found["rare"]["verdict"] == "undecided"


def test_of_two_copies_the_cheaper_is_kept_and_each_names_the_other():
    a, noise = normals(2)
    values = {"cheap": a, "dear": 3 * a + 1, "noise": noise}
    prices = {"cheap": 0.03, "dear": 0.05, "noise": 0.03}

    found = logged(values, either(np.where(a > 0, 0.9, 0.1)), prices=prices)

    assert [row["verdict"] for row in found.values()] == ["keep", "drop", "drop"]
    assert [row["substitutes"] for row in found.values()] == [["dear"], ["cheap"], []]
    assert near(found["cheap"], 0.4)


def test_a_copy_of_a_known_column_adds_nothing():
    [a] = normals(1)

    found = logged({"free": a, "copy": a}, either(ndtr(2 * a)), known=["free"])

    assert found["copy"]["verdict"] == "drop"


def test_a_source_that_moves_all_actions_alike_adds_nothing():
    a, tide = normals(2)
    means = 0.5 * either(np.where(a > 0, 0.9, 0.1)) + 0.5 * ndtr(tide)[:, None]

    found = logged({"a": a, "tide": tide}, means, prices=0.03, slip=0.05)

    assert (found["a"]["verdict"], found["tide"]["verdict"]) == ("keep", "drop")


def test_two_sources_that_tell_only_together_are_both_kept():
    a, b = normals(2) > 0
    words = np.where(b, "St Mary", "12:30")

    found = logged({"a": a, "b": words}, either(np.where(a ^ b, 0.9, 0.1)))

    assert near(found["a"], 0.4)
    assert near(found["b"], 0.4)


def test_a_screening_test_is_not_robbed_by_the_follow_up_that_it_triggers():
    screen, follow_up = normals(2)
    flagged = screen > 1
    means = either(np.where(flagged & (follow_up > -1), 0.95, 0.05))

    found = logged({"screen": screen, "follow-up": follow_up}, means, {"follow-up": flagged})

    assert found["screen"]["steers"] == ["follow-up"]
    assert (found["screen"]["verdict"], found["follow-up"]["verdict"]) == ("keep", "keep")


def test_a_source_that_only_points_to_others_is_not_dropped():
    sign, left, right = normals(3)
    means = either(ndtr(3 * np.where(sign > 0, right, left)))

    found = logged(
        {"sign": sign > 0, "left": left, "right": right},
        means,
        {"left": sign <= 0, "right": sign > 0},
    )

    assert found["sign"]["steers"] == ["left", "right"]
    assert found["sign"]["verdict"] != "drop"


def test_a_long_log_is_thinned_without_bias(monkeypatch):
    monkeypatch.setattr(sample, "MOST_CASES", 3000)
    a, rare = normals(2, 30_000)
    asked = (abs(a) < 0.03) & (np.arange(30_000) > 0)
    means = either(np.where(np.where(asked, rare, a) > 0, 0.9, 0.1))

    found = logged({"a": a, "rare": rare}, means, {"rare": asked}, slip=0.1)

    assert near(found["a"], 0.39)
    assert found["rare"]["verdict"] == "keep"
    assert found["rare"]["bought"] == asked.sum()


def test_a_source_is_worth_nothing_where_only_one_action_is_allowed():
    agent = germane.Agent(germane.Problem(["a", "b"], {"x": 0.0}))
    for x in normals(1, 1500)[0]:
        only = "ab"[len(agent.storage.records()) % 2]
        agent.tell(agent.decide({"x": x}, allowed=[only]).id, float((only == "a") == (x > 0)))

    assert agent.worth()["high"].item() < 0.01


@pytest.mark.parametrize("learner", playing.EVERY_LEARNER)
def test_every_learners_log_will_do_and_asking_changes_nothing(learner):
    agent = germane.replay(
        playing.table(1500),
        "label",
        prices=playing.PRICES,
        max_sources=playing.problem(learner).max_sources,
        learner=learner,
    ).agent
    before = playing.knowledge(agent)

    frame = agent.worth()

    assert frame.columns[:7] == [
        "source",
        "price",
        "bought_share",
        "gain",
        "low",
        "high",
        "verdict",
    ]
    assert frame.filter(source="noise")["verdict"].item() != "keep"
    assert "drop" not in frame.filter(pl.col("source").is_in(["signal", "town"]))["verdict"]
    assert frame.equals(agent.worth())
    assert playing.knowledge(agent) == before


def test_odd_values_and_bundles_are_taken_as_they_come():
    bundle = germane.Source("bureau", columns=["score", "flag"])
    agent = germane.Agent(germane.Problem(["a", "b"], [bundle, "wild", "empty"], known=["k"]))
    for case, x in enumerate(normals(1, 600)[0]):
        wild = [1e300, -1e300, "text", None, True, case][case % 6]
        step = agent.decide(
            {"bureau": {"score": x}, "wild": wild, "empty": None}, taken="ab"[case % 2]
        )
        agent.tell(step.id, float((step.action == "a") == (x > 0)))

    found = agent.worth()

    assert found["verdict"].to_list() == ["keep", "undecided", "undecided"]


def test_without_a_log_or_rewards_there_is_no_verdict():
    agent = playing.agent("scout")
    with pytest.raises(InputError, match="keep_log=True"):
        agent.worth()

    agent.decide(playing.cases(1)[0][0])

    assert set(agent.worth()["verdict"]) == {"undecided"}


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_is_kept_though_the_log_hardly_ever_took_the_wrong_action(seed):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, 10_000))
    right = (a > 0) ^ (b > 0)
    taken = right ^ (rng.random(len(a)) < 0.004)
    reward = 1.0 * (rng.random(len(a)) < np.where(taken == right, 0.9, 0.1))
    log = {"a": a, "b": b, "noise": noise, "action": taken.astype(int), "reward": reward}
    agent = germane.Agent(germane.Problem([0, 1], dict.fromkeys(["a", "b", "noise"], 0.02)))

    agent.learn_from(pl.DataFrame(log))

    assert agent.worth()["verdict"].to_list() == ["keep", "keep", "drop"]
