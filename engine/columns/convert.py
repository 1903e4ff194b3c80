"""Take Arrow data in, whatever its writer chose for widths, units and encodings."""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns import widths
from engine.columns.combine import concat
from engine.columns.rows import true_rows
from engine.columns.vector import (
    INTERVAL_PARTS,
    Boxed,
    Coded,
    Numbers,
    Vector,
    arrow_array,
    boxed_form,
    buffer_bits,
    buffer_values,
    constant,
    is_boxed,
    strings,
    validity,
)
from engine.types import SqlType

_DIGITS_IN_64_BITS = 18
_SMALL_CHUNK_ROWS = 1 << 14
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_PARQUET_INTERVAL = np.dtype([("months", "<i4"), ("days", "<i4"), ("millis", "<u4")])


def from_arrow(data: pa.Array | pa.ChunkedArray, type: SqlType) -> Vector:
    """Arrow data as a vector of `type`, at the least width that holds it."""
    if isinstance(data, pa.ChunkedArray):
        return concat(type, [from_arrow(chunk, type) for chunk in _fewer_chunks(data)])
    if isinstance(data, pa.ExtensionArray):
        is_uuid = isinstance(data.type, pa.UuidType) and type is types.VARCHAR
        return _uuid_text(data.storage) if is_uuid else from_arrow(data.storage, type)
    if isinstance(data, pa.RunEndEncodedArray):
        return from_arrow(pc.run_end_decode(data), type)
    if pa.types.is_null(data.type):
        return constant(type, None, len(data))
    if pa.types.is_dictionary(data.type):
        return _from_dictionary(data, type)
    if data.type != boxed_form(type):
        if type is types.INTERVAL:
            return _intervals(data)
        if type.is_nested and _is_beyond_casts(data.type):
            inner = [each for _, each in type.fields]
            return with_children(
                data, type, lambda own: list(map(from_arrow, own, inner, strict=True))
            )
        data = data.cast(boxed_form(type))
    if is_boxed(type):
        return Boxed(type, data)
    valid = validity(data)
    if type is types.BOOLEAN:
        return Numbers(type, buffer_bits(data, 1), valid)
    values = buffer_values(data, physical_dtype(data.type))
    if type.is_float:
        return Numbers(type, values, valid)
    if type.is_decimal and type.precision <= _DIGITS_IN_64_BITS:
        # NumPy finds the bounds of a copy sooner than those of every other word.
        values = values.view(np.int64)[::2].copy()
    if valid is not None and valid.any():
        # What Arrow leaves under a NULL would widen the bounds.
        values = np.require(values, requirements=["OWNDATA"])
        values[true_rows(~valid)] = values[valid.argmax()]
    values, bounds = widths.shrink(values)
    return Numbers(type, values, valid, bounds)


def to_arrow(vector: Vector) -> pa.Array:
    """A vector in the Arrow type that users see."""
    return vector.array.cast(vector.type.arrow) if vector.type.is_bytes else vector.array


def with_children(
    data: pa.Array, type: SqlType, replace: Callable[[list[pa.Array]], list[Vector]]
) -> Vector:
    """A struct, list or map column as `type`, with other arrays inside its rows."""
    # Offsets that come with a mask must not be a slice.
    data = pa.concat_arrays([data])
    arrow, mask = type.arrow, data.is_null()
    if type.name == "STRUCT":
        children = [to_arrow(child) for child in replace(data.flatten())]
        return Boxed(type, pa.StructArray.from_arrays(children, fields=list(arrow), mask=mask))
    if type.name == "LIST":
        lengths = data.value_lengths().fill_null(0).to_numpy()
        offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
        [values] = map(to_arrow, replace([data.flatten()]))
        return Boxed(type, pa.ListArray.from_arrays(offsets, values, type=arrow, mask=mask))
    keys, items = map(to_arrow, replace([data.keys, data.items]))
    return Boxed(type, pa.MapArray.from_arrays(data.offsets, keys, items, type=arrow, mask=mask))


def physical_dtype(arrow: pa.DataType) -> np.dtype[np.generic]:
    """The NumPy type with the layout of a fixed-width Arrow type."""
    if arrow.byte_width == widths.WIDE.itemsize:
        return widths.WIDE
    unsigned = pa.types.is_unsigned_integer(arrow)
    kind = "f" if pa.types.is_floating(arrow) else "u" if unsigned else "i"
    return np.dtype(f"{kind}{arrow.byte_width}")


def _fewer_chunks(data: pa.ChunkedArray) -> Sequence[pa.Array]:
    """One array where that saves work: for one dictionary, or in place of many small arrays."""
    is_small = len(data) < _SMALL_CHUNK_ROWS * data.num_chunks
    if data.num_chunks > 1 and (is_small or pa.types.is_dictionary(data.type)):
        # The whole may outgrow the type of the codes, or of the offsets.
        with contextlib.suppress(pa.ArrowException):
            return [pa.concat_arrays(data.unify_dictionaries().chunks)]
    chunks: list[pa.Array] = data.chunks
    return chunks


def _from_dictionary(data: pa.DictionaryArray, type: SqlType) -> Vector:
    dictionary = from_arrow(data.dictionary, type)
    codes = buffer_values(data.indices, physical_dtype(data.type.index_type))
    if (valid := validity(data.indices)) is not None:
        codes = np.where(valid, codes.astype(np.int32), len(dictionary))
        dictionary = concat(type, [dictionary, constant(type, None)])
    codes = codes.astype(np.uint8 if len(dictionary) <= 256 else np.int32, copy=False)
    flat = dictionary.flat()
    return Coded(codes, flat) if isinstance(flat, Boxed) else flat.take(codes)


def _is_beyond_casts(arrow: pa.DataType) -> bool:
    """Arrow's cast of a list view gives a broken array."""
    inner = (arrow.field(place).type for place in range(arrow.num_fields))
    is_special = isinstance(
        arrow, pa.UuidType | pa.DurationType | pa.ListViewType | pa.LargeListViewType
    )
    return is_special or any(map(_is_beyond_casts, inner))


def _intervals(data: pa.Array) -> Vector:
    """From durations, or from the twelve bytes in which Parquet holds an interval."""
    parts = np.zeros(len(data), INTERVAL_PARTS)
    if pa.types.is_duration(data.type):
        ticks, per_second = buffer_values(data, np.dtype("i8")), _TICKS_PER_SECOND[data.type.unit]
        rest = np.fmod(ticks, 86_400 * per_second)
        parts["days"] = (ticks - rest) // (86_400 * per_second)
        parts["nanos"] = rest * (10**9 // per_second)
    else:
        stored = buffer_values(data, _PARQUET_INTERVAL)
        parts["months"], parts["days"] = stored["months"], stored["days"]
        parts["nanos"] = stored["millis"] * np.int64(10**6)
    return Boxed(
        types.INTERVAL, arrow_array(types.INTERVAL.arrow, len(data), validity(data), parts)
    )


def _uuid_text(data: pa.Array) -> Vector:
    digits = buffer_values(data, np.dtype("V16")).tobytes().hex().encode()
    text = np.insert(np.frombuffer(digits, np.uint8).reshape(-1, 32), [8, 12, 16, 20], ord("-"), 1)
    offsets = np.arange(len(data) + 1, dtype=np.int64) * text.shape[1]
    return strings(types.VARCHAR, offsets, text.ravel()).masked(validity(data))
