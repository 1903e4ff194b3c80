"""Spell rows as CSV. NULL is nothing, and empty text is `""`."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns.vector import Boxed, Coded, Vector, constant, string_parts
from engine.functions.casts import cast_vector


def csv_header(names: Sequence[str], delimiter: str = ",") -> pa.Buffer:
    return csv_rows([constant(types.VARCHAR, name) for name in names], delimiter)


def csv_rows(columns: Sequence[Vector], delimiter: str = ",") -> pa.Buffer:
    cells = [_cells(column, delimiter).array for column in columns]
    cells[-1] = _joined(cells[-1], _scalar(""), separator="\n")
    offsets, data = string_parts(Boxed(types.VARCHAR, _joined(*cells, separator=delimiter)))
    return pa.py_buffer(data[offsets[0] : offsets[-1]])


def _cells(column: Vector, delimiter: str) -> Vector:
    if isinstance(column, Coded) and column.saves_work:
        return _cells(column.dictionary, delimiter).take(column.codes)
    text = column if column.type is types.VARCHAR else cast_vector(column, types.VARCHAR)
    if (column.type.is_numeric or column.type.is_temporal) and delimiter in ",;|\t":
        return text
    array = text.array
    # The other usual delimiters are quoted too, so that no reader can mistake which one is in use.
    special = pc.match_substring_regex(array, rf'^$|[\r\n",;|\t\x{{{ord(delimiter):x}}}]|^ +$')
    if not special.true_count:
        return Boxed(types.VARCHAR, array)
    inner = pc.replace_substring(array.filter(special), '"', '""')
    quoted = _joined(_scalar(""), inner, _scalar(""), separator='"')
    return Boxed(types.VARCHAR, pc.replace_with_mask(array, special, quoted))


def _joined(*parts: pa.Array | pa.Scalar, separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, _scalar(separator), null_handling="replace")


def _scalar(text: str) -> pa.Scalar:
    return constant(types.VARCHAR, text).one.array[0]
