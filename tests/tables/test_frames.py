"""A table in memory gives what a CSV of it gives."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

from germane.tables import Reading, read_table

N = np.arange(60)
DAYS = pd.date_range("2024-01-01", periods=60)
COLUMNS = {
    "intervals": pd.arrays.IntervalArray.from_breaks(range(4)).take(N % 3),
    "bins": pd.cut(N, [0, 20, 40, 99]),
    "quantiles": pd.qcut(N / 7, 3),
    "months": DAYS.to_period("M"),
    "quarters": DAYS.to_period("Q"),
    "weeks": DAYS.to_period("W"),
    "days": DAYS.to_period("D"),
    "zoned": DAYS.tz_localize("Asia/Kolkata"),
    "dates": DAYS.date,
    "times": [datetime.time(n % 24, n) for n in N],
    "sparse": pd.arrays.SparseArray(np.where(N % 5, 0, N / 4), fill_value=0),
    "sparse with gaps": pd.arrays.SparseArray(np.where(N % 5, np.nan, N)),
    "sparse truths": pd.arrays.SparseArray(N % 5 == 0),
    "sparse words": pd.arrays.SparseArray(["a", None, "b"] * 20),
    "nullable whole": pd.array([1, None, 3] * 20, "Int64"),
    "nullable fractions": pd.array([1.5, None, 3] * 20, "Float64"),
    "nullable truths": pd.array([True, None, False] * 20, "boolean"),
    "nullable text": pd.array(["a", None, "b"] * 20, "string"),
    "arrow": pd.array([1, None, 3] * 20, "int64[pyarrow]"),
    "half floats": (N / 4).astype(np.float16),
    "truths with gaps": [True, np.nan, False] * 20,
    "numbers as text": [f"{n * 7.35:.2f}" if n else " " for n in N],
    "digits as text": N.astype(str),
    "percentages": [f"{n}%" for n in N],
    "dates as text": DAYS.strftime("%d/%m/%Y"),
    "numbers among text": [*range(59), "refused"],
    "text among numbers": [1, "two", 3.5] * 20,
    "whole and fractions": pd.Series([1, 2.5, None] * 20, dtype=object),
    "untidy words": ["north", "North ", "NA"] * 20,
    "infinities": [np.inf, -np.inf, *N[2:] / 4],
    "many infinities": [np.inf, 0.5, 2] * 20,
    "durations": pd.to_timedelta(N * 7 - 9, "h"),
    "decimals": [decimal.Decimal(int(n)) / 10 for n in N],
    "uuids": [uuid.UUID(int=int(n) % 3) for n in N],
    "words as categories": pd.Categorical(["a", None, "b"] * 20),
    "truths as categories": pd.Categorical([True, False] * 30),
    "dates as categories": pd.Categorical(DAYS),
    "complex": [1j, 2j] * 30,
    "nothing": [None] * 60,
    "no numbers": [np.nan] * 60,
}


def test_the_row_numbers_that_pandas_leaves_in_parquet_are_no_source(tmp_path):
    pd.DataFrame({"x": N % 3}).sample(frac=1, random_state=0).to_parquet(tmp_path / "t.parquet")

    assert read_table(tmp_path / "t.parquet").kinds == {"x": "number", "__index_level_0__": "id"}


def assert_same(table, other):
    assert table.frame.to_dict(as_series=False) == other.frame.to_dict(as_series=False)
    assert table.kinds == other.kinds


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_gives_what_its_csv_gives(read, name):
    frame = pd.DataFrame({"n": N % 7, "x": COLUMNS[name]})

    assert_same(read_table(frame), read(frame.to_csv(index=False)))


@pytest.mark.parametrize("index", ["region", "customer_id", "day", ["region", "day"]])
def test_a_named_index_is_a_column(read, index):
    frame = pd.DataFrame({"region": ["n", "s"] * 30, "customer_id": N, "day": DAYS, 7: N % 7})

    assert_same(read_table(frame.set_index(index)), read(frame.set_index(index).to_csv()))


def test_an_index_without_a_name_or_with_a_columns_adds_nothing():
    frame = pd.DataFrame({"x": N})

    assert read_table(frame.sample(frac=1, random_state=0)).frame.columns == ["x"]
    assert read_table(frame.set_index("x", drop=False)).frame.columns == ["x"]


def test_columns_of_several_levels_or_one_name_get_distinct_names():
    levels = pd.MultiIndex.from_tuples([("fee", "sum"), ("fee", "max"), ("ward", "")])

    assert read_table(pd.DataFrame([[1, 2, 3]], columns=levels)).frame.columns == [
        *("fee.sum", "fee.max", "ward")
    ]
    assert read_table(pd.DataFrame([[1, 2]], columns=["x", "x"])).frame.columns == ["x", "x_2"]


@pytest.mark.parametrize("codes", [[1, None, 30], [1.0, np.nan, 30.0], ["1", None, "30"]])
def test_a_categorical_of_numbers_is_categories(codes):
    table = read_table(pd.DataFrame({"store": pd.Categorical(codes)}))

    assert (table.kinds["store"], table.frame["store"].to_list()) == ("category", ["1", None, "30"])


def test_a_categorical_label_keeps_its_numbers():
    frame = pd.DataFrame({"y": pd.Categorical([1, 30])})

    assert read_table(frame, Reading(kinds={"y": "label"})).frame["y"].to_list() == [1, 30]


def test_infinities_are_counted():
    table = read_table(pl.DataFrame({"x": [1.0, np.inf, np.nan, -np.inf]}))

    assert table.frame["x"].to_list() == [1, None, None, None]
    assert "2 values that cannot be a number, read as empty: 'inf' in row 2" in table.notes[-1]


def test_durations_are_days():
    frame = pd.DataFrame({"x": pd.to_timedelta([36, None], "h")})

    assert read_table(frame).frame["x"].to_list() == [1.5, None]


def test_plain_numbers_are_not_copied():
    numbers = np.arange(3.0)

    assert np.shares_memory(read_table(pl.DataFrame({"x": numbers})).frame["x"].to_numpy(), numbers)


def test_the_users_kinds_hold_in_memory():
    frame = pl.DataFrame({"x": [0.0, 1.5], "text": ["NA", "7"], "codes": ["007", "012"]})
    reading = Reading(kinds={"x": "category", "text": "category", "codes": "number"})

    assert read_table(frame, reading).frame.rows() == [("0", "NA", 7), ("1.5", "7", 12)]
