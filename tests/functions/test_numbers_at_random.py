"""Casts and arithmetic on random types and values. TEPHRA_SEEDS sets how many seeds run."""

import os
import random

import pytest

from tests.support.rowwise import check_rows

ROWS = 8
INTEGERS = {
    **{name: (-(2**bits), 2**bits - 1) for name, bits in (("TINYINT", 7), ("SMALLINT", 15))},
    **{name: (-(2**bits), 2**bits - 1) for name, bits in (("INTEGER", 31), ("BIGINT", 63))},
    **{
        name: (0, 2**bits - 1)
        for name, bits in (("UTINYINT", 8), ("UINTEGER", 32), ("UBIGINT", 64))
    },
    "HUGEINT": (1 - 10**38, 10**38 - 1),
}
FLOATS = ("0", "-0.0", "nan", "inf", "-inf", "0.5", "2.5", "-1.5", "127.5", "1e18", "1e-9", "3e38")
OPERATORS = ("+", "-", "*", "/", "//", "%", "=", "<")


def some_type(rng):
    """A type's name, and a function that spells one of its values."""

    def whole(low, high):
        size = 10 ** rng.randint(0, len(str(high)))
        near = rng.choice([low, high, 0, 5 * size, *(rng.randint(-size, size) for _ in range(9))])
        return min(max(near, low), high)

    def decimal():
        units = whole(1 - 10**precision, 10**precision - 1)
        digits = str(abs(units)).zfill(scale + 1)
        return f"{'-' * (units < 0)}{digits[: len(digits) - scale]}.{digits[len(digits) - scale :]}"

    def inexact():
        return rng.choice(
            [rng.choice(FLOATS), round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 12), 3)]
        )

    name, precision = rng.choice(list(INTEGERS)), rng.choice([1, 4, 9, 15, 18, 19, 30, 38])
    scale = rng.choice([0, min(2, precision), rng.randint(0, precision)])
    return rng.choice(
        [
            *[(name, lambda: whole(*INTEGERS[name]))] * 2,
            *[(f"DECIMAL({precision}, {scale})", decimal)] * 2,
            (rng.choice(["FLOAT", "DOUBLE"]), inexact),
        ]
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEPHRA_SEEDS", 40))))
def test_casts_and_arithmetic(con, oracle, seed):
    rng = random.Random(seed)
    (left, some_left), (right, some_right) = some_type(rng), some_type(rng)
    rows = ", ".join(f"({row + 1}, '{some_left()}', '{some_right()}')" for row in range(ROWS))
    oracle.execute("CREATE OR REPLACE TABLE t(id INT, a VARCHAR, b VARCHAR)")
    oracle.execute(f"INSERT INTO t VALUES {rows}, ({ROWS + 1}, NULL, '0')")
    a, b = f"a::{left}", f"b::{right}"
    for expression in (
        f"TRY_CAST({a} AS {right})",
        f"TRY_CAST(a AS {right})",
        # DuckDB spells some floats with more digits than they need.
        f"{a}::VARCHAR" + "::FLOAT" * (left == "FLOAT"),
        f"round({a}, {rng.randint(-3, 4)})",
        rng.choice([f"abs({a})", f"-({a})", f"floor({a})", f"coalesce({a}, {b})"]),
        *(f"{a} {operator} {b}" for operator in rng.sample(OPERATORS, 3)),
    ):
        check_rows(con, oracle, expression)
