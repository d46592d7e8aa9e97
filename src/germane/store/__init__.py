"""An agent kept durably: a journal of facts with snapshots, in SQLite or PostgreSQL."""

from germane.agent import Agent
from germane.store.copying import backup, compact, export
from germane.store.opening import load_or_open, open

__all__ = ["DurableAgent", "backup", "compact", "export", "load_or_open", "open"]

DurableAgent = Agent  # the released name for what `open` returns
