"""Random queries over random data give DuckDB's answers under any partitioning and switches.

A longer run, of 50,000 queries from seed 1000 on:

    python -m tests.property.test_random_queries 50000 1000
"""

import contextlib
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import duckdb
import pytest

import engine
from engine.validate.compare import difference
from tests.property.random_data import random_table, write_files
from tests.property.random_queries import Generator

QUERIES_PER_SEED = 25
SWITCHES = (
    "planner.enable_broadcast_join",
    "planner.enable_hashjoin",
    "planner.enable_hashjoin_swap",
    "planner.enable_join_optimization",
    "planner.enable_multiphase_agg",
    "planner.enable_topn",
    "planner.enable_hashagg",
    "planner.enable_eager_agg",
    "planner.enable_range_sort",
    "exec.adaptive",
    "exec.hashjoin.enable.runtime_filter",
)
# With these, a few rows take the paths that are meant for millions.
TINY_THRESHOLDS = {
    "BATCH_ROWS": 8,
    "SHORT_FRAME": 1,
    "_FEW_KEYS": 2,
    "_FIRST_ROUND_ROWS": 2,
    "_FIRST_TABLE_SLOTS": 4,
    "_LARGEST_ROUND_ROWS": 16,
    "_LEAST_REDUCTION": 0,
    "_LONG_RUN": 2,
    "_NARROW_BAND": 0.9,
    "_TOP_N_SLACK": 6,
    "_TRIAL_ROWS": 2,
    "_WIDE_PROBE_ROWS": 6,
}


class Reference:
    """DuckDB, opened anew after an error, since an internal one leaves it unusable."""

    def __init__(self):
        self.tables, self._con = {}, None

    def answer(self, sql, optimized=True):
        if self._con is None:
            self._con = duckdb.connect(config={"threads": 1})
            for name, rows in self.tables.items():
                self._con.from_arrow(rows).create(name)
        try:
            self._con.execute(f"PRAGMA {'enable' if optimized else 'disable'}_optimizer")
            return self._con.sql(sql).to_arrow_table()
        except duckdb.Error:
            self.close()
            return None

    def close(self):
        con, self._con = self._con, None
        if con:
            con.close()


def outcomes(seed, folder):
    """For each query of a seed: "same", "no reference", or what is wrong."""
    rng, tables = random.Random(seed), {}
    with engine.connect(workers=0) as con, contextlib.closing(Reference()) as reference:
        for name in ("table0", "table1", "table2"):
            rows, columns = random_table(rng)
            write_files(rng, rows, folder / name)
            con.register(name, folder / name)
            reference.tables[name] = rows
            tables[name] = list(columns.values())
        for _ in range(QUERIES_PER_SEED):
            sql, settings = Generator(rng, tables).statement(), random_settings(rng)
            yield outcome(con, reference, sql, settings)


def random_settings(rng):
    settings = {name: rng.random() < 0.75 for name in SWITCHES}
    settings["exec.check_traits"] = True
    settings["exec.partitions"] = rng.randint(1, 5)
    settings["planner.slice_target"] = rng.choice([1, 1, 10, 100_000])
    return "; ".join(f"SET {name} = {value}" for name, value in settings.items())


def outcome(con, reference, sql, settings):
    if (expected := reference.answer(sql)) is None:
        return "no reference"
    try:
        con.sql(settings)
        actual = con.sql(sql).to_arrow()
        fault = difference(expected, actual)
    except Exception as error:
        return f"{error!r}\n{settings};\n{sql}"
    if (
        fault
        and (plain := reference.answer(sql, optimized=False)) is not None
        and not difference(plain, actual)
    ):
        # DuckDB's optimizer has changed DuckDB's own answer.
        return "no reference"
    return f"{fault}\n{settings};\n{sql}" if fault else "same"


@pytest.mark.parametrize("seed", range(8))
def test_random_queries_agree_with_duckdb(seed, tmp_path):
    counts = Counter(outcomes(seed, tmp_path))
    assert set(counts) <= {"same", "no reference"}
    assert counts["same"] >= 0.8 * QUERIES_PER_SEED


@pytest.mark.parametrize("seed", range(8, 12))
def test_paths_for_many_rows_agree_too(seed, tmp_path, monkeypatch):
    shrink_thresholds(monkeypatch)
    test_random_queries_agree_with_duckdb(seed, tmp_path)


def shrink_thresholds(monkeypatch):
    engine.connect(workers=0).close()
    modules = [module for name, module in sys.modules.items() if name.startswith("engine.")]
    for name, value in TINY_THRESHOLDS.items():
        holders = [module for module in modules if name in vars(module)]
        assert holders, f"{name} is gone"
        for module in holders:
            monkeypatch.setattr(module, name, value)
    # Otherwise small batches would be joined before any operator saw them.
    monkeypatch.setattr("engine.exec.pipeline.coalesce_tiny", lambda batches, _: batches)
    monkeypatch.setattr("engine.exec.worker.coalesce", lambda batches, _: batches)


def main(queries, first_seed=0):
    counts = Counter()
    for seed in range(first_seed, first_seed + queries // QUERIES_PER_SEED):
        with tempfile.TemporaryDirectory() as folder:
            for each in outcomes(seed, Path(folder)):
                counts[each if each in ("same", "no reference") else "faults"] += 1
                if each not in counts:
                    print(f"seed {seed}: {each}\n", flush=True)
    print(dict(counts))
    return int(counts["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
