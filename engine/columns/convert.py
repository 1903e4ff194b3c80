"""Take Arrow data in, whatever its writer chose for widths, units and encodings."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from engine import types
from engine.columns import widths
from engine.columns.combine import concat
from engine.columns.vector import (
    Boxed,
    Coded,
    Numbers,
    Vector,
    boxed_form,
    buffer_bits,
    buffer_values,
    constant,
    is_boxed,
    validity,
)
from engine.types import SqlType


def from_arrow(data: pa.Array | pa.ChunkedArray, type: SqlType) -> Vector:
    """Arrow data as a vector of `type`, at the least width that holds it."""
    if isinstance(data, pa.ChunkedArray):
        if pa.types.is_dictionary(data.type) and data.num_chunks > 1:
            data = data.unify_dictionaries()
            if not data.chunk(0).dictionary.null_count:
                return from_arrow(data.combine_chunks(), type)
        return concat(type, [from_arrow(chunk, type) for chunk in data.chunks])
    if isinstance(data, pa.ExtensionArray):
        return from_arrow(data.storage, type)
    if pa.types.is_null(data.type):
        return constant(type, None, len(data))
    if pa.types.is_dictionary(data.type):
        return _from_dictionary(data, type)
    if data.type != boxed_form(type):
        data = data.cast(boxed_form(type))
    if is_boxed(type):
        return Boxed(type, data)
    valid = validity(data)
    if type is types.BOOLEAN:
        return Numbers(type, buffer_bits(data, 1), valid)
    values = buffer_values(data, physical_dtype(data.type))
    if type.is_float:
        return Numbers(type, values, valid)
    if valid is not None and valid.any():
        # What Arrow leaves under a NULL would widen the bounds.
        values = np.where(valid, values, values[valid.argmax()])
    values, bounds = widths.shrink(values)
    return Numbers(type, values, valid, bounds)


def to_arrow(vector: Vector) -> pa.Array:
    """A vector in the Arrow type that users see."""
    return vector.array.cast(vector.type.arrow) if vector.type.is_bytes else vector.array


def physical_dtype(arrow: pa.DataType) -> np.dtype[np.generic]:
    """The NumPy type with the layout of a fixed-width Arrow type."""
    if arrow.byte_width == widths.WIDE.itemsize:
        return widths.WIDE
    unsigned = pa.types.is_unsigned_integer(arrow)
    kind = "f" if pa.types.is_floating(arrow) else "u" if unsigned else "i"
    return np.dtype(f"{kind}{arrow.byte_width}")


def _from_dictionary(data: pa.DictionaryArray, type: SqlType) -> Vector:
    dictionary = from_arrow(data.dictionary, type)
    codes = buffer_values(data.indices, physical_dtype(data.type.index_type))
    if (valid := validity(data.indices)) is not None:
        codes = np.where(valid, codes.astype(np.int32), len(dictionary))
        dictionary = concat(type, [dictionary, constant(type, None)])
    codes = codes.astype(np.uint8 if len(dictionary) <= 256 else np.int32, copy=False)
    flat = dictionary.flat()
    return Coded(codes, flat) if isinstance(flat, Boxed) else flat.take(codes)
