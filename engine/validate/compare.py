"""Compare two answers to a query."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TOLERANCE = 1e-9


def difference(expected: pa.Table, actual: pa.Table, *, ordered: bool = False) -> str | None:
    """The first difference, in words; None if there is none. Floats may differ by rounding."""
    if expected.shape != actual.shape:
        return f"expected {expected.shape} rows and columns, got {actual.shape}"
    if not ordered:
        expected, actual = _sorted(expected), _sorted(actual)
    for wanted, got in zip(expected.columns, actual.columns, strict=True):
        if not (same := _same(wanted, got)).all():
            row = int(same.argmin())
            rows = [
                [column[row].as_py() for column in table.columns] for table in (expected, actual)
            ]
            return f"row {row + 1}: expected {rows[0]}, got {rows[1]}"
    return None


def _sorted(table: pa.Table) -> pa.Table:
    table = table.rename_columns([str(n) for n in range(table.num_columns)])
    # Exact columns lead, so that rounding in the others cannot part a row from its twin.
    fields = sorted(table.schema, key=lambda field: pa.types.is_floating(field.type))
    return table.sort_by([(field.name, "ascending") for field in fields])


def _same(wanted: pa.ChunkedArray, got: pa.ChunkedArray) -> np.ndarray:
    same = pc.equal(wanted.is_null(), got.is_null()).to_numpy()
    if pa.types.is_floating(wanted.type):
        a, b = (column.cast(pa.float64()).fill_null(0).to_numpy() for column in (wanted, got))
        same = same & np.isclose(a, b, rtol=_TOLERANCE, atol=0, equal_nan=True)
    elif wanted.null_count < len(wanted):
        same = same & pc.equal(wanted, got).fill_null(True).to_numpy()
    return np.asarray(same)
