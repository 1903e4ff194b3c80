"""The rows that a recursive UNION has given so far."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from engine.columns.batch import Batch, Label
from engine.columns.grouping import group_rows
from engine.columns.keys import KeyIndex
from engine.exec.memory import Reservation

_INDEX_BYTES_PER_ROW = 16


class Seen:
    """An index cannot grow, so there are several, each at least twice the size of the next."""

    def __init__(self, labels: Sequence[Label], memory: Reservation) -> None:
        self._labels, self._memory = labels, memory
        self._runs: list[tuple[Batch, KeyIndex]] = []

    def add(self, batch: Batch) -> Batch:
        """Those rows of `batch` that are new, each once."""
        batch = batch.take(group_rows(batch.vectors(self._labels), batch.rows).firsts)
        for _, index in self._runs:
            if batch.rows:
                new = np.ones(batch.rows, np.bool_)
                new[index.rows_in(batch.vectors(self._labels))] = False
                batch = batch.filter(new)
        if batch.rows:
            run = batch = batch.compact()
            self._memory.grow(batch.nbytes + _INDEX_BYTES_PER_ROW * batch.rows)
            while self._runs and self._runs[-1][0].rows < 2 * run.rows:
                run = Batch.concat(self._labels, [self._runs.pop()[0], run])
            self._runs.append((run, KeyIndex(run.vectors(self._labels))))
        return batch
