"""Window functions give DuckDB's answers, also where a partition does not fit in memory."""

import pytest

import engine
from tests.support.database import PLAN_VARIANTS, Database

TABLE = """
CREATE TABLE t AS SELECT i::INTEGER AS id, (i % 3)::INTEGER AS p,
    CASE WHEN i % 11 > 0 THEN i * 7 % 23 END::INTEGER AS k,
    CASE WHEN i % 5 > 0 THEN i * 13 % 17 END::INTEGER AS v, (i % 9 / 4)::DOUBLE AS x,
    chr(97 + (i * i % 7)::INTEGER) AS s, DATE '2024-01-01' + (i * 3 % 40)::INTEGER AS d
FROM range({rows}) r(i)
"""
FRAMES = [
    "ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING",
    "ORDER BY id ROWS BETWEEN 60 PRECEDING AND p FOLLOWING EXCLUDE CURRENT ROW",
    "ORDER BY id DESC ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
    "ORDER BY k",
    "ORDER BY k DESC NULLS FIRST RANGE BETWEEN 3 PRECEDING AND 6 FOLLOWING EXCLUDE TIES",
    "ORDER BY x RANGE BETWEEN 1 PRECEDING AND 0.25 PRECEDING",
    "ORDER BY d RANGE BETWEEN INTERVAL 9 DAY PRECEDING AND CURRENT ROW EXCLUDE GROUP",
    "ORDER BY k GROUPS BETWEEN 1 PRECEDING AND 9 FOLLOWING",
    "",
]
AGGREGATES = [
    *("count(*)", "sum(v)", "sum(x)", "avg(v)", "max(s)", "min(v) FILTER (k > 5)", "var_pop(v)"),
    *("count(DISTINCT v)", "sum(DISTINCT v)", "median(v)", "quantile_disc(s, 0.3)"),
    *("entropy(v)", "entropy(p)", "var_pop(DISTINCT v)", "min(x)"),
    *("string_agg(s, '' ORDER BY id)", "first_value(v ORDER BY s, id IGNORE NULLS)"),
]
BY_PLACE = [
    *("row_number()", "ntile(7)", "lag(v)", "lead(s, 3, '-')", "lag(v, p IGNORE NULLS)"),
    *("first_value(v)", "last_value(v IGNORE NULLS)", "nth_value(s, 3)"),
]
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]


def over(calls, window):
    return (
        f"SELECT id, {', '.join(f'{call} OVER w' for call in calls)} FROM t WINDOW w AS ({window})"
    )


@pytest.fixture
def small(db):
    return db.setup(TABLE.format(rows=300))


@pytest.mark.parametrize("frame", FRAMES)
def test_aggregates(small, frame):
    small.check(over(AGGREGATES, f"PARTITION BY p {frame}"), variants=PLAN_VARIANTS[:2])


LARGE_FRAMES = [
    "ORDER BY id ROWS BETWEEN 401 PRECEDING AND 200 FOLLOWING EXCLUDE CURRENT ROW",
    "ORDER BY id ROWS BETWEEN id * 37 % 900 PRECEDING AND id * 11 % 500 FOLLOWING",
    "ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
]


@pytest.mark.parametrize("frame", LARGE_FRAMES)
def test_distributions_of_large_frames(db, frame):
    # DuckDB breaks a window's ties for the mode in its own way, so the frame's list is the witness.
    db.setup(TABLE.format(rows=1000))
    for call, value in [("mad", "v"), ("mad", "id * id % 101"), ("mad", "d"), ("mode", "s")]:
        listed = f"list_aggregate(list({value}) OVER w, '{call}')"
        rows = db.con.sql(over([f"{call}({value}) OVER w, {listed}, count(*)"], frame)).fetchall()
        assert [row[1] for row in rows] == [row[2] for row in rows]
    db.check(over(["mad(id * id % 101)", "entropy(k)"], frame), variants=[{}])


@pytest.mark.parametrize(
    "sql",
    [
        *(over(BY_PLACE, f"PARTITION BY s {frame}") for frame in FRAMES[:3]),
        over(RANKS, "PARTITION BY p ORDER BY k DESC"),
        over(["rank(ORDER BY k)", "row_number(ORDER BY v, id)"], FRAMES[0]),
        over(["sum(v)", "count(DISTINCT s)"], "PARTITION BY k"),
        over(["avg(v)"], ""),
        "SELECT p, rank() OVER (ORDER BY sum(v), p) FROM t GROUP BY ROLLUP (p)",
        "SELECT id, row_number() OVER (PARTITION BY k ORDER BY id) AS n FROM t QUALIFY n < 3",
        "SELECT id, row_number() OVER () FROM (FROM t ORDER BY k, id)",
        "FROM (SELECT p, k, sum(v) OVER (PARTITION BY p ORDER BY k) FROM t) WHERE p = 1 AND k > 9",
    ],
)
def test_answer(small, sql):
    small.check(sql)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT rank() FROM t", "window function"),
        ("FROM t WHERE rank() OVER () > 1", "not allowed"),
        ("SELECT sum(rank() OVER ()) OVER () FROM t", "nested"),
        ("SELECT sum(v) OVER w FROM t", "does not exist"),
        ("SELECT sum(v) OVER (ORDER BY id ROWS -1 PRECEDING) FROM t", "negative"),
        ("SELECT ntile(0) OVER () FROM t", "greater than zero"),
        ("SELECT sum(v) OVER (ORDER BY k, id RANGE 1 PRECEDING) FROM t", "exactly one"),
    ],
)
def test_error(small, sql, message):
    small.check_error(sql, message)


@pytest.mark.parametrize(
    "sql",
    [
        over([*RANKS, "sum(v)", "max(s)"], "ORDER BY k, d, s"),
        over([*BY_PLACE[:4], "sum(x)", "first_value(v)"], "PARTITION BY id < 99 ORDER BY id"),
        over(["min(v)", "count(v)", "last_value(v)"], FRAMES[2]),
        over(["median(v)", "sum(v)"], f"PARTITION BY p = 0 {FRAMES[1]}"),
        "SELECT id, sum(v) OVER () FROM (FROM t UNION ALL FROM t WHERE id = 1)",
    ],
)
def test_partition_larger_than_memory(tmp_path, sql):
    with engine.connect(workers=0, memory_limit="2MB") as con:
        Database(con, tmp_path).setup(TABLE.format(rows=60_000)).check(sql, variants=[{}])
