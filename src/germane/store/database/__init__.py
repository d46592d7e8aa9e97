"""One connection to SQLite or PostgreSQL, and the few ways in which the two differ."""

import os
import re

from germane.errors import InputError
from germane.paths import Location, is_address
from germane.store.database.base import Database, ReadOnlyError
from germane.store.database.postgresql import PostgreSQL
from germane.store.database.sqlite import SQLite

__all__ = ["Database", "PostgreSQL", "ReadOnlyError", "SQLite", "database_at"]

_POSTGRESQL_SCHEME = re.compile(r"^postgres(ql)?(\+\w+)?://", re.I)  # SQLAlchemy adds a driver
_KEYWORD = re.compile(r"\w+\s*=")


def database_at(location: Location) -> Database:
    """The database at a file's path, a PostgreSQL URL, or a string of libpq's keywords."""
    if isinstance(location, str | os.PathLike) and not is_address(location):
        if os.fspath(location) == ":memory:":
            raise InputError("a store is kept on disk; germane.Agent is the agent in memory")
        return SQLite(location)
    address = location.strip() if isinstance(location, str) else ""
    if _POSTGRESQL_SCHEME.match(address) or _KEYWORD.match(address):
        return PostgreSQL(_POSTGRESQL_SCHEME.sub("postgresql://", address))
    raise InputError(
        "a store is the path of a file or, as text, a URL that starts with postgresql:// "
        "or a connection string such as 'host=db dbname=loans'"
    )
