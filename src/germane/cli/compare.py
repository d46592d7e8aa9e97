"""`germane compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from germane.cli import options
from germane.cli.console import note, print_json, print_table, say, working
from germane.cli.reading import reads_tables
from germane.cli.reporting import Report, write_report
from germane.errors import InputError, shown
from germane.wording import amount

if TYPE_CHECKING:
    from germane.comparing import Comparison
    from germane.tables import Reading


@reads_tables
def compare(
    file: options.Cases,
    label: options.Label = None,
    reward: options.Rewards = None,
    payoffs: options.Payoffs = None,
    stake: options.Stake = None,
    always_seen: options.AlwaysSeen = False,
    right: options.Right = None,
    wrong: options.Wrong = None,
    learner: Annotated[
        list[str] | None, Option(help="Learners: scout,orl-cf:scale=1 or all.")
    ] = None,
    max_sources: Annotated[list[str] | None, Option(help="Caps on sources: 1,2,none.")] = None,
    max_spend: Annotated[list[str] | None, Option(help="Caps on spend: 5,20,none.")] = None,
    price: Annotated[list[str] | None, Option(help="Prices for every source: 0,0.01.")] = None,
    prices: Annotated[list[Path] | None, Option(help="A price list. Repeat it.")] = None,
    known: options.Known = None,
    ignore: options.Ignore = None,
    seeds: Annotated[int, Option(help="Runs of each setting.")] = 5,
    delay: options.Delay = 0,
    jobs: Annotated[int | None, Option(help="Processes to use. By default, every core.")] = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address.")] = None,
    checkpoint: Annotated[Path | None, Option(help="Keep finished runs in this file.")] = None,
    report: Report = None,
    as_json: options.AsJson = False,
    *,
    reading: "Reading",
) -> None:
    """Play a table with several learners, budgets or prices, side by side."""
    import germane

    options.check_outcome(label, reward, payoffs)
    names = _values("--learner", learner, str) or ["scout"]
    with working("Comparing", quiet=as_json) as progress:
        result = germane.compare(
            file,
            label,
            rewards=reward or None,
            payoffs=payoffs,
            stake=stake,
            outcome_always_seen=always_seen,
            learners=list(germane.learners.LEARNERS) if names == ["all"] else names,
            max_sources=_values("--max-sources", max_sources, int) or None,
            max_spend=_values("--max-spend", max_spend, float) or None,
            prices=[*_values("--price", price, float), *(prices or ())] or None,
            seeds=seeds,
            known=known or (),
            ignore=ignore or (),
            reward_range=options.reward_range(label, right, wrong, payoffs),
            delay=delay,
            jobs=jobs,
            scheduler=scheduler,
            checkpoint=checkpoint,
            reading=reading,
            progress=progress,
        )
    if as_json:
        print_json(result.to_dict())
    else:
        note("\n".join(result.notes))
        _print(result)
    if report:
        from germane.report import comparison_page

        write_report(report, comparison_page(result))


def _values(option: str, given: list[str] | None, kind: type) -> list[Any]:
    """An option that is repeated, or lists its values with commas."""
    texts = [text.strip() for each in given or () for text in each.split(",")]
    # "1,000" would otherwise be read as the two values 1 and 0.
    if padded := [text for text in texts if len(text) > 1 and text[0] == "0" and text[1] != "."]:
        raise InputError(f"{option} lists values with commas, so {shown(padded[0])} is unclear")
    try:
        return [None if text.lower() == "none" else kind(text) for text in texts]
    except ValueError:
        raise InputError(f"{option} takes numbers such as 1,2,none, not {shown(given)}") from None


def _print(result: "Comparison") -> None:
    def cells(row: dict[str, Any]) -> list[str]:
        reward, spend, net = (
            amount(row[name], result.scale) for name in ("reward", "spend", "net")
        )
        reach = (
            "" if row["net_high"] is None else amount(row["net_high"] - row["net"], result.scale)
        )
        mark = "*" if row["frontier"] else " "
        return [f"{mark} {row['setting']}", f"{row['sources']:.1f}", reward, spend, net, reach]

    say("\n".join(result.finding) + "\n")
    headings = ("  per case", "sources", "reward", "spend", "net", "+/-")
    print_table(headings, map(cells, result.summary.to_dicts()))
    say("\n* On the frontier: no other setting earns more for as little.")
    say("+/- is half the 95% interval of net, over seeds.")
