"""What is left unread, and how the rest is cut into splits."""

import math
import random
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from engine.errors import StorageError
from engine.plan.logical import Scan
from engine.storage import parquet_file
from engine.storage.parquet_footer import _BAD_DECIMAL_BOUNDS, _text_bounds


def scanned(lake, sql):
    session = lake.con.session
    plan = session.optimize(session.bind(sql)).logical
    return sum(rel.table.rows for rel in plan.walk() if isinstance(rel, Scan))


@pytest.mark.parametrize(
    "condition",
    [
        "k = 2",
        "k * k = 4",
        "CAST(k AS VARCHAR) LIKE '2%'",
        "k NOT IN (1, 3)",
        "filename LIKE '%=2/%'",
        "CASE WHEN k > 1 THEN k < 3 END",
        "(k = 2 AND x > 0) OR (k = 5 AND x < 0)",
        "x > 0 AND dir0 = 'k=2'",
    ],
)
def test_a_pruned_file_is_never_read(lake, condition):
    for k in (1, 2, 3):
        lake.parquet(f"t/k={k}/a.parquet", {"x": [k * 10]})
    for k in (1, 3):
        lake.damage(f"t/k={k}/a.parquet")
    sql = f"SELECT x FROM 't' WHERE {condition} GROUP BY x"
    assert lake.values(sql, oracle=False) == [20]
    assert "files=[1 of 3]" in lake.con.explain(sql)


def test_a_random_condition_is_left_to_the_rows(lake):
    for k in range(8):
        lake.parquet(f"t/k={k}/a.parquet", {"x": [1, 2]})
    assert scanned(lake, "SELECT x FROM 't' WHERE k + random() * 100 < 50") == 16


def test_a_condition_that_fails_on_a_path_is_left_to_the_rows(lake):
    lake.parquet("t/k=1/a.parquet", {"x": [1]})
    lake.parquet("t/k=other/a.parquet", {"x": [0, 2]})
    assert lake.values("SELECT x FROM 't' WHERE x = 1 AND k::INT = 1", oracle=False) == [1]


@pytest.mark.parametrize("files", [3, 140])
@pytest.mark.parametrize("key", [int, "k{}".format])
def test_a_join_skips_files_at_run_time(lake, files, key):
    for k in range(files):
        lake.parquet(f"t/k={key(k)}/a.parquet", {"x": [k] * 50})
        if k != 2:
            lake.damage(f"t/k={key(k)}/a.parquet")
    lake.con.register("wanted", {"id": [key(2)]})
    sql = "SELECT sum(x) FROM 't' JOIN wanted ON k = id"
    assert lake.values(sql, oracle=False) == [100]


@pytest.mark.parametrize("key", [int, Decimal("0.25").__mul__, lambda n: date(2024, 1, n + 1)])
def test_a_join_skips_row_groups_by_their_statistics(lake, key):
    for n in range(4):
        columns = {"k": [key(2 * n), None, key(2 * n + 1)] * 50, "x": [n] * 150}
        lake.parquet(f"t/{n}.parquet", columns, write_statistics=n != 3)
    lake.parquet("t/4.parquet", {"x": [4]})
    lake.damage("t/0.parquet")
    lake.con.register("wanted", {"id": [key(3), key(4), key(6)]})
    sql = "SELECT sum(x) FROM 't' JOIN wanted ON k = id"
    assert lake.values(sql, oracle=False) == [50 * (1 + 2 + 3)]


@pytest.mark.parametrize(
    ("values", "condition", "left"),
    [
        ([1, 2, 3, 4], "x > 2", 2),
        ([1, 2, 5, 6], "x IN (0, 3, 7)", 0),
        ([1, 2, None, None], "x IS NULL", 2),
        ([1, 2, None, None], "x IS NOT NULL", 2),
        ([1, 2, None, None], "x < 9", 2),
        ([Decimal(n) / 4 for n in (-3, -2, 1, 2)], "x < 0", 2),
        ([date(2024, 1, n) for n in (1, 2, 3, 4)], "x = DATE '2024-01-03'", 2),
        (["apple", "banana", "melon", "peach"], "x = 'peach'", 2),
        ([1.0, 2.0, 3.0, 4.0], "x < 2.5", 2),
        ([1.0, 2.0, 3.0, 4.0], "x = 3", 2),
        ([1.0, 2.0, 3.0, 4.0], "x > 2.5", 4),
        ([-0.0, -0.0, 3.0, 4.0], "x = 0", 2),
        (pa.array([1, 2**63, 5, 6], pa.uint64()), "x > 9", 2),
        *(
            (
                pa.array([datetime(2024, 1, 1, n) for n in (1, 2, 3, 4)], pa.timestamp(unit)),
                f"x >= '2024-01-01 03:00:00'::{type}",
                2,
            )
            for unit, type in [("s", "TIMESTAMP"), ("us", "TIMESTAMP"), ("ns", "TIMESTAMP_NS")]
        ),
    ],
)
def test_row_groups_are_pruned_by_statistics(lake, values, condition, left):
    lake.parquet("a.parquet", {"x": values}, row_group_size=2)
    lake.parquet("b.parquet", {"x": values}, row_group_size=2, write_statistics=False)
    sql = f"SELECT x FROM '%s.parquet' WHERE {condition}"
    assert lake.rows(sql % "a") == lake.rows(sql % "b")
    assert (scanned(lake, sql % "a"), scanned(lake, sql % "b")) == (left, 4)


def test_nan_is_not_in_the_bounds_and_sorts_highest(lake):
    lake.parquet("a.parquet", {"x": [1, math.nan, 1]})
    for condition in ("x > 2", "x >= 2", "x <> 1", "x = 'nan'::DOUBLE", "NOT x <= 2"):
        assert lake.values(f"SELECT count(*) FROM 'a.parquet' WHERE {condition}") == [1]
    assert math.isnan(*lake.values("SELECT max(x) FROM 'a.parquet'"))


def test_bounds_are_read_in_the_type_of_the_table(lake):
    lake.parquet("t/0.parquet", {"x": [Decimal("1.5")], "d": [date(2024, 1, 2)]})
    lake.parquet("t/1.parquet", {"x": [Decimal("0.125")], "d": [datetime(2024, 1, 1, 12)]})
    lake.parquet("t/2.parquet", {"x": [3]})
    for condition in ("x = 1.5", "x < 1", "x > 2", "d > TIMESTAMP '2024-01-01 13:00'", "d IS NULL"):
        sql = f"SELECT x FROM 't' WHERE {condition}"
        assert len(lake.rows(sql)) == scanned(lake, sql) == 1


@pytest.mark.parametrize("test", ["WHERE d = 'infinity'", "JOIN ends ON d = moment"])
def test_a_value_that_the_table_cannot_hold_is_not_pruned_in_silence(lake, test):
    lake.parquet("t/0.parquet", {"d": pa.array([2**31 - 1] * 9, pa.date32())})
    lake.parquet("t/1.parquet", {"d": [datetime(2024, 1, 1, 12)]})
    lake.con.register("ends", {"moment": pa.array([2**63 - 1], pa.timestamp("us"))})
    with pytest.raises(StorageError, match="infinity does not survive"):
        lake.rows(f"SELECT count(*) FROM 't' {test}")


def test_text_bounds_hold_however_the_writer_compared_or_cut_them():
    choose = random.Random(0)
    for _ in range(3000):
        values = ["".join(choose.choices("abzé", k=choose.randint(0, 3))).encode() for _ in "123"]
        order = choose.choice([bytes, lambda value: np.frombuffer(value, np.int8).tolist()])
        cut = choose.choice([1, 2, 9])
        low, high = _text_bounds(min(values, key=order)[:cut], max(values, key=order)[:cut])
        assert all(low <= value <= high for value in values)


@pytest.mark.parametrize(
    ("writer", "is_bad"),
    [
        ("parquet-mr version 1.8.2 (build c65)", True),
        ("parquet-mr", True),
        ("parquet-cpp version 1.5.1-SNAPSHOT", True),
        ("parquet-mr version 1.13.1 (build db4)", False),
        ("parquet-cpp-arrow version 25.0.1", False),
    ],
)
def test_old_writers_decimal_bounds_are_not_trusted(writer, is_bad):
    assert bool(_BAD_DECIMAL_BOUNDS.match(writer)) == is_bad


def test_counts_from_footers(lake):
    lake.parquet("t/k=1/a.parquet", {"x": [1, None], "y": [1, 2]}, write_statistics=["x"])
    lake.parquet("t/k=2/a.parquet", {"z": [1, 2, 3]})
    table = lake.con.session.catalog.files(["t"], {})
    counts = {field.name: table.count(field) for field in table.fields}
    assert counts == {"x": 1, "y": None, "z": 3, "k": 5, "filename": 5, "dir0": 5, "dir1": 0}
    assert (table.count(None), table.distinct_count(table.fields[3])) == (5, 2)


def test_small_files_share_splits_that_pruning_leaves_in_place(lake):
    for k in range(200):
        lake.parquet(f"t/k={k:03}/a.parquet", {"x": [k], "s": [str(k % 3)]})
    session = lake.con.session
    whole = session.catalog.files(["t"], {}).splits
    assert [len(split.row_groups) for split in whole] == [4] * 50
    plan = session.optimize(session.bind("SELECT x FROM 't' WHERE k >= '190'")).logical
    [pruned] = [rel.table.splits for rel in plan.walk() if isinstance(rel, Scan)]
    assert [split.slot for split in pruned] == [47, 48, 49]
    assert [split.identity for split in pruned[1:]] == [split.identity for split in whole[48:]]
    sql = "SELECT s, sum(x), max(k) FROM 't' WHERE x > 4 GROUP BY s ORDER BY s"
    assert lake.rows(sql)[0] == ("0", sum(range(6, 200, 3)), "198")


@pytest.mark.parametrize("type", [pa.string(), pa.large_string(), pa.string_view()])
def test_repeated_strings_stay_dictionary_codes(lake, type):
    lake.parquet("a.parquet", {"s": pa.array(["north", "south"] * 5000, type)})
    table = lake.con.session.catalog.files(["a.parquet"], {})
    [column] = table.splits[0].read(table.fields[:1])
    assert len(column.dictionary) == 2


def test_a_large_row_group_is_read_in_parts(lake, monkeypatch):
    monkeypatch.setattr(parquet_file, "_WHOLE_ROWS", 5000)
    monkeypatch.setattr(parquet_file, "BATCH_ROWS", 3000)
    x = np.arange(10_000)
    columns = {"x": x, "s": (x % 7).astype(str), "l": [[n] for n in x]}
    lake.parquet("a.parquet", columns, data_page_size=999)
    [split] = lake.con.session.catalog.files(["a.parquet"], {}).splits
    assert [part.rows for part in split.parts([])] == [3000, 3000, 3000, 1000]
    lake.con.register("wanted", {"id": [9001, 3]})
    joined = "SELECT s, l FROM 'a.parquet' JOIN wanted ON x = id ORDER BY x"
    assert lake.rows(joined) == [("3", [3]), ("6", [9001])]
    assert lake.table("SELECT * FROM 'a.parquet' ORDER BY x") == pa.table(columns)
    assert lake.rows("SELECT s, l FROM 'a.parquet' WHERE x % 9000 = 8 ORDER BY x") == [
        ("1", [8]),
        ("6", [9008]),
    ]
    assert lake.rows("SELECT l FROM 'a.parquet' ORDER BY x % 5000, x LIMIT 2") == [
        ([0],),
        ([5000],),
    ]
