"""Results as bytes: tables, lines, CSV, JSON Lines and Parquet, a piece at a time."""

import collections
import functools
import io
import itertools
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from engine.cli.json_lines import json_lines
from engine.columns.convert import from_arrow
from engine.display import box
from engine.display.escapes import visible_lines
from engine.display.frames import unique_names
from engine.display.preview import SHOWN_ROWS, Preview, text_rows
from engine.errors import UnsupportedError
from engine.result import Result
from engine.storage.csv_text import csv_header, csv_rows

type Chunk = bytes | pa.Buffer

_SLICE_ROWS = 32_768
_ROW_GROUP_ROWS = 512 * 1024
_ROW_GROUP_BYTES = 64 * 2**20
_UNLIMITED = 2**31


@dataclass(frozen=True)
class Layout:
    """How much of a table to show. None stands for all."""

    max_rows: int | None = None
    max_width: int | None = None
    colour: bool = False

    @staticmethod
    def of_terminal(max_rows: int | None = SHOWN_ROWS) -> Layout:
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        return Layout(max_rows, shutil.get_terminal_size().columns, colour=not plain)


def table(result: Result, layout: Layout) -> Iterator[Chunk]:
    if result.text is not None:
        blocks = iter([visible_lines(result.text.rstrip("\n"))])
    elif layout.max_rows or layout.max_width:
        preview = Preview.of(result.headings, result.batches(), layout.max_rows or _UNLIMITED)
        blocks = iter([box.fitted(preview, layout.max_width or _UNLIMITED, layout.colour)])
    else:
        chunks = (text_rows(result.headings, batch) for batch in _slices(result))
        blocks = box.whole(result.headings, chunks, layout.colour)
    return (f"{block}\n".encode() for block in blocks)


def line(result: Result) -> Iterator[Chunk]:
    """A line for each value, for rows too wide for a table."""
    names = [heading.labels[0] for heading in result.headings]
    width = max(map(len, names))
    for batch in _slices(result):
        lines = []
        for row in text_rows(result.headings, batch):
            values = ("NULL" if value is None else value for value in row)
            lines += [
                f"{name:>{width}} = {value}\n" for name, value in zip(names, values, strict=True)
            ]
            lines.append("\n")
        yield "".join(lines).encode()


def csv(result: Result) -> Iterator[Chunk]:
    def spell(batch: pa.RecordBatch) -> Chunk:
        return csv_rows(list(map(from_arrow, batch.columns, result.types, strict=True)))

    rows = _in_parallel(spell, result)
    # A query that fails at once leaves no header behind.
    first = list(itertools.islice(rows, 1))
    return itertools.chain([csv_header(result.columns)], first, rows)


def jsonl(result: Result) -> Iterator[Chunk]:
    spell = functools.partial(json_lines, unique_names(result.columns), result.types)
    return _in_parallel(spell, result)


def parquet(result: Result) -> Iterator[Chunk]:
    names, sink = unique_names(result.columns), _Drain()
    schema = pa.schema(zip(names, result.schema.types, strict=True))
    try:
        writer = pq.ParquetWriter(sink, schema, compression="zstd", store_decimal_as_integer=True)
    except pa.ArrowNotImplementedError as error:
        raise UnsupportedError(
            f"this result cannot be written as Parquet: {error}", hint="cast the column to VARCHAR"
        ) from None
    with writer:
        for group in _row_groups(result):
            writer.write_table(pa.Table.from_batches(group).rename_columns(names))
            yield sink.take()
    yield sink.take()


def print_table(rows: pa.Table) -> None:
    layout = Layout.of_terminal() if sys.stdout.isatty() else Layout()
    for chunk in table(Result.of(rows), layout):
        print(bytes(chunk).decode(), end="")


def _slices(result: Result) -> Iterator[pa.RecordBatch]:
    for batch in result.batches():
        for start in range(0, len(batch), _SLICE_ROWS):
            yield batch[start : start + _SLICE_ROWS]


def _in_parallel(spell: Callable[[pa.RecordBatch], Chunk], result: Result) -> Iterator[Chunk]:
    """In order, and only a few slices ahead of the reader."""
    threads = min(pa.cpu_count(), 8)
    pending: collections.deque[Future[Chunk]] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in _slices(result):
            pending.append(pool.submit(spell, batch))
            while pending and (len(pending) > 2 * threads or pending[0].done()):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _row_groups(result: Result) -> Iterator[list[pa.RecordBatch]]:
    group, rows, size = [], 0, 0
    for batch in _slices(result):
        group.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= _ROW_GROUP_ROWS or size >= _ROW_GROUP_BYTES:
            yield group
            group, rows, size = [], 0, 0
    if group:
        yield group


class _Drain(io.BytesIO):
    """A file that gives up what has been written to it."""

    def take(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written
