"""Sorting, of all rows or of the best few. What does not fit goes to disk in sorted runs."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from engine.columns.batch import Batch
from engine.columns.ordering import contenders
from engine.exchange.merge import in_pieces, merge, rows_between, sorted_rows
from engine.exec.memory import Reservation
from engine.exec.operators.base import Held, Operator
from engine.exec.spill import Run
from engine.kernels.jit import Array
from engine.plan.physical import SortPrel, TopNPrel

_SORTING_BYTES_PER_ROW = 32
_FAN_IN = 48
_LEAST_PIECE_ROWS = 1024
_TOP_N_SLACK = 4096


class SortOp(Operator):
    def __init__(self, node: SortPrel, memory: Reservation) -> None:
        self._order, self._columns, self._memory = node.order, node.columns, memory
        self._held = Held(node.columns, memory, _SORTING_BYTES_PER_ROW)
        self._runs: list[tuple[int, Run]] = []
        """Each with the number of merges that made it."""
        self._piece_rows = self._merging_bytes = 0

    def push(self, batch: Batch) -> Iterator[Batch]:
        if not self._held.offer(batch):
            self._spill()
        return iter(())

    def finish(self) -> Iterator[Batch]:
        if not self._runs:
            return in_pieces(self._sorted())
        if self._held.rows:
            self._spill()
        while len(self._runs) > _FAN_IN:
            self._merge_last_runs()
        self._memory.overdraw(self._merging_bytes)
        return self._merged(self._runs)

    def _sorted(self) -> Batch:
        rows = self._held.drain_as_one()
        return rows.take(sorted_rows(rows, self._order))

    def _spill(self) -> None:
        if not self._runs:
            # A merge holds up to two pieces of each run, and a copy of them.
            self._piece_rows = max(self._held.rows // (2 * _FAN_IN), _LEAST_PIECE_ROWS)
            self._merging_bytes = self._held.size
        self._runs.append((0, self._written([self._sorted()])))
        while len(self._runs) >= _FAN_IN and self._runs[-_FAN_IN][0] == self._runs[-1][0]:
            self._merge_last_runs()

    def _merge_last_runs(self) -> None:
        last = self._runs[-_FAN_IN:]
        self._runs[-_FAN_IN:] = [(last[0][0] + 1, self._written(self._merged(last)))]

    def _merged(self, runs: list[tuple[int, Run]]) -> Iterator[Batch]:
        return merge([run for _, run in runs], self._columns, self._order, self._piece_rows)

    def _written(self, batches: Iterable[Batch]) -> Run:
        run = Run(self._columns, self._memory)
        for batch in batches:
            for piece in in_pieces(batch, self._piece_rows):
                run.add(piece)
        return run


class TopNOp(SortOp):
    def __init__(self, node: TopNPrel, memory: Reservation) -> None:
        super().__init__(node, memory)
        self._count = node.count
        self._waiting: deque[Batch] = deque()
        """The best rows of some batches. Their other columns need not be read if they lose."""
        self._waiting_rows = 0

    @property
    def done(self) -> bool:
        return self._count == 0

    def push(self, batch: Batch) -> Iterator[Batch]:
        if batch.rows > self._count:
            batch = batch.filter(self._contenders(batch))
        self._waiting.append(batch.select(self._columns).compact_unless_unread())
        self._waiting_rows += batch.rows
        if self._waiting_rows > _TOP_N_SLACK:
            self._hold_the_best()
        return iter(())

    def finish(self) -> Iterator[Batch]:
        self._hold_the_best()
        return rows_between(super().finish(), 0, self._count)

    def _contenders(self, batch: Batch) -> Array:
        keys = (batch[key.column] for key in self._order)
        return contenders(keys, (key.direction for key in self._order), batch.rows, self._count)

    def _hold_the_best(self) -> None:
        mask = np.ones(self._waiting_rows, np.bool_)
        if len(self._waiting) > 1 and self._waiting_rows > self._count:
            keys = [key.column for key in self._order]
            mask = self._contenders(Batch.concat(keys, self._waiting))
        self._waiting_rows = 0
        while self._waiting:
            batch = self._waiting.popleft()
            own, mask = np.split(mask, [batch.rows])
            if own.any():
                self._hold(batch.filter(own))

    def _hold(self, batch: Batch) -> None:
        fits = self._held.offer(batch)
        if self._held.rows > 2 * self._count + (_TOP_N_SLACK if fits else 0):
            fits = self._held.offer(self._sorted())
        if not fits:
            self._spill()

    def _sorted(self) -> Batch:
        rows = self._held.drain_as_one()
        return rows.take(sorted_rows(rows, self._order)[: self._count])
