"""Window functions over sorted rows, a few whole partitions at a time."""

from __future__ import annotations

from collections.abc import Iterator

from engine.columns.batch import BATCH_ROWS, Batch
from engine.exec.memory import Reservation
from engine.exec.operators.base import Held, Operator
from engine.functions.window_frames import Partitions, Runs
from engine.functions.window_functions import evaluate_window
from engine.plan.window import WindowPrel


class WindowOp(Operator):
    def __init__(self, node: WindowPrel, memory: Reservation) -> None:
        self._node, self._held = node, Held(node.input.columns, memory)
        self._enough = BATCH_ROWS // 2

    def push(self, batch: Batch) -> Iterator[Batch]:
        if self._held.rows + batch.rows < self._enough or not self._node.partition:
            self._held.add(batch)
            return
        rows = Batch.concat(self._node.input.columns, [*self._held.drain(), batch])
        runs = self._runs(rows)
        # The last partition may go on in the next batch.
        whole = int(runs.edges[-2])
        self._held.add(rows.slice(whole, rows.rows))
        self._enough = max(BATCH_ROWS // 2, 2 * self._held.rows)
        yield from self._evaluated(rows.slice(0, whole), Runs(runs.begins[:whole]))

    def finish(self) -> Iterator[Batch]:
        if self._held.rows:
            rows = self._held.drain_as_one()
            yield from self._evaluated(rows, self._runs(rows))

    def _runs(self, rows: Batch) -> Runs:
        return Runs.of(rows.vectors(self._node.partition), rows.rows)

    def _evaluated(self, rows: Batch, runs: Runs) -> Iterator[Batch]:
        if rows.rows:
            partitions = Partitions(rows, runs, self._node.order)
            values = (evaluate_window(call, partitions) for call in self._node.calls)
            yield from rows.beside(Batch.of(rows.rows, self._node.defines, values)).pieces()
