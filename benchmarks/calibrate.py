"""Compare the cost model's price for each operator with its measured time, on generated tables.

    python benchmarks/calibrate.py [--rows N] [--repeat N] [--cpu]

Operators are priced for the rows that they really had, so no error of estimation enters. A ratio
far from 1 calls for a change to the constants in engine/optimizer/cost.py.
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import duckdb

import engine
from engine.optimizer.cost import Load, work_of
from engine.plan.explain import operator_name
from engine.plan.fragment import inputs_across
from engine.plan.profile import fragment_label

TABLE = """
    SELECT i AS id, (hash(i) % 1000)::INT AS few, (hash(i, 1) % ({rows} // 4))::INT AS many,
        (hash(i, 2) % 10000)::DECIMAL(9, 2) AS price, 'customer ' || hash(i, 3) % 100000 AS name
    FROM range({rows}) r(i)
"""
SETUP = """
    SET exec.partitions = 2; SET exec.adaptive = false; SET planner.enable_eager_agg = false;
    SET exec.hashjoin.enable.runtime_filter = false; SET planner.enable_multiphase_agg = {phases}
"""
JOIN = "SELECT /*+ {} */ max(t.price), max(d.{}) FROM t JOIN {} d ON t.{} = d.id"
# What is measured, the operator, and the query. Only grouping by many keys takes one phase.
PROBES = [
    ("filter", "Filter", "SELECT max(price) FROM t WHERE few < 500 AND many > 9"),
    ("arithmetic", "Project", "SELECT max(price * few) FROM t"),
    ("few groups", "HashAgg", "SELECT few, sum(price) FROM t GROUP BY few"),
    ("string groups", "HashAgg", "SELECT name, sum(price) FROM t GROUP BY name"),
    ("many groups", "HashAgg", "SELECT many, sum(price) FROM t GROUP BY many"),
    ("small build", "HashJoin", JOIN.format("BROADCAST(d)", "price", "small", "few")),
    ("large build", "HashJoin", JOIN.format("BROADCAST(d)", "price", "large", "many")),
    ("hashed join", "HashJoin", JOIN.format("SHUFFLE_HASH(d)", "price", "large", "many")),
    ("merge join", "MergeJoin", JOIN.format("MERGE_JOIN(d)", "price", "large", "many")),
    ("all pairs", "NestedLoopJoin", "SELECT count(*) FROM small a, small b WHERE a.few < b.few"),
    ("broadcast", "BroadcastExchange", JOIN.format("BROADCAST(d)", "price", "large", "many")),
    ("wide broadcast", "BroadcastExchange", JOIN.format("BROADCAST(d)", "name", "large", "many")),
    ("shuffle", "HashToRandomExchange", JOIN.format("SHUFFLE_HASH(d)", "price", "large", "many")),
    ("wide shuffle", "HashToRandomExchange", "SELECT many, max(name) FROM t GROUP BY many"),
    ("sort", "Sort", "SELECT id FROM t ORDER BY many"),
    ("top rows", "TopN", "SELECT id FROM t ORDER BY many LIMIT 10"),
]


def priced_and_measured(session, sql, operator):
    """The milliseconds of all such operators in a query, over all tasks."""
    fragments = session.optimize(session.bind(sql)).fragments
    result = session.execute(fragments)
    result.to_arrow()
    rows, seconds = Counter(), Counter()
    for task in result.profile.tasks:
        for label, step in task.steps.items():
            rows[label] += step.rows
            seconds[label] += step.seconds

    def rows_of(step):
        return rows[step.label if step.sender is None else fragments[step.sender].root.label]

    priced = measured = 0.0
    for fragment in fragments:
        for step in (s for s in fragment.root.walk() if operator_name(s.node) == operator):
            counts = list(map(rows_of, inputs_across(step, fragments)))
            known = dict(zip(step.node.inputs, counts, strict=True))
            truth = SimpleNamespace(
                rows=known.get, partitions=fragment.width, is_clustered=lambda key: False
            )
            priced += work_of(step.node, Load(counts[0], rows_of(step), fragment.width, truth))
            measured += seconds[step.label]
            measured += seconds[fragment_label(step.sender)] if step.sender else 0
    return priced / 1e6, measured * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument(
        "--repeat", type=int, default=5, help="runs of each query; the least counts"
    )
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options, ratios = parser.parse_args(), []
    if options.cpu:
        mock.patch("engine.exec.pipeline.time.perf_counter", time.thread_time).start()
    with tempfile.TemporaryDirectory() as folder, engine.connect(workers=0) as con:
        for name, rows in (("t", options.rows), ("large", options.rows // 4), ("small", 2000)):
            duckdb.sql(TABLE.format(rows=rows)).to_parquet(f"{folder}/{name}.parquet")
        con.register_dir(folder)
        print(f"{'':16}{'operator':22}{'priced ms':>12}{'measured ms':>12}{'ratio':>8}")
        for label, operator, sql in PROBES:
            con.sql(SETUP.format(phases="GROUP BY many" not in sql))
            runs = [priced_and_measured(con.session, sql, operator) for _ in range(options.repeat)]
            priced, measured = min(runs, key=lambda run: run[1])
            ratios.append(measured / priced)
            print(f"{label:16}{operator:22}{priced:12.1f}{measured:12.1f}{ratios[-1]:8.2f}")
    print(f"{'geometric mean':62}{statistics.geometric_mean(ratios):8.2f}")


if __name__ == "__main__":
    main()
