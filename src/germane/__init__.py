"""Learn online which information is worth buying, and what to do with it."""

import importlib
from typing import TYPE_CHECKING, Any

from germane.errors import GermaneError as GermaneError
from germane.problem import Problem as Problem
from germane.problem import Source as Source
from germane.records import Step as Step
from germane.schema import ColumnSchema as ColumnSchema

if TYPE_CHECKING:
    from germane import learners as learners
    from germane.agent import Agent as Agent
    from germane.agent import load as load
    from germane.comparing import compare as compare
    from germane.evaluation import evaluate as evaluate
    from germane.replaying import Run as Run
    from germane.replaying import replay as replay
    from germane.store import open as open
    from germane.tables import Reading as Reading

# Imported on first use: Numba and Polars take longer to load than `germane --help` may.
_HOMES = {
    "Agent": "agent",
    "Reading": "tables",
    "Run": "replaying",
    "compare": "comparing",
    "evaluate": "evaluation",
    "learners": "learners",
    "load": "agent",
    "open": "store",
    "replay": "replaying",
}

__all__ = ["ColumnSchema", "GermaneError", "Problem", "Source", "Step"]
__all__ += _HOMES.keys() - {"open"}  # a star import must not hide the built-in


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'germane' has no attribute {name!r}")
    home = importlib.import_module(f"germane.{_HOMES[name]}")
    globals()[name] = home if name == _HOMES[name] else getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
