"""Problems drawn at random, whose best policy is known. `tune.py` and the tests play them."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

import germane


@dataclass
class World:
    values: dict[str, np.ndarray]
    means: np.ndarray  # [case, action]
    rewards: np.ndarray
    price: float = 0.0  # of any source; the best policy buys one
    options: dict = field(default_factory=dict)

    def play(self, **options):
        """The share of the attainable gain that a learner nets, over the whole run and over its
        last fifth: 1 is the best policy, and 0 the best that buys nothing.
        """
        actions = [f"action {number}" for number in range(self.means.shape[1])]
        table = pl.DataFrame(self.values | dict(zip(actions, self.rewards.T, strict=True)))
        options |= self.options | {"prices": self.price, "shuffle": False}
        decisions = germane.replay(table, rewards=actions, **options).decisions
        taken = decisions["action"].replace_strict(actions, range(len(actions))).to_numpy()
        nets = self.means[np.arange(len(taken)), taken] - decisions["spent"].to_numpy()
        return self._share(nets, 0), self._share(nets, len(nets) * 4 // 5)

    def _share(self, nets, first):
        blind = self.means[first:].mean(axis=0).max()
        return (nets[first:].mean() - blind) / (worth_of(self.means[first:]) - self.price)


def worth_of(means):
    return means.max(axis=1).mean() - means.mean(axis=0).max()


def segmented(rng, cases, segments, idle):
    """Each case's segment, and the values: one source that shows it, and `idle` that do not."""
    position = rng.random(cases)
    segment = np.digitize(position, np.cumsum(rng.dirichlet([8] * segments))[:-1])
    names = np.array([f"group {number}" for number in range(segments)])
    values = [names[segment] if rng.random() < 0.5 else np.exp(3 * position)]
    values += [rng.choice(names, cases) if n % 3 else rng.normal(size=cases) for n in range(idle)]
    order = rng.permutation(len(values))
    return segment, {f"source {number}": values[place] for number, place in enumerate(order)}


def money(rng, cases=20_000):
    """Bets of their own sizes, often beside a sure thing, at a stake that nothing shows."""
    while True:
        actions = rng.integers(2, 6)
        segments = rng.integers(2, 5)
        segment, values = segmented(rng, cases, segments, idle=3)
        wins, losses = rng.lognormal(0, 0.7, (2, actions))
        edges = rng.normal(0, 2, (segments, actions))  # log-odds against breaking even
        chances = (1 / (1 + np.exp(-edges) * wins / losses))[segment]
        if rng.random() < 0.6:
            wins[0] = losses[0] = 0
        spread = rng.choice([0, 0.5, 1])
        stakes = rng.lognormal(-(spread**2) / 2, spread, (cases, 1))
        rewards = np.where(rng.random(chances.shape) < chances, wins, -losses) * stakes
        means = chances * wins - (1 - chances) * losses
        price = worth_of(means) * rng.uniform(0.05, 0.6)
        error = (rewards - means).std(axis=0).max() * np.sqrt(actions * segments / cases)
        if worth_of(means) - price > 15 * error:  # else too little shows for it to be learned
            unit = 10 ** rng.uniform(-1, 3)
            level = rng.choice([0, 5, -5])
            return World(values, (means + level) * unit, (rewards + level) * unit, price * unit)


def clicks(rng, cases=12_000):
    """Rewards of 0 or 1 that may or may not compete, and a dear source among useless ones."""
    actions = rng.integers(2, 5)
    segment, values = segmented(rng, cases, 3, idle=rng.choice([2, 7, 19]))
    is_best = np.arange(actions) == (segment % actions)[:, None]
    best = rng.uniform(0.75, 1)
    others = (1 - best) / (actions - 1) if rng.random() < 0.5 else best - 0.45
    means = np.where(is_best, best, others)
    rewards = 1.0 * (rng.random(means.shape) < means)
    return World(values, means, rewards, worth_of(means) * rng.uniform(0.1, 0.5))


def signpost(rng, cases=20_000, ways=3):
    """Two sources may be bought. One tells nothing itself, but says which other to read."""
    coins = rng.integers(2, size=(cases, ways + 2))
    way = rng.integers(ways, size=cases)
    return _two_of(rng, [way, *coins.T], coins[np.arange(cases), way])


def parity(rng, cases=10_000):
    """Two sources may be bought, and two of six tell everything together and nothing alone."""
    coins = rng.integers(2, size=(6, cases))
    return _two_of(rng, list(coins), coins[0] ^ coins[1])


def _two_of(rng, columns, right):
    order = rng.permutation(len(columns))
    values = {f"source {number}": columns[place] for number, place in enumerate(order)}
    rewards = np.eye(2)[right]
    return World(values, rewards, rewards, options={"max_sources": 2})


FAMILIES = {family.__name__: family for family in (money, clicks, signpost, parity)}
