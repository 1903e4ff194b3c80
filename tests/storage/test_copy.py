"""COPY TO."""

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import engine
from engine.exec.worker import Worker
from engine.storage import writer
from engine.storage.stores import LocalStore

AWKWARD = ["a/b", "../../up", "k=v", "50%", "%41", "a b", "é", "", "NULL", None, "_", "\\"]
MARKER = "__HIVE_DEFAULT_PARTITION__"
BY_K = "(FORMAT parquet, PARTITION_BY (k)"


@pytest.fixture
def source(lake):
    """The table `s`: x from 0 to 11, and k = x % 3, in several tasks."""
    for part in range(3):
        x = range(4 * part, 4 * part + 4)
        lake.parquet(f"s/{part}.parquet", {"x": x, "k": [each % 3 for each in x]})
    lake.con.register("s", "s")
    lake.con.sql("SET planner.slice_target = 1; SET exec.partitions = 3")


def xs(lake, path="out"):
    return lake.values(f"SELECT x FROM '{path}' ORDER BY x")


@pytest.mark.parametrize("path", ["out.parquet", "deep/er/out.csv", "out.csv.gz", "out.tsv", "out"])
def test_one_file_in_order(lake, source, path):
    result = lake.con.sql(f"COPY (SELECT x, k FROM s ORDER BY k, x DESC) TO '{path}'")
    assert result.fetchall() == [(12,)]
    reader = "read_csv" if "sv" in path else "read_parquet"
    rows = duckdb.execute(f"FROM {reader}('{lake.path(path)}')").fetchall()
    assert rows == sorted(((x, x % 3) for x in range(12)), key=lambda row: (row[1], -row[0]))
    assert not [name for name in lake.files() if ".tephra" in name]


@pytest.mark.parametrize(("path", "options"), [("out/", ""), ("out", "(PER_THREAD_OUTPUT)")])
def test_each_task_writes_its_own_file(lake, source, path, options):
    lake.con.sql(f"COPY s TO ? {options}", [path])
    assert len(lake.files("out")) == 3
    assert xs(lake) == list(range(12))


def test_every_type_reads_back(lake):
    duckdb.execute(
        f"""COPY (SELECT true AS b, -1::TINYINT AS t, 4000000000::UINTEGER AS u, 0.1::FLOAT AS f,
        'nan'::DOUBLE AS d, 1.25 AS n, 1e30::DECIMAL(38,4) AS w, 'é' AS s, '\\xFF'::BLOB AS y,
        DATE '2024-03-01' AS a, TIME '01:02:03' AS i, TIMESTAMP '2024-03-01 01:02:03.5' AS m,
        '2024-03-01 01:02:03.000000001'::TIMESTAMP_NS AS ns, TIMESTAMPTZ '2024-03-01 01:00+02' AS z,
        [1, NULL] AS l, {{'a': 'x'}} AS r, MAP {{'k': 1.5}} AS p UNION ALL BY NAME SELECT NULL AS b)
        TO '{lake.path("a.parquet")}'"""
    )
    lake.con.sql("COPY 'a.parquet' TO 'b.parquet' (COMPRESSION zstd)")
    before, after = (pq.read_table(lake.path(f"{name}.parquet")) for name in "ab")
    assert after.schema.types == before.schema.types
    assert after.drop("d") == before.drop("d")
    assert str(after["d"].to_pylist()) == "[nan, None]"


def test_csv_keeps_null_apart_from_empty_text(lake):
    texts = ["", None, 'a,"b"', "two\nlines", " ", "a;b", "plain"]
    lake.con.register("t", {"n": range(7), "odd, name": texts, "f": [1.0] * 7})
    lake.con.sql("COPY t TO 'out.csv'")
    assert lake.path("out.csv").read_text().startswith('n,"odd, name",f\n0,"",1.0\n1,,1.0\n')
    assert lake.values("""SELECT "odd, name" FROM 'out.csv' ORDER BY n""") == texts
    lake.con.sql("COPY (SELECT n, f FROM t WHERE n = 1) TO 'bare.csv' (HEADER false, SEP ';')")
    assert lake.path("bare.csv").read_text() == "1;1.0\n"


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("keys", [[*AWKWARD, MARKER], ["123", "45"], ["2024-03-01"]])
def test_partition_values_read_back_equal_and_stay_inside(lake, format, keys):
    lake.con.register("t", {"x": range(len(keys)), "k": keys})
    lake.con.sql(f"COPY t TO 'in/side/out' (FORMAT {format}, PARTITION_BY k)")
    assert lake.values("SELECT k FROM 'in/side/out' ORDER BY x") == keys
    written = [name for name, content in lake.files().items() if content]
    assert len(written) == len(keys)
    assert all(name.startswith("in/side/out/k=") and name.count("/") == 4 for name in written)


def test_duckdb_and_pyarrow_read_the_partitions(lake):
    lake.con.register("t", {"x": range(len(AWKWARD)), "k": AWKWARD})
    lake.con.sql(f"COPY t TO 'out' {BY_K})")
    theirs = duckdb.execute(f"SELECT k FROM '{lake.root}/out/*/*.parquet' ORDER BY x").fetchall()
    assert [k for (k,) in theirs] == AWKWARD
    assert (
        ds.dataset("out", partitioning="hive").to_table().sort_by("x")["k"].to_pylist() == AWKWARD
    )


def test_key_types_are_recorded(lake):
    keys = "1::INT AS a, true AS b, 1.50 AS c, TIMESTAMP '2024-03-01 09:30' AS d, 0.5::DOUBLE AS e"
    query = f"(SELECT 1 AS x, {keys})"
    lake.con.sql(f"COPY {query} TO 'out' (PARTITION_BY (a, b, c, d, e))")
    assert lake.table("SELECT * FROM 'out'") == lake.table(query)
    lake.parquet("out/a=other/a.parquet", {"x": pa.array([2], pa.int32())})
    assert lake.values("SELECT a FROM 'out' ORDER BY x") == ["1", "other"]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("APPEND", [*range(12), 100]),
        ("OVERWRITE", [*(x for x in range(12) if x % 3), 100]),
        ("OVERWRITE ALL", [100]),
    ],
)
def test_modes(lake, source, mode, expected):
    lake.con.sql(f"COPY s TO 'out' {BY_K})")
    again = f"COPY (SELECT 100 AS x, k FROM s WHERE x = 0) TO 'out' {BY_K}"
    before = lake.files()
    with pytest.raises(engine.Error, match="out is not empty"):
        lake.con.sql(f"{again})")
    assert lake.files() == before
    lake.con.sql(f"{again}, {mode})")
    assert xs(lake) == expected


def test_overwrite_finds_a_partition_that_another_writer_spelled_differently(lake):
    lake.parquet("out/k=a b/old.parquet", {"x": [1]})
    lake.con.sql(f"COPY (SELECT 2 AS x, 'a b' AS k) TO 'out' {BY_K}, OVERWRITE)")
    assert xs(lake) == [2]


@pytest.mark.parametrize("path", ["s", "s/0.parquet"])
def test_a_query_may_replace_its_own_input_only_if_asked(lake, source, path):
    before = xs(lake, path)
    copy = f"COPY (SELECT x + 100 AS x FROM '{path}') TO '{path}'"
    with pytest.raises(engine.Error, match="OVERWRITE"):
        lake.con.sql(copy)
    lake.con.sql(f"{copy} (OVERWRITE)")
    assert xs(lake, path) == [x + 100 for x in before]


@pytest.mark.parametrize("target", ["'new/out' (PARTITION_BY k)", "'s' (OVERWRITE ALL)", "'a.csv'"])
def test_a_failing_query_leaves_nothing(lake, source, target):
    before = lake.files()
    with pytest.raises(engine.Error, match="zero"):
        lake.con.sql(f"COPY (SELECT 1 // (x - 11) AS x, k FROM s) TO {target}")
    assert lake.files() == before


@pytest.mark.parametrize("mode", ["APPEND", "OVERWRITE", "OVERWRITE ALL"])
@pytest.mark.parametrize("after", [False, True])
def test_ctrl_c_at_any_move_leaves_the_old_data(lake, source, monkeypatch, mode, after):
    copy = "COPY (SELECT *, 1 AS j FROM s WHERE x IN %s) TO 'out' (PARTITION_BY (k, j), %s)"
    lake.con.sql(copy % ("(0, 1)", mode))
    before, move, countdown = lake.files(), LocalStore.move, [0]

    def interrupted(store, source, target):
        countdown[0] -= 1
        if countdown[0] or after:
            move(store, source, target)
        if not countdown[0]:
            raise KeyboardInterrupt

    monkeypatch.setattr(LocalStore, "move", interrupted)
    for moves in range(1, {"APPEND": 3, "OVERWRITE": 4, "OVERWRITE ALL": 5}[mode]):
        countdown[0] = moves
        with pytest.raises(KeyboardInterrupt):
            lake.con.sql(copy % ("(3, 5)", mode))
        assert lake.files() == before


def test_a_name_too_long_for_a_folder_leaves_the_old_data(lake, source):
    before = lake.files()
    lake.con.register("t", {"x": [1, 2], "k": ["a", "b" * 300]})
    with pytest.raises(engine.Error, match="too long"):
        lake.con.sql(f"COPY t TO 's' {BY_K}, OVERWRITE ALL)")
    assert lake.files() == before


def test_a_task_that_runs_twice_publishes_once(lake, source, monkeypatch):
    run = Worker.run
    monkeypatch.setattr(Worker, "run", lambda *a, **k: run(*a, **k) and run(*a, **k))
    lake.con.sql(f"COPY s TO 'out' {BY_K})")
    assert xs(lake) == list(range(12))
    assert sum(map(bool, lake.files("out").values())) == 9


def test_more_partitions_than_open_files_and_more_rows_than_memory(lake, monkeypatch):
    monkeypatch.setattr(writer, "_OPEN_FILES", 2)
    x = pa.array(range(600_000))
    with engine.connect(workers=0, memory_limit="1MB") as con:
        con.register("t", {"x": x})
        con.sql(f"COPY (SELECT x, x % 5 AS k FROM t) TO 'out' {BY_K}, ROW_GROUP_SIZE 20000)")
    totals = "SELECT count(*), sum(x), max(abs(x % 5 - k)) FROM 'out'"
    assert lake.rows(totals) == [(600_000, sum(range(600_000)), 0)]


@pytest.mark.parametrize("path", ["out.parquet", "out.csv", "out/"])
def test_no_rows_make_a_file_with_the_columns(lake, source, path):
    assert lake.con.sql(f"COPY (SELECT * FROM s WHERE x < 0) TO '{path}'").fetchall() == [(0,)]
    assert lake.table(f"SELECT * FROM '{path}'").to_pydict() == {"x": [], "k": []}


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("COPY s", "syntax error"),
        ("COPY s TO out", "in quotes"),
        ("COPY s FROM 'a.csv'", "COPY FROM is not supported"),
        ("COPY s TO 'a.json'", "Parquet and CSV"),
        ("COPY s TO 'out' (FORMAT csv,)", "syntax error"),
        ("COPY s TO 'out' (OVERWRIT)", 'did you mean "overwrite"'),
        ("COPY s TO 'out' (HEADER)", 'no option "header"'),
        ("COPY s TO 'out' (APPEND, OVERWRITE)", "choose one"),
        ("COPY s TO 'out' (COMPRESSION zip)", "COMPRESSION must be"),
        ("COPY s TO 'out' (PARTITION_BY y)", '"y" is not in the result'),
        ("COPY s TO 'out' (PARTITION_BY (x, k))", "leaves no column"),
        ("COPY (SELECT INTERVAL 1 DAY AS i) TO 'out'", "INTERVAL"),
        ("COPY s TO 's' (PARTITION_BY k, OVERWRITE)", "partitioned in another way"),
        ("COPY s TO 's' (FORMAT csv, APPEND)", "cannot add csv files"),
        ("COPY s TO 's/0.parquet' (APPEND)", "cannot append"),
        ("COPY s TO 's/0.parquet' (PARTITION_BY k, OVERWRITE)", "is a file"),
        ("COPY s TO 's/0.parquet/out'", "Not a directory"),
        ("COPY s TO 'delta' (OVERWRITE ALL)", "Delta"),
    ],
)
def test_refusals_change_nothing(lake, source, statement, message):
    lake.file("delta/_delta_log/0.json", "{}")
    before = lake.files()
    with pytest.raises(engine.Error, match=message):
        lake.con.sql(statement)
    assert lake.files() == before
