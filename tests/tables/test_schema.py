"""One value at a time, under the schema that a table left behind."""

import datetime
import json
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from germane.errors import InputError
from germane.schema import ColumnSchema
from germane.schema.column import checksum
from germane.schema.dates import format_of
from germane.tables import Reading, read_table
from germane.tables.columns import ColumnReader

EUROS = ColumnSchema("number", decimal=",", unit="€", empty=("-999", "refused"))
KILOS = ColumnSchema("number", decimal=".", unit="kg")
DAYS = ColumnSchema("date", dates="day-first")
HOURS = ColumnSchema("date", unit="hours")
CODES = ColumnSchema("category", spellings=("02134", "10111", "1.50", "NA"), verbatim=True)
ANSWERS = ColumnSchema("category", spellings=("Y", "N"))
TOWNS = ColumnSchema("category", spellings=("St Mary", "AA", "aa"))
NOON = datetime.datetime(2024, 2, 1, 12)


@pytest.mark.parametrize(
    ("schema", "values", "meaning"),
    [
        (EUROS, ["1.200 €", "1200", " 1 200,00", "€1200", 1200], 1200),
        (EUROS, ["-999", "-999,0 €", -999.0, "refused", "", "n/a", None], None),
        (KILOS, ["1,200 kg", "1200kg", "1.2e3"], 1200),
        (ColumnSchema("number", unit="years"), ["1 year", "1 years"], 1),
        (ColumnSchema("number"), ["45%", "0,45", 0.45], 0.45),
        (DAYS, ["01/02/2024 12:00", "2024-02-01T13:00+01:00", NOON, 45323.5], 45323.5),
        (DAYS, [NOON.replace(hour=7, tzinfo=ZoneInfo("America/New_York"))], 45323.5),
        (DAYS, ["1.2.2024", NOON.date(), "Feb-24", 20240201, "45323"], 45323),
        (HOURS, ["18:30", "6:30 pm", datetime.time(18, 30), 18.5], 18.5),
        (ColumnSchema("boolean"), ["FALSE", "no", 0, 0.0, False], False),
        (CODES, ["02134", 2134, 2134.0, "2134"], "02134"),
        (CODES, ["1.50", 1.5], "1.50"),
        (CODES, ["NA", " NA"], "NA"),
        (CODES, [90210, 90210.0, "90210"], "90210"),
        (ANSWERS, ["y", "yes", True, 1], "Y"),
        (TOWNS, ["st  mary", "ST MARY."], "St Mary"),
        (TOWNS, ["aa"], "aa"),
        (TOWNS, ["NA", " "], None),
    ],
)
def test_every_way_to_give_a_value_means_the_same(schema, values, meaning):
    for value in [*values, meaning]:
        read = schema.read("x", value)
        assert (read, isinstance(read, str)) == (meaning, isinstance(meaning, str)), value


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (EUROS, "$5"),
        (EUROS, "lots"),
        (EUROS, "1e999"),
        (EUROS, NOON),
        (KILOS, "12 lb"),
        (ColumnSchema("number"), "12 Main"),
        (ColumnSchema("number"), "1,234"),
        (DAYS, "01/31/2024"),
        (DAYS, "18:30"),
        (DAYS, True),
        (DAYS, "2024"),
        (DAYS, 1_700_000_000),
        (DAYS, "2024-01-01 12:00 Europe/Atlantis"),
        (ColumnSchema("date"), "01/02/2024"),
        (HOURS, NOON),
        (TOWNS, 1),
        (ColumnSchema("boolean"), 2),
    ],
)
def test_what_is_not_of_the_kind_is_refused_by_name(schema, value):
    with pytest.raises(InputError, match="'fee'"):
        schema.read("fee", value)


def test_a_schema_is_plain_data(read):
    table = read("fee;seen;town\n1,5 €;31.01.2024;Oslo\n2 €;01.02.2024;oslo\nlost;;Oslo\n3 €;;\n")

    assert table.schema == {
        "fee": ColumnSchema("number", decimal=",", unit="€", strays=(checksum("lost"),)),
        "seen": DAYS,
        "town": ColumnSchema("category", spellings=("Oslo",)),
    }
    for schema in table.schema.values():
        assert ColumnSchema.of(json.loads(json.dumps(schema.to_dict()))) == schema


def test_another_file_is_read_by_the_schema_where_it_shows_nothing_else(saved):
    reading = Reading(schema={"fee": EUROS, "seen": DAYS, "zip": CODES})

    def row(text):
        return read_table(saved(text), reading).frame.row(0)

    assert row("Fee;seen;zip\n1.200;01/02/2024;2134\n") == (1200, 45323, "02134")
    assert row("fee,seen\n1.200,02/01/2024\n0.5,01/31/2024\n") == (1.2, 45323)


@pytest.mark.parametrize("order", ["day-first", "month-first"])
@pytest.mark.parametrize("clock", ["%H:%M", "%H:%M:%S.%f", "%I:%M %p", "%H:%M:%S %z", "%H:%M UTC"])
@pytest.mark.parametrize("day", ["%d/%m/%Y", "%m/%d/%y", "%Y.%m.%d", "%d-%b-%y", "%B %d, %Y"])
def test_stamps_are_read_by_their_format_as_they_are_one_by_one(day, clock, order):
    start = datetime.datetime(1962, 1, 1, tzinfo=ZoneInfo("Europe/London"))
    moments = [start + n * datetime.timedelta(401, 20_011, 7) for n in range(110)]
    texts = [moment.strftime(f"{day} {clock}") for moment in moments]
    texts += ["01/02/24 10:00", "01/02/2024 10:00:60.0", "30/02/2024 10:00", "1/2/2024 0:05 AM"]
    reader = ColumnReader(ColumnSchema("date", dates=order))

    column = reader.read(pl.Series("x", texts), pl.int_range(len(texts), eager=True))

    assert format_of(texts[0], order)
    assert column.to_list() == [reader.settled().read("x", text) for text in texts]


PIECES = [*"0123456789" * 2, *".,-+ e%$:/TZ", "kg", " €", "2024-01-31", "12:30:15", "inf", "Feb"]
STAMPS = st.datetimes().map(str) | st.datetimes(timezones=st.timezones()).map(
    lambda x: x.isoformat()
)
TEXTS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.floats().map(str) | STAMPS


@pytest.mark.parametrize("schema", [EUROS, KILOS, DAYS, HOURS, CODES, ColumnSchema("number", ".")])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(TEXTS, min_size=1, max_size=20))
def test_a_column_is_read_as_its_values_are_one_by_one(schema, texts):
    reader = ColumnReader(schema)

    column = reader.read(pl.Series("x", texts), pl.int_range(len(texts), eager=True))

    assert column.to_list() == [reader.settled().read("x", text) for text in texts]
