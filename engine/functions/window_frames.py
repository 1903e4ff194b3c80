"""Where each row stands in its partition, and which rows its frame holds."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.columns.batch import Batch
from engine.columns.combine import concat
from engine.columns.keys import encode_column
from engine.columns.ordering import ordinals
from engine.columns.rows import all_rows, blank_rows, gather, true_rows
from engine.columns.vector import Vector
from engine.errors import DataError
from engine.kernels import frames
from engine.kernels.jit import Array
from engine.plan.traits import Collation
from engine.plan.window import Edge, Exclusion, Frame, Side, Unit


class Runs:
    """Stretches of rows, given by a mask of the rows that begin one."""

    def __init__(self, begins: Array) -> None:
        self.begins = begins

    @functools.cached_property
    def edges(self) -> Array:
        """The first row of each run, and then the number of rows."""
        return np.append(true_rows(self.begins), np.int32(len(self.begins)))

    @functools.cached_property
    def ids(self) -> Array:
        return counts_before(self.begins)[1:] - 1

    @functools.cached_property
    def starts(self) -> Array:
        """For each row, the first row of its run."""
        return gather(self.edges, self.ids)

    @functools.cached_property
    def stops(self) -> Array:
        return gather(self.edges[1:], self.ids)

    def split_by(self, keys: Iterable[Vector]) -> Runs:
        """Shorter runs, within which `keys` do not change."""
        begins = self.begins.copy()
        for key in keys:
            digits = encode_column(key)[0].values
            begins[1:] |= digits[1:] != digits[:-1]
        return Runs(begins)

    @staticmethod
    def of(keys: Iterable[Vector], rows: int) -> Runs:
        begins = np.zeros(rows, np.bool_)
        begins[:1] = True
        return Runs(begins).split_by(keys)


class Span(NamedTuple):
    """For each frame, some rows that follow one another."""

    starts: Array
    stops: Array

    @property
    def sizes(self) -> Array:
        sizes: Array = self.stops - self.starts
        return sizes


# A frame is one span; an exclusion cuts it into several, in the order of their rows.
Frames = Sequence[Span]


class Excerpt(NamedTuple):
    """Where some rows stand in the one partition of which they are a part."""

    rows_before: int = 0
    groups_before: int = 0
    partition_rows: int | None = None


@dataclass
class Partitions:
    """Whole partitions, one after another, each in the window's order."""

    batch: Batch
    runs: Runs
    order: Collation
    excerpt: Excerpt = Excerpt()  # noqa: RUF009

    @functools.cached_property
    def rows(self) -> Array:
        return all_rows(self.batch.rows)

    @functools.cached_property
    def peers(self) -> Runs:
        return self.runs.split_by(self.batch[key.column] for key in self.order)

    def frames(self, frame: Frame) -> Frames:
        starts = self._edge(frame.unit, frame.start, is_end=False)
        stops = np.maximum(starts, self._edge(frame.unit, frame.end, is_end=True))
        if frame.exclusion is Exclusion.NO_OTHERS:
            return [Span(starts, stops)]
        own = self.rows, self.rows + 1
        gap = (
            own
            if frame.exclusion is Exclusion.CURRENT_ROW
            else (self.peers.starts, self.peers.stops)
        )
        kept = own if frame.exclusion is Exclusion.TIES else ()
        cuts = [np.clip(cut, starts, stops) for cut in (starts, gap[0], *kept, gap[1], stops)]
        return list(map(Span, cuts[::2], cuts[1::2], strict=True))

    def _edge(self, unit: Unit, edge: Edge, is_end: bool) -> Array:
        runs = self.runs
        if edge.distance is None and edge.side is not Side.CURRENT:
            return runs.starts if edge.side is Side.PRECEDING else runs.stops
        if edge.distance is None and unit is Unit.ROWS:
            return self.rows + is_end
        if edge.distance is None:
            return self.peers.stops if is_end else self.peers.starts
        if unit is Unit.RANGE:
            return self._by_value(edge, is_end)
        steps = self._steps(self.batch[edge.distance]) * edge.side.value + is_end
        if unit is Unit.ROWS:
            places = self.rows + steps
        else:
            edges = self.peers.edges
            places = edges[np.clip(self.peers.ids + steps, 0, len(edges) - 1)]
        return np.asarray(np.clip(places, runs.starts, runs.stops), np.int32)

    def _steps(self, distance: Vector) -> Array:
        if distance.valid is not None and not distance.valid.all():
            raise DataError("the offset of a window frame cannot be NULL")
        steps = distance.operand.astype(np.int64)
        if (steps < 0).any():
            raise DataError("the offset of a window frame cannot be negative")
        return np.asarray(np.minimum(steps, self.batch.rows + 1))

    def _by_value(self, edge: Edge, is_end: bool) -> Array:
        assert edge.key is not None and edge.distance is not None
        key, wanted, count = self.batch[edge.key], self.batch[edge.distance], self.batch.rows
        words = ordinals(concat(key.type, [key, wanted])).astype(np.int64)
        words = ~words if self.order[0].direction.descending else words
        present = np.ones(count, np.bool_) if key.valid is None else key.valid
        if wanted.valid is not None and (present & ~wanted.valid).any():
            raise DataError("the offset of a window frame cannot be NULL")
        keys, targets = words[:count], words[count:]
        if (present & (targets > keys if edge.side is Side.PRECEDING else targets < keys)).any():
            raise DataError("the offset of a RANGE frame cannot be negative")
        # The rows with a NULL key are each other's frame, and at one end of their partition.
        among = self.runs if key.valid is None else Runs(self.runs.begins | _changes(present))
        found = blank_rows(count)
        frames.search(keys, targets, among.starts, among.stops, is_end, found)
        return np.where(present, found, among.stops if is_end else among.starts)


def counts_before(mask: Array) -> Array:
    """For each row, and for the end, how many earlier rows `mask` has."""
    counts = np.zeros(len(mask) + 1, np.int32)
    np.cumsum(mask, out=counts[1:])
    return counts


def restricted(spans: Frames, mask: Array) -> Frames:
    """The same frames, numbering only the rows of `mask`."""
    counts = counts_before(mask)
    return [Span(gather(counts, span.starts), gather(counts, span.stops)) for span in spans]


def sizes_of(spans: Frames) -> Array:
    return functools.reduce(np.add, (span.sizes for span in spans))


def _changes(values: Array) -> Array:
    changes: Array = values != np.roll(values, 1)
    return changes
