"""Python functions."""

import pickle

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import engine
from engine.functions.user import UserFunction

INT = pa.int64()


def test_runs_over_arrays_and_never_sees_null(db):
    def tagged(numbers, tags):
        assert (numbers.type, tags.type, numbers.null_count) == (INT, pa.string(), 0)
        return pc.binary_join_element_wise(tags, numbers.cast(pa.string()), ":")

    db.setup("CREATE TABLE t AS SELECT nullif(i % 4, 3)::INT AS n FROM range(9) r(i)")
    db.con.create_function("Tagged", tagged, [INT, pa.string()], pa.string())
    sql = "SELECT TAGGED(n, 'v') AS k, count(*) AS c FROM t GROUP BY k ORDER BY k"
    answer = db.answer(sql, {"planner.slice_target": 1}).to_pydict()
    assert answer == {"k": ["v:0", "v:1", "v:2", None], "c": [3, 2, 2, 2]}


def test_a_name_belongs_to_its_connection_and_can_be_given_again(con):
    for step in (1, 2):
        con.create_function("more", lambda x, step=step: x.to_numpy() + step, [INT], INT)
        assert con.sql("SELECT more(1)").fetchall() == [(1 + step,)]
    with engine.connect(workers=0) as other, pytest.raises(engine.BindError, match="not exist"):
        other.sql("SELECT more(1)")


def test_a_copy_on_a_worker_is_the_same_function():
    function = UserFunction("f", abs, [INT], INT)
    assert pickle.loads(pickle.dumps(function)) == function != UserFunction("f", abs, [INT], INT)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (lambda x: 1 / 0, r"(?s)test_user_functions.py.*ZeroDivisionError"),
        (lambda x: [1], "1 values for 3 rows"),
        (lambda x: ["a"] * 3, "must return an array of int64"),
        (lambda x: None, "must return an array of int64"),
    ],
)
def test_faults_come_back_as_errors(con, code, message):
    con.create_function("f", code, [INT], INT)
    with pytest.raises(engine.DataError, match=message):
        con.sql("SELECT f(i) FROM range(3) r(i)").to_arrow()


@pytest.mark.parametrize(
    "definition", [("sum", abs, [INT], INT), ("f", 1, [INT], INT), ("f", abs, [int], INT)]
)
def test_bad_definitions_are_refused(con, definition):
    with pytest.raises(engine.BindError):
        con.create_function(*definition)
