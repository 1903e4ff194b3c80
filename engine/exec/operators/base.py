"""The operator protocol, and rows held in reserved memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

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

    def __init__(self, labels: Sequence[Label], memory: Reservation, row_bytes: int = 0) -> None:
        """`row_bytes` is the working memory that the operator will need for each row."""
        self._labels, self._memory, self._row_bytes = labels, memory, row_bytes
        self._batches: list[Batch] = []
        self.size = self.rows = 0

    def __len__(self) -> int:
        return len(self._batches)

    def add(self, batch: Batch) -> None:
        """Keep a batch that cannot be spilled."""
        self._keep(batch, self._memory.grow)

    def offer(self, batch: Batch) -> bool:
        """Keep a batch, and say whether there is room to go on. If not, the caller must spill."""
        self._keep(batch, self._memory.overdraw)
        return self._memory.size <= self._memory.allowance

    def drain(self) -> list[Batch]:
        """The batches, no longer held."""
        batches, self._batches = self._batches, []
        self._memory.shrink(self.size)
        self.size = self.rows = 0
        return batches

    def drain_as_one(self) -> Batch:
        return Batch.concat(self._labels, self.drain())

    def drain_gradually(self) -> Iterator[Batch]:
        """As `drain`, but each batch is freed once it has been used."""
        batches = self.drain()[::-1]
        while batches:
            yield batches.pop()

    def _keep(self, batch: Batch, reserve: Callable[[int], None]) -> None:
        batch = batch.select(self._labels).compact()
        reserve(size := batch.nbytes + self._row_bytes * batch.rows)
        self._batches.append(batch)
        self.size += size
        self.rows += batch.rows
