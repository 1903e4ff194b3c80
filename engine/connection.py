"""The Python API."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import pyarrow as pa

from engine.commands.dispatch import run
from engine.commands.explain import plan_text
from engine.errors import Error
from engine.exec.cluster import Cluster
from engine.functions.user import create_function
from engine.optimizer.phases import Extensions
from engine.result import Result
from engine.session import Session
from engine.sql.bind_statement import bind_statements
from engine.sql.statement import Parameters
from engine.validate.report import Report
from engine.validate.runner import validate
from engine.viewer.page import Page, plan_page


def connect(
    *,
    workers: int | None = None,
    nodes: int | None = None,
    address: str | None = None,
    memory_limit: str | int | None = None,
) -> Connection:
    """Open a connection.

    Args:
        workers: The number of Ray actors; by default, one for each core. They start when a query
            first needs them. With 0, the same fragments run on threads of this process.
        nodes: Spread the workers over this many Ray nodes on this machine.
        address: Join a running Ray cluster instead of starting one.
        memory_limit: The memory of each worker, such as "2GB". By default, they share half of
            the machine's.
    """
    return Connection(Session(Cluster(workers, nodes, address, memory_limit)))


class Connection:
    """Tables, settings and workers. Close it, or use it in a `with` statement."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def planner(self) -> Extensions:
        """Where a program adds its own rules to this connection's optimizer."""
        return self.session.extensions

    def register(self, name: str, source: Any, **options: Any) -> None:
        """Name a file, a folder, a glob, a URL, a list of those, or Arrow data."""
        self.session.catalog.register(name, source, **options)

    def register_dir(self, folder: str | os.PathLike[str], **options: Any) -> None:
        """Make a table of each folder and each data file in `folder`."""
        self.session.catalog.register_dir(folder, **options)

    def unregister(self, name: str) -> None:
        """Forget a table. Its files stay."""
        self.session.catalog.unregister(name)

    def create_function(
        self,
        name: str,
        function: Callable[..., Any],
        args: Sequence[pa.DataType],
        returns: pa.DataType,
    ) -> None:
        """Let SQL call a Python function, which runs on the workers.

        It takes an Arrow array for each of `args`, and returns as many values of type `returns`.
        It never sees a row with a NULL argument: that gives NULL.
        """
        create_function(self.session.catalog.functions, name, function, args, returns)

    def sql(self, sql: str, parameters: Parameters = ()) -> Result:
        """Run statements; return the last one's result. `?` and `$1` stand for `parameters`."""
        with self._reporting(sql):
            statements = bind_statements(sql, self.session.catalog, parameters)
            last = [run(statement, self.session) for statement in statements][-1]
        return Result.of(pa.Table.from_batches([], pa.schema([]))) if last is None else last

    def explain(self, sql: str, parameters: Parameters = (), *, analyze: bool = False) -> str:
        """A query's physical plan, in Drill's layout. `analyze` runs it, and adds what happened."""
        with self._reporting(sql):
            return plan_text(self.session, self.session.bind(sql, parameters), analyze)

    def explain_html(self, sql: str, parameters: Parameters = (), *, analyze: bool = False) -> Page:
        """A query's plan and search as one page, to `save` or to show in a notebook."""
        with self._reporting(sql):
            return plan_page(self.session, sql, parameters, analyze=analyze)

    def validate(
        self,
        sql: str,
        parameters: Parameters = (),
        *,
        max_plans: int = 50,
        seed: int = 0,
        time_budget: float = 10.0,
        plan: int | None = None,
    ) -> Report:
        """Run the plans that the optimizer could have chosen, and compare each with DuckDB.

        Args:
            max_plans: With more plans than this, a sample runs, drawn with `seed`.
            time_budget: The seconds that a plan may take before it is skipped.
            plan: Run only the plan with this id.
        """
        with self._reporting(sql):
            return validate(
                self.session,
                sql,
                parameters,
                max_plans=max_plans,
                seed=seed,
                time_budget=time_budget,
                plan=plan,
            )

    def cancel(self) -> None:
        """Stop this connection's running queries, from another thread."""
        self.session.cluster.cancel()

    def close(self) -> None:
        """End the workers and, with the last connection that uses it, the embedded cluster."""
        self.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _reporting(self, sql: str) -> Iterator[None]:
        """Lets errors quote the SQL."""
        self.session.refuse_if_closed()
        try:
            yield
        except Error as error:
            error.sql = sql
            raise
