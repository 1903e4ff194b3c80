import errno
import os

import numpy as np
import psutil
import pytest

import engine
from engine import types
from engine.columns.batch import Batch
from engine.columns.vector import Numbers
from engine.exchange.merge import merge
from engine.exec.memory import MemoryBudget, Reservation, parse_size
from engine.exec.spill import Spool
from engine.plan.expr import Column, SortKey
from tests.support.cluster import HASHED, checked, settings, spilled
from tests.support.database import Database

# Half of each table has the key 7, and a few rows have none.
TABLES = """
    CREATE TABLE a AS SELECT range AS id, 'a' || range % 911 AS word,
        CASE WHEN range % 97 = 0 THEN NULL WHEN range % 2 = 0 THEN 7 ELSE range % 9001 END AS k
    FROM range(30000);
    CREATE TABLE b AS SELECT range AS id, 'b' || range AS word,
        CASE WHEN range % 89 = 0 THEN NULL WHEN range % 2 = 0 THEN 7 ELSE range * 3 END AS k
    FROM range(24000);
    CREATE TABLE few AS SELECT range AS id, CASE WHEN range > 0 THEN range % 50 END AS k
    FROM range(120);
"""
AS_WRITTEN = {"planner.enable_join_optimization": False, "planner.enable_hashjoin_swap": False}
JOINS = (
    "SELECT f.id, b.word FROM few f JOIN b USING (k)",
    "SELECT f.id, b.id FROM few f LEFT JOIN b ON f.k = b.k AND b.id % 5000 = f.id",
    "SELECT f.id, b.id FROM few f RIGHT JOIN b ON f.k = b.k AND b.id < 1000 * f.id",
    "SELECT f.id, b.id FROM few f FULL JOIN b ON f.k IS NOT DISTINCT FROM b.k AND b.id < f.id",
    "SELECT id FROM few f WHERE EXISTS (FROM b WHERE b.k = f.k AND b.id = 23000 + f.id + 1)",
    "SELECT id FROM few f WHERE NOT EXISTS (FROM b WHERE b.k = f.k AND b.id < f.id)",
    "SELECT id, k IN (SELECT k FROM b) FROM few",
    "SELECT id, id IN (SELECT nullif(id, 23998) FROM b WHERE b.k = f.k) FROM few f",
    "SELECT f.id, b.id FROM few f LEFT JOIN b ON b.id * b.id < f.id",
    "SELECT a.word, b.word FROM a JOIN b USING (id)",
)
AGGREGATES = (
    "SELECT id, word, count(*), min(k) FROM a GROUP BY id, word",
    "SELECT k, count(*), sum(id), max(word) FROM a GROUP BY k",
    "SELECT id % 2000, median(k), count(DISTINCT word) FROM a WHERE id < 9000 GROUP BY 1",
    "SELECT count(DISTINCT word), min(id) FROM b",
)
SORTS = (
    "SELECT * FROM a ORDER BY k DESC NULLS FIRST, word, id",
    "SELECT * FROM b ORDER BY id",
    "SELECT * FROM a ORDER BY word DESC, id LIMIT 20000 OFFSET 5",
)


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    with engine.connect(workers=0, memory_limit="100kB") as con:
        yield Database(con, tmp_path_factory.mktemp("tight")).setup(TABLES)


def run(db, sql, values):
    return checked(db.con, lambda sql: db.duckdb.sql(sql).to_arrow_table(), sql, values)


@pytest.mark.parametrize("sql", [*JOINS, *AGGREGATES, *SORTS])
def test_operators_spill_and_stay_right(tight, sql):
    assert spilled(run(tight, sql, AS_WRITTEN))
    run(tight, sql, {**HASHED, "exec.partitions": 2})
    assert tight.con.session.cluster._driver.budget.reserved == 0


def test_a_second_match_in_a_later_chunk_is_an_error(tight):
    sql = "SELECT (SELECT word FROM b WHERE b.k = f.k AND b.id % 23990 + f.id = 9) FROM few f"
    tight.check_error(sql, "more than one row", [AS_WRITTEN])


def test_a_group_that_must_be_whole_and_cannot_is_refused(tight):
    with pytest.raises(engine.OutOfMemoryError, match="memory limit of 100,000 bytes"):
        tight.con.sql("SELECT median(id) FROM b").fetchall()


def test_nothing_spills_when_there_is_room(local, oracle):
    assert not spilled(checked(local, oracle, "SELECT * FROM orders ORDER BY o_orderkey DESC"))


def test_spill_files_have_no_names_and_go_with_the_query(tight, tmp_path):
    before = psutil.Process().num_fds()
    with settings(tight.con, {"exec.spill_folder": f"'{tmp_path}'"}):
        batches = tight.con.sql(SORTS[0]).batches()
    next(batches)
    assert psutil.Process().num_fds() > before
    assert not list(tmp_path.iterdir())
    del batches
    assert psutil.Process().num_fds() <= before


def test_a_full_disk_is_a_clear_error(tight, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(engine.StorageError) as caught:
        patch.setattr("engine.exec.spill.os.write", write)
        tight.con.sql(SORTS[0]).to_arrow()
    assert "No space left" in str(caught.value) and "exec.spill_folder" in str(caught.value)
    assert tight.con.session.cluster._driver.budget.reserved == 0


def test_a_sort_of_many_runs_merges_in_several_passes(tight, monkeypatch):
    once = spilled(run(tight, SORTS[0], {}))
    monkeypatch.setattr("engine.exec.operators.sort._FAN_IN", 2)
    assert spilled(run(tight, SORTS[0], {})) > once


KEY = Column("key", types.BIGINT)


def numbers(values):
    return Batch(len(values), {KEY: Numbers(types.BIGINT, np.asarray(values, np.int64))})


@pytest.mark.parametrize("seed", range(20))
def test_merge_sorts_runs_of_any_overlap(seed):
    random = np.random.default_rng(seed)
    runs = [
        np.sort(random.integers(0, random.choice([3, 500]), random.integers(200)))
        + random.choice([0, 1000 * number])
        for number in range(random.integers(1, 7))
    ]
    streams = [map(numbers, np.array_split(run, random.integers(1, 9))) for run in runs]
    merged = Batch.concat([KEY], list(merge(streams, [KEY], (SortKey(KEY),), 16)))
    assert merged[KEY].values.tolist() == sorted(np.concatenate(runs).tolist())


def test_a_spool_replays_in_order_across_memory_and_disk():
    memory = Reservation(MemoryBudget(4000), "test")
    spool = Spool([KEY], memory)
    for part in np.array_split(np.arange(1000), 10):
        spool.add(numbers(part))
    assert memory.size and memory.spilled
    for _ in range(2):
        assert Batch.concat([KEY], list(spool))[KEY].values.tolist() == list(range(1000))
    spool.clear()
    assert (memory.size, list(spool)) == (0, [])


def test_the_cache_gives_way_before_anything_spills():
    budget = MemoryBudget(4000)
    for key in range(4):
        budget.remember(key, numbers(range(100))[KEY])
    assert Reservation(budget, "test").try_grow(2000)
    assert [budget.recall(key) is not None for key in range(4)] == [False, False, True, True]


def test_sizes():
    assert [parse_size(size) for size in ("2GB", "1.5 kB", "1MiB", 7)] == [2e9, 1500, 2**20, 7]
    with pytest.raises(engine.SettingError, match="is not a size"):
        engine.connect(memory_limit="lots")
