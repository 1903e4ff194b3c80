"""What a table's footers and a small sample say about its columns. For estimates only."""

from __future__ import annotations

import functools
import math
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class _Sample:
    """One column of one split: a few of its values, and how many differ among `counted` rows."""

    values: Vector
    counted: int
    distinct: int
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
    counted = sum(sample.counted for sample in samples) / len(samples)
    seen = sum(sample.distinct for sample in samples) / len(samples)
    rows = round(table.rows * sum(sample.share for sample in samples) / len(samples))
    ranges = table.ranges(field)
    bounds = _bounds(ranges)
    clustered = ranges is not None and _are_clustered(ranges)
    if clustered or _come_in_runs(values, seen / counted):
        distinct = seen / counted * rows
    else:
        distinct = _population(seen, counted, rows)
    if bounds:
        distinct = min(distinct, bounds[1] - bounds[0] + 1)
    parts = [sample.whole for sample in samples if sample.whole is not None]
    whole = concat(field.type, parts) if len(parts) == len(samples) else None
    return ColumnStatistics(max(distinct, 1), values, bounds, clustered, whole)


def _take_sample(split: Split, field: Field, keep_whole: bool) -> _Sample:
    [vector] = split.read([field])
    rows = np.random.default_rng(0).permutation(split.rows)[:_SAMPLE_ROWS_PER_SPLIT]
    head = vector.slice(0, _COUNTED_ROWS_PER_SPLIT)
    draws, distinct = _draws_in(head)
    is_quick = field.type.is_counted or (isinstance(vector, Coded) and distinct <= _FEW_STRINGS)
    values = vector.take(np.sort(rows).astype(np.int32)).compact()
    return _Sample(
        values,
        draws,
        distinct,
        draws / max(len(head), 1),
        vector if keep_whole and is_quick else None,
    )


def _draws_in(values: Vector) -> tuple[int, int]:
    """How many of the values were drawn independently, and how many differ. NULLs, and the lines
    of one order, repeat for other reasons than that there are few values to choose from."""
    if (valid := values.valid) is not None and valid.any():
        values = values.take(true_rows(valid))
    if values.type.is_nested:
        return len(values), len(values)
    groups = group_rows([values], len(values))
    runs = 1 + int(np.count_nonzero(groups.ids[1:] != groups.ids[:-1]))
    return runs if runs >= _MANY_RUNS else len(values), groups.count


_cached_sample = functools.lru_cache(maxsize=1024)(_take_sample)


def _are_clustered(ranges: Sequence[tuple[int, int]]) -> bool:
    whole = max(high for _, high in ranges) - min(low for low, _ in ranges)
    return len(ranges) > 1 and sum(high - low for low, high in ranges) < 0.6 * len(ranges) * whole


def _come_in_runs(values: Vector, distinct_share: float) -> bool:
    """Whether the values are sorted, so that the rest of the table will bring new ones."""
    if not values.type.is_counted or values.values.dtype.kind != "i" or distinct_share < 0.01:
        return False
    return bool((values.values[1:] >= values.values[:-1]).all())


def _population(seen: float, draws: float, rows: int) -> float:
    """How many equally likely values would show `seen` different ones in so many draws."""
    if draws >= rows:
        return seen
    low, high = seen, max(seen, seen / draws * rows)
    while high > 1.01 * low:
        middle = math.sqrt(low * high)
        expected = middle * (1 - (1 - draws / rows) ** (rows / middle))
        low, high = (middle, high) if expected < seen else (low, middle)
    return high if seen == draws else low
