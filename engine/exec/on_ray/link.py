"""A process has one link to Ray, which its connections share. It lasts while any needs it."""

import atexit
import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from engine.errors import ClusterError
from engine.exec.memory import default_limit
from engine.exec.on_ray import standing
from engine.exec.on_ray.embedded import EmbeddedCluster, environment_for
from engine.exec.pool import Pool
from engine.kernels.jit import compile_all

STANDING = "local"


class _Link:
    def __init__(self) -> None:
        self.embedded: EmbeddedCluster | None = None
        self._address: str | None = None
        """Where this link has joined; None if Ray is not running, or is the program's own."""
        self._pools: list[Pool] = []
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def open_pool(
        self, workers: int | None, nodes: int | None, address: str | None, limit: int | None
    ) -> Pool:
        """Without `workers` or `limit`, the cluster's size decides."""
        with self._lock:
            try:
                own = standing.find() if address else None
                if own and address in (STANDING, own.address):
                    self._join(own.address, own.token)
                    workers = workers or own.workers
                    limit = limit or default_limit(workers)
                elif address == STANDING:
                    raise ClusterError("no local cluster is running", hint="tephra cluster start")
                elif address:
                    self._join(address, None)
                else:
                    self._embed(nodes or 1, workers or 1)
                    nodes = (nodes or 1) if self.embedded else nodes
                self._pools.append(_client().RayPool(workers, nodes, limit))
            except BaseException:
                self._leave_if_unused()
                raise
            return self._pools[-1]

    def close_pool(self, pool: Pool) -> None:
        with self._lock:
            pool.close()
            self._pools.remove(pool)
            self._leave_if_unused()

    def processors_by_node(self, cluster: standing.StandingCluster) -> list[int | None]:
        with self._lock:
            try:
                self._join(cluster.address, cluster.token)
                return list(_client().processors_by_node())
            finally:
                self._leave_if_unused()

    def leave(self) -> None:
        # A forked child must not end its parent's cluster.
        if os.getpid() != self._pid:
            return
        address, embedded, self._address, self.embedded = self._address, self.embedded, None, None
        if address:
            _client().disconnect()
        if embedded:
            embedded.stop()

    def _leave_if_unused(self) -> None:
        if not self._pools:
            self.leave()

    def _embed(self, nodes: int, workers: int) -> None:
        if _is_initialized():
            if self.embedded:
                self.embedded.wait_for_nodes(nodes)
            return
        self.leave()
        self.embedded = EmbeddedCluster(nodes, workers)
        with _environment(environment_for(self.embedded.token)):
            # Importing Ray and compiling overlap with the cluster's start.
            client = _client()
            compile_all()
            self._address = self.embedded.wait_for_nodes(nodes)
            client.connect(self._address, is_own=True)

    def _join(self, address: str, token: str | None) -> None:
        if _is_initialized():
            current = sys.modules["ray"].get_runtime_context().gcs_address
            if address not in ("auto", current, self._address):
                raise ClusterError(
                    f"this process is already connected to the cluster at {current}",
                    hint="a process can use one cluster at a time; close the other connections",
                )
            return
        self.leave()
        with _environment(environment_for(token) if token else {}):
            _client().connect(address, is_own=bool(token))
        self._address = address


def _is_initialized() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def _client() -> Any:
    """Importing Ray takes longer than a small query, so it waits until a plan needs workers."""
    return importlib.import_module("engine.exec.on_ray.client")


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


RAY = _Link()
atexit.register(RAY.leave)
