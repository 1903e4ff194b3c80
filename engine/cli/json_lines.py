"""Rows as JSON objects, a column at a time."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns.convert import from_arrow
from engine.columns.vector import Boxed, constant, string_parts
from engine.functions.casts import cast_vector
from engine.types import SqlType

_NEEDS_ESCAPE = [ord("\\"), ord('"'), *range(0x20)]


def json_lines(names: Sequence[str], sql_types: Sequence[SqlType], batch: pa.RecordBatch) -> bytes:
    return _bytes_of(_objects(names, sql_types, batch.columns, "}\n")).tobytes()


def _values(column: pa.Array, type: SqlType) -> pa.Array:
    """The JSON text of each value."""
    return pc.if_else(column.is_valid(), _present(column, type), _text("null"))


def _present(column: pa.Array, type: SqlType) -> pa.Array:
    inner = [field_type for _, field_type in type.fields]
    if type.name == "STRUCT":
        return _objects([name for name, _ in type.fields], inner, column.flatten(), "}")
    if type.is_nested:
        first, last = column.offsets[0].as_py(), column.offsets[-1].as_py()
        elements = column.values[first:last]
        if type.name == "LIST":
            items, brackets = _values(elements, inner[0]), "[]"
        else:
            keys, values = elements.flatten()
            items = _joined(_quoted(_spelled(keys, inner[0])), ":", _values(values, inner[1]))
            brackets = "{}"
        lists = pa.ListArray.from_arrays(pc.subtract(column.offsets, column.offsets[0]), items)
        return _joined(brackets[0], pc.binary_join(lists, _text(",")), brackets[1])
    text = _spelled(column, type)
    if type.is_float:
        # JSON has no number for NaN or infinity.
        finite = pc.is_finite(column)
        return text if pc.all(finite).as_py() else pc.if_else(finite, text, _quoted(text))
    return text if type.is_exact or type is types.BOOLEAN else _quoted(text)


def _objects(
    names: Sequence[str], sql_types: Sequence[SqlType], columns: Sequence[pa.Array], closing: str
) -> pa.Array:
    parts: list[str | pa.Array] = []
    for name, type, column in zip(names, sql_types, columns, strict=True):
        key = json.dumps(name, ensure_ascii=False)
        values = _values(column, type) if column.null_count else _present(column, type)
        parts += [f"{',' if parts else '{'}{key}:", values]
    return _joined(*parts, closing)


def _spelled(column: pa.Array, type: SqlType) -> pa.Array:
    return cast_vector(from_arrow(column, type), types.VARCHAR).array


def _quoted(text: pa.Array) -> pa.Array:
    data = _bytes_of(text)
    rare = data[(data < 0x20) | (data == ord("\\")) | (data == ord('"'))]
    counts = np.bincount(rare, minlength=128)
    for character in (chr(code) for code in _NEEDS_ESCAPE if counts[code]):
        text = pc.replace_substring(text, character, json.dumps(character)[1:-1])
    return _joined('"', text, '"')


def _bytes_of(text: pa.Array) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    offsets, data = string_parts(Boxed(types.VARCHAR, text))
    return data[offsets[0] : offsets[-1]]


def _joined(*parts: str | pa.Array) -> pa.Array:
    operands = (_text(part) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*operands, _text(""))


def _text(value: str) -> pa.Scalar:
    return constant(types.VARCHAR, value).array[0]
