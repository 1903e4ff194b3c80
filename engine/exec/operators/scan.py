"""Read splits, through the column cache and the runtime filters."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence

from engine.columns.batch import Batch
from engine.columns.keys import KeyIndex
from engine.columns.rows import blank_rows, gather
from engine.columns.vector import Vector
from engine.columns.widths import Bounds, bounds_of
from engine.exec.memory import MemoryBudget
from engine.kernels.jit import Array
from engine.plan.expr import Column
from engine.plan.physical import ScanPrel
from engine.plan.profile import StepProfile
from engine.plan.table import Split

_TRIAL_ROWS = 1 << 18
_USELESS_SHARE = 0.7


class RuntimeFilter:
    """The keys of a join's build side. It stops testing rows if it drops too few."""

    def __init__(self, keys: Vector, index: KeyIndex | None = None) -> None:
        self._keys, self._given_index = keys, index
        self._tested = self._passed = 0

    @functools.cached_property
    def _index(self) -> KeyIndex:
        return self._given_index or KeyIndex([self._keys])

    @functools.cached_property
    def _bounds(self) -> Bounds:
        """The vector's own may be those from before a filter."""
        return bounds_of(self._keys.values)

    @property
    def pass_share(self) -> float:
        return self._passed / max(self._tested, 1)

    def matching(self, values: Vector) -> Array:
        return self._index.rows_in([values]) if len(self._keys) else blank_rows(0)

    def rules_out(self, bounds: Bounds | None) -> bool:
        """Whether no key lies within them."""
        if bounds is None:
            return False
        (low, high), (least, most) = bounds, self._bounds
        return high < least or most < low

    def rows_passing(self, values: Vector) -> Array | None:
        """None lets all rows pass."""
        if not len(self._keys) or (values.type.is_counted and self.rules_out(values.bounds)):
            return blank_rows(0)
        if self._tested >= _TRIAL_ROWS and self.pass_share > _USELESS_SHARE:
            return None
        rows = self.matching(values)
        self._tested += len(values)
        self._passed += len(rows)
        return None if len(rows) == len(values) else rows


class ScanOp:
    def __init__(
        self,
        node: ScanPrel,
        filters: list[tuple[Column, RuntimeFilter]],
        cache: MemoryBudget | None,
        profile: StepProfile,
    ) -> None:
        self._fields = dict(zip(node.outputs, node.fields, strict=True))
        self._filters, self._cache = filters, cache
        self._count, self._row_groups = profile.count, profile.row_groups

    def read(self, split: Split) -> Iterator[Batch]:
        unread = split.rows
        for part in self._parts_to_read(split):
            unread -= part.rows
            yield from self._read_part(part)
        if unread:
            self._count("rows pruned", unread)

    def _parts_to_read(self, split: Split) -> Iterable[Split]:
        tests = [(self._fields[column], filter) for column, filter in self._filters]
        for field, filter in tests:
            if field.type.is_counted and filter.rules_out(split.bounds(field)):
                return ()
        return split.parts([(field, filter.matching) for field, filter in tests])

    def _read_part(self, split: Split) -> Iterator[Batch]:
        """Tested columns are read first: if no row passes, the rest never are."""
        vectors: dict[Column, Vector] = {}
        rows: Array | None = None
        self._filters.sort(key=lambda each: each[1].pass_share)
        for column, filter in self._filters:
            self._load(split, [column], vectors)
            passed = filter.rows_passing(
                vectors[column] if rows is None else vectors[column].take(rows)
            )
            if passed is not None:
                rows = passed if rows is None else gather(rows, passed)
                if not len(rows):
                    self._count("splits skipped")
                    return
        self._load(split, list(self._fields), vectors)
        self._count("splits read")
        self._row_groups.update(split.row_groups)
        batch = Batch.of(split.rows, vectors, vectors.values())
        yield from (batch if rows is None else batch.take(rows)).pieces()

    def _load(self, split: Split, columns: Sequence[Column], vectors: dict[Column, Vector]) -> None:
        identity = split.identity
        cache = self._cache if identity is not None else None
        missing = []
        for column in (column for column in columns if column not in vectors):
            cached = cache.recall((identity, self._fields[column])) if cache else None
            if cached is None:
                missing.append(column)
            else:
                vectors[column] = cached
                self._count("cache hits")
        if not missing:
            return
        fields = [self._fields[column] for column in missing]
        for column, field, vector in zip(missing, fields, split.read(fields), strict=True):
            vectors[column] = vector
            self._count("columns decoded")
            if cache:
                cache.remember((identity, field), vector)
