"""The command line: parse, call, print. Commands import the library only when they run."""

import io
import sys

import typer

from germane.cli.compare import compare
from germane.cli.copying import backup, compact, export
from germane.cli.demo import demo
from germane.cli.evaluate import evaluate
from germane.cli.replay import replay
from germane.cli.reproduce import reproduce
from germane.cli.serve import serve
from germane.cli.worth import worth
from germane.errors import GermaneError

app = typer.Typer(
    help="Learn which information is worth buying, and what to do with it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, replay, compare, evaluate, worth, serve, export, backup, compact, reproduce):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may not fit a Windows pipe
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (GermaneError, OSError, MemoryError) as error:
        print(f"germane: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(1)
