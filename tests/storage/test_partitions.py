"""Columns from paths."""

from datetime import date

import pytest

from engine.storage.notices import StorageWarning

NULL = "__HIVE_DEFAULT_PARTITION__"


def write(lake, *folders):
    for x, folder in enumerate(folders):
        lake.parquet(f"t/{folder}/a.parquet", {"x": [x]})


@pytest.mark.parametrize(
    ("written", "type", "values"),
    [
        (["9", "-10"], "BIGINT", [9, -10]),
        (["2024-03-01"], "DATE", [date(2024, 3, 1)]),
        (["9", NULL], "BIGINT", [9, None]),
        ([NULL], "VARCHAR", [None]),
        (["a%2Fb", "a+b", "50%", "%2541", "%C3%A9"], "VARCHAR", ["a/b", "a+b", "50%", "%41", "é"]),
        (["%FF", "a=b"], "VARCHAR", ["%FF", "a=b"]),
        *(
            (texts, "VARCHAR", texts)
            for texts in (
                ["00501", "501"],
                ["9", "+9"],
                ["9", "-0"],
                ["9", "9223372036854775808"],
                ["9", "2024-03-01"],
                ["2024-3-1"],
                ["2024-02-30"],
                ["2024-W01-1"],
                ["1.5"],
                ["", "NULL", "NA"],
            )
        ),
    ],
)
def test_types_and_values_of_keys(lake, written, type, values):
    write(lake, *(f"k={each}" for each in written))
    assert lake.types("'t'")["k"] == type
    assert lake.values("SELECT k FROM 't' ORDER BY x") == values


def test_a_padded_number_matches_by_cast(lake):
    write(lake, "month=01", "month=02")
    lake.damage("t/month=02/a.parquet")
    assert lake.rows("SELECT * FROM 't' WHERE month = 1", oracle=False) == [(0, "01")]


def test_the_null_partition_is_pruned_as_null(lake):
    write(lake, "k=1", f"k={NULL}")
    assert lake.values("SELECT x FROM 't' WHERE k IS NULL") == [1]
    lake.damage(f"t/k={NULL}/a.parquet")
    assert lake.values("SELECT x FROM 't' WHERE k <> 2", oracle=False) == [0]


def test_a_key_above_the_root_is_no_column_unless_asked_for(lake):
    write(lake, "env=prod/k=1", "env=test/k=1")
    assert list(lake.types("'t/env=prod'")) == ["x", "k"]
    assert list(lake.types("'t/env=prod/*/*.parquet'")) == ["x", "k"]
    assert list(lake.types("read_parquet(['t/env=prod', 't/env=test'])")) == ["x", "env", "k"]
    assert list(lake.types("read_parquet('t', hive_partitioning = false)")) == ["x"]
    asked = "SELECT env FROM read_parquet('t/env=prod', hive_partitioning = true)"
    assert lake.values(asked) == ["prod"]


def test_keys_that_differ_are_united(lake):
    write(lake, "a=1/b=x", "A=2", "c=3/plain")
    expected = [(0, 1, "x", None), (1, 2, None, None), (2, None, None, 3)]
    assert lake.rows("SELECT * FROM 't' ORDER BY x") == expected


@pytest.mark.parametrize(("inside", "folder", "value"), [(1, "1", 1), ("ab", "ab", "ab")])
def test_a_key_that_is_also_inside_the_file(lake, inside, folder, value):
    lake.parquet(f"t/k={folder}/a.parquet", {"k": [inside], "x": [0]})
    assert lake.rows("SELECT * FROM 't'") == [(value, 0)]
    lake.parquet(f"t/k={folder}/b.parquet", {"k": [inside * 2], "x": [1]})
    with pytest.warns(StorageWarning, match=r"b\.parquet differs from its path"):
        assert lake.values(f"SELECT k FROM 't' WHERE k = {value!r}") == [value, value]


def test_a_file_from_before_the_partitioning_keeps_its_own_values(lake):
    lake.parquet("t/old.parquet", {"x": [1, 2], "k": [7, 8]})
    lake.parquet("t/k=9/new.parquet", {"x": [3]})
    assert lake.rows("SELECT * FROM 't' WHERE k % 2 = 1 ORDER BY x") == [(1, 7), (3, 9)]


def test_plain_folders_are_dir0_and_dir1(lake):
    write(lake, "2024/Q1", "2024/Q2", "2023", ".")
    assert lake.types("'t'") == {"x": "BIGINT"}
    expected = [(0, "2024", "Q1"), (1, "2024", "Q2"), (2, "2023", None), (3, None, None)]
    assert lake.rows("SELECT *, dir0, dir1 FROM 't' ORDER BY x") == expected
    lake.damage("t/2024/Q2/a.parquet")
    assert lake.values("SELECT x FROM 't' WHERE dir1 = 'Q1'", oracle=False) == [0]


def test_one_file_under_two_roots_is_not_confused_in_the_cache(lake):
    write(lake, "a/b")
    assert lake.rows("SELECT p.dir0, q.dir0 FROM 't' p, 't/a' q") == [("a", "b")]


def test_filename(lake):
    write(lake, "a")
    assert lake.values("SELECT filename FROM 't'") == ["t/a/a.parquet"]
    assert lake.rows("SELECT * FROM read_parquet('t', filename = true)") == [(0, "t/a/a.parquet")]
    lake.parquet("u/a/a.parquet", {"filename": ["mine"], "dir0": [1]})
    assert lake.rows("SELECT filename, dir0 FROM 'u'") == [("mine", 1)]
