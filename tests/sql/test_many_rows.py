"""Shortcuts that only tables of some size take give DuckDB's answers too."""

import pytest

import engine
from tests.support.database import FILES_PER_TABLE, Database

TABLES = """
CREATE TABLE sales AS SELECT i::INTEGER AS id,
    CASE WHEN i % 13 > 0 THEN hash(i, 1) % 5000 END::INTEGER AS item,
    (hash(i, 2) % 900)::INTEGER AS day,
    CASE WHEN i % 7 > 0 THEN (hash(i, 3) % 2000)::INTEGER / 8 - 100 END AS price
FROM range(300000) r(i);
CREATE TABLE items AS SELECT i::INTEGER AS item, 'product ' || hash(i) AS name,
    CASE WHEN i % 9 > 0 THEN 'brand ' || i % 1500 END AS brand, 'kind ' || i % 5 AS kind,
    CASE WHEN i % 50 > 0 THEN i * 60 END::BIGINT AS low, (i * 60 + i % 4 * 45)::BIGINT AS high
FROM range(5000) r(i)
"""
SPREAD = [{}, {"exec.partitions": 3, "planner.enable_eager_agg": False}]
SOLD = "FROM sales JOIN items USING (item)"
LEADERS = [
    "rank() OVER (PARTITION BY day ORDER BY price DESC NULLS FIRST) <= 3",
    "rank() OVER (PARTITION BY item ORDER BY price) < 4",
    "row_number() OVER (ORDER BY price, id) = 9",
    "row_number() OVER (PARTITION BY day % 3 ORDER BY 'number ' || item DESC, id) <= 70",
]
BANDS = [
    "JOIN items i ON id BETWEEN low AND high",
    "LEFT JOIN items i ON id > low AND high > id AND i.item % 3 = day % 3 + 0 * id * low",
    "JOIN items i ON id <= high AND id + day >= low AND i.item < 300",
    "ANTI JOIN items i ON price * 3000 >= low AND price * 3000 < high",
    "SEMI JOIN items i ON id + 290000 < low",
]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with engine.connect(workers=0) as con:
        yield Database(con, tmp_path_factory.mktemp("many")).setup(TABLES)


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT name, brand, kind, day, count(*), max(id), min(price) {SOLD} GROUP BY ALL",
        f"SELECT brand, name, day % 2, min(id) {SOLD} GROUP BY ROLLUP (brand, name, day % 2)",
        f"SELECT kind, count(DISTINCT name), count(DISTINCT day), count(*) {SOLD} GROUP BY kind",
        f"SELECT id, name, rank() OVER (PARTITION BY brand ORDER BY name, day) {SOLD}",
        # The second key follows from the first in all rows but the last.
        "SELECT item, item * 99 + (id = 299999)::INT, day, count(*) FROM sales GROUP BY ALL",
        "SELECT id % 9000 / 7, price, [item % 2], 'n' || day % 3, min(id) FROM sales GROUP BY ALL",
        "SELECT id, regexp_extract(t, '(.)7', 1), t ~ '.*1', regexp_replace(t, '[12]', '-', 'g') "
        "FROM (SELECT id, 'no ' || item % 900 AS t FROM sales)",
        "SELECT id FROM sales ORDER BY day % 2 DESC, 'no ' || item % 50, price, id LIMIT 30",
        "SELECT id * 7919::BIGINT % 120011 * 999983 AS k, min(price) FROM sales GROUP BY k",
        "SELECT quantile_cont(price, [0.9, 0.1, 0.5, 0.5]), quantile_disc(item, -0.3) FROM sales",
        "SELECT day, 1 / z, count(*), median(id), min(s) FROM "
        "(SELECT *, 0e0 AS z, 'a' AS s FROM sales UNION ALL SELECT *, -0e0, NULL FROM sales)"
        "GROUP BY ALL",
        "SELECT day, avg(to_months(item % 9 - 4) + to_days(item - 2400) + to_seconds(price))::TEXT "
        "FROM sales GROUP BY day",
        "SELECT md5(t), regexp_replace(t, '1[0-4]+|é$', 'ñ'), concat_ws(brand, t, NULL, kind) "
        "FROM (SELECT *, repeat('é', item % 70) || low AS t FROM items)",
        "SELECT id % 7, id // 7, (id - 9) % 7, id % -7, (id - 9) // 7 FROM sales",
        "SELECT EXISTS (FROM sales WHERE id = 299999), EXISTS (FROM sales WHERE day + id < 0), "
        "count(*) FROM items WHERE NOT EXISTS (FROM sales WHERE id * 2 = 7)",
        *(f"SELECT id FROM sales QUALIFY {test}" for test in LEADERS),
        *(f"SELECT count(*), sum(id) FROM sales {join}" for join in BANDS),
    ],
)
def test_answer(db, sql):
    db.check(sql, variants=SPREAD)


@pytest.mark.parametrize("variant", SPREAD)
@pytest.mark.parametrize(
    ("keys", "fetch", "offset"),
    [
        ("id", 10, 0),
        ("day", 890, 5),
        ("day", 100, 850),
        ("id // 400", 700, 0),
        ("item % 3, 'no ' || day % 2, [price > 0]", 1000, 0),
        ("(price - price) / 0, price * -0e0", 10, 0),
    ],
)
def test_distinct_with_a_limit_gives_so_many_different_rows(db, keys, fetch, offset, variant):
    distinct = f"SELECT DISTINCT {keys} FROM sales"
    limited = f"{distinct} LIMIT {fetch} OFFSET {offset}"
    assert "FirstDistinct" in db.con.explain(limited)
    ours = db.answer(limited, variant)  # noqa: F841
    [(wanted, given, right)] = db.duckdb.sql(
        f"SELECT (SELECT count(*) FROM ({limited})), (SELECT count(*) FROM ours), "
        f"(SELECT count(*) FROM (FROM ours INTERSECT {distinct}))"
    ).fetchall()
    assert wanted == given == right


@pytest.mark.parametrize(
    "sql",
    ["SELECT DISTINCT day FROM sales LIMIT 5", "SELECT EXISTS (FROM sales WHERE day > 3)"],
)
def test_a_scan_ends_once_the_answer_is_known(db, sql):
    db.con.sql("SET exec.partitions = 2")
    result = db.con.sql(sql)
    result.to_arrow()
    db.con.sql("RESET exec.partitions")
    steps = (step for task in result.profile.tasks for step in task.steps.values())
    assert 0 < sum(len(step.row_groups) for step in steps) < FILES_PER_TABLE


def test_strings_read_a_word_at_a_time_end_where_they_should(db):
    rows = (
        "(SELECT left(s, id % 19) AS t, substr(s, day % 20 + 1, day % 3) AS n FROM (SELECT *, "
        "translate(md5(item::TEXT), '0123456789cdef', 'aaab, é😀`' || chr(0) || chr(1)) AS s "
        "FROM sales WHERE id % 6 = 0))"
    )
    db.check(f"SELECT t, count(*), count(DISTINCT n) FROM {rows} GROUP BY t", variants=SPREAD)
    tests = (
        "strpos(t, n), split(t, n), split_part(t, ',', 2), t LIKE 'a%b%,%a', replace(t, 'ab', n)"
    )
    db.check(f"SELECT t, n, {tests} FROM {rows}", variants=SPREAD)


def test_a_dimension_crosses_an_exchange_once(db):
    result = db.con.sql(
        f"SELECT max(n) FROM (SELECT count(*) OVER (PARTITION BY day ORDER BY name) n {SOLD})"
    )
    result.to_arrow()
    sent = sum(sum(task.bytes_sent) for task in result.profile.tasks)
    assert sent < 300_000 * len("product 1234567890")


def test_a_band_leaves_alone_what_a_guard_rules_out(db):
    guarded = "id + i.item > 900000 AND id < 1000 // (i.item - 7) AND id > low"
    assert db.con.sql(f"SELECT count(*) FROM sales JOIN items i ON {guarded}").fetchall() == [(0,)]
