"""Write rows to files in a staging folder, a file or more for each partition."""

import contextlib
import itertools
import json
import posixpath
import uuid
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from engine import types
from engine.columns.grouping import group_rows
from engine.columns.rows import sort_by_bucket
from engine.columns.vector import Numbers, Vector, boxed_form
from engine.errors import BindError, UnsupportedError, did_you_mean
from engine.functions.casts import cast_vector
from engine.plan.table import Field
from engine.plan.write import Destination, Writer, Written
from engine.storage.csv_text import csv_header, csv_rows
from engine.storage.locations import Location
from engine.storage.parquet_footer import KEY_TYPES
from engine.storage.partitions import folder_name
from engine.storage.write_options import WriteOptions
from engine.types import SqlType

STAGE_PREFIX = ".tephra-"

_FILE_BYTES = 1 << 30
# Well below the usual limit on open files. A stream to a server holds megabytes.
_OPEN_FILES = 100
_OPEN_STREAMS = 16
_SAMPLE_ROWS = 2048


class FileDestination(Destination):
    def __init__(self, target: Location, fields: Sequence[Field], options: WriteOptions) -> None:
        self.store, self.target, self.fields, self.options = target.store, target, fields, options
        self.keys = [_place_of(name, fields) for name in options.partition_by]
        self.stored = [
            place
            for place in range(len(fields))
            if options.write_partition_columns or place not in self.keys
        ]
        """Both are places in `fields`."""
        self._check()
        self.is_partitioned = bool(self.keys)
        self.is_one_file = not (
            self.keys or options.per_thread_output or self.store.is_folder(target.path)
        )
        home = posixpath.dirname(target.path) if self.is_one_file else target.path
        self.stage = posixpath.join(home, STAGE_PREFIX + uuid.uuid4().hex)
        self.details = {"path": target.shown(target.path), "format": options.format}
        if self.keys:
            self.details["partitionBy"] = ", ".join(fields[place].name for place in self.keys)

    def writer(self) -> Writer:
        return _PartitionWriter(self)

    def _check(self) -> None:
        if len(set(self.keys)) < len(self.keys):
            raise BindError("PARTITION_BY names a column twice")
        if not self.stored:
            raise BindError(
                "PARTITION_BY leaves no column to write", hint="add WRITE_PARTITION_COLUMNS"
            )
        for name, type, _ in (self.fields[place] for place in self.keys):
            if type.is_nested or type is types.BLOB:
                raise BindError(f'cannot partition by "{name}", which is {type}')
        for name, type, _ in (self.fields[place] for place in self.stored):
            if self.options.format == "parquet" and _holds_interval(type):
                raise UnsupportedError(
                    f'writing the INTERVAL in "{name}" to Parquet is not supported',
                    hint="cast it to VARCHAR",
                )


def _place_of(name: str, fields: Sequence[Field]) -> int:
    names = [field.name for field in fields]
    for place, each in enumerate(names):
        if each.lower() == name.lower():
            return place
    raise BindError(f'column "{name}" is not in the result', hint=did_you_mean(name, names))


def _holds_interval(type: SqlType) -> bool:
    return type is types.INTERVAL or any(_holds_interval(inner) for _, inner in type.fields)


class _PartitionWriter(Writer):
    def __init__(self, destination: FileDestination) -> None:
        self._to = destination
        self._most_open = _OPEN_STREAMS if destination.store.is_remote else _OPEN_FILES
        self._open: dict[str, StagedFile] = {}
        self._written: list[Written] = []

    def write(self, columns: Sequence[Vector]) -> None:
        to, size = self._to, self._to.options.row_group_size
        stored = [columns[place] for place in to.stored]
        count = len(stored[0])
        if not to.keys:
            for start in range(0, count, size):
                self._append("", [column.slice(start, start + size) for column in stored])
            return
        groups = group_rows([columns[place] for place in to.keys], count)
        rows, edges = sort_by_bucket(groups.ids, groups.count)
        levels = [self._folders(place, columns[place].take(groups.firsts)) for place in to.keys]
        for (first, last), *folders in zip(itertools.pairwise(edges), *levels, strict=True):
            for start in range(first, last, size):
                chosen = rows[start : min(start + size, last)]
                self._append("/".join(folders), [column.take(chosen) for column in stored])

    def finish(self) -> list[Written]:
        for folder in list(self._open):
            self._close(folder)
        return self._written

    def abandon(self) -> None:
        while self._open:
            self._open.popitem()[1].abandon()

    def _folders(self, place: int, values: Vector) -> list[str]:
        # CSV has no footer in which to record that a key is text.
        keep_text = values.type is types.VARCHAR and self._to.options.format == "csv"
        texts = values if values.type is types.VARCHAR else cast_vector(values, types.VARCHAR)
        name = self._to.fields[place].name
        return [folder_name(name, text, keep_text) for text in texts.array.to_pylist()]

    def _append(self, folder: str, columns: list[Vector]) -> None:
        if folder not in self._open:
            self._open[folder] = StagedFile(self._to, columns)
        file = self._open[folder]
        file.write(columns)
        is_full = not self._to.is_one_file and file.size > _FILE_BYTES
        if is_full or len(self._open) > self._most_open:
            self._close(folder)

    def _close(self, folder: str) -> None:
        self._written.append(self._open[folder].close(folder))
        del self._open[folder]


class StagedFile:
    """It never makes the staging folder, so a task that outlives its query fails here."""

    def __init__(self, to: FileDestination, sample: Sequence[Vector] = ()) -> None:
        self._to, self._name, self._rows = to, uuid.uuid4().hex, 0
        self._parquet = None
        fields, options = [to.fields[place] for place in to.stored], to.options
        with self._failing():
            self._sink = to.store.create(posixpath.join(to.stage, self._name))
            if options.format == "parquet":
                self._parquet = self._open_parquet(fields, sample)
                return
            if options.compression:
                self._sink = pa.CompressedOutputStream(self._sink, options.compression)
            if options.header:
                self._sink.write(csv_header([field.name for field in fields], options.delimiter))

    @property
    def size(self) -> int:
        return int(self._sink.tell())

    def write(self, columns: Sequence[Vector]) -> None:
        rows = len(columns[0])
        with self._failing():
            if self._parquet:
                arrays = [column.array for column in columns]
                self._parquet.write_table(
                    pa.Table.from_arrays(arrays, schema=self._parquet.schema), rows
                )
            else:
                self._sink.write(csv_rows(columns, self._to.options.delimiter))
        self._rows += rows

    def close(self, folder: str) -> Written:
        with self._failing():
            if self._parquet:
                self._parquet.close()
            self._sink.close()
        return Written(self._name, folder, self._rows)

    def abandon(self) -> None:
        for stream in filter(None, (self._parquet, self._sink)):
            with contextlib.suppress(OSError, pa.ArrowException):
                stream.close()

    def _open_parquet(self, fields: list[Field], sample: Sequence[Vector]) -> pq.ParquetWriter:
        to = self._to
        writer = pq.ParquetWriter(
            self._sink,
            pa.schema([(field.name, boxed_form(field.type)) for field in fields]),
            compression=to.options.compression or "none",
            use_dictionary=[f.name for f, v in zip(fields, sample, strict=False) if _repeats(v)],
            store_decimal_as_integer=True,
            write_page_checksum=True,
            store_schema=False,
        )
        if to.keys:
            recorded = {to.fields[place].name: str(to.fields[place].type) for place in to.keys}
            writer.add_key_value_metadata({KEY_TYPES: json.dumps(recorded)})
        return writer

    def _failing(self) -> contextlib.AbstractContextManager[None]:
        return self._to.store.failing("write", self._to.target.path)


def _repeats(column: Vector) -> bool:
    """Whether a dictionary is likely to pay. Trying one on every column is the slowest part."""
    if column.type.is_nested or column.type in (types.NULL, types.BOOLEAN):
        return False
    if isinstance(column, Numbers) and column.values.itemsize <= 2:
        return True
    head = column.slice(0, _SAMPLE_ROWS)
    return 2 * group_rows([head], len(head)).count < len(head)
