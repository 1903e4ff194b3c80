"""Views, tables in memory, parameters, and the limits on SQL text."""

from decimal import Decimal

import pytest

import engine


def test_view_follows_its_table(con):
    con.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v(b) AS SELECT a + 1 FROM t")
    con.sql("INSERT INTO t VALUES (5)")
    assert con.sql("SELECT b FROM v ORDER BY b").fetchall() == [(2,), (6,)]
    assert con.sql("SHOW TABLES").fetchall() == [("t",), ("v",)]
    con.sql("DROP VIEW v; DROP TABLE t; DROP TABLE IF EXISTS t")
    assert con.sql("SHOW TABLES").fetchall() == []


def test_insert_casts_and_fills_in(con):
    con.sql("CREATE TEMP TABLE t (a INTEGER, s VARCHAR, d DECIMAL(5, 2))")
    con.sql("INSERT INTO t VALUES (1, 'x', 1.234), ('2', 3, NULL)")
    con.sql("INSERT INTO t (d, a) SELECT 7, ?", [3])
    con.sql("INSERT INTO t BY NAME SELECT 'y' AS s")
    assert con.sql("FROM t ORDER BY a").fetchall() == [
        (1, "x", Decimal("1.23")),
        (2, "3", None),
        (3, None, Decimal("7.00")),
        (None, "y", None),
    ]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("CREATE TABLE t AS SELECT 2", "exists already"),
        ("CREATE OR REPLACE VIEW t AS SELECT 2", "is a table"),
        ("CREATE OR REPLACE VIEW v AS FROM v", "in terms of itself"),
        ("CREATE VIEW w AS SELECT b FROM t", '"b" does not exist'),
        ("DROP TABLE v", "is a view"),
        ("INSERT INTO t VALUES (1, 2)", "do not fit"),
        ("CREATE TABLE k (a INTEGER PRIMARY KEY)", "not supported"),
        ("CREATE INDEX i ON t (a)", "not supported"),
        ("SELEC 1", "syntax error"),
    ],
)
def test_refused(con, sql, message):
    con.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v AS FROM t")
    with pytest.raises(engine.Error, match=message):
        con.sql(sql)
    assert con.sql("FROM v").fetchall() == [(1,)]


def test_parameters(con):
    assert con.sql("FROM range(?) SELECT ? LIMIT ?", [5, "a", 1]).fetchall() == [("a",)]
    assert con.sql("SELECT $2, $1, $2", [1, 2]).fetchall() == [(2, 1, 2)]
    assert con.sql("SELECT $low + $High", {"low": 1, "high": 2}).fetchall() == [(3,)]
    for sql, values in [("SELECT ?", []), ("SELECT $a", [1]), ("SELECT $a", {"a": 1, "b": 2})]:
        with pytest.raises(engine.Error, match="parameter"):
            con.sql(sql, values)


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        (f"FROM range(9) r(a) WHERE a IN ({', '.join(map(str, range(5, 10_005)))})", 4),
        ("FROM range(9) r(a) WHERE " + " OR ".join(f"a = {n + 5}" for n in range(2000)), 4),
        (" UNION ".join(f"SELECT {n % 150}" for n in range(201)), 150),
        ("SELECT " + "(" * 1000 + "1" + ")" * 1000, 1),
        ("SELECT " + "abs(" * 990 + "range" + ")" * 990 + " FROM range(2)", 2),
        (
            "FROM ("
            + "SELECT a * a AS a FROM (" * 60
            + "FROM range(2) r(a)"
            + ")" * 61
            + " WHERE a",
            1,
        ),
    ],
    ids=["in", "or", "union", "parentheses", "calls", "subqueries"],
)
def test_large_sql_works(con, sql, count):
    assert len(con.sql(sql).fetchall()) == count


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT " + "(" * 1001 + "1" + ")" * 1001, "nests more than"),
        ("SELECT 1" + " + 1" * 1100, "nests more than"),
        ("SELECT 1 a0" + "".join(f", a{n} + a{n} a{n + 1}" for n in range(40)), "parts"),
        ("SELECT 1 GROUP BY CUBE (" + "1, " * 20 + "1)", "grouping sets"),
        ("SELECT 1" + " " * (16 << 20), "longer than"),
    ],
    ids=["parentheses", "sum", "aliases", "cube", "length"],
)
def test_sql_past_a_limit_is_refused(con, sql, message):
    with pytest.raises(engine.Error, match=message):
        con.sql(sql)
