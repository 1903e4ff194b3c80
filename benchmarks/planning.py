"""Time planning, from SQL text to fragments, beside DuckDB's EXPLAIN over the same files.

    python benchmarks/planning.py [--suite QUERIES DATA] ... [--job QUERIES] [--set NAME=VALUE] ...

A chain and a star of 60 tables always run. --job takes the folder of the Join Order Benchmark's
queries and schema.ddl, and generates its tables. Statistics are loaded by a first, untimed run.
"""

import argparse
import re
import statistics
import tempfile
import time
from pathlib import Path

import duckdb
from routes import parquet_sources

import engine

WIDE_JOIN_TABLES = 60
LARGE_ROWS, SMALL_ROWS = 150_000, 50


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--suite", nargs=2, type=Path, action="append", default=[], metavar=("QUERIES", "DATA"))
    add("--job", type=Path, metavar="QUERIES")
    add("--set", action="append", default=[], metavar="NAME=VALUE")
    add("--repeat", type=int, default=3, help="runs of each query; the median counts")
    add("--cpu", action="store_true", help="count CPU time, for a busy machine")
    return parser.parse_args()


def queries_in(folder):
    return {path.stem: path.read_text() for path in sorted(folder.glob("*.sql"))}


def write_job_tables(queries, folder):
    """Keys are uniform. Texts are drawn from those in the queries, so that filters pass rows."""
    texts = sorted({t for q in queries_in(queries).values() for t in re.findall("'([^']*)'", q)})
    with duckdb.connect() as con:
        con.execute("SET VARIABLE texts = ?", [texts])
        con.execute((queries / "schema.ddl").read_text())
        for (table,) in con.execute("SHOW TABLES").fetchall():
            columns = []
            for name, type, *_ in con.execute(f"DESCRIBE {table}").fetchall():
                is_code = re.search("type|kind|^role_id|status|subject", name)
                value = f"hash(i, '{name}') % {SMALL_ROWS if is_code else LARGE_ROWS}"
                if name == "id":
                    value = "i"
                elif name == "production_year":
                    value = f"1970 + hash(i) % {SMALL_ROWS}"
                elif type == "VARCHAR":
                    value = f"getvariable('texts')[1 + (hash(i, '{name}') % {len(texts)})::INT]"
                columns.append(f"({value})::{type} AS {name}")
            rows = SMALL_ROWS if table.endswith("_type") else LARGE_ROWS
            query = f"SELECT {', '.join(columns)} FROM range({rows}) r(i)"
            con.sql(query).to_parquet(str(folder / f"{table}.parquet"))


def write_wide_joins(folder):
    """Tables of many sizes, and the two queries that join them all."""
    numbers = range(1, WIDE_JOIN_TABLES)
    with duckdb.connect() as con:
        keys = ", ".join(f"(hash(i, {n}) % {SMALL_ROWS})::INT AS k{n}" for n in numbers)
        for n in range(WIDE_JOIN_TABLES):
            rows = LARGE_ROWS // (1 + n % 10) ** 3
            query = f"SELECT i::INT AS id, {keys if n == 0 else f'id % {SMALL_ROWS} AS k1'}"
            con.sql(f"{query} FROM range({rows}) r(i)").to_parquet(str(folder / f"t{n}.parquet"))
    start = "SELECT count(*) FROM t0 "
    return {
        "chain": start + " ".join(f"JOIN t{n} ON t{n - 1}.k1 = t{n}.id" for n in numbers),
        "star": start + " ".join(f"JOIN t{n} ON t0.k{n} = t{n}.id" for n in numbers),
    }


def measure(label, queries, data, options):
    clock = time.process_time if options.cpu else time.perf_counter

    def milliseconds(plan, sql):
        plan(sql)
        times = []
        for _ in range(options.repeat):
            started = clock()
            plan(sql)
            times.append(1e3 * (clock() - started))
        return statistics.median(times)

    with engine.connect() as con, duckdb.connect() as peer:
        con.register_dir(data)
        for setting in options.set:
            con.sql(f"SET {setting}")
        for table, path in parquet_sources(data).items():
            peer.read_parquet(path).create_view(table)
        session, ours, theirs = con.session, {}, []
        for name, sql in queries.items():
            ours[name] = milliseconds(lambda q: session.optimize(session.bind(q)).fragments, sql)
            theirs.append(milliseconds(lambda q: peer.execute(f"EXPLAIN {q}").fetchall(), sql))
    median, peer_median = statistics.median(ours.values()), statistics.median(theirs)
    worst = max(ours, key=ours.get)
    figures = (median, ours[worst], peer_median, max(theirs), median / peer_median)
    print(f"{label:8}{len(ours):8}{''.join(f'{x:14.1f}' for x in figures)}  {worst}", flush=True)


def main():
    options = parse_arguments()
    headings = ("median ms", "worst ms", "DuckDB median", "DuckDB worst", "median ratio")
    print(f"{'':8}{'queries':>8}{''.join(f'{each:>14}' for each in headings)}  worst query")
    for queries, data in options.suite:
        measure(queries.name, queries_in(queries), data, options)
    if options.job:
        with tempfile.TemporaryDirectory() as folder:
            write_job_tables(options.job, Path(folder))
            measure(options.job.name, queries_in(options.job), Path(folder), options)
    with tempfile.TemporaryDirectory() as folder:
        for name, sql in write_wide_joins(Path(folder)).items():
            measure(name, {name: sql}, Path(folder), options)


if __name__ == "__main__":
    main()
