"""How much slower is the plan that the optimizer chooses than the fastest that it could have?

    python benchmarks/plan_choice.py QUERIES DATA [--max-plans N] [--workers N] ...

Each query is validated, which runs and checks its plans once. The chosen plan and the fastest few
then race again, in turns and without the checks, since the least of many single times is too low.
"""

import argparse
import re
import statistics
import sys
import time
from pathlib import Path

import engine
from engine.settings.planner import SLICE_TARGET

FINALISTS = 3
# A rival is given up once it is far behind the chosen plan.
LEAST_BUDGET, BUDGET_FACTOR = 0.1, 3


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("queries", type=Path, help="a folder of .sql files")
    add("data", type=Path, help="a folder of tables")
    add("--workers", type=int, help="default: one for each core")
    add("--only", default="", metavar="PATTERN", help="of query names")
    add("--max-plans", type=int, default=16, help="close rivals come first")
    add("--repeat", type=int, default=5, help="runs of each finalist; the median counts")
    add("--show", type=float, default=float("inf"), metavar="RATIO", help="print plans above it")
    return parser.parse_args()


def elapsed(result):
    started = time.perf_counter()
    result.to_arrow()
    return time.perf_counter() - started


def race(session, plans, repeat):
    """The median seconds of each plan, by id."""
    times = {plan.id: [] for plan in plans}
    for _ in range(repeat):
        for plan in plans:
            times[plan.id].append(elapsed(session.execute(plan.candidate.fragments)))
    return {id: statistics.median(seconds) for id, seconds in times.items()}


def main():
    options = parse_arguments()
    paths = [p for p in sorted(options.queries.glob("*.sql")) if re.search(options.only, p.stem)]
    ratios, wrong = [], 0
    with engine.connect(workers=options.workers) as con:
        con.register_dir(options.data)
        # Unless this is set, validation splits even tiny tables, which would handicap the rivals.
        con.sql(f"SET {SLICE_TARGET.name} = {SLICE_TARGET.default}")
        print(f"{'query':10}{'plans':>7}{'chosen':>9}{'fastest':>9}{'ratio':>7}  fastest plan")
        for path in paths:
            sql = path.read_text()
            con.sql(sql).to_arrow()
            usual = elapsed(con.sql(sql))
            budget = LEAST_BUDGET + BUDGET_FACTOR * usual
            report = con.validate(sql, max_plans=options.max_plans, time_budget=budget)
            wrong += report.verdict.is_wrong
            chosen, *rivals = report.plans
            rivals = sorted((plan for plan in rivals if plan.ok), key=lambda plan: plan.seconds)
            seconds = race(con.session, [chosen, *rivals[:FINALISTS]], options.repeat)
            best = report.plans[min(seconds, key=seconds.get)]
            ratios.append(seconds[0] / seconds[best.id])
            figures = f"{seconds[0]:9.3f}{seconds[best.id]:9.3f}{ratios[-1]:7.2f}"
            remark = f"{best.id}: {best.strategy}" if report.ok else report.verdict
            print(f"{path.stem:10}{len(report.plans):7}{figures}  {remark}", flush=True)
            if ratios[-1] > options.show:
                print(chosen.text, best.text, "", sep="\n\n")
    mean = statistics.geometric_mean(ratios)
    print(f"chosen over fastest: geometric mean {mean:.2f}, worst {max(ratios):.2f}; {wrong} wrong")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
