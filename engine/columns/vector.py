"""A column of values, in one of four forms.

`Numbers` and `Boxed` hold a value for each row. `Coded` and `Constant` hold fewer values than
rows, so that work is done once for each value. Every form answers every question; code that
knows a shortcut for one form asks `isinstance`.
"""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pyarrow as pa

from engine import types
from engine.columns import widths
from engine.columns.rows import gather, gather_strings
from engine.columns.single_values import Interval, NestedValue
from engine.columns.widths import Bounds
from engine.kernels.jit import Array
from engine.types import SqlType

INTERVAL_PARTS = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanos", "<i8")])
# To pick strings out one by one takes so many times as long as to copy them in bulk.
_PICKING_COST = 8


class Vector:
    """An immutable column. What a NULL row holds is arbitrary, but within `bounds`.

    It is abstract, but no `ABC`, which would make each `isinstance` several times slower.
    """

    __slots__ = ("type",)
    type: SqlType

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Array) -> Vector:
        """The values at `rows`."""

    @abstractmethod
    def slice(self, start: int, stop: int) -> Vector: ...

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    def flat(self) -> Vector:
        """This column with a value for each row: `Numbers` or `Boxed`."""
        return self

    def compact(self) -> Vector:
        """This column, holding on to no large array of which it uses little."""
        return self

    @property
    def values(self) -> Array:
        """The values of a type that `Numbers` holds."""
        return self.flat().values

    @property
    def operand(self) -> Array:
        """As `values`, but one value may stand for all: NumPy broadcasts it."""
        return self.values

    @property
    def bounds(self) -> Bounds:
        """Limits, not always tight, on the `values` of a counted type."""
        return self.flat().bounds

    @property
    def valid(self) -> Array | None:
        """A mask of the rows that are not NULL. None says that no row is."""
        return self.flat().valid

    @property
    def array(self) -> pa.Array:
        """The values in Arrow form; strings and blobs have 64-bit offsets."""
        return self.flat().array

    def masked(self, valid: Array | None) -> Vector:
        """This column, with NULL also where `valid` is false."""
        return self if valid is None else self.flat().masked(valid)

    def item(self, row: int) -> Any:
        """One value, as a `Literal` holds it."""
        return self.slice(row, row + 1).flat().item(0)


class Numbers(Vector):
    """Booleans, floats and counted types in a NumPy array.

    The width of a counted type's array depends on its values and not on the type: a BIGINT or a
    DECIMAL(38,2) column of small numbers may well be 8 bits wide.
    """

    __slots__ = ("_bounds", "_valid", "_values")

    def __init__(
        self, type: SqlType, values: Array, valid: Array | None = None, bounds: Bounds | None = None
    ) -> None:
        self.type, self._values, self._valid, self._bounds = type, values, valid, bounds

    def __len__(self) -> int:
        return len(self._values)

    def take(self, rows: Array) -> Vector:
        valid = None if self._valid is None else gather(self._valid, rows)
        return Numbers(self.type, gather(self._values, rows), valid, self._bounds)

    def slice(self, start: int, stop: int) -> Vector:
        valid = None if self._valid is None else self._valid[start:stop]
        return Numbers(self.type, self._values[start:stop], valid, self._bounds)

    @property
    def nbytes(self) -> int:
        return self._values.nbytes + (0 if self._valid is None else len(self))

    @property
    def values(self) -> Array:
        return self._values

    @property
    def bounds(self) -> Bounds:
        if self._bounds is None:
            self._bounds = widths.bounds_of(self._values)
        return self._bounds

    @property
    def valid(self) -> Array | None:
        return self._valid

    @property
    def array(self) -> pa.Array:
        arrow, values = self.type.arrow, self._values
        if self.type is types.NULL:
            return pa.nulls(len(self))
        if self.type is types.BOOLEAN:
            values = np.packbits(values, bitorder="little")
        elif self.type.is_counted:
            wide = pa.types.is_decimal(arrow)
            values = widths.resize(
                values, widths.WIDE if wide else np.dtype(f"i{arrow.byte_width}")
            )
        return arrow_array(arrow, len(self), self._valid, values)

    def masked(self, valid: Array | None) -> Vector:
        return Numbers(self.type, self._values, both(self._valid, valid), self._bounds)

    def item(self, row: int) -> Any:
        if self._valid is not None and not self._valid[row]:
            return None
        if self.type.is_counted:
            return widths.number_at(self._values, row)
        return self._values[row].item()


class Boxed(Vector):
    """Strings, blobs, intervals and nested values in an Arrow array."""

    __slots__ = ("_array", "_nbytes")

    def __init__(self, type: SqlType, array: pa.Array) -> None:
        self.type, self._array, self._nbytes = type, array, 0

    def __len__(self) -> int:
        return len(self._array)

    def take(self, rows: Array) -> Vector:
        # The bytes are copied only if something reads them; most rows are dropped before that.
        return Coded(rows, self)

    def copy(self, rows: Array) -> Vector:
        if self.type.is_bytes and not self._array.null_count:
            return strings(self.type, *gather_strings(*string_parts(self), rows))
        indices = arrow_array(pa.from_numpy_dtype(rows.dtype), len(rows), None, rows)
        return Boxed(self.type, self._array.take(indices))

    def slice(self, start: int, stop: int) -> Vector:
        return Boxed(self.type, self._array[start:stop])

    @property
    def nbytes(self) -> int:
        self._nbytes = self._nbytes or self._array.nbytes
        return self._nbytes

    @property
    def values(self) -> Array:
        assert self.type is types.INTERVAL, f"{self.type} has no fixed width"
        return buffer_values(self._array, INTERVAL_PARTS)

    @property
    def valid(self) -> Array | None:
        return validity(self._array)

    @property
    def array(self) -> pa.Array:
        return self._array

    def masked(self, valid: Array | None) -> Vector:
        if valid is None:
            return self
        if self.type.is_bytes:
            valid = both(self.valid, valid)
            return Boxed(
                self.type, arrow_array(self._array.type, len(self), valid, *string_parts(self))
            )
        rows = np.arange(len(self), dtype=np.int32)
        return Boxed(self.type, self._array.take(arrow_array(pa.int32(), len(self), valid, rows)))

    def item(self, row: int) -> Any:
        if not self._array[row].is_valid:
            return None
        if self.type.is_nested:
            return NestedValue(self._array[row : row + 1])
        return (
            self._array[row].as_py() if self.type.is_bytes else Interval(*self.values[row].item())
        )


class Lookup(Boxed):
    """A dictionary that batch after batch points into, as they do into a join's build side.

    Nobody knows beforehand how many will. So their values are copied out, as from any other, until
    that would cost more than to keep the dictionary whole.
    """

    __slots__ = ("_copied", "derived", "number")
    _NUMBERS = itertools.count()

    def __init__(self, values: Boxed, copied: int = 0) -> None:
        super().__init__(values.type, values.array)
        self._copied, self.number = copied, next(self._NUMBERS)
        self.derived: dict[Callable[[Vector], Any], Any] = {}
        """What functions of all its values gave."""

    def copy(self, rows: Array) -> Vector:
        self._copied += len(rows)
        return super().copy(rows)

    def is_worth_keeping(self, rows: int, holders: int = 1) -> bool:
        """Whether it is, for so many holders, each of which is about to get `rows` rows."""
        return _PICKING_COST * (self._copied + rows * holders) >= len(self) * holders


class Coded(Vector):
    """Row numbers into a dictionary, which may hold NULLs, repeats and unused values."""

    __slots__ = ("_flat", "codes", "dictionary")

    def __init__(self, codes: Array, dictionary: Boxed) -> None:
        self.type, self.codes, self.dictionary = dictionary.type, codes, dictionary
        self._flat: Vector | None = None

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def saves_work(self) -> bool:
        return 2 * len(self.dictionary) <= len(self.codes)

    @property
    def keeps_dictionary(self) -> bool:
        shared = self.dictionary
        return self.saves_work or (
            isinstance(shared, Lookup) and shared.is_worth_keeping(len(self))
        )

    def of_dictionary[T](self, function: Callable[[Vector], T]) -> T:
        """Computed only once for a dictionary that many batches share."""
        known = self.dictionary.derived if isinstance(self.dictionary, Lookup) else {}
        if function not in known:
            known[function] = function(Boxed(self.type, self.dictionary.array))
        return cast(T, known[function])

    def take(self, rows: Array) -> Vector:
        return Coded(gather(self.codes, rows), self.dictionary)

    def slice(self, start: int, stop: int) -> Vector:
        return Coded(self.codes[start:stop], self.dictionary)

    @property
    def nbytes(self) -> int:
        size, entries = self.dictionary.nbytes, len(self.dictionary)
        if isinstance(self.dictionary, Lookup) and len(self) < entries:
            size = size * len(self) // entries
        return self.codes.nbytes + size

    def flat(self) -> Vector:
        # A cached column must not grow, so only one that is a passing selection keeps its copy.
        flat = self._flat or self.dictionary.copy(self.codes)
        self._flat = None if self.saves_work else flat
        return flat

    def compact(self) -> Vector:
        return self if self.keeps_dictionary else self.flat()

    @property
    def valid(self) -> Array | None:
        valid = self.dictionary.valid
        return None if valid is None else gather(valid, self.codes)


class Constant(Vector):
    """One value, repeated."""

    __slots__ = ("_length", "one")

    def __init__(self, one: Vector, length: int) -> None:
        self.type, self.one, self._length = one.type, one.flat(), length

    def __len__(self) -> int:
        return self._length

    def take(self, rows: Array) -> Vector:
        return Constant(self.one, len(rows))

    def slice(self, start: int, stop: int) -> Vector:
        return Constant(self.one, len(range(self._length)[start:stop]))

    @property
    def nbytes(self) -> int:
        return self.one.nbytes

    def spread(self) -> Vector:
        """This column as `Numbers` or `Coded`."""
        return self.one.take(np.zeros(self._length, np.uint8))

    def flat(self) -> Vector:
        return self.spread().flat()

    @property
    def operand(self) -> Array:
        return self.one.values

    @property
    def bounds(self) -> Bounds:
        return self.one.bounds

    @property
    def valid(self) -> Array | None:
        valid = self.one.valid
        return None if valid is None or valid[0] else np.zeros(self._length, np.bool_)

    def item(self, row: int) -> Any:
        return self.one.item(0)


def for_lookups(vector: Vector) -> Vector:
    """The same column, for many batches to take their rows from."""
    if isinstance(vector, Coded):
        return Coded(vector.codes, Lookup(vector.dictionary))
    return Lookup(vector) if isinstance(vector, Boxed) else vector


def is_boxed(type: SqlType) -> bool:
    return type.is_bytes or type.is_nested or type is types.INTERVAL


def boxed_form(type: SqlType) -> pa.DataType:
    """The Arrow type of `Vector.array`."""
    if type.is_bytes:
        return pa.large_string() if type is types.VARCHAR else pa.large_binary()
    return type.arrow


def constant(type: SqlType, value: Any, length: int = 1) -> Constant:
    """`length` copies of a value, given as a `Literal` holds it."""
    if type.is_bytes and value is not None:
        # Built by hand because the first call of `pa.array` imports pandas.
        data = value.encode() if isinstance(value, str) else value
        offsets = np.array([0, len(data)], np.int64)
        return Constant(strings(type, offsets, np.frombuffer(data, np.uint8)), length)
    if is_boxed(type):
        if value is None:
            array = pa.nulls(1, boxed_form(type))
        elif type.is_nested:
            array = value.array
        else:
            array = arrow_array(type.arrow, 1, None, np.array([tuple(value)], INTERVAL_PARTS))
        return Constant(Boxed(type, array), length)
    valid = np.zeros(1, np.bool_) if value is None else None
    if type.is_counted:
        number = value or 0
        return Constant(Numbers(type, widths.whole_number(number), valid, (number, number)), length)
    dtype = np.dtype(f"f{type.arrow.byte_width}") if type.is_float else np.bool_
    return Constant(Numbers(type, np.array([0 if value is None else value], dtype), valid), length)


def booleans(values: Array, valid: Array | None = None) -> Vector:
    return Numbers(types.BOOLEAN, values, valid)


def strings(type: SqlType, offsets: Array, data: Array) -> Boxed:
    return Boxed(type, arrow_array(boxed_form(type), len(offsets) - 1, None, offsets, data))


def string_parts(vector: Vector) -> tuple[Array, Array]:
    """The offsets and bytes of a string or blob column."""
    array = vector.array
    _, offsets, data = array.buffers()
    if not len(array):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    return (
        np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8),
        np.frombuffer(data or b"", np.uint8),
    )


def is_true(vector: Vector) -> Array:
    """A mask of the rows that are TRUE, and so not NULL."""
    valid = vector.valid
    return vector.values if valid is None else vector.values & valid


def both(left: Array | None, right: Array | None) -> Array | None:
    """The rows that two validity masks share."""
    return right if left is None else left if right is None else left & right


def arrow_array(arrow: pa.DataType, length: int, valid: Array | None, *data: Array) -> pa.Array:
    """An Arrow array over NumPy memory."""
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [pa.py_buffer(part.view(np.uint8)) for part in data]
    return pa.Array.from_buffers(arrow, length, [bitmap, *buffers])


def buffer_values(array: pa.Array, dtype: np.dtype[Any]) -> Array:
    """The memory of a fixed-width Arrow array."""
    if not len(array):
        return np.zeros(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def buffer_bits(array: pa.Array, buffer: int) -> Array:
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(np.bool_)


def validity(array: pa.Array) -> Array | None:
    return buffer_bits(array, 0) if array.null_count else None
