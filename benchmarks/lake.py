"""Time many small files and a partitioned COPY on Tephra and DuckDB, and check the answers.

python benchmarks/lake.py [--lineitem FOLDER]

The first one-partition query reads every footer, and the first full aggregate decodes every file.
A warm run still lists and checks them all.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from timing import timed, worker_memory

import engine
from engine.validate.compare import difference

FILES_PER_PARTITION = 10
ROWS_PER_FILE = 200
QUERIES = {
    "one partition": "SELECT kind, count(*), sum(amount) FROM {} WHERE part = 7 GROUP BY kind",
    "full aggregate": "SELECT kind, count(*), sum(amount), max(part), count(extra) FROM {} "
    "GROUP BY kind",
}
BY_MONTH = """COPY (SELECT *, year(l_shipdate) AS y, month(l_shipdate) AS m FROM '{}/*.parquet')
    TO '{}' (FORMAT parquet, PARTITION_BY (y, m))"""
WRITTEN = """SELECT y, m, count(*), sum(hash(l_orderkey, l_extendedprice, l_shipdate, l_comment))
    FROM '{}/**/*.parquet' GROUP BY ALL ORDER BY ALL"""


def make_lake(folder, files):
    """The later half of the files has a column more."""
    random = np.random.default_rng(0)
    kinds = pa.array(["view", "click", "buy", "return"])
    for number in range(files):
        partition = folder / f"part={number // FILES_PER_PARTITION}"
        partition.mkdir(parents=True, exist_ok=True)
        columns = {
            "id": np.arange(ROWS_PER_FILE) + number * ROWS_PER_FILE,
            "kind": kinds.take(random.integers(0, len(kinds), ROWS_PER_FILE)),
            "amount": random.integers(0, 1000, ROWS_PER_FILE),
        }
        if number >= files // 2:
            columns["extra"] = random.random(ROWS_PER_FILE)
        pq.write_table(pa.table(columns), partition / f"{number}.parquet")


def memory():
    return psutil.Process().memory_info().rss / 1e6 + worker_memory() * 1e3


def show(label, *cells):
    texts = (cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells)
    print(f"{label:32}{''.join(f'{text:>12}' for text in texts)}", flush=True)


def time_queries(con, folder, files, repeat):
    """For each query its first and its warm time, and the memory that they all added."""
    make_lake(folder, files)
    peer = f"read_parquet('{folder}/**/*.parquet', union_by_name = true)"
    times, answers, before = {}, {}, memory()

    def ask_tephra(sql):
        return con.sql(sql).to_arrow()

    for name, sql in QUERIES.items():
        runs = [timed(ask_tephra, sql.format(f"'{folder}'")) for _ in range(repeat + 1)]
        (first, *warm), answers[name] = zip(*runs, strict=True)
        times[name] = first, statistics.median(warm)
    added = memory() - before
    for name, sql in QUERIES.items():
        runs = [timed(ask_duckdb, sql.format(peer)) for _ in range(repeat)]
        for answer in answers[name]:
            if fault := difference(runs[0][1], answer):
                sys.exit(f"{name}: {fault}")
        theirs, (first, warm) = statistics.median(seconds for seconds, _ in runs), times[name]
        show(f"{name}, {files} files", first, warm, theirs, first / theirs, warm / theirs)
    return times, added


def ask_duckdb(sql):
    return duckdb.sql(sql).to_arrow_table()


def time_copy(con, lineitem, scratch, repeat):
    engines, rounds = {"ours": con.sql, "theirs": duckdb.execute}, []
    for _ in range(repeat + 1):
        for name in engines:
            shutil.rmtree(scratch / name, ignore_errors=True)
        sql = {name: BY_MONTH.format(lineitem, scratch / name) for name in engines}
        rounds.append([timed(run, sql[name])[0] for name, run in engines.items()])
    if ask_duckdb(WRITTEN.format(scratch / "ours")) != ask_duckdb(
        WRITTEN.format(scratch / "theirs")
    ):
        sys.exit("COPY wrote other rows than DuckDB")
    first, (warm, theirs) = rounds[0][0], np.median(rounds[1:], axis=0)
    show("lineitem by month", first, warm, theirs, first / theirs, warm / theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, default=10_000, help="and a tenth as many; 0: none")
    parser.add_argument("--lineitem", type=Path, help="a folder of TPC-H lineitem files")
    parser.add_argument("--workers", type=int, help="default: one for each core")
    parser.add_argument("--repeat", type=int, default=2, help="warm runs; the median counts")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    duckdb.execute("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory() as name, engine.connect(workers=options.workers) as con:
        scratch = Path(name)
        # Starting the workers is no part of any query.
        make_lake(scratch / "start", 600)
        for sql in QUERIES.values():
            con.sql(sql.format(f"'{scratch}/start'")).to_arrow()
        for setting in options.set:
            con.sql(f"SET {setting}")
        show("seconds", "first", "warm", "DuckDB", "first ratio", "warm ratio")
        if options.files:
            (few, few_mb), (many, many_mb) = (
                time_queries(con, scratch / str(files), files, options.repeat)
                for files in (options.files // 10, options.files)
            )
            for query in QUERIES:
                show(f"{query}, growth", *np.divide(many[query], few[query]))
            print(f"memory added: {few_mb:.0f} MB, then {many_mb:.0f} MB for ten times the files")
        if options.lineitem:
            time_copy(con, options.lineitem, scratch, options.repeat)


if __name__ == "__main__":
    main()
