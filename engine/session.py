"""A connection: it takes each statement through binding, planning and execution."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Self

import pyarrow as pa

from engine.catalog.tables import Catalog
from engine.columns.convert import to_arrow
from engine.errors import BindError, Error, SettingError
from engine.exec.cluster import RAY
from engine.exec.memory import default_limit, parse_size
from engine.exec.pool import LocalPool, Pool
from engine.exec.scheduler import Execution
from engine.exec.worker import Worker
from engine.optimizer.phases import Optimized, optimize
from engine.plan.explain import explain
from engine.plan.fragment import Fragment
from engine.plan.logical import Screen
from engine.plan.profile import QueryProfile
from engine.result import Result
from engine.settings import PARTITIONS, Settings
from engine.sql.bind_statement import bind_statements
from engine.sql.statements import Explain, Query, SetOption, Statement


def connect(*, workers: int | None = None, memory_limit: str | int | None = None) -> Connection:
    """Open a connection.

    Args:
        workers: The number of Ray actors; by default, one for each core. They start when a query
            first needs them. With 0, the same fragments run on threads of this process.
        memory_limit: The memory of each worker, such as "2GB". By default, they share half of
            the machine's.
    """
    return Connection(workers, memory_limit)


class Connection:
    """Tables, settings and workers. Close it, or use it in a `with` statement."""

    def __init__(self, workers: int | None, memory_limit: str | int | None) -> None:
        self.workers = _cores() if workers is None else workers
        if not isinstance(self.workers, int) or self.workers < 0:
            raise SettingError(f"workers must be a whole number, at least 0, not {workers!r}")
        limit = default_limit(self.workers) if memory_limit is None else parse_size(memory_limit)
        self.catalog, self.settings = Catalog(), Settings()
        self._driver = Worker(limit)
        self._local_pool = LocalPool(max(_cores(), 2), self._driver)
        self._ray_pool: Pool | None = None
        self._lock = threading.Lock()
        self._closed = False

    def register(self, name: str, source: Any) -> None:
        """Name a Parquet file, a folder, a glob, a list of those, or Arrow data."""
        self.catalog.register(name, source)

    def register_dir(self, folder: str | os.PathLike[str]) -> None:
        """Make a table of each folder and each Parquet file in `folder`."""
        self.catalog.register_dir(folder)

    def unregister(self, name: str) -> None:
        """Forget a table. Its files stay."""
        self.catalog.unregister(name)

    def sql(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        """Run statements; return the last one's result. `?` and `$1` stand for `parameters`."""
        with self._reporting(sql):
            results = [self._run(each) for each in bind_statements(sql, self.catalog, parameters)]
        return results[-1]

    def explain(self, sql: str, parameters: Sequence[Any] = ()) -> str:
        """The physical plan of a query, in Drill's layout."""
        return explain(self.plan(sql, parameters).fragments)

    def plan(self, sql: str, parameters: Sequence[Any] = ()) -> Optimized:
        """The optimizer's work on one query: its logical plan, its fragments and the rules used."""
        with self._reporting(sql):
            match list(bind_statements(sql, self.catalog, parameters)):
                case [Query(plan) | Explain(plan)]:
                    return self._optimize(plan)
            raise BindError("only a single query has a plan")

    def execute_plan(self, fragments: list[Fragment]) -> Result:
        """The result of a plan that is already made."""
        screen, settings = fragments[0].root.node, self.settings
        assert isinstance(screen, Screen)
        arrow_types = (column.type.arrow for column in screen.outputs)
        schema = pa.schema(zip(screen.names, arrow_types, strict=True))

        def run() -> tuple[Iterator[pa.RecordBatch], QueryProfile]:
            execution = Execution(
                fragments, settings, self._pool_for(fragments), self._driver.budget
            )
            columns = (
                map(to_arrow, batch.vectors(screen.outputs)) for batch in execution.batches()
            )
            batches = (pa.RecordBatch.from_arrays(list(each), schema=schema) for each in columns)
            return batches, execution.profile

        return Result(schema, run)

    def close(self) -> None:
        """End the workers and, with the last connection that uses it, the embedded cluster."""
        with self._lock:
            self._closed = True
            self._local_pool.close()
            if self._ray_pool:
                RAY.close_pool(self._ray_pool)
                self._ray_pool = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, statement: Statement) -> Result:
        match statement:
            case Query(plan):
                return self.execute_plan(self._optimize(plan).fragments)
            case Explain(plan):
                return Result.of(pa.table({"plan": [explain(self._optimize(plan).fragments)]}))
            case SetOption(name, None):
                self.settings = self.settings.reset(name)
            case SetOption(name, str(value)):
                self.settings = self.settings.set(name, value)
        return Result.of(pa.Table.from_batches([], pa.schema([])))

    def _optimize(self, query: Screen) -> Optimized:
        partitions = self.settings[PARTITIONS] or self.workers or self._local_pool.size
        return optimize(query, self.settings, partitions)

    def _pool_for(self, fragments: list[Fragment]) -> Pool:
        with self._lock:
            self._refuse_if_closed()
            if len(fragments) == 1 or not self.workers:
                return self._local_pool
            if self._ray_pool is None:
                self._ray_pool = RAY.open_pool(self.workers, self._driver.budget.limit)
            return self._ray_pool

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise Error("the connection is closed")

    @contextlib.contextmanager
    def _reporting(self, sql: str) -> Iterator[None]:
        """Lets errors quote the SQL."""
        self._refuse_if_closed()
        try:
            yield
        except Error as error:
            error.sql = sql
            raise


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
