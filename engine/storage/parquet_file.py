"""Read one Parquet file: its footer, and columns of its row groups."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from engine import types
from engine.columns.convert import from_arrow
from engine.columns.vector import Vector
from engine.errors import StorageError
from engine.plan.table import Field, Split
from engine.storage.files import File, identify

# A string column that takes fewer bytes a value than this is mostly dictionary codes.
_CODED_BYTES_PER_VALUE = 4


class Footer:
    """A file's metadata."""

    def __init__(self, file: File) -> None:
        with _reading(file):
            self.metadata = pq.read_metadata(file.path)
            schema = self.metadata.schema.to_arrow_schema()
        self.fields = tuple(Field(field.name, types.from_arrow(field.type)) for field in schema)
        self.row_groups = [self.metadata.row_group(n) for n in range(self.metadata.num_row_groups)]
        leaves = self.metadata.schema
        self._leaves = {leaves.column(n).path: n for n in range(len(leaves))}

    def chunk(self, row_group: int, field: Field) -> Any:
        """The metadata of a flat column in one row group."""
        return self.row_groups[row_group].column(self._leaves[field.name])

    def is_coded(self, row_group: int, field: Field) -> bool:
        if not field.type.is_bytes:
            return False
        chunk = self.chunk(row_group, field)
        small = chunk.total_uncompressed_size < _CODED_BYTES_PER_VALUE * chunk.num_values
        return bool(chunk.has_dictionary_page and small)


@functools.lru_cache(maxsize=65_536)
def footer_of(file: File) -> Footer:
    return Footer(file)


@dataclass(frozen=True)
class RowGroups(Split):
    """Some row groups of one file."""

    file: File
    numbers: tuple[int, ...]
    rows: int
    slot: int

    @property
    def identity(self) -> Hashable:
        return self.file, self.numbers

    def read(self, fields: Sequence[Field]) -> list[Vector]:
        footer = footer_of(self.file)
        coded = [field.name for field in fields if footer.is_coded(self.numbers[0], field)]
        with (
            _reading(self.file),
            pq.ParquetFile(
                self.file.path,
                metadata=footer.metadata,
                read_dictionary=coded,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            ) as reader,
        ):
            names = [field.name for field in fields]
            table = reader.read_row_groups(self.numbers, names, use_threads=False)
            return [from_arrow(table[field.name], field.type) for field in fields]


@contextlib.contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        _refuse_if_changed(file)
        raise StorageError(f"cannot read {file.path}: {error}") from None
    _refuse_if_changed(file)


def _refuse_if_changed(file: File) -> None:
    if identify(file.path) != file:
        raise StorageError(f"{file.path} changed while it was read", hint="run the query again")
