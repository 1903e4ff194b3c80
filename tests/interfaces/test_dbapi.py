import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest

import engine
from engine import dbapi


@pytest.fixture
def cursor():
    with dbapi.connect(workers=0, memory_limit="200MB") as con, con.cursor() as cursor:
        con.register("t", pa.table({"n": [1, 2, 3, 4, 5], "s": list("abcde")}))
        yield cursor


def test_fetching(cursor):
    cursor.execute("SELECT n FROM t WHERE n > ? ORDER BY n", (0,))
    assert cursor.fetchmany(0) == []
    assert cursor.fetchone() == (1,)
    cursor.arraysize = 2
    assert cursor.fetchmany() == [(2,), (3,)]
    assert next(iter(cursor)) == (4,)
    assert cursor.fetchall() == [(5,)]
    assert (cursor.fetchone(), cursor.fetchall(), cursor.rowcount) == (None, [], -1)


def test_description(cursor):
    assert cursor.description is None
    cursor.execute("SELECT s, 1.25 AS d, ? AS day, ? AS b FROM t", [dbapi.Date(2024, 1, 1), b"x"])
    assert cursor.description[1] == ("d", "DECIMAL(3,2)", None, None, 3, 2, None)
    groups = [dbapi.STRING, dbapi.NUMBER, dbapi.DATETIME, dbapi.BINARY]
    for column, own in zip(cursor.description, groups, strict=True):
        assert [group for group in groups if column[1] == group] == [own]
        assert [group for group in groups if not column[1] != group] == [own]  # noqa: SIM202


def test_a_statement_without_rows_has_nothing_to_fetch(cursor):
    cursor.execute("SELECT 1").execute("SET planner.slice_target = 5")
    assert cursor.description is None
    with pytest.raises(dbapi.ProgrammingError):
        cursor.fetchone()


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("SELEC 1", dbapi.ProgrammingError),
        ("SELECT nothing FROM t", dbapi.ProgrammingError),
        ("SELECT ?", dbapi.ProgrammingError),
        ("SELECT n * 9223372036854775807 FROM t", dbapi.DataError),
        ("SELECT * FROM 'nowhere.parquet'", dbapi.OperationalError),
        ("DELETE FROM t", dbapi.NotSupportedError),
    ],
)
def test_execute_raises_the_peps_errors(cursor, sql, kind):
    with pytest.raises(kind) as caught:
        cursor.execute(sql)
    assert isinstance(caught.value, engine.Error)
    assert str(caught.value) == str(caught.value.__cause__)


def test_what_is_closed_is_refused(cursor):
    con, other = cursor.connection, cursor.connection.execute("SELECT 1")
    cursor.close()
    with pytest.raises(dbapi.InterfaceError):
        cursor.execute("SELECT 1")
    con.commit()
    con.close()
    for use in (con.cursor, con.commit, other.fetchall):
        with pytest.raises(dbapi.InterfaceError):
            use()


def test_closing_a_cursor_lets_go_of_its_query(cursor):
    gc.disable()
    try:
        result = weakref.ref(cursor.execute("SELECT * FROM t")._result)
        cursor.close()
        assert result() is None
    finally:
        gc.enable()


def test_threads_share_a_connection(cursor):
    def total(n):
        return cursor.connection.execute("SELECT sum(n) * ? FROM t", [n]).fetchone()[0]

    cursor.execute("SET planner.slice_target = 1")
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(total, range(20))) == [15 * n for n in range(20)]


def test_bad_options():
    with pytest.raises(dbapi.ProgrammingError):
        dbapi.connect(workers=-1)


@pytest.mark.filterwarnings("ignore:pandas only supports")
def test_pandas_reads_through_it(cursor):
    frame = pd.read_sql("SELECT s FROM t WHERE n < ? ORDER BY n", cursor.connection, params=[3])
    assert frame["s"].tolist() == ["a", "b"]
