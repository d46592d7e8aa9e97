"""`germane evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from germane.cli import options
from germane.cli.console import note, print_json, print_table, say, working
from germane.cli.reading import reads_tables
from germane.cli.reporting import Report, write_report
from germane.wording import amount

if TYPE_CHECKING:
    from germane.tables import Reading


@reads_tables
def evaluate(
    file: Annotated[str, typer.Argument(help="A log: a table (- for stdin), agent or store.")],
    policy: Annotated[
        str, Option(help="always:NAME, uniform, learn, column:NAME, proposed, or a saved agent.")
    ],
    action: Annotated[str, Option(help="The column with the action taken.")] = "action",
    reward: Annotated[str, Option(help="The column with its reward.")] = "reward",
    outcome: Annotated[str | None, Option(help="With --payoffs: the column of outcomes.")] = None,
    payoffs: options.Payoffs = None,
    stake: options.Stake = None,
    probability: Annotated[
        str | None,
        Option(help="Its chance of being taken: a column, a number such as 1/3, or 'estimate'."),
    ] = None,
    ignore: options.Ignore = None,
    known: Annotated[list[str] | None, Option(help="For learn: a column that is free.")] = None,
    price: Annotated[float | None, Option(help="For learn: one price for every source.")] = None,
    prices: Annotated[Path | None, Option(help="For learn: a price list.")] = None,
    max_sources: Annotated[int | None, Option(help="For learn: most sources per case.")] = None,
    learner: Annotated[str, Option(help="For learn: the learner, as in replay.")] = "scout",
    seed: options.Seed = 0,
    report: Report = None,
    as_json: options.AsJson = False,
    *,
    reading: "Reading",
) -> None:
    """Estimate from a log what another policy would have earned."""
    import germane

    with working("Evaluating", quiet=as_json):
        result = germane.evaluate(
            file,
            policy,
            action=action,
            reward=reward,
            outcome=outcome,
            payoffs=payoffs,
            stake=stake,
            probability=_column_or_number(probability),
            prices=options.price_or_list(price, prices),
            known=known or (),
            ignore=ignore or (),
            max_sources=max_sources,
            learner=learner,
            seed=seed,
            reading=reading,
        )
    if as_json:
        print_json(result.to_dict())
    else:
        note("\n".join(result.notes))
        say("\n".join(result.finding) + "\n")
        print_table(
            ("estimator", "net per case", "low", "high"),
            (
                (name.replace("_", " "), *(amount(x, result.scale) for x in estimate))
                for name, estimate in result.estimates.items()
            ),
        )
    if report:
        from germane.report import evaluation_page

        write_report(report, evaluation_page(result))


def _column_or_number(text: str | None) -> str | float | None:
    above, _, below = (text or "").partition("/")
    try:
        return float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        return text
