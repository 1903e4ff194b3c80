"""Show where a query's time goes with one worker and with two, and what DuckDB gains.

python benchmarks/workers.py QUERIES DATA
"""

import argparse
import contextlib
import statistics
import time
from collections import Counter
from pathlib import Path

import routes
import timing

from engine.plan import physical

RUNS = 5
OPERATORS = {"scans": physical.ScanPrel, "joins": physical.JoinPrel, "grouping": physical.AggPrel}
PARTS = ("total", "planning", *OPERATORS, "exchanges", "other steps", "between")


def part_of(node):
    """A step that the plan lacks is a sender, or was added to reroute an exchange."""
    if node is None or isinstance(node, physical.Exchange):
        return "exchanges"
    return next((name for name, kind in OPERATORS.items() if isinstance(node, kind)), "other steps")


def measure(session, workers, sql):
    """Seconds by part. The operators' are those of an average worker."""
    started = time.perf_counter()
    fragments = session.optimize(session.bind(sql)).fragments
    seconds = Counter(planning=time.perf_counter() - started)
    result = session.execute(fragments)
    result.to_arrow()
    total = time.perf_counter() - started
    nodes = {step.label: step.node for each in fragments for step in each.root.walk()}
    for task in (task for task in result.profile.tasks if task.worker is not None):
        for label, step in task.steps.items():
            seconds[part_of(nodes.get(label))] += step.seconds / workers
    return Counter(seconds, between=total - seconds.total(), total=total)


def duckdb_ratio(folder, queries):
    """Two threads' time over one's, on DuckDB's own tables: what the second core has to give."""
    tables = routes.open_duckdb(folder, "TABLE")

    def seconds(threads, sql):
        tables.execute(f"SET threads = {threads}")
        return timing.timed(lambda sql: tables.sql(sql).to_arrow_table(), sql)[0]

    def ratio(sql):
        return statistics.median(seconds(2, sql) / seconds(1, sql) for _ in range(RUNS))

    return statistics.geometric_mean(map(ratio, queries))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("queries", type=Path, help="a folder of .sql files")
    parser.add_argument("data", type=Path, help="a folder of tables")
    options = parser.parse_args()
    queries = [path.read_text() for path in sorted(options.queries.glob("*.sql"))]
    medians = {1: [], 2: []}
    with contextlib.ExitStack() as stack:
        sessions = {n: routes.open_tephra(stack, options.data, n, []).session for n in (2, 1)}
        for sql in queries:
            runs = [{n: measure(s, n, sql) for n, s in sessions.items()} for _ in range(RUNS + 1)]
            for workers, found in medians.items():
                warm = sorted((run[workers] for run in runs[1:]), key=lambda each: each["total"])
                found.append(warm[RUNS // 2])
    print("mean ms  ", *(f"{part:>11}" for part in PARTS))
    for workers, found in medians.items():
        means = (statistics.fmean(each[part] for each in found) for part in PARTS)
        print(f"workers={workers}", *(f"{1000 * mean:11.0f}" for mean in means))
    print(f"DuckDB in memory, two threads over one: {duckdb_ratio(options.data, queries):.2f}")


if __name__ == "__main__":
    main()
