"""Each format gives the same table."""

import bz2
import contextlib
import datetime
import gzip
import io
import json
import sqlite3
import sys

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

import germane
from germane.errors import FileError, InputError
from germane.tables import Reading, read_prices, read_table

FRAME = pl.DataFrame(
    {
        "age": [41, None, 31],
        "dose": [1.125, 2.25, 3.375],
        "seen": [datetime.date(2024, 1, day) for day in (1, 2, 31)],
        "smokes": [True, False, True],
        "town": ["São Paulo, SP", "Oslo", None],
    }
)
ROWS = [
    (41, 1.125, 45292, True, "São Paulo, SP"),
    (None, 2.25, 45293, False, "Oslo"),
    (31, 3.375, 45322, True, None),
]
ARFF = """\
% A comment
@RELATION visits
@attribute size numeric
@attribute 'the ward' {1, 2, 'no ward'}
@attribute seen date "yyyy-MM-dd"
@data
1.5,1,2024-01-01
?,'no ward',2024-01-02
"""


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 1, row)
        return tmp_path / "book.xlsx"

    return write


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson", "json", "excel"])
def test_a_format_is_told_by_its_content(tmp_path, form):
    getattr(FRAME, f"write_{form}")(tmp_path / "saved.xlsx")
    table = read_table((tmp_path / "saved.xlsx").rename(tmp_path / "table [1]*.dat"))

    assert table.frame.rows() == ROWS
    assert list(table.kinds.values()) == ["number", "number", "date", "boolean", "category"]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_standard_input(monkeypatch, form):
    content = io.BytesIO()
    getattr(FRAME, f"write_{form}")(content)
    piped = gzip.compress(content.getvalue()) if form == "csv" else content.getvalue()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))

    assert read_table("-").frame.rows() == ROWS


def test_arff_keeps_its_declared_categories(read):
    assert read(ARFF).frame.to_dict(as_series=False) == {
        "size": [1.5, None],
        "the ward": ["1", "no ward"],
        "seen": [45292, 45293],
    }


def test_json_records_may_be_nested_and_uneven(read):
    records = [
        {"n": 1, "home": {"town": "Oslo"}, "tags": ["a"], "x": float("nan")},
        {"x": 2.5, "n": "2", "tags": []},
    ]
    table = read("\n".join(map(json.dumps, records)))

    assert table.frame.rows(named=True) == [
        {"n": 1, "home.town": "Oslo", "tags": None, "x": None},
        {"n": 2, "home.town": None, "tags": None, "x": 2.5},
    ]


def test_parquet_text_is_read_like_any_other(tmp_path):
    pl.DataFrame({"x": ["1.5", "?"], "count": ["1", "2"]}).write_parquet(tmp_path / "t.parquet")

    assert read_table(tmp_path / "t.parquet").frame.rows() == [(1.5, 1), (None, 2)]


def test_a_workbook_with_notes_and_several_sheets(workbook):
    rows = [["Name", "Age", "Dose", "Ward"], *[["x", n, 1.125, "0,5"] for n in range(6)]]
    above = [["Notes"], ["at", "the", "top"], [], ["of", "", "", "it"]]
    below = [["Some"], ["", "at the", "bottom"]]
    path = workbook(cover=[["A study"], ["by us"]], first=above + rows + below, second=rows[:2])

    table = read_table(path)

    assert table.frame.rows() == [("x", n, 1.125, 0.5) for n in range(6)]
    assert table.notes[1] == "Took sheet 'first', not 'cover', 'second' (--sheet chooses)."
    assert read_table(path, Reading(sheet="Second")).frame.height == 1
    with pytest.raises(InputError, match="did you mean 'second'"):
        read_table(path, Reading(sheet="secnd"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PAR1\x15\x04 cut short", "cannot read"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        ('{"a": 1}\n{"a": 2,}\n', "line 2"),
        ('{"a": 1}\n7\n', "must be a JSON object"),
        ('{"a": ' + "[" * 100_000, "not valid JSON"),
        (ARFF + "1,3,2024-01-01\n", "not valid ARFF.*line 9"),
        (ARFF + "1,3%,2024-01-01\n", "not valid ARFF.*3%.*line 9"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(content)


def test_what_is_no_file_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"nothing\.csv: No such file"):
        read_table(tmp_path / "nothing.csv")
    with pytest.raises(FileError, match="directory"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="expected a path"):
        read_table(7)


@pytest.mark.parametrize("convert", ["lazy", "to_pandas", "to_arrow"])
def test_tables_of_other_libraries(convert):
    assert read_table(getattr(FRAME, convert)()).frame.rows() == ROWS


def test_a_column_is_found_by_its_users_spelling():
    table = read_table(pl.DataFrame({"Blood  Pressure": [1], "ab": [1], "AB": [1]}))

    assert table.column(" blood pressure") == "Blood  Pressure"
    assert table.column("AB") == "AB"
    with pytest.raises(InputError, match="could be any of"):
        table.column("Ab")
    with pytest.raises(InputError, match="did you mean 'Blood  Pressure'"):
        table.column("blod pressure")


@pytest.mark.parametrize("level", range(1, 10))
def test_bzip2_at_any_level(read, level):
    assert read(bz2.compress(FRAME.write_csv().encode(), level)).frame.rows() == ROWS


@pytest.mark.parametrize(
    ("kind", "row", "value"),
    [
        ("integer", "1.7,a", 1.7),
        ("INTEGER [1,10]", "3,a", 3),
        ("real [0.0, 2.5] % litres", "2.5,a", 2.5),
        ("numeric", "1.5,a % it's a note", 1.5),
        ("numeric", "1.5,a%note", 1.5),
        ("numeric", "1.5,a,{3}", 1.5),
        ("numeric", "{1 b}", 0),
        ("numeric", "1.5\ta", 1.5),
        ("string", "'b\tc',\ta", "b\tc"),
        ("date 'dd/MM/yyyy hh:mm a'", "'02/01/2024 06:00 PM',a", 45293.75),
        ("date 'dd/MM/yyyy HH:mm:ss.SSS'", "'02/01/2024 18:00:00.000',a", 45293.75),
        ("string", "'5 % off',a", "5 % off"),
        ("{'10 %', real}", "'10 %',a", "10 %"),
        ("date", "2024-01-02T12:00:00,a", 45293.5),
        ('date "dd-MM-yyyy"', "02-01-2024,a", 45293),
        ("DATE yyyyMMdd", "20240102,a", 45293),
        ("""date "yyyy-MM-dd'T'HH:mm" """, "2024-01-02T12:00,a", 45293.5),
    ],
)
def test_arff_by_its_specification(read, kind, row, value):
    head = f"% 100% made up\n@relation\tr\n\n@ATTRIBUTE\t'real x'\t{kind}\n@attribute y{{a,b}}\n"

    assert read(f"{head}@data\n% first\n{row}\n").frame["real x"].to_list() == [value]


@pytest.mark.parametrize("form", ["dta", "sav", "xport"])
def test_stata_spss_and_sas(tmp_path, form):
    frame = FRAME.drop("smokes").with_columns(pl.col("town").str.replace("ã", "a"))
    getattr(pyreadstat, f"write_{form}")(frame, tmp_path / "saved")

    assert read_table(tmp_path / "saved").frame.equals(read_table(frame).frame)
    (tmp_path / "saved").write_bytes((tmp_path / "saved").read_bytes()[:150])
    with pytest.raises(FileError, match="Stata, SPSS or SAS"):
        read_table(tmp_path / "saved")


@pytest.mark.parametrize("form", ["dta", "sav"])
def test_value_labels_stand_for_their_codes(tmp_path, form):
    frame = pd.DataFrame({"region": [1.0, 2] * 15, "age": [99.0, *range(20, 49)]})
    labels = {"region": {1: "north", 2: "south"}, "age": {99: "refused"}}
    getattr(pyreadstat, f"write_{form}")(frame, tmp_path / "saved", variable_value_labels=labels)

    assert read_table(tmp_path / "saved").frame[:2].rows() == [("north", None), ("south", 20)]


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)

    with pytest.raises(FileError, match=r"germane\[stats\]"):
        read(b"$FL2@(#) SPSS DATA FILE")


@pytest.mark.parametrize(
    "options", [{"label": "Outcome"}, {"rewards": ["outcome"]}, {"label": "y", "known": "outcome"}]
)
def test_a_column_on_another_sheet_is_traced_to_it(workbook, options):
    cases = [["x", "y", "z"], *[[n, n % 2, 1] for n in range(20)]]
    path = workbook(cases=cases, results=[["Follow-up"], ["x", "outcome"], [1, 0]])

    with pytest.raises(FileError, match="on the sheet 'results'"):
        germane.replay(path, **options)


@pytest.mark.parametrize(
    "lines",
    [
        "shared |User tier=gold\n0:-1:0.5 |Action kind=mail\n|Action kind=call\n\n",
        "1:2:0.4 | a c\n3:0.5:0.2 | b d\n",
        "0 | price:.23 sqft:.25\n1 2 'second | price:.18 sqft:.15\n",
        "-1 |words cheap pills |sender unknown\n1 |words hello |sender ann\n",
        "1 'a|f height:1.5 length:2\n0 'b|f height:1 length:3\n",
        "1:0.5 2:1.0 | x=1\n2:0 | x=2\n",
        "1:2:0.4 | a\n3:0.5:0.2 | b\n",
        "1 | 1:0.5 2:3\n0 | 2:1\n",
        "1 | cheap pills\n0 | hello\n",
    ],
)
def test_vowpal_wabbits_text_is_refused_by_name(read, lines):
    with pytest.raises(FileError, match="Vowpal Wabbit"):
        read(lines * 20)


@pytest.mark.parametrize(
    "lines",
    ["1|New York|a\n2|Oslo|b\n", "1 | New York | a\n2 | Oslo | b\n", "1|St Mary\n2|St Anne\n"],
)
def test_a_table_with_bars_is_not_taken_for_it(read, lines):
    assert read(lines * 20).frame.height == 40


def test_a_database_and_its_address_are_not_opened(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        connection.execute("CREATE TABLE t (x)")
    for reader in (read_table, read_prices, lambda path: germane.replay(path, "y")):
        with pytest.raises(FileError, match="is a database"):
            reader(tmp_path / "store.db")
        with pytest.raises(FileError, match="not a URL") as refusal:
            reader("postgresql://me:secret@127.0.0.1/cases")
        assert "secret" not in str(refusal.value)
