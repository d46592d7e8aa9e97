"""Time reading a CSV against Polars, and measure the memory of a replay in batches.

python benchmarks/reading.py [--megabytes 200] [--rows 10000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from germane.tables import read_table

REPEATS = 5


def table(rows: int, numbers: int, categories: int) -> pl.DataFrame:
    """Whole numbers and fractions in turn, words, and a label by which the rows are sorted."""
    draw = np.random.default_rng(0)
    words = pl.Series([f"{'level' * (1 + level % 3)}-{level}" for level in range(12)])
    columns = {
        f"number_{n}": draw.integers(100_000, size=rows) if n % 2 else draw.random(rows).round(4)
        for n in range(numbers)
    }
    columns |= {f"category_{n}": words[draw.integers(12, size=rows)] for n in range(categories)}
    high = pl.col("number_0") + draw.normal(0, 0.2, rows) > 0.5
    label = pl.when(high).then(pl.lit("high")).otherwise(pl.lit("low"))
    return pl.DataFrame(columns).with_columns(label=label).sort("label")


def time_reading(folder: Path, megabytes: int) -> None:
    path = folder / "clean.csv"
    for numbers, categories in ((20, 0), (10, 4), (6, 8)):
        per_row = len(table(1_000, numbers, categories).write_csv()) / 1_000
        table(int(megabytes * 1e6 / per_row), numbers, categories).write_csv(path)
        best = {}
        for read in (pl.read_csv, read_table) * REPEATS:
            start = np.array([time.perf_counter(), time.process_time()])
            read(path)
            taken = [time.perf_counter(), time.process_time()] - start
            best[read] = np.minimum(taken, best.get(read, taken))
        (wall, cpu), (wall_ratio, cpu_ratio) = (
            best[read_table],
            best[read_table] / best[pl.read_csv],
        )
        print(
            f"{path.stat().st_size / 1e6:.0f} MB, {numbers} numbers and {categories} categories: "
            f"{wall:.2f} s ({wall_ratio:.2f} times Polars), CPU {cpu:.2f} s ({cpu_ratio:.2f} times)"
        )


def write_large(folder: Path, rows: int) -> None:
    large = table(rows, 10, 4)
    large.write_csv(folder / "large.csv")
    large.write_parquet(folder / "large.parquet")


def measure_replays(folder: Path, rows: int) -> None:
    for path in (folder / "large.csv", folder / "large.parquet"):
        command = ["-m", "germane", "replay", path, "--label=label", "--learner=linucb", "--json"]
        process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"replaying {path.name} failed")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(
            f"{rows:,} rows of {path.name} ({path.stat().st_size / 1e6:,.0f} MB): "
            f"peak {peak / 1e6:,.0f} MB, CPU {usage.ru_utime + usage.ru_stime:.0f} s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200, help="0 skips the timing")
    parser.add_argument("--rows", type=int, default=10_000_000, help="0 skips the replays")
    options = parser.parse_args()
    # A child's peak memory starts from its parent's, so the large tables are made elsewhere.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as elsewhere,
    ):
        if options.megabytes:
            elsewhere.submit(time_reading, Path(folder), options.megabytes).result()
        if options.rows:
            elsewhere.submit(write_large, Path(folder), options.rows).result()
            measure_replays(Path(folder), options.rows)


if __name__ == "__main__":
    main()
