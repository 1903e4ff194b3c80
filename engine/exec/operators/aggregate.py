"""Aggregation in rounds.

A round groups some rows at once, with all their keys in view, and leaves one row a group. Rounds'
results are merged by another round. So the state is nothing but rows, which can be split by hash.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from engine.columns.batch import Batch
from engine.columns.grouping import Groups, group_rows
from engine.exec.memory import Reservation
from engine.exec.operators.base import Held, Operator
from engine.functions.aggregates import compute, merging_call
from engine.plan.expr import AggregateCall
from engine.plan.physical import AggPrel, Phase

_FIRST_ROUND_ROWS = 1 << 15
_LARGEST_ROUND_ROWS = 1 << 23
_GOOD_REDUCTION = 1 / 16
_NO_REDUCTION = 0.8


class AggregateOp(Operator):
    def __init__(self, node: AggPrel, memory: Reservation) -> None:
        self._keys, self._calls = node.keys, node.calls
        self._partial = node.phase is Phase.PARTIAL
        merges = [merging_call(call, call.output) for call in node.calls]
        self._merges = None if None in merges else list(filter(None, merges))
        self._inputs = Held([c for c in node.input.columns if c in node.uses], memory)
        self._results = Held(node.columns, memory)
        # After a partial phase there is little left to reduce, so small rounds would be wasted.
        self._round_rows = _LARGEST_ROUND_ROWS if node.phase is Phase.FINAL else _FIRST_ROUND_ROWS
        self._merge_rows = _LARGEST_ROUND_ROWS
        self._passing = False

    def push(self, batch: Batch) -> Iterator[Batch]:
        if self._passing:
            yield self._reduce(batch, self._calls, Groups.apart(batch.rows))
        elif self._merges is not None and batch.rows >= self._round_rows:
            yield from self._round(batch)
        else:
            self._inputs.add(batch)
            if self._merges is not None and self._inputs.rows >= self._round_rows:
                yield from self._round(self._inputs.drain_as_one())

    def finish(self) -> Iterator[Batch]:
        if self._inputs.rows or not (self._keys or len(self._results)):
            yield from self._round(self._inputs.drain_as_one())
        yield from self._merged().pieces()

    def _round(self, rows: Batch) -> Iterator[Batch]:
        groups = self._group(rows)
        result = self._reduce(rows, self._calls, groups)
        if groups.count > _GOOD_REDUCTION * rows.rows and not groups.clustered:
            # Keys that are spread out repeat only in a longer stretch, if at all.
            hopeless = groups.count > _NO_REDUCTION * rows.rows >= _LARGEST_ROUND_ROWS // 8
            self._passing = self._partial and hopeless
            self._round_rows = min(8 * rows.rows, _LARGEST_ROUND_ROWS)
        if self._partial and (groups.clustered or self._passing):
            # These groups will hardly come again, and the final phase merges those that do.
            yield from result.pieces()
            return
        self._results.add(result)
        if self._results.rows >= self._merge_rows:
            self._results.add(self._merged())
            self._merge_rows = max(self._merge_rows, 2 * self._results.rows)

    def _merged(self) -> Batch:
        rounds, rows = len(self._results), self._results.drain_as_one()
        return rows if rounds < 2 else self._reduce(rows, self._merges or (), self._group(rows))

    def _group(self, rows: Batch) -> Groups:
        return group_rows(rows.vectors(self._keys), rows.rows)

    def _reduce(self, rows: Batch, calls: Sequence[AggregateCall], groups: Groups) -> Batch:
        results = Batch(groups.count, {call.output: compute(call, rows, groups) for call in calls})
        return results.beside(rows.select(self._keys).take(groups.firsts))
