"""Clauses, joins, subqueries, set operations and CTEs give DuckDB's answers."""

import pytest

import engine

TABLES = """
CREATE TABLE t AS FROM (VALUES (1, 2, 'x'), (1, NULL, 'y'), (2, 3, NULL), (NULL, 4, 'x'),
    (3, 3, 'z'), (3, 3, 'z')) v(a, b, s);
CREATE TABLE u AS FROM (VALUES (1, 5), (2, NULL), (4, 1), (NULL, NULL), (3, 3), (3, 2)) v(a, c);
"""

JOINS = [
    "FROM t JOIN u USING (a)",
    "FROM t NATURAL RIGHT JOIN u",
    "SELECT a, t.*, u.* FROM t FULL JOIN u USING (a)",
    "FROM t FULL JOIN u USING (a) FULL JOIN u v USING (a, c)",
    "FROM t, LATERAL (SELECT c FROM u WHERE u.a >= t.a ORDER BY c LIMIT 2)",
    "FROM t LEFT JOIN LATERAL (SELECT c + b FROM u WHERE u.a = t.a) ON true",
    "FROM t LEFT JOIN u ON u.c IN (SELECT b FROM t)",
    "FROM t RIGHT JOIN u ON EXISTS (FROM t x WHERE x.a = t.a AND x.b = u.c)",
    "FROM t FULL JOIN u ON t.a + 1 IN (SELECT x.a FROM t x WHERE x.b = u.c + t.a)",
    "FROM t ASOF JOIN u ON t.b >= u.c",
    "FROM t ASOF LEFT JOIN u ON t.a = u.a AND u.c > t.b - 1",
    "FROM (SELECT 1 AS a, 2 AS a) x, (t JOIN u ON t.a = u.c) y",
]
SUBQUERIES = [
    "SELECT a, (SELECT count(*) FROM u WHERE u.a < t.a) FROM t",
    "SELECT a, (SELECT (SELECT max(x.b + c) FROM t x WHERE x.a <= t.a) FROM u WHERE c = 5) FROM t",
    "SELECT a, (SELECT sum(t.b)), (SELECT count(*) FROM u WHERE c > min(t.b)) FROM t GROUP BY a",
    "SELECT a, (SELECT max(r) FROM (SELECT rank() OVER (ORDER BY c) r FROM u WHERE c > b)) FROM t",
    "FROM t WHERE b IN (SELECT c FROM u WHERE u.a = t.a EXCEPT ALL SELECT t.a - 1)",
    "SELECT (a, b) IN (SELECT a, c FROM u), (a, b) NOT IN (SELECT a, c FROM u WHERE c > 0) FROM t",
    "SELECT a > ALL (SELECT c FROM u WHERE c < t.b), a = ANY ([1, 3]) FROM t",
    "SELECT a <> ALL ((SELECT 1) UNION (SELECT c FROM u WHERE c = 3)) FROM t",
    "SELECT a + 1 AS k, k IN (SELECT c + k - 3 FROM u) FROM t GROUP BY k",
    "SELECT a, (SELECT count(*) FROM u WHERE u.a = t.a) FROM t GROUP BY ROLLUP (a)",
    "SELECT (SELECT min(c) FROM u WHERE u.a = t.a), count(*) FROM t GROUP BY 1",
    "SELECT a, ARRAY(SELECT c FROM u WHERE u.a = t.a ORDER BY c DESC) FROM t",
    "FROM t ORDER BY ALL LIMIT (SELECT min(c) + 1 FROM u) OFFSET (SELECT 1)",
]
GROUPS = [
    "SELECT a, s, grouping(a, s), sum(b), count(*) FROM t GROUP BY CUBE (a, s)",
    "SELECT a, count(DISTINCT b), median(b) FROM t GROUP BY GROUPING SETS ((a), (), (), (a, s))",
    "SELECT a, count(*), sum(b) FILTER (s = 'x') FROM t WHERE b > 9 GROUP BY ROLLUP (a)",
    "SELECT a + 1, s, min(b) FROM t GROUP BY ALL",
    "SELECT a, sum(b) AS b FROM t GROUP BY a HAVING b > 3",
    "SELECT string_agg(s, '' ORDER BY b DESC, s), list(DISTINCT a ORDER BY a) FROM t",
    "SELECT percentile_disc(0.25) WITHIN GROUP (ORDER BY b DESC) FROM t",
    "SELECT string_agg(s, '') FROM (FROM t ORDER BY s DESC)",
]
SETS = [
    *(
        f"SELECT a, b FROM t {operator} {all} SELECT a, c FROM u"
        for operator in ("UNION", "INTERSECT", "EXCEPT")
        for all in ("", "ALL")
    ),
    "FROM t UNION ALL BY NAME FROM u",
    "SELECT a FROM t UNION SELECT 1.5 INTERSECT SELECT c FROM u",
    "VALUES (1, (SELECT max(a) FROM t)), (2, 7)",
]
CTES = [
    "WITH x AS MATERIALIZED (FROM t) SELECT p.s, q.b FROM x p JOIN x q ON p.a = q.b",
    "WITH x AS MATERIALIZED (FROM t) FROM x WHERE a = 1 UNION ALL FROM x WHERE a = 3",
    "SELECT (WITH x AS (FROM u WHERE u.a = t.a) SELECT count(*) FROM x, x y) FROM t",
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT c FROM r JOIN u ON u.a <= n + 1) FROM r",
    "WITH RECURSIVE r(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM r) FROM r LIMIT 5",
    "SELECT (WITH RECURSIVE r(n) AS (SELECT a UNION ALL SELECT n + 1 FROM r WHERE n < b)"
    " SELECT sum(n) FROM r) FROM t",
]
LISTS = [
    "SELECT * EXCLUDE (a) REPLACE (s || '!' AS s) RENAME (b AS z) FROM t",
    "SELECT min(COLUMNS('a|b')) FROM t",
    "SELECT * ILIKE 'A%', t.* NOT LIKE 'a', * EXCLUDE (a) SIMILAR TO '[ab]' FROM t",
    "FROM (FROM u UNION ALL SELECT * EXCLUDE (s) FROM t ORDER BY b, a LIMIT 4)",
    "SELECT a AS x, x + 1 AS y, (SELECT y) FROM t WHERE y > 2",
    "SELECT DISTINCT ON (a) a, b FROM t ORDER BY a, b DESC",
    "FROM t SELECT #2",
    "SELECT t FROM t",
    "FROM t ORDER BY ALL DESC LIMIT 50% OFFSET 1",
    "DESCRIBE SELECT a, b + 0.5 AS c FROM t",
    "SELECT 1e2-1, 0.1e0+0.2e0+1e1-1e-1, DATE '2024-02-29'::VARCHAR",
    "SELECT extract(dow FROM DATE '2024-02-29'), \"right\"('ab', 1)",
]
SERIES = [
    "SELECT sum(i), count(*) FROM range(-5, 300000, 7) r(i)",
    "FROM generate_series(5, 0, -2) WITH ORDINALITY",
    "FROM t LEFT JOIN LATERAL range(a) r(i) ON i > 0",
    "FROM range(DATE '2024-01-01', DATE '2024-01-03', INTERVAL 12 HOUR)",
    "FROM generate_series(DATE '2024-01-31', DATE '2024-05-29', INTERVAL 1 MONTH)",
    "FROM t, unnest([a, b]) WITH ORDINALITY x(v, n)",
    "SELECT a, unnest([a, b, 7]), unnest(range(a)) FROM t",
    "SELECT unnest([[{'p': 1, 'q': 2}], [], NULL], recursive := true)",
]


@pytest.mark.parametrize("sql", JOINS + SUBQUERIES + GROUPS + SETS + CTES + LISTS + SERIES)
def test_answer(db, sql):
    db.setup(TABLES).check(sql)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT (SELECT c FROM u WHERE u.a = t.a) FROM t", "more than one row"),
        ("SELECT a FROM t, u", "ambiguous"),
        ("FROM t JOIN u USING (b)", "both sides"),
        ("FROM t LEFT JOIN u", "needs ON"),
        ("FROM t RIGHT JOIN LATERAL (SELECT t.a) ON true", "cannot read"),
        ("SELECT a FROM t UNION SELECT a, c FROM u", "1 and 2 columns"),
        ("FROM t WHERE sum(a) > 1", "not allowed in WHERE"),
        ("SELECT grouping(b) FROM t GROUP BY a", "GROUPING"),
        ("FROM t QUALIFY a > 1", "needs a window"),
        ("FROM range(1, 5, 0)", "cannot be zero"),
        ("FROM t LIMIT -1", "out of range"),
    ],
)
def test_error(db, sql, message):
    db.setup(TABLES).check_error(sql, message)


def test_ungrouped_column_is_pointed_at(db):
    with pytest.raises(engine.Error) as caught:
        db.setup(TABLES).con.sql("SELECT sum(b), s FROM t GROUP BY a")
    assert tuple(caught.value.span) == (15, 16)


@pytest.mark.parametrize("slice_target", [1, 100_000])
@pytest.mark.parametrize(
    "sql",
    [
        "WITH x AS (SELECT random() AS r FROM range(50)) SELECT count(*) FROM x JOIN x y USING (r)",
        "SELECT sum((SELECT count(*) FROM range(1) WHERE range < r + 1))"
        " FROM (SELECT random() AS r FROM range(50))",
    ],
)
def test_rows_that_vary_between_runs_are_computed_once(con, sql, slice_target):
    con.sql(f"SET planner.slice_target = {slice_target}")
    assert con.sql(sql).fetchall() == [(50,)]


def test_each_random_entry_is_a_value_of_its_own(con):
    rows = con.sql("SELECT random() AS a, random() AS b FROM range(99) ORDER BY a").fetchall()
    assert rows == sorted(rows) != sorted(rows, key=lambda row: row[1])
    with pytest.raises(engine.Error, match="another value"):
        con.sql("SELECT random() AS a, a + 1")


def test_every_plan_of_a_recursion_is_right(db):
    step = "SELECT n + 1 FROM u FULL JOIN r ON n = a WHERE coalesce(n, 9) < 4"
    sql = f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL {step}) FROM r"
    assert db.setup(TABLES).con.validate(sql).ok


def test_costly_cte_is_computed_once(con, tpch):
    con.register_dir(tpch)
    con.sql("SET planner.slice_target = 1000")
    plan = con.explain(
        "WITH x AS (SELECT l_partkey k, count(*) n FROM lineitem GROUP BY 1)"
        " FROM x JOIN x y ON x.k = y.n"
    )
    assert plan.count("Scan(table=") == 1
