"""The operator protocol, and rows held in reserved memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from engine.columns.batch import Batch, Label
from engine.exec.memory import Reservation


class Operator(ABC):
    @property
    def done(self) -> bool:
        """Whether further input would change nothing."""
        return False

    @abstractmethod
    def push(self, batch: Batch) -> Iterator[Batch]:
        """Take in a batch, and yield what can be passed on already."""

    def finish(self) -> Iterator[Batch]:
        """Yield what was held back."""
        return iter(())


class Held:
    """Batches that an operator keeps, counted against its reservation."""

    def __init__(self, labels: Sequence[Label], memory: Reservation) -> None:
        self._labels, self._memory = labels, memory
        self._batches: list[Batch] = []
        self._size = self.rows = 0

    def __len__(self) -> int:
        return len(self._batches)

    def add(self, batch: Batch) -> None:
        batch = batch.select(self._labels).compact()
        self._memory.grow(size := batch.nbytes)
        self._batches.append(batch)
        self._size += size
        self.rows += batch.rows

    def drain(self) -> list[Batch]:
        """The batches, no longer held."""
        batches, self._batches = self._batches, []
        self._memory.shrink(self._size)
        self._size = self.rows = 0
        return batches

    def drain_as_one(self) -> Batch:
        return Batch.concat(self._labels, self.drain())
