"""The upkeep of a live store: a backup, its log as a table, and compaction."""

from germane.agent import Agent, saved
from germane.agent.log import for_csv
from germane.errors import FileError
from germane.paths import Location, checked_path, replacing
from germane.store import opening
from germane.store.database import database_at
from germane.store.journal import Journal


def backup(store: Location, destination: Location) -> int:
    """Copy a store as it is at one moment, while others write to it, and check the copy.

    Args:
        store: A file or a PostgreSQL address, so this also restores and moves a store.
        destination: The same. It must not hold a store yet. A failure leaves nothing there.

    Returns:
        The position of the last entry copied.
    """
    with database_at(store).briefly() as original, database_at(destination).briefly() as spare:
        source = Journal(original)
        copy = Journal(spare, name=source.name)  # what is wrong with the copy was wrong before
        if not source.exists():
            raise FileError(f"there is no store in {original.name}")
        with spare.preparing():
            if Journal(spare).exists():
                raise FileError(f"{spare.name} already holds a store, and a backup replaces none")
            with spare.creating():
                source.begin_reading()
                source.copy_to(copy)
                original.end_reading()
                return _checked_position(copy)


def compact(store: Location) -> None:
    """Drop the journal's entries, but for changes of the problem, in favour of a new snapshot.

    The agent and its log stay as they are, and others may use the store meanwhile.
    """
    with opening.open(store) as agent:
        agent.storage.write(lambda storage: storage.purge())


def export(agent: Agent, path: Location) -> int:
    """Write an agent's log to a new .parquet or .csv file. Returns the number of cases."""
    path = checked_path(path, writing=True)
    if path.suffix not in (".parquet", ".csv"):
        raise FileError(f"{path} must end in .parquet or .csv")
    if path.exists():
        raise FileError(f"{path} already exists")
    log = agent.log()
    with replacing(path) as file:
        if path.suffix == ".csv":
            for_csv(log).write_csv(file, quote_style="non_numeric")
        else:
            log.write_parquet(file)
    return log.height


def _checked_position(journal: Journal) -> int:
    """Read all that opening the store or its log would read, and say where its journal ends."""
    journal.problems()
    position, archive = journal.snapshot()
    clock = 0 if archive is None else saved.clock_in(archive)
    for mark, _, _ in journal.entries_after(journal.mark_at(position), clock):
        position = mark.position
    for _ in journal.cases():
        pass
    return position
