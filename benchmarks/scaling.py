"""Count the tasks, blocks and driver time of one shuffle, from 2 to 256 partitions.

    python benchmarks/scaling.py DATA [--most 256]

Nothing is adapted, so every partition is a task. The driver's time is processor time.
"""

import argparse
import sys
import time
from pathlib import Path

import engine
from engine.validate.compare import difference
from engine.validate.oracle import Oracle

SQL = """SELECT count(*), sum(items * items) FROM (
             SELECT l_partkey, count(*) AS items FROM lineitem GROUP BY l_partkey)"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="a folder of TPC-H tables")
    parser.add_argument("--most", type=int, default=256, help="partitions")
    options = parser.parse_args()
    with engine.connect(workers=2) as con:
        con.register_dir(options.data)
        con.sql("SET exec.adaptive = false; SET planner.slice_target = 1")
        con.sql("SET exec.straggler_seconds = 0; SET planner.enable_multiphase_agg = true")
        expected = Oracle(con.session.catalog, plain=True).answer(SQL)
        con.sql(SQL).to_arrow()
        print(f"{'partitions':>10}{'tasks':>8}{'blocks':>8}{'driver ms':>11}{'seconds':>9}")
        for power in range(1, options.most.bit_length()):
            con.sql(f"SET exec.partitions = {2**power}")
            result = con.sql(SQL)
            started, spent = time.perf_counter(), time.process_time()
            rows = result.to_arrow()
            seconds, driver = time.perf_counter() - started, time.process_time() - spent
            if fault := difference(expected, rows):
                return fault
            tasks = [task for task in result.profile.tasks if task.worker is not None]
            blocks = sum(len(task.rows_sent) for task in tasks)
            print(
                f"{2**power:10}{len(tasks):8}{blocks:8}{driver * 1e3:11.0f}{seconds:9.2f}",
                flush=True,
            )
    return None


if __name__ == "__main__":
    sys.exit(main())
