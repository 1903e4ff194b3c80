"""Constants and type names."""

import datetime
import decimal
from typing import Any

import pyarrow as pa
from sqlglot import exp

from engine import types
from engine.columns.convert import from_arrow
from engine.errors import BindError, did_you_mean
from engine.plan.expr import Literal
from engine.sql.syntax import name_of, unsupported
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
    "NVARCHAR": types.VARCHAR,
    "NCHAR": types.VARCHAR,
    "BPCHAR": types.VARCHAR,
    "BLOB": types.BLOB,
    "BINARY": types.BLOB,
    "TIMESTAMP": types.TIMESTAMP,
    "TIMESTAMP_US": types.TIMESTAMP,
    "TIMESTAMP_NS": types.TIMESTAMP_NS,
    "INT16": types.SMALLINT,
    "INT32": types.INTEGER,
    "INT64": types.BIGINT,
    "UINT8": types.UTINYINT,
    "UINT16": types.USMALLINT,
    "UINT32": types.UINTEGER,
    "UINT64": types.UBIGINT,
    "VARBINARY": types.BLOB,
    "DATE": types.DATE,
    "TIME": types.TIME,
    "TIMESTAMPNTZ": types.TIMESTAMP,
    "DATETIME": types.TIMESTAMP,
    "TIMESTAMPTZ": types.TIMESTAMPTZ,
    "INTERVAL": types.INTERVAL,
}
_PLAIN = {
    type(None): types.NULL,
    bool: types.BOOLEAN,
    float: types.DOUBLE,
    str: types.VARCHAR,
    bytes: types.BLOB,
}
_OTHER_TYPES = ("UHUGEINT", "BITSTRING", "VARINT", "BIGNUM", "GUID", "TIME_NS")
_FLOAT_BITS = 24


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
            if abs(value) <= type.limits[1] or (
                type is not types.INTEGER and value == type.limits[0]
            ):
                return Literal(value, type)
    return Literal(float(text), types.DOUBLE)


def from_python(value: Any) -> Literal:
    """A bound parameter."""
    if isinstance(value, decimal.Decimal) and not value.is_finite():
        value = float(value)
    if isinstance(value, int | decimal.Decimal) and not isinstance(value, bool):
        return number(format(decimal.Decimal(value), "f"))
    if isinstance(value, str) and any("\ud800" <= each <= "\udfff" for each in set(value)):
        raise BindError("a parameter is not valid Unicode")
    # The first call of `pa.array` imports pandas.
    if type(value) in _PLAIN:
        return Literal(value, _PLAIN[type(value)])
    if type(value) is datetime.date:
        return Literal((value - datetime.date(1970, 1, 1)).days, types.DATE)
    try:
        array = pa.array([value])
    except pa.ArrowException, OverflowError, ValueError, TypeError:
        raise BindError(f"a {type(value).__name__} cannot be a parameter") from None
    sql_type = types.from_arrow(array.type)
    return Literal(from_arrow(array, sql_type).item(0), sql_type)


def bind_type(node: exp.DataType) -> SqlType:
    name, parts = getattr(node.this, "name", ""), node.expressions
    match name:
        case "DECIMAL":
            return _decimal([_size(part) for part in parts])
        case "FLOAT" if parts:
            return types.FLOAT if _size(parts[0]) <= _FLOAT_BITS else types.DOUBLE
        case "TIMESTAMP" | "TIMESTAMPNTZ" if parts and 3 < _size(parts[0]) <= 9:
            return types.TIMESTAMP if _size(parts[0]) <= 6 else types.TIMESTAMP_NS
        case "ARRAY" if parts and not node.args.get("values"):
            return types.list_of(bind_type(parts[0]))
        case "MAP" if len(parts) == 2:
            return types.map_of(*map(bind_type, parts))
        case "STRUCT" if parts and all(isinstance(part, exp.ColumnDef) for part in parts):
            return types.struct_of(*((name_of(p.this), bind_type(p.args["kind"])) for p in parts))
        case "USERDEFINED" if (written := node.text("kind").upper()) not in _OTHER_TYPES:
            if written in _TYPES:
                return _TYPES[written]
            raise BindError(f'type "{written}" does not exist', hint=did_you_mean(written, _TYPES))
    if name not in _TYPES or (parts and _TYPES[name].is_temporal):
        raise unsupported(f"the type {node.sql(dialect='duckdb')}", node)
    return _TYPES[name]


def _size(parameter: exp.Expr) -> int:
    if not parameter.name.isdigit():
        raise BindError(f"a type's size must be a whole number, not {parameter.sql()}")
    return int(parameter.name)


def _decimal(given: list[int]) -> SqlType:
    precision, scale = (*given, 0)[:2] if given else (18, 3)
    if not (1 <= precision <= MAX_PRECISION and scale <= precision and len(given) <= 2):
        raise BindError(f"DECIMAL({precision},{scale}) is not a type", hint="1 to 38 digits fit")
    return types.decimal(precision, scale)
