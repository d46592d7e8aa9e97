"""How much better the best action is with a source's value than without it."""

from collections.abc import Set
from itertools import permutations
from typing import NamedTuple

import numpy as np

from germane.kernels.state import AnyArray
from germane.worth.model import RewardModel, logistic
from germane.worth.search import Effect, used

Z = 1.96
DRAWS = 80
FAINT_DRAWS = 200
MOST_SCORES = 1_000_000  # cases x actions x draws, per source
LEAST_CASES = 400
MISFIT = 0.06  # the model's own error, as a share of the gain


class Gain(NamedTuple):
    gain: float
    low: float
    high: float


class Gains:
    """Measures sources against one fitted model, in the reward's own unit."""

    def __init__(self, model: RewardModel) -> None:
        self.model, self.sample = model, model.sample
        self.modelled = {column.source for column in used(model)}
        self._generator = np.random.default_rng(0)
        self._weights = model.draws(DRAWS, self._generator).astype(np.float32)

    def of_modelled(self, source: int, gone: Set[int], lost: Set[int], steered: Set[int]) -> Gain:
        """The gain from the values of `lost`, on the cases of `source`, with `gone` never seen."""
        rows = self._rows(source, DRAWS, most=6_000)
        design = self.model.design[rows]
        scores = design.astype(np.float32) @ self._weights  # [action, case, draw]
        informed = self._guess(rows, scores, gone, set()) if gone else scores
        blind = self._guess(rows, scores, gone | lost, steered)
        informed, blind = self._choices(rows, informed), self._choices(rows, blind)
        # Each draw with its own best actions, then with those of the likeliest weights.
        stakes = self._relative_stakes(rows)
        best = stakes * (_earned(scores, informed) - _earned(scores, blind))
        fixed = stakes * (_earned(scores, informed[:, :1]) - _earned(scores, blind[:, :1]))
        gain = fixed[:, 0].mean()
        unsure = fixed[:, 0].var() / len(rows) + (MISFIT * gain) ** 2
        fixed, best = fixed.mean(axis=0), best.mean(axis=0)
        # Choosing on noisy weights flatters the estimate by about as much as it misses.
        flattery = max((best - fixed).mean(), 0)
        low = min(gain, fixed.mean()) - flattery - Z * np.sqrt(fixed.var() + unsure)
        high = gain + flattery + Z * np.sqrt(best.var() + unsure)
        return self._scaled(source, rows, Gain(gain, low, high))

    def of_faint(self, source: int) -> Gain:
        """The gain from a source that showed too little effect to join the model."""
        rows = self._rows(source, FAINT_DRAWS, most=LEAST_CASES)
        base = (self.model.weights @ self.model.design[rows].T)[:, :, None].astype(np.float32)
        scores = base
        for column in self.sample.columns:
            if column.source == source:
                shapes = column.shapes[column.cells[: len(rows)]]
                draws = Effect(self.model, column).draws(FAINT_DRAWS, self._generator)
                scores = scores + shapes.astype(np.float32) @ draws.astype(np.float32)
        informed, blind = self._choices(rows, scores), self._choices(rows, base)
        by_case = _earned(scores, informed) - _earned(scores, blind)
        gains = (self._relative_stakes(rows) * by_case).mean(axis=0)
        return self._scaled(source, rows, Gain(*np.quantile(gains, [0.5, 0.025, 0.975])))

    def _relative_stakes(self, rows: AnyArray) -> AnyArray:
        """[case, 1]: how much each case counts, with a mean of 1."""
        stakes = self.sample.stakes[rows, None]
        relative: AnyArray = (stakes / (stakes.mean() or 1)).astype(np.float32)
        return relative

    def _rows(self, source: int, draws: int, most: int) -> AnyArray:
        affordable = MOST_SCORES // (draws * len(self.model.rows))
        return self.sample.typical(source, min(max(affordable, LEAST_CASES), most))

    def _choices(self, rows: AnyArray, scores: AnyArray) -> AnyArray:
        """[case, draw]: the allowed action with the highest score."""
        barred = self.sample.barred[rows].T[:, :, None]
        allowed = np.where(barred, -np.inf, scores) if barred.any() else scores
        top, choices = allowed[0].copy(), np.zeros(scores.shape[1:], np.int16)
        for action in range(1, len(scores)):  # several times faster than argmax along this axis
            np.putmask(choices, allowed[action] > top, action)
            np.maximum(top, allowed[action], out=top)
        return choices

    def _guess(
        self, rows: AnyArray, scores: AnyArray, hidden: Set[int], steered: Set[int]
    ) -> AnyArray:
        """The scores as well as they can be told without the values of the sources `hidden`.

        Each half of the cases is guessed by a regression on the other half, in which the visible
        terms stand in for the hidden ones as far as they can.
        """
        terms, weights = self.model.terms, self._weights
        design = self.model.design[rows].astype(np.float32)
        visible = np.array([hidden.isdisjoint(term.sources) for term in terms])
        shown = design * visible
        for place, term in enumerate(terms):
            # That a follow-up was bought at all would give the hidden value away.
            if visible[place] and (followers := term.sources & steered):
                bought = np.all([self.sample.turns(s, rows) < np.inf for s in followers], axis=0)
                shown[bought, place] -= shown[bought, place].sum() / max(bought.sum(), 1)
        lacking = (design != shown).any(axis=0)
        missing, shown = (design - shown)[:, lacking], shown[:, visible]
        middle = len(rows) // 2
        guess = np.empty_like(scores)
        for half, other in permutations([np.s_[:middle], np.s_[middle:]]):
            gram = shown[other].T @ shown[other] + np.eye(shown.shape[1])
            stand_ins = np.linalg.solve(gram, shown[other].T @ missing[other]).astype(np.float32)
            merged = weights[:, visible] + stand_ins @ weights[:, lacking]
            targets = logistic(scores[:, other, 0])
            slope, shift = _calibration(merged[:, :, 0] @ shown[other].T, targets).T
            guess[:, half] = shown[half] @ merged * slope[:, None, None] + shift[:, None, None]
        return guess

    def _scaled(self, source: int, rows: AnyArray, gain: Gain) -> Gain:
        """In the reward's unit, and allowing for a kind of case too rare to have come up."""
        rewarded = self.model.seen[self.sample.bought_for[source]].sum()
        shortfall = (
            1 - logistic((self.model.design[rows] @ self.model.weights.T).max(axis=1)).mean()
        )
        # After n purchases its share is about 1 / n and at most 3 / n. The more reward is still
        # being missed, the likelier that it changes the decision.
        unseen = min(1 + 8 * shortfall, 3) / rewarded
        high = min(max(gain.high, min(unseen, shortfall)), 1)
        unit = self.model.span * float(self.sample.stakes[self.sample.bought_for[source]].mean())
        return Gain(*(max(float(x), 0.0) * unit for x in (gain.gain, gain.low, high)))


def _earned(scores: AnyArray, choices: AnyArray) -> AnyArray:
    """[case, draw]: the expected reward of the chosen actions."""
    return logistic(np.take_along_axis(scores, choices[None], axis=0)[0])


def _calibration(scores: AnyArray, targets: AnyArray) -> AnyArray:
    """[action, 2]: the slope and shift that turn mean log odds into the log odds of the mean."""
    inputs = np.stack([scores, np.ones_like(scores)], axis=2).astype(np.float64)
    unchanged = np.array([[1.0], [0.0]])
    fit = np.zeros((len(scores), 2, 1))  # Newton's method is safe from zero
    for _ in range(10):
        chances = logistic(inputs @ fit)
        gradient = inputs.mT @ (targets[:, :, None] - chances) + (unchanged - fit) / 10
        hessian = inputs.mT @ (inputs * chances * (1 - chances)) + np.eye(2) / 10
        fit += np.linalg.solve(hessian, gradient)
    return fit[:, :, 0].astype(np.float32)
