"""Rows on disk. The files have no names, so they are private and vanish with their last user."""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from engine.columns.batch import Batch, Label, coalesce
from engine.columns.words import partition_rows
from engine.errors import StorageError
from engine.exchange.block import Block, Part
from engine.exchange.sender import scatter
from engine.exec.memory import Reservation

_FAN_OUT = 16


class SpillFile:
    """A `Store` on this worker's disk. It is made when the first parts come."""

    def __init__(self, memory: Reservation) -> None:
        self._memory = memory
        self._descriptor: int | None = None
        self._size = 0

    def __call__(self, parts: list[Part]) -> Iterable[Part]:
        self._memory.checkpoint()
        places = []
        with self._reporting():
            for rows, stream in parts:
                places.append((rows, self._size, stream.size))
                self._write(memoryview(stream))
                self._memory.spilled += stream.size
        return _Written(self, places)

    def read(self, start: int, size: int) -> pa.Buffer:
        assert self._descriptor is not None
        stream = pa.allocate_buffer(size)
        rest = memoryview(stream)
        with self._reporting():
            while rest:
                rest = rest[os.preadv(self._descriptor, [rest], start + size - len(rest)) :]
        return stream

    def _write(self, data: memoryview) -> None:
        if self._descriptor is None:
            with tempfile.TemporaryFile(dir=self._memory.spill_folder or None) as file:
                self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
        while data:
            written = os.write(self._descriptor, data)
            self._size += written
            data = data[written:]

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder = self._memory.spill_folder or tempfile.gettempdir()
            raise StorageError(
                f"cannot spill to {folder}: {error.strerror}",
                hint="SET exec.spill_folder to a folder with room, or raise memory_limit",
            ) from None


@dataclass(frozen=True)
class _Written:
    file: SpillFile
    places: list[tuple[int, int, int]]

    def __iter__(self) -> Iterator[Part]:
        for rows, start, size in self.places:
            yield rows, self.file.read(start, size)


class Run:
    """Batches on disk, which can be read back in their order any number of times."""

    def __init__(self, labels: Sequence[Label], memory: Reservation) -> None:
        self._labels, self._memory = labels, memory
        self._block, self._file = Block(), SpillFile(memory)

    @property
    def rows(self) -> int:
        return self._block.rows

    @property
    def nbytes(self) -> int:
        return self._block.nbytes

    def add(self, batch: Batch) -> None:
        self._block.append(batch, self._labels)
        self._block.stow(self._file)

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._block.batches(self._labels):
            self._memory.checkpoint()
            yield batch


class Buckets:
    """Rows on disk, split by the hash of their keys. Each `depth` splits them differently."""

    def __init__(
        self, labels: Sequence[Label], keys: Sequence[Label], memory: Reservation, depth: int
    ) -> None:
        self._labels, self._keys = labels, keys
        # The exchange that brought these rows together used seed 0.
        self._seed = depth + 1
        self._runs = [Run(labels, memory) for _ in range(_FAN_OUT if keys else 1)]

    @property
    def rows(self) -> int:
        return sum(run.rows for run in self._runs)

    def add(self, batch: Batch) -> None:
        for piece in batch.select(self._labels).pieces():
            shares: Iterable[Batch] = [piece]
            if self._keys:
                buckets = partition_rows(piece.vectors(self._keys), _FAN_OUT, self._seed)
                shares = scatter(piece, buckets, _FAN_OUT)
            for run, share in zip(self._runs, shares, strict=True):
                run.add(share)

    def extend(self, batches: Iterable[Batch]) -> None:
        for batch in coalesce(batches, self._labels):
            self.add(batch)

    def drain(self) -> Iterator[Run]:
        """Each bucket's file goes as soon as the caller drops it."""
        while self._runs:
            yield self._runs.pop()


class Spool:
    """Batches to be read again in their order: in memory while there is room, then on disk."""

    def __init__(self, labels: Sequence[Label], memory: Reservation) -> None:
        self._labels, self._memory = labels, memory
        self._kept: list[Batch] = []
        self._run = Run(labels, memory)
        self._size = self.rows = 0

    def add(self, batch: Batch) -> None:
        batch = batch.select(self._labels).compact()
        self.rows += batch.rows
        if not self._run.rows and self._memory.try_grow(batch.nbytes):
            self._kept.append(batch)
            self._size += batch.nbytes
        else:
            self._run.add(batch)

    def __iter__(self) -> Iterator[Batch]:
        yield from self._kept
        yield from self._run

    def clear(self) -> None:
        self._memory.shrink(self._size)
        self._kept, self._run = [], Run(self._labels, self._memory)
        self._size = self.rows = 0
