"""What one task sends to another: immutable Arrow IPC data, at the widths it had in memory."""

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
    Lookup,
    Numbers,
    Vector,
    arrow_array,
    buffer_values,
    is_boxed,
    validity,
)
from engine.types import SqlType

_LONG_RUN = 1024

# A row count and an IPC stream. A part without rows is a dictionary for the parts after it.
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
    siblings: int = 0
    """Among how many blocks the rows are divided, if its parts may share their dictionaries."""
    _lookups: dict[int, int] = field(default_factory=dict)
    """For a column, the number of the last dictionary that it got."""

    def append(self, batch: Batch, labels: Sequence[Label]) -> int:
        """Returns the number of bytes added."""
        if not batch.rows:
            return 0
        before = self.nbytes
        arrays = list(itertools.starmap(self._column, enumerate(batch.vectors(labels))))
        self._add(batch.rows, arrays, [""] * len(arrays))
        return self.nbytes - before

    def stow(self, store: Store) -> None:
        if self.parts:
            self.stowed.append(store(self.parts))
            self.parts = []

    def batches(self, labels: Sequence[Label]) -> Iterator[Batch]:
        """Their vectors lie in the parts' own memory."""
        lookups: list[Lookup | None] = [None] * len(labels)
        for rows, stream in itertools.chain(*self.stowed, self.parts):
            record = pa.ipc.open_stream(stream).read_next_batch()
            if rows:
                column_types = (label.type for label in labels)
                yield Batch.of(
                    rows, labels, map(_unpacked, record.columns, column_types, lookups, strict=True)
                )
            else:
                place = int(record.schema.names[0])
                lookups[place] = Lookup(Boxed(labels[place].type, record[0]), copied=len(record))

    def _column(self, place: int, vector: Vector) -> pa.Array:
        if isinstance(vector, Coded) and isinstance(lookup := vector.dictionary, Lookup):
            if not (self.siblings and lookup.is_worth_keeping(len(vector), self.siblings)):
                return _packed(vector if vector.saves_work else vector.flat())
            if self._lookups.get(place) != lookup.number:
                self._lookups[place] = lookup.number
                self._add(0, [lookup.array], [str(place)])
            return _numbers(vector.codes, None)
        return _packed(vector)

    def _add(self, rows: int, arrays: list[pa.Array], names: list[str]) -> None:
        record = pa.RecordBatch.from_arrays(arrays, names=names)
        # Writing into a buffer of the right size spares the copies of a growing one.
        _write(counter := pa.MockOutputStream(), record)
        # Arrow's own allocator hands free pages back, and would fault each of them in again.
        stream = pa.py_buffer(np.empty(counter.size(), np.uint8))
        _write(pa.FixedSizeBufferWriter(stream), record)
        self.parts.append((rows, stream))
        self.rows += rows
        self.nbytes += stream.size


def _write(sink: pa.NativeFile, record: pa.RecordBatch) -> None:
    with pa.ipc.new_stream(sink, record.schema) as writer:
        writer.write_batch(record)


def _packed(vector: Vector) -> pa.Array:
    if isinstance(vector, Constant) and len(vector) >= _LONG_RUN and not vector.type.is_nested:
        end = _numbers(np.array([len(vector)], np.int32), None)
        return pa.RunEndEncodedArray.from_arrays(end, _packed(vector.one))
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


def _unpacked(array: pa.Array, type: SqlType, lookup: Lookup | None) -> Vector:
    if lookup is not None and pa.types.is_integer(array.type):
        return Coded(buffer_values(array, physical_dtype(array.type)), lookup)
    if isinstance(array, pa.RunEndEncodedArray):
        return Constant(_unpacked(array.values, type, None), len(array))
    if isinstance(array, pa.DictionaryArray):
        codes = buffer_values(array.indices, physical_dtype(array.type.index_type))
        return Coded(codes, Boxed(type, array.dictionary))
    if is_boxed(type):
        return Boxed(type, array)
    values = buffer_values(array, physical_dtype(array.type))
    is_mask = type is types.BOOLEAN or type is types.NULL
    return Numbers(type, values.view(np.bool_) if is_mask else values, validity(array))
