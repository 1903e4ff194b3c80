"""What a table's footers and a small sample say about its columns. For estimates only."""

import functools
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.catalog.analysis import analysis_of
from engine.columns.combine import concat
from engine.columns.grouping import group_rows
from engine.columns.rows import true_rows
from engine.columns.vector import Coded, Vector
from engine.errors import Error
from engine.plan.table import Field, Split, Table

_SAMPLE_ROWS_PER_SPLIT = 2048
_COUNTED_ROWS_PER_SPLIT = 65_536
_SMALL_TABLE_ROWS = 100_000
_FEW_STRINGS = 1000
_MANY_RUNS = 1000
_DISTINCT_SHARE = 0.1


class _Draws(NamedTuple):
    """So many values drawn from a column: how many differ, and how many came once and twice."""

    total: float
    distinct: float
    once: float
    twice: float

    def population(self, rows: int) -> float:
        """The distinct values in all rows, by Chao and Lin's estimate. The rare values tell how
        many are unseen, however much of the sample the common ones take."""
        if self.total >= rows or not self.once:
            return self.distinct
        odds = self.total / (rows - self.total)
        # A stray value among common ones may lack a pair by chance, so it is lent one.
        pairs = self.twice + 1 - self.once / self.total
        return self.distinct + self.once**2 / (2 * pairs + self.once * odds)


@dataclass(frozen=True)
class _Sample:
    """One column of one split: a few of its values, and the repeats among more of them."""

    values: Vector
    draws: _Draws
    share: float
    """The share of its rows that count."""
    whole: Vector | None


@dataclass(frozen=True)
class ColumnStatistics:
    distinct: float
    sample: Vector
    """The same rows for each column of a table."""
    bounds: tuple[int, int] | None
    clustered: bool
    """Whether each part of the table holds its own narrow range, so that a sample misleads."""
    whole: Vector | None = None
    """All its values, if they are few enough and quick to test."""


_KNOWN: weakref.WeakKeyDictionary[Table, dict[Field, ColumnStatistics]] = (
    weakref.WeakKeyDictionary()
)
_LOCK = threading.Lock()


def column_statistics(table: Table, field: Field) -> ColumnStatistics:
    with _LOCK:
        known = _KNOWN.setdefault(table, {})
    if field not in known:
        known[field] = _measure(table, field)
    return known[field]


def distinct_values(table: Table, field: Field, may_read: bool) -> float:
    if (exact := table.distinct_count(field)) is not None:
        return exact
    if may_read and (analysis := analysis_of(table, field)):
        return min(analysis.distinct, table.rows)
    if may_read:
        return column_statistics(table, field).distinct
    bounds = _bounds(table.ranges(field))
    return min(table.rows, bounds[1] - bounds[0] + 1) if bounds else table.rows * _DISTINCT_SHARE


def _bounds(ranges: Sequence[tuple[int, int]] | None) -> tuple[int, int] | None:
    return (min(r[0] for r in ranges), max(r[1] for r in ranges)) if ranges else None


def _measure(table: Table, field: Field) -> ColumnStatistics:
    splits = table.sample_splits()
    is_small = sum(split.rows for split in splits) == table.rows <= _SMALL_TABLE_ROWS
    try:
        samples = [
            (_take_sample if split.identity is None else _cached_sample)(split, field, is_small)
            for split in splits
        ]
    except Error:
        # The query may never read the damaged part. If it does, its scan reports the fault.
        samples = []
    values = concat(field.type, [sample.values for sample in samples])
    if not samples:
        return ColumnStatistics(max(table.rows * _DISTINCT_SHARE, 1), values, None, clustered=False)
    draws = _Draws(*np.mean([sample.draws for sample in samples], axis=0).tolist())
    rows = round(table.rows * sum(sample.share for sample in samples) / len(samples))
    ranges = table.ranges(field)
    bounds = _bounds(ranges)
    clustered = ranges is not None and _are_clustered(ranges)
    if clustered or _come_in_runs(values, draws.distinct / draws.total):
        distinct = draws.distinct / draws.total * rows
    else:
        distinct = draws.population(rows)
    if bounds:
        distinct = min(distinct, bounds[1] - bounds[0] + 1)
    parts = [sample.whole for sample in samples if sample.whole is not None]
    whole = concat(field.type, parts) if len(parts) == len(samples) else None
    return ColumnStatistics(max(distinct, 1), values, bounds, clustered, whole)


def _take_sample(split: Split, field: Field, keep_whole: bool) -> _Sample:
    [vector] = split.read([field])
    rows = np.random.default_rng(0).permutation(split.rows)[:_SAMPLE_ROWS_PER_SPLIT]
    head = vector.slice(0, _COUNTED_ROWS_PER_SPLIT)
    draws = _draws_in(head)
    is_few = isinstance(vector, Coded) and draws.distinct <= _FEW_STRINGS
    values = vector.take(np.sort(rows).astype(np.int32)).compact()
    whole = vector if keep_whole and (field.type.is_counted or is_few) else None
    return _Sample(values, draws, draws.total / max(len(head), 1), whole)


def _draws_in(values: Vector) -> _Draws:
    """Only independent draws count. NULLs, and the lines of one order, repeat for other reasons
    than that there are few values to choose from."""
    if (valid := values.valid) is not None and valid.any():
        values = values.take(true_rows(valid))
    if values.type.is_nested:
        return _Draws(len(values), len(values), len(values), 0)
    groups = group_rows([values], len(values))
    runs = true_rows(np.diff(groups.ids, prepend=np.int32(-1)) != 0)
    sizes = (groups.take(runs) if len(runs) >= _MANY_RUNS else groups).sizes
    return _Draws(sizes.sum(), groups.count, (sizes == 1).sum(), (sizes == 2).sum())


_cached_sample = functools.lru_cache(maxsize=1024)(_take_sample)


def _are_clustered(ranges: Sequence[tuple[int, int]]) -> bool:
    whole = max(high for _, high in ranges) - min(low for low, _ in ranges)
    return len(ranges) > 1 and sum(high - low for low, high in ranges) < 0.6 * len(ranges) * whole


def _come_in_runs(values: Vector, distinct_share: float) -> bool:
    """Whether the values are sorted, so that the rest of the table will bring new ones."""
    if not values.type.is_counted or values.values.dtype.kind != "i" or distinct_share < 0.01:
        return False
    return bool((values.values[1:] >= values.values[:-1]).all())
