"""The rows of a query: a stream, a table, a frame or tuples."""

import itertools
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from engine import types
from engine.columns.convert import to_arrow
from engine.columns.vector import constant
from engine.display import box, frames, notebook
from engine.display.escapes import visible_lines
from engine.display.preview import SHOWN_ROWS, Heading, Preview, text_rows
from engine.display.python_values import python_rows
from engine.errors import Error
from engine.plan.profile import QueryProfile

Run = Callable[[], tuple[Iterator[pa.RecordBatch], QueryProfile]]
Row = tuple[Any, ...]

_PREVIEWED_ROWS = 10_000
_CONVERTED_ROWS = 8192


class Result:
    """A planned query. It runs when its rows are first asked for.

    `to_arrow`, `to_pandas`, `to_polars` and `fetchall` keep the rows, so the query runs once.
    `to_reader`, iteration and the Arrow stream protocol keep nothing.
    """

    def __init__(
        self, schema: pa.Schema, run: Run, sql_types: Sequence[types.SqlType] | None = None
    ) -> None:
        self.schema = schema
        """The names and Arrow types of the columns."""
        self.types = list(sql_types or map(types.from_arrow, schema.types))
        """The SQL types of the columns."""
        self.profile = QueryProfile()
        """Rows, bytes and time for each operator of each task of the latest run."""
        self.text: str | None = None
        """The one value of a result that is meant to be read as it is, such as a plan."""
        self._run = run
        self._table: pa.Table | None = None
        self._unfetched: Iterator[Row] | None = None
        self._preview: Preview | None = None

    @staticmethod
    def of(table: pa.Table) -> Result:
        """A result whose rows are at hand."""
        return Result(table.schema, lambda: (iter(table.to_batches()), QueryProfile()))

    @staticmethod
    def of_text(name: str, text: str) -> Result:
        """One VARCHAR value, which is shown without a table around it."""
        column = to_arrow(constant(types.VARCHAR, text))
        result = Result.of(pa.Table.from_arrays([column], [name]))
        result.text = text
        return result

    @property
    def columns(self) -> list[str]:
        """The names of the columns. A statement that returns no rows has none."""
        return list(self.schema.names)

    @property
    def headings(self) -> list[Heading]:
        """The name and SQL type of each column."""
        return list(map(Heading, self.columns, self.types, strict=True))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Stream the rows as Arrow batches. Dropping the iterator stops the query."""
        if self._table is not None:
            kept: list[pa.RecordBatch] = self._table.to_batches()
            return iter(kept)
        batches, self.profile = self._run()
        return batches

    def to_reader(self) -> pa.RecordBatchReader:
        """Stream the rows, without keeping them. Each reader runs the query anew."""
        return pa.RecordBatchReader.from_batches(self.schema, self.batches())

    def to_arrow(self) -> pa.Table:
        """All rows. They are kept, so asking again costs nothing."""
        if self._table is None:
            self._table = pa.Table.from_batches(self.batches(), self.schema)
        return self._table

    def to_pandas(self) -> Any:
        """All rows as a pandas DataFrame. Decimals become floats, and dates timestamps."""
        return frames.to_pandas(self.to_arrow(), self.types)

    def to_polars(self) -> Any:
        """All rows as a Polars DataFrame."""
        return frames.to_polars(self.to_arrow(), self.types)

    def fetchone(self) -> Row | None:
        """The next row as a tuple of Python values, or None after the last."""
        return next(iter(self.fetchmany()), None)

    def fetchmany(self, size: int = 1) -> list[Row]:
        """The next `size` rows, or as many as are left."""
        if not isinstance(size, int) or size < 0:
            raise Error(f"size must be a whole number, at least 0, not {size!r}")
        self._unfetched = self._unfetched or iter(self)
        try:
            return list(itertools.islice(self._unfetched, size))
        except BaseException:
            # A broken stream yields nothing more, which must not pass for the end of the rows.
            self._unfetched = iter(_refuse_to_resume, None)
            raise

    def fetchall(self) -> list[Row]:
        """All rows, but for those that `fetchone` and `fetchmany` have taken."""
        if self._unfetched:
            return self.fetchmany(2**62)
        self.to_arrow()
        return list(self)

    def show(self, max_rows: int = SHOWN_ROWS, max_width: int | None = None) -> None:
        """Print the first and last rows, in a table that fits the terminal."""
        preview = Preview.of(self.headings, self.batches(), max_rows)
        print(self._plain() or box.fitted(preview, max_width or _terminal_width()))

    def __iter__(self) -> Iterator[Row]:
        """Stream the rows as tuples of Python values."""
        pieces = (
            batch[start : start + _CONVERTED_ROWS]
            for batch in self.batches()
            for start in range(0, len(batch), _CONVERTED_ROWS)
        )
        # With no reference back to this result, dropping it stops the query at once.
        return itertools.chain.from_iterable(map(python_rows, pieces, itertools.repeat(self.types)))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The Arrow stream protocol, by which pyarrow, Polars, pandas and DuckDB read rows."""
        # Only text can cross that interface, so the first batch, with which most errors come,
        # is computed on this side of it.
        batches = self.batches()
        started = itertools.chain(list(itertools.islice(batches, 1)), batches)
        reader = pa.RecordBatchReader.from_batches(self.schema, started)
        return reader.__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        """Lets a reader learn the columns without running the query."""
        return self.schema.__arrow_c_schema__()

    def __repr__(self) -> str:
        return self._plain() or box.fitted(self._previewed(), _terminal_width())

    def _repr_html_(self) -> str:
        plain = self._plain()
        return notebook.preformatted(plain) if plain else notebook.table(self._previewed())

    def _plain(self) -> str | None:
        return visible_lines(self.text or "") if self.columns else "<Result without rows>"

    def _previewed(self) -> Preview:
        """Showing a result must be cheap however large it is, so this may leave rows unread."""
        if self._preview is None:
            opening, count = [], 0
            for batch in self.batches():
                opening.append(batch)
                if (count := count + len(batch)) > _PREVIEWED_ROWS and self._table is None:
                    rows = pa.Table.from_batches(opening).slice(0, SHOWN_ROWS // 2).to_batches()
                    first = [row for each in rows for row in text_rows(self.headings, each)]
                    self._preview = Preview(self.headings, first, [], _PREVIEWED_ROWS, False)
                    break
            else:
                self._preview = Preview.of(self.headings, opening)
        return self._preview


def _terminal_width() -> int:
    return shutil.get_terminal_size((120, 24)).columns


def _refuse_to_resume() -> Row:
    raise Error("the query failed or was interrupted, so it has no more rows to fetch")
