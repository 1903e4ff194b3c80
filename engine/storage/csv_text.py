"""Spell rows as CSV. NULL is nothing, and empty text is `""`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from engine import types
from engine.columns.vector import Vector, constant, string_parts
from engine.functions.casts import cast_vector
from engine.kernels.csv import measure_quoting, write_cells
from engine.kernels.jit import Array

# All of these are quoted, so that no reader can mistake which one is in use.
_USUAL_DELIMITERS = ",;|\t"


class _Cells(NamedTuple):
    offsets: Array
    data: Array
    lengths: Array
    extra: Array
    """The bytes that quoting adds."""


def csv_header(names: Sequence[str], delimiter: str = ",") -> pa.Buffer:
    return csv_rows([constant(types.VARCHAR, name) for name in names], delimiter)


def csv_rows(columns: Sequence[Vector], delimiter: str = ",") -> pa.Buffer:
    all_cells = [_cells(column, delimiter) for column in columns]
    widths = np.full(len(columns[0]), len(columns), np.int64)
    for cells in all_cells:
        widths += cells.lengths + cells.extra
    places, out = np.cumsum(widths) - widths, np.empty(widths.sum(), np.uint8)
    for cells, end in zip(all_cells, delimiter * (len(columns) - 1) + "\n", strict=True):
        write_cells(*cells, ord(end), places, out)
    return pa.py_buffer(out)


def _cells(column: Vector, delimiter: str) -> _Cells:
    text = cast_vector(column, types.VARCHAR).flat()
    offsets, data = string_parts(text)
    lengths, extra = np.diff(offsets), np.zeros(len(text), np.int64)
    if (
        not (column.type.is_numeric or column.type.is_temporal)
        or delimiter not in _USUAL_DELIMITERS
    ):
        is_special = np.zeros(256, np.bool_)
        is_special[list(f'\r\n"{_USUAL_DELIMITERS}{delimiter}'.encode())] = True
        measure_quoting(offsets, data, is_special, extra)
    if (valid := column.valid) is not None:
        lengths, extra = lengths * valid, extra * valid
    return _Cells(offsets, data, lengths, extra)
