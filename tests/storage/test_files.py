"""Which files make a table, and how a table is named."""

import os
from datetime import timedelta
from uuid import UUID

import duckdb
import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pytest

import engine
from engine.storage import parquet_file, parquet_footer
from engine.storage.notices import StorageWarning
from engine.validate.oracle import Oracle

X = "SELECT x FROM 't' ORDER BY x"


def test_hidden_names_are_skipped_but_key_folders_are_not(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    lake.parquet("t/_k=1/b.parquet", {"x": [2]})
    for name in ("_SUCCESS", "_metadata", ".a.parquet.crc", "_k=1/.k=1.crc"):
        lake.file(f"t/{name}", "bookkeeping")
    assert lake.values(X) == [1, 2]


@pytest.mark.parametrize("path", ["t", "t/**/*.parquet", "t/*", "t/**"])
def test_unfinished_output_is_skipped(lake, path):
    lake.parquet("t/a.parquet", {"x": [1]})
    lake.parquet("t/_temporary/0/k=1/b.parquet", {"x": [2]})
    lake.parquet("t/.spark-staging-1/c.parquet", {"x": [3]})
    assert lake.values(f"SELECT x FROM '{path}'") == [1]


def test_a_hidden_folder_at_or_above_the_root_is_read(lake):
    lake.parquet("_a/.t/a.parquet", {"x": [1]})
    assert lake.values("SELECT x FROM '_a/.t'") == [1]


def test_parquet_needs_no_extension(lake):
    lake.parquet("t/000000_0", {"x": [1]})
    lake.parquet("t/a.parquet", {"x": [2]})
    assert lake.values(X) == [1, 2]


def test_a_zero_byte_file_is_skipped_with_a_warning(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    lake.file("t/b.parquet", "")
    with pytest.warns(StorageWarning, match="zero-byte file t/b.parquet"):
        assert lake.values(X) == [1]


def test_a_file_without_rows_adds_its_columns(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    lake.parquet("t/b.parquet", {"y": pa.array([], pa.string())})
    assert lake.rows("SELECT * FROM 't'") == [(1, None)]
    assert lake.rows("SELECT count(*), min(y) FROM 't/b.parquet'") == [(0, None)]


def test_a_truncated_file_is_an_error(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    lake.file("t/b.parquet", lake.path("t/a.parquet").read_bytes()[:-20])
    with pytest.raises(engine.Error, match=r"t/b\.parquet: .*corrupted"):
        lake.rows(X)


def test_a_file_of_another_kind_is_named(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    lake.file("t/notes.md", "Loaded every night.")
    with pytest.raises(engine.Error, match=r"t/notes\.md: it is not a Parquet file"):
        lake.rows(X)


@pytest.mark.parametrize("path", ["t/", "t/*.parquet", "gone/*", "gone.parquet", "t/_SUCCESS/x"])
def test_no_files_is_an_error(lake, path):
    lake.file("t/_SUCCESS", "")
    with pytest.raises(engine.Error, match=r"no files found at|Not a directory"):
        lake.rows(f"SELECT * FROM '{path}'")


@pytest.mark.parametrize("path", ["t", "t/**/*.parquet", "t/data", "t/data/k=1/*.parquet"])
@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_with_a_log_is_refused_by_name(lake, path, log, name):
    lake.parquet("t/data/k=1/a.parquet", {"x": [1]})
    lake.file(f"t/{log}", "{}")
    with pytest.raises(engine.UnsupportedError, match=name):
        lake.rows(f"SELECT * FROM '{path}'")


def test_damaged_pages_name_the_file(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    lake.damage("t/a.parquet")
    with pytest.raises(engine.Error, match=r"cannot read .*t/a\.parquet"):
        lake.rows(X)


def test_a_bad_checksum_is_an_error(lake):
    options = {"write_page_checksum": True, "compression": "none", "write_statistics": False}
    lake.parquet("t/a.parquet", {"x": ["intact"]}, **options)
    lake.file("t/a.parquet", lake.path("t/a.parquet").read_bytes().replace(b"intact", b"broken"))
    with pytest.raises(engine.Error, match=r"t/a\.parquet: .*checksum"):
        lake.rows(X)


def test_any_damaged_byte_gives_an_answer_or_an_error(lake):
    lake.parquet("a.parquet", {"x": ["a", "b"] * 1500}, compression="none", store_schema=False)
    data, refused = lake.path("a.parquet").read_bytes(), 0
    for place in [*range(80), *range(len(data) - 180, len(data))]:
        lake.file("a.parquet", data[:place] + b"\x04" + data[place + 1 :])
        try:
            lake.con.sql("SELECT * FROM 'a.parquet' WHERE x > 'a'").to_arrow().validate(full=True)
        except engine.Error:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("rows", [1, 5000])
def test_text_that_is_not_utf8_is_an_error(lake, rows):
    lake.parquet("t/a.parquet", {"x": pa.array([b"\xff"] * rows).view(pa.string())})
    with pytest.raises(engine.Error, match=r"t/a\.parquet: .*UTF8"):
        lake.rows(X)


def test_a_missing_permission_names_the_file(lake, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "whatever the library says")

    # File modes do not bind root, who may be running this.
    lake.parquet("t/a.parquet", {"x": [1]})
    monkeypatch.setattr(pa, "OSFile", refuse)
    with pytest.raises(engine.Error, match=r"t/a\.parquet: Permission denied"):
        lake.rows(X)


def test_a_pipe_or_a_broken_link_is_an_error(lake):
    os.mkfifo(lake.path("t/a.parquet"))
    lake.path("u/a.parquet").symlink_to("nowhere")
    with pytest.raises(engine.Error, match="not a regular file"):
        lake.rows(X)
    with pytest.raises(engine.Error, match="No such file"):
        lake.rows("SELECT * FROM 'u'")


def test_the_next_query_sees_changed_added_and_removed_files(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    assert lake.values(X) == [1]
    before = lake.path("t/a.parquet").stat()
    lake.parquet("t/a.parquet", {"x": [2]})
    os.utime(lake.path("t/a.parquet"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lake.values(X) == [2]
    lake.parquet("t/b.parquet", {"x": [3], "y": [4]})
    assert lake.rows("SELECT * FROM 't' ORDER BY x") == [(2, None), (3, 4)]
    lake.path("t/a.parquet").unlink()
    assert lake.values(X) == [3]


def test_a_file_that_changes_between_planning_and_reading_is_an_error(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    planned = lake.con.sql(X)
    lake.parquet("t/a.parquet", {"x": [2, 3]})
    with pytest.raises(engine.Error, match="changed while it was read"):
        planned.to_arrow()


def test_only_new_footers_are_read(lake, monkeypatch):
    read = []
    monkeypatch.setattr(
        parquet_file,
        "footer_of",
        lambda store, file: read.append(file.path) or parquet_footer.footer_of(store, file),
    )
    lake.parquet("t/a.parquet", {"x": [1]})
    table = lake.con.session.catalog.files(["t"], {})
    assert lake.con.session.catalog.files(["t"], {}) is table
    lake.parquet("t/b.parquet", {"x": [2]})
    assert lake.con.session.catalog.files(["t"], {}).rows == 2
    assert [os.path.basename(path) for path in read] == ["a.parquet", "b.parquet"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("'t/a[1].parquet'", [1]),
        ('"t/b.parquet"', [2]),
        ("'t/?.parquet'", [2]),
        ("'t/**/*.parquet'", [1, 2, 3]),
        ("'t/*/[bc].parquet'", [3]),
        ("read_parquet('t/' || 'b.parquet')", [2]),
        ("read_parquet(['t/b.parquet', 't/u', 't/u/c.parquet'], union_by_name = true)", [2, 3]),
        ("top.parquet", [4]),
    ],
)
def test_ways_to_name_files(lake, source, expected):
    for x, name in enumerate(["t/a[1]", "t/b", "t/u/c", "top"], 1):
        lake.parquet(f"{name}.parquet", {"x": [x]})
    assert lake.values(f"SELECT x FROM {source} ORDER BY x") == expected


def test_a_file_is_called_by_its_stem_and_may_be_a_parameter(lake):
    lake.parquet("t/a.parquet", {"x": [1]})
    assert lake.values("SELECT a.x FROM 't/a.parquet'") == [1]
    sql, parameters = "SELECT x + ? FROM read_parquet(?) WHERE x < ?", [2, "t", 5]
    assert lake.con.sql(sql, parameters).fetchall() == [(3,)]
    assert Oracle(lake.con.session.catalog).answer(sql, parameters)[0].to_pylist() == [3]


def test_a_view_over_a_path_is_replaced_by_registering_its_name(lake):
    lake.parquet("t/k=1/a.parquet", {"x": [1]})
    lake.con.sql("CREATE VIEW v (total, folder) AS SELECT x + k, dir0 FROM 't'")
    assert lake.table("FROM v").to_pylist() == [{"total": 2, "folder": "k=1"}]
    lake.con.register("v", "t")
    assert lake.rows("FROM v") == [(1, 1)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("read_parquet()", "takes a path"),
        ("read_parquet(1)", "takes a path"),
        ("read_parquet('')", "is not a path"),
        ("read_parquet('t', filenam = true)", 'did you mean "filename"'),
        ("read_parquet('t', true)", "name = value"),
        ("read_parquet('t', types = {'y': 'DATE'})", '"y", which is not a column'),
        ("read_parquet('t', types = {'x': 'NUMBER'})", "not a scalar type"),
        ("read_csv('t', delim = '::')", "one ASCII character"),
        ("read_csv('t', encoding = 'rot13')", "not an encoding"),
        ("'gs://bucket/t'", "pass a pyarrow or fsspec file system"),
        ("'a.json'", "only Parquet and CSV"),
    ],
)
def test_bad_arguments(lake, source, message):
    lake.parquet("t/a.parquet", {"x": [1]})
    lake.file("a.json", "{}")
    with pytest.raises(engine.Error, match=message):
        lake.rows(f"SELECT * FROM {source}")


def test_register_dir(lake):
    lake.parquet("d/a/0.parquet", {"x": [1]})
    lake.parquet("d/b.parquet", {"x": [2]})
    for name in ("b.csv", "c.csv", "README.md", "notes.txt", "_SUCCESS"):
        lake.file(f"d/{name}", "x\n3\n")
    lake.con.register_dir("d")
    os.chdir("/")
    assert lake.con.session.catalog.names == ["a", "b", "b.csv", "c"]
    assert lake.rows('SELECT * FROM a, b, c, "b.csv"') == [(1, 2, 3, 3)]


@pytest.mark.parametrize(
    "make",
    [pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict],
    ids=lambda make: make.__qualname__,
)
def test_data_in_memory(lake, make):
    lake.con.register("t", make({"x": [1, 2], "s": ["a", None], "d": [timedelta(1, 5)] * 2}))
    assert lake.rows("SELECT x, s FROM t ORDER BY x") == [(1, "a"), (2, None)]
    assert lake.values("SELECT d FROM t") == [pa.MonthDayNano([0, 1, 5 * 10**9])] * 2


def test_a_pandas_frame_is_taken_as_it_was_and_with_only_a_named_index(lake):
    frame = pd.DataFrame({0: [1.0, np.nan], "c": pd.Categorical(["a", "b"])}, index=[7, 3])
    lake.con.register("t", frame)
    frame.iloc[0, 0] = 9.0
    assert lake.table("SELECT * FROM t ORDER BY c").to_pydict() == {"0": [1, None], "c": ["a", "b"]}
    lake.con.register("t", frame.rename_axis("id"))
    assert lake.values("SELECT id FROM t ORDER BY c") == [7, 3]


@pytest.mark.parametrize("source", [pd.DataFrame({"x": [1, "a"]}), 3, [], pa.table({})], ids=type)
def test_data_that_makes_no_table(lake, source):
    with pytest.raises(engine.Error, match="cannot make"):
        lake.con.register("t", source)


def test_a_list_view(lake):
    lake.con.register("t", {"x": pa.array([[1], None, [2, 3]], pa.list_view(pa.int8()))})
    assert lake.values("SELECT x FROM t", oracle=False) == [[1], None, [2, 3]]


def test_types_that_pyarrow_leaves_as_bytes(lake):
    id = "0f8fad5b-d9cb-469f-a165-70867728950e"
    values = f"UUID '{id}' AS u, INTERVAL '1 month 2 days 3 seconds' AS i, '[]'::JSON AS j"
    values += f", {{'ids': [UUID '{id}', NULL]}} AS s"
    duckdb.execute(f"COPY (SELECT {values}) TO '{lake.path('a.parquet')}'")
    expected = (str(UUID(id)), pa.MonthDayNano([1, 2, 3 * 10**9]), "[]", {"ids": [id, None]})
    assert lake.rows("SELECT * FROM 'a.parquet'") == [expected]


def test_a_file_system_that_is_passed_in(lake):
    lake.parquet("t/k=1/a.parquet", {"x": [1]})
    subtree = pyarrow.fs.SubTreeFileSystem(str(lake.root), pyarrow.fs.LocalFileSystem())
    memory, name = fsspec.filesystem("memory"), f"/{lake.root.name}"
    memory.pipe(f"{name}/k=2/a.csv", b"x\n3\n")
    lake.con.register("a", "t/*/*.parquet", filesystem=subtree)
    lake.con.register("b", f"memory://{name}", filesystem=memory)
    assert lake.rows("SELECT * FROM a, b") == [(1, 1, 3, 2)]
    memory.pipe(f"{name}/k=2/a.csv", b"x\n4\n")
    assert lake.values("SELECT x FROM b") == [4]
    memory.rm(name, recursive=True)
