"""Read CSV files whole, in the driver: a type is known only when every value has been seen."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from engine import types
from engine.columns.batch import BATCH_ROWS
from engine.columns.convert import from_arrow
from engine.errors import Error, StorageError
from engine.plan.table import Field
from engine.storage import csv_types
from engine.storage.arrow_table import Slice
from engine.storage.content import Content, Piece, unique_names
from engine.storage.csv_dialect import Dialect, escape_of, rows_of, sniff
from engine.storage.csv_types import Cells
from engine.storage.drift import conform
from engine.storage.listing import compression_of
from engine.storage.options import ReadOptions
from engine.storage.partitions import text_vector
from engine.storage.splits import unreadable_column
from engine.storage.stores import File, Store

# No row may be longer than this.
_BLOCK_BYTES = 16 << 20
# A row of these is put after the last. A quote that is never closed would swallow it.
_END = "\x03"


def csv_contents(
    store: Store, files: Sequence[File], names: Sequence[str], options: ReadOptions
) -> list[Content]:
    contents = store.map(
        lambda place: CsvContent(names[place], _text(store, files[place], options), options),
        range(len(files)),
    )
    holders: dict[str, list[tuple[CsvContent, str]]] = {}
    for content in contents:
        for name in content.columns:
            holders.setdefault(name.lower(), []).append((content, name))
    if not holders:
        raise StorageError(f"cannot read {names[0]}: it has no header and no rows")
    for parts in holders.values():
        _give_type(parts, options)
    return [content.finished() for content in contents]


def _give_type(parts: Sequence[tuple[CsvContent, str]], options: ReadOptions) -> None:
    """Convert one column in every file that has it."""
    cells = [Cells(content.columns[name], content.delimiter) for content, name in parts]
    if chosen := options.type_of(parts[0][1]):
        for (content, name), part in zip(parts, cells, strict=True):
            try:
                content.columns[name] = csv_types.declared(part, chosen, options)
            except Error as error:
                raise unreadable_column(content.name, name, error) from None
    elif not options.all_varchar:
        for (content, name), typed in zip(parts, csv_types.infer(cells, options), strict=True):
            content.columns[name] = typed
            if pa.types.is_large_string(typed.type) and (reason := csv_types.why_text(typed)):
                content.notices.append(f'{content.name}: column "{name}" is VARCHAR {reason}')


class CsvContent(Content):
    """Its columns start as text."""

    def __init__(self, name: str, text: str, options: ReadOptions) -> None:
        self.name, self.dialect = name, sniff(text, options)
        self.delimiter = self.dialect.delimiter if self.dialect else ","
        self.details = {"delimiter": repr(self.delimiter)}
        self.notices: list[str] = []
        self.columns: dict[str, pa.Array] = {}
        if self.dialect:
            self._parse(text, self.dialect, options)
        elif text.strip(f" \t\r\n,;|{self.delimiter}") and not options.skip:
            raise StorageError(f"cannot read {name}: its first row is too long, or never ends")

    def finished(self) -> Content:
        self.data = pa.Table.from_pydict(self.columns)
        self.fields = tuple(Field(f.name, types.from_arrow(f.type)) for f in self.data.schema)
        starts = range(0, len(self.data), BATCH_ROWS)
        self.chunk_rows = [min(BATCH_ROWS, len(self.data) - start) for start in starts]
        self.chunk_bytes = [0] * len(starts)
        return self

    def piece(self, chunks: tuple[int, ...]) -> Piece:
        [chunk] = chunks
        return Slice(self.data.slice(chunk * BATCH_ROWS, BATCH_ROWS), chunk)

    def contradicts(self, name: str, text: str | None) -> bool:
        [field] = [field for field in self.fields if field.name.lower() == name]
        values = from_arrow(self.columns[field.name].unique(), field.type)
        try:
            return bool(len(values)) and not values.array.equals(
                conform(text_vector([text]), field.type).array
            )
        except Error:
            return True

    def _parse(self, text: str, dialect: Dialect, options: ReadOptions) -> None:
        breaks = itertools.islice(re.finditer(r"\r\n?|\n", text), dialect.skipped_lines)
        start = max((each.end() for each in breaks), default=0)
        ending = "" if text.endswith(("\n", "\r")) else "\n"
        body = f"{text[start:]}{ending}{dialect.delimiter.join(_END * dialect.width)}\n".encode()
        try:
            table = _cells(body, dialect, options)
        except pa.ArrowInvalid as error:
            raise self._malformed(text, dialect, options, str(error)) from None
        if not len(table) or any(column[-1].as_py() != _END for column in table.columns):
            raise self._malformed(text, dialect, options, "a quote is never closed")
        names = [""] * dialect.width
        if dialect.has_header:
            names = [(column[0].as_py() or "").strip() for column in table.columns]
        if len(options.names) > len(names):
            raise StorageError(f"{self.name} has {len(names)} columns, not {len(options.names)}")
        names[: len(options.names)] = options.names
        table = table[int(dialect.has_header) : -1]
        if dialect.title:
            self.notices.append(
                f"{self.name}: skipped what stands above the header, from {dialect.title[:40]!r} "
                "on; skip = 0 would read it"
            )
        if not options.keep_blank_rows:
            table = self._without_blank_rows(table)
        for name, column in zip(unique_names(names), table.columns, strict=True):
            column = column.combine_chunks()
            if options.nullstr:
                is_null = pc.is_in(column, text_vector(options.nullstr).array)
                column = pc.if_else(is_null, None, column)
            self.columns[name] = column

    def _without_blank_rows(self, table: pa.Table) -> pa.Table:
        """A spreadsheet saves a blank row as a row of delimiters."""
        filled = functools.reduce(pc.or_, [column.is_valid() for column in table.columns])
        kept = table if pc.all(filled, min_count=0).as_py() else table.filter(filled)
        if len(kept) < len(table):
            self.notices.append(
                f"{self.name}: skipped {len(table) - len(kept)} blank row(s); "
                "keep_blank_rows = true would read them as NULLs"
            )
        return kept

    def _malformed(
        self, text: str, dialect: Dialect, options: ReadOptions, reason: str
    ) -> StorageError:
        line = dialect.skipped_lines
        for line, cells in rows_of(text, dialect.delimiter, options):
            if line >= dialect.skipped_lines and len(cells) != dialect.width:
                reason = f"it has {len(cells)} values, and the first row has {dialect.width}"
                break
        else:
            reason = "a quote is never closed" if _END in reason else reason
        return StorageError(
            f"cannot read {self.name}, line {line + 1}: {reason}",
            hint=f"the delimiter was taken to be {dialect.delimiter!r}; "
            "the options delim, quote and skip change how the file is read",
        )


def _cells(body: bytes, dialect: Dialect, options: ReadOptions) -> pa.Table:
    def on_ragged_row(row: Any) -> str:
        return "error" if row.text.strip(f" \t{dialect.delimiter}") else "skip"

    names = [str(place) for place in range(dialect.width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=options.quote or False,
            escape_char=escape_of(options) or False,
            newlines_in_values=True,
            # In a file of one column, a blank line is also how a NULL is written.
            ignore_empty_lines=dialect.width > 1,
            invalid_row_handler=on_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            check_utf8=False,
        ),
    )


def _text(store: Store, file: File, options: ReadOptions) -> str:
    with store.reading(file), store.open(file.path) as handle:
        data: bytes = pa.input_stream(handle, compression=compression_of(file.path)).read()
    try:
        return data.decode(options.encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise StorageError(
            f"cannot read {store.prefix}{file.path}, line {line}: it is not {options.encoding}",
            hint="name its encoding, as in read_csv(path, encoding = 'cp1252') or 'utf-16'",
        ) from None
