"""Every scalar function, on awkward values."""

import re
from pathlib import Path

import pytest

import engine
from tests.support.rowwise import check_rows

HERE = Path(__file__).parent
SAMPLES = re.findall(r"^(\w+) ([^:\n]+):(.*(?:\n .*)*)", (HERE / "samples.txt").read_text(), re.M)
EXPRESSIONS = re.findall(r"^[^#\n].*", (HERE / "expressions.txt").read_text(), re.M)


@pytest.fixture(scope="module")
def samples(oracle):
    for name, type, values in SAMPLES:
        oracle.execute(f"CREATE TABLE {name}_samples(x {type})")
        item = r"(?:'(?:[^']|'')*'|\[[^]]*\]|\{[^}]*\}|\([^)]*\)|[^,])+"
        for value in [*re.findall(item, values), "NULL"]:
            oracle.execute(f"INSERT INTO {name}_samples VALUES ({value})")
    return oracle


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_agrees_with_duckdb(con, samples, expression):
    names = dict.fromkeys(re.findall(r"\$([a-z]+\d?)", expression))
    columns = ", ".join(f"_{name}.x AS _{name}" for name in names)
    tables = ", ".join(f"{name.rstrip('23')}_samples _{name}" for name in names)
    samples.execute(
        f"CREATE OR REPLACE TABLE t AS SELECT row_number() OVER () AS id, {columns} FROM {tables}"
    )
    expression = re.sub(r"\$(?=[a-z])", "_", expression)
    # Arrow has no 128-bit integer, so one arrives as a decimal.
    check_rows(con, samples, expression, expression.replace("_huge", "_huge::HUGEINT"))


def test_many_rows_of_few_values_take_the_shortcuts(db):
    db.setup("""CREATE TABLE t AS SELECT i, 'v' || i % 7 AS s,
        DATE '2023-12-25' + (i % 40)::INT AS d,
        TIMESTAMP '1969-12-01' + INTERVAL (i * 17) MINUTE AS ts FROM range(6000) r(i)""")
    db.check("""SELECT i, upper(s), s LIKE '_3', monthname(d), d + INTERVAL 1 MONTH,
        week(ts), year(ts), date_trunc('month', ts),
        CASE WHEN s = 'v0' THEN 0 ELSE 9 // s[2]::INT END FROM t""")


def test_the_clock_is_read_once_a_statement(con):
    sql = "SELECT now() = current_timestamp, (SELECT now())::DATE = today(), year(now()) > 2000"
    assert con.sql(sql).fetchall() == [(True, True, True)]


def test_random_differs_by_row(con):
    sql = (
        "SELECT count(DISTINCT r), min(r) >= 0, max(r) < 1 FROM (SELECT random() r FROM range(99))"
    )
    assert con.sql(sql).fetchall() == [(99, True, True)]


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("lenght('a')", engine.BindError, 'did you mean "length"'),
        ("jaccard('a', 'b')", engine.UnsupportedError, '"jaccard"'),
        ("length(1)", engine.BindError, r"does not take \(INTEGER\)"),
        ("1::INTEGR", engine.BindError, "does not exist"),
        ("repeat([1], 2)", engine.UnsupportedError, "INTEGER"),
        ("time_bucket(INTERVAL 1 HOUR, TIME '01:30')", engine.UnsupportedError, "time_bucket"),
        ("'a'::UUID", engine.UnsupportedError, "UUID"),
        ("'x1'::INT", engine.DataError, "'x1' from VARCHAR to INTEGER"),
        ("regexp_matches('a', '(')", engine.DataError, "regular expression"),
        ("timezone('Europe/Pariss', now())", engine.DataError, "Europe/Paris"),
        ("date_part('yeer', now())", engine.DataError, 'did you mean "year"'),
        ("{'a': 1}.b", engine.BindError, 'no field "b"'),
        ("repeat('ab', 9000000000)", engine.DataError, "2 GiB"),
        ("range(9000000000)", engine.DataError, "elements"),
        ("~1 + 1", engine.UnsupportedError, "parentheses"),
        ("error('stop')", engine.DataError, "stop"),
    ],
)
def test_errors_name_their_cause(con, expression, error, message):
    with pytest.raises(error, match=message):
        con.sql(f"SELECT {expression}").to_arrow()


def test_no_function_of_duckdb_is_called_a_misspelling_or_crashes_on_null(con, oracle):
    listed = oracle.sql("""SELECT DISTINCT function_name FROM duckdb_functions()
        WHERE function_type IN ('scalar', 'aggregate', 'macro')
        AND function_name SIMILAR TO '[a-z]\\w*' AND function_name NOT LIKE 'collate%'""")
    for (name,) in listed.fetchall():
        try:
            con.sql(f"SELECT {name}(NULL)").to_arrow()
        except engine.Error as error:
            assert "does not exist" not in error.message


@pytest.mark.parametrize(
    "items",
    [
        "-a, -1, 1.50, 1e2, true, NULL, 'a''b', a::INT, TRY_CAST(a AS DECIMAL(4, 1)), [a]::INT[]",
        "a IS NOT NULL, a NOT IN (1, 2), a BETWEEN 1 AND 2, a = 1 AND a < 2 OR NOT a > 3",
        "CASE a WHEN 1 THEN 2 END, ifnull(a, 2), nullif(a, 2), a IS DISTINCT FROM 2, t.a + 1",
        "s NOT ILIKE 'b', s LIKE 'b' ESCAPE 'c', s || s, trim(LEADING 'a' FROM s), left(s, 1)",
        "DATE '2020-01-01' + INTERVAL 1 DAY, [1][1:2], {'x': a}, (a, s), a IN (SELECT abs(a))",
        "count(*), count(DISTINCT a), SUM(a) FILTER (WHERE a > 0), list(s ORDER BY a DESC)",
        "sum(a) OVER (PARTITION BY s ORDER BY a ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)",
    ],
)
def test_columns_have_duckdbs_names(con, oracle, items):
    sql = f"SELECT {items} FROM (SELECT 1 AS a, 'x' AS s) t"
    assert con.sql(sql).to_arrow().column_names == oracle.sql(sql).columns
