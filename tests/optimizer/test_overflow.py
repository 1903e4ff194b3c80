import pyarrow as pa
import pytest

from engine.optimizer.overflow import cannot_fail


@pytest.mark.parametrize(
    ("expr", "is_safe"),
    [
        ("(d - d + d) / 2", True),
        ("d * d * 2", True),
        ("i::BIGINT + i", True),
        ("i::DOUBLE * 1e300", True),
        ("i + i", False),
        ("-i", False),
        ("u - u", False),
        ("d::DECIMAL(6, 1)", False),
        ("(i / 2)::BIGINT", False),
        ("i // i", False),
        ("coalesce(i, 0)", False),
    ],
)
def test_cannot_fail(con, expr, is_safe):
    columns = {"i": pa.int32(), "u": pa.uint8(), "d": pa.decimal128(7, 2)}
    con.register("t", pa.schema(columns).empty_table())
    [(_, bound)] = con.session.bind(f"SELECT {expr} FROM t").input.items
    assert cannot_fail(bound) == is_safe
