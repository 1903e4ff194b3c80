"""A Parquet file's footer: its columns, and what it safely says of their values."""

import json
import re
import threading
import weakref
from collections import OrderedDict
from fractions import Fraction
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from engine import types
from engine.errors import Error, StorageError, UnsupportedError
from engine.plan.table import Field
from engine.storage.content import Zone, unique_names
from engine.storage.options import type_named
from engine.storage.stores import File, Store
from engine.types import SqlType

KEY_TYPES = b"tephra.partition_types"

# As they are stored. Parsed, they take about ten times as much.
_CACHED_FOOTER_BYTES = 32 << 20
# These compared a decimal's bytes one by one, as signed numbers.
_BAD_DECIMAL_BOUNDS = re.compile(r"parquet-mr(?! version (1\.\d\d|[2-9]))|parquet-cpp version|^$")
_TICKS_PER_SECOND = {"milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_SECONDS_PER_UNIT = {
    types.DATE: Fraction(86_400),
    types.TIMESTAMP: Fraction(1, 10**6),
    types.TIMESTAMPTZ: Fraction(1, 10**6),
    types.TIMESTAMP_NS: Fraction(1, 10**9),
}
_CONVERTED_TYPES = {"ENUM": types.VARCHAR, "INTERVAL": types.INTERVAL}


def open_reader(handle: pa.NativeFile, **options: Any) -> Any:
    reader = pq.ParquetReader()
    reader.open(
        handle,
        # In nanoseconds, the years 1 and 9999 would wrap.
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
        **{"pre_buffer": False, **options},
    )
    return reader


class StoredColumn(NamedTuple):
    type: SqlType
    leaves: range
    required: bool
    physical_type: str
    unit: Fraction | None
    """What 1 stands for in the statistics of a counted type; None if they cannot be used."""


class Layout:
    """The columns of a file. Files that have the same ones share it."""

    def __init__(self, reader: Any, key_types: bytes | None) -> None:
        schema, start = reader.schema_arrow, 0
        self.columns: dict[str, StoredColumn] = {}
        """By name in lower case."""
        fields = []
        for name, arrow in zip(unique_names(schema.names), schema, strict=True):
            leaves = range(start, start + _leaf_count(arrow.type))
            type, leaf = types.from_arrow(arrow.type), reader.metadata.schema.column(start)
            if not type.is_nested:
                type = _CONVERTED_TYPES.get(leaf.converted_type, type)
            unit, physical = _stored_unit(leaf, type), leaf.physical_type
            self.columns[name.lower()] = StoredColumn(
                type, leaves, not arrow.nullable, physical, unit
            )
            fields.append(Field(name, type))
            start = leaves.stop
        self.fields = tuple(fields)
        self.key_types = _parse_key_types(key_types) if key_types else {}


class Footer(NamedTuple):
    metadata: Any
    layout: Layout

    def zone(self, row_group: int, field: Field) -> Zone:
        group = self.metadata.row_group(row_group)
        column = self.layout.columns.get(field.name.lower())
        if column is None or column.type is types.NULL:
            return Zone(nulls=group.num_rows)
        nulls = 0 if column.required else None
        if column.type.is_nested:
            return Zone(nulls=nulls)
        chunk = group.column(column.leaves[0])
        # Asked for the statistics of such a chunk, pyarrow would abort the process.
        if chunk.physical_type != column.physical_type:
            raise OSError(f'its footer gives column "{field.name}" two types')
        if (statistics := chunk.statistics) is None:
            return Zone(nulls=nulls)
        if statistics.has_null_count and not column.required:
            nulls = statistics.null_count
        bounds = self._bounds(statistics, column, field.type) if statistics.has_min_max else None
        return Zone(*bounds, nulls) if bounds and bounds[0] <= bounds[1] else Zone(nulls=nulls)

    def _bounds(
        self, statistics: Any, column: StoredColumn, target: SqlType
    ) -> tuple[Any, Any] | None:
        own, low, high = column.type, statistics.min_raw, statistics.max_raw
        if own is target is types.VARCHAR:
            is_text = statistics.physical_type == "BYTE_ARRAY"
            return _text_bounds(low, high) if is_text and not _is_decimal(statistics) else None
        if own.is_float and (own is target or target is types.DOUBLE):
            return (low, high) if isinstance(low, float) else None
        unit = _unit(target)
        if column.unit is None or unit is None or own.is_exact != target.is_exact:
            return None
        if isinstance(low, bytes):
            if _BAD_DECIMAL_BOUNDS.match(self.metadata.created_by):
                return None
            low, high = int.from_bytes(low, signed=True), int.from_bytes(high, signed=True)
        # Writers disagree on the order of unsigned numbers that have the top bit set.
        if own.limits[0] == 0 and min(low, high) < 0:
            return None
        if column.unit == unit:
            return low, high
        low, high = low * column.unit // unit, -(-high * column.unit // unit)
        # Infinity does not scale like other dates, and what the type cannot hold must be reported.
        return (low, high) if target.limits[0] <= low and high <= target.limits[1] else None


def _is_decimal(statistics: Any) -> bool:
    return bool(statistics.converted_type == "DECIMAL")


def _text_bounds(low: bytes, high: bytes) -> tuple[bytes, bytes]:
    """Bounds that hold even if the writer cut them short, or compared signed bytes."""
    differing = (n for n, (a, b) in enumerate(zip(low, high, strict=False)) if a != b)
    shared = next(differing, min(len(low), len(high)))
    if len(low) > shared and low.isascii() and high[: shared + 1].isascii():
        return low, high[: shared + 1] + b"\xff"
    return low[:shared], low[:shared] + b"\xff"


def _unit(type: SqlType) -> Fraction | None:
    return Fraction(1, 10**type.scale) if type.is_exact else _SECONDS_PER_UNIT.get(type)


def _stored_unit(leaf: Any, type: SqlType) -> Fraction | None:
    if type.is_exact or type is types.DATE:
        return _unit(type)
    if type in _SECONDS_PER_UNIT and leaf.logical_type.type == "TIMESTAMP":
        return Fraction(1, _TICKS_PER_SECOND[json.loads(leaf.logical_type.to_json())["timeUnit"]])
    return None


def _leaf_count(arrow: pa.DataType) -> int:
    if isinstance(arrow, pa.BaseExtensionType):
        return _leaf_count(arrow.storage_type)
    return sum(_leaf_count(arrow.field(n).type) for n in range(arrow.num_fields)) or 1


def _parse_key_types(recorded: bytes) -> dict[str, SqlType]:
    try:
        return {name.lower(): type_named(type) for name, type in json.loads(recorded).items()}
    except ValueError, AttributeError, Error:
        raise OSError("its record of partition types is damaged") from None


class _FooterCache:
    """The footers that were used last, up to a total size."""

    def __init__(self) -> None:
        self._footers: OrderedDict[tuple[str, File], Footer] = OrderedDict()
        self._layouts: weakref.WeakValueDictionary[Any, Layout] = weakref.WeakValueDictionary()
        self._size = 0
        self._lock = threading.Lock()

    def __call__(self, store: Store, file: File) -> Footer:
        key = store.key, file
        with self._lock:
            if key in self._footers:
                self._footers.move_to_end(key)
                return self._footers[key]
        footer = self._read(store, file)
        with self._lock:
            if self._footers.setdefault(key, footer) is footer:
                self._size += footer.metadata.serialized_size
            while self._size > _CACHED_FOOTER_BYTES and len(self._footers) > 1:
                self._size -= self._footers.popitem(last=False)[1].metadata.serialized_size
        return footer

    def _read(self, store: Store, file: File) -> Footer:
        with store.reading(file), store.open(file.path) as handle:
            try:
                reader = open_reader(handle)
            except pa.ArrowInvalid:
                if handle.read_at(4, 0) in (b"PAR1", b"PARE"):
                    raise
                raise StorageError(
                    f"cannot read {store.prefix}{file.path}: it is not a Parquet file",
                    hint="name the files of one format with a glob, such as '**/*.parquet'",
                ) from None
            metadata = reader.metadata
            notes = metadata.metadata or {}
            # The first line of the schema's text is an address.
            described = repr(metadata.schema).partition("\n")[2]
            key = described, notes.get(b"ARROW:schema"), notes.get(KEY_TYPES)
            if (layout := self._layouts.get(key)) is None:
                try:
                    layout = self._layouts[key] = Layout(reader, notes.get(KEY_TYPES))
                except UnsupportedError as error:
                    raise UnsupportedError(f"{store.prefix}{file.path}: {error.message}") from None
            return Footer(metadata, layout)


footer_of = _FooterCache()
