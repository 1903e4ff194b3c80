"""DuckDB, reading the same data as a connection. It checks answers, and never gives one."""

from __future__ import annotations

import duckdb
import pyarrow as pa

from engine.catalog.tables import Catalog
from engine.storage.arrow_table import ArrowTable
from engine.storage.parquet import ParquetTable


class Oracle:
    def __init__(self, catalog: Catalog, threads: int | None = None) -> None:
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self.duckdb = duckdb.connect(
            config={**offline, **({"threads": threads} if threads else {})}
        )
        self.duckdb.execute("SET TimeZone = 'UTC'")
        for name in catalog.names:
            match table := catalog.table(name):
                case ParquetTable():
                    paths = [file.path for file in table.files]
                    self.duckdb.read_parquet(paths).create_view(name)
                case ArrowTable():
                    self.duckdb.register(name, table.data)

    def answer(self, sql: str) -> pa.Table:
        return self.duckdb.sql(sql).to_arrow_table()
