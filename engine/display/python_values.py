"""Arrow columns as the Python objects that DuckDB's package gives."""

import datetime
import decimal
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from engine import types
from engine.columns.convert import from_arrow
from engine.columns.vector import Vector
from engine.display.preview import spelled
from engine.errors import DataError
from engine.types import SqlType

DAYS_PER_MONTH = 30
_UNITS = {types.DATE: "D", types.TIMESTAMP: "us", types.TIMESTAMPTZ: "us", types.TIMESTAMP_NS: "ns"}


def python_rows(batch: pa.RecordBatch, sql_types: Sequence[SqlType]) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_python_values, batch.columns, sql_types, strict=True), strict=True)


def _python_values(column: pa.Array, type: SqlType) -> list[Any]:
    try:
        if type in _UNITS:
            return _moments(column, type)
        if type is types.HUGEINT or type.is_decimal:
            number = decimal.Decimal if type.is_decimal else int
            return [text and number(text) for text in column.cast(pa.string()).to_pylist()]
        if type is types.INTERVAL:
            return [None if parts is None else _span(*parts) for parts in column.to_pylist()]
        values: list[Any] = column.to_pylist(maps_as_pydicts="strict" if type.is_nested else None)
    except (OverflowError, ValueError, TypeError, KeyError) as error:
        raise DataError(
            f"a value of type {type} has no Python form: {error}",
            hint="cast it to VARCHAR, or use to_arrow()",
        ) from None
    return values


def _moments(column: pa.Array, type: SqlType) -> list[Any]:
    """A moment outside the years 1 to 9999, which Python cannot hold, is given as text."""
    moments = _datetimes(from_arrow(column, type))
    values: list[Any] = (moments if type is types.DATE else moments.astype("M8[us]")).tolist()
    if type is not types.TIMESTAMP_NS:
        outside = (moments < np.datetime64("0001")) | (moments >= np.datetime64("10000"))
        if outside.any():
            values = np.where(outside, np.array(spelled(column, type), object), values).tolist()
    if type is types.TIMESTAMPTZ:
        return [_in_utc(value) for value in values]
    return values


def _datetimes(vector: Vector) -> np.ndarray[Any, Any]:
    moments = vector.values.astype(np.int64).view(f"M8[{_UNITS[vector.type]}]")
    if vector.valid is not None:
        moments[~vector.valid] = np.array("NaT", moments.dtype)
    return moments


def _in_utc(value: Any) -> Any:
    return value.replace(tzinfo=datetime.UTC) if isinstance(value, datetime.datetime) else value


def _span(months: int, days: int, nanos: int) -> datetime.timedelta:
    return datetime.timedelta(months * DAYS_PER_MONTH + days, microseconds=nanos // 1000)
