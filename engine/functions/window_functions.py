"""The functions that exist only over a window: ranks, and values of other rows."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.columns import widths
from engine.columns.combine import interleave
from engine.columns.ordering import sort_rows
from engine.columns.rows import gather, true_rows
from engine.columns.vector import Numbers, Vector, both, constant
from engine.errors import DataError
from engine.functions import wavelet
from engine.functions.coerce import common_type
from engine.functions.registry import Signature, Typer, fixed
from engine.functions.window_aggregates import aggregate_over
from engine.functions.window_frames import (
    Frames,
    Partitions,
    Runs,
    Span,
    counts_before,
    restricted,
    sizes_of,
)
from engine.kernels.jit import Array
from engine.plan.expr import Expr
from engine.plan.window import WindowCall
from engine.types import BIGINT, DOUBLE


@dataclass
class Standing:
    """Each row among the rows that a call sees: those of its partition, in the window's order,
    or, if the call has an ORDER BY of its own, those of its frame, in that order."""

    partitions: Partitions
    of: WindowCall

    @functools.cached_property
    def frames(self) -> Frames:
        return self.partitions.frames(self.of.frame)

    @functools.cached_property
    def seen(self) -> Frames:
        runs = self.partitions.runs
        return self.frames if self.of.call.order else [Span(runs.starts, runs.stops)]

    @property
    def size(self) -> Array:
        rows = self.partitions.excerpt.partition_rows
        return sizes_of(self.seen) if rows is None else np.array([rows])

    @property
    def place(self) -> Array:
        """How many rows come before this one, also those that are not at hand."""
        return _plus(self.before(), self.partitions.excerpt.rows_before)

    def before(self, counted: Array | None = None) -> Array:
        """How many rows come before this one; given a mask, how many of those."""
        if self.of.call.order:
            return self._below(self._ranks, counted)
        rows, starts = self.partitions.rows, self.partitions.runs.starts
        spans: Frames = [Span(starts, rows)]
        return sizes_of(spans if counted is None else restricted(spans, counted))

    def before_peers(self, with_peers: bool = False) -> Array:
        """How many rows come before this one's peers, or before the rows after those."""
        if not self.of.call.order:
            peers, runs = self.partitions.peers, self.partitions.runs
            ends = peers.stops if with_peers else peers.starts
            return _plus(ends - runs.starts, self.partitions.excerpt.rows_before)
        batch = self.partitions.batch.take(self._sorted)
        peers = Runs.of((batch[key.column] for key in self.of.call.order), batch.rows)
        return self._below(gather(peers.stops if with_peers else peers.starts, self._ranks), None)

    def value_at(self, values: Vector, spans: Frames, places: Array) -> tuple[Vector, Array]:
        """The value at a place in each frame, and a mask of the frames that have the place.
        Negative places count from the end."""
        counted, ranks = self.counted(values), self._ranks if self.of.call.order else None
        if counted is not None:
            spans, values = restricted(spans, counted), values.take(true_rows(counted))
            ranks = None if ranks is None else counts_before(counted[self._sorted])[ranks[counted]]
        sizes = sizes_of(spans)
        if places.min(initial=0) < 0:
            places = np.where(places < 0, places + sizes, places)
        found = (places >= 0) & (places < sizes)
        if not len(values):
            return constant(values.type, None, len(found)), found
        places = np.asarray(places * found, np.int32)
        if ranks is None:
            rows = _row_at(spans, places)
        else:
            rows = gather(
                wavelet.inverse(ranks), wavelet.nth_smallest(ranks, spans, places) * found
            )
        return values.take(rows * found).masked(found), found

    def counted(self, values: Vector) -> Array | None:
        return values.valid if self.of.ignore_nulls else None

    @functools.cached_property
    def _sorted(self) -> Array:
        batch, order = self.partitions.batch, self.of.call.order
        return sort_rows([batch[k.column] for k in order], [k.direction for k in order], batch.rows)

    @functools.cached_property
    def _ranks(self) -> Array:
        return wavelet.inverse(self._sorted)

    def _below(self, limits: Array, counted: Array | None) -> Array:
        ranks = self._ranks if counted is None else np.where(counted, self._ranks, len(counted))
        parts = (sizes_of(spans) for _, spans in wavelet.below(ranks, self.frames, limits))
        return functools.reduce(np.add, parts)


class WindowFunction(NamedTuple):
    run: Callable[..., Vector | Array]
    """Takes the `Standing` and the arguments."""
    typer: Typer
    doc: str


WINDOW_FUNCTIONS: dict[str, WindowFunction] = {}


def evaluate_window(call: WindowCall, partitions: Partitions) -> Vector:
    function = WINDOW_FUNCTIONS.get(call.call.name)
    if function is None:
        return aggregate_over(call.call, call.frame, partitions)
    result = function.run(Standing(partitions, call), *partitions.batch.vectors(call.call.args))
    return result if isinstance(result, Vector) else Numbers(call.call.output.type, result)


def _window(*names: str, typer: Typer) -> Callable[[Callable[..., Vector | Array]], WindowFunction]:
    def declare(run: Callable[..., Vector | Array]) -> WindowFunction:
        function = WindowFunction(run, typer, run.__doc__ or "")
        WINDOW_FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return declare


def _value_and(*counts: int) -> Typer:
    """A value of any type, then perhaps a number of rows, then perhaps a default."""

    def typer(args: Sequence[Expr]) -> Signature | None:
        if len(args) not in counts:
            return None
        type = args[0].type if len(args) < 3 else common_type(args[::2])
        return Signature((type, BIGINT, type)[: len(args)], type) if type else None

    return typer


@_window("row_number", typer=fixed((), BIGINT))
def row_number(row: Standing) -> Array:
    """The row's place, from 1."""
    return row.place + 1


@_window("rank", typer=fixed((), BIGINT))
def rank(row: Standing) -> Array:
    """The place of the row's first peer."""
    return row.before_peers() + 1


@_window("dense_rank", "rank_dense", typer=fixed((), BIGINT))
def dense_rank(row: Standing) -> Array:
    """The place of the row's group of peers."""
    ids = row.partitions.peers.ids
    return _plus(
        ids - gather(ids, row.partitions.runs.starts), row.partitions.excerpt.groups_before + 1
    )


@_window("percent_rank", typer=fixed((), DOUBLE))
def percent_rank(row: Standing) -> Array:
    """The rank, scaled to run from 0 to 1."""
    return np.where(row.size > 1, row.before_peers() / np.maximum(row.size - 1, 1), 0.0)


@_window("cume_dist", typer=fixed((), DOUBLE))
def cume_dist(row: Standing) -> Array:
    """The share of the rows that come before the row or are its peers."""
    return np.asarray(row.before_peers(with_peers=True) / np.maximum(row.size, 1))


@_window("ntile", typer=fixed((BIGINT,), BIGINT))
def ntile(row: Standing, buckets: Vector) -> Vector:
    """Which of some equal buckets the row is in, from 1. The first buckets take what is left."""
    count = buckets.values.astype(np.int64)
    count = count if buckets.valid is None else np.where(buckets.valid, count, 1)
    if (count < 1).any():
        raise DataError("ntile needs a number of buckets greater than zero")
    size, larger = np.divmod(row.size, count)
    place = row.place
    among_larger = place < larger * (size + 1)
    bucket = np.where(among_larger, place // (size + 1), (place - larger) // np.maximum(size, 1))
    return Numbers(BIGINT, bucket + 1, buckets.valid)


@_window("first_value", typer=_value_and(1))
def first_value(row: Standing, values: Vector) -> Vector:
    """The value in the frame's first row."""
    return row.value_at(values, row.frames, np.array([0]))[0]


@_window("last_value", typer=_value_and(1))
def last_value(row: Standing, values: Vector) -> Vector:
    """The value in the frame's last row."""
    return row.value_at(values, row.frames, np.array([-1]))[0]


@_window("nth_value", typer=_value_and(2))
def nth_value(row: Standing, values: Vector, number: Vector) -> Vector:
    """The value in the frame's nth row, from 1."""
    place = np.maximum(number.values.astype(np.int64), 0) - 1
    return row.value_at(values, row.frames, place)[0].masked(both(number.valid, place >= 0))


@_window("lead", typer=_value_and(1, 2, 3))
def lead(row: Standing, values: Vector, *rest: Vector) -> Vector:
    """The value some rows later, by default one; past the end, a default or NULL."""
    return _shifted(row, 1, values, *rest)


@_window("lag", typer=_value_and(1, 2, 3))
def lag(row: Standing, values: Vector, *rest: Vector) -> Vector:
    """The value some rows earlier, by default one; before the start, a default or NULL."""
    return _shifted(row, -1, values, *rest)


def _shifted(
    row: Standing,
    direction: int,
    values: Vector,
    offset: Vector | None = None,
    default: Vector | None = None,
) -> Vector:
    rows, counted = len(values), row.counted(values)
    given = np.array([1]) if offset is None else offset.operand.astype(np.int64)
    steps = direction * np.clip(given, -rows, rows).astype(widths.width_for(-2 * rows, 2 * rows))
    places = row.before(counted) + steps
    if counted is not None:
        # A row that is skipped has no place of its own to step over.
        places = np.where(~counted & (steps == 0), rows, places - (~counted & (steps > 0)))
    result, found = row.value_at(values, row.seen, np.where(places < 0, rows, places))
    if default is not None:
        found = found | (steps == 0)
        inside, outside = true_rows(found), true_rows(~found)
        parts = [(inside, result.take(inside)), (outside, default.take(outside))]
        result = interleave(values.type, rows, parts)
    return result if offset is None else result.masked(offset.valid)


def _row_at(spans: Frames, places: Array) -> Array:
    rows: Array = spans[0].starts + places
    for before, span in itertools.pairwise(spans):
        rows = np.where(rows >= before.stops, rows - before.stops + span.starts, rows)
    return rows


def _plus(counts: Array, number: int) -> Array:
    return np.add(counts, number, dtype=np.int64) if number else counts
