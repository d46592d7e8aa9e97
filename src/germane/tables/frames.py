"""Tables in memory as Polars frames of the cells that a CSV of them would hold."""

import re
from contextlib import suppress
from typing import Any

import polars as pl

from germane.errors import InputError
from germane.tables.cells import Origin, distinct_names
from germane.tables.columns import as_text
from germane.tables.reading import Reading, folded
from germane.wording import listed


def as_polars(source: Any, reading: Reading, origin: Origin) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    try:
        if hasattr(source, "iloc") and source.ndim == 2:
            return _from_pandas(source, reading, origin)
        return source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"expected a path or a Polars, pandas or Arrow table, not {type(source)}: {cause}"
        ) from error


def _from_pandas(frame: Any, reading: Reading, origin: Origin) -> pl.DataFrame:
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    levels = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
    names = distinct_names([".".join(filter(None, map(str, each))) for each in levels], origin)
    labels = {folded(name) for name, kind in reading.kinds.items() if kind == "label"}
    columns = []
    for name, (_, cells) in zip(names, frame.items(), strict=True):
        column = _pandas_column(cells).alias(name)
        may_be_codes = column.dtype.is_numeric() or column.dtype == pl.String
        if cells.dtype == "category" and may_be_codes and folded(name) not in labels:
            column = as_text(column).cast(pl.Categorical)
        columns.append(column)
    return pl.DataFrame(columns)


def _pandas_column(cells: Any) -> pl.Series:
    import pandas as pd

    if cells.isna().all():  # pandas has no type for a column of nothing
        return pl.repeat(None, len(cells), eager=True)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = pl.Series(cells.cat.codes.to_numpy()).replace(-1, None)
        return _pandas_column(pd.Series(cells.cat.categories)).gather(codes)
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    first = next(iter(cells.dropna().head(1)), None) if cells.dtype == object else None
    is_nested = pd.api.types.is_list_like(first)
    if is_nested or not re.match("mixed|interval|period", pd.api.types.infer_dtype(cells)):
        with suppress(TypeError, ValueError, ImportError, OverflowError, NotImplementedError):
            return pl.Series(cells)
    texts = [str(cell) if there else None for cell, there in zip(cells, cells.notna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)


def flat(frame: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    """Records spread over columns such as "address.city", and lists and bytes emptied."""
    while records := [name for name, dtype in frame.schema.items() if type(dtype) is pl.Struct]:
        frame = frame.unnest(records, separator=".")
    if patterns := [name for name in frame.columns if re.fullmatch(r"\*|\^.*\$", name)]:
        # Polars would take these names for selections of columns.
        frame = frame.rename({name: f"{name}_" for name in patterns})
    opaque = (pl.Binary, pl.Object, pl.BaseExtension)
    unusable = [name for name, t in frame.schema.items() if t.is_nested() or isinstance(t, opaque)]
    if not unusable:
        return frame
    origin.lists = {c.name: c for c in frame if c.dtype == pl.List}
    origin.notes.append(f"Read columns of lists or objects as empty: {listed(unusable)}.")
    return frame.with_columns(pl.lit(None).alias(name) for name in unusable)
