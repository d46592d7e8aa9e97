"""`germane reproduce`."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from germane.cli.console import print_json, print_table, say, working
from germane.cli.options import AsJson
from germane.errors import FileError, InputError, unknown_name
from germane.paths import checked_path

NAMES = """Which to run; all by default. RS-UCB: fig-2, table-3, rs-ucb-bounds, linear-regret.
ORL-CF: table-1, first-exploitation, orl-cf-bounds, start-level, many-actions, tuples, dominance."""


def reproduce(
    experiments: Annotated[list[str] | None, Argument(help=NAMES)] = None,
    kdd: Annotated[
        Path | None,
        Option(help="KDD Cup 99's 10% file, for table-1. Otherwise scikit-learn downloads it."),
    ] = None,
    out: Annotated[Path, Option(help="The folder for the plots.")] = Path("reproduction"),
    seeds: Annotated[
        int | None, Option(min=1, max=1000, help="Runs per figure, in place of each one's own.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rerun both papers' experiments and check their theorems."""
    from germane.papers.experiments import EXPERIMENTS

    for name in experiments or ():
        if name not in EXPERIMENTS:
            raise InputError(unknown_name("experiment", name, EXPERIMENTS))
    out = checked_path(out, writing=True)
    if kdd is not None and not checked_path(kdd).exists():
        raise FileError(f"cannot read {kdd}: there is no such file")
    names, findings, failure = list(dict.fromkeys(experiments or EXPERIMENTS)), {}, None
    with working("Reproducing", quiet=as_json) as progress:
        for done, name in enumerate(names):
            progress(done, len(names))
            options: dict[str, Any] = {"seeds": seeds} if seeds else {}
            if name == "table-1":
                options["kdd"] = kdd
            try:
                findings[name] = EXPERIMENTS[name](**options)
            except FileError as error:  # the others need no data, so they still run
                failure = FileError(f"{name} was left out: {error}")
    plots = {name: out / f"{name}.png" for name, finding in findings.items() if finding.chart}
    if as_json:
        paths = {name: {"plot": str(path)} for name, path in plots.items()}
        print_json({name: f.to_dict() | paths.get(name, {}) for name, f in findings.items()})
    else:
        for name, finding in findings.items():
            say(f"[{name}] {finding.title}\n")
            print_table(finding.headings, finding.text_rows())
            say(f"\n{textwrap.fill(finding.remark, 80)}\n\n")
    for name, path in plots.items():
        out.mkdir(parents=True, exist_ok=True)
        findings[name].draw(path)
    if plots and not as_json:
        say(f"Plots are in {out}: {', '.join(path.name for path in plots.values())}")
    if failure:
        raise failure
