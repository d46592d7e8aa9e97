"""What a column is taken for, and the values that come of it."""

import datetime

import pytest

from germane.errors import FileError, InputError
from germane.tables import Reading, delimited


@pytest.fixture
def column(read):
    """Reads cells as column x of a file, and returns the table."""

    def read_column(cells, separator="\t", name="x", **options):
        lines = [f'"{cell}"{separator}{n % 2}' for n, cell in enumerate(cells)]
        return read("\n".join([f"{name}{separator}n", *lines]), **options)

    return read_column


def values(table):
    return table.frame.to_series().to_list()


def serial(*date):
    return (datetime.datetime(*date) - datetime.datetime(1899, 12, 30)) / datetime.timedelta(1)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1\xa0234,5", "1\u202f000", "2 500"], [1234.5, 1000, 2500]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.125", "2.250"], [1.125, 2.25]),
        (["$1,200.50", "-$3", "$-4", "($5.00)"], [1200.5, -3, -4, -5]),
        (["12,50 €", "€ 3"], [12.5, 3]),
        (["USD 5", "6 USD"], [5, 6]),
        (["1.200,50-", "3"], [-1200.5, 3]),
        (["12.3%", "5 %", "-1%"], [0.123, 0.05, -0.01]),
        (["1e3", "1.5E-2", "+.5", "\u22122"], [1000, 0.015, 0.5, -2]),
        ([" 7 ", "\uff11\uff12"], [7, 12]),
        (["12 kg", "7.5 kg"], [12, 7.5]),
        (["12kg", "7.5 kg"], [12, 7.5]),
        (["1 year", "5 years"], [1, 5]),
        (["1.200,- €", "30,50 €"], [1200, 30.5]),
        (["CHF 3.\u2013", "CHF 1'200.50"], [3, 1200.5]),
        (["Rs. 500", "Rs. 1,20,000"], [500, 120000]),
        (["0 days 06:00:00", "1 day, 12:00:00", "-1 days +18:00:00"], [0.25, 1.5, -0.25]),
        (["9007199254740993", "?", "1"], [9007199254740993, None, 1]),
        (["1", "?", "NA", "n/a", "-", "#DIV/0!", "NaN", " ", "None"], [1] + [None] * 8),
    ],
)
def test_numbers_are_read_as_written(column, cells, numbers):
    table = column(cells)

    assert (table.kinds["x"], values(table), table.strays) == ("number", numbers, {})


@pytest.mark.parametrize(("cell", "separator"), [("1,234", "\t"), ("1,234", ";"), ("1.234", ";")])
def test_a_number_that_could_be_either_is_refused_until_the_mark_is_given(column, cell, separator):
    with pytest.raises(FileError, match=f"'{cell}' in column 'x'.*--decimal"):
        column([cell, "5"], separator)

    other = "." if cell[1] == "," else ","
    assert values(column([cell, "5"], separator, decimal=cell[1])) == [1.234, 5]
    assert values(column([cell, "5"], separator, decimal=other)) == [1234, 5]


def test_another_column_settles_the_mark(read):
    assert read("a;b\n1.234;0,5\n2.000;1,5\n").frame.rows() == [(1234, 0.5), (2000, 1.5)]


def test_two_currencies_are_not_one_scale(column):
    with pytest.raises(FileError, match=r"mixes \$ and €"):
        column(["$5", "€5"])


@pytest.mark.parametrize("head", [10, 1 << 20], ids=["many chunks", "one chunk"])
@pytest.mark.parametrize(("late", "value"), [("?", None), ("2.5", 2.5), ("2,5", 2.5), (" 4", 4)])
def test_a_surprise_far_down_does_not_change_the_kind(read, monkeypatch, head, late, value):
    monkeypatch.setattr(delimited, "HEAD_BYTES", head)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 50_000)
    rows = "1;0.5;a\n2;1.125;b\n" * 20_000

    frame = read(f"n;x;y\n{rows}{late};1.125;a\n{rows}").frame

    assert frame[39_999:40_002].rows() == [(2, 1.125, "b"), (value, 1.125, "a"), (1, 0.5, "a")]


def test_one_value_among_many_empties_is_kept(column):
    assert values(column(["NA"] * 30_000 + ["7"]))[-2:] == [None, 7]


@pytest.mark.parametrize("stray", ["14.6 9", "about 3", "inf"])
def test_a_stray_text_among_numbers_is_emptied_and_told(column, stray):
    table = column(["1.5", "2.5", stray, "4"])

    assert values(table) == [1.5, 2.5, None, 4]
    assert f"'{stray}' in row 4" in table.notes[-1]
    with pytest.raises(InputError, match="row 4"):
        table.numbers("x")


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3", "more"] * 5,
        ["02134", "90210", "10001"],
        ["1st", "2nd", "3rd"],
        ["3G", "4G", "5G"],
        ["5 m", "5 ms"],
        ["10-19", "20-29", "30-39"],
        ["none", "-", "+", "Na"],
        ["f", "n", "y", "t"],
        ["AA", "Aa", "aa"],
        ["1.2.3", "1.10.4", "2.1.10"],
        ["1.1", "1.10", "1.2", "old", "new"],
    ],
)
def test_categories_stay_as_they_are(column, cells):
    assert values(column(cells)) == cells


def test_postcodes_are_not_quantities(column):
    assert values(column(["90210", "10001"], name="Zip code")) == ["90210", "10001"]
    assert values(column(["90210", "10001"], kinds={"X": "category"})) == ["90210", "10001"]
    assert values(column(["007", "012"], kinds={"x": "number"})) == [7, 12]


def test_a_category_gets_its_commonest_spelling(column):
    table = column(["not fire", "not fire ", "Not  Fire", "not fire.", "fire", " fire\0", "?"])

    assert values(table) == ["not fire"] * 4 + ["fire"] * 2 + [None]
    assert "read as 'not fire'" in table.notes[-1]
    assert values(column(["NA", "EU", "eu"], kinds={"x": "category"})) == ["NA", "EU", "eu"]


def test_truth_values(column):
    assert values(column(["TRUE", "false", "True", ""])) == [True, False, True, None]
    answers = column(["yes", "yes", "Y", "no", "no", "N"])
    assert values(answers) == ["yes"] * 3 + ["no"] * 3
    assert answers.numbers("x").to_list() == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["1", "1.0", " 2", "NA"], [1, 1, 2, None]),
        (["1", "2"] * 20 + ["2b"], ["1", "2"] * 20 + ["2b"]),
        (["5%", "10%"], ["5%", "10%"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        ([1 / 3, 1e-7, 2], [1 / 3, 1e-7, 2]),
    ],
)
def test_a_label_loses_no_class(column, cells, classes):
    assert values(column(cells, kinds={"x": "label"})) == classes


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y"),
        *("%d %b %Y", "%d %B %Y", "%B %d, %Y", "%d-%b-%y", "%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M"),
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.%f+00:00", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_dates_become_a_spreadsheets_days(column, form):
    days = [(2024, 1, 31), (2023, 2, 1), (2024, 12, 5)]
    table = column([datetime.datetime(*day).strftime(form) for day in days] + ["NA"])

    assert (table.kinds["x"], values(table)) == ("date", [serial(*day) for day in days] + [None])


def test_mysqls_zero_date_is_empty(column):
    assert values(column(["0000-00-00", "2024-01-31"] * 3))[:2] == [None, serial(2024, 1, 31)]


def test_zones_and_times_of_day(column):
    assert values(column(["2024-01-01T07:00:00+01:00"])) == [serial(2024, 1, 1, 6)]
    assert values(column(["18:30", "06:15:00"])) == [18.5, 6.25]


def test_dates_that_could_be_either_are_refused_until_the_order_is_given(column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(FileError, match=r"'01/02/2024'.*--dates"):
        column(cells)
    with pytest.raises(FileError, match=r"day first.*month first"):
        column([*cells, "31/01/2024", "01/31/2024"])

    assert values(column(cells, dates="day-first"))[0] == serial(2024, 2, 1)
    assert values(column(cells, dates="month-first"))[0] == serial(2024, 1, 2)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("customer_id", range(100, 130), "id"),
        ("PassengerId", range(30), "id"),
        ("", range(30), "id"),
        ("name", [f"person {n}" for n in range(30)], "id"),
        ("visitor", [f"person {n // 3}" for n in range(300_000)], "category"),
        ("income", range(100, 130), "number"),
        ("paid", range(30), "number"),
        ("shop_id", [1, 2, 3] * 10, "number"),
        ("body mass index", [20 + n / 7 for n in range(30)], "number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ids_are_told_from_measurements(column, name, cells, kind):
    assert next(iter(column(cells, name=name).kinds.values())) == kind


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kinds": {"x": "numbr"}}, "did you mean 'number'"),
        ({"kinds": {"xx": "number"}}, "did you mean 'x'"),
        ({"kinds": {"x": "number"}}, "holds no numbers"),
        ({"kinds": {"x": "date"}}, "holds no dates"),
        ({"header": -1}, "row number"),
        ({"header": 9}, "row 9 is empty"),
        ({"decimal": "comma"}, "decimal is"),
        ({"dates": "dmy"}, "day-first"),
        ({"encoding": "ansi-ish"}, "unknown encoding"),
    ],
)
def test_a_wrong_option_is_named(column, options, cause):
    with pytest.raises(InputError, match=cause):
        column(["a", "b"], **options)


def test_the_users_kind_beats_a_columns_role(column):
    reading = Reading(kinds={"x": "category"}).assuming({"X": "label", "n": "id"})

    assert column(["a", "a."], kinds=reading.kinds).kinds == {"x": "category", "n": "id"}


@pytest.mark.parametrize(
    ("others", "odd", "is_pointed_out"),
    [
        (range(300, 850, 5), -999, True),
        (range(900), -1, True),
        (range(-5, 40), -200, True),
        (range(18, 90), 999, True),
        (range(18, 99), 99, False),
        (range(-50, 50), -51, False),
        (range(500, 600), 0, False),
        (range(3), -1, False),
    ],
)
def test_a_number_that_may_stand_for_empty_is_kept_and_pointed_out(
    read, others, odd, is_pointed_out
):
    cells = [*others, odd, odd, odd]

    table = read("x,y\n" + "".join(f"{cell},a\n" for cell in cells))

    assert table.frame["x"].to_list() == cells
    assert any(note.startswith(f"{odd} recurs in 'x'") for note in table.notes) is is_pointed_out


def test_excels_accounting_format_is_read(read):
    table = read("x,y\n $ 12.50 ,a\n $ (3.00),a\n $ -   ,b\n($4.00),b\n")

    assert table.frame["x"].to_list() == [12.5, -3, 0, -4]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2023/08/01 6:15:50 PM GMT+5:30", (2023, 8, 1, 12, 45, 50)),
        ("2023/08/01 6:15:50 AM GMT-3", (2023, 8, 1, 9, 15, 50)),
        ("2023/08/01 6:15:50 PM PST", (2023, 8, 2, 2, 15, 50)),
        ("2023-08-01 12:30:00 UTC", (2023, 8, 1, 12, 30)),
        ("2023-08-01 12:30:00 +0200", (2023, 8, 1, 10, 30)),
        ("2023-08-01 12:30:00 Europe/Berlin", (2023, 8, 1, 10, 30)),
        ("2023-01-01T12:30:00+01:00[Europe/Berlin]", (2023, 1, 1, 11, 30)),
        ("31.08.2023 12:30 CEST", (2023, 8, 31, 10, 30)),
        ("8/31/2023 12:05 AM EDT", (2023, 8, 31, 4, 5)),
        ("Tue, 01 Aug 2023 12:30:00 GMT", (2023, 8, 1, 12, 30)),
        ("Tue Aug 01 2023 12:30:00 GMT+0200 (Central European Summer Time)", (2023, 8, 1, 10, 30)),
        ("01AUG2023", (2023, 8, 1)),
        ("1-Aug-69", (1969, 8, 1)),
        *((text, (2011, 12, 1)) for text in ("Dec-2011", "Dec-11", "December 2011", "2011-Dec")),
        *((text, (2011, 12, 1)) for text in ("2011-12", "12/2011", "2011M12", "12.2011")),
        *((text, (2011, 4, 1)) for text in ("2011Q2", "2011-Q2", "Q2 2011", "2011/4", "Apr '11")),
        *((text, (2024, 1, 29)) for text in ("29. 1. 2024", "Mon 1/29/2024", "2024年1月29日")),
        ("2024-01-29/2024-02-04", (2024, 1, 29)),
        ("2024-01-31 10:00:00,5", (2024, 1, 31, 10, 0, 0, 500_000)),
        ("20240131T101500Z", (2024, 1, 31, 10, 15)),
        ("31/Jan/2024:10:15:00 +0100", (2024, 1, 31, 9, 15)),
        ("31JAN2024:10:15:00", (2024, 1, 31, 10, 15)),
        ("31.01.2024, 10:15 Uhr", (2024, 1, 31, 10, 15)),
        ("2024-07-31 10:00 US/Eastern", (2024, 7, 31, 14)),
    ],
)
def test_zones_and_months(column, text, moment):
    assert values(column([text] * 3)) == pytest.approx([serial(*moment)] * 3, rel=0, abs=1e-9)


@pytest.mark.parametrize(
    "cells",
    [["May", "June"], ["Jan 15", "Feb 20"], ["2012-13", "2013-14"], ["Market 2020", "Mayor 2021"]],
)
def test_what_only_looks_like_a_date_is_a_category(column, cells):
    assert values(column(cells)) == cells


def test_a_zone_that_is_not_known_is_not_taken_for_utc(column):
    table = column(["2023-08-01 12:30 CET"] * 30 + ["2023-08-01 12:30 XYZT"])

    assert values(table)[-1] is None
    assert "XYZT' in row 32" in table.notes[-1]


@pytest.mark.parametrize(
    ("empty", "row"),
    [
        ([-999], (None, None, None)),
        ("-999", (None, None, None)),
        ({"X": -999}, (None, -999, "-999")),
        ({"y": ["-999"], None: ["west"]}, (-999, None, "-999")),
    ],
)
def test_a_placeholder_may_be_declared_empty(read, empty, row):
    table = read("x;y;z\n-999;-999,0;-999\n5;2,5;north\n6;3,5;south\n", empty=empty)

    assert table.frame.rows()[:2] == [row, (5, 2.5, "north")]
    assert not table.strays


def test_words_and_dates_may_be_declared_empty_too(column):
    assert values(column(["1", "lost", "lost", "2"], empty=["lost"])) == [1, None, None, 2]
    cells = ["2024-01-31", "1900-01-01 00:00"]
    assert values(column(cells, empty=["1900-01-01"])) == [serial(2024, 1, 31), None]
