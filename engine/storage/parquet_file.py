"""Read columns of one Parquet file's row groups."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns.batch import BATCH_ROWS
from engine.columns.vector import constant
from engine.errors import Error
from engine.functions.calendar import DAY
from engine.functions.casts import cast_vector
from engine.plan.table import Field
from engine.storage.content import Content, Piece, Stored, Zone
from engine.storage.parquet_footer import Footer, StoredColumn, footer_of, open_reader
from engine.storage.stores import File, Store, in_parallel

# A string column that takes fewer bytes a value than this is mostly dictionary codes.
_CODED_BYTES_PER_VALUE = 4
# With fewer rows, joining the dictionaries of many files costs more than they save.
_LEAST_CODED_ROWS = 2048
# A row group beyond either is read in parts.
_WHOLE_ROWS = 4 * BATCH_ROWS
_WHOLE_BYTES = 256 << 20
_STREAM_BUFFER_BYTES = 1 << 20
_FOOTERS_PER_TASK = 256
# With more, the threads mostly wait for the interpreter.
_FOOTER_THREADS = min(os.cpu_count() or 1, 4)
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_FIRST_JULIAN_DAY = -2_440_588 * DAY
_UNSIGNED_INT96_ERROR = (2**32 * DAY + 2**64 // 1000) % 2**64

_Streams = dict[str, Iterator[tuple[int, pa.Array]]]


def parquet_contents(store: Store, files: Sequence[File]) -> list[Content]:
    """Read the footers, in parallel."""
    if store.is_remote:
        return store.map(lambda file: ParquetContent(store, file), files)

    def read(start: int) -> list[Content]:
        return [ParquetContent(store, file) for file in files[start : start + _FOOTERS_PER_TASK]]

    starts = range(0, len(files), _FOOTERS_PER_TASK)
    shares = in_parallel(read, starts, _FOOTER_THREADS) if len(starts) > 1 else map(read, starts)
    return [content for share in shares for content in share]


class ParquetContent(Content):
    """It holds on to little: the footer may leave the cache, and be read again."""

    def __init__(self, store: Store, file: File) -> None:
        self._store, self._file = store, file
        metadata, self._layout = footer_of(store, file)
        self.fields, self.key_types = self._layout.fields, self._layout.key_types
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        self.chunk_rows = [group.num_rows for group in groups]
        self.chunk_bytes = [group.total_byte_size for group in groups]

    def piece(self, chunks: tuple[int, ...]) -> Piece:
        rows = sum([self.chunk_rows[chunk] for chunk in chunks])
        size = self.chunk_bytes[chunks[0]]
        if len(chunks) == 1 and (rows > _WHOLE_ROWS or size > _WHOLE_BYTES):
            step = max(1, min(BATCH_ROWS, rows * _WHOLE_BYTES // 4 // max(size, 1)))
            return _LargeRowGroup(self._store, self._file, chunks, rows, step)
        return _RowGroups(self._store, self._file, chunks, rows)

    def zone(self, chunk: int, field: Field) -> Zone:
        return _zone(self._store, self._file, chunk, field)

    def contradicts(self, name: str, text: str | None) -> bool:
        field = Field(name, self._layout.columns[name].type)
        try:
            value = cast_vector(constant(types.VARCHAR, text).one, field.type).item(0)
        except Error:
            return True
        value = value.encode() if isinstance(value, str) else value
        for chunk, rows in enumerate(self.chunk_rows):
            low, high, nulls = self.zone(chunk, field)
            if nulls not in (None, rows if value is None else 0):
                return True
            if low is not None and (low != value or high not in (value, _cut_short(value))):
                return True
        return False


def _zone(store: Store, file: File, chunk: int, field: Field) -> Zone:
    footer = footer_of(store, file)
    with store.failing("read", file.path):
        return footer.zone(chunk, field)


def _cut_short(value: Any) -> Any:
    return value + b"\xff" if isinstance(value, bytes) else value


@dataclass(slots=True)
class _RowGroups(Piece):
    store: Store
    file: File
    chunks: tuple[int, ...]
    rows: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _RowGroups, (self.store, self.file, self.chunks, self.rows)

    def read(self, names: Sequence[str]) -> dict[str, Stored]:
        footer = footer_of(self.store, self.file)
        wanted = _present(footer, names)
        if not wanted:
            return {}
        with self.store.reading(self.file), self.store.open(self.file.path) as handle:
            # On a server, the chunks are fetched at once, and neighbours in one request.
            reader = self.reader(
                handle, footer, [*wanted.values()], pre_buffer=self.store.is_remote
            )
            leaves = [leaf for column in wanted.values() for leaf in column.leaves]
            table = reader.read_row_groups(self.chunks, leaves, use_threads=False)
            return {
                name: _checked(name, data, column, self.rows)
                for (name, column), data in zip(wanted.items(), table.columns, strict=True)
            }

    def zones(self, field: Field) -> list[Zone]:
        return [_zone(self.store, self.file, chunk, field) for chunk in self.chunks]

    def reader(
        self, handle: pa.NativeFile, footer: Footer, columns: list[StoredColumn], **options: Any
    ) -> Any:
        coded: list[int] = []
        for column in columns if self.rows >= _LEAST_CODED_ROWS else ():
            if column.type.is_bytes:
                chunk = footer.metadata.row_group(self.chunks[0]).column(column.leaves[0])
                if chunk.total_uncompressed_size < _CODED_BYTES_PER_VALUE * chunk.num_values:
                    coded += column.leaves if chunk.has_dictionary_page else ()
        return open_reader(handle, metadata=footer.metadata, read_dictionary=coded, **options)


@dataclass(slots=True)
class _LargeRowGroup(_RowGroups):
    step: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _LargeRowGroup, (self.store, self.file, self.chunks, self.rows, self.step)

    def parts(self) -> Iterator[Piece]:
        streams: _Streams = {}
        for start in range(0, self.rows, self.step):
            yield _Stretch(self, start, streams)

    def head(self) -> Piece:
        return _Stretch(self, 0, None)

    def stream(self, footer: Footer, column: StoredColumn) -> Iterator[tuple[int, pa.Array]]:
        """A column in arrays that cross no multiple of `step`, each with the row where it ends."""
        with self.store.open(self.file.path) as handle:
            reader = self.reader(handle, footer, [column], buffer_size=_STREAM_BUFFER_BYTES)
            done = 0
            for batch in reader.iter_batches(self.step, self.chunks, list(column.leaves), False):
                done += batch.num_rows
                yield done, batch.column(0)


class _Stretch(Piece):
    """Part of a row group. pyarrow cannot start in the middle of one, so the parts share a stream
    for each column, and a part that nobody reads is decoded and dropped."""

    def __init__(self, group: _LargeRowGroup, start: int, streams: _Streams | None) -> None:
        self.group, self.streams, self.chunks = group, streams, group.chunks
        self.start, self.rows = start, min(group.step, group.rows - start)

    def read(self, names: Sequence[str]) -> dict[str, Stored]:
        store, file = self.group.store, self.group.file
        footer, streams = footer_of(store, file), {} if self.streams is None else self.streams
        stored = {}
        with store.reading(file):
            for name, column in _present(footer, names).items():
                arrays = []
                for end, array in streams.setdefault(name, self.group.stream(footer, column)):
                    if end > self.start:
                        arrays.append(array)
                    if end >= self.start + self.rows:
                        break
                stored[name] = _checked(name, pa.chunked_array(arrays), column, self.rows)
        return stored


def _present(footer: Footer, names: Sequence[str]) -> dict[str, StoredColumn]:
    columns = footer.layout.columns
    return {name: columns[name] for name in names if name in columns}


def _checked(name: str, data: pa.ChunkedArray, column: StoredColumn, rows: int) -> Stored:
    if len(data) != rows:
        raise OSError(f'column "{name}" has {len(data)} rows where the footer says {rows}')
    if column.type.is_bytes or column.type.is_nested:
        data = pa.chunked_array([_validated(chunk) for chunk in data.chunks])
    elif column.physical_type == "INT96":
        data = _without_spark_overflow(data)
    return Stored(data, column.type)


def _without_spark_overflow(moments: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spark writes the latest years with a negative day and time, which pyarrow takes as unsigned.
    They come out before the first day that INT96 has."""
    micros = moments.cast(pa.int64())
    mended = pc.subtract(micros, _UNSIGNED_INT96_ERROR)
    return pc.if_else(pc.less(micros, _FIRST_JULIAN_DAY), mended, micros).cast(moments.type)


def _validated(array: pa.Array) -> pa.Array:
    """The decoder takes any bytes for UTF-8, and any number for a dictionary code."""
    if pa.types.is_dictionary(array.type):
        if array.null_count < len(array):
            least, most = (each.as_py() for each in pc.min_max(array.indices).values())
            if least < 0 or most >= len(array.dictionary):
                raise OSError("a dictionary code is out of range")
        array.dictionary.validate(full=True)
        return array
    # Checking value by value is slow, but for a few it is quicker than this shortcut for ASCII.
    if array.type in _TEXT_TYPES and len(array) >= _LEAST_CODED_ROWS:
        array = array.cast(pa.large_string())
        if np.frombuffer(array.buffers()[2] or b"", np.uint8).max(initial=0) < 0x80:
            return array
    array.validate(full=True)
    return array
