"""The column cache, row-group pruning and runtime filters: what is read, and what is not."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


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
