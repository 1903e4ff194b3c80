"""Run TPC-H, a window over all orders and a full sort of lineitem in little memory.

    python benchmarks/memory_limit.py QUERIES DATA [--limit 256MB] [--only PATTERN]

The cache is off. Each TPC-H query is timed with and without the limit, and every answer is checked.
"""

import argparse
import re
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

import engine
from engine.exec.memory import parse_size
from engine.exec.on_ray.faults import process_of
from engine.plan.profile import SPILLED_BYTES
from engine.validate.oracle import Oracle
from engine.validate.reference import Reference

WORKERS = 2
ALLOWED_EXCESS = 400e6
WINDOWS = {
    name: f"""SELECT count(*), sum(place * o_custkey), sum(running), max(running) FROM (
        SELECT o_custkey, rank() OVER w AS place, sum(o_totalprice) OVER w AS running FROM orders
        WINDOW w AS ({partition} ORDER BY o_orderdate, o_orderkey))"""
    for name, partition in (("window", ""), ("window-by", "PARTITION BY o_custkey"))
}
SORT = "SELECT * FROM lineitem ORDER BY l_partkey, l_orderkey, l_linenumber"
TOTALS = "SELECT count(*), sum(l_partkey * length(l_comment)), sum(l_orderkey) FROM lineitem"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("queries", type=Path, help="a folder of TPC-H queries")
    parser.add_argument("data", type=Path, help="a folder of TPC-H tables")
    parser.add_argument("--limit", default="256MB")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of query names")
    return parser.parse_args()


class PeakMemory(threading.Thread):
    """The most private memory that any one of some processes has had since `take`."""

    def __init__(self, processes):
        super().__init__(daemon=True)
        self.processes, self.peak = processes, 0
        self.start()

    def run(self):
        while self.processes:
            for usage in [process.memory_info() for process in self.processes]:
                self.peak = max(self.peak, usage.rss - getattr(usage, "shared", 0))
            time.sleep(0.01)

    def take(self):
        peak, self.peak = self.peak, 0
        return peak


def connect(data, limit):
    con = engine.connect(workers=WORKERS, memory_limit=limit)
    con.register_dir(data)
    con.sql("SET exec.column_cache = false")
    con.sql("SELECT max(l_tax) FROM lineitem").to_arrow()
    return con


def sort_fault(result, oracle):
    """The rows stream past: they must be in order, and add up as DuckDB's do."""
    last, totals = (0, 0, 0), [0, 0, 0]
    for batch in result.to_reader():
        keys = [batch[name].to_numpy() for name in ("l_partkey", "l_orderkey", "l_linenumber")]
        steps = [
            np.sign(np.diff(key, prepend=before)) for key, before in zip(keys, last, strict=True)
        ]
        if (4 * steps[0] + 2 * steps[1] + steps[2] <= 0).any():
            return "rows are out of order"
        last, lengths = [key[-1] for key in keys], pc.utf8_length(batch["l_comment"]).to_numpy()
        sums = len(batch), int((keys[0] * lengths).sum()), int(keys[1].sum())
        totals = [total + more for total, more in zip(totals, sums, strict=True)]
    expected = [int(column[0].as_py()) for column in oracle.answer(TOTALS).columns]
    return None if totals == expected else f"totals {totals} are not {expected}"


def timed(run):
    started = time.perf_counter()
    return run(), time.perf_counter() - started


def main():
    options = parse_arguments()
    tpch = {path.stem: path.read_text() for path in sorted(options.queries.glob("*.sql"))}
    wrong, highest, limited_total, free_total = 0, 0, 0.0, 0.0
    with connect(options.data, options.limit) as con, connect(options.data, None) as free:
        oracle, pool = Oracle(con.session.catalog, plain=True), con.session.cluster.pool()
        memory = PeakMemory([process_of(pool, worker) for worker in range(WORKERS)])
        print(f"{'query':10}{'seconds':>9}{'unlimited':>10}{'peak MB':>9}{'spilled MB':>11}")
        for name, sql in (tpch | WINDOWS | {"sort": SORT}).items():
            if not re.search(options.only, name):
                continue
            unlimited = timed(free.sql(sql).to_arrow)[1] if name in tpch else float("nan")
            result = con.sql(sql)
            memory.take()
            if name == "sort":
                fault, seconds = timed(lambda result=result: sort_fault(result, oracle))
            else:
                rows, seconds = timed(result.to_arrow)
                fault = Reference(oracle, sql, con.session.bind(sql)).difference(rows)
            if name in tpch:
                limited_total, free_total = limited_total + seconds, free_total + unlimited
            steps = (step for task in result.profile.tasks for step in task.steps.values())
            spilled, peak = sum(s.counters.get(SPILLED_BYTES, 0) for s in steps), memory.take()
            wrong, highest = wrong + bool(fault), max(highest, peak)
            figures = f"{seconds:9.2f}{unlimited:10.2f}{peak / 1e6:9.0f}{spilled / 1e6:11.0f}"
            print(f"{name:10}{figures}  {fault or ''}", flush=True)
        memory.processes = []
        memory.join()
    excess = highest - parse_size(options.limit)
    print(f"{wrong} wrong; a worker's private memory passed the limit by {excess / 1e6:.0f} MB")
    if free_total:
        print(f"TPC-H took {limited_total / free_total:.2f} times its unlimited time")
    return int(wrong > 0 or excess > ALLOWED_EXCESS)


if __name__ == "__main__":
    sys.exit(main())
