"""A connection's state, and the phases of a query in order: bind, optimize, execute."""

from collections.abc import Iterator

import pyarrow as pa

from engine.catalog.tables import Catalog
from engine.columns.convert import to_arrow
from engine.errors import BindError, Error
from engine.exec.cluster import Cluster
from engine.optimizer.phases import Extensions, Optimized, optimize
from engine.plan.fragment import Fragment
from engine.plan.logical import Screen
from engine.plan.profile import QueryProfile
from engine.result import Result
from engine.settings.definition import Settings
from engine.settings.execution import PARTITIONS
from engine.sql.bind_statement import bind_statements
from engine.sql.statement import Parameters
from engine.sql.statements.query import Query


class Session:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.catalog, self.settings, self.extensions = Catalog(), Settings(), Extensions()
        self.catalog.settings = lambda: self.settings
        self.closed = False

    def bind(self, sql: str, parameters: Parameters = ()) -> Screen:
        """The logical plan of a single query."""
        match list(bind_statements(sql, self.catalog, parameters)):
            case [Query(plan)]:
                return plan
        raise BindError("only a single query has a plan")

    def optimize(
        self, query: Screen, settings: Settings | None = None, exhaustive: bool = False
    ) -> Optimized:
        settings = settings or self.settings
        partitions = settings[PARTITIONS] or self.cluster.partitions
        return optimize(query, settings, partitions, self.extensions, exhaustive)

    def execute(self, fragments: list[Fragment], settings: Settings | None = None) -> Result:
        """The result of a plan. It runs when its rows are asked for."""
        screen, options = fragments[0].root.node, settings or self.settings
        assert isinstance(screen, Screen)
        arrow_types = (column.type.arrow for column in screen.outputs)
        schema = pa.schema(zip(screen.names, arrow_types, strict=True))

        def run() -> tuple[Iterator[pa.RecordBatch], QueryProfile]:
            self.refuse_if_closed()
            execution = self.cluster.execute(fragments, options)
            columns = (
                map(to_arrow, batch.vectors(screen.outputs)) for batch in execution.batches()
            )
            batches = (pa.RecordBatch.from_arrays(list(each), schema=schema) for each in columns)
            return batches, execution.profile

        return Result(schema, run, [column.type for column in screen.outputs])

    def close(self) -> None:
        self.closed = True
        self.cluster.close()

    def refuse_if_closed(self) -> None:
        if self.closed:
            raise Error("the connection is closed")
