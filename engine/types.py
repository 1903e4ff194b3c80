"""SQL types, with DuckDB's names, and the Arrow type in which each is returned."""

import functools
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from engine.errors import UnsupportedError

MAX_PRECISION = 38


@dataclass(frozen=True, eq=False)
class SqlType:
    """A SQL type. Types are interned, so `is` compares them."""

    name: str
    precision: int = 0
    scale: int = 0
    fields: tuple[tuple[str, SqlType], ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _intern, (self.name, self.precision, self.scale, self.fields)

    def __repr__(self) -> str:
        match self.name:
            case "DECIMAL":
                return f"DECIMAL({self.precision},{self.scale})"
            case "LIST":
                return f"{self.fields[0][1]}[]"
            case "MAP":
                return f"MAP({self.fields[0][1]}, {self.fields[1][1]})"
            case "STRUCT" if self.is_tuple:
                return f"TUPLE({', '.join(str(type) for _, type in self.fields)})"
            case "STRUCT":
                return (
                    f"STRUCT({', '.join(f'{_quoted(name)} {type}' for name, type in self.fields)})"
                )
        return self.name

    def with_fields(self, *fields: tuple[str, SqlType]) -> SqlType:
        return _intern(self.name, 0, 0, fields)

    @functools.cached_property
    def is_integer(self) -> bool:
        return self in INTEGERS

    @functools.cached_property
    def is_decimal(self) -> bool:
        return self.name == "DECIMAL"

    @functools.cached_property
    def is_float(self) -> bool:
        return self in (FLOAT, DOUBLE)

    @functools.cached_property
    def is_exact(self) -> bool:
        return self.is_integer or self.is_decimal

    @functools.cached_property
    def is_numeric(self) -> bool:
        return self.is_exact or self.is_float

    @functools.cached_property
    def is_temporal(self) -> bool:
        return self in (DATE, TIME, TIMESTAMP, TIMESTAMP_NS, TIMESTAMPTZ)

    @functools.cached_property
    def is_bytes(self) -> bool:
        return self in (VARCHAR, BLOB)

    @functools.cached_property
    def is_nested(self) -> bool:
        return self.name in ("LIST", "STRUCT", "MAP")

    @functools.cached_property
    def is_tuple(self) -> bool:
        """Whether it is a struct whose fields have no names."""
        return self.name == "STRUCT" and not any(name for name, _ in self.fields)

    @functools.cached_property
    def is_counted(self) -> bool:
        """Whether a value is held as a whole number: of units, of 10^-scale, of days, of ticks."""
        return self.is_exact or self.is_temporal

    @functools.cached_property
    def limits(self) -> tuple[int, int]:
        """The least and greatest whole number that a counted type holds."""
        if self.is_decimal:
            return 1 - 10**self.precision, 10**self.precision - 1
        bits = 128 if self is HUGEINT else self.arrow.bit_width
        if self.name.startswith("U"):
            return 0, 2**bits - 1
        return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1

    @functools.cached_property
    def arrow(self) -> pa.DataType:
        """The Arrow type of a result column of this type."""
        match self.name:
            case "DECIMAL":
                return pa.decimal128(self.precision, self.scale)
            case "LIST":
                return pa.list_(self.fields[0][1].arrow)
            case "MAP":
                return pa.map_(self.fields[0][1].arrow, self.fields[1][1].arrow)
            case "STRUCT":
                fields = enumerate(self.fields, 1)
                return pa.struct([(name or f"element{n}", t.arrow) for n, (name, t) in fields])
        return _ARROW_TYPES[self]


def _quoted(name: str) -> str:
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


@functools.cache
def _intern(name: str, precision: int, scale: int, fields: Any) -> SqlType:
    return SqlType(name, precision, scale, fields)


def _plain(name: str, digits: int = 0) -> SqlType:
    return _intern(name, digits, 0, ())


def decimal(precision: int, scale: int) -> SqlType:
    return _intern("DECIMAL", precision, scale, ())


def list_of(element: SqlType) -> SqlType:
    return _intern("LIST", 0, 0, (("element", element),))


def map_of(key: SqlType, value: SqlType) -> SqlType:
    # Arrow has no map whose keys are of the null type.
    return _intern("MAP", 0, 0, (("key", INTEGER if key is NULL else key), ("value", value)))


def struct_of(*fields: tuple[str, SqlType]) -> SqlType:
    return _intern("STRUCT", 0, 0, fields)


NULL = _plain("NULL")
BOOLEAN = _plain("BOOLEAN")
# An integer's precision is that of the DECIMAL that it becomes beside one.
TINYINT = _plain("TINYINT", 3)
SMALLINT = _plain("SMALLINT", 5)
INTEGER = _plain("INTEGER", 10)
BIGINT = _plain("BIGINT", 19)
HUGEINT = _plain("HUGEINT", 38)
UTINYINT = _plain("UTINYINT", 3)
USMALLINT = _plain("USMALLINT", 5)
UINTEGER = _plain("UINTEGER", 10)
UBIGINT = _plain("UBIGINT", 20)
FLOAT = _plain("FLOAT")
DOUBLE = _plain("DOUBLE")
VARCHAR = _plain("VARCHAR")
BLOB = _plain("BLOB")
DATE = _plain("DATE")
TIME = _plain("TIME")
TIMESTAMP = _plain("TIMESTAMP")
TIMESTAMP_NS = _plain("TIMESTAMP_NS")
TIMESTAMPTZ = _plain("TIMESTAMP WITH TIME ZONE")
INTERVAL = _plain("INTERVAL")

INTEGERS = (TINYINT, UTINYINT, SMALLINT, USMALLINT, INTEGER, UINTEGER, BIGINT, UBIGINT, HUGEINT)

_ARROW_TYPES = {
    NULL: pa.null(),
    BOOLEAN: pa.bool_(),
    TINYINT: pa.int8(),
    SMALLINT: pa.int16(),
    INTEGER: pa.int32(),
    BIGINT: pa.int64(),
    HUGEINT: pa.decimal128(MAX_PRECISION, 0),
    UTINYINT: pa.uint8(),
    USMALLINT: pa.uint16(),
    UINTEGER: pa.uint32(),
    UBIGINT: pa.uint64(),
    FLOAT: pa.float32(),
    DOUBLE: pa.float64(),
    VARCHAR: pa.string(),
    BLOB: pa.binary(),
    DATE: pa.date32(),
    TIME: pa.time64("us"),
    TIMESTAMP: pa.timestamp("us"),
    TIMESTAMP_NS: pa.timestamp("ns"),
    TIMESTAMPTZ: pa.timestamp("us", "UTC"),
    INTERVAL: pa.month_day_nano_interval(),
}
_SQL_TYPES = {arrow: sql for sql, arrow in _ARROW_TYPES.items()} | {
    pa.float16(): FLOAT,
    pa.large_string(): VARCHAR,
    pa.string_view(): VARCHAR,
    pa.large_binary(): BLOB,
    pa.binary_view(): BLOB,
    pa.date64(): DATE,
}


def from_arrow(arrow: pa.DataType) -> SqlType:
    """The SQL type that holds every value of an Arrow type."""
    if isinstance(arrow, pa.UuidType):
        return VARCHAR
    if pa.types.is_duration(arrow):
        return INTERVAL
    if pa.types.is_decimal(arrow) and arrow.precision > MAX_PRECISION:
        return VARCHAR
    if isinstance(arrow, pa.BaseExtensionType):
        return from_arrow(arrow.storage_type)
    if pa.types.is_decimal(arrow) and 0 <= arrow.scale <= arrow.precision <= MAX_PRECISION:
        return decimal(arrow.precision, arrow.scale)
    if pa.types.is_timestamp(arrow):
        return TIMESTAMPTZ if arrow.tz else TIMESTAMP_NS if arrow.unit == "ns" else TIMESTAMP
    if pa.types.is_time(arrow):
        return TIME
    if pa.types.is_dictionary(arrow):
        return from_arrow(arrow.value_type)
    if pa.types.is_fixed_size_binary(arrow):
        return BLOB
    if pa.types.is_map(arrow):
        return map_of(from_arrow(arrow.key_type), from_arrow(arrow.item_type))
    if pa.types.is_struct(arrow):
        return struct_of(*((field.name, from_arrow(field.type)) for field in arrow))
    if pa.types.is_nested(arrow) and not pa.types.is_union(arrow):
        return list_of(from_arrow(arrow.value_type))
    if arrow in _SQL_TYPES:
        return _SQL_TYPES[arrow]
    raise UnsupportedError(f"the Arrow type {arrow} is not supported")
