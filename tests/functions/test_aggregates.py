"""Aggregates, in one phase and in two."""

import pytest

TABLE = """CREATE TABLE t AS SELECT i, i % 5 AS g,
    CASE WHEN i % 5 < 4 AND i % 7 > 0 THEN (i * 37 % 23 - 9)::INT END AS n,
    sin(i) * 10 AS x, (n / 4)::DECIMAL(9, 2) AS m, (n || repeat('7', 25))::DECIMAL(38, 4) AS wide,
    's' || n AS s, DATE '2020-01-01' + n AS d, [n, g] AS pair FROM range(90) r(i)"""
SPAN = "to_hours(n * 7) + to_months(n % 2)"


@pytest.mark.parametrize(
    "calls",
    [
        "var_samp(n), var_pop(x), stddev(m), stddev_pop(n), sem(n), stddev(DISTINCT n)",
        "skewness(n), kurtosis(x), kurtosis_pop(n), var_pop(0.1), covar_pop(x, n)",
        "corr(x, n), regr_slope(x, n), regr_intercept(x, n), regr_r2(x, n), regr_count(x, n)",
        "regr_avgx(x, n), regr_avgy(x, n), regr_sxx(x, n), regr_syy(x, n), regr_sxy(x, n)",
        "median(n), median(x), median(m), median(s), median(d), mad(n), mad(m), mad(d)",
        "quantile_cont(x, 0.9), quantile_cont(m, [0, 0.3, 1]), quantile_cont(n, -0.2)",
        "quantile_disc(n, 0.3), quantile(s, [0.1, 0.5]), quantile(wide, 1), quantile(x, -0.25)",
        f"sum(wide), sum(n > 0), avg(wide), avg(d), avg({SPAN}), median({SPAN}), covar_samp(n, x)",
        "sum(n * 400000000000000000), product(x / 9), geomean(i + 1), fsum(x), wavg(n, i)",
        "arg_min(s, x), arg_max(pair, x), arg_max_null(s, x), max(x, 3), arg_min(i, x, 2)",
        "first(n ORDER BY i), last(s ORDER BY i), any_value(n ORDER BY i DESC), first(g) * 0",
        "string_agg(s ORDER BY i), string_agg(DISTINCT s, 'é|' ORDER BY s), len(listagg(n, ''))",
        "list(n ORDER BY i), list_sort(list(s)), min(pair), max({'s': s}), count(DISTINCT pair)",
        "bool_and(n > -9), bool_or(n > 12), count_if(n > 0), bit_and(n), bit_or(n)",
        "bit_xor(wide::HUGEINT), mode(n ORDER BY i), entropy(s), histogram(n % 3)",
    ],
)
def test_agrees_with_duckdb(db, calls):
    db.setup(TABLE)
    db.check(f"SELECT g, {calls} FROM t GROUP BY g")
    db.check(f"SELECT {calls} FROM t WHERE i % 30 <> 3", variants=[{"planner.slice_target": 1}])
    db.check(f"SELECT {calls} FROM t WHERE x > 99", variants=[{"planner.slice_target": 1}])
    # No value counts, though the columns are as wide as ever.
    blanks = ", ".join(f"CASE WHEN x > 99 THEN {name} END AS {name}" for name in ("n", "m", "wide"))
    db.check(f"SELECT g, {calls} FROM (SELECT * REPLACE ({blanks}) FROM t) GROUP BY g")


def test_a_wide_sum_of_no_rows_is_null(db):
    db.setup(TABLE).check("SELECT sum(wide) FILTER (x > 99), avg(wide) FILTER (x > 99) FROM t")


def test_variance_keeps_its_digits_beside_a_large_mean(db):
    db.setup("CREATE TABLE t AS SELECT 1e12 + i % 3 AS x FROM range(30000) r(i)")
    [variance] = db.answer("SELECT var_pop(x) FROM t", {"planner.slice_target": 1})[0].to_pylist()
    assert variance == pytest.approx(2 / 3, rel=1e-9)


def test_quantiles_of_sorted_and_of_repeated_values(db):
    db.setup("CREATE TABLE t AS SELECT i, i % 3 AS few FROM range(50000) r(i)")
    db.check(
        "SELECT few, median(i), median(-i), quantile_cont(few, [0.1, 0.9]) FROM t GROUP BY few"
    )


def test_approximate_count_is_exact_when_small_and_close_when_large(db):
    db.setup("CREATE TABLE t AS SELECT i FROM range(200000) r(i)")
    calls = (
        f"approx_count_distinct({each})" for each in ("i % 4000", "i", "'v' || i % 50000", "NULL")
    )
    answer = db.answer(f"SELECT {', '.join(calls)} FROM t", {"planner.slice_target": 1})
    few, many, texts, none = (column[0].as_py() for column in answer.columns)
    assert (few, none) == (4000, 0)
    assert (many, texts) == pytest.approx((200_000, 50_000), rel=0.05)


@pytest.mark.parametrize("key", ["pair", "{'s': s, 'p': [x > 0]}", "MAP {g: s}", "[[s], [], NULL]"])
def test_nested_values_are_keys(db, key):
    db.setup(TABLE).setup(f"CREATE TABLE u AS SELECT i, CASE WHEN i > 2 THEN {key} END k FROM t")
    db.check("SELECT k, count(*) FROM u GROUP BY k")
    db.check("SELECT a.i, b.i, b.k FROM u a JOIN u b ON a.k = b.k")
    db.check("SELECT k, i FROM u ORDER BY k DESC, i", ordered=True)


@pytest.mark.parametrize("call", ["quantile(n, 2)", "quantile(n, x)", "string_agg(s, s)", "sum(s)"])
def test_refuses_as_duckdb_does(db, call):
    db.setup(TABLE).check_error(f"SELECT {call} FROM t")
