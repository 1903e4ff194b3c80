import pytest

import engine
from tests.support.database import PLAN_VARIANTS, Database

TABLES = """
CREATE TABLE small AS SELECT nullif(i % 7, 3)::INT AS k, 's' || i % 4 AS tag, i AS v
  FROM range(12) r(i);
CREATE TABLE large AS SELECT nullif(i % 11 + 2, 5) AS k, nullif('s' || i % 5, 's0') AS tag, i AS v
  FROM range(90) r(i);
CREATE TABLE nothing AS SELECT * FROM large LIMIT 0;
"""
VARIANTS = (*PLAN_VARIANTS, {"planner.slice_target": 1, "planner.enable_hashjoin": False})
CONDITIONS = [
    "a.k = b.k",
    "a.k = b.k AND a.tag = b.tag",
    "a.k = b.k AND a.v * 5 < b.v",
    "a.k IS NOT DISTINCT FROM b.k AND a.v < 9",
    "a.k + 1 = b.k",
    "a.v > b.v + 7",
]
SIDES = [("small", "large"), ("large", "small"), ("small", "nothing"), ("nothing", "small")]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with engine.connect(workers=0) as con:
        yield Database(con, tmp_path_factory.mktemp("joins")).setup(TABLES)


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_join(db, kind, condition):
    for left, right in SIDES:
        db.check(f"SELECT * FROM {left} a {kind} JOIN {right} b ON {condition}", variants=VARIANTS)


@pytest.mark.parametrize(
    "test",
    [
        "EXISTS (SELECT 1 FROM {} b WHERE b.k = a.k AND b.v <> a.v)",
        "a.k IN (SELECT k FROM {})",
        "a.k NOT IN (SELECT k FROM {} WHERE k IS NOT NULL)",
        "a.k IN (SELECT k FROM {} b WHERE b.tag = a.tag)",
        "a.k > ALL (SELECT k FROM {} b WHERE b.v < a.v)",
        "(SELECT count(*) FROM {} b WHERE b.k = a.k) = 0",
        "(SELECT max(b.v) FROM {} b WHERE b.k > a.k) > 10",
    ],
)
def test_subquery_as_value_and_as_filter(db, test):
    for left, right in SIDES:
        db.check(f"SELECT v, {test.format(right)} FROM {left} a", variants=VARIANTS)
        db.check(f"SELECT v FROM {left} a WHERE {test.format(right)}", variants=VARIANTS)


def test_scalar_subquery_with_two_rows_raises(db):
    db.check_error("SELECT (SELECT v FROM large b WHERE b.k = a.k) FROM small a", "more than one")


@pytest.mark.parametrize("value", ["NULL::BIGINT", "nullif(a.v, 4)", "a.v + 1"])
@pytest.mark.parametrize(
    "test",
    [
        "x NOT IN (SELECT v FROM large WHERE v > 9)",
        "x > ANY (SELECT v FROM large WHERE v > 9)",
        "(x, y) NOT IN (SELECT v, v FROM large)",
    ],
)
def test_subquery_compared_with_a_value_computed_over_a_join(db, value, test):
    rows = f"SELECT {value} AS x, b.v AS y FROM small a JOIN small b ON a.v = b.v"
    db.check(f"SELECT y, {test} FROM ({rows})", variants=VARIANTS)
