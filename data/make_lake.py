"""Write the sample lake beside this script: two years of an invented bicycle hire scheme.

python data/make_lake.py
"""

import csv
import itertools
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LAKE = Path(__file__).parent / "lake"
STATIONS = [
    (1, "Harbour Steps", "Waterfront", "00410", 32),
    (2, "Ferry Terminal", "Waterfront", "00410", 40),
    (3, "Fish Market", "Waterfront", "00412", 18),
    (4, "Central Station", "Centre", "00100", 60),
    (5, "Town Hall", "Centre", "00100", 24),
    (6, "Library, East Door", "Centre", "00105", 16),
    (7, "Botanic Garden", "Crater Hill", "00720", 20),
    (8, "Observatory", "Crater Hill", "00725", 12),
    (9, "Hot Springs", "Crater Hill", "00725", 22),
    (10, "University", "North Bank", "00930", 48),
    (11, "Stadium", "North Bank", "00935", 36),
    (12, "Old Quarry", "North Bank", "00938", 10),
]


def rides(random: np.random.Generator, year: int, month: int, first_id: int) -> pa.Table:
    count = int((300 + 100 * (year - 2023)) * (1 - 0.5 * np.cos((month - 1) / 6 * np.pi)))
    start = np.datetime64(f"{year}-{month:02}")
    span = (start + 1).astype("M8[m]") - start.astype("M8[m]")
    started = start + np.sort(random.integers(0, span.astype(int), count)).astype("m8[m]")
    docks = np.array([station[-1] for station in STATIONS])
    ends = random.choice(len(STATIONS), (2, count), p=docks / docks.sum()).astype(np.int32) + 1
    minutes = (3 + random.gamma(2, 7, count)).astype(np.int32)
    member = random.random(count) < 0.7
    cents = np.where(member, 0, 100) + 15 * minutes
    columns = {
        "ride_id": np.arange(first_id, first_id + count),
        "started_at": started.astype("M8[us]"),
        "from_station": ends[0],
        "to_station": ends[1],
        "minutes": minutes,
        "plan": np.where(member, "member", "casual"),
        "fare": pa.array([Decimal(int(each)) / 100 for each in cents], pa.decimal128(6, 2)),
    }
    if year >= 2024:
        # The older files lack this column, as happens in real lakes.
        columns["electric"] = random.random(count) < 0.2 + month / 40
    return pa.table(columns)


def main() -> None:
    shutil.rmtree(LAKE, ignore_errors=True)
    random, next_id = np.random.default_rng(7), 1
    for year, month in itertools.product((2023, 2024), range(1, 13)):
        folder = LAKE / "rides" / f"year={year}" / f"month={month}"
        folder.mkdir(parents=True)
        table = rides(random, year, month, next_id)
        pq.write_table(table, folder / "part-0.parquet", compression="zstd", store_schema=False)
        next_id += len(table)
    with (LAKE / "stations.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([("station_id", "name", "district", "postcode", "docks"), *STATIONS])


if __name__ == "__main__":
    main()
