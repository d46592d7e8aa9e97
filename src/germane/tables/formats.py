"""Each file format, told by its content, as numbered chunks of cells."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import polars as pl

from germane.errors import FileError, shown
from germane.schema.numbers import AMBIGUOUS
from germane.tables.cells import Origin, grid, numbered
from germane.tables.columns import as_text
from germane.tables.delimited import read_delimited
from germane.tables.files import encoding_of, open_utf8
from germane.tables.infer.layout import HEAD_ROWS, Layout
from germane.tables.reading import Reading, find_name, folded
from germane.wording import listed

CHUNK_CELLS = 1 << 21
_HEADING_ROWS = 10

_NOT_SPACE = re.compile(r"\S")
# How the files of Stata, SPSS and SAS start, and the function of pyreadstat that reads each.
_STATISTICS = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "read_dta",
    rb"\$FL[23]": "read_sav",
    rb"\0{12}\xc2\xea\x81\x60": "read_sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "read_xport",
}
# Every line has a label or nothing before a bar, and some line has what no barred table would.
_VW_LINE = re.compile(rb"(shared *|(ccb|slates) \w+ *|[-+\d.:, ]*)('\S+ ?|[\w-]+)?\|")
_VW_FEATURE = rb"\s\|[^\W\d]\w* \S|\|\w* [^|]*[A-Za-z_]\w*[:=]\S[^|]*$| \| \S+ [^|]+$"
_VW_SIGN = re.compile(rb"shared\s*\||\d+:\S+:(0?\.\d+|1) |[^|]*(%b)" % _VW_FEATURE)
_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_TYPES = "integer|real|numeric|date"
_ARFF_TYPE = rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:({_TYPES})(.*))?"
# A comment or a weight at the end of a line. Quoted text is matched only to be kept.
_ARFF_ASIDE = rf"({_QUOTED})|(?<=\S)(?:[ \t]+%|%[ \w]).*|,\s*\{{[\d.]+\}}"
_ARFF_TAB = rf"({_QUOTED}|\{{.*)|(?<=[^\s,])\t+(?=[^\s,])"  # in place of a comma
_JAVA_DATES = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H"}
_JAVA_DATES |= {"mm": "%M", "ss": "%S", "'": "", '"': "", "hh": "%I", "a": "%p", "SSS": "%3f"}


def read_cells(path: Path, reading: Reading, origin: Origin) -> Iterator[pl.DataFrame]:
    with path.open("rb") as file:
        magic = file.read(32)
    if magic.startswith(b"PAR1") and not magic[:6].decode("latin-1").isprintable():
        origin.typed = True
        yield from _parquet(path)
    elif readers := [name for start, name in _STATISTICS.items() if re.match(start, magic)]:
        yield numbered(_statistics(path, readers[0], reading), 1)
    elif magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        yield from _workbook(path, reading, origin)
    else:
        encoding = reading.encoding or encoding_of(path)
        if not reading.encoding and not encoding.lower().startswith("utf"):
            origin.notes.append(f"Took the text for {encoding} (--encoding changes that).")
        with open_utf8(path, encoding) as file:
            yield from _text(file, path.suffix.lower(), reading, origin)


def _text(file: IO[bytes], suffix: str, reading: Reading, origin: Origin) -> Iterator[pl.DataFrame]:
    position = file.tell()
    start = file.read(1 << 18)
    file.seek(position)
    if re.match(rb"(\s*%.*\n)*\s*@relation\s", start, re.IGNORECASE):
        yield numbered(_arff(file.read().decode()), 1)
    elif re.match(rb'\s*(\[\s*)?\{\s*"', start) or "json" in suffix:
        yield numbered(_json(file.read().decode()), 1)
    elif re.match(rb"\s*<(!doctype|html|\?xml)|%PDF", start, re.IGNORECASE):
        raise FileError("this is a web page or a document, not a table; export it as CSV")
    elif reading.separator is None and _is_vowpal_wabbit(start):
        raise FileError(
            "this is Vowpal Wabbit's text format, which germane does not read; give a table with "
            "a row per case, and columns for its values, action, reward and probability"
        )
    else:
        yield from read_delimited(file, reading, origin)


def _is_vowpal_wabbit(start: bytes) -> bool:
    lines = [line[:200].strip() for line in start.splitlines()[:50] if line.strip()]
    return all(map(_VW_LINE.match, lines)) and any(map(_VW_SIGN.match, lines))


def _statistics(path: Path, reader: str, reading: Reading) -> pl.DataFrame:
    """A file of Stata, SPSS or SAS, with its value labels in place of their codes."""
    try:
        import pyreadstat
    except ImportError:
        raise FileError('Stata, SPSS and SAS files need: pip install "germane[stats]"') from None
    try:
        with path.open("rb") as file:
            read = getattr(pyreadstat, reader)
            frame, about = read(file, output_format="polars", encoding=reading.encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise FileError(f"not a readable file of Stata, SPSS or SAS: {error}") from error
    labelled = (
        as_text(frame[name]).replace({str(x).removesuffix(".0"): y for x, y in labels.items()})
        for name, labels in about.variable_value_labels.items()
    )
    return pl.DataFrame(frame).with_columns(labelled)


def _parquet(path: Path) -> Iterator[pl.DataFrame]:
    scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    rows = scan.select(pl.len()).collect().item()
    step = max(1, CHUNK_CELLS // max(1, len(scan.collect_schema())))
    for start in range(0, max(rows, 1), step):
        yield numbered(scan.slice(start, step).collect(), start + 1)


def _json(text: str) -> pl.DataFrame:
    """Objects one after another, or in an array."""
    decoder, records, at = json.JSONDecoder(), [], 0
    try:
        while start := _NOT_SPACE.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            records += value if isinstance(value, list) else [value]
        if strays := [record for record in records if not isinstance(record, dict)]:
            raise FileError(f"each record must be a JSON object, not {shown(strays[0])}")
        return pl.json_normalize(records, strict=False, infer_schema_length=None)
    except (json.JSONDecodeError, RecursionError, OverflowError, TypeError) as error:
        raise FileError(f"not valid JSON Lines: {error}") from error


def _arff(text: str) -> pl.DataFrame:
    import arff

    # The library cuts integers short, and knows no ranges, dates, weights or closing comments.
    dates = []

    def plainly(attribute: re.Match[str]) -> str:
        name, kind, rest = attribute.groups("")
        is_date = kind.lower() == "date"
        form = re.sub("|".join(_JAVA_DATES), lambda java: _JAVA_DATES[java[0]], rest).strip()
        dates.append(form * is_date)
        return f"@attribute {name} {'string' if is_date else kind and 'numeric'}"

    text = re.sub(_ARFF_TYPE, plainly, re.sub(_ARFF_ASIDE, r"\1", text))
    head, *data = re.split(r"(?im)(?=^\s*@data)", text, maxsplit=1)
    text = head + re.sub(_ARFF_TAB, lambda found: found[1] or ",", "".join(data))
    try:
        content = arff.loads(re.sub(r"(?i)@relation\s+", "@relation ", text, count=1))
    except arff.ArffException as error:
        cause = error.message.replace("%d", str(error.line))  # str(error) trips on a value's %
        raise FileError(f"not valid ARFF: {cause}") from None
    columns = []
    for index, (name, kind) in enumerate(content["attributes"]):
        dtype = pl.String if kind == "STRING" else pl.Float64
        declared = pl.Enum(list(dict.fromkeys(kind))) if isinstance(kind, list) else dtype
        column = pl.Series(name, [row[index] for row in content["data"]], declared)
        with suppress(pl.exceptions.PolarsError):  # Any other form is read as in a CSV.
            column = column.str.to_datetime(dates[index]) if dates[index] else column
        columns.append(column)
    return pl.DataFrame(columns)


def _workbook(path: Path, reading: Reading, origin: Origin) -> Iterator[pl.DataFrame]:
    import python_calamine as calamine

    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        if reading.sheet is not None:
            names = [find_name("sheet", reading.sheet, book.sheet_names)]
        every = [book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names]
    except calamine.CalamineError as error:
        raise FileError(f"not a readable workbook: {error}") from error
    sheets = [sheet for sheet in every if sheet.name in names]
    # Covers and legends are small beside the data.
    sizes = [sheet.height * (sheet.width - 1) for sheet in sheets]
    sheet = next(s for s, size in zip(sheets, sizes, strict=True) if 2 * size >= max(sizes))
    if others := [other.name for other in sheets if other is not sheet and other.height]:
        origin.notes.append(f"Took sheet {sheet.name!r}, not {listed(others)} (--sheet chooses).")
    for other in reversed(every):
        for row in other.to_python(nrows=_HEADING_ROWS) if other is not sheet else ():
            origin.elsewhere |= dict.fromkeys(map(folded, map(str, row)), other.name)
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    head = rows[: (reading.header or (sheet.start or (0, 0))[0]) + HEAD_ROWS]
    layout = Layout(head, reading.header, origin)
    cells = grid(rows[layout.first_row - 1 :], layout.names)
    yield from layout.body([numbered(cells, layout.first_row)])


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps a stored 1.234 from being taken for a thousand.
    return text + "0" if re.match(AMBIGUOUS, text) else text
