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

from engine.exec.embedded import EmbeddedCluster
from engine.exec.pool import Pool
from engine.kernels.jit import compile_all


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
