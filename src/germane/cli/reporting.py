"""The `--report` option."""

import os
from pathlib import Path
from typing import Annotated

import typer

from germane.cli.console import note
from germane.errors import FileError
from germane.paths import checked_path


def _checked(path: Path | None) -> Path | None:
    """Refuse before the work is done, and never write over a table or an agent by a slip."""
    path = path and checked_path(path, writing=True)
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise FileError(f"--report takes the name of an .html file, not {path}")
    if path is not None and (path.is_dir() or not os.access(path.parent, os.W_OK)):
        raise FileError(f"cannot write the report {path}: no such file can be made there")
    return path


Report = Annotated[
    Path | None, typer.Option(help="Also write a report, as one HTML file.", callback=_checked)
]


def write_report(path: Path, page: str) -> None:
    path.write_text(page, encoding="utf-8")
    note(f"\nWrote the report {path}")
