"""A store in PostgreSQL, reached directly or through a pooler.

A pooler gives each transaction whichever server connection is free. So nothing here outlasts a
transaction: no prepared statement, and no setting of the session.
"""

import re
from typing import Any, ClassVar

from germane.errors import GermaneError, InputError, StoreError
from germane.store.database.base import LOCK_WAIT, Database, ReadOnlyError

_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}


class PostgreSQL(Database):
    column_types: ClassVar = {"bytes": "BYTEA", "integer": "BIGINT", "serial": "BIGSERIAL"}
    # Whatever the server's default, a writer must see what was committed while it waited.
    # A replica that freezes while it holds the lock is cut off, so that the others carry on.
    begin_writing = f"""
        BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL lock_timeout = '{LOCK_WAIT}s';
        SET LOCAL idle_in_transaction_session_timeout = '{2 * LOCK_WAIT}s';
        SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off'
    """
    begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    row_lock = "FOR UPDATE"
    list_tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    place_in_entry = "position(? IN entry)"
    _placeholder = "%s"

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            import psycopg
        except ImportError:
            raise GermaneError(
                'PostgreSQL needs its driver: pip install ".[postgres]" in a clone'
            ) from None
        try:
            given = psycopg.conninfo.conninfo_to_dict(address)
        except (psycopg.Error, UnicodeError):  # its message may quote the password
            given = None
        if given is None or _has_split_password(given):
            raise InputError(
                "the PostgreSQL address is malformed. In a URL, write a password's @, / and % "
                "as %40, %2F and %25; among keywords, put it in single quotes"
            )
        self.name = f"the PostgreSQL database {given.get('dbname', '')}".strip()
        self._driver = psycopg
        self._options = _PATIENCE | given
        self._is_standby = False
        self._is_mid_statement = False

    def reclaim(self) -> None:
        """The server's autovacuum does that."""

    def is_lost(self) -> bool:
        return self._is_standby or bool(self._connection and self._connection.broken)

    def roll_back(self) -> None:
        # After a standby, the next connection looks for the primary again.
        if self._is_standby or self._is_mid_statement:
            self.disconnect()
        super().roll_back()

    def _execute(self, method: str, sql: str, parameters: Any) -> list[Any]:
        # An interrupt can leave the driver queueing statements, COMMIT among them, unsent.
        self._is_mid_statement = True
        rows = super()._execute(method, sql, parameters)
        self._is_mid_statement = False
        return rows

    def _in_transaction(self) -> bool:
        statuses = self._driver.pq.TransactionStatus
        return self._connection.info.transaction_status not in (statuses.IDLE, statuses.UNKNOWN)

    def _begin_creating(self) -> None:
        self.run(self.begin_writing)
        self.run("SELECT pg_advisory_xact_lock(hashtext('germane'))")

    def _connect(self) -> Any:
        """To a server that takes writes or, failing that, to one that can be read."""
        self._is_standby = False
        try:
            return self._connect_to("read-write")
        except self._driver.OperationalError:
            return self._connect_to("any")

    def _connect_to(self, kind: str) -> Any:
        options = {"target_session_attrs": kind} | self._options
        return self._driver.connect(autocommit=True, prepare_threshold=None, **options)

    def _explained(self, error: Any) -> GermaneError:
        headline = str(error).partition("\n")[0]  # the details may quote a row
        errors = self._driver.errors
        if isinstance(error, errors.ReadOnlySqlTransaction):
            self._is_standby = True
        if isinstance(error, errors.ReadOnlySqlTransaction | errors.InsufficientPrivilege):
            return ReadOnlyError(f"{self.name}: {headline}")
        return StoreError(f"{self.name}: {headline}")


def _has_split_password(given: dict[str, Any]) -> bool:
    """An unescaped @ or / leaves part of a password in a field that messages quote."""
    names = given.get("host", "").removeprefix("@") + given.get("dbname", "")
    is_odd_name = "@" in names or re.search(r"(password|pwd)\s*=", names, re.I)
    return bool(is_odd_name or re.search(r"[^\d,]", given.get("port", "")))
