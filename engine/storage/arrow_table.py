"""A table over Arrow data in the driver's memory."""

import sys
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from engine import types
from engine.columns.batch import BATCH_ROWS
from engine.columns.convert import from_arrow
from engine.columns.vector import Vector
from engine.errors import DataError, Error, StorageError
from engine.plan.table import Field, Split, Table
from engine.storage.content import Piece, Stored, unique_names


def arrow_data(source: Any) -> pa.Table:
    """The rows of a pyarrow, pandas or Polars object, as they are now."""
    pandas = sys.modules.get("pandas")
    try:
        if pandas and isinstance(source, pandas.DataFrame):
            # A copy, since Arrow shares memory that the user may write to.
            frame = source.set_axis(unique_names(map(str, source.columns)), axis=1).copy()
            return pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))
        if hasattr(source, "collect_schema") and hasattr(source, "collect"):
            source = source.collect()
        if isinstance(source, dict) or hasattr(source, "__arrow_c_stream__"):
            return source if isinstance(source, pa.Table) else pa.table(source)
        if hasattr(source, "to_table"):
            return source.to_table()
    except Error:
        raise
    # Each library has exceptions of its own.
    except Exception as error:
        reason = "; ".join(map(str, error.args))
        raise StorageError(
            f"cannot make a table of the {type(source).__name__}: {reason}"
        ) from None
    raise StorageError(
        f"cannot make a table of a {type(source).__name__}",
        hint="pass a path, a list of paths, or pyarrow, pandas or Polars data",
    )


class ArrowTable(Table):
    def __init__(self, name: str, data: pa.Table) -> None:
        if not data.num_columns:
            raise StorageError(f'cannot make the table "{name}": its data has no columns')
        self.name, self.data = name, data.rename_columns(unique_names(data.column_names))
        self.fields = tuple(Field(f.name, types.from_arrow(f.type)) for f in self.data.schema)
        self._splits = [
            _MemorySplit(Slice(self.data.slice(start, BATCH_ROWS), slot), slot)
            for slot, start in enumerate(range(0, data.num_rows, BATCH_ROWS))
        ]

    @property
    def splits(self) -> Sequence[Split]:
        return self._splits

    def null_count(self, field: Field) -> int | None:
        column = self.data[field.name]
        # These may hold NULLs that their own masks do not show.
        indirect = pa.types.is_dictionary(column.type) or pa.types.is_run_end_encoded(column.type)
        return None if indirect else int(column.null_count)


class Slice(Piece):
    """Rows that are already in memory."""

    def __init__(self, data: pa.Table, chunk: int) -> None:
        self.data, self.rows, self.chunks = data, data.num_rows, (chunk,)

    def read(self, names: Sequence[str]) -> dict[str, Stored]:
        columns = zip(map(str.lower, self.data.column_names), self.data.columns, strict=True)
        return {n: Stored(data, types.from_arrow(data.type)) for n, data in columns if n in names}

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled slice would take the whole table along.
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.data.schema) as writer:
            writer.write_table(self.data)
        return _restore, (sink.getvalue(), *self.chunks)


def _restore(stream: pa.Buffer, chunk: int) -> Slice:
    return Slice(pa.ipc.open_stream(stream).read_all(), chunk)


class _MemorySplit(Split):
    def __init__(self, slice: Slice, slot: int) -> None:
        self._slice, self.rows, self.slot = slice, slice.rows, slot

    def read(self, fields: Sequence[Field]) -> list[Vector]:
        return [self._column(field) for field in fields]

    def _column(self, field: Field) -> Vector:
        try:
            return from_arrow(self._slice.data[field.name], field.type)
        except pa.ArrowException as error:
            raise DataError(f'cannot read column "{field.name}": {error}') from None
