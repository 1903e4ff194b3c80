"""Show where a query's time goes with one worker and with two.

python benchmarks/workers.py QUERIES DATA
"""

import argparse
import contextlib
import statistics
import time
from pathlib import Path

import routes

RUNS = 5


def measure(con, workers, sql):
    """Seconds: in all, of planning, of a worker's tasks on average, and the rest."""
    started = time.perf_counter()
    result = con.sql(sql)
    planning = time.perf_counter() - started
    result.to_arrow()
    total = time.perf_counter() - started
    tasks = (task for task in result.profile.tasks if task.worker is not None)
    working = sum(task.finished - task.started for task in tasks) / workers
    return total, planning, working, total - planning - working


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("queries", type=Path, help="a folder of .sql files")
    parser.add_argument("data", type=Path, help="a folder of tables")
    options = parser.parse_args()
    medians = {1: [], 2: []}
    with contextlib.ExitStack() as stack:
        cons = {n: routes.open_tephra(stack, options.data, n, []) for n in (2, 1)}
        for sql in map(Path.read_text, sorted(options.queries.glob("*.sql"))):
            runs = [{n: measure(con, n, sql) for n, con in cons.items()} for _ in range(RUNS + 1)]
            for workers, found in medians.items():
                found.append(sorted(run[workers] for run in runs[1:])[RUNS // 2])
    print("mean ms       total  planning     tasks      rest")
    for workers, found in medians.items():
        means = map(statistics.fmean, zip(*found, strict=True))
        print(f"workers={workers}", *(f"{1000 * mean:9.0f}" for mean in means))


if __name__ == "__main__":
    main()
