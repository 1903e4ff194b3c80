"""Compare an expression with DuckDB row by row, where some rows may raise."""

import duckdb
import pytest

import engine
from engine.validate.compare import difference

_RAISING_ROWS_TRIED = 6


def check_rows(con, oracle, expression, seen_by_tephra=None):
    """Check `expression` on the oracle's table `t`, whose column `id` counts from 1.

    Rows on which DuckDB raises must raise alone; all others must agree in value and type.
    """
    ours = f"SELECT id, {seen_by_tephra or expression} FROM t"
    rows = oracle.table("t").to_arrow_table()

    def expect(test):
        source = f"(FROM t WHERE {test} OFFSET 0)"
        return oracle.sql(f"SELECT id, {expression} FROM {source} ORDER BY id").to_arrow_table()

    def raising(first, last):
        try:
            expect(f"id BETWEEN {first} AND {last}")
        except duckdb.Error, OSError:
            middle = (first + last) // 2
            return [first] if first == last else raising(first, middle) + raising(middle + 1, last)
        return []

    failures = raising(1, len(rows))
    for row in failures[:: 1 + len(failures) // _RAISING_ROWS_TRIED]:
        con.register("t", rows.slice(row - 1, 1))
        with pytest.raises(engine.Error):
            con.sql(ours).to_arrow()
            pytest.fail(f"{expression} should raise on {rows.slice(row - 1, 1)}")
    if len(failures) < len(rows):
        rest = f"id NOT IN ({', '.join(map(str, [0, *failures]))})"
        con.register("t", oracle.sql(f"FROM t WHERE {rest}").to_arrow_table())
        expected, actual = expect(rest), con.sql(ours).to_arrow()
        assert actual.schema.types == expected.schema.types, expression
        assert difference(expected, actual) is None, expression
