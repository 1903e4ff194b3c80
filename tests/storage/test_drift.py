"""Files that disagree on their columns."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import engine
from engine.storage.notices import StorageWarning

NOON = datetime(2024, 3, 1, 12, 30)


def write(lake, *columns, **options):
    for number, column in enumerate(columns):
        lake.parquet(f"t/{number}.parquet", {"n": [number] * len(column), "x": column}, **options)


def read(lake, **options):
    return lake.types("'t'")["x"], lake.values("SELECT x FROM 't' ORDER BY n", **options)


def test_columns_are_added_dropped_and_moved(lake):
    lake.parquet("t/0.parquet", {"a": [1], "b": ["x"]})
    lake.parquet("t/1.parquet", {"c": [True], "a": [2]})
    assert lake.rows("SELECT * FROM 't' ORDER BY a") == [(1, "x", None), (2, None, True)]


def test_struct_fields_are_added_dropped_and_moved(lake):
    write(lake, [{"a": 1, "b": "x"}, None], [{"c": [2.5], "A": 2.5}])
    expected = [{"a": 1, "b": "x", "c": None}, None, {"a": 2.5, "b": None, "c": [2.5]}]
    assert read(lake) == ("STRUCT(a DOUBLE, b VARCHAR, c DOUBLE[])", expected)


def test_drift_inside_lists_and_maps(lake):
    write(lake, [[{"a": 1}], None, []], [[{"b": "x"}, None]])
    assert read(lake)[1] == [[{"a": 1, "b": None}], None, [], [{"a": None, "b": "x"}, None]]
    narrow, wide = (pa.map_(pa.string(), type) for type in (pa.int8(), pa.float64()))
    write(lake, pa.array([[("k", 1)], None], narrow), pa.array([[("k", 2.5)]], wide))
    assert read(lake) == ("MAP(VARCHAR, DOUBLE)", [[("k", 1)], None, [("k", 2.5)]])


def test_letter_case_makes_no_second_column(lake):
    lake.parquet("t/b.parquet", {"userid": [2]})
    lake.parquet("t/a.parquet", {"userId": [1]})
    assert lake.table("SELECT * FROM 't' ORDER BY 1").to_pydict() == {"userId": [1, 2]}


def test_a_repeated_name_in_one_file_keeps_both_columns(lake):
    lake.parquet("a.parquet", pa.table([[1], [2], [3]], names=["a", "A", "b"]))
    assert lake.table("SELECT * FROM 'a.parquet'").to_pydict() == {"a": [1], "A_1": [2], "b": [3]}


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "type"),
    [
        (pa.array([1], pa.int32()), pa.array([2**40]), "BIGINT"),
        (pa.array([-1], pa.int8()), pa.array([2**32 - 1], pa.uint32()), "BIGINT"),
        (pa.array([-1]), pa.array([2**64 - 1], pa.uint64()), "HUGEINT"),
        (pa.array([2**60]), pa.array([2.6]), "DOUBLE"),
        (pa.array([0.5], pa.float32()), pa.array([0.1]), "DOUBLE"),
        (pa.array([Decimal("12345.67")]), pa.array([Decimal("1.2345")]), "DECIMAL(9,4)"),
        (pa.array([7], pa.int32()), pa.array([Decimal("0.25")]), "DECIMAL(12,2)"),
        (pa.nulls(1), pa.array([date(2024, 3, 1)]), "DATE"),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.large_string()), "VARCHAR"),
        (pa.array(["a"]), pa.array(["b"], pa.string_view()), "VARCHAR"),
        (
            pa.array([NOON], pa.timestamp("ms")),
            pa.array([NOON.replace(microsecond=1)]),
            "TIMESTAMP",
        ),
    ],
)
def test_types_widen_without_loss(lake, first, second, type, reverse):
    columns = [second, first] if reverse else [first, second]
    write(lake, *columns)
    assert read(lake) == (type, [column[0].as_py() for column in columns])


@pytest.mark.parametrize(
    "exact", [pa.array([2**53 + 1]), pa.array([2**63 - 1]), pa.array([Decimal("1." + "1" * 20)])]
)
def test_a_number_that_a_double_cannot_hold_is_an_error_with_a_fix(lake, exact):
    write(lake, [2.6], exact)
    with pytest.raises(engine.Error, match=r'"x" of t/1\.parquet: .* does not survive as DOUBLE'):
        read(lake)
    fixed = "SELECT x FROM read_parquet('t', types = {'x': 'VARCHAR'}) ORDER BY n"
    assert lake.values(fixed) == ["2.6", str(exact[0].as_py())]


def test_the_failing_file_is_named_among_many_that_are_read_together(lake):
    write(lake, [2.6], *[[2**53 + (number == 70)] for number in range(1, 130)])
    with pytest.raises(engine.Error, match=r"t/70\.parquet"):
        read(lake)


def test_categories_that_together_outgrow_their_codes(lake):
    narrow = pa.dictionary(pa.int8(), pa.string())
    texts = [[f"{file}-{n}" for n in range(100)] for file in range(66)]
    write(lake, *(pa.array(each).cast(narrow) for each in texts))
    assert lake.values("SELECT count(DISTINCT x) FROM 't'") == [6600]


def test_numbers_and_strings_are_strings_with_a_warning(lake):
    write(lake, [7], ["007"], [1.0])
    with pytest.warns(StorageWarning, match=r'"x" is BIGINT in t/0.* VARCHAR in t/1'):
        assert read(lake) == ("VARCHAR", ["7", "007", "1.0"])


def test_dates_and_timestamps_take_the_finest_unit(lake):
    write(lake, [date(1970, 1, 2)], pa.array([5], pa.timestamp("ms")))
    assert read(lake) == ("TIMESTAMP", [datetime(1970, 1, 2), datetime(1970, 1, 1, 0, 0, 0, 5000)])
    lake.parquet("t/2.parquet", {"n": [2], "x": pa.array([7], pa.timestamp("ns"))})
    nanos = lake.table("SELECT x FROM 't' ORDER BY n")["x"]
    assert nanos.type == pa.timestamp("ns")
    assert nanos.cast(pa.int64()).to_pylist() == [86_400 * 10**9, 5 * 10**6, 7]


def test_a_date_that_nanoseconds_cannot_hold_is_an_error(lake):
    write(lake, [date(9999, 1, 1)], pa.array([7], pa.timestamp("ns")))
    with pytest.raises(engine.Error, match=r"t/0\.parquet: 9999-01-01 does not survive"):
        read(lake)


def test_naive_times_are_utc_beside_zoned_ones(lake):
    instant = NOON.replace(tzinfo=UTC)
    write(lake, [NOON], pa.array([instant], pa.timestamp("us", "Asia/Tokyo")))
    with pytest.warns(StorageWarning, match="taken as UTC"):
        assert read(lake) == ("TIMESTAMP WITH TIME ZONE", [instant, instant])


def test_zoned_nanoseconds_are_never_cut_in_silence(lake):
    write(lake, pa.array([1001], pa.timestamp("ns", "UTC")))
    with pytest.raises(engine.Error, match=r"(?s)t/0\.parquet.*TIMESTAMP_NS"):
        read(lake)
    fixed = lake.table("SELECT x FROM read_parquet('t', types = {'x': 'TIMESTAMP_NS'})")
    assert fixed["x"].cast(pa.int64()).to_pylist() == [1001]


def test_int96_does_not_wrap(lake):
    moments = [datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999_999)]
    write(lake, moments, use_deprecated_int96_timestamps=True)
    assert read(lake) == ("TIMESTAMP", moments)
    assert lake.values("SELECT count(*) FROM 't' WHERE x > TIMESTAMP '9000-01-01'") == [1]


@pytest.mark.parametrize("nested", [[{"a": 1}], [[1]]])
def test_a_scalar_against_a_nested_type_names_both_files(lake, nested):
    write(lake, [1], nested)
    with pytest.raises(engine.Error, match=r"t/1\.parquet and BIGINT in t/0\.parquet"):
        read(lake)
