"""What the scheduler needs of a pool of workers, and the pool that lives in this process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from engine.exchange.block import Block
from engine.exchange.sender import output_count
from engine.exec.task import Port, Task
from engine.exec.worker import Worker
from engine.plan.profile import TaskProfile

# Stands for a block wherever that is. The block is freed with its last handle.
Handle = Any


class Attempt(NamedTuple):
    """A task that has been handed to a worker."""

    done: Future[TaskProfile]
    outputs: list[Handle]


class Pool(Protocol):
    size: int

    def submit(
        self, worker: int, task: Task, inputs: Mapping[Port, Sequence[Handle]]
    ) -> Attempt: ...

    def outcome(self, attempt: Attempt) -> TaskProfile:
        """The profile of an attempt that is done. If it failed, this raises an `engine.Error`."""

    def fetch(self, handle: Handle) -> Block: ...

    def cancel(self, attempt: Attempt) -> None: ...

    def close(self) -> None: ...


class _Cell:
    block: Block


class LocalPool:
    """Threads of this process, which share one worker's memory. Kernels release the GIL."""

    def __init__(self, size: int, worker: Worker) -> None:
        self.size, self._worker = size, worker
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="tephra-task")

    def submit(self, worker: int, task: Task, inputs: Mapping[Port, Sequence[Handle]]) -> Attempt:
        cells = [_Cell() for _ in range(output_count(task.fragment))]

        def run() -> TaskProfile:
            given = {port: list(map(self.fetch, handles)) for port, handles in inputs.items()}
            profile, blocks = self._worker.run(task, given)
            for cell, block in zip(cells, blocks, strict=True):
                cell.block = block
            return profile

        return Attempt(self._threads.submit(run), list(cells))

    def outcome(self, attempt: Attempt) -> TaskProfile:
        return attempt.done.result()

    def fetch(self, handle: _Cell) -> Block:
        return handle.block

    def cancel(self, attempt: Attempt) -> None:
        attempt.done.cancel()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
