"""Run mixed queries from several threads on one connection, and watch for anything that grows.

    python benchmarks/soak.py QUERIES DATA [--count 2000] [--threads 8]

Besides the given queries, some fail, some spill, and some are abandoned after their first batch.
"""

import argparse
import gc
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import ray

import engine
from engine.exec.on_ray.faults import process_of
from engine.exec.on_ray.link import RAY
from engine.validate.oracle import Oracle
from engine.validate.reference import Reference

ROUNDS = 5
FAILING = "SELECT sum(l_comment::INTEGER) FROM lineitem"
ABANDONED = "SELECT * FROM lineitem JOIN orders ON o_orderkey = l_orderkey ORDER BY l_partkey"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("queries", type=Path, help="a folder of TPC-H queries")
    parser.add_argument("data", type=Path, help="a folder of small TPC-H tables")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--threads", type=int, default=8)
    parser.add_argument("--memory-limit", default="16MB")
    return parser.parse_args()


def usage(pool):
    gc.collect()
    # Ray frees objects in the background.
    time.sleep(1.5)
    workers = [process_of(pool, worker) for worker in range(pool.size)]
    store = [
        each()["object_store_memory"] for each in (ray.cluster_resources, ray.available_resources)
    ]
    files = [path for path in Path(RAY.embedded.folder).rglob("*") if path.is_file()]
    return {
        "driver MB": psutil.Process().memory_full_info().uss // 10**6,
        "workers MB": sum(each.memory_info().rss - each.memory_info().shared for each in workers)
        // 10**6,
        "store bytes": int(store[0] - store[1]),
        "references": len(ray._private.worker.global_worker.core_worker.get_all_reference_counts()),
        "open files": sum(each.num_fds() for each in (psutil.Process(), *workers)),
        "temp files": len(files),
        "temp kB": sum(path.stat().st_size for path in files) // 1000,
    }


def main():
    options, chance = parse_arguments(), random.Random(0)
    queries = [path.read_text() for path in sorted(options.queries.glob("*.sql"))]
    with engine.connect(workers=2, memory_limit=options.memory_limit) as con:
        con.register_dir(options.data)
        con.sql("SET planner.slice_target = 1000")
        oracle = Oracle(con.session.catalog, plain=True)
        references = {sql: Reference(oracle, sql, con.session.bind(sql)) for sql in queries}

        def run(sql):
            try:
                return next(con.sql(sql).batches()) if sql == ABANDONED else con.sql(sql).to_arrow()
            except engine.DataError:
                return None

        def is_wrong(sql, rows):
            if rows is None or sql not in references:
                return (rows is None) != (sql == FAILING)
            return references[sql].difference(rows) is not None

        wrong, share = 0, options.count // ROUNDS
        with ThreadPoolExecutor(options.threads) as threads:
            for round in range(1, ROUNDS + 1):
                mix = chance.choices([*queries, FAILING, ABANDONED], k=share)
                wrong += sum(map(is_wrong, mix, threads.map(run, mix), strict=True))
                print(f"{round * share:5} queries: {usage(con.session.cluster.pool())}", flush=True)
    print(f"{wrong} wrong answers")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
