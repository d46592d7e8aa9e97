"""The options that settle how a table is read, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from germane.errors import InputError, shown

if TYPE_CHECKING:
    from germane.tables import Reading


def _reading(
    kind: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=KIND", help="Read a column as a number, category, date or id."),
    ] = None,
    empty: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]VALUE", help="A value that stands for empty, such as -999."),
    ] = None,
    header: Annotated[int | None, Option(help="The row of column names, or 0 for none.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    separator: Annotated[str | None, Option(help="The character between fields, or tab.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    dates: Annotated[
        str | None, Option(metavar="day-first|month-first", help="How to read 01/02/2024.")
    ] = None,
    encoding: Annotated[str | None, Option(help="The text encoding, such as cp1250.")] = None,
) -> "Reading":
    from germane.tables import Reading

    kinds = {}
    for setting in kind or ():
        column, _, kinds[column] = setting.rpartition("=")
        if not column:
            raise InputError(
                f"--kind takes COLUMN=KIND, such as zip=category, not {shown(setting)}"
            )
    placeholders: dict[str | None, list[str]] = {}
    for setting in empty or ():
        column, _, value = setting.rpartition("=")
        placeholders.setdefault(column or None, []).append(value)
    return Reading(
        kinds=kinds,
        empty=placeholders,
        header=header,
        sheet=sheet,
        separator="\t" if separator in ("tab", r"\t") else separator,
        decimal=decimal,
        dates=dates,
        encoding=encoding,
    )


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options, which reach it as its keyword argument `reading`."""
    options = inspect.signature(_reading).parameters
    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters += [option.replace(kind=option.KEYWORD_ONLY) for option in options.values()]

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> None:
        reading = _reading(**{name: arguments.pop(name) for name in options})
        command(**arguments, reading=reading)

    with_reading.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_reading.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_reading
