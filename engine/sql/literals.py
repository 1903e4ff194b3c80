"""Constants and type names."""

from __future__ import annotations

import decimal
from typing import Any

import pyarrow as pa
from sqlglot import exp

from engine import types
from engine.columns.convert import from_arrow
from engine.errors import BindError
from engine.plan.expr import Literal
from engine.sql.syntax import unsupported
from engine.types import MAX_PRECISION, SqlType

_TYPES = {
    "BOOLEAN": types.BOOLEAN,
    "TINYINT": types.TINYINT,
    "SMALLINT": types.SMALLINT,
    "INT": types.INTEGER,
    "BIGINT": types.BIGINT,
    "INT128": types.HUGEINT,
    "UTINYINT": types.UTINYINT,
    "USMALLINT": types.USMALLINT,
    "UINT": types.UINTEGER,
    "UBIGINT": types.UBIGINT,
    "FLOAT": types.FLOAT,
    "DOUBLE": types.DOUBLE,
    "TEXT": types.VARCHAR,
    "VARCHAR": types.VARCHAR,
    "CHAR": types.VARCHAR,
    "VARBINARY": types.BLOB,
    "DATE": types.DATE,
    "TIME": types.TIME,
    "TIMESTAMPNTZ": types.TIMESTAMP,
    "DATETIME": types.TIMESTAMP,
    "TIMESTAMPTZ": types.TIMESTAMPTZ,
    "INTERVAL": types.INTERVAL,
}
_INTERVAL_UNITS = {
    "YEAR": (12, 0, 0),
    "MONTH": (1, 0, 0),
    "WEEK": (0, 7, 0),
    "DAY": (0, 1, 0),
    "HOUR": (0, 0, 3600 * 10**9),
    "MINUTE": (0, 0, 60 * 10**9),
    "SECOND": (0, 0, 10**9),
}


def number(text: str) -> Literal:
    """An integer at the least of three widths, a decimal with its digits, or a double."""
    text = text.replace("_", "")
    whole, point, fraction = text.partition(".")
    digits = len(whole.lstrip("-")) + len(fraction)
    if "e" not in text.lower() and digits <= MAX_PRECISION + 1:
        value = int(whole + fraction)
        if point and digits <= MAX_PRECISION:
            return Literal(value, types.decimal(digits, len(fraction)))
        for type in () if point else (types.INTEGER, types.BIGINT, types.HUGEINT):
            if type.limits[0] <= value <= type.limits[1]:
                return Literal(value, type)
    return Literal(float(text), types.DOUBLE)


def interval(node: exp.Interval) -> Literal:
    unit = _INTERVAL_UNITS.get(node.text("unit").upper().removesuffix("S"))
    if (
        unit is None
        or not isinstance(node.this, exp.Literal)
        or not node.name.lstrip("-").isdigit()
    ):
        raise unsupported("this form of INTERVAL", node)
    return Literal(pa.MonthDayNano([int(node.name) * part for part in unit]), types.INTERVAL)


def from_python(value: Any) -> Literal:
    """A bound parameter."""
    if isinstance(value, int | decimal.Decimal) and not isinstance(value, bool):
        return number(format(decimal.Decimal(value), "f"))
    try:
        array = pa.array([value])
    except pa.ArrowException:
        raise BindError(f"a {type(value).__name__} cannot be a parameter") from None
    sql_type = types.from_arrow(array.type)
    return Literal(from_arrow(array, sql_type).item(0), sql_type)


def bind_type(node: exp.DataType) -> SqlType:
    name = node.this.name
    if name == "DECIMAL":
        given = [int(parameter.name) for parameter in node.expressions]
        precision, scale = (*given, 0)[:2] if given else (18, 3)
        if not (1 <= precision <= MAX_PRECISION and scale <= precision):
            raise BindError(
                f"DECIMAL({precision},{scale}) is not a type", hint="1 to 38 digits fit"
            )
        return types.decimal(precision, scale)
    if name not in _TYPES:
        raise unsupported(f"the type {node.sql(dialect='duckdb')}", node)
    return _TYPES[name]
