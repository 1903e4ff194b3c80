"""Give a connection its workers on first need."""

import os
import re
import threading
import weakref

from engine.errors import CancelledError, SettingError
from engine.exec.memory import default_limit, parse_size
from engine.exec.on_ray.link import RAY, STANDING
from engine.exec.pool import LocalPool, Pool
from engine.exec.scheduling.execution import Execution
from engine.exec.worker import Worker
from engine.plan.fragment import Fragment
from engine.plan.physical import FilterPrel, LimitPrel, ProjectPrel, ScanPrel
from engine.plan.profile import QueryProfile
from engine.settings.definition import Settings
from engine.settings.planner import SLICE_TARGET

_READING = (ScanPrel, FilterPrel, ProjectPrel, LimitPrel)
# Threads take turns at the interpreter, so the more cores, the sooner processes repay their start.
_VALUES_WORTH_A_START = 1e10
_ADDRESS = re.compile(rf"auto|{STANDING}|([\w.-]+|\[[\da-fA-F:]+\]):(?P<port>\d{{1,5}})")


class Cluster:
    """A connection's workers. Plans of one fragment, and all plans with no workers, run here."""

    def __init__(
        self,
        workers: int | None,
        nodes: int | None,
        address: str | None,
        memory_limit: str | int | None,
    ) -> None:
        _check_options(workers, nodes, address)
        self.workers = max(core_count(), nodes or 1) if workers is None and not address else workers
        """None if the cluster at `address` decides."""
        self._nodes, self._address = nodes, address
        self._is_unasked = workers is None and nodes is None and address is None
        self._limit = None if memory_limit is None else parse_size(memory_limit)
        self._driver = Worker(self._limit or default_limit(self.workers or 0))
        if not address:
            self._limit = self._driver.budget.limit
        self._local_pool = LocalPool(max(core_count(), 2), self._driver)
        self._ray_pool: Pool | None = None
        self._executions = weakref.WeakSet[Execution]()
        self._opening, self._listing = threading.Lock(), threading.RLock()
        self._closed = False
        self.is_short_lived = False
        """Whether it ends with a script, so that no later query gains from its workers' caches."""
        self._values = 0.0
        self.latest: QueryProfile | None = None
        """The profile of the query that started last, which may still be running."""

    @property
    def partitions(self) -> int:
        return self.workers or self.pool().size

    def pool(self) -> Pool:
        """The pool for plans of several fragments. This starts it."""
        if self.workers == 0:
            return self._local_pool
        with self._opening:
            if self._closed:
                raise CancelledError("the connection was closed")
            if self._ray_pool is None:
                self._ray_pool = RAY.open_pool(
                    self.workers, self._nodes, self._address, self._limit
                )
            return self._ray_pool

    def execute(self, fragments: list[Fragment], settings: Settings) -> Execution:
        stays = len(fragments) == 1 or self._is_not_worth_starting(fragments, settings)
        open_pool = (lambda: self._local_pool) if stays else self.pool
        execution = Execution(fragments, settings, open_pool, self._driver)
        with self._listing:
            self._executions.add(execution)
        self.latest = execution.profile
        return execution

    def cancel(self) -> None:
        with self._listing:
            for execution in list(self._executions):
                execution.interrupt.cancel()

    def close(self) -> None:
        self.cancel()
        with self._opening:
            self._closed = True
            self._local_pool.close()
            if self._ray_pool:
                RAY.close_pool(self._ray_pool)
                self._ray_pool = None

    def _is_not_worth_starting(self, fragments: list[Fragment], settings: Settings) -> bool:
        """Workers would not repay their start if they only read rows and passed them here, or if
        all that they will ever do is less work than that start."""
        if self._ray_pool or not self._is_unasked or SLICE_TARGET.name in settings.changed:
            return False
        if self.is_short_lived:
            steps = (step for fragment in fragments for step in fragment.root.walk())
            self._values += sum(step.estimated_rows * len(step.node.columns) for step in steps)
            if self._values * core_count() < _VALUES_WORTH_A_START:
                return True
        reading = (isinstance(step.node, _READING) for step in fragments[1].root.walk())
        return len(fragments) == 2 and all(reading)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_size(workers: int | None, nodes: int | None) -> None:
    for name, count, least in (("workers", workers, 0), ("nodes", nodes, 1)):
        if count is not None and (type(count) is not int or count < least):
            raise SettingError(f"{name} must be a whole number, at least {least}, not {count!r}")
    if nodes and workers is not None and workers < nodes:
        raise SettingError(f"each node needs a worker, but workers={workers} and nodes={nodes}")


def _check_options(workers: int | None, nodes: int | None, address: str | None) -> None:
    check_size(workers, nodes)
    if address is None:
        return
    match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
    if not match or int(match["port"] or 0) > 0xFFFF:
        raise SettingError(
            f"{address!r} is not the address of a cluster",
            hint=f'give "HOST:PORT" of a Ray head node, "auto", or "{STANDING}"',
        )
    if nodes or workers == 0:
        raise SettingError("address joins a running cluster, so nodes and workers=0 do not apply")
