"""Scout's kernels against plain NumPy versions of the equations in docs/scout.md."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm

import germane
from germane.kernels.jit import kernel
from germane.learners.case import Case
from germane.learners.scout import Scout
from germane.learners.scout.acquisition.value_of_information import smoothed_gain
from germane.learners.scout.features import CATEGORY, KNOTS, LINEAR, POOL, ROWS_PER_COLUMN
from germane.learners.scout.hyperparameters import Hyperparameters
from germane.learners.scout.replay_buffer import CAPACITY
from germane.learners.scout.reward_model import likelihood, scale, shrinkage
from germane.learners.scout.reward_model.forecast import HEADS, Forecast

ACTIONS = ["a", "b", "c"]
PAYOFFS = {
    "a": {"x": 3, "y": -2, "z": 0},
    "b": {"x": -1, "y": 2, "z": 1},
    "c": {"x": 0, "y": 0, "z": 2},
}
KINDS = [scale.VERDICTS, scale.BINARY, scale.AMOUNTS, scale.OUTCOMES]


def trained(kind):
    """A model that has seen 300 cases with this kind of feedback, and the newest one's slot."""
    rng = np.random.default_rng(kind)
    terms = {"payoffs": PAYOFFS} if kind == scale.OUTCOMES else {"reward_range": None}
    agent = germane.Agent(germane.Problem(ACTIONS, known=["u", "v", "town"], **terms))
    for _ in range(300):
        u, v = rng.normal(size=2)
        step = agent.decide({"u": u, "v": v, "town": str(rng.choice(["p", "q"]))})
        right = np.digitize(u + rng.normal(), [-0.5, 0.5])
        if kind == scale.OUTCOMES:
            agent.tell(step.id, outcome="xyz"[right])
        elif kind == scale.VERDICTS:
            agent.tell(step.id, float(step.action == ACTIONS[right]))
        elif kind == scale.BINARY:
            agent.tell(step.id, float(rng.random() < 0.1))
        else:
            agent.tell(step.id, u * ACTIONS.index(step.action) + rng.normal())
    model = agent.storage.engine.model
    assert model.reward_model.scale.kind == kind
    return model, (model.buffer.stored - 1) % CAPACITY


@kernel
def _differentiate(model, slot):
    rewards = model.reward_model
    rewards.recall(model.buffer, slot)
    cache = rewards.cache
    likelihood.differentiate(cache.forecast, rewards.scale, model.buffer, slot, cache.gradient)


@kernel
def _descend(model):
    cache = model.reward_model.cache
    heads = model.reward_model.scale.heads()
    model.reward_model.network.descend(
        cache.example, cache.example.count, cache.forecast, cache.gradient, heads
    )


@kernel
def _filter(model):
    cache = model.reward_model.cache
    model.reward_model.additive.update(cache.example, cache.forecast, cache.gradient, 1, False)


@kernel
def _review(model):
    model.reward_model.additive.review(model.reward_model.encoder, 1, 1.0, 1.0)


def features(example):
    """Equation 1: (row, amount, column, whether it is a knot) for each feature."""
    for place in range(example.count):
        row, column = example.rows[place], example.columns[place]
        fraction = float(example.fractions[place])
        if fraction == CATEGORY:
            yield row, 1.0, column, False
        else:
            yield row, 1 - fraction, column, True
            yield row + 1, fraction, column, True
            yield (
                POOL + column * ROWS_PER_COLUMN + LINEAR,
                float(example.linears[place]),
                column,
                False,
            )


def scores_of(rewards, embeddings, outputs):
    """Equation 2: [head, output]."""
    hidden = rewards.network.averaged.bias[0].astype(float)
    additive = rewards.additive.bias[:, :3].astype(float)
    for row, amount, column, is_knot in features(rewards.cache.example):
        whole, curve, inclusion = rewards.network.gates[column]
        hidden += embeddings[row] * amount * whole * inclusion * (curve if is_knot else 1)
        additive += rewards.additive.means[row * HEADS : (row + 1) * HEADS, :3] * amount
    deep = (outputs @ np.maximum(hidden, 0)).reshape(3, HEADS).T
    return additive + rewards.trust[:, None] * deep


def log_likelihood(model, slot, scores):
    """Equation 4."""
    rewards, buffer = model.reward_model, model.buffer
    (told,) = np.flatnonzero(buffer.told[slot])
    reward = buffer.rewards[slot, told]
    if rewards.scale.kind == scale.OUTCOMES:
        return np.log(softmax(scores[0])[told])
    if rewards.scale.kind != scale.AMOUNTS:
        chance = (softmax if rewards.scale.kind == scale.VERDICTS else expit)(scores[0])[told]
        return np.log(chance if reward else 1 - chance)
    excess = reward - rewards.scale.amounts[0, told]
    side = 1 if excess > 0 else 2
    relative = abs(excess) / rewards.scale.amounts[side, told]
    gamma = -relative * np.exp(-scores[side, told]) - scores[side, told]
    return np.log(expit(scores[0, told] * np.sign(excess))) + gamma


def numeric_gradient(function, point):
    gradient = np.zeros_like(point)
    for index in np.ndindex(point.shape):
        step = np.zeros_like(point)
        step[index] = 1e-6
        gradient[index] = (function(point + step) - function(point - step)) / 2e-6
    return gradient


def averaged_scores(rewards):
    weights = rewards.network.averaged
    return scores_of(rewards, weights.embeddings.astype(float), weights.outputs.astype(float))


@pytest.mark.parametrize("kind", KINDS)
def test_expected_rewards_follow_from_the_weights(kind):
    model, slot = trained(kind)
    rewards = model.reward_model

    _differentiate(model, slot)

    scores = averaged_scores(rewards)
    if kind == scale.OUTCOMES:
        expected = [softmax(scores[0]) @ list(PAYOFFS[action].values()) for action in ACTIONS]
    elif kind == scale.AMOUNTS:
        pivot, up, down = rewards.scale.amounts
        above = expit(scores[0])
        expected = pivot + above * up * np.exp(scores[1]) - (1 - above) * down * np.exp(scores[2])
    else:
        expected = (softmax if kind == scale.VERDICTS else expit)(scores[0])
    found = rewards.scale.centre + rewards.scale.unit * rewards.cache.forecast.rewards[0, :3]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_slopes_are_the_likelihood_s_finite_differences(kind):
    model, newest = trained(kind)
    heads = HEADS if kind == scale.AMOUNTS else 1
    for slot in range(newest - 20, newest):
        _differentiate(model, slot)

        scores = averaged_scores(model.reward_model)
        expected = numeric_gradient(lambda z, slot=slot: log_likelihood(model, slot, z), scores)
        found = model.reward_model.cache.gradient.slopes[:heads, :3]
        np.testing.assert_allclose(found, expected[:heads], atol=1e-3)


@pytest.mark.parametrize("kind", [scale.VERDICTS, scale.AMOUNTS, scale.OUTCOMES])
def test_the_network_steps_along_the_finite_difference_gradient(kind):
    model, slot = trained(kind)
    rewards, hyper = model.reward_model, model.reward_model.hyper
    online, averaged = rewards.network.online, rewards.network.averaged
    rewards.trust[:] = 1
    hyper.step_damping = 0
    hyper.number_rate = hyper.category_rate = hyper.output_rate = 0.5
    embeddings, outputs = averaged.embeddings.astype(float), averaged.outputs.astype(float)
    online.embeddings[:], online.outputs[:] = embeddings, outputs
    _differentiate(model, slot)
    while not 0.1 < np.abs(rewards.cache.gradient.slopes).max() < 3:
        _differentiate(model, slot := slot - 1)
    rows = [row for row, *_ in features(rewards.cache.example)]

    def by_rows(some):
        return log_likelihood(
            model, slot, scores_of(rewards, dict(zip(rows, some, strict=True)), outputs)
        )

    by_embeddings = numeric_gradient(by_rows, embeddings[rows])
    by_outputs = numeric_gradient(
        lambda weights: log_likelihood(model, slot, scores_of(rewards, embeddings, weights)),
        outputs,
    )

    _descend(model)

    assert np.abs(by_embeddings).max() > 1e-3
    np.testing.assert_allclose(
        online.embeddings[rows] - embeddings[rows], by_embeddings / 2, atol=1e-4
    )
    np.testing.assert_allclose(online.outputs - outputs, by_outputs / 2, atol=1e-3)


def test_the_additive_step_is_a_kalman_filter_s():
    model, slot = trained(scale.BINARY)
    additive, cache = model.reward_model.additive, model.reward_model.cache
    _differentiate(model, slot)
    rows, amounts, columns, knots = map(np.array, zip(*features(cache.example), strict=True))
    lines, action = rows * HEADS, 1
    # A Gaussian observation of the score, with this error and noise.
    error, noise = 0.7, 2.0
    cache.gradient.slopes[:] = cache.gradient.curvatures[:] = 0
    cache.gradient.slopes[0, action], cache.gradient.curvatures[0, action] = (
        error / noise,
        1 / noise,
    )
    priors = additive.prior.precisions[columns * shrinkage.KINDS + knots]
    bias_precision = additive.bias_precisions[0, action] + additive.bias_prior
    covariance = np.diag(1 / np.append(additive.precisions[lines, action] + priors, bias_precision))
    design = np.append(amounts, 1)
    before = np.append(additive.means[lines, action], additive.bias[0, action])

    _filter(model)

    gain = covariance @ design / (design @ covariance @ design + noise)
    after = np.append(additive.means[lines, action], additive.bias[0, action])
    np.testing.assert_allclose(after - before, gain * error, atol=1e-6)


@pytest.mark.parametrize("estimate", [0.0, 0.1, 0.25, 0.5, 2.0])
def test_shrinkage_gives_the_posterior_mean_under_the_mixture(estimate):
    model = Scout().start(germane.Problem(["a", "b"], known=["u"]))
    additive, prior = model.reward_model.additive, model.reward_model.additive.prior
    line, precision = (POOL + KNOTS) * HEADS, 60.0
    additive.precisions[line, 0] = precision
    additive.means[line, 0] = estimate * precision / (precision + prior.precisions[0])
    variances = additive.hyper.prior_variance * np.array([0, 1 / 5, 1, 5])
    posterior = prior.mixture[0] * norm.pdf(estimate, 0, np.sqrt(variances + 1 / precision))

    _review(model)

    means = estimate * variances / (variances + 1 / precision)
    assert additive.means[line, 0] == pytest.approx(np.average(means, weights=posterior), abs=1e-4)


def forecast_of(rewards):
    forecast = Forecast(Case(germane.Problem(ACTIONS), 0))
    forecast.rewards[0, :3] = rewards
    forecast.leader = np.argmax(rewards)
    return forecast


def test_a_gain_is_the_rise_in_the_best_action_s_expected_reward():
    for before, after, judge in np.random.default_rng(0).random((30, 3, 3)):
        found = smoothed_gain(*map(forecast_of, (before, after, judge)), 1e-5)

        assert found == pytest.approx(judge[after.argmax()] - judge[before.argmax()], abs=1e-4)


def test_a_smoothed_gain_is_a_divergence_between_softmax_policies():
    for before, after in np.random.default_rng(1).random((30, 2, 3)):
        found = smoothed_gain(*map(forecast_of, (before, after, after)), 0.2)

        old, new = softmax(before / 0.2), softmax(after / 0.2)
        assert found == pytest.approx(0.2 * old @ np.log(old / new), abs=1e-4)


def test_there_are_at_most_forty_tuned_values():
    assert len(Hyperparameters.__annotations__) <= 40
