import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import engine

JOIN = "SELECT n_name, count(*) FROM customer JOIN nation ON c_nationkey = n_nationkey GROUP BY 1"


@pytest.fixture
def explain(con, tpch):
    con.register_dir(tpch)
    con.sql("SET planner.slice_target = 1; SET exec.partitions = 2")
    return lambda sql: con.sql(sql).fetchall()[0][0]


def line(text, words):
    return next(each for each in text.splitlines() if words in each)


def test_analyze(explain):
    explain(f"EXPLAIN ANALYZE {JOIN}")
    text = explain(f"EXPLAIN ANALYZE {JOIN}")
    assert "estimated rows = 25, actual rows = 25, time = " in line(text, "Screen")
    assert "actual rows = 1500" in line(text, "HashJoin")
    assert "memory = " in line(text, "HashJoin")
    assert re.search(r"sent = [\d.]+ k?B, skew = 1\.\d\d", line(text, "UnionExchange"))
    assert "cache hits = 3" in line(text, "[[customer]]")


def test_analyze_counts_files_and_row_groups(con, tmp_path):
    for part in range(3):
        rows = pa.table({"n": range(part * 40, part * 40 + 40)})
        pq.write_table(rows, tmp_path / f"{part}.parquet", row_group_size=10)
    con.register("t", tmp_path)
    text = con.explain("SELECT sum(n) FROM t WHERE n BETWEEN 35 AND 55", analyze=True)
    assert "files read = 2, files skipped = 1, row groups read = 3, row groups skipped = 9" in text


def test_all_attributes(explain):
    text = explain(f"EXPLAIN PLAN INCLUDING ALL ATTRIBUTES FOR {JOIN}")
    assert "rowType = RecordType(VARCHAR n_name, BIGINT count)" in line(text, "Screen")
    assert "traits = [RANDOM], rule = scan_prule" in line(text, "[[customer]]")
    costs = [float(each) for each in re.findall(r"cumulative cost = \{([\d.]+) ms", text)]
    assert len(costs) == len(text.splitlines()) and costs[0] == max(costs) > 0


def test_the_logical_plan(explain):
    text = explain(f"EXPLAIN PLAN WITHOUT IMPLEMENTATION FOR {JOIN}")
    assert "Aggregate(group=[n_name]" in text and "Exchange" not in text
    with pytest.raises(engine.BindError, match="cannot run"):
        explain(f"EXPLAIN ANALYZE WITHOUT IMPLEMENTATION {JOIN}")


def test_columns_are_told_apart(con):
    con.register("a", pa.table({"id": [1, 2], "x": [1, 2]}))
    con.register("b", pa.table({"id": [1, 2], "y": [1, 2]}))
    text = con.explain("SELECT sum(x), sum(y) FROM a JOIN b ON a.id = b.id")
    assert "sum_x=[SUM(x)], sum_y=[SUM(y)]" in text
    assert re.search(r"a\.id = b\.id|b\.id = a\.id", text)
    assert "columns=[id#2, x#2]" in con.explain("SELECT * FROM a JOIN a AS other ON a.id = other.x")
