"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from germane.errors import InputError

AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]
Seed = Annotated[int, Option(help="Same seed, same run.")]
Store = Annotated[str, Argument(help="A SQLite file, or a postgresql:// URL.")]

Cases = Annotated[str, Argument(help="A table with one row per case, or - for stdin.")]
Label = Annotated[
    str | None, Option(help="The column with the right action or, with --payoffs, the outcome.")
]
Rewards = Annotated[
    list[str] | None, Option(help="In place of --label: one action's rewards. Repeat it.")
]
Payoffs = Annotated[Path | None, Option(help="A table of what each action earns for each outcome.")]
Stake = Annotated[str | None, Option(help="A column that multiplies the payoffs.")]
AlwaysSeen = Annotated[
    bool,
    Option("--outcome-always-seen", help="The outcome comes even after an action with one payoff."),
]
Known = Annotated[list[str] | None, Option(help="A column that arrives free.")]
Ignore = Annotated[list[str] | None, Option(help="A column to leave out.")]
Delay = Annotated[int, Option(help="Cases that pass before a reward is heard.")]
Right = Annotated[float | None, Option("--right-earns", help="What a right call earns.")]
Wrong = Annotated[
    float | None, Option("--wrong-costs", help="What a wrong call costs, in the prices' unit.")
]


def check_outcome(label: str | None, reward: list[str] | None, payoffs: Path | None) -> None:
    if payoffs and (label is None or reward):
        raise InputError("--payoffs goes with --label, the column of outcomes, and not --reward")
    if (label is None) == (not reward):
        raise InputError("give either --label COLUMN, or --reward COLUMN once for each action")


def price_or_list(price: float | None, prices: Path | None) -> float | Path | None:
    if price is not None and prices is not None:
        raise InputError("give --price or --prices, not both")
    return prices or price


def reward_range(
    label: str | None, earns: float | None, costs: float | None, payoffs: Path | None
) -> tuple[float, float] | None:
    """Either amount is 0 if only the other is given."""
    if earns is None and costs is None:
        return None
    if payoffs:
        raise InputError("give --payoffs, or --right-earns and --wrong-costs, not both")
    if label is None:
        raise InputError("--right-earns and --wrong-costs go with --label")
    low, high = 0.0 - (costs or 0), earns or 0.0
    if not low < high:
        raise InputError("a right call must be worth more than a wrong one; give costs above 0")
    return low, high
