"""A pool of long-lived Ray actors, whose blocks lie in Ray's object store."""

from __future__ import annotations

import contextlib
import functools
import itertools
import logging
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import ray
from ray._private import ray_constants

from engine.errors import ClusterError, Error
from engine.exchange.block import Block
from engine.exchange.sender import output_count
from engine.exec.pool import Attempt, Handle
from engine.exec.task import Port, Task
from engine.exec.worker import Worker
from engine.plan.profile import TaskProfile


class WorkerActor:
    def __init__(self, memory_limit: int) -> None:
        pa.set_cpu_count(1)
        self._worker = Worker(memory_limit)

    def run(self, task: Task, counts: dict[Port, int], *blocks: Block) -> tuple[Any, ...]:
        # Blocks are arguments and results of the call, so they outlive this actor.
        rest = iter(blocks)
        inputs = {port: list(itertools.islice(rest, count)) for port, count in counts.items()}
        profile, outputs = self._worker.run(task, inputs)
        return profile, *outputs


class RayPool:
    def __init__(self, size: int, memory_limit: int) -> None:
        self.size = size
        # The actors mostly wait, so they take no CPU from the program's other Ray work.
        actor = ray.remote(num_cpus=0)(WorkerActor)
        self._actors: list[Any] = [actor.remote(memory_limit) for _ in range(size)]
        self._method = functools.cache(self._method_returning)

    def submit(self, worker: int, task: Task, inputs: Mapping[Port, Sequence[Handle]]) -> Attempt:
        counts = {port: len(handles) for port, handles in inputs.items()}
        method = self._method(worker, 1 + output_count(task.fragment))
        profile, *outputs = method.remote(task, counts, *itertools.chain(*inputs.values()))
        return Attempt(profile.future(), outputs)

    def outcome(self, attempt: Attempt) -> TaskProfile:
        with _as_engine_errors():
            return attempt.done.result()

    def fetch(self, handle: Handle) -> Block:
        with _as_engine_errors():
            block: Block = ray.get(handle)
            return block

    def cancel(self, attempt: Attempt) -> None:
        if ray.is_initialized():
            ray.cancel(attempt.outputs[0])

    def close(self) -> None:
        for actor in self._actors if ray.is_initialized() else ():
            ray.kill(actor)

    def _method_returning(self, worker: int, count: int) -> Any:
        return self._actors[worker].run.options(num_returns=count)


def connect(address: str) -> None:
    """Join the embedded cluster, and leave the program's own hooks as they were."""
    # In case the program imported Ray before its environment was set.
    ray_constants.ENABLE_RAY_CLUSTER = False
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    ray._raylet.Config.initialize("")
    excepthook, on_sigterm = sys.excepthook, signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            address, _node_ip_address="127.0.0.1", logging_level=logging.ERROR, log_to_driver=False
        )
    except ConnectionError as error:
        raise ClusterError(f"cannot reach the cluster at {address}: {error}") from None
    finally:
        sys.excepthook = excepthook
        if threading.current_thread() is threading.main_thread() and on_sigterm is not None:
            signal.signal(signal.SIGTERM, on_sigterm)


def disconnect() -> None:
    ray.shutdown()


@contextlib.contextmanager
def _as_engine_errors() -> Iterator[None]:
    try:
        yield
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, Error):
            raise error.cause from None
        raise ClusterError(f"a task failed:\n{error.traceback_str}") from None
    except ray.exceptions.RayError as error:
        raise ClusterError(f"a worker was lost: {error}") from None
