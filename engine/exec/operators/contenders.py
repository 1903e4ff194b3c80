"""Drop the rows that enough others of their partition come before, without sorting any."""

from collections.abc import Iterator

import numpy as np

from engine.columns import widths
from engine.columns.batch import BATCH_ROWS, Batch
from engine.columns.grouping import group_rows
from engine.columns.ordering import leading_words
from engine.columns.rows import gather
from engine.exec.memory import Reservation
from engine.exec.operators.base import Held, Operator
from engine.kernels import ranks
from engine.plan.window import ContendersPrel

_LARGEST_ROUND_ROWS = 1 << 21
_BYTES_PER_ROW = 32


class ContendersOp(Operator):
    """It works in rounds, and the survivors of one are the rivals of the next one's rows."""

    def __init__(self, node: ContendersPrel, memory: Reservation) -> None:
        self._node, self._held = node, Held(node.columns, memory, _BYTES_PER_ROW)
        self._round_rows = BATCH_ROWS // 2
        self._passing = False

    def push(self, batch: Batch) -> Iterator[Batch]:
        if self._passing:
            yield batch
        elif not (fits := self._held.offer(batch)) or self._held.rows >= self._round_rows:
            given, survivors = self._held.rows, self._survivors()
            self._round_rows = max(self._round_rows, min(8 * survivors.rows, _LARGEST_ROUND_ROWS))
            self._passing = 2 * survivors.rows > given and (given >= self._round_rows or not fits)
            if self._passing:
                yield from survivors.pieces()
            else:
                self._held.offer(survivors)

    def finish(self) -> Iterator[Batch]:
        return self._survivors().pieces()

    def _survivors(self) -> Batch:
        node, rows = self._node, self._held.drain_as_one()
        groups = group_rows(rows.vectors(node.partition), rows.rows)
        if not 0 < groups.count * node.count <= 4 * rows.rows:
            return rows
        words = widths.at_least(leading_words(rows[node.key.column], node.key.direction), 8)
        heaps = np.full(groups.count * node.count, np.iinfo(np.int64).max)
        ranks.keep_least_few(groups.ids, words, node.count, heaps)
        return rows.filter(words <= gather(heaps[:: node.count].copy(), groups.ids))
