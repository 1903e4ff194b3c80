"""Random schemas and rows, with the values and file layouts that engines get wrong."""

import datetime
import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

# For each type: its Arrow form, everyday values, and values at the edge.
TYPES = {
    "INTEGER": (pa.int32(), list(range(-2, 7)), [-(2**31), 2**31 - 1]),
    "BIGINT": (pa.int64(), list(range(8)), [-(2**63), 2**63 - 1, 2**53 + 1, 2**32]),
    "DOUBLE": (
        pa.float64(),
        [0.0, -0.0, 0.5, 1.0, -1.5, 2.0, math.nan],
        [math.inf, -math.inf, 1.7e308, 5e-324, -math.nan],
    ),
    "DECIMAL(9,2)": (
        pa.decimal128(9, 2),
        [Decimal(text) for text in ("0.00", "1.00", "1.50", "-0.25", "2.00", "3.75")],
        [Decimal("9999999.99"), Decimal("-9999999.99")],
    ),
    "VARCHAR": (pa.string(), ["", "a", "ab", "b", "B", "c"], ["é", "a" * 40, "a" * 40 + "b", " "]),
    "DATE": (
        pa.date32(),
        [datetime.date(2024, 2, 26) + datetime.timedelta(days) for days in range(6)],
        [datetime.date(1, 1, 1), datetime.date(9999, 12, 31), datetime.date(1969, 12, 31)],
    ),
    "BOOLEAN": (pa.bool_(), [True, False], [True]),
}


def random_table(rng):
    """The rows, and the SQL type of each column."""
    rows = rng.choice([0, 1, 3, 8, 15, 15, 40])
    kinds = ["INTEGER", *rng.choices(list(TYPES), k=rng.randint(1, 4))]
    columns = {f"c{n}": _column(rng, kind, rows) for n, kind in enumerate(kinds)}
    return pa.table(columns), dict(zip(columns, kinds, strict=True))


def write_files(rng, table, folder):
    """One to four files, of which some may be empty."""
    folder.mkdir(parents=True)
    cuts = [0, *sorted(rng.randint(0, len(table)) for _ in range(rng.randint(0, 3))), len(table)]
    for number, start in enumerate(cuts[:-1]):
        pq.write_table(
            table[start : cuts[number + 1]],
            folder / f"{number}.parquet",
            row_group_size=rng.choice([4, 1000]),
            use_dictionary=rng.random() < 0.5,
        )


def _column(rng, kind, rows):
    arrow, common, extreme = TYPES[kind]
    nulls, extremes, skew = (
        rng.choice(shares) for shares in ([0, 0.2, 0.2, 0.9], [0, 0.2], [0, 0, 0.8])
    )
    favourite = rng.choice(common)

    def value():
        if rng.random() < nulls:
            return None
        if rng.random() < skew:
            return favourite
        return rng.choice(extreme if rng.random() < extremes else common)

    return pa.array([value() for _ in range(rows)], arrow)
