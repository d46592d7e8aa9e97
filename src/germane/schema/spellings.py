"""Categories and truth values, whichever way each was typed."""

import re
import unicodedata
from collections.abc import Iterable

# Empty in any column. Case counts, since "Na" is sodium and "Nan" is a name.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "NULL", "null", "<NA>", "NaT"}
    | {r"\N", "#N/A", "#NV", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
)
# Empty among numbers and dates, in any case. Elsewhere "none" and "-" are categories.
NO_NUMBER = frozenset(
    {text.casefold() for text in MISSING}
    | {"none", "nil", "missing", "unknown", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", ".."}
    | {"0000-00-00", "0000-00-00 00:00:00"}  # MySQL's
)
_TRUE = ("true", "t", "yes", "y", "1", "wahr", "ja", "vrai", "oui", "verdadero", "sí")
_FALSE = ("false", "f", "no", "n", "0", "falsch", "nein", "faux", "non", "falso")
TRUTH = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
# These make a column one of truth values. "yes" and "no" stay words.
TRUE_OR_FALSE = {"true", "false", "wahr", "falsch", "vrai", "faux", "verdadero", "falso"}

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\u200b\ufeff]")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")


def tidy(text: str) -> str:
    """Text without stray spaces and invisible characters."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    return unicodedata.normalize("NFC", text).strip()


def is_missing(text: str) -> bool:
    return text in MISSING or not text.strip(",;|")


def says_nothing(text: str) -> bool:
    """Whether a text stands for empty among numbers, dates or truth values."""
    return tidy(text).strip(" ,;|").casefold() in NO_NUMBER


def folded(text: str) -> str:
    """Text without the differences that a reader overlooks: case, spacing, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def key_of(text: str) -> str:
    """What the spellings of one category have in common."""
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else folded(text).removesuffix(".")


def are_answers(texts: Iterable[str]) -> bool:
    """Whether all are ways to say yes or no."""
    return all(key_of(text) in TRUTH for text in texts)
