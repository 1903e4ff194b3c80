"""Time a folder of queries on Tephra and its peers, alternating, and check every answer.

    python benchmarks/queries.py QUERIES DATA [--workers N] [--set NAME=VALUE] ...

Times run from SQL text to an Arrow table, so they include parsing and planning.
"""

import argparse
import re
import statistics
import sys
import time
from pathlib import Path

import engine
from engine.validate.compare import difference
from engine.validate.oracle import Oracle


def timed(run, sql):
    started = time.perf_counter()
    answer = run(sql)
    return time.perf_counter() - started, answer


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("queries", type=Path, help="a folder of .sql files")
    parser.add_argument("data", type=Path, help="a folder of tables")
    parser.add_argument("--workers", type=int, help="default: one for each core")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of query names")
    parser.add_argument("--repeat", type=int, default=3, help="warm runs; the median counts")
    return parser.parse_args()


def main():
    options = parse_arguments()
    paths = [p for p in sorted(options.queries.glob("*.sql")) if re.search(options.only, p.stem)]
    rows, wrong = [], 0
    with engine.connect(workers=options.workers) as con:
        con.register_dir(options.data)
        for setting in options.set:
            con.sql(f"SET {setting}")
        engines = (lambda sql: con.sql(sql).to_arrow(), Oracle(con.session.catalog).answer)
        print(f"{'query':10}{'first':>9}{'warm':>9}{'DuckDB':>9}{'ratio':>9}")
        for path in paths:
            sql = path.read_text()
            runs = [[timed(run, sql) for run in engines] for _ in range(options.repeat + 1)]
            faults = [difference(theirs[1], ours[1]) for ours, theirs in runs]
            fault = next(filter(None, faults), "")
            wrong += bool(fault)
            warm, peer = (statistics.median(run[n][0] for run in runs[1:] or runs) for n in (0, 1))
            rows.append((runs[0][0][0], warm, peer, warm / peer))
            print(f"{path.stem:10}{''.join(f'{x:9.3f}' for x in rows[-1])}  {fault}", flush=True)
    means = map(statistics.geometric_mean, zip(*rows, strict=True))
    print(f"{'geomean':10}{''.join(f'{x:9.3f}' for x in means)}  {wrong} wrong")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
