"""Columns with the same definition are still two, and a grouping set may have just one of them."""

import pytest

ROWS = "FROM (VALUES (0, 5), (1, 5), (1, 6), (NULL, 7)) t(k, j)"


@pytest.mark.parametrize(
    "pairs",
    [
        f"SELECT k, k {ROWS}",
        f"SELECT '', '' {ROWS} ORDER BY 1, 2 LIMIT 3",
        f"SELECT DISTINCT k + 1, k + 1 {ROWS}",
        f"SELECT max(k), max(k) {ROWS} GROUP BY j",
        f"SELECT rank() OVER (ORDER BY k), rank() OVER (ORDER BY k) {ROWS}",
        f"SELECT k, k {ROWS} EXCEPT ALL SELECT 1, 1",
        f"SELECT t.k, k {ROWS} JOIN (SELECT 1 AS k) USING (k)",
        f"SELECT k, v {ROWS}, LATERAL (SELECT k AS v)",
        "SELECT unnest([1, 2]), unnest([1, 2])",
    ],
)
def test_equal_columns_of_a_subquery(db, pairs):
    db.check(f"SELECT a, b, grouping(a, b), count(*) FROM ({pairs}) s(a, b) GROUP BY CUBE (a, b)")


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT k AS a, k AS b, grouping(a), grouping(b), k + 1 {ROWS} GROUP BY ROLLUP (a, b)",
        f"SELECT k AS a, k AS b, sum(k) {ROWS} GROUP BY CUBE (b, a) HAVING a IS NOT NULL",
        f"SELECT 'x', 'x', j, count(*) {ROWS} GROUP BY CUBE (1, 2, 3)",
        f"SELECT *, * {ROWS} GROUP BY ROLLUP (1, 2, 3, 4)",
        f"SELECT (SELECT k + 1) AS a, (SELECT k + 1) AS b {ROWS} GROUP BY ROLLUP (a, b)",
        f"SELECT count(*) FROM (SELECT random() a, random() b {ROWS} GROUP BY a, b) WHERE a = b",
    ],
)
def test_equal_entries_of_the_select_list(db, sql):
    db.check(sql)


def test_one_key_in_two_spellings_is_one_key(con):
    sql = f"SELECT k AS a, count(*) {ROWS} WHERE k = 1 GROUP BY GROUPING SETS (a, (t.k, j))"
    assert sorted(con.sql(sql).fetchall()) == [(1, 1), (1, 1), (1, 2)]
