"""Number the rows of two tables so that equal rows get equal numbers.

This uses Arrow and NumPy alone: a check that shared the engine's kernels would share their faults.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]

_SINGLE_PRECISION = 2.0**-22
_DAY_NANOS = 86_400 * 10**9
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanos", "i8")])


class Tolerance(NamedTuple):
    """How far apart two floats may be and still count as equal."""

    relative: float = 1e-9
    absolute: float = 0.0

    def close(self, first: Array, second: Array) -> Array:
        single = first.dtype.itemsize < 8 and self.relative > 0
        relative = max(self.relative, _SINGLE_PRECISION) if single else self.relative
        with np.errstate(over="ignore", invalid="ignore"):
            return np.isclose(first, second, rtol=relative, atol=self.absolute, equal_nan=True)


EXACT = Tolerance(0.0)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same values in one array, whose type does not depend on how they were encoded."""
    if isinstance(column, pa.ChunkedArray):
        return pa.concat_arrays(
            [plain(chunk) for chunk in column.chunks or [pa.nulls(0, column.type)]]
        )
    type = column.type
    if isinstance(type, pa.BaseExtensionType):
        return plain(column.storage)
    if pa.types.is_dictionary(type):
        return plain(column.dictionary).take(column.indices)
    if type in (pa.string(), pa.string_view()):
        return column.cast(pa.large_string())
    if type in (pa.binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(type):
        return column.cast(pa.large_binary())
    if pa.types.is_struct(type) and type.num_fields:
        names = [str(place) for place in range(type.num_fields)]
        fields = [plain(field) for field in column.flatten()]
        return pa.StructArray.from_arrays(fields, names, mask=column.is_null())
    if pa.types.is_map(type):
        return plain(column.cast(pa.list_(pa.struct([type.key_field, type.item_field]))))
    if pa.types.is_nested(type) and not (pa.types.is_union(type) or pa.types.is_struct(type)):
        elements = plain(column.flatten())
        return pa.LargeListArray.from_arrays(_offsets(column), elements, mask=column.is_null())
    return column


def joined(expected: pa.Array, actual: pa.Array) -> pa.Array | None:
    """Two plain arrays end to end, in a type that holds both. None if there is no such type."""
    if expected.type != actual.type:
        try:
            type = _common_type(*(each.type for each in (expected, actual)))
        except pa.ArrowTypeError, pa.ArrowInvalid:
            if expected.null_count < len(expected) and actual.null_count < len(actual):
                return None
            type = actual.type if expected.null_count == len(expected) else expected.type
        expected, actual = (
            pa.nulls(len(each), type) if each.null_count == len(each) else each.cast(type, False)
            for each in (expected, actual)
        )
    return pa.concat_arrays([expected, actual])


def row_numbers(columns: Sequence[pa.Array], rows: int, tolerance: Tolerance) -> Array:
    """A small number for each row. Floats share one if a chain of close values links them."""
    numbers, span = np.zeros(rows, np.int64), 1
    for column in columns:
        codes = _codes(column, tolerance)
        count = int(codes.max(initial=0)) + 1
        if span * count >= 2**62:
            numbers, span = _dense(pa.array(numbers)), rows + 2
        numbers, span = numbers * count + codes, span * count
    return _dense(pa.array(numbers))


def has_floats(type: pa.DataType) -> bool:
    parts = (type.field(place).type for place in range(type.num_fields))
    return pa.types.is_floating(type) or any(map(has_floats, parts))


def floats_in(column: pa.Array) -> Iterator[tuple[Array, Array]]:
    """The floats at any depth of a plain array, each with the row that holds it."""
    if pa.types.is_floating(column.type):
        yield _floats(column), np.arange(len(column))
    elif pa.types.is_struct(column.type):
        for field in column.flatten():
            yield from floats_in(field)
    elif pa.types.is_large_list(column.type):
        for values, elements in floats_in(column.flatten()):
            yield values, np.searchsorted(_offsets(column), elements, "right") - 1


def _common_type(expected: pa.DataType, actual: pa.DataType) -> pa.DataType:
    if pa.types.is_floating(actual) and not (
        pa.types.is_floating(expected) or pa.types.is_null(expected)
    ):
        raise pa.ArrowTypeError("a float cannot stand for an exact value")
    schemas = [pa.schema([("value", _widened(type))]) for type in (expected, actual)]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0).type


def _widened(type: pa.DataType) -> pa.DataType:
    # Arrow would unite a signed and an unsigned 64-bit integer in a type that holds only one.
    return pa.decimal256(20) if pa.types.is_integer(type) else type


def _codes(column: pa.Array, tolerance: Tolerance) -> Array:
    """A number from 1 for each value, and 0 for NULL."""
    type = column.type
    if column.null_count == len(column):
        return np.zeros(len(column), np.int64)
    if pa.types.is_floating(type):
        values, places = np.unique(_floats(column), return_inverse=True)
        apart = np.append(True, ~tolerance.close(values[:-1], values[1:]))
        codes = np.cumsum(apart)[places]
    elif pa.types.is_struct(type):
        codes = row_numbers(column.flatten(), len(column), tolerance)
    elif pa.types.is_large_list(type):
        # A list is as good as the string of its elements' numbers.
        buffers = _offsets(column) * 8, _codes(column.flatten(), tolerance)
        parts = [None, *map(pa.py_buffer, buffers)]
        codes = _dense(pa.Array.from_buffers(pa.large_binary(), len(column), parts))
    elif pa.types.is_interval(type):
        # One day is 24 hours, but a month is no number of days.
        spans = np.frombuffer(column.buffers()[1], _INTERVAL, column.offset + len(column))
        spans = spans[column.offset :]
        days, nanos = np.divmod(spans["nanos"], _DAY_NANOS)
        parts = [pa.array(part) for part in (spans["months"].copy(), spans["days"] + days, nanos)]
        codes = row_numbers(parts, len(column), tolerance)
    else:
        codes = _dense(column)
    return np.where(column.is_valid().to_numpy(zero_copy_only=False), codes, 0)


def _dense(column: pa.Array) -> Array:
    if column.type == pa.int64() and len(column) and not column.null_count:
        values: Array = column.to_numpy()
        if int(values.max()) - int(low := values.min()) < len(values):
            return np.asarray(values - low + 1)
    codes: Array = column.dictionary_encode().indices.fill_null(0).to_numpy()
    return codes.astype(np.int64) + 1


def _floats(column: pa.Array) -> Array:
    values: Array = column.to_numpy(zero_copy_only=False)
    return values


def _offsets(lists: pa.Array) -> Array:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.append(0, np.cumsum(lengths, dtype=np.int64))
