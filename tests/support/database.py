"""Run a query on Tephra and on DuckDB, over the same rows."""

import tempfile
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import engine
from engine.validate.compare import difference

FILES_PER_TABLE = 3

# Each of these makes tiny tables take another kind of plan.
PLAN_VARIANTS = (
    {},
    {"planner.slice_target": 1, "exec.partitions": 3},
    {
        "planner.slice_target": 1,
        "planner.enable_broadcast_join": False,
        "planner.enable_multiphase_agg": False,
    },
)


class Database:
    def __init__(self, con, folder):
        self.con, self.folder = con, folder
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self.duckdb = duckdb.connect(config={"threads": 1, **offline})
        self.duckdb.execute("SET TimeZone = 'UTC'")

    def setup(self, statements):
        """Run `statements` in DuckDB, and give Tephra each table as a few Parquet files."""
        self.duckdb.execute(statements)
        for (name,) in self.duckdb.execute("SHOW TABLES").fetchall():
            rows = self.duckdb.table(name).to_arrow_table()
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            for part in range(FILES_PER_TABLE):
                start, stop = (len(rows) * n // FILES_PER_TABLE for n in (part, part + 1))
                pq.write_table(rows[start:stop], folder / f"{part}.parquet")
            self.con.register(name, folder)
        return self

    def check(self, sql, *, ordered=False, variants=PLAN_VARIANTS):
        """Assert the rows and types of DuckDB in each variant. `ordered` must have no ties."""
        expected = self.duckdb.sql(sql).to_arrow_table()
        for variant in variants:
            actual = self.answer(sql, variant)
            assert actual.schema.types == expected.schema.types
            assert difference(expected, actual, ordered=ordered) is None, variant
        return actual

    def check_error(self, sql, match=None, variants=PLAN_VARIANTS):
        """Assert that DuckDB refuses `sql`, and Tephra too, though not as unsupported."""
        with pytest.raises(duckdb.Error):
            self.duckdb.sql(sql).to_arrow_table()
        for variant in variants:
            with pytest.raises(engine.Error, match=match) as caught:
                self.answer(sql, variant)
            assert not isinstance(caught.value, engine.UnsupportedError)

    def answer(self, sql, variant):
        before = self.con.session.settings
        try:
            for name, value in variant.items():
                self.con.sql(f"SET {name} = {value}")
            return self.con.sql(sql).to_arrow()
        finally:
            self.con.session.settings = before
