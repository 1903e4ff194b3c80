"""Operators over sorted rows, which hold only the rows near the current key."""

import bisect
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from engine.columns.batch import Batch
from engine.columns.combine import concat
from engine.columns.grouping import Groups
from engine.columns.keys import encode_column
from engine.columns.ordering import sort_rows
from engine.columns.rows import true_rows
from engine.columns.vector import Vector
from engine.exec.memory import Reservation
from engine.exec.operators.base import Operator
from engine.functions.aggregates import compute, merging_call
from engine.plan.expr import AggregateCall, Column
from engine.plan.physical import MergeJoinPrel, StreamAggPrel
from engine.plan.traits import Collation

# The values of one row's sort keys.
_Key = list[Vector]


class _SortedRows:
    """A queue of rows in order."""

    def __init__(self, columns: Sequence[Column], order: Collation, memory: Reservation) -> None:
        self._columns, self._order, self._memory = columns, order, memory
        self._batches: deque[tuple[Batch, int]] = deque()

    def __bool__(self) -> bool:
        return bool(self._batches)

    @property
    def last_key(self) -> _Key:
        batch, _ = self._batches[-1]
        return self._key(batch, batch.rows - 1)

    def add(self, batch: Batch) -> None:
        batch = batch.select(self._columns).compact()
        self._memory.grow(size := batch.nbytes)
        self._batches.append((batch, size))

    def take_before(self, bound: _Key | None) -> Batch:
        """The rows whose keys come before `bound`; without one, all."""
        taken = []
        while self._batches:
            batch, size = self._batches.popleft()
            count = batch.rows if bound is None else self._count_before(batch, bound)
            taken.append(batch.slice(0, count))
            if count < batch.rows:
                self._batches.appendleft((batch.slice(count, batch.rows), size))
                break
            self._memory.shrink(size)
        return Batch.concat(self._columns, taken)

    def precedes(self, first: _Key, second: _Key) -> bool:
        # The sort keeps ties in their order, so only a lesser key moves to the front.
        pairs = [concat(a.type, [b, a]) for a, b in zip(first, second, strict=True)]
        return bool(sort_rows(pairs, [key.direction for key in self._order], 2)[0])

    def _count_before(self, batch: Batch, bound: _Key) -> int:
        def has_reached(row: int) -> bool:
            return not self.precedes(self._key(batch, row), bound)

        return bisect.bisect_left(range(batch.rows), True, key=has_reached)

    def _key(self, batch: Batch, row: int) -> _Key:
        return [batch[key.column].take(np.array([row], np.int32)).compact() for key in self._order]


class StreamAggOp(Operator):
    """A group is a run of equal keys. It is passed on as soon as the next one starts."""

    def __init__(self, node: StreamAggPrel, memory: Reservation) -> None:
        self._keys, self._calls = node.keys, node.calls
        merges = [merging_call(call, call.output) for call in node.calls]
        # If results can be merged, one row a batch is all that a long run needs held.
        self._merges = None if None in merges else list(filter(None, merges))
        read = [column for column in node.input.columns if column in node.uses]
        held = read if self._merges is None else node.columns
        self._held = _SortedRows(held, node.input.traits.collation[: len(node.keys)], memory)

    def push(self, batch: Batch) -> Iterator[Batch]:
        self._held.add(batch if self._merges is None else self._reduce(batch, self._calls))
        return self._emit(self._held.last_key)

    def finish(self) -> Iterator[Batch]:
        return self._emit(None)

    def _emit(self, bound: _Key | None) -> Iterator[Batch]:
        if (rows := self._held.take_before(bound)).rows:
            yield self._reduce(rows, self._calls if self._merges is None else self._merges)

    def _reduce(self, rows: Batch, calls: Sequence[AggregateCall]) -> Batch:
        starts = np.zeros(rows.rows, np.bool_)
        starts[0] = True
        for key in self._keys:
            digits = encode_column(rows[key])[0].values
            starts[1:] |= digits[1:] != digits[:-1]
        firsts = true_rows(starts)
        groups = Groups(np.cumsum(starts, dtype=np.int32) - 1, len(firsts), firsts, clustered=True)
        results = Batch(groups.count, {call.output: compute(call, rows, groups) for call in calls})
        return results.beside(rows.select(self._keys).take(firsts))


def merge_windows(
    node: MergeJoinPrel, inputs: Sequence[Iterator[Batch]], memory: Reservation
) -> Iterator[tuple[Batch, Batch]]:
    """Advance through both inputs in step, and yield their rows for one range of keys at a time.

    No key is in two ranges, so each pair of probe and build rows can be joined on its own.
    """
    sides = [
        _SortedRows(input.columns, input.traits.collation[: len(node.keys)], memory)
        for input in node.inputs
    ]
    unfinished = dict(zip(sides, inputs, strict=True))
    while unfinished:
        lagging, *others = unfinished
        for other in others:
            if lagging and (not other or other.precedes(other.last_key, lagging.last_key)):
                lagging = other
        # Only its last key may go on in rows that are yet to come.
        if lagging:
            probe, build = (side.take_before(lagging.last_key) for side in sides)
            yield probe, build
        if (batch := next(unfinished[lagging], None)) is None:
            del unfinished[lagging]
        else:
            lagging.add(batch)
    yield sides[0].take_before(None), sides[1].take_before(None)
