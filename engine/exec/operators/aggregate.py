"""Aggregation in rounds.

A round groups some rows at once, with all their keys in view, and leaves one row a group. Rounds'
results are merged by another round. So the state is nothing but rows, which can be split by hash.
"""

from collections.abc import Iterable, Iterator, Sequence

from engine.columns.batch import Batch
from engine.columns.grouping import Groups, group_rows
from engine.columns.vector import Constant
from engine.columns.word_index import population
from engine.exec.memory import Reservation
from engine.exec.operators.base import Held, Operator
from engine.exec.spill import Buckets
from engine.functions.aggregates import compute, merging_call
from engine.plan.expr import AggregateCall, Column, columns_of, expressions_in
from engine.plan.physical import AggPrel, Phase

_FIRST_ROUND_ROWS = 1 << 15
_LARGEST_ROUND_ROWS = 1 << 23
_GOOD_REDUCTION = 1 / 16
_NO_REDUCTION = 0.8
_GROUPING_BYTES_PER_ROW = 24
_FEWEST_GROUPS_TO_SPLIT = 64


class AggregateOp(Operator):
    """Short of memory, a partial phase passes its groups on. Any other spills by hash: its groups
    or, if some aggregate needs each group whole, its input."""

    def __init__(
        self, node: AggPrel, memory: Reservation, depth: int = 0, may_spill: bool = True
    ) -> None:
        self._node, self._memory, self._depth, self._may_spill = node, memory, depth, may_spill
        self._keys, self._calls = node.keys, node.calls
        self._partial = node.phase is Phase.PARTIAL
        merges = [merging_call(call, call.output) for call in node.calls]
        self._merges = None if None in merges else tuple(filter(None, merges))
        self._read = list(dict.fromkeys([*node.keys, *_columns_read(node.calls)]))
        self._inputs = Held(self._read, memory, _GROUPING_BYTES_PER_ROW)
        self._results = Held(node.columns, memory, _GROUPING_BYTES_PER_ROW)
        self._spilled: Buckets | None = None
        # After a partial phase there is little left to reduce, so small rounds would be wasted.
        self._round_rows = _LARGEST_ROUND_ROWS if node.phase is Phase.FINAL else _FIRST_ROUND_ROWS
        self._merge_rows = _LARGEST_ROUND_ROWS
        self._passing = False
        self._most_groups = 0

    def push(self, batch: Batch) -> Iterator[Batch]:
        if self._passing:
            yield self._reduce(batch, self._calls, Groups.apart(batch.rows))
        elif self._merges is None:
            self._collect(batch)
        elif batch.rows >= self._round_rows:
            yield from self._round(batch)
        elif not self._inputs.offer(batch) or self._inputs.rows >= self._round_rows:
            yield from self._round(self._inputs.drain_as_one())

    def finish(self) -> Iterator[Batch]:
        if self._inputs.rows or not (self._keys or len(self._results) or self._spilled):
            yield from self._round(self._inputs.drain_as_one())
        if self._spilled is None:
            for result in self._results.drain() if self._leaves_merging else [self._merged()]:
                yield from result.pieces()
            return
        total = self._spilled.rows
        for run in filter(lambda run: run.rows, self._spilled.drain()):
            if self._merges is not None:
                yield from self._again(run, calls=self._merges, phase=Phase.FINAL)
            else:
                # A bucket that got every row has one group, which another split would not part.
                yield from self._again(run, may_spill=run.rows < total)

    @property
    def _leaves_merging(self) -> bool:
        """Where one round found a good share of all groups, merging would cost more than it saves
        the final phase."""
        return self._partial and _FIRST_ROUND_ROWS < self._results.rows < 3 * self._most_groups

    def _collect(self, batch: Batch) -> None:
        if self._spilled:
            self._spilled.add(batch)
        elif not self._may_spill:
            self._inputs.add(batch)
        elif not self._inputs.offer(batch):
            self._spilled = Buckets(self._read, self._keys, self._memory, self._depth)
            for held in self._inputs.drain_gradually():
                self._spilled.add(held)

    def _round(self, rows: Batch) -> Iterator[Batch]:
        groups = self._group(rows)
        result = self._reduce(rows, self._calls, groups)
        self._most_groups = max(self._most_groups, groups.count)
        if groups.count > _GOOD_REDUCTION * rows.rows and not groups.clustered:
            # Keys that are spread out repeat only in a longer stretch, if at all.
            hopeless = groups.count > _NO_REDUCTION * rows.rows >= _LARGEST_ROUND_ROWS // 8
            self._passing = self._partial and hopeless
            keys = population(groups.count, rows.rows)
            wanted = max(8 * rows.rows, 16 * keys if keys < _LARGEST_ROUND_ROWS // 4 else 0)
            self._round_rows = min(wanted, _LARGEST_ROUND_ROWS)
        elif self._partial and groups.count == rows.rows >= _FIRST_ROUND_ROWS:
            self._passing = True
        if self._partial and (groups.clustered or self._passing):
            # These groups will hardly come again, and the final phase merges those that do.
            yield from result.pieces()
        elif self._spilled:
            self._spilled.add(result)
        elif not self._results.offer(result) and self._merges is not None:
            del rows, groups, result
            yield from self._make_room()
        elif self._results.rows >= self._merge_rows:
            self._results.offer(self._merged())
            self._merge_rows = max(self._merge_rows, 2 * self._results.rows)

    def _make_room(self) -> Iterator[Batch]:
        self._results.offer(self._merged())
        if 2 * self._results.size <= self._memory.allowance:
            return
        if self._partial:
            yield from self._results.drain_as_one().pieces()
        elif self._results.rows < _FEWEST_GROUPS_TO_SPLIT:
            self._results.add(self._results.drain_as_one())
        else:
            self._spilled = Buckets(self._node.columns, self._keys, self._memory, self._depth)
            self._spilled.add(self._results.drain_as_one())

    def _again(
        self, batches: Iterable[Batch], may_spill: bool = True, **changes: object
    ) -> Iterator[Batch]:
        node = self._node.replace(**changes)
        operator = AggregateOp(node, self._memory, self._depth + 1, may_spill)
        for batch in batches:
            yield from operator.push(batch)
        yield from operator.finish()

    def _merged(self) -> Batch:
        rounds, rows = len(self._results), self._results.drain_as_one()
        return rows if rounds < 2 else self._reduce(rows, self._merges or (), self._group(rows))

    def _group(self, rows: Batch) -> Groups:
        return group_rows(rows.vectors(self._keys), rows.rows)

    def _reduce(self, rows: Batch, calls: Sequence[AggregateCall], groups: Groups) -> Batch:
        results = Batch(groups.count, {call.output: compute(call, rows, groups) for call in calls})
        return results.beside(rows.select(self._keys).take(groups.firsts))


class GroupingSetsOp(Operator):
    """A partial phase that keeps grouping sets apart. Each then has only its own keys to number,
    and finds out for itself whether it reduces anything."""

    def __init__(self, node: AggPrel, memory: Reservation) -> None:
        self._node, self._memory = node, memory
        self._by_set: dict[tuple[bool, ...], AggregateOp] = {}

    def push(self, batch: Batch) -> Iterator[Batch]:
        left_out = tuple(isinstance(batch[key], Constant) for key in self._node.keys)
        if left_out not in self._by_set:
            self._by_set[left_out] = AggregateOp(self._node, self._memory)
        yield from self._by_set[left_out].push(batch)
        if self._memory.size > self._memory.allowance:
            yield from self.finish()

    def finish(self) -> Iterator[Batch]:
        while self._by_set:
            yield from self._by_set.popitem()[1].finish()


def _columns_read(calls: Sequence[AggregateCall]) -> frozenset[Column]:
    return columns_of(expressions_in(tuple((call.args, call.filter, call.order) for call in calls)))
