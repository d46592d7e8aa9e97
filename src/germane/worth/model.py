"""Each action's expected reward given the values bought, with the doubt that the log leaves.

A Bayesian logistic regression per action, in Laplace's approximation. An agent buys and acts on
values that it has seen and on its own draws, so its choices drop out of the likelihood (Rubin,
1976): no probabilities are needed, and where an action was seldom tried the posterior stays wide.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from germane.kernels.state import AnyArray
from germane.worth.sample import Column, Sample

WIDE = 3.0  # the prior spread of an intercept, in log odds
SPREADS = (0.3, 5.0)  # the least and most that a family's prior spread is fitted to
LEAST_DISPERSION = 0.01
NEWTON_STEPS = 30
BOUGHT = "bought"  # the family of terms for a purchase itself, which should tell little


class Factor(NamedTuple):
    column: Column
    by_cell: AnyArray


@dataclass(eq=False)
class Term:
    """A product of functions of single columns. A family's terms share one prior spread."""

    factors: tuple[Factor, ...]
    family: object = None  # None for the intercept

    @property
    def sources(self) -> set[int]:
        return {factor.column.source for factor in self.factors}

    def values(self, cases: int) -> AnyArray:
        values = np.ones(cases)
        for column, by_cell in self.factors:
            values *= column.spread(by_cell)
        return values


def logistic(scores: AnyArray) -> AnyArray:
    chances: AnyArray = 0.5 + 0.5 * np.tanh(0.5 * scores)
    return chances


class RewardModel:
    """Rewards are scaled to [0, 1] by `span`. Arrays over cases are zero where none was seen."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.seen = ~np.isnan(sample.rewards)
        low, high = float(np.nanmin(sample.rewards)), float(np.nanmax(sample.rewards))
        if low == high:
            low, high = sample.reward_range
        self.span = high - low
        self._rewards = (sample.rewards - low) / self.span
        actions = range(len(sample.problem.actions))
        self.rows = [np.flatnonzero(self.seen & (sample.actions == a)) for a in actions]

        self.terms: list[Term] = []
        self.design = np.empty((sample.cases, 0))
        self.weights = np.empty((len(actions), 0))  # [action, term]
        self.covariances: list[AnyArray] = []
        self.slopes, self.curvatures = np.zeros((2, sample.cases))  # of the log likelihood
        self._spreads: dict[object, float] = {None: WIDE, BOUGHT: SPREADS[0]}
        self._dispersions = np.ones(len(actions))
        self.extend([Term(())])

    def extend(self, terms: list[Term]) -> None:
        """Add terms and fit again."""
        self.terms += terms
        added = [term.values(self.sample.cases) for term in terms]
        self.design = np.column_stack([self.design, *added])
        self.weights = np.pad(self.weights, ((0, 0), (0, len(terms))))
        spreads = np.array([self._spreads.get(term.family, 1.5) for term in self.terms])
        self.covariances = [self._fit(a, spreads**-2) for a in range(len(self.rows))]
        self._fit_spreads(spreads)

    def draws(self, count: int, generator: np.random.Generator) -> AnyArray:
        """[action, term, draw]: the likeliest weights, then `count` draws from the posterior."""
        noise = generator.standard_normal((*self.weights.shape, count + 1))
        noise[:, :, 0] = 0
        draws: AnyArray = self.weights[:, :, None] + np.linalg.cholesky(self.covariances) @ noise
        return draws

    def _fit(self, action: int, precisions: AnyArray) -> AnyArray:
        """Newton's method, with steps halved until they help. Returns the posterior covariance."""
        rows, weights = self.rows[action], self.weights[action]
        design, rewards = self.design[rows], self._rewards[rows]
        dispersion = self._dispersions[action]

        def loss(weights: AnyArray) -> float:
            scores = design @ weights
            misfit = np.sum(np.logaddexp(0, scores) - rewards * scores) / dispersion
            return float(misfit + precisions @ weights**2 / 2)

        for _ in range(NEWTON_STEPS):
            chances = logistic(design @ weights)
            slopes = (rewards - chances) / dispersion
            curvatures = chances * (1 - chances) / dispersion
            rooted = design * np.sqrt(curvatures)[:, None]
            hessian = rooted.T @ rooted + np.diag(precisions)
            gradient = slopes @ design - precisions * weights
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < 0.05:
                break
            before = loss(weights)
            while loss(weights + step) > before:
                step /= 2
            weights += step
        self.slopes[rows], self.curvatures[rows] = slopes, curvatures
        # Rewards between the two ends vary less than coin flips with the same means.
        steadiness = rewards @ (1 - rewards) / (chances @ (1 - chances) + 0.5)
        self._dispersions[action] = max(1 - steadiness, LEAST_DISPERSION)
        return np.linalg.inv(hessian)

    def _fit_spreads(self, spreads: AnyArray) -> None:
        """One step towards the spreads that best explain the log (MacKay, 1992)."""
        settled = sum(1 - np.diag(covariance) / spreads**2 for covariance in self.covariances)
        sizes = (self.weights**2).sum(axis=0)
        totals: dict[object, AnyArray] = {}
        for term, pair in zip(self.terms, np.column_stack([sizes, settled]), strict=True):
            if term.family is not None:
                totals[term.family] = totals.get(term.family, np.full(2, 0.5)) + pair
        for family, (size, count) in totals.items():
            self._spreads[family] = float(np.clip(np.sqrt(size / count), *SPREADS))
