"""Take lists, structs and maps apart into vectors, and put them together again."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from engine import types
from engine.columns.combine import concat
from engine.columns.convert import from_arrow, to_arrow
from engine.columns.vector import Boxed, Coded, Constant, Vector, buffer_values
from engine.errors import DataError
from engine.kernels.jit import Array
from engine.types import SqlType


def element_type(type: SqlType) -> SqlType:
    """What a list holds. A map is a list of structs, each a key and a value."""
    return types.struct_of(*type.fields) if type.name == "MAP" else type.fields[0][1]


def list_parts(vector: Vector) -> tuple[Array, Vector]:
    """Offsets from 0, and the elements of all the lists end to end. A NULL list has none."""
    array, element = vector.array, element_type(vector.type)
    offsets = buffer_values(array.offsets, np.dtype(np.int32)) if len(array) else np.zeros(1, int)
    offsets = offsets.astype(np.int64)
    elements = from_arrow(array.values[offsets[0] : offsets[-1]], element)
    offsets -= offsets[0]
    if (valid := vector.valid) is not None and (sizes := np.diff(offsets))[~valid].any():
        return offsets_of(sizes * valid), elements.take(spans(offsets[:-1], sizes * valid))
    return offsets, elements


def list_ranges(vector: Vector) -> tuple[Array, Array, Vector]:
    """Where each list starts and ends among some elements. A repeated list is not copied."""
    if isinstance(vector, Constant):
        vector = vector.spread()
    if isinstance(vector, Coded) and vector.saves_work:
        starts, ends, elements = list_ranges(vector.dictionary)
        return starts[vector.codes], ends[vector.codes], elements
    offsets, elements = list_parts(vector)
    return offsets[:-1], offsets[1:], elements


def lists(type: SqlType, offsets: Array, elements: Vector, valid: Array | None = None) -> Vector:
    """Lists or maps."""
    bounds = pa.py_buffer(offsets.astype(np.int32))
    check_element_count(int(offsets[-1]))
    child = to_arrow(elements)
    if type.name == "MAP":
        child = pa.StructArray.from_arrays(child.flatten(), fields=list(type.arrow.field(0).type))
    buffers = [_bitmap(valid), bounds]
    return Boxed(type, pa.Array.from_buffers(type.arrow, len(offsets) - 1, buffers, -1, 0, [child]))


def zipped(type: SqlType, columns: Sequence[Vector], rows: int) -> Vector:
    """For each row, a list of its values in the columns."""
    order = np.empty(rows * len(columns), np.int32)
    for place in range(len(columns)):
        order[place :: len(columns)] = np.arange(place * rows, (place + 1) * rows, dtype=np.int32)
    elements = concat(element_type(type), columns).take(order)
    return lists(type, np.arange(rows + 1) * len(columns), elements)


def struct_parts(vector: Vector) -> list[Vector]:
    """The fields, each NULL also where the struct is."""
    children = zip(vector.array.flatten(), vector.type.fields, strict=True)
    return [from_arrow(child, type) for child, (_, type) in children]


def structs(type: SqlType, fields: Sequence[Vector], valid: Array | None = None) -> Vector:
    children = [to_arrow(field) for field in fields]
    return Boxed(
        type, pa.Array.from_buffers(type.arrow, len(fields[0]), [_bitmap(valid)], -1, 0, children)
    )


def offsets_of(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def owners(offsets: Array) -> Array:
    """For each element, the row of its list."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def spans(starts: Array, sizes: Array, steps: Array | int = 1) -> Array:
    """For each start, so many row numbers from there."""
    offsets = offsets_of(sizes)
    check_element_count(int(offsets[-1]))
    strides = steps if isinstance(steps, int) else np.repeat(steps, sizes)
    rows = np.repeat(starts - offsets[:-1] * steps, sizes) + np.arange(offsets[-1]) * strides
    return np.asarray(rows, np.int32)


def check_element_count(count: float) -> None:
    if count >= 2**31:
        raise DataError("the lists of one batch have more than 2^31 elements")


def _bitmap(valid: Array | None) -> pa.Buffer | None:
    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
