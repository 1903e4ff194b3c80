"""Time queries on Tephra and its peers, alternating, and check every answer against DuckDB's.

Times run from SQL text to an Arrow table, so they include parsing and planning.
"""

import argparse
import contextlib
import re
import statistics
import time

import duckdb
import polars
import psutil

import engine
from engine.validate.oracle import Oracle
from engine.validate.reference import Reference

PEERS = ("duckdb", "duckdb-memory", "polars", "one-worker")


def argument_parser(doc):
    parser = argparse.ArgumentParser(description=doc.partition("\n")[0])
    add = parser.add_argument
    add("--workers", type=int, help="default: one for each core")
    add("--set", action="append", default=[], metavar="NAME=VALUE")
    add("--only", default="", metavar="PATTERN", help="of query names")
    add("--repeat", type=int, default=3, help="warm runs; the median counts")
    add("--peer", action="append", default=[], choices=PEERS[1:], help="besides DuckDB on Parquet")
    return parser


def parquet_sources(folder):
    tables = (path for path in sorted(folder.iterdir()) if not path.name.startswith(("_", ".")))
    return {path.stem: f"{path}/*.parquet" if path.is_dir() else str(path) for path in tables}


def open_tephra(stack, folder, workers, settings):
    con = stack.enter_context(engine.connect(workers=workers))
    con.register_dir(folder)
    for setting in settings:
        con.sql(f"SET {setting}")
    return con


def runner(con):
    return lambda sql: con.sql(sql).to_arrow()


def open_peer(stack, name, folder, options):
    sources = parquet_sources(folder)
    if name == "one-worker":
        return runner(open_tephra(stack, folder, 1, options.set))
    if name == "polars":
        context = polars.SQLContext({key: polars.scan_parquet(p) for key, p in sources.items()})
        return lambda sql: context.execute(sql).collect(engine="streaming").to_arrow()
    con = duckdb.connect(config={"autoinstall_known_extensions": False})
    con.execute("SET enable_progress_bar = false")
    for table, path in sources.items():
        files = con.read_parquet(path)
        files.create(table) if name == "duckdb-memory" else files.create_view(table)
    return lambda sql: con.sql(sql).to_arrow_table()


def timed(run, sql):
    """Seconds and the answer; for a query that Polars cannot run, neither."""
    started = time.perf_counter()
    try:
        answer = run(sql)
    except polars.exceptions.PolarsError:
        return float("nan"), None
    return time.perf_counter() - started, answer


def measure(engines, sql, repeat, reference):
    """Tephra's first time, each engine's median warm time, and any fault in Tephra's answers."""
    rounds, fault = [], None
    for _ in range(repeat + 1):
        times, answers = zip(*[timed(run, sql) for run in engines], strict=True)
        rounds.append(times)
        fault = fault or reference.difference(answers[0])
    warm = [statistics.median(times) for times in zip(*(rounds[1:] or rounds), strict=True)]
    return rounds[0][0], warm, fault


def worker_memory():
    """The private memory of the processes that this one has started, in GB."""
    usage = (child.memory_info() for child in psutil.Process().children(recursive=True))
    return sum(each.rss - getattr(each, "shared", 0) for each in usage) / 1e9


def compare(queries, folder, options):
    """Print a line for each query, then geometric means. Return the number of wrong answers."""
    peers = [PEERS[0], *options.peer]
    rows, wrong, peak = {}, 0, 0.0

    def show(label, cells, remark=""):
        print(f"{label:22}{''.join(f'{cell:>14}' for cell in cells)}  {remark}", flush=True)

    with contextlib.ExitStack() as stack:
        con = open_tephra(stack, folder, options.workers, options.set)
        engines = [runner(con), *(open_peer(stack, name, folder, options) for name in peers)]
        oracle = Oracle(con.session.catalog, plain=True)
        show("seconds", ["first", "warm", *(x for name in peers for x in (name, "ratio"))])
        for name, sql in queries.items():
            if not re.search(options.only, name):
                continue
            reference = Reference(oracle, sql, con.session.bind(sql))
            first, (ours, *theirs), fault = measure(engines, sql, options.repeat, reference)
            rows[name] = [first, ours, *(x for peer in theirs for x in (peer, ours / peer))]
            wrong, peak = wrong + bool(fault), max(peak, worker_memory())
            show(name, [f"{x:.3f}" for x in rows[name]], fault or "")
    columns = [[x for x in column if x == x] for column in zip(*rows.values(), strict=True)]
    show("geometric mean", [f"{statistics.geometric_mean(each):.3f}" for each in columns])
    show("greatest", [f"{max(each):.3f}" for each in columns])
    print(f"{wrong} wrong answers; the cluster's private memory peaked at {peak:.1f} GB")
    return wrong
