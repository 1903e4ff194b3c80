"""Time start-up, and fetching many rows beside DuckDB, and check every answer.

    python benchmarks/interfaces.py [--rows N] [--only PATTERN] [--repeat N] [--workers N]

Commands are timed from process start to exit. DuckDB's counterpart is a Python process too.
"""

import argparse
import compileall
import operator
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

import engine

ROWS = """
    SELECT i AS id, (hash(i) % 1000)::INTEGER AS shop, hash(i, 1) % 100000 / 100 AS weight,
           (hash(i, 2) % 100000 * 0.01)::DECIMAL(9,2) AS price,
           DATE '2020-01-01' + (i % 1500)::INTEGER AS day, 'item ' || hash(i, 3) % 50 AS kind,
           'note ' || hash(i, 4) % 10000000 AS note
    FROM range({}) AS t(i)
"""
SMALL = "SELECT kind, sum(shop) AS n FROM 'small.parquet' GROUP BY kind ORDER BY kind"
SPREAD = "SELECT kind, sum(shop) AS n FROM 'medium.parquet' GROUP BY kind ORDER BY kind"


def race(name, contenders, agree, repeat, target=""):
    """Alternates between the contenders. The first run of each warms it, and does not count."""
    times = [[] for _ in contenders]
    for _ in range(repeat + 1):
        answers = []
        for run, seconds in zip(contenders, times, strict=True):
            started = time.perf_counter()
            answers.append(run())
            seconds.append(time.perf_counter() - started)
    ours, *peer = (statistics.median(seconds[1:]) for seconds in times)
    beside = f"{peer[0]:9.3f}{ours / peer[0]:9.2f}" if peer else " " * 18
    right = agree(*answers)
    print(f"{name:24}{times[0][0]:9.3f}{ours:9.3f}{beside}  {target:8}{'' if right else 'WRONG'}")
    return right


def cases(folder, options, con, cursor):
    def process(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout

    def tephra(*arguments):
        return lambda: process("-m", "engine", *arguments)

    def copied(sql, path, format="csv"):
        statement = f"COPY ({sql}) TO '{path}' (FORMAT {format})"
        return lambda: process("-c", f"import duckdb; duckdb.sql({statement!r})")

    def digest(name):
        return duckdb.sql(f"SELECT count(*), sum(hash(t)) FROM '{folder}/{name}' AS t").fetchall()

    def same_files(suffix):
        return lambda *_: digest(f"a.{suffix}") == digest(f"b.{suffix}")

    def same_tables(ours, theirs):
        return ours.sort_by("id") == theirs

    def same_frames(ours, theirs):
        return ours.sort_values("id", ignore_index=True).equals(theirs)

    def same_tuples(ours, theirs):
        return sorted(ours) == theirs

    workers = [] if options.workers is None else [f"--workers={options.workers}"]
    query, everything = ["query", *workers], f"SELECT * FROM '{folder}/large.parquet'"
    tenth = f"{everything} WHERE id < {options.rows // 10}"
    spread = [*query, "--set=planner.slice_target=1", "-o", "a.csv", SPREAD]
    yield "--help", [tephra("--help")], lambda text: b"shell" in text, "0.3 s"
    small = [tephra(*query, "-o", "a.csv", SMALL), copied(SMALL, "b.csv")]
    yield "small query", small, same_files("csv"), "1.5 s"
    script = f"import engine; print(engine.sql({SMALL!r}).fetchall())"
    scripts = [lambda s=s: process("-c", s) for s in (script, script.replace("engine", "duckdb"))]
    yield "small query, script", scripts, operator.eq, "1.5 s"
    yield (
        "first distributed query",
        [tephra(*spread), copied(SPREAD, "b.csv")],
        same_files("csv"),
        "4 s",
    )
    arrow = [
        lambda: con.sql(everything).to_arrow(),
        lambda: duckdb.sql(everything).to_arrow_table(),
    ]
    yield "Arrow", arrow, same_tables, "1.5x"
    pandas = [lambda: con.sql(everything).to_pandas(), lambda: duckdb.sql(everything).df()]
    yield "pandas", pandas, same_frames, "1.5x"
    copies = [
        lambda: con.sql(f"COPY ({everything}) TO '{folder}/a.csv' (OVERWRITE)"),
        lambda: duckdb.sql(f"COPY ({everything}) TO '{folder}/b.csv'"),
    ]
    yield "CSV, by COPY", copies, same_files("csv"), "1.5x"
    csv = [tephra(*query, "-o", "a.csv", everything), copied(everything, "b.csv")]
    yield "CSV, command line", csv, same_files("csv"), "1.5x"
    json = [tephra(*query, "-o", "a.jsonl", everything), copied(everything, "b.jsonl", "json")]
    yield "JSONL, command line", json, same_files("jsonl"), ""
    tuples = [lambda: cursor.execute(tenth).fetchall(), lambda: duckdb.execute(tenth).fetchall()]
    yield "DB-API, a tenth", tuples, same_tuples, ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--only", default="", metavar="PATTERN", help="of case names")
    parser.add_argument("--repeat", type=int, default=1, help="warm runs; the median counts")
    parser.add_argument("--workers", type=int, help="default: one for each core")
    options = parser.parse_args()
    # As in an installed package.
    compileall.compile_dir(Path(engine.__file__).parent, quiet=1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        engine.dbapi.connect(workers=options.workers) as con,
    ):
        folder = Path(scratch)
        for name, count in {"small": 1000, "medium": 500_000, "large": options.rows}.items():
            duckdb.sql(f"COPY ({ROWS.format(count)}) TO '{folder}/{name}.parquet'")
        print(f"{'seconds':24}{'first':>9}{'warm':>9}{'DuckDB':>9}{'ratio':>9}  target")
        right = [
            race(name, contenders, agree, options.repeat, target)
            for name, contenders, agree, target in cases(folder, options, con, con.cursor())
            if re.search(options.only, name)
        ]
    return int(not all(right))


if __name__ == "__main__":
    sys.exit(main())
