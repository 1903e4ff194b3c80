"""A table of Parquet files."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.columns.batch import BATCH_ROWS
from engine.errors import StorageError
from engine.plan.expr import Expr
from engine.plan.table import Field, Split, Table, spread
from engine.storage.files import File
from engine.storage.parquet_file import RowGroups, footer_of
from engine.storage.zone_map import Zone, may_hold, zone_of


class _RowGroup(NamedTuple):
    file: File
    number: int
    rows: int
    slot: int
    """Neighbours with the same slot are read together."""


class ParquetTable(Table):
    """The row groups of some files, or those of them that pruning has left."""

    def __init__(self, name: str, files: Sequence[File]) -> None:
        self.name, self.files = name, files
        self.fields = footer_of(files[0]).fields
        for file in files:
            if footer_of(file).fields != self.fields:
                raise StorageError(f"{file.path} and {files[0].path} have different columns")
        self._whole = self
        self._row_groups = _row_groups(files)
        self._kept = np.ones(len(self._row_groups), np.bool_)
        self._zones: dict[Field, list[Zone]] = {}

    @functools.cached_property
    def splits(self) -> Sequence[Split]:
        kept = itertools.compress(self._row_groups, self._kept)
        return [_split(list(run)) for _, run in itertools.groupby(kept, lambda group: group.slot)]

    @functools.cached_property
    def rows(self) -> int:
        return sum(group.rows for group in itertools.compress(self._row_groups, self._kept))

    @property
    def whole(self) -> Table:
        return self._whole

    def prune(self, conjuncts: Sequence[Expr], fields: dict[Expr, Field]) -> Table:
        kept = self._kept
        for conjunct in conjuncts:
            possible = may_hold(conjunct, lambda column: self._zones_of(fields.get(column)))
            kept = kept if possible is None or not len(kept) else kept & possible
        if (kept == self._kept).all():
            return self
        pruned = copy.copy(self)
        for cached in ("splits", "rows"):
            vars(pruned).pop(cached, None)
        pruned._kept = kept
        return pruned

    def ranges(self, field: Field) -> Sequence[tuple[int, int]] | None:
        if not field.type.is_counted:
            return None
        zones = itertools.compress(self._zones_of(field) or (), self._kept)
        return [zone for zone in zones if zone is not None] or None

    def sample_splits(self) -> Sequence[Split]:
        kept = [self._row_groups[place] for place in np.flatnonzero(self._kept)]
        return [_split([group]) for group in spread(kept)]

    def _zones_of(self, field: Field | None) -> list[Zone] | None:
        if field is None or field.type.is_nested:
            return None
        if field not in self._zones:
            chunks = (footer_of(each.file).chunk(each.number, field) for each in self._row_groups)
            self._zones[field] = [zone_of(chunk, field.type) for chunk in chunks]
        return self._zones[field]


def _row_groups(files: Sequence[File]) -> list[_RowGroup]:
    groups, slot = [], -1
    for file in files:
        filled = BATCH_ROWS
        for number, metadata in enumerate(footer_of(file).row_groups):
            if not metadata.num_rows:
                continue
            if filled >= BATCH_ROWS:
                slot, filled = slot + 1, 0
            filled += metadata.num_rows
            groups.append(_RowGroup(file, number, metadata.num_rows, slot))
    return groups


def _split(groups: list[_RowGroup]) -> Split:
    numbers = tuple(group.number for group in groups)
    return RowGroups(groups[0].file, numbers, sum(group.rows for group in groups), groups[0].slot)
