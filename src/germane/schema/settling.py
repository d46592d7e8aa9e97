"""The schema of a column that has none declared, as its live values show it one by one.

Such a schema holds no case's text, so erasing a case never has to change it.
"""

import re
from dataclasses import replace
from datetime import date, datetime, time
from typing import Any

from germane.schema.column import ColumnSchema
from germane.schema.dates import moment_in, orders_of
from germane.schema.numbers import PADDED, POSTCODE_NAME, amount_in, is_symbol
from germane.schema.spellings import TRUE_OR_FALSE, tidy

NUMBERS = ColumnSchema("number")
TRUTHS = ColumnSchema("boolean")
# Words may yet turn out to be the exceptions among numbers, as "no file" is among scores.
WORDS = ColumnSchema("category")
# Digits that name things are categories for good, however they are given.
CODES = ColumnSchema("category", verbatim=True)

_has_digit = re.compile(r"\d").search


def is_open(so_far: ColumnSchema | None) -> bool:
    return so_far is None or so_far is WORDS


def shown_by(name: str, value: Any, so_far: ColumnSchema | None) -> ColumnSchema:
    """The schema that one value suggests, with what `so_far` knows of values of its kind."""
    if so_far is CODES or (is_open(so_far) and POSTCODE_NAME.search(name)):
        return CODES
    if isinstance(value, str):
        own = _of_text(tidy(value), may_be_codes=is_open(so_far))
    elif isinstance(value, date | time):
        own = ColumnSchema("date", unit="hours" * isinstance(value, time))
    else:
        own = TRUTHS if isinstance(value, bool) else NUMBERS
    return merged(so_far, own) if so_far and so_far.kind == own.kind else own


def merged(so_far: ColumnSchema | None, new: ColumnSchema) -> ColumnSchema:
    """What was settled first stays, and `new` fills in what is still open."""
    if so_far is None or so_far is WORDS:
        return interned(new)
    if so_far.kind != new.kind or so_far is new:
        return so_far
    unit = so_far.unit or (new.unit if new.kind == "number" else "")
    details = (so_far.decimal or new.decimal, unit, so_far.dates or new.dates)
    if details == (so_far.decimal, so_far.unit, so_far.dates):
        return so_far
    return replace(so_far, decimal=details[0], unit=unit, dates=details[2])


def interned(schema: ColumnSchema) -> ColumnSchema:
    """The constant that equals `schema`, if any: comparing by identity is far quicker."""
    return next((each for each in (WORDS, CODES, NUMBERS, TRUTHS) if each == schema), schema)


def _of_text(text: str, may_be_codes: bool) -> ColumnSchema:
    if not _has_digit(text):
        return TRUTHS if text.casefold() in TRUE_OR_FALSE else WORDS
    if may_be_codes and text.isdecimal() and re.match(PADDED, text):
        return CODES
    if text.isdecimal():
        return NUMBERS
    if (amount := amount_in(text)) and (not amount.unit or is_symbol(amount.unit)):
        # Programs write 1.234 all the time, and never mean a thousand.
        is_programs = amount.point != amount.comma and "," not in text
        return ColumnSchema("number", amount.mark or ("." if is_programs else None), amount.unit)
    orders = orders_of(text)
    moment = moment_in(text, *orders[:1])
    if isinstance(moment, datetime):
        return ColumnSchema("date", dates=orders[0] if len(orders) == 1 else None)
    return WORDS  # "12:30" too, which may as well be a slot or a score
