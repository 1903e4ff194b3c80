"""What the scheduler needs of a pool of workers, and the pool that lives in this process."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from engine.errors import CancelledError
from engine.exchange.block import Block
from engine.exchange.sender import output_count
from engine.exec.interrupt import Interrupt
from engine.exec.task import Port, Task
from engine.exec.worker import Worker
from engine.plan.profile import TaskProfile

LANES = 16

# Stands for a block wherever that is. The block is freed with its last handle.
Handle = Any
Handles = Mapping[Port, Sequence[Handle]]


class Lost(Exception):
    """A worker, a node or a block is gone. Unlike an error in the query, this may pass."""


class Attempt(NamedTuple):
    """A task that has been handed to a worker."""

    done: Future[TaskProfile]
    outputs: list[Handle]
    cancel: Callable[[], None]
    origin: Any = None
    """The process that runs it, for `Pool.has_lost`."""


class Lanes:
    """A worker runs one thread for each query that has tasks on it. So a query's tasks take
    turns, and another query does not wait for them."""

    def __init__(self) -> None:
        self._queries: list[int | None] = [None] * LANES
        self._loads = [0] * LANES
        self._lock = threading.RLock()

    def enter(self, query: int) -> int:
        with self._lock:
            lane = self._loads.index(min(self._loads))
            if query in self._queries:
                lane = self._queries.index(query)
            self._queries[lane] = query
            self._loads[lane] += 1
            return lane

    def leave(self, lane: int) -> None:
        with self._lock:
            self._loads[lane] -= 1
            if not self._loads[lane]:
                self._queries[lane] = None


class Pool(ABC):
    """The methods that have a body describe a pool that never loses anything."""

    size: int
    memory_limit: int
    can_fail = False
    is_remote = False
    """Whether a call takes milliseconds. Such a pool also takes a block as its own handle."""

    @abstractmethod
    def submit(self, worker: int, query: int, task: Task, inputs: Handles) -> Attempt: ...

    @abstractmethod
    def outcome(self, attempt: Attempt) -> TaskProfile:
        """The profile of an attempt that is done. It raises `Lost` or an `engine.Error`."""

    @abstractmethod
    def fetch(self, handle: Handle, interrupt: Interrupt) -> Block:
        """The whole block, which can no longer be lost. Until then, this may raise `Lost`."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def nodes(self) -> list[int]:
        """The node of each worker."""
        return [0] * self.size

    @property
    def pids(self) -> list[int | None]:
        """The process of each worker, once it has one of its own."""
        return [None] * self.size

    def is_responsive(self, worker: int) -> bool:
        return True

    def watch(self) -> None:  # noqa: B027
        """Look after the workers' health. This is called from time to time while tasks run."""

    def survey(self) -> None:  # noqa: B027
        """Find out what is gone, after something was `Lost`."""

    def has_lost(self, origin: Any, stowed: bool) -> bool:
        """Whether the last survey found the outputs of an attempt gone."""
        return False

    def secure(
        self, outputs: list[Handle], origin: Any, stowed: bool, interrupt: Interrupt
    ) -> list[Handle]:
        """Handles to the same blocks that last as long as the driver. It may raise `Lost`."""
        return outputs


class _Cell:
    block: Block


class LocalPool(Pool):
    """Threads of this process, which share one worker's memory. Kernels release the GIL."""

    def __init__(self, size: int, worker: Worker) -> None:
        self.size, self.memory_limit, self._worker = size, worker.budget.limit, worker
        self._lanes = [Lanes() for _ in range(size)]
        self._threads: dict[tuple[int, int], ThreadPoolExecutor] = defaultdict(
            lambda: ThreadPoolExecutor(1, thread_name_prefix="tephra-task")
        )
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, worker: int, query: int, task: Task, inputs: Handles) -> Attempt:
        cells, interrupt = [_Cell() for _ in range(output_count(task.fragment))], Interrupt()

        def run() -> TaskProfile:
            try:
                given = {port: [cell.block for cell in each] for port, each in inputs.items()}
                profile, blocks = self._worker.run(task, given, interrupt.check)
            finally:
                self._lanes[worker].leave(lane)
            for cell, block in zip(cells, blocks, strict=True):
                cell.block = block
            return profile

        with self._lock:
            if self._closed:
                raise CancelledError("the connection was closed")
            lane = self._lanes[worker].enter(query)
            return Attempt(self._threads[worker, lane].submit(run), list(cells), interrupt.cancel)

    def outcome(self, attempt: Attempt) -> TaskProfile:
        return attempt.done.result()

    def fetch(self, handle: _Cell, interrupt: Interrupt) -> Block:
        return handle.block

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for thread in self._threads.values():
            thread.shutdown(wait=False, cancel_futures=True)
