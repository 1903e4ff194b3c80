"""Give a connection its workers on first need. A process has one link to Ray, which they share."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from engine.errors import SettingError, UnsupportedError
from engine.exec.embedded import EmbeddedCluster
from engine.exec.memory import default_limit, parse_size
from engine.exec.pool import LocalPool, Pool
from engine.exec.scheduler import Execution
from engine.exec.worker import Worker
from engine.kernels.jit import compile_all
from engine.plan.fragment import Fragment
from engine.settings.definition import Settings


class Cluster:
    """A connection's workers. Plans of one fragment, and all plans with no workers, run here."""

    def __init__(
        self,
        workers: int | None,
        nodes: int | None,
        address: str | None,
        memory_limit: str | int | None,
    ) -> None:
        self.workers = _cores() if workers is None else workers
        if not isinstance(self.workers, int) or self.workers < 0:
            raise SettingError(f"workers must be a whole number, at least 0, not {workers!r}")
        if nodes or address:
            raise UnsupportedError("nodes and address are not supported")
        limit = default_limit(self.workers) if memory_limit is None else parse_size(memory_limit)
        self._driver = Worker(limit)
        self._local_pool = LocalPool(max(_cores(), 2), self._driver)
        self._ray_pool: Pool | None = None
        self._lock = threading.Lock()

    @property
    def partitions(self) -> int:
        return self.workers or self._local_pool.size

    def execute(self, fragments: list[Fragment], settings: Settings) -> Execution:
        return Execution(fragments, settings, self._pool_for(fragments), self._driver.budget)

    def cancel(self) -> None:
        raise UnsupportedError("cancel is not supported")

    def close(self) -> None:
        with self._lock:
            self._local_pool.close()
            if self._ray_pool:
                RAY.close_pool(self._ray_pool)
                self._ray_pool = None

    def _pool_for(self, fragments: list[Fragment]) -> Pool:
        with self._lock:
            if len(fragments) == 1 or not self.workers:
                return self._local_pool
            if self._ray_pool is None:
                self._ray_pool = RAY.open_pool(self.workers, self._driver.budget.limit)
            return self._ray_pool


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _RayLink:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._embedded: EmbeddedCluster | None = None
        self._pools: list[Pool] = []

    def open_pool(self, size: int, memory_limit: int) -> Pool:
        with self._lock:
            if not ("ray" in sys.modules and sys.modules["ray"].is_initialized()):
                self._start(size)
            self._pools.append(_ray_pool().RayPool(size, memory_limit))
            return self._pools[-1]

    def close_pool(self, pool: Pool) -> None:
        with self._lock:
            pool.close()
            self._pools.remove(pool)
            if not self._pools:
                self.stop()

    def stop(self) -> None:
        if self._embedded:
            embedded, self._embedded = self._embedded, None
            _ray_pool().disconnect()
            embedded.stop()

    def _start(self, cores: int) -> None:
        self.stop()
        self._embedded = EmbeddedCluster(cores)
        try:
            with _environment(self._embedded.environment):
                # Importing Ray and compiling overlap with the cluster's start.
                ray_pool = _ray_pool()
                compile_all()
                ray_pool.connect(self._embedded.wait_for_address())
        except BaseException:
            self.stop()
            raise


def _ray_pool() -> Any:
    """Importing Ray takes longer than a small query, so it waits until a plan needs workers."""
    return importlib.import_module("engine.exec.ray_pool")


@contextlib.contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    """Keeps the token from the programs that the user's program starts later."""
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


RAY = _RayLink()
atexit.register(RAY.stop)
