import datetime
from decimal import Decimal
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from engine.validate.compare import difference
from engine.validate.oracle import Oracle
from engine.validate.reference import Reference

NAN = float("nan")
INTERVAL = pa.month_day_nano_interval()
MAP = pa.map_(pa.string(), pa.float64())


def table(*columns):
    return pa.table(list(columns), names=["x"] * len(columns))


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ([1, 2, None, 2], [None, 2, 2, 1]),
        ([0.3, NAN, None, 0.0], [-0.0, None, -NAN, 0.1 + 0.2]),
        ([float("inf"), 1.0], [1.0, float("inf")]),
        (pa.array([1, 2], pa.int8()), pa.array([2, 1], pa.uint64())),
        ([Decimal("1.50"), Decimal("2.00")], [Decimal("2.0"), Decimal("1.5")]),
        (pa.array(["a", None], pa.string_view()), pa.array([None, "a"]).dictionary_encode()),
        ([[0.3, None], [], None], [None, [], [0.1 + 0.2, None]]),
        ([{"a": [1], "b": 0.3}, None], [None, {"a": [1], "b": 0.1 + 0.2}]),
        (pa.array([[("k", 0.3)], []], MAP), pa.array([[], [("k", 0.1 + 0.2)]], MAP)),
        (
            pa.array([(0, 1, 0), (1, 0, 0)], INTERVAL),
            pa.array([(1, 0, 0), (0, 0, 86_400 * 10**9)], INTERVAL),
        ),
        (pa.nulls(2), pa.array([None, None], pa.int32())),
        (pa.chunked_array([], pa.string()), pa.array([], pa.string())),
    ],
)
def test_equal_in_any_order(expected, actual):
    assert difference(table(expected), table(actual)) is None


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ([1, 1, 2], [1, 2, 2]),
        ([1, 2], [1, 2, 2]),
        ([0], pa.array([None], pa.int64())),
        ([NAN], pa.array([None], pa.float64())),
        ([1e-20], [2e-20]),
        ([1.0], [1.00000001]),
        ([2**62], [2**62 + 1]),
        ([2**62 + 1], [float(2**62)]),
        (pa.array([-1]), pa.array([2**64 - 1], pa.uint64())),
        ([True], [1]),
        (["1"], [1]),
        ([datetime.date(2024, 1, 1)], [datetime.datetime(2024, 1, 1)]),
        ([[1, 2], [3]], [[1], [2, 3]]),
        ([[1, 2]], [[2, 1]]),
        ([[], [1]], [None, [1]]),
        ([{"a": None}, {"a": 1}], [None, {"a": 1}]),
        (pa.array([(1, 0, 0)], INTERVAL), pa.array([(0, 30, 0)], INTERVAL)),
    ],
)
def test_different(expected, actual):
    assert difference(table(expected), table(actual))
    assert difference(table(expected), table(actual), ordered=True)


def test_columns_stay_with_their_rows():
    found = difference(table([1, 2], ["a", "b"], [3, 4]), table([2, 1], ["a", "b"], [4, 3]))
    assert found == "2 of 2 rows differ; expected (2, 'b', 4); got (2, 'a', 4)"


def test_order_counts_when_asked():
    found = difference(table([1, 2, 3]), table([1, 3, 2]), ordered=True)
    assert found == "row 2 differs; expected (2); got (3)"


def test_a_chain_of_close_floats_hides_no_error():
    seconds = 1.7e9 + np.arange(1000)
    wrong = seconds.copy()
    wrong[10:] += np.arange(990) // 100
    assert difference(table(seconds), table(seconds[::-1] * (1 + 1e-12))) is None
    assert difference(table(seconds), table(wrong))
    assert difference(table([[each] for each in seconds]), table([[each] for each in wrong]))


def test_one_wrong_row_in_many():
    random = np.random.default_rng(0)
    keys, values = random.integers(0, 1000, 200_000), random.random(200_000)
    order = random.permutation(len(keys))
    rounded = values[order] * (1 + 1e-13)
    assert difference(table(keys, values), table(keys[order], rounded)) is None
    rounded[77] += 1e-3
    assert "1 of 200000" in difference(table(keys, values), table(keys[order], rounded))


def test_it_agrees_with_counting_rows():
    random = Random(0)
    pools = ([None, 0, 2**40], [None, "", "a"], [None, 0.5, 1.5], [None, [], [None], [1.0, 2.0]])
    types = (pa.int64(), pa.string(), pa.float64(), pa.list_(pa.float64()))

    def of(rows):
        return table(*(pa.array([row[n] for row in rows], type) for n, type in enumerate(types)))

    for _ in range(150):
        rows = [[random.choice(pool) for pool in pools] for _ in range(random.randint(1, 6))]
        others = [list(row) for row in random.sample(rows, len(rows))]
        place = random.randrange(len(pools))
        random.choice(others)[place] = random.choice(pools[place])
        same = sorted(map(repr, rows)) == sorted(map(repr, others))
        assert (difference(of(rows), of(others)) is None) == same
        assert (difference(of(rows), of(others), ordered=True) is None) == (rows == others)


@pytest.fixture
def judge(con):
    scores = {
        "name": list("abcdef"),
        "score": [1, 2, 2, 3, 3, 4],
        "f": [0.3, 0.1 + 0.2, 1, 1, 2, 2],
    }
    con.register("t", pa.table(scores))
    con.register("many", pa.table({"i": np.arange(5000)}))
    oracle = Oracle(con.session.catalog)
    return lambda sql, *columns: Reference(oracle, sql, con.session.bind(sql)).difference(
        table(*(list(column) for column in columns))
    )


@pytest.mark.parametrize(
    ("tail", "right", "wrong"),
    [
        ("", ["fedcba"], ["abcdee"]),
        ("ORDER BY score", ["abcdef", "acbedf"], ["abdcef"]),
        ("ORDER BY -score, name", ["fdebca"], ["fedbca"]),
        ("ORDER BY score LIMIT 2", ["ab", "ac"], ["ad", "ba", "az"]),
        ("ORDER BY score LIMIT 2 OFFSET 2", ["bd", "ce"], ["bc", "af"]),
        ("LIMIT 2", ["fa"], ["aa", "az"]),
        ("ORDER BY f, name", ["abcdef", "bacdef"], ["abdcef"]),
    ],
)
def test_ties(judge, tail, right, wrong):
    for names in right:
        assert judge(f"SELECT name FROM t {tail}", names) is None
    for names in wrong:
        assert judge(f"SELECT name FROM t {tail}", names)


def test_a_long_tie_at_the_limit(judge):
    sql = "SELECT i FROM many ORDER BY i >= 4000 LIMIT 1"
    assert judge(sql, [3999]) is None
    assert judge(sql, [4000])
