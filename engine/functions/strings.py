"""What the functions that make strings build them with."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.columns.nested import offsets_of
from engine.columns.pasting import Ranges, pasted
from engine.columns.vector import (
    Boxed,
    Constant,
    Vector,
    both,
    buffer_values,
    constant,
    string_parts,
    strings,
)
from engine.kernels import writing
from engine.kernels.jit import Array
from engine.types import BLOB, VARCHAR, SqlType

# No UTF-8 text has this byte, so a replacement can mark places with it.
MARK = b"\xff"


class Writer:
    """Writes a short string for each row, a piece at a time."""

    def __init__(self, rows: int) -> None:
        self._rows, self._room = rows, 0
        self._passes: list[tuple[Any, tuple[Any, ...]]] = []

    def digits(self, values: Array, width: int = 1, when: Array | None = None) -> Writer:
        """Numbers that are not negative, padded with zeros."""
        values = values.astype(np.int64, copy=False)
        self._room += max(width, len(str(values.max(initial=0))))
        shown = values if when is None else np.where(when, values, -1)
        self._passes.append((writing.append_digits, (shown, width)))
        return self

    def words(self, words: Sequence[str], choices: Array) -> Writer:
        offsets, data = string_parts(texts(words))
        self._room += int(np.diff(offsets).max())
        self._passes.append((writing.append_words, (offsets, data, choices.astype(np.uint8))))
        return self

    def text(self, text: str, when: Array | None = None) -> Writer:
        if when is None:
            return self.words([text], np.zeros(self._rows, np.uint8))
        return self.words(["", text], when) if when.any() else self

    def fraction(self, values: Array, width: int) -> Writer:
        """A point and `width` digits, less the zeros at the end; nothing for zero."""
        self.text(".", values > 0)
        while values.any():
            width -= 1
            digit = values // 10**width
            self.digits(digit, when=values > 0)
            values = values - digit * 10**width
        return self

    def done(self) -> Vector:
        starts = np.arange(self._rows) * self._room
        cursors, data = starts.copy(), np.empty(self._rows * self._room, np.uint8)
        for append, arguments in self._passes:
            append(*arguments, cursors, data)
        if cursors.sum() - starts.sum() == len(data):
            return strings(VARCHAR, np.append(starts, len(data)), data)
        return cut(VARCHAR, data, starts, cursors)


def texts(words: Sequence[str]) -> Vector:
    encoded = [word.encode() for word in words]
    offsets = offsets_of(np.array([len(word) for word in encoded], np.int64))
    return strings(VARCHAR, offsets, np.frombuffer(b"".join(encoded), np.uint8))


def cut(type: SqlType, data: Array, starts: Array, ends: Array) -> Vector:
    """Ranges of bytes, as strings or blobs."""
    return pasted(type, Ranges(data, np.ascontiguousarray(starts), ends - starts))


def unpadded(padded: Array) -> Vector:
    """The strings of a NumPy array of bytes."""
    starts = np.arange(len(padded)) * padded.itemsize
    return cut(VARCHAR, padded.view(np.uint8), starts, starts + np.char.str_len(padded))


def joined(*pieces: Vector | str, skip_nulls: bool = False) -> Vector:
    """Each row's pieces, end to end."""
    vectors = [piece for piece in pieces if isinstance(piece, Vector)]
    type, rows = vectors[0].type, len(vectors[0])
    parts = [constant(type, piece, rows) if isinstance(piece, str) else piece for piece in pieces]
    whole = pasted(type, *map(Ranges.of, parts))
    return whole if skip_nulls else whole.masked(functools.reduce(both, (v.valid for v in vectors)))


def join_lists(offsets: Array, elements: Vector, separator: Vector | str) -> Vector:
    """The elements of each list, none of them NULL, with the separator between them."""
    bounds = pa.Array.from_buffers(pa.int64(), len(offsets), [None, pa.py_buffer(offsets)])
    between = constant(elements.type, separator) if isinstance(separator, str) else separator
    whole = pa.LargeListArray.from_arrays(bounds, elements.array)
    return Boxed(elements.type, pc.binary_join(whole, datum(between)))


def split_at_marks(marked: pa.Array) -> tuple[Array, Vector]:
    """The offsets of each string's pieces between `MARK`s, and the pieces."""
    blobs = pc.coalesce(marked.view(pa.large_binary()), datum(constant(BLOB, b"")))
    pieces = pc.split_pattern(blobs, MARK)
    offsets = buffer_values(pieces.offsets, np.dtype(np.int32)).astype(np.int64)
    return offsets, Boxed(VARCHAR, pieces.values.view(pa.large_string()))


def choose(mask: Array, chosen: Vector, other: Vector) -> Vector:
    """For each row, the first string where the mask is true, and the second elsewhere."""
    if not mask.any():
        return other
    if mask.all() and len(chosen) == len(mask):
        return chosen
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    condition = pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits])
    return Boxed(other.type, pc.if_else(condition, datum(chosen), datum(other)))


def datum(vector: Vector) -> pa.Array | pa.Scalar:
    return vector.one.array[0] if isinstance(vector, Constant) else vector.array


def operand_parts(vector: Vector) -> tuple[Array, Array]:
    """As `string_parts`, but a constant is one string."""
    return string_parts(vector.one if isinstance(vector, Constant) else vector)


def is_ascii(vector: Vector) -> bool:
    offsets, data = operand_parts(vector)
    return bool(data[offsets[0] : offsets[-1]].max(initial=0) < 128)
