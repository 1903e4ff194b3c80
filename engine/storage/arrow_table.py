"""A table over Arrow data in the driver's memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from engine import types
from engine.columns.batch import BATCH_ROWS
from engine.columns.convert import from_arrow
from engine.columns.vector import Vector
from engine.plan.table import Field, Split, Table


class ArrowTable(Table):
    def __init__(self, name: str, data: pa.Table) -> None:
        self.name, self.data = name, data
        self.fields = tuple(Field(each.name, types.from_arrow(each.type)) for each in data.schema)
        starts = enumerate(range(0, data.num_rows, BATCH_ROWS))
        self._splits = [_Slice(data.slice(start, BATCH_ROWS), slot) for slot, start in starts]

    @property
    def splits(self) -> Sequence[Split]:
        return self._splits


class _Slice(Split):
    def __init__(self, data: pa.Table, slot: int) -> None:
        self._data, self.rows, self.slot = data, data.num_rows, slot

    def read(self, fields: Sequence[Field]) -> list[Vector]:
        return [from_arrow(self._data[field.name], field.type) for field in fields]

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled slice would take the whole table along.
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self._data.schema) as writer:
            writer.write_table(self._data)
        return _restore, (sink.getvalue(), self.slot)


def _restore(stream: pa.Buffer, slot: int) -> _Slice:
    return _Slice(pa.ipc.open_stream(stream).read_all(), slot)
