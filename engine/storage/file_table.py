"""A table of files, or what pruning has left of it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.columns.batch import Batch, Label
from engine.columns.grouping import group_rows
from engine.columns.vector import Vector, is_true
from engine.errors import Error
from engine.functions.evaluate import Evaluator
from engine.functions.registry import SCALARS, overload_of
from engine.kernels.jit import Array
from engine.plan.expr import Call, Expr, walk
from engine.plan.table import Field, Split, Table, spread
from engine.storage.content import Zone
from engine.storage.lake import Lake
from engine.storage.lake_schema import PathColumn
from engine.storage.zone_map import may_hold


class FileTable(Table):
    def __init__(
        self, name: str, lake: Lake, kept: Array | None = None, whole: FileTable | None = None
    ) -> None:
        self.name, self.lake, self.fields = name, lake, lake.schema.fields
        self._kept = np.arange(len(lake.rows_of)) if kept is None else kept
        self._whole = whole

    @functools.cached_property
    def splits(self) -> Sequence[Split]:
        return self.lake.splits(self._kept)

    @functools.cached_property
    def rows(self) -> int:
        return int(self.lake.rows_of[self._kept].sum())

    @property
    def whole(self) -> FileTable:
        return self._whole or self

    @functools.cached_property
    def file_count(self) -> int:
        """The number of files that have rows left."""
        return len(np.unique(self.lake.file_of[self._kept]))

    @property
    def details(self) -> dict[str, str]:
        shown: dict[str, dict[str, None]] = {}
        for content in self.lake.contents:
            for key, value in content.details.items():
                shown.setdefault(key, {})[value] = None
        if self.file_count < self.whole.file_count:
            shown["files"] = {f"{self.file_count} of {self.whole.file_count}": None}
        return {key: " ".join(values) for key, values in shown.items()}

    def prune(self, conjuncts: Sequence[Expr], fields: dict[Expr, Field]) -> Table:
        kept = self._kept
        # Paths come first, so that the statistics of files that they rule out are never parsed.
        evidence = _Evidence(self.lake, kept, fields)
        for conjunct in sorted(conjuncts, key=lambda each: not evidence.is_on_paths(each)):
            if not len(kept):
                break
            if (possible := may_hold(conjunct, _Evidence(self.lake, kept, fields))) is not None:
                kept = kept[possible]
        if len(kept) == len(self._kept):
            return self
        return FileTable(self.name, self.lake, kept, self.whole)

    def ranges(self, field: Field) -> Sequence[tuple[int, int]] | None:
        if not field.type.is_counted:
            return None
        zones = self.lake.zones(field, self._kept)
        return [(zone.low, zone.high) for zone in zones if zone.low is not None] or None

    def null_count(self, field: Field) -> int | None:
        counts = [zone.nulls for zone in self.lake.zones(field, self._kept)]
        return None if None in counts else sum(filter(None, counts))

    def distinct_count(self, field: Field) -> int | None:
        column = self.lake.schema.path_columns.get(field.name.lower())
        if column is None or not column.decided.all():
            return None
        values = column.values.take(self.lake.file_of[self._kept].astype(np.int32))
        return group_rows([values], len(values)).count

    def sample_splits(self) -> Sequence[Split]:
        return self._samples

    @functools.cached_property
    def _samples(self) -> Sequence[Split]:
        return [self.lake.sample(self._kept[place]) for place in spread(range(len(self._kept)))]


@dataclass
class _Evidence:
    lake: Lake
    chunks: Array
    fields: Mapping[Expr, Field]

    @property
    def rows(self) -> Sequence[int]:
        rows: list[int] = self.lake.rows_of[self.chunks].tolist()
        return rows

    def zones(self, column: Expr) -> Sequence[Zone] | None:
        field = self.fields.get(column)
        return self.lake.zones(field, self.chunks) if field else None

    def is_on_paths(self, condition: Expr) -> bool:
        return all(map(self._path_column, condition.columns)) and not _is_volatile(condition)

    def by_path(self, condition: Expr) -> Array | None:
        if not self.is_on_paths(condition):
            return None
        files = self.lake.file_of[self.chunks].astype(np.int32)
        vectors: dict[Label, Vector] = {}
        decided = np.ones(len(files), np.bool_)
        for column in condition.columns:
            path_column = self._path_column(column)
            assert path_column is not None
            vectors[column] = path_column.values.take(files)
            decided &= path_column.decided[files]
        try:
            return np.asarray(is_true(Evaluator(Batch(len(files), vectors))(condition)) | ~decided)
        except Error:
            # The rows decide whether the query fails: another condition may keep them from this.
            return None

    def _path_column(self, column: Expr) -> PathColumn | None:
        field = self.fields.get(column)
        return self.lake.schema.path_columns.get(field.name.lower()) if field else None


def _is_volatile(expr: Expr) -> bool:
    calls = (each for each in walk(expr) if isinstance(each, Call) and each.name in SCALARS)
    return any(overload_of(call).volatile for call in calls)
