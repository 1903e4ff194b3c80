"""Kill or freeze a worker, or kill a node, at seeded moments of queries and of a partitioned write.

    python benchmarks/faults.py QUERIES DATA [--faults 200] [--seed 0] [--seconds N]

A fault counts only if it strikes while its statement has a task running. Every answer is checked.
"""

import argparse
import contextlib
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

import engine
from engine.exec.on_ray.faults import kill_node, process_of
from engine.exec.on_ray.link import RAY
from engine.validate.compare import difference
from engine.validate.oracle import Oracle
from engine.validate.reference import Reference

NODES = 2
KINDS = ("kill worker", "freeze worker", "kill node")
WRITTEN = "SELECT l_orderkey, l_linenumber, l_quantity, l_shipmode FROM lineitem"
HANG_SECONDS = 120


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("queries", type=Path, help="a folder of TPC-H queries")
    parser.add_argument("data", type=Path, help="a folder of TPC-H tables")
    parser.add_argument("--faults", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop early")
    parser.add_argument("--memory-limit", help="a small one makes tasks stow their output")
    return parser.parse_args()


@contextlib.contextmanager
def fault_after(pool, tasks, kind, chance):
    """Strike a few milliseconds after so many tasks have been handed out."""
    submit, handed, struck, frozen = pool.submit, [], [], []
    remote = [worker for worker, node in enumerate(pool.nodes) if node]
    victim = chance.choice(remote if kind == "kill node" else range(pool.size))
    delay = chance.uniform(0, 0.005)

    def submit_and_strike(*arguments):
        handed.append(submit(*arguments))
        # A victim that is still being replaced after the last fault cannot be struck.
        if len(handed) == tasks and pool.pids[victim]:
            time.sleep(delay)
            struck.append(not all(attempt.done.done() for attempt in handed))
            if kind == "kill node":
                kill_node(pool, victim)
            elif kind == "kill worker":
                process_of(pool, victim).kill()
            else:
                frozen.append(process_of(pool, victim))
                frozen[0].suspend()
        return handed[-1]

    pool.submit = submit_and_strike
    try:
        yield struck
    finally:
        del pool.submit
        for process in frozen:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


def heal(con, options):
    """A connection with every worker up, and one on a node that can be killed."""
    pool = con.session.cluster.pool()
    while pool.survey() or not all(pool.pids) or not all(map(pool.is_responsive, range(pool.size))):
        time.sleep(0.05)
    if any(pool.nodes):
        return con
    fresh = connect(options)
    con.close()
    return fresh


def connect(options):
    con = engine.connect(nodes=NODES, workers=NODES, memory_limit=options.memory_limit)
    con.register_dir(options.data)
    con.sql(f"SET exec.timeout = {HANG_SECONDS}; SET exec.partitions = 4")
    con.sql("SET planner.slice_target = 1000")
    con.session.cluster.pool()
    return con


def write(con, oracle):
    """What is wrong with the written files, if anything."""
    with tempfile.TemporaryDirectory() as folder:
        con.sql(f"COPY ({WRITTEN}) TO '{folder}/t' (FORMAT parquet, PARTITION_BY (l_shipmode))")
        files = f"read_parquet('{folder}/t/**/*.parquet', hive_partitioning = true)"
        found = oracle.answer(WRITTEN.replace("lineitem", files))
    return difference(oracle.answer(WRITTEN), found)


def main():
    options = parse_arguments()
    queries = {path.stem: path.read_text() for path in sorted(options.queries.glob("*.sql"))}
    con, counts, wrong, started = connect(options), Counter(), 0, time.monotonic()
    oracle, references = Oracle(con.session.catalog, plain=True), {}

    def run(name):
        if name == "write":
            return write(con, oracle)
        if name not in references:
            references[name] = Reference(oracle, queries[name], con.session.bind(queries[name]))
        return references[name].difference(con.sql(queries[name]).to_arrow())

    seed = options.seed
    while counts.total() < options.faults and time.monotonic() - started < options.seconds:
        chance, seed = random.Random(seed), seed + 1
        name, kind = chance.choice([*queries, *["write"] * 5]), chance.choice(KINDS)
        con = heal(con, options)
        broadcast = chance.choice(["true", "false"])
        con.sql(f"SET planner.enable_broadcast_join = {broadcast}")
        run(name)
        tasks = chance.randrange(1, max(len(con.session.cluster.latest.tasks), 2))
        with fault_after(con.session.cluster.pool(), tasks, kind, chance) as struck:
            try:
                fault = run(name)
            except engine.Error as error:
                fault = repr(error)
        counts[kind] += any(struck)
        wrong += bool(fault)
        events = Counter(event.kind for event in con.session.cluster.latest.events)
        print(f"seed {seed - 1:3} {name:6}{kind:14}{dict(events)} {fault or 'right'}", flush=True)
    con.close()
    assert RAY.embedded is None
    print(f"{counts.total()} faults {dict(counts)}: {wrong} wrong answers, errors or hangs")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
