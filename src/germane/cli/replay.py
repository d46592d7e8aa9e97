"""`germane replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from germane.cli import options
from germane.cli.console import note, working
from germane.cli.reading import reads_tables
from germane.cli.reporting import Report, write_report
from germane.cli.summary import print_run

if TYPE_CHECKING:
    from germane.tables import Reading


@reads_tables
def replay(
    file: options.Cases,
    label: options.Label = None,
    reward: options.Rewards = None,
    payoffs: options.Payoffs = None,
    stake: options.Stake = None,
    always_seen: options.AlwaysSeen = False,
    right: options.Right = None,
    wrong: options.Wrong = None,
    max_sources: Annotated[int | None, Option(help="Most sources to buy per case.")] = None,
    max_spend: Annotated[float | None, Option(help="Most to spend per case.")] = None,
    price: Annotated[float | None, Option(help="One price for every source.")] = None,
    prices: Annotated[Path | None, Option(help="A price list: source and price.")] = None,
    known: options.Known = None,
    ignore: options.Ignore = None,
    learner: Annotated[str, Option(help="A name, with any settings: orl-cf:scale=1.")] = "scout",
    shuffle: Annotated[bool, Option("--shuffle/--keep-order", help="The rows' order.")] = True,
    delay: options.Delay = 0,
    save: Annotated[Path | None, Option(help="Write the trained agent to this file.")] = None,
    seed: options.Seed = 0,
    report: Report = None,
    as_json: options.AsJson = False,
    *,
    reading: "Reading",
) -> None:
    """Play a table as a stream of cases, learning what to buy and what to do."""
    import germane
    from germane.agent.saved import check_destination

    options.check_outcome(label, reward, payoffs)
    if save:
        check_destination(save)  # before the work is done
    with working("Playing", quiet=as_json) as progress:
        run = germane.replay(
            file,
            label,
            rewards=reward or None,
            payoffs=payoffs,
            stake=stake,
            outcome_always_seen=always_seen,
            prices=options.price_or_list(price, prices),
            known=known or (),
            ignore=ignore or (),
            max_sources=max_sources,
            max_spend=max_spend,
            reward_range=options.reward_range(label, right, wrong, payoffs),
            learner=learner,
            seed=seed,
            shuffle=shuffle,
            delay=delay,
            keep_log=bool(save or report),
            baselines=True,
            reading=reading,
            progress=progress,
        )
    if save:
        run.agent.save(save)
    if not as_json:
        note("\n".join(run.notes))
    print_run(run, as_json)
    if report:
        from germane.report import replay_page

        write_report(report, replay_page(run))
