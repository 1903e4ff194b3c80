"""A worker as a Ray actor."""

import ctypes
import dataclasses
import functools
import gc
import importlib.metadata
import itertools
import os
import pickle
import platform
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import ray

from engine.errors import CancelledError
from engine.exchange.block import Block, Part
from engine.exec.memory import default_limit
from engine.exec.task import Port, Task
from engine.exec.worker import Worker
from engine.kernels.jit import compile_all

_REMEMBERED_CANCELS = 1024
# Each step of a deep plan takes several frames.
_RECURSION_LIMIT = 40_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class Identity(NamedTuple):
    pid: int
    memory_limit: int
    version: str | None


class Call(NamedTuple):
    """An attempt at a task, less its input blocks."""

    number: int
    fragment: bytes
    """Pickled once for all of its tasks."""
    task: Task
    counts: dict[Port, int]


@dataclasses.dataclass(frozen=True)
class Stowed:
    """Parts in Ray's object store, which spills to disk. They die with their maker."""

    reference: Any

    def __iter__(self) -> Iterator[Part]:
        yield from ray.get(self.reference)


@functools.cache
def installed_version() -> str | None:
    """None for a checkout that is not installed."""
    try:
        return importlib.metadata.version("tephra-sql")
    except importlib.metadata.PackageNotFoundError:
        return None


def stow(parts: list[Part]) -> Iterable[Part]:
    return Stowed(ray.put(parts))


class WorkerActor:
    def __init__(self, memory_limit: int | None, neighbours: int) -> None:
        """Without a limit, it takes its share of its own node."""
        pa.set_cpu_count(1)
        sys.setrecursionlimit(_RECURSION_LIMIT)
        self._worker = Worker(memory_limit or default_limit(neighbours), stow)
        self._cancelled: deque[int] = deque(maxlen=_REMEMBERED_CANCELS)
        _keep_freed_memory(self._worker.budget.limit)
        compile_all()
        # A full collection would walk the libraries' objects for a tenth of a second.
        gc.freeze()

    def identify(self) -> Identity:
        return Identity(os.getpid(), self._worker.budget.limit, installed_version())

    def cancel(self, number: int) -> None:
        self._cancelled.append(number)

    def run(self, call: Call, *blocks: Block) -> tuple[Any, ...]:
        def checkpoint() -> None:
            if call.number in self._cancelled:
                raise CancelledError("the task was cancelled")

        # Blocks are arguments and results of the call, so they outlive this actor.
        rest = iter(blocks)
        inputs = {port: list(itertools.islice(rest, count)) for port, count in call.counts.items()}
        task = dataclasses.replace(call.task, fragment=pickle.loads(call.fragment))
        profile, outputs = self._worker.run(task, inputs, checkpoint)
        return profile, *outputs


def _keep_freed_memory(limit: int) -> None:
    """Handing each large array back to the kernel would cost a fault for every page of the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        # Before version 2.35, it refuses the greater threshold.
        for most in (32 << 20, 256 << 20):
            libc.mallopt(_M_MMAP_THRESHOLD, min(most, max(limit // 64, 1 << 20)))
        libc.mallopt(_M_TRIM_THRESHOLD, min(1 << 30, max(limit // 8, 1 << 20)))
