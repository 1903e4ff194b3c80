"""The rows of a query, as a stream that can be read once or collected."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from engine.plan.profile import QueryProfile

Run = Callable[[], tuple[Iterator[pa.RecordBatch], QueryProfile]]


class Result:
    """A planned query. It runs when its rows are first asked for."""

    def __init__(self, schema: pa.Schema, run: Run) -> None:
        self.schema = schema
        self.profile = QueryProfile()
        """Rows, bytes and time for each operator of each task of the latest run."""
        self._run = run
        self._table: pa.Table | None = None

    @staticmethod
    def of(table: pa.Table) -> Result:
        return Result(table.schema, lambda: (iter(table.to_batches()), QueryProfile()))

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self.schema.names)

    def to_reader(self) -> pa.RecordBatchReader:
        """Stream the rows, without keeping them. Each reader runs the query anew."""
        return pa.RecordBatchReader.from_batches(self.schema, self._batches())

    def to_arrow(self) -> pa.Table:
        """All rows. They are kept, so asking again costs nothing."""
        if self._table is None:
            self._table = pa.Table.from_batches(self._batches(), self.schema)
        return self._table

    def to_pandas(self) -> Any:
        """All rows as a pandas DataFrame."""
        return self.to_arrow().to_pandas()

    def fetchall(self) -> list[tuple[Any, ...]]:
        """All rows as tuples of Python values."""
        return list(zip(*(column.to_pylist() for column in self.to_arrow().columns), strict=True))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        if self._table is not None:
            kept: list[pa.RecordBatch] = self._table.to_batches()
            return iter(kept)
        batches, self.profile = self._run()
        return batches
