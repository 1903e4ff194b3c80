"""Arrow tables as pandas and Polars frames."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from engine import types
from engine.columns.convert import from_arrow
from engine.columns.vector import arrow_array
from engine.display.python_values import DAYS_PER_MONTH
from engine.errors import DataError, Error
from engine.functions.calendar import DAY
from engine.functions.casts import cast_vector
from engine.types import SqlType

_LONGEST_DAYS = np.iinfo(np.int64).max // DAY - 1


def to_pandas(table: pa.Table, sql_types: Sequence[SqlType]) -> Any:
    """With DuckDB's choice of dtypes, which suits pandas better than Arrow's Python objects."""
    pandas = _library("pandas")
    columns = {}
    for name, column, type in zip(
        unique_names(table.column_names), table.columns, sql_types, strict=True
    ):
        column = _for_pandas(column, type)
        dtypes = {column.type: _masked_dtype(pandas, column)}
        # As part of a table, strings reach pandas without becoming Python objects on the way.
        alone = pa.Table.from_arrays([column], [name])
        columns[name] = alone.to_pandas(types_mapper=dtypes.get)[name]
    return pandas.DataFrame(columns, copy=False)


def to_polars(table: pa.Table, sql_types: Sequence[SqlType]) -> Any:
    columns = [
        _durations(column) if type is types.INTERVAL else column
        for column, type in zip(table.columns, sql_types, strict=True)
    ]
    named = pa.Table.from_arrays(columns, unique_names(table.column_names))
    return _library("polars").from_arrow(named, rechunk=False)


def unique_names(names: Sequence[str]) -> list[str]:
    """`a, a` becomes `a, a_1`."""
    taken, repeats, unique = set(names), dict[str, int](), []
    for name in names:
        candidate = name
        while name in repeats and candidate in taken:
            repeats[name] += 1
            candidate = f"{name}_{repeats[name]}"
        repeats.setdefault(name, 0)
        taken.add(candidate)
        unique.append(candidate)
    return unique


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Error(f"{name} is not installed", hint=f"pip install {name}") from None


def _for_pandas(column: pa.ChunkedArray, type: SqlType) -> pa.ChunkedArray:
    if type is types.INTERVAL:
        return _durations(column)
    if type is types.DATE:
        try:
            return column.cast(pa.timestamp("us"))
        except pa.ArrowInvalid:
            raise DataError("a DATE is out of pandas' range", hint="cast it to VARCHAR") from None
    if type is types.HUGEINT or type.is_decimal:
        vectors = [from_arrow(chunk, type) for chunk in column.chunks]
        low, high = types.BIGINT.limits
        whole = type is types.HUGEINT and all(
            low <= each.bounds[0] and each.bounds[1] <= high for each in vectors
        )
        target = types.BIGINT if whole else types.DOUBLE
        return pa.chunked_array([cast_vector(each, target).array for each in vectors], target.arrow)
    return column


def _masked_dtype(pandas: Any, column: pa.ChunkedArray) -> Any:
    """Beside a NULL, Arrow would turn integers into floats, and so change the large ones."""
    if column.null_count and pa.types.is_integer(column.type):
        return pandas.api.types.pandas_dtype(str(column.type).capitalize().replace("Ui", "UI"))
    return pandas.BooleanDtype() if column.null_count and column.type == pa.bool_() else None


def _durations(column: pa.ChunkedArray) -> pa.ChunkedArray:
    intervals = from_arrow(column, types.INTERVAL)
    parts, valid = intervals.values, intervals.valid
    days = parts["months"].astype(np.int64) * DAYS_PER_MONTH + parts["days"]
    micros = parts["nanos"] // 1000
    too_long = np.abs(days + micros // DAY) > _LONGEST_DAYS
    if (too_long if valid is None else too_long & valid).any():
        raise DataError("an INTERVAL is too long for a duration", hint="cast it to VARCHAR")
    durations = arrow_array(pa.duration("us"), len(days), valid, days * DAY + micros)
    return pa.chunked_array([durations])
