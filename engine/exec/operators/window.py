"""Window functions over sorted rows: a few whole partitions at a time, or part of a long one."""

from collections.abc import Iterator

from engine.columns import exact
from engine.columns.batch import BATCH_ROWS, Batch
from engine.exec.memory import Reservation
from engine.exec.operators.base import Held, Operator
from engine.exec.spill import Run
from engine.functions.window_frames import Partitions, Runs
from engine.functions.window_functions import evaluate_window
from engine.functions.window_stretches import Stretches
from engine.plan.window import WindowPrel

_BYTES_PER_ROW_AND_CALL = 32
_LEAST_STRETCH = 256


class WindowOp(Operator):
    def __init__(self, node: WindowPrel, memory: Reservation) -> None:
        self._node, self._memory, self._columns = node, memory, node.input.columns
        self._held = Held(self._columns, memory, _BYTES_PER_ROW_AND_CALL * len(node.calls))
        self._enough = BATCH_ROWS // 2
        self._stretches = Stretches(node)
        self._long: _LongPartition | None = None

    def push(self, batch: Batch) -> Iterator[Batch]:
        if self._long:
            both = Batch.concat(self._node.partition, [self._long.first_row, batch])
            same = int(self._runs(both).edges[1]) - 1
            self._long.add(batch.slice(0, same))
            if same == batch.rows:
                return
            yield from self.finish()
            batch = batch.slice(same, batch.rows)
        fits = self._held.offer(batch)
        if self._node.partition and (
            self._held.rows >= self._enough or (not fits and self._stretches.possible)
        ):
            rows = self._held.drain_as_one()
            runs = self._runs(rows)
            # The last partition may go on in the next batch.
            whole = int(runs.edges[-2])
            fits = self._held.offer(rows.slice(whole, rows.rows))
            self._enough = max(BATCH_ROWS // 2, 2 * self._held.rows)
            yield from self._evaluated(rows.slice(0, whole), Runs(runs.begins[:whole]))
        if not fits and self._stretches.possible:
            self._long = _LongPartition(self._node, self._stretches, self._held, self._memory)
        elif not fits:
            # This raises once the partition is larger than the whole limit.
            self._memory.grow(0)

    def finish(self) -> Iterator[Batch]:
        if self._long:
            long, self._long = self._long, None
            yield from long.evaluated()
        elif self._held.rows:
            rows = self._held.drain_as_one()
            yield from self._evaluated(rows, self._runs(rows))

    def _runs(self, rows: Batch) -> Runs:
        return Runs.of(rows.vectors(self._node.partition), rows.rows)

    def _evaluated(self, rows: Batch, runs: Runs) -> Iterator[Batch]:
        if rows.rows:
            partitions = Partitions(rows, runs, self._node.order)
            values = (evaluate_window(call, partitions) for call in self._node.calls)
            yield from rows.beside(Batch.of(rows.rows, self._node.defines, values)).pieces()


class _LongPartition:
    """One partition, on disk."""

    def __init__(
        self, node: WindowPrel, stretches: Stretches, held: Held, memory: Reservation
    ) -> None:
        self._node, self._stretches, self._held = node, stretches, held
        self._run = Run(node.input.columns, memory)
        fitting = held.rows * memory.allowance // max(held.size, 1)
        self._least = min(max(fitting // 8, _LEAST_STRETCH), BATCH_ROWS)
        batches = held.drain()
        self.first_row = batches[0].slice(0, 1).compact()
        for batch in batches:
            self.add(batch)

    def add(self, batch: Batch) -> None:
        if batch.rows:
            self._run.add(batch)
            reaches = (exact.magnitude(batch[column]) + 1 for column in self._stretches.offsets)
            self._least = max([self._least, *reaches])

    def evaluated(self) -> Iterator[Batch]:
        return self._stretches.evaluate(self._cut, self._run.rows)

    def _cut(self) -> Iterator[Batch]:
        enough = 2 * self._least
        steps = ((b, start) for b in self._run for start in range(0, b.rows, self._least))
        for batch in (each.slice(start, start + self._least) for each, start in steps):
            self._held.add(batch)
            if self._held.rows >= enough:
                rows = self._held.drain_as_one()
                stop = rows.rows
                if self._stretches.keep_peers:
                    keys = (rows[key.column] for key in self._node.order)
                    stop = int(Runs.of(keys, rows.rows).edges[-2])
                stop = stop if stop >= self._least else 0
                self._held.add(rows.slice(stop, rows.rows))
                enough = 2 * max(self._least, self._held.rows)
                if stop:
                    yield rows.slice(0, stop)
        if (rest := self._held.drain_as_one()).rows:
            yield rest
