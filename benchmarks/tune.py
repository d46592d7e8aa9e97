"""Searches Scout's hyperparameters, and measures what each of its mechanisms earns.

    python benchmarks/tune.py ablate [FOLDER]... [--limits peers.csv]
    python benchmarks/tune.py search [FOLDER]... [--limits peers.csv]

Scout plays the worlds of worlds.py, and each table in the folders as regret.py does. A table of
two classes is also played as a book of loans, on which the rarer class defaults. A game's cost is
the logarithm of its regret, so a change of 0.1 is a tenth more regret. Regret is counted from
the limits that `regret.py --keep` wrote, or else from zero.
"""

import argparse
import functools
import multiprocessing
import os
from dataclasses import dataclass
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import polars as pl
from regret_tables import CAP, TRACKS, tables_in
from worlds import FAMILIES

import germane
from germane.learners.scout.hyperparameters import Hyperparameters

DEFAULTS = {name: getattr(Hyperparameters(), name) for name in Hyperparameters.__annotations__}
SHARES = {"averaging", "source_share", "reordering", "discount", "null_gate"}
# Work is bounded by the speed that Scout promises, and safety by failures too rare to search on.
FIXED = {"replays", "replay_halving", "gain_replays", "horizon", "audit", "trial_quota"}
SLACK = {"loans": 0.01, "world": 0.05} | dict.fromkeys(TRACKS, 0.002)
PERTURBATION = 0.3  # of each value's logarithm
STEP = 0.05

ABLATIONS = {
    "The network": {"number_rate": 0, "category_rate": 0, "output_rate": 0, "input_scale": 1e-6},
    "Its gates": {"gate_rate": 0, "null_gate": 1},
    "Distillation": {"distillation": 0},
    "Refining the additive model": {"refinement": 0},
    "Replays by source": {"source_share": 0},
    "Reordering": {"reordering": 0},
    "Gains that depend on the state": {"context_rate": 0},
    "Smoothing": {"smoothing": 0},
    "Looking ahead": {"discount": 0},
    "Synergy": {"synergy": 0},
    "Trials by promise": {"trial_promise": 0},
    "Fewer trials in a full basket": {"trial_basket": 1e9},
    "The quota of trials": {"trial_quota": 0},
    "Wildcards": {"trial_wildcard": 0},
    "Optimism about actions": {"optimism": 0, "novelty": 0},
    "Audits of actions": {"audit": 1e-9},
}


@dataclass(frozen=True)
class TunedScout(germane.learners.Scout):
    changes: tuple[tuple[str, float], ...] = ()

    def hyperparameters(self):
        hyper = Hyperparameters()
        for name, value in self.changes:
            setattr(hyper, name, value)
        return hyper


@functools.cache
def tables_of(folders):
    return {table.name: table for folder in folders for table in tables_in(folder, None)}


def table_loss(table, track, seed, learner):
    label = table.frame.columns[-1]
    frame = table.frame[table.order(seed)]
    options = {"learner": learner, "seed": seed, "shuffle": False, "keep_log": False}
    if track == "loans":
        defaults = (frame[label] == frame[label].value_counts(sort=True)[label][-1]).to_numpy()
        sizes = np.random.default_rng(seed).lognormal(-0.32, 0.8, frame.height)  # of mean 1
        frame = frame.with_columns(pl.Series(label, np.where(defaults, "bad", "good")), loan=sizes)
        approve = {"good": 1 / (1 - defaults.mean()), "bad": -1 / defaults.mean()}
        options |= {"payoffs": {"approve": approve, "decline": 0}, "stake": "loan"}
        options |= {"known": ["loan"], "prices": 0.01}
    elif track == "priced":
        options["prices"] = dict(zip(table.sources, table.prices, strict=True))
    elif track == "three":
        options["max_sources"] = CAP
    return 1 - germane.replay(frame, label, **options).mean_net


def cost(folders, game, seed, changes):
    track, name, limit = game
    learner = TunedScout(changes=tuple(changes.items()))
    if track == "world":
        whole, _ = FAMILIES[name](np.random.default_rng(seed)).play(learner=learner, seed=seed)
        return np.log(max(1 - whole, 0) + SLACK[track])
    loss = table_loss(tables_of(folders)[name], track, seed, learner)
    return np.log(max(loss - limit, 0) + SLACK[track])


def games_in(folders, limits_file):
    """(track, name, limit) for each. A family of worlds counts for several tables."""
    limits = {}
    if limits_file:
        rows = pl.read_csv(limits_file).select("table", "track", "limit").iter_rows()
        limits = {(name, track): limit for name, track, limit in rows}
    games = [("world", name, 0.0) for name in FAMILIES] * 8
    for name, table in tables_of(folders).items():
        tracks = [*TRACKS, "loans"] if table.actions == 2 else TRACKS
        games += [(track, name, limits.get((name, track), 0.0)) for track in tracks]
    return games


def ablate(costs, games, rounds):
    plays = [(game, seed) for seed, game in enumerate(games * rounds)]
    groups = np.array([name if track == "world" else track for (track, name, _), _ in plays])
    names = list(dict.fromkeys(groups))
    usual = np.array(costs([(*play, {}) for play in plays]))
    print("| Without | All | " + " | ".join(name.capitalize() for name in names) + " |")
    print("|---|" + "---:|" * (1 + len(names)))
    for title, changes in ABLATIONS.items():
        rises = costs([(*play, changes) for play in plays]) - usual
        cells = " | ".join(f"{np.exp(rises[groups == name].mean()):.2f}" for name in names)
        error = rises.std() / np.sqrt(len(rises))
        print(f"| {title} | {np.exp(rises.mean()):.2f} ± {error:.2f} | {cells} |", flush=True)


def search(costs, games, rounds):
    """Simultaneous perturbation (Spall, 1992): each game is played twice on one seed, with all
    the values moved at random one way and then the other. The last third's mean is the answer.
    """
    rng = np.random.default_rng()
    names = [name for name in DEFAULTS if name not in FIXED]
    ceilings = np.array([0.0 if name in SHARES else np.inf for name in names])
    logs = np.log([DEFAULTS[name] for name in names])
    path = []
    for _ in range(rounds * 100):
        moves = rng.choice([-1.0, 1.0], (32, len(names)))
        plays = []
        for move in moves:
            play = games[rng.integers(len(games))], int(rng.integers(2**31))
            for sign in (1, -1):
                values = np.exp(np.minimum(logs + sign * PERTURBATION * move, ceilings))
                plays.append((*play, dict(zip(names, values, strict=True))))
        up, down = np.reshape(costs(plays), (-1, 2)).T
        logs = np.minimum(logs - STEP * np.clip(up - down, -2, 2) / 2 @ moves, ceilings)
        path.append(logs)
    for name, value in zip(names, np.exp(np.mean(path[len(path) * 2 // 3 :], axis=0)), strict=True):
        print(f"{name}: {DEFAULTS[name]:g} to {value:.2g}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["ablate", "search"])
    parser.add_argument("folders", nargs="*", type=Path, help="of tables, as for regret.py")
    parser.add_argument("--limits", type=Path, help="a CSV with table, track and limit")
    parser.add_argument("--rounds", type=int, default=1, help="more take longer and err less")
    options = parser.parse_args()
    folders = tuple(options.folders)
    games = games_in(folders, options.limits)
    with multiprocessing.get_context("spawn").Pool() as pool:
        costs = functools.partial(pool.starmap, functools.partial(cost, folders), chunksize=2)
        {"ablate": ablate, "search": search}[options.job](costs, games, options.rounds)


if __name__ == "__main__":
    main()
