"""MergeJoin and StreamAgg, on batches so small that runs of equal keys span several."""

import pytest

import engine
from engine.columns.batch import Batch
from tests.support.database import Database

TABLES = """
    CREATE TABLE l AS SELECT nullif(i % 9, 4) AS k, nullif('s' || i % 3, 's1') AS s, i AS v,
        CASE i % 4 WHEN 0 THEN 'nan' WHEN 1 THEN '-0.0' ELSE (i % 3)::VARCHAR END::DOUBLE AS f
        FROM range(60) r(i);
    CREATE TABLE r AS SELECT k + 3 AS k, s, v, f FROM l WHERE v % 5 < 2
"""
SORTING = {"planner.enable_hashjoin": False, "planner.enable_hashagg": False}
VARIANTS = [SORTING, SORTING | {"planner.slice_target": 1, "exec.partitions": 2}]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    with engine.connect(workers=0) as con:
        yield Database(con, tmp_path_factory.mktemp("sorted")).setup(TABLES)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    def pieces(batch):
        return (batch.slice(start, start + 5) for start in range(0, batch.rows, 5))

    monkeypatch.setattr(Batch, "pieces", pieces)


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
@pytest.mark.parametrize(
    "condition",
    ["l.k = r.k AND l.v < r.v + 20", "l.s IS NOT DISTINCT FROM r.s AND l.f = r.f"],
)
def test_merge_join(tables, kind, condition):
    tables.check(f"FROM l {kind} JOIN r ON {condition}", variants=VARIANTS)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT v, s NOT IN (SELECT s FROM r WHERE r.k = l.k) FROM l",
        "SELECT v, (SELECT r.k FROM r WHERE r.v = l.v) FROM l",
        "SELECT l.v FROM l LEFT JOIN (FROM r WHERE v::VARCHAR = 'none') r ON l.k = r.k",
        "SELECT k, s, count(*), sum(v), min(s) FROM l GROUP BY k, s",
        "SELECT f + 0, count(DISTINCT k), median(v) FROM l GROUP BY f",
        "SELECT k, count(*) FROM l WHERE s || '' = 'none' GROUP BY k",
        "SELECT s, count(DISTINCT k), sum(DISTINCT k) FILTER (v > 9), avg(v) FROM l GROUP BY s",
        "SELECT count(DISTINCT k), count(DISTINCT s), count(*), max(v) FROM l WHERE s || v = ''",
    ],
)
def test_other_queries(tables, sql):
    tables.check(sql, variants=VARIANTS)
