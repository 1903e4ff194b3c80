import pytest

from engine.optimizer import cost
from tests.support.cluster import SPREAD_OUT, checked, settings

ROWS = """CREATE TABLE t AS SELECT range AS id, range % 3 AS few, 'w' || hash(range) % 700 AS word,
    CASE range % 11 WHEN 0 THEN NULL WHEN 1 THEN 'NaN' ELSE sin(range) END::DOUBLE AS x
    FROM range(9000)"""


@pytest.fixture
def ranges(db, monkeypatch):
    """Fragments cost nothing here, so that a small table is worth sorting by ranges."""
    monkeypatch.setattr(cost, "NANOS_PER_FRAGMENT", 0)
    db.setup(ROWS)

    def sizes(sql):
        with settings(db.con, SPREAD_OUT):
            assert "OrderedPartitionExchange" in db.con.explain(sql)
        oracle = lambda sql: db.duckdb.sql(sql).to_arrow_table()  # noqa: E731
        profile = checked(db.con, oracle, sql, {**SPREAD_OUT, "exec.check_traits": True})
        return [task.rows_received for task in profile.tasks if task.fragment == 1]

    return sizes


@pytest.mark.parametrize("order", ["id DESC", "x NULLS FIRST, id", "word DESC, id", "few, id"])
def test_ranges_are_in_order_and_even(ranges, order):
    sizes = ranges(f"SELECT * FROM t ORDER BY {order}")
    assert len(sizes) == 6 and max(sizes) < 1.5 * 9000 / 6


def test_more_ranges_than_values(ranges):
    assert sorted(ranges("SELECT few, few + 1 FROM t ORDER BY few")) == [0, 0, 0, 3000, 3000, 3000]


def test_no_rows(ranges):
    assert not any(ranges("SELECT * FROM t WHERE random() > 1 ORDER BY id"))
