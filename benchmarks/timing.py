"""Time queries on Tephra and its peers, alternating, and check every answer against DuckDB's.

Times run from SQL text to the last row, so they include parsing and planning.
"""

import argparse
import contextlib
import re
import statistics
import time

import polars
import psutil
import routes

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
    add("--through", default="python", choices=routes.ROUTES, help="the interface to time")
    return parser


def open_peer(stack, name, folder, options):
    if name == "polars":
        scans = {key: polars.scan_parquet(p) for key, p in routes.parquet_sources(folder).items()}
        context = polars.SQLContext(scans)
        return lambda sql: context.execute(sql).collect(engine="streaming").to_arrow()
    if name == "one-worker":
        single = routes.open_tephra(stack, folder, 1, options.set)
        return lambda sql: single.sql(sql).to_arrow()
    tables = routes.open_duckdb(folder, "TABLE")
    return lambda sql: tables.sql(sql).to_arrow_table()


def timed(run, sql):
    """Seconds and the answer; for a query that Polars cannot run, neither."""
    started = time.perf_counter()
    try:
        answer = run(sql)
    except polars.exceptions.PolarsError:
        return float("nan"), None
    return time.perf_counter() - started, answer


def measure(route, peers, sql, repeat, reference):
    """Tephra's first time, each engine's median warm time, and any fault in Tephra's answers."""
    engines, rounds, fault = [route.tephra, route.duckdb, *peers], [], None
    for _ in range(repeat + 1):
        times, answers = zip(*[timed(run, sql) for run in engines], strict=True)
        rounds.append(times)
        fault = fault or reference.difference(route.as_table(answers[0], reference.rows.schema))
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
        con = routes.open_tephra(stack, folder, options.workers, options.set)
        route = routes.ROUTES[options.through](stack, con, folder, options)
        others = [open_peer(stack, name, folder, options) for name in options.peer]
        oracle = Oracle(con.session.catalog, plain=True)
        show("seconds", ["first", "warm", *(x for name in peers for x in (name, "ratio"))])
        for name, sql in queries.items():
            if not re.search(options.only, name):
                continue
            reference = Reference(oracle, sql, con.session.bind(sql))
            first, (ours, *theirs), fault = measure(route, others, sql, options.repeat, reference)
            rows[name] = [first, ours, *(x for peer in theirs for x in (peer, ours / peer))]
            wrong, peak = wrong + bool(fault), max(peak, worker_memory())
            show(name, [f"{x:.3f}" for x in rows[name]], fault or "")
    columns = [[x for x in column if x == x] for column in zip(*rows.values(), strict=True)]
    show("geometric mean", [f"{statistics.geometric_mean(each):.3f}" for each in columns])
    show("greatest", [f"{max(each):.3f}" for each in columns])
    print(f"{wrong} wrong answers; the cluster's private memory peaked at {peak:.1f} GB")
    return wrong
