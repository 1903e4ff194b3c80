"""The column cache, row-group pruning and runtime filters: what is read, and what is not."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine.storage import lake
from engine.storage.splits import FileSplit


def counters(result):
    result.to_arrow()
    steps = (step for task in result.profile.tasks for step in task.steps.values())
    totals = {}
    for name, amount in (pair for step in steps for pair in step.counters.items()):
        totals[name] = totals.get(name, 0) + amount
    return totals


@pytest.fixture
def numbers(con, tmp_path):
    for part in range(4):
        keys = range(100 * part, 100 * part + 100)
        rows = pa.table({"k": keys, "v": [key % 7 for key in keys]})
        pq.write_table(rows, tmp_path / f"{part}.parquet", row_group_size=25)
    con.register("numbers", tmp_path)
    return tmp_path


def test_a_column_is_decoded_once(con, numbers):
    assert "cache hits" not in counters(con.sql("SELECT sum(v) FROM numbers"))
    assert "columns decoded" not in counters(con.sql("SELECT max(v + 1) FROM numbers"))


def test_the_cache_can_be_turned_off(con, numbers):
    con.sql("SELECT sum(v) FROM numbers").to_arrow()
    con.sql("SET exec.column_cache = false")
    assert "cache hits" not in counters(con.sql("SELECT sum(v) FROM numbers"))


def test_a_file_rewritten_at_the_same_size_is_read_again(con, tmp_path):
    path = tmp_path / "t.parquet"
    sizes = set()
    for value in (1, 2):
        pq.write_table(pa.table({"v": [value]}), path)
        os.utime(path, ns=(value, value))
        sizes.add(path.stat().st_size)
        con.register("t", path)
        assert con.sql("SELECT v + 0 FROM t").fetchall() == [(value,)]
    assert len(sizes) == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_signalling_nan_is_just_nan(con):
    floats = np.array([0x7FA00000, 0x7FC00000, 0xFFA00001, 0], np.uint32).view(np.float32)
    con.register("t", pa.table({"f": floats}))
    assert con.sql("SELECT count(*) FROM t GROUP BY f ORDER BY f").fetchall() == [(1,), (3,)]


@pytest.fixture
def wide(db, tmp_path, monkeypatch):
    """Twelve splits of three columns. Statistics rule none of them out."""
    monkeypatch.setattr(lake, "BATCH_ROWS", 10_000)
    db.duckdb.execute(
        "CREATE TABLE wide AS SELECT i AS id, i * 7919 % 120000 AS k, 'no ' || i AS s "
        "FROM range(120000) r(i)"
    )
    rows = db.duckdb.table("wide").to_arrow_table()
    pq.write_table(rows, tmp_path / "wide.parquet", row_group_size=10_000, write_statistics=False)
    db.con.register("wide", tmp_path / "wide.parquet")
    db.con.sql("SET exec.partitions = 1")
    return db


@pytest.mark.parametrize(
    ("sql", "decoded"),
    [
        ("FROM wide WHERE k = 77", 12 + 2),
        ("SELECT upper(s), id FROM wide WHERE k + 1 = 77", 12 + 2),
        ("FROM wide WHERE k + 1 = 0", 12),
        ("FROM wide ORDER BY k DESC LIMIT 1", 12 + 2),
        ("SELECT s FROM wide WHERE id % 99 > 0 ORDER BY -k LIMIT 1", 2 * 12 + 1),
        ("FROM wide ORDER BY k LIMIT 5000", 3 * 12),
    ],
)
def test_other_columns_are_decoded_only_where_rows_are_left(wide, sql, decoded):
    assert counters(wide.con.sql(sql))["columns decoded"] == decoded
    assert "columns decoded" not in counters(wide.con.sql(sql))
    wide.con.sql("SET exec.column_cache = false")
    wide.check(sql, ordered=True)


def test_a_filter_that_leaves_rows_everywhere_soon_has_each_split_read_once(wide, monkeypatch):
    sql, reads, read = "FROM wide WHERE k % 2 = 0", [], FileSplit.read
    wide.con.explain(sql)
    monkeypatch.setattr(FileSplit, "read", lambda *args: reads.append(args) or read(*args))
    wide.con.sql(sql).to_arrow()
    assert len(reads) == 12 + 3


def test_ties_at_a_limit_go_the_same_way_whatever_is_cached(wide):
    sql = "FROM wide ORDER BY k // 50 LIMIT 20"
    first = wide.con.sql(sql).fetchall()
    wide.con.sql("SELECT max(s), sum(id) FROM wide WHERE id > 60000").fetchall()
    assert wide.con.sql(sql).fetchall() == first


def test_row_groups_out_of_range_are_left_out(con, numbers):
    sql = "SELECT sum(k) FROM numbers WHERE k BETWEEN 120 AND 130"
    assert "50 of 400 rows" in con.explain(sql)
    assert con.sql(sql).fetchall() == [(sum(range(120, 131)),)]


@pytest.mark.parametrize("broadcast", [True, False])
def test_a_join_filters_the_scan_of_its_probe_side(con, numbers, broadcast):
    con.register("wanted", pa.table({"k": [5, 205, 999]}))
    con.sql(f"SET planner.slice_target = 1; SET planner.enable_broadcast_join = {broadcast}")
    sql = "SELECT n.k, v FROM numbers n JOIN wanted w ON n.k = w.k ORDER BY 1"
    result = con.sql(sql)
    assert result.fetchall() == [(5, 5), (205, 2)]
    [scan] = (line[:5] for line in con.explain(sql).splitlines() if "[numbers]" in line)
    assert result.profile.total(scan).rows == 2
