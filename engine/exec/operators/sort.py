"""Sorting, of all rows or of the best few."""

from __future__ import annotations

from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.columns.ordering import contenders, sort_rows
from engine.exec.memory import Reservation
from engine.exec.operators.base import Held, Operator
from engine.kernels.jit import Array
from engine.plan.physical import SortPrel, TopNPrel
from engine.plan.traits import Collation

_TOP_N_SLACK = 4096


class SortOp(Operator):
    def __init__(self, node: SortPrel, memory: Reservation) -> None:
        self._order, self._held = node.order, Held(node.columns, memory)

    def push(self, batch: Batch) -> Iterator[Batch]:
        self._held.add(batch)
        return iter(())

    def finish(self) -> Iterator[Batch]:
        rows = self._held.drain_as_one()
        return rows.take(sorted_rows(rows, self._order)).pieces()


class TopNOp(Operator):
    def __init__(self, node: TopNPrel, memory: Reservation) -> None:
        self._order, self._count, self._held = node.order, node.count, Held(node.columns, memory)

    @property
    def done(self) -> bool:
        return self._count == 0

    def push(self, batch: Batch) -> Iterator[Batch]:
        if batch.rows > self._count:
            first = self._order[0]
            batch = batch.filter(contenders(batch[first.column], first.direction, self._count))
        self._held.add(batch)
        if self._held.rows > 2 * self._count + _TOP_N_SLACK:
            self._held.add(self._best())
        return iter(())

    def finish(self) -> Iterator[Batch]:
        return self._best().pieces()

    def _best(self) -> Batch:
        rows = self._held.drain_as_one()
        return rows.take(sorted_rows(rows, self._order)[: self._count])


def sorted_rows(batch: Batch, order: Collation) -> Array:
    keys = [batch[key.column] for key in order]
    return sort_rows(keys, [key.direction for key in order], batch.rows)
