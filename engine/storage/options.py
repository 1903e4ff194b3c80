"""The options of `read_parquet`, `read_csv` and `register`."""

import codecs
import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from engine import types
from engine.errors import BindError, did_you_mean
from engine.types import SqlType

FORMATS = ("parquet", "csv")
READERS = {
    "read_parquet": "parquet",
    "parquet_scan": "parquet",
    "read_csv": "csv",
    "read_csv_auto": "csv",
}

_ALIASES = {
    "sep": "delim",
    "delimiter": "delim",
    "column_types": "types",
    "dtypes": "types",
    "hive_types": "types",
    "column_names": "names",
    "date_format": "dateformat",
    "timestamp_format": "timestampformat",
}
# DuckDB needs these to do what Tephra always does.
_IMPLIED = ("union_by_name", "auto_detect", "sample_size", "can_have_nan")
_TYPE_NAMES = {name: type for name, type in vars(types).items() if isinstance(type, SqlType)} | {
    str(types.TIMESTAMPTZ): types.TIMESTAMPTZ,
    "TEXT": types.VARCHAR,
    "STRING": types.VARCHAR,
    "INT": types.INTEGER,
    "BOOL": types.BOOLEAN,
    "REAL": types.FLOAT,
    "DATETIME": types.TIMESTAMP,
    "DECIMAL": types.decimal(18, 3),
}


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the choice to what the files show."""

    format: str | None = None
    filename: bool = False
    hive_partitioning: bool | None = None
    types: tuple[tuple[str, SqlType], ...] = ()
    delim: str | None = None
    quote: str = '"'
    escape: str | None = None
    header: bool | None = None
    skip: int | None = None
    names: tuple[str, ...] = ()
    encoding: str = "utf-8"
    nullstr: tuple[str, ...] = ()
    decimal_separator: str | None = None
    thousands: str | None = None
    dateformat: str | None = None
    timestampformat: str | None = None
    all_varchar: bool = False
    keep_blank_rows: bool = False

    @staticmethod
    def of(given: Mapping[str, Any]) -> ReadOptions:
        values = {_ALIASES.get(key.lower(), key.lower()): value for key, value in given.items()}
        if (columns := values.pop("columns", None)) is not None:
            declared = _checked("types", columns)
            values |= {"types": columns, "names": [name for name, _ in declared]}
        return ReadOptions(
            **{key: _checked(key, value) for key, value in values.items() if key not in _IMPLIED}
        )

    def type_of(self, name: str) -> SqlType | None:
        return next((type for each, type in self.types if each.lower() == name.lower()), None)


def type_named(name: Any) -> SqlType:
    """A scalar type, from its SQL name or its Arrow type."""
    if isinstance(name, pa.DataType):
        return types.from_arrow(name)
    text = str(name).strip().upper()
    if sized := re.fullmatch(r"(?:DECIMAL|NUMERIC) *\( *(\d\d?) *(?:, *(\d\d?) *)?\)", text):
        precision, scale = int(sized[1]), int(sized[2] or 0)
        if max(scale, 1) <= precision <= types.MAX_PRECISION:
            return types.decimal(precision, scale)
    if text not in _TYPE_NAMES:
        raise BindError(f'"{name}" is not a scalar type', hint=did_you_mean(text, _TYPE_NAMES))
    return _TYPE_NAMES[text]


def character(option: str, value: Any) -> str:
    value = "\t" if value == r"\t" else value
    if not (isinstance(value, str) and len(value) == 1 and value.isascii()) or value in "\r\n\0":
        raise BindError(f"{option} must be one ASCII character, not {value!r}")
    return value


def _checked(option: str, value: Any) -> Any:
    match option:
        case "filename" | "hive_partitioning" | "header" | "all_varchar" | "keep_blank_rows":
            _expect(value in (True, False), option, "true or false")
            return bool(value)
        case "format":
            _expect(str(value).lower() in FORMATS, option, " or ".join(FORMATS))
            return value.lower()
        case "types":
            _expect(isinstance(value, Mapping), option, "like {'zip': 'VARCHAR'}")
            return tuple((str(name), type_named(type)) for name, type in value.items())
        case "skip":
            _expect(isinstance(value, int) and value >= 0, option, "a number of lines")
            return value
        case "names" | "nullstr":
            texts = tuple(value) if isinstance(value, list | tuple) else (value,)
            _expect(all(isinstance(text, str) for text in texts), option, "text, or a list of it")
            return texts
        case "quote" | "escape" if value == "":
            return value
        case "delim" | "quote" | "escape" | "decimal_separator" | "thousands":
            return character(option, value)
        case "dateformat" | "timestampformat":
            _expect(isinstance(value, str), option, "like '%d/%m/%Y'")
            return value
        case "encoding":
            try:
                "".encode(str(value))
                return codecs.lookup(str(value)).name
            except LookupError, ValueError:
                raise BindError(f"{value!r} is not an encoding") from None
    known = [each.name for each in dataclasses.fields(ReadOptions)]
    raise BindError(f'option "{option}" does not exist', hint=did_you_mean(option, known))


def _expect(holds: bool, option: str, expected: str) -> None:
    if not holds:
        raise BindError(f"{option} must be {expected}")
