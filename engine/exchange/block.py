"""What one task sends to another: immutable Arrow IPC data, at the widths it had in memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from engine import types
from engine.columns import widths
from engine.columns.batch import Batch, Label
from engine.columns.convert import physical_dtype
from engine.columns.vector import (
    Boxed,
    Coded,
    Constant,
    Numbers,
    Vector,
    arrow_array,
    buffer_values,
    is_boxed,
    validity,
)
from engine.types import SqlType

# A row count and an IPC stream.
Part = tuple[int, pa.Buffer]
# Takes parts out of this process's memory. What it returns reads them back, any number of times.
Store = Callable[[list[Part]], Iterable[Part]]


@dataclass
class Block:
    """Batches, each an IPC stream of its own, since their widths and dictionaries differ.

    Columns go by position. Row counts go beside them, for Arrow loses those of no columns.
    """

    stowed: list[Iterable[Part]] = field(default_factory=list)
    """The earlier parts, if there was no room for them."""
    parts: list[Part] = field(default_factory=list)
    rows: int = 0
    nbytes: int = 0

    def append(self, batch: Batch, labels: Sequence[Label]) -> int:
        """Returns the number of bytes added."""
        if not batch.rows:
            return 0
        stream = encode(batch.vectors(labels))
        self.parts.append((batch.rows, stream))
        self.rows += batch.rows
        self.nbytes += stream.size
        return int(stream.size)

    def stow(self, store: Store) -> None:
        if self.parts:
            self.stowed.append(store(self.parts))
            self.parts = []

    def batches(self, labels: Sequence[Label]) -> Iterator[Batch]:
        for rows, stream in itertools.chain(*self.stowed, self.parts):
            yield Batch.of(rows, labels, decode(stream, [label.type for label in labels]))


def encode(vectors: Sequence[Vector]) -> pa.Buffer:
    arrays = [_packed(vector) for vector in vectors]
    record = pa.RecordBatch.from_arrays(arrays, names=[""] * len(arrays))
    # Writing into a buffer of the right size spares the copies of a growing one.
    _write(counter := pa.MockOutputStream(), record)
    stream = pa.allocate_buffer(counter.size())
    _write(pa.FixedSizeBufferWriter(stream), record)
    return stream


def decode(stream: pa.Buffer, column_types: Sequence[SqlType]) -> list[Vector]:
    """Vectors over the stream's own memory."""
    record = pa.ipc.open_stream(stream).read_next_batch()
    return [_unpacked(record.column(n), type) for n, type in enumerate(column_types)]


def _write(sink: pa.NativeFile, record: pa.RecordBatch) -> None:
    with pa.ipc.new_stream(sink, record.schema) as writer:
        writer.write_batch(record)


def _packed(vector: Vector) -> pa.Array:
    vector = (vector.spread() if isinstance(vector, Constant) else vector).compact()
    if isinstance(vector, Coded):
        codes = _numbers(vector.codes, None)
        return pa.DictionaryArray.from_arrays(codes, vector.dictionary.array, safe=False)
    return vector.array if is_boxed(vector.type) else _numbers(vector.values, vector.valid)


def _numbers(values: np.ndarray, valid: np.ndarray | None) -> pa.Array:
    if widths.is_wide(values):
        return arrow_array(types.HUGEINT.arrow, len(values), valid, values)
    arrow = pa.uint8() if values.dtype == np.bool_ else pa.from_numpy_dtype(values.dtype)
    return arrow_array(arrow, len(values), valid, values)


def _unpacked(array: pa.Array, type: SqlType) -> Vector:
    if isinstance(array, pa.DictionaryArray):
        codes = buffer_values(array.indices, physical_dtype(array.type.index_type))
        return Coded(codes, Boxed(type, array.dictionary))
    if is_boxed(type):
        return Boxed(type, array)
    values = buffer_values(array, physical_dtype(array.type))
    is_mask = type is types.BOOLEAN or type is types.NULL
    return Numbers(type, values.view(np.bool_) if is_mask else values, validity(array))
