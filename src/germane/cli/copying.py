"""`germane export`, `germane backup` and `germane compact`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from germane.cli.console import say
from germane.cli.options import Store
from germane.wording import counted


def export(
    agent: Annotated[str, Argument(help="A store, or a saved agent.")],
    file: Annotated[Path, Argument(help="A new .parquet or .csv file.")],
) -> None:
    """Write an agent's log as a table."""
    from germane import store

    say(f"Wrote {counted(store.export(store.load_or_open(agent), file), 'case')} to {file}.")


def backup(
    store: Store,
    destination: Annotated[str, Argument(help="A new file, or an empty PostgreSQL database.")],
) -> None:
    """Copy a store, even while it is in use. Also restores one."""
    import germane.store

    entries = germane.store.backup(store, destination)
    say(f"Copied the store, up to entry {entries:,} of its journal.")


def compact(store: Store) -> None:
    """Shrink a store by dropping its journal's old entries, even while it is in use."""
    import germane.store

    germane.store.compact(store)
    say("Compacted the store.")
