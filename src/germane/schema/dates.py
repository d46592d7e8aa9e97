"""Dates and times, which become numbers: days as a spreadsheet counts them, or hours."""

import functools
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from dateutil import parser

# Counting from the same day makes a date that lost its format in a spreadsheet the same number.
DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)

_LONGEST = 100
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_YEAR = r"(?:19|20)\d\d"
# dateutil finds a date in nearly anything, such as version 1.2.3, so it is shown only these.
_FULL_DATE = re.compile(
    rf"[1-9]\d{{3}}([-/.])\d\d?\1\d\d?(\D|$)|\d\d?[- ]?{_MONTH}[- ]?\d\d|(?=.*\d{{4}}).*{_MONTH}"
)
_EITHER_ORDER = re.compile(
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(?=(?:\d+[-/.] ?){2}\d{4}|\d+/|\d\d\.\d\d\.)"
    r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?=\D|$)(.*)"
)
# Other forms, and how to write them so that dateutil reads them rightly.
_REWRITTEN = {
    re.compile(rf"({_YEAR})(?:[-M](?=\d\d)|/)(\d\d?)"): r"\1-\2-01",
    re.compile(rf"(\d\d|\d(?=/))[-/.]({_YEAR})"): r"\2-\1-01",
    re.compile(rf"({_YEAR})(\d\d)(\d\d)(T\d{{6}}.*)?"): r"\1-\2-\3\4",
    re.compile(rf"({_MONTH})(?:[-/]| ?')(\d\d)"): r"1 \1 \2",
    re.compile(rf"(\d\d)/?({_MONTH})/?({_YEAR}):(.*)"): r"\1 \2 \3 \4",  # web servers, SAS
    re.compile(r"(\d{4})年(\d\d?)月(\d\d?)日(.*)"): r"\1-\2-\3\4",
    re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d"): r"\1",  # a week of pandas
}
_QUARTER = re.compile(rf"(?=.*({_YEAR}))(?:{_YEAR}[- ]?Q([1-4])|Q([1-4])[-/ ]{_YEAR})")
_CLOCK = re.compile(
    r"(?<!\d)(\d\d?):([0-5]\d)(?::((?:[0-5]\d|60)(?:[.,]\d+)?))?(?i: ?([ap])\.?m\b\.?)?"
)
_ZONE_NAME = re.compile(r"(.*?)\s*\[?((?:US|[A-Z][a-z]+)/[A-Za-z_/-]+)\]?")
# dateutil would read GMT+5 as POSIX does, five hours behind. Browsers add a zone's long name.
_AROUND_OFFSET = re.compile(r"(GMT|UTC)(?=[+-]\d)| \([\w ]+\)$| Uhr$")
_ZONES_BY_HOUR = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT",
    -4: "AST EDT", -3: "ADT BRT", 0: "WET", 1: "CET MEZ BST WEST WAT", 2: "EET CEST MESZ SAST",
    3: "EEST MSK EAT", 5.5: "IST", 8: "SGT HKT AWST", 9: "JST KST", 9.5: "ACST", 10: "AEST",
    10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
_OFFSETS = {name: int(3600 * h) for h, names in _ZONES_BY_HOUR.items() for name in names.split()}
# The usual parts of a stamp, and how `strptime` names them.
_DIRECTIVES = {
    r"(?<=:\d\d:\d\d)\.\d{1,6}(?!\d)": "%.f",
    r"(:\d\d\S* ?)[+-]\d\d:?\d\d$": r"\1%z",
    r"\d\d?:\d\d:\d\d": "%H:%M:%S",
    r"\d\d?:\d\d": "%H:%M",
    r"%H(\S+ ?)[AP]M": r"%I\1%p",
    r"^\d{4}([-/.])\d\d?\1\d\d?": r"%Y\1%m\1%d",
    r"^\d\d?([-/.])\d\d?\1": r"%1\1%2\1",
    rf"^\d\d?([- ]){_MONTH}\1": r"%d\1%B\1",
    rf"^{_MONTH} \d\d?(,? )(?=\d{{4}})": r"%B %d\1",
    r"(%[2Bd],?[-/. ])\d{4}(?= )": r"\1%Y",
    r"(%2/|%B-)\d\d(?= )": r"\1%y",
}
_STAMP_FORMAT = re.compile(r"(%[YymdB][-/., T]+){3}%[HI]:%M(:%S(%.f)?)?( ?%p)?( ?%z|Z| UTC| GMT)?")


class _Calendar(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """As POSIX reads two digits. dateutil's own choice moves with today's date."""
        return year if year > 99 else year + (1900 if year > 68 else 2000)


_PARSER = parser.parser(_Calendar())


def as_number(moment: date | time | timedelta) -> float:
    """Dates and durations in days, times of day in hours. Without a zone, a moment is in UTC."""
    if isinstance(moment, time):
        since_midnight = datetime.combine(DAY_ZERO, moment, UTC) - DAY_ZERO
        return since_midnight / timedelta(hours=1)
    if isinstance(moment, date):
        stamp = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        moment = (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)) - DAY_ZERO
    return moment // timedelta(microseconds=1) / 86_400e6


def orders_of(text: str) -> list[str]:
    """The orders in which a date such as 01/02/2024 can be read. None, if that is no matter."""
    parts = _EITHER_ORDER.fullmatch(text) if len(text) <= _LONGEST else None
    if not parts or int(parts[1]) == int(parts[2]):
        return []
    return [order for order in ("day-first", "month-first") if moment_in(text, order)]


def format_of(text: str, order: str | None) -> str | None:
    """The format of a date with a time, if it has a usual one that means what `moment_in` reads."""
    for part, directive in _DIRECTIVES.items():
        text = re.sub(part, directive, text[:_LONGEST], count=1)
    if order:
        first, second = ("%d", "%m") if order == "day-first" else ("%m", "%d")
        text = text.replace("%1", first).replace("%2", second)
    return text if _STAMP_FORMAT.fullmatch(text) else None


def moment_in(text: str, order: str | None = None) -> datetime | time | None:
    """The date or the time of day that `text` spells, if any."""
    if len(text) > _LONGEST:
        return None
    if not (clock := _CLOCK.search(text)):
        return _parsed(text, order)
    # Parsing is slow, and with their clocks set to midnight few of a column's stamps differ.
    midnight = _parsed(f"{text[: clock.start()]}00:00{text[clock.end() :]}", order)
    hours = int(clock[1])
    if midnight is None or hours > (12 if clock[4] else 23):
        return None
    if clock[4]:
        hours = hours % 12 + 12 * (clock[4] in "pP")
    seconds = float((clock[3] or "0").replace(",", "."))
    moment = midnight + timedelta(0, 3600 * hours + 60 * int(clock[2]) + seconds)
    return moment.time() if moment.year == 1 else moment


@functools.lru_cache(maxsize=1 << 15)
def _parsed(text: str, order: str | None) -> datetime | None:
    """A time alone falls in the year 1."""
    if parts := _EITHER_ORDER.fullmatch(text):
        day, month = (parts[2], parts[1]) if order == "month-first" else (parts[1], parts[2])
        text = f"{_PARSER.info.convertyear(int(parts[3]))}-{month}-{day}{parts[4]}"
    if quarter := _QUARTER.fullmatch(text):
        text = f"{quarter[1]}-{3 * int(quarter[2] or quarter[3]) - 2}-01"
    for form, in_full in _REWRITTEN.items():
        if short := form.fullmatch(text):
            text = short.expand(in_full)
    if not (_FULL_DATE.match(text) or _CLOCK.match(text)):
        return None
    zoned = _ZONE_NAME.fullmatch(text)
    text = _AROUND_OFFSET.sub("", zoned[1] if zoned else text)
    try:
        moment = _PARSER.parse(text, default=datetime.min, tzinfos=_offset)
        as_number(moment)  # An offset of a day or more fails only when it is used.
        return moment.replace(tzinfo=ZoneInfo(zoned[2])) if zoned and not moment.tzinfo else moment
    except (ValueError, ArithmeticError, KeyError, OSError):
        return None


def _offset(name: str | None, seconds: int | None) -> int | tzinfo | None:
    return _OFFSETS[name] if name and seconds is None else seconds
