import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import engine
from engine.optimizer.views.materialization import Materializations
from tests.support.database import Database

TABLES = """
    CREATE TABLE sales AS SELECT i AS id, i % 20 AS shop, i % 7 AS item, (i % 3)::INT AS year,
        nullif(i % 11, 0)::DECIMAL(8, 2) AS price FROM range(3000) r(i);
    CREATE TABLE shops AS SELECT i AS shop, 'city' || i % 4 AS city FROM range(20) r(i);
    CREATE TABLE items AS SELECT i AS item, 'kind' || i % 2 AS kind FROM range(7) r(i);
    CREATE TABLE few_items AS FROM items WHERE item < 5;
    CREATE TABLE twice_items AS SELECT item % 6 AS item, kind FROM items
"""
STAR = "sales JOIN shops ON sales.shop = shops.shop JOIN items ON sales.item = items.item"
BY_SHOP = "SELECT shop, year, sum(price) AS total, avg(id) AS mean, count(*) AS n FROM sales"
BY_SHOP += " WHERE item > 1 GROUP BY shop, year"
JOINED = "SELECT id, sales.shop, city, price FROM sales, shops"
JOINED += " WHERE sales.shop = shops.shop AND year IN (0, 1) AND id < 500"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    with engine.connect(workers=0) as con:
        yield Database(con, tmp_path_factory.mktemp("views")).setup(TABLES)


@pytest.fixture
def shop(tables):
    yield tables
    for name, each in list(tables.con.planner.materializations.by_name.items()):
        tables.con.sql(f"DROP {'MATERIALIZED VIEW' if each.table else 'LATTICE'} {name}")


def scanned(con, sql):
    return set(re.findall(r"table=\[\[(.*?)\]\]", con.explain(sql)))


def check(shop, sql, *expected):
    assert scanned(shop.con, sql) == set(expected)
    shop.check(sql, variants=[{}, {"planner.slice_target": 1, "exec.partitions": 2}])


@pytest.mark.parametrize(
    ("sql", "read"),
    [
        (BY_SHOP, ["v"]),
        ("SELECT year, sum(price), avg(id) FROM sales WHERE 1 < item GROUP BY year", ["v"]),
        ("SELECT count(*), sum(price) FROM sales WHERE item > 1 AND shop % 50 = 33", ["v"]),
        ("SELECT shop % 2, count(DISTINCT year) FROM sales WHERE item > 1 GROUP BY 1", ["v"]),
        ("SELECT max(shop) FROM sales WHERE item > 1 GROUP BY year HAVING count(*) > 5", ["v"]),
        (
            "SELECT city, count(*) FROM sales JOIN shops USING (shop) WHERE item > 1 GROUP BY city",
            ["v", "shops"],
        ),
        ("SELECT year, sum(price) FROM sales GROUP BY year", ["sales"]),
        ("SELECT year, sum(price) FROM sales WHERE item > 2 GROUP BY year", ["sales"]),
        ("SELECT year, min(price) FROM sales WHERE item > 1 GROUP BY year", ["sales"]),
        ("SELECT year, sum(shop) FROM sales WHERE item > 1 GROUP BY year", ["sales"]),
        ("SELECT item, count(*) FROM sales WHERE item > 1 GROUP BY item", ["sales"]),
        ("SELECT shop FROM sales WHERE item > 1", ["sales"]),
    ],
)
def test_an_aggregate_view_answers_what_it_can(shop, sql, read):
    shop.con.sql(f"CREATE MATERIALIZED VIEW v AS {BY_SHOP}")
    check(shop, sql, *read)


@pytest.mark.parametrize(
    ("condition", "read"),
    [
        ("year IN (1, 0) AND id < 500", ["v"]),
        ("year IN (0, 1) AND id <= 100 AND city = 'city1'", ["v"]),
        ("year IN (0, 1) AND id = 499", ["v"]),
        ("year IN (0, 1) AND id <= 500", ["sales", "shops"]),
        ("year IN (0, 2) AND id < 500", ["sales", "shops"]),
        # The view has all these rows, but has not kept the column that tells them from others.
        ("year = 0 AND id < 500", ["sales", "shops"]),
    ],
)
def test_a_join_view_answers_narrower_conditions(shop, condition, read):
    shop.con.sql(f"CREATE MATERIALIZED VIEW v AS {JOINED}")
    sql = f"SELECT s.shop, max(price) FROM shops s JOIN sales USING (shop) WHERE {condition}"
    check(shop, f"{sql} GROUP BY ALL", *read)


def test_a_total_is_not_joined_or_grouped_as_if_it_were_rows(shop):
    shop.con.sql("CREATE MATERIALIZED VIEW v AS SELECT sum(id) FROM sales WHERE price > 99")
    check(shop, "SELECT sum(id) + 1 FROM sales WHERE price > 99", "v")
    sql = "SELECT kind, sum(id) FROM sales, items WHERE price > 99 GROUP BY kind"
    check(shop, sql, "sales", "items")


def test_a_view_is_not_used_if_that_costs_more(shop):
    shop.con.sql("CREATE MATERIALIZED VIEW v AS SELECT id % 3000 AS r, id FROM sales")
    check(shop, "SELECT id FROM sales WHERE id = 5", "sales")


def test_the_rewrite_can_be_switched_off_or_overridden(shop):
    con = shop.con
    con.sql(f"CREATE MATERIALIZED VIEW v AS {BY_SHOP}")
    con.sql("SET planner.enable_materialized_view_rewrite = false")
    assert scanned(con, BY_SHOP) == {"sales"}
    con.sql("RESET planner.enable_materialized_view_rewrite")

    class Picky(Materializations):
        def candidates(self, query):
            return [each for each in super().candidates(query) if each[0].name != "v"]

    picky = Picky()
    picky.by_name = con.planner.materializations.by_name
    before, con.planner.materializations = con.planner.materializations, picky
    assert scanned(con, BY_SHOP) == {"sales"}
    con.planner.materializations = before


def test_a_lattice_rolls_up_from_its_smallest_fitting_tile(shop):
    shop.con.sql(f"""
        CREATE LATTICE l TILES (city, kind, year), (year) AS
        SELECT city, kind, year, sum(price), count(*) FROM {STAR} GROUP BY ALL""")
    check(shop, f"SELECT city, sum(price) FROM {STAR} GROUP BY city", "l(city, kind, year)")
    check(shop, f"SELECT year, count(*) FROM {STAR} GROUP BY year", "l(year)")
    check(shop, "SELECT sum(price) FROM sales WHERE year = 1", "l(year)")
    sql = "SELECT kind, count(*) FROM items JOIN sales USING (item) GROUP BY kind"
    check(shop, sql, "l(city, kind, year)")
    check(shop, "SELECT count(*) FROM items GROUP BY kind", "items")


@pytest.mark.parametrize("dimension", ["few_items", "twice_items"])
def test_a_dimension_that_drops_or_repeats_facts_is_never_left_out(shop, dimension):
    star = f"sales JOIN {dimension} USING (item)"
    shop.con.sql(f"CREATE LATTICE l AS SELECT kind, year, sum(price) FROM {star} GROUP BY ALL")
    check(shop, f"SELECT year, sum(price) FROM {star} GROUP BY year", "l(kind, year)")
    check(shop, "SELECT year, sum(price) FROM sales GROUP BY year", "sales")


@pytest.fixture
def events(con, tmp_path):
    """Appends a file of numbers to the table `events`."""

    def append(*numbers):
        name = f"{len(list(tmp_path.iterdir()))}.parquet"
        pq.write_table(pa.table({"n": list(numbers) * 500}), tmp_path / name)

    append(1, 2)
    con.register("events", tmp_path)
    return append


def test_a_view_whose_files_have_changed_is_not_used_until_it_is_refreshed(con, events):
    total = "SELECT sum(n) AS total FROM events"
    con.sql(f"CREATE MATERIALIZED VIEW v AS {total}")
    con.sql("CREATE MATERIALIZED VIEW w AS WITH c AS (FROM v) SELECT total FROM c")
    assert scanned(con, total) == scanned(con, "FROM v") == {"v"}
    events(10)
    for sql in (total, "FROM v", "FROM w", "WITH c AS MATERIALIZED (FROM v) FROM c"):
        assert scanned(con, sql) == {"events"}
        assert con.sql(sql).fetchall() == [(6500,)]
    con.sql("REFRESH MATERIALIZED VIEW v")
    assert scanned(con, total) == scanned(con, "FROM w") == {"v"}
    assert con.sql(total).fetchall() == [(6500,)]
    con.sql("DROP MATERIALIZED VIEW v; DROP MATERIALIZED VIEW IF EXISTS v")
    assert scanned(con, total) == {"events"}
    with pytest.raises(engine.Error, match='"w" has lost its source'):
        con.sql("FROM w")


def test_a_lattice_whose_files_have_changed_is_not_used_until_it_is_refreshed(con, events):
    con.sql("CREATE LATTICE l TILES () AS SELECT n, sum(n) FROM events GROUP BY n")
    events(10)
    assert scanned(con, "SELECT sum(n) FROM events") == {"events"}
    con.sql("REFRESH LATTICE l")
    assert scanned(con, "SELECT sum(n) FROM events") == {"l()"}
    assert con.sql("SELECT sum(n) FROM events").fetchall() == [(6500,)]


def test_any_query_can_be_stored_but_a_random_one_answers_no_other(con, events):
    sql = "SELECT n, random() AS r FROM events WHERE random() < 2"
    con.sql(f"CREATE MATERIALIZED VIEW v AS {sql}")
    assert con.sql("FROM v").fetchall() == con.sql("FROM v").fetchall()
    assert scanned(con, sql) == {"events"}


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("CREATE MATERIALIZED VIEW events AS SELECT 1", "already exists"),
        ("CREATE MATERIALIZED VIEW v SELECT 1", "syntax error"),
        ("REFRESH MATERIALIZED VIEW events", 'materialized view "events" does not exist'),
        ("DROP LATTICE l", 'lattice "l" does not exist'),
        ("CREATE LATTICE l AS SELECT n FROM events", "must aggregate"),
        ("CREATE LATTICE l TILES (m) AS SELECT n, sum(n) FROM events GROUP BY n", 'no key "m"'),
    ],
)
def test_bad_statements(con, events, sql, message):
    with pytest.raises(engine.Error, match=message):
        con.sql(sql)
