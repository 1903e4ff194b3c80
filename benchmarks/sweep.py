"""Time the cases of sweep.sql, one for each feature, on generated and mostly unsorted data.

python benchmarks/sweep.py DATA [--rows N]
"""

import re
import sys
from pathlib import Path

import duckdb
import timing

CASES = Path(__file__).with_suffix(".sql")
FILES = 4
WORDS = "['ash', 'lava', 'tuff', 'vent', 'magma', 'basalt', 'pumice', 'crater', 'scoria', 'dome']"

# `pick(salt, n)` is a number below n that is the same in every run.
FACTS = """
SELECT i AS seq, (i * 1000003) % {rows} AS id, pick(i, 1, 10)::INT AS k10,
  pick(i, 2, 1000)::INT AS k1k, pick(i, 3, 100000)::INT AS k100k, pick(i, 4, {keys}) AS ref,
  pick(ref, 5, 9000000000000000000) AS sparse, 'city ' || pick(i, 6, 200) AS city,
  printf('item-%08d', ref) AS code,
  concat_ws(' ', word(i, 7), word(i, 8), word(i, 9), word(i, 10), pick(i, 11, 100000)) AS note,
  (pick(i, 12, 1000000) / 100)::DECIMAL(12, 2) AS amount,
  (pick(i, 13, 1000000000000000000)::DECIMAL(24, 0) * 12.3457)::DECIMAL(28, 4) AS wide,
  pick(i, 14, 9000000000000000) / 1.5e15 - 3 AS x,
  DATE '2015-01-01' + pick(i, 15, 3650)::INT AS day,
  make_timestamp(1420070400000000 + pick(i, 16, 315360000000000)) AS moment,
  CASE WHEN pick(i, 17, 10) > 6 THEN pick(i, 18, 100) END AS holes,
  CASE WHEN pick(i, 19, 2) = 0 THEN pick(i, 20, {keys}) END AS gaps
FROM range({start}, {stop}) r(i)
"""
DIMS = """
SELECT (i * 1000003) % {keys} AS key, pick(i, 1, 10)::INT AS tier, pick(i, 2, 100)::INT AS weight,
  pick(i, 3, 100000)::INT AS bucket, pick(key, 5, 9000000000000000000) AS sparse,
  printf('item-%08d', key) AS code
FROM range({start}, {stop}) r(i)
"""


def generate(folder, rows):
    con = duckdb.connect(config={"autoinstall_known_extensions": False})
    con.execute("SET enable_progress_bar = false")
    con.execute("CREATE MACRO pick(i, salt, n) AS (hash(i * 64 + salt) % n::UBIGINT)::BIGINT")
    con.execute(f"CREATE MACRO word(i, salt) AS {WORDS}[pick(i, salt, 10) + 1]")
    keys = rows // 10
    for name, query, size in (("facts", FACTS, rows), ("dims", DIMS, keys)):
        (folder / name).mkdir(parents=True)
        for part in range(FILES):
            start, stop = size * part // FILES, size * (part + 1) // FILES
            relation = con.sql(query.format(rows=rows, keys=keys, start=start, stop=stop))
            relation.write_parquet(str(folder / name / f"{part}.parquet"))


def read_cases(path=CASES):
    text = path.read_text()
    return dict(re.findall(r"^-- (\w+)\n(.*?);", text, re.MULTILINE | re.DOTALL))


def main():
    parser = timing.argument_parser(__doc__)
    parser.add_argument("data", type=Path, help="where the generated tables are kept")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--cases", type=Path, default=CASES, help="such as functions.sql")
    options = parser.parse_args()
    folder = options.data / str(options.rows)
    if not folder.exists():
        generate(folder, options.rows)
    return int(timing.compare(read_cases(options.cases), folder, options) > 0)


if __name__ == "__main__":
    sys.exit(main())
