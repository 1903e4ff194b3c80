import datetime
import decimal
import html.parser

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from rich.cells import cell_len

import engine
from engine.display import box
from engine.display.frames import unique_names
from engine.display.preview import Preview
from engine.plan.profile import QueryProfile

TYPED = """
    SELECT n::INTEGER AS i, (n * 9007199254740993)::BIGINT AS big, (n * 0.35)::DECIMAL(9,2) AS d,
           n / 4 AS f, n > 0 AS b, 'é' || n AS s, DATE '2024-02-29' + n::INTEGER AS day,
           TIMESTAMP '1969-12-31 23:59:59.5' + to_days(n) AS moment, to_months(n) AS span,
           TIME '10:30:00' AS clock, 'a'::BLOB AS bytes, [n, NULL] AS list, {'a': n} AS struct,
           MAP {'k': n} AS map, n::UTINYINT AS byte
    FROM (VALUES (1), (NULL), (0)) AS t(n)
"""


@pytest.fixture
def typed(con):
    con.register("typed", duckdb.sql(TYPED).to_arrow_table())
    return con.sql("SELECT * FROM typed")


def counted(batches, size=10, failure=None):
    """A result of whole numbers, and a list that grows with each batch that it computes."""
    schema, made = pa.schema({"n": pa.int64()}), []

    def stream():
        for start in range(0, batches * size, size):
            made.append(start)
            yield pa.record_batch([range(start, start + size)], schema)
        if failure:
            raise failure

    return engine.Result(schema, lambda: (stream(), QueryProfile())), made


def test_python_values_are_duckdbs(typed):
    assert repr(typed.fetchall()) == repr(duckdb.sql(TYPED).fetchall())


def test_a_sum_of_integers_is_an_integer(con):
    con.register("t", pa.table({"n": [2**62, 1]}))
    result = con.sql("SELECT sum(n) AS total FROM t")
    assert repr(result.fetchall()) == repr([(2**62 + 1,)])
    assert result.to_pandas()["total"].tolist() == [2**62 + 1]
    assert "hugeint" in repr(result)


def test_moments_that_python_cannot_hold():
    table = pa.table(
        {
            "far": pa.array([3_000_000, 0, None], pa.date32()),
            "fine": pa.array([1_999, -1, None], pa.timestamp("ns")),
            "zoned": pa.array([0, 0, None], pa.timestamp("us", "UTC")),
        }
    )
    epoch, micro = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
    assert engine.Result.of(table).fetchall() == [
        ("10183-09-21", epoch + micro, epoch.replace(tzinfo=datetime.UTC)),
        (epoch.date(), epoch - micro, epoch.replace(tzinfo=datetime.UTC)),
        (None, None, None),
    ]
    nested = pa.table({"days": pa.array([[3_000_000]], pa.list_(pa.date32()))})
    with pytest.raises(engine.DataError, match="no Python form"):
        engine.Result.of(nested).fetchall()


def test_an_infinite_date_is_never_another_date(con):
    result = con.sql("SELECT 'infinity'::DATE AS day, '-infinity'::TIMESTAMP AS moment")
    assert result.fetchall() == [("infinity", "-infinity")]
    with pytest.raises(engine.DataError):
        result.to_pandas()


def test_pandas_dtypes_are_duckdbs(typed):
    flat = ["i", "big", "d", "f", "b", "s", "day", "moment", "span", "byte"]
    pd.testing.assert_frame_equal(typed.to_pandas()[flat], duckdb.sql(TYPED).df()[flat])


def test_frames_without_rows(con, typed):
    empty = con.sql("SELECT * FROM typed WHERE i > 5")
    assert empty.to_pandas().shape == empty.to_polars().shape == (0, len(typed.columns))


def test_polars_keeps_decimals_and_takes_intervals(typed):
    row = typed.to_polars().row(0, named=True)
    assert (row["d"], row["span"]) == (decimal.Decimal("0.35"), datetime.timedelta(30))


def test_repeated_names(con):
    result = con.sql("SELECT 1 AS a, 2 AS a, 3 AS a_1")
    assert result.to_arrow().column_names == ["a", "a", "a_1"]
    assert result.fetchall() == [(1, 2, 3)]
    assert list(result.to_pandas()) == result.to_polars().columns == ["a", "a_2", "a_1"]
    assert unique_names(["x"] * 3) == ["x", "x_1", "x_2"]


def test_fetching_streams_and_continues():
    result, made = counted(3)
    assert result.fetchone() == (0,)
    assert result.fetchmany(2) == [(1,), (2,)]
    assert len(made) == 1
    assert result.fetchall() == [(n,) for n in range(3, 30)]
    assert (result.fetchone(), result.fetchall()) == (None, [])


def test_a_failed_stream_never_looks_finished():
    result, _ = counted(1, failure=engine.DataError("overflow"))
    with pytest.raises(engine.DataError):
        result.fetchmany(20)
    with pytest.raises(engine.Error, match="failed"):
        result.fetchone()
    with pytest.raises(engine.DataError):
        result.to_reader().read_all()


def test_other_libraries_read_the_stream():
    result, made = counted(3)
    assert duckdb.sql("SELECT sum(n) FROM result").fetchall() == [(435,)]
    assert pl.DataFrame(result)["n"].sum() == pd.DataFrame.from_arrow(result)["n"].sum() == 435
    assert len(made) == 9


def test_errors_cross_the_stream_protocol():
    with pytest.raises(engine.DataError):
        pa.table(counted(0, failure=engine.DataError("overflow"))[0])
    with pytest.raises(pa.ArrowException, match="overflow"):
        pa.table(counted(2, failure=engine.DataError("overflow"))[0])


def test_showing_a_large_result_reads_little_of_it():
    result, made = counted(100, size=4000)
    assert repr(result).endswith("more than 10,000 rows (20 shown)")
    assert "more than 10,000 rows" in result._repr_html_()
    assert len(made) == 3


@pytest.mark.parametrize("size", [1, 3, 50])
@pytest.mark.parametrize("limit", [1, 4, 5, 40])
def test_a_preview_has_both_ends(size, limit):
    for batches in range(6):
        result, _ = counted(batches, size)
        preview = Preview.of(result.headings, result.batches(), limit)
        rows = [(str(n),) for n in range(batches * size)]
        if len(rows) > limit:
            del rows[limit - limit // 2 : len(rows) - limit // 2]
        assert (preview.first + preview.last, preview.count) == (rows, batches * size)


@pytest.mark.parametrize("rows", [1, 30])
def test_tables_fit_any_width(rows):
    values = ["日本語" * 30, "e\u0301" * 90, "🙂 x" * 20, None, "", "a\tb\n"]
    table = pa.table({f"c{n}": pa.array([each] * rows, "string") for n, each in enumerate(values)})
    result = engine.Result.of(table)
    preview = Preview.of(result.headings, result.batches())
    for width in range(12, 200, 7):
        lines = box.fitted(preview, width).splitlines()[:-1]
        [measured] = set(map(cell_len, lines))
        assert measured <= width


def test_text_folds_at_spaces_and_numbers_are_never_cut(con, capsys):
    con.sql(f"SELECT {10**30} AS n, repeat('long text ', 4) AS s, 0 AS a, 0 AS b").show(
        max_width=80
    )
    assert capsys.readouterr().out.splitlines()[4:6] == [
        f"│ {10**30} │ long text long text    │       0 │       0 │",
        f"│ {' ' * 31} │ long text long text    │         │         │",
    ]


def test_values_and_names_stay_text():
    hostile = '<script>alert("$x$")</script>\x1b]0;title\x07\u202e\x9b'
    result = engine.Result.of(pa.table({hostile: [hostile], "s": [{hostile: 1}]}))
    tags = set()
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(result._repr_html_() + engine.Result.of_text("plan", hostile)._repr_html_())
    assert "script" not in tags and {"table", "pre"} <= tags
    assert not set(repr(result)) & set("\x1b\x07\u202e\x9b")


def test_the_default_connection_keeps_state_and_reopens():
    with engine.default_connection():
        engine.register("t", pa.table({"n": [1, 2]}))
        assert engine.sql("SELECT max(n) + ? FROM t", [1]).fetchall() == [(3,)]
    with engine.default_connection(), pytest.raises(engine.BindError):
        engine.sql("SELECT * FROM t")


def test_all_that_is_public_has_a_docstring():
    owners = [engine, engine.Connection, engine.Result, engine.dbapi.Cursor]
    for owner in owners:
        for name in (name for name in dir(owner) if not name.startswith("_")):
            assert getattr(owner, name).__doc__, name
