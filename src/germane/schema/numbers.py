"""Numbers as people write them: 1,234.5 and 1.234,5, $12 and 12 €, (3), 45%, 12 kg."""

import re
import unicodedata
from typing import NamedTuple

# A thousand and more with one decimal mark, less than a thousand with the other.
AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
PADDED = r"^0\d\d"
POSTCODE_NAME = re.compile(r"(?i)(^|[\W_])(zip|zip.?code|post(al)?.?code|plz)$")
CURRENCY = (
    "[A-Z]{0,2}[$¢-¥฿₠-₿]|[円元원]|kr\\.?|Rs\\.?|zł|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK"
    "|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|AED"
)
# Without a space, other letters may make a name, as in 2B, 4G and 1st.
_CLOSE_UNITS = "[mk]?g|lbs?|oz|[mck]m|ft|m[lL]|ms|min|kWh?|[KMGT]B|m2|mph|km/h"

_LONGEST = 100
_SYMBOL = re.compile(f"%|{CURRENCY}")
_BRACKETED = re.compile(rf"({CURRENCY})?\s*\((.*)\)")
_ACCOUNTING_ZERO = re.compile(rf"({CURRENCY})\s*-|-\s*({CURRENCY})")
_NO_CENTS = re.compile(r"(?<=\d[.,])--?(?!\d)")
_DURATION = re.compile(r"(-?\d+) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")
_AMOUNT = re.compile(
    rf"(?:([+-]?)\s*({CURRENCY})\s*)?([+-]?)([.,]?\d(?:[\d.,' \u2019]*\d)?[.,]?)([eE][+-]?\d+)?"
    rf"(\s*(?:%|{CURRENCY}|°[CF]?|{_CLOSE_UNITS})| [^\W\d_][\w/]*)?"
)
_DIGITS = {  # by decimal mark; the third way to group is the Indian
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([, '\u2019]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([. '\u2019]\d{3})+)(,\d*)?"),
}


class Amount(NamedTuple):
    """A text's value if the decimal mark is a point and if it is a comma, and its unit."""

    point: float | None
    comma: float | None
    unit: str

    @property
    def mark(self) -> str | None:
        """The decimal mark without which the text is no number."""
        return "." if self.comma is None else "," if self.point is None else None


def is_symbol(unit: str) -> bool:
    """Whether a unit is a currency or "%". Any other, as in "12 Main", may be just a word."""
    return _SYMBOL.fullmatch(unit) is not None


def singular(unit: str) -> str:
    """One name for "year" and "years", or for "lb" and "lbs", but not for "m" and "ms"."""
    return unit.removesuffix("s") if len(unit) > 2 and unit.isalpha() else unit


def amount_in(text: str) -> Amount | None:
    """The number that `text` spells, if any. A percentage is a share of 1, a duration days."""
    if len(text) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2013", "-").strip()
    if " day" in text and (duration := _DURATION.fullmatch(text)):
        days, hours, minutes, seconds = map(float, duration.groups())
        length = (round(1e6 * (((24 * days + hours) * 60 + minutes) * 60 + seconds))) / 86_400e6
        return Amount(length, length, "")
    if "-" in text:
        text = _NO_CENTS.sub("00", text)
    if text.endswith(")") and (negative := _BRACKETED.fullmatch(text)):
        text = negative.expand(r"-\1\2")
    elif text.endswith("-") and text[-2:-1].isdecimal():  # as ledgers write it
        text = "-" + text[:-1]
    if not (parts := _AMOUNT.fullmatch(text)):
        zero = _ACCOUNTING_ZERO.fullmatch(text)
        return zero and Amount(0, 0, zero[1] or zero[2])
    outer_sign, before, sign, digits, exponent, after = parts.groups("")
    unit = before or singular(after.strip())
    point = _value(outer_sign + sign, digits, exponent + "e-2" * (unit == "%"), ".")
    comma = _value(outer_sign + sign, digits, exponent + "e-2" * (unit == "%"), ",")
    return None if point is comma is None or (before and after) else Amount(point, comma, unit)


def _value(sign: str, digits: str, exponent: str, mark: str) -> float | None:
    if not digits.isdecimal():
        if not _DIGITS[mark].fullmatch(digits):
            return None
        digits = re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".")
    try:
        is_whole = not exponent and "." not in digits and len(digits) < 19
        return int(sign + digits) if is_whole else float(sign + digits + exponent)
    except ValueError:  # two signs, or two exponents
        return None
