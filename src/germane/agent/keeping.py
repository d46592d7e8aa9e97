"""The schema that an agent keeps of a table that trains it, and reads further tables by."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from germane.problem import Source
from germane.schema import ColumnSchema, settling
from germane.tables import Reading, Table


def schema_of(table: Table, headings: Mapping[str, str]) -> dict[str, ColumnSchema]:
    """The schema for each of a problem's columns, given the table's heading for it."""
    kept = {}
    for name, heading in headings.items():
        schema = table.schema.get(heading) if table.frame[heading].count() else None
        if schema and schema.kind in ("category", "label"):
            kept[name] = _without_lone_spellings(schema, table.frame[heading])
        elif schema and schema.kind not in ("id", "empty"):
            kept[name] = schema
    return kept


def reading_by(
    reading: Reading | None, schema: Mapping[str, ColumnSchema], sources: Iterable[Source]
) -> Reading:
    """`reading`, with what is known in advance of the columns, under any heading they may have."""
    reading = reading or Reading()
    known = {name: each for name, each in schema.items() if each is not settling.WORDS}
    for source in sources:
        names = {f"{source.name}.{part}": part for part in source.columns or ()}
        for name, bare in (names or {source.name: source.name}).items():
            if source.levels and all(isinstance(level, str) for level in source.levels):
                known[name] = ColumnSchema("category", spellings=tuple(map(str, source.levels)))
            if name in known:
                known.setdefault(bare, known[name])
    return replace(reading, schema={**known, **reading.schema})


def _without_lone_spellings(schema: ColumnSchema, values: pl.Series) -> ColumnSchema:
    """A schema outlives `forget`, so it must not hold what only one case had."""
    schema = replace(schema, kind="category")
    if not schema.spellings:
        return schema
    counts = values.cast(pl.String).rename("text").value_counts()
    lone = set(counts.filter(counts["count"] == 1)["text"])
    common = replace(schema, spellings=tuple(text for text in schema.spellings if text not in lone))
    # One that would be taken for another spelling, as "eu" for "EU", has to stay.
    needed = [text for text in schema.spellings if text in lone and common.read("", text) != text]
    return replace(common, spellings=(*common.spellings, *needed))
