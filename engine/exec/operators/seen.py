"""Remove duplicates as rows stream by, for a recursive UNION and for DISTINCT with a LIMIT."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.columns.batch import Batch, Label
from engine.columns.grouping import group_rows
from engine.columns.keys import KeyIndex
from engine.exec.memory import Reservation
from engine.exec.operators.base import Operator
from engine.plan.physical import FirstDistinctPrel

_INDEX_BYTES_PER_ROW = 16


class Seen:
    """An index cannot grow, so there are several, each at least twice the size of the next."""

    def __init__(self, labels: Sequence[Label], memory: Reservation) -> None:
        self._labels, self._memory = labels, memory
        self._runs: list[tuple[Batch, KeyIndex]] = []

    def add(self, batch: Batch, most: int | None = None) -> Batch:
        """Those rows of `batch` that are new, each once; at `most` so many."""
        batch = batch.take(group_rows(batch.vectors(self._labels), batch.rows).firsts)
        for _, index in self._runs:
            if batch.rows:
                new = np.ones(batch.rows, np.bool_)
                new[index.rows_in(batch.vectors(self._labels))] = False
                batch = batch.filter(new)
        if most is not None and batch.rows > most:
            batch = batch.slice(0, most)
        if batch.rows:
            run = batch = batch.compact()
            self._memory.grow(batch.nbytes + _INDEX_BYTES_PER_ROW * batch.rows)
            while self._runs and self._runs[-1][0].rows < 2 * run.rows:
                run = Batch.concat(self._labels, [self._runs.pop()[0], run])
            self._runs.append((run, KeyIndex(run.vectors(self._labels))))
        return batch


class FirstDistinctOp(Operator):
    def __init__(self, node: FirstDistinctPrel, memory: Reservation) -> None:
        self._keys, self._missing = node.keys, node.count
        self._seen = Seen(node.keys, memory)

    @property
    def done(self) -> bool:
        return not self._missing

    def push(self, batch: Batch) -> Iterator[Batch]:
        new = self._seen.add(batch.select(self._keys), self._missing)
        self._missing -= new.rows
        yield new
