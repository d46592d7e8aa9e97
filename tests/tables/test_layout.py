"""Finding the table in a file: dialects, encodings, headers, titles and notes."""

import bz2
import csv
import gzip
import io
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from germane.errors import FileError
from germane.tables import Reading, delimited, read_table

HEADER = "age,town,dose,outcome\n"
BODY = "41,Zürich,1.5,well\n57,Oslo,0.25,ill\n31,Oslo,2,well\n55,Besançon,3.75,ill\n"
CLEAN = HEADER + BODY
COLUMNS = {
    "age": [41, 57, 31, 55],
    "town": ["Zürich", "Oslo", "Oslo", "Besançon"],
    "dose": [1.5, 0.25, 2.0, 3.75],
    "outcome": ["well", "ill", "well", "ill"],
}
FIRST, *OTHERS = BODY.splitlines(keepends=True)
REST = "".join(OTHERS)

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": " " + CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace(",Oslo", ', "Oslo"'),
    "single quotes": CLEAN.replace("Oslo", "'Oslo'"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "windows code page": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "title": "Trial results, 2024\n\n" + CLEAN,
    "padded title": "Trial results,,,\n,,,\n" + CLEAN,
    "quoted title": '"Trial" results\n' + CLEAN,
    "export details": "Exported,2025-09-10\nRows,4\nBy,the clinic\n\n" + CLEAN,
    "comments": "# one, two, three, four, five\n" * 120 + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "groups above": "patient,patient,trial,trial\n" + CLEAN,
    "units below": HEADER + "years,,mg,\n" + BODY,
    "notes below": CLEAN + "\nSource: the clinic\n,see also,\n",
    "total below": CLEAN + "Total,,7.5,\n",
    "empty rows": HEADER + FIRST + "\n   \n,,,\n" + REST + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "stray commas": CLEAN.replace(",", ";").replace("\n", ";;,,,\n") + ";;;;;,,\n",
    "spaces in the header": " age ,town  , dose,outcome \n" + BODY,
    "second table": "North\n" + HEADER + FIRST + "\nSouth\n" + HEADER.upper() + REST,
    "numpy's header": "# " + CLEAN.replace(",", " "),
    "code fence": "```csv\n" + CLEAN + "```\n",
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_table(read, form):
    assert read(SAME[form]).frame.to_dict(as_series=False) == COLUMNS


def test_what_is_set_aside_is_told(read):
    notes = read("North\n" + HEADER + FIRST + "\nSouth\n" + HEADER + REST + "The end\n").notes

    assert notes == [
        "Read 4 rows of 4 columns: 2 numbers, 2 categories.",
        "Set aside 1 row above the table: 'North'.",
        "Joined 2 tables that have the same header.",
        "Set aside 1 row between the tables: 'South'.",
        "Set aside 1 row below the table: 'The end'.",
        "Set aside 1 empty row.",
    ]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (BODY, 4),
        ("A title\n" + BODY, 4),
        ("35,5\tno\tyes\r\n35,9\tno\tno\r\n36,0\tyes\tno\r\n".encode("utf-16"), 3),
        ("p,x,s\ne,x,s\ne,b,y\np,x,y\n", 4),
        ("1000025,?,2\n1002945,4,2\n1015425,1,4\n", 3),
    ],
)
def test_a_file_without_a_header_keeps_its_first_row(read, text, rows):
    table = read(text)

    assert table.frame.height == rows
    assert table.frame.columns[:2] == ["column_1", "column_2"]


@pytest.mark.parametrize(
    "header", ["cap,stalk,ring", "0,1,2", "2019,2020,2021", "size,10,20", ",a,b", "1,5,label"]
)
def test_an_unusual_header_is_not_taken_for_data(read, header):
    rows = {"cap,stalk,ring": "p,x,s\ne,b,y\n", "1,5,label": "7,3,p\n2,9,e\n"}
    table = read(header + "\n" + rows.get(header, "7,3,4\n2,9,1\n") * 15)

    assert table.frame.height == 30
    assert table.frame.columns[1:] == header.split(",")[1:]


def test_the_user_may_place_the_header(read):
    assert read(BODY, header=2).frame.columns == ["57", "Oslo", "0.25", "ill"]
    assert read("a,b\nc,d\n", header=0).frame.rows() == [("a", "b"), ("c", "d")]


def test_no_two_columns_get_one_name(read):
    assert read("x,x,x_2,*,^x$\n1,2,3,4,5\n6,7,8,9,0\n").frame.to_dict(as_series=False) == {
        "x": [1, 6],
        "x_2": [2, 7],
        "x_2_3": [3, 8],
        "*_": [4, 9],
        "^x$_": [5, 0],
    }


def test_a_sparse_last_row_is_data(read):
    assert read(CLEAN + ",,,ill\n").frame.row(-1) == (None, None, None, "ill")


def test_a_row_with_words_for_numbers_is_no_row_of_units(read):
    table = read(HEADER + "unsure,Oslo,some,ill\n" + BODY * 10)

    assert table.frame.row(0) == (None, "Oslo", None, "ill")


def test_inch_marks_are_text(read):
    table = read('size,n\n5" disk,1\n"a ""b""",2\n3.5",3\n8" disk,4\n')

    assert table.frame["size"].to_list() == ['5" disk', 'a "b"', '3.5"', '8" disk']


def test_tabs_need_no_quoting(read):
    assert read('text\tn\n"Hi" he said\t1\nok\t2\n').frame.row(0) == ('"Hi" he said', 1)


def test_row_numbers_that_r_left_unnamed(read):
    assert read('"a" "b"\n"1" 5 "x"\n"2" 6 "y"\n').frame.row(1, named=True)["a"] == 6


def test_punctuation_in_long_texts_is_no_separator(read):
    text = "a|b; c\n" * 150 + "end"

    assert read("text,n\n" + f'"{text}",1\n' * 3).frame.rows() == [(text, 1)] * 3


@pytest.mark.parametrize(
    ("town", "encoding"),
    [
        ("Łódź Śródmieście", "cp1250"),
        ("Москва", "cp1251"),
        ("東京です", "cp932"),
        ("Sète", "cp1252"),
    ],
)
def test_windows_code_pages(read, town, encoding):
    assert read(f"town;n\n{town};1\n".encode(encoding)).frame.row(0) == (town, 1)


def test_a_name_that_a_file_without_a_header_lacks_gets_the_cause(read):
    with pytest.raises(FileError, match="no header, so its columns are column_1 to column_4"):
        read(BODY, kinds={"outcome": "label"})


def test_the_first_accent_may_come_late(read):
    table = read(("town,n\n" + "Oslo,1\n" * 40_000 + "Besançon,2\n").encode("cp1252"))

    assert table.frame.row(-1) == ("Besançon", 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        (HEADER, "no rows"),
        (CLEAN + "20,Oslo, Norway,1,ill\n" + BODY, "row 6 has 5 fields where the table has 4"),
        (CLEAN + BODY * 90 + "20,Oslo, Norway,1,ill\n", "row 366 has 5 fields"),
        (CLEAN + '20,"Oslo,1,ill\n' + BODY, "row 6 has a stray quote"),
        (CLEAN + "\nheight,ward,pulse\n170,A,60\n", "row 7 starts a second table"),
        (gzip.compress(CLEAN.encode() * 50)[:-20], "cannot read"),
        (CLEAN.encode() * 5_000 + b"1,\xe9,1,ill\n", "--encoding"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "not a table"),
        ("<!DOCTYPE html><p>Not found, sorry</p>", "web page"),
        ("a," * 30_000 + "\n", "limit of 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_a_malformed_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(content)


CELLS = st.text('ab ,;"\n\té', min_size=1, max_size=6).map(lambda text: f"x{text}x")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(CELLS, min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_chunks_give_back_what_the_csv_module_wrote(tmp_path_factory, texts, separator):
    rows = [(n, texts[n % len(texts)], n / 8) for n in range(400)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("n", "text", "x"), *rows])
    path = tmp_path_factory.mktemp("chunks") / "table.csv"
    path.write_bytes(text.getvalue().encode())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "HEAD_BYTES", 10)
        patch.setattr(delimited, "CHUNK_BYTES", 700)
        table = read_table(path, Reading(kinds={"text": "category"}))

    assert table.frame.rows() == rows


NAMES = ["ResponseId", "Q1", "Q2", "Q3", "Q4", "Q5"]
QUESTIONS = ["ResponseId", "Your age?", "Where do you live?", *["How do you like it?"] * 3]
IMPORT_IDS = [f'{{"ImportId":"QID{n}"}}' for n in range(6)]


def survey(head, count, coded):
    text = io.StringIO()
    words = [["north", "south"], ["well", "badly"]]
    rows = [
        [f"R_{n}x", 20 + n if coded else words[0][n % 2], words[0][n % 2]]
        + [n % 5 if coded > 1 else words[1][n % 2]] * 3
        for n in range(count)
    ]
    csv.writer(text).writerows([*head, *rows])
    return text.getvalue()


@pytest.mark.parametrize("count", [8, 30, 300])
@pytest.mark.parametrize("coded", [0, 1, 2], ids=["words", "one number", "numbers"])
@pytest.mark.parametrize(
    "head",
    [
        [NAMES, QUESTIONS],
        [NAMES, QUESTIONS, IMPORT_IDS],
        [["Spring survey"], NAMES, QUESTIONS, IMPORT_IDS],
        [NAMES, IMPORT_IDS],
        [NAMES, QUESTIONS, ["text", "integer", *["choice"] * 4]],
        [NAMES, ["Response ID", *(f"Question {n}?" for n in range(5))]],
    ],
    ids=range(6),
)
def test_a_survey_gives_the_table_under_its_first_row(read, head, coded, count):
    clean = read(survey([NAMES], count, coded))

    assert clean.frame.height == count
    assert read(survey(head, count, coded)).frame.equals(clean.frame)


def test_names_that_repeat_still_head_a_survey(read):
    head = [[*NAMES[:-1], "Q4"], ["Response ID", *(f"Question {n}?" for n in range(5))]]

    table = read(survey(head, 30, coded=2))

    assert (table.frame.columns, table.frame.height) == ([*NAMES[:-1], "Q4_6"], 30)


def test_the_options_of_a_question_name_its_columns(read):
    head = "Respondent ID,Region?,Pets?,,,Age?\n,Response,Cat,Dog,Fish,Open-Ended Response\n"

    frame = read(head + "1,north,Cat,,,30\n2,south,,Dog,Fish,40\n" * 10).frame

    assert frame.columns[2:5] == ["Pets?", "Pets? Dog", "Pets? Fish"]
    assert (frame.height, frame.row(0)) == (20, (1, "north", "Cat", None, None, 30))


def test_questions_over_free_text_are_no_case(read):
    rows = "".join(f"{20 + n},answer {n} here\n" for n in range(5))

    assert read("Q1,Q2\nYour age,Why?\n" + rows).frame["Q1"].to_list() == [20, 21, 22, 23, 24]


def test_a_rare_first_row_is_data(read):
    assert read("age,result\n40,Response\n50,None\n60,None\n").frame.height == 3
    assert read("a,b,c\nrare,odd,x\n" + "p,q,x\nr,s,y\n" * 30).frame.height == 61
