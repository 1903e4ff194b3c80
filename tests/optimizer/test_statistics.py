import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import engine
from engine.optimizer.cost import work_of
from engine.optimizer.estimate import StatisticsProvider
from engine.plan.physical import HashJoinPrel
from engine.storage.splits import FileSplit

FILES, ROWS = 12, 500


@pytest.fixture
def log(con, tmp_path):
    """Only the first file has errors, and only the last NULLs, so a sample of files misleads."""
    for part in range(FILES):
        ids = np.arange(ROWS) * FILES + part
        columns = {
            "level": ["error" if part == 0 else "info"] * ROWS,
            "host": [f"host{part}-{n % 50}" for n in range(ROWS)],
            "millis": pa.array((ids / 100) ** 2, mask=np.full(ROWS, part == FILES - 1)),
        }
        pq.write_table(pa.table(columns), tmp_path / f"{part:02}.parquet", write_statistics=False)
    con.register("log", tmp_path)
    return con


def estimate(con, sql):
    return int(re.search(r"rowcount = (\d+)", con.explain(sql))[1])


@pytest.mark.parametrize(
    "sql",
    [
        "FROM log WHERE level = 'error'",
        "FROM log WHERE level <> 'error'",
        "FROM log WHERE host = 'host9-9'",
        "FROM log WHERE host IN ('host0-1', 'host9-9', 'host7-7')",
        "FROM log WHERE host LIKE 'host0%'",
        "FROM log WHERE millis IS NULL",
        "FROM log WHERE millis BETWEEN 100 AND 400",
        "FROM log WHERE millis < 400 AND level = 'info'",
        "SELECT DISTINCT host FROM log",
    ],
)
def test_analyze_makes_estimates_good(log, sql):
    log.sql("ANALYZE TABLE log COMPUTE STATISTICS")
    assert estimate(log, sql) == pytest.approx(len(log.sql(sql).fetchall()), rel=0.1)


@pytest.mark.parametrize(
    ("draw", "factor"),
    [
        (lambda random, n: random.integers(50_000, size=n), 1.2),
        (lambda random, n: random.permutation(n) // 3, 1.2),
        (lambda random, n: random.integers(5, size=n) + 9 * (np.arange(n) == 7), 1.5),
        # A few values take most rows.
        (lambda random, n: (1e6 ** random.random(n)).astype(int), 3),
        (lambda random, n: random.integers(10**6, size=n) * (random.random(n) < 0.2), 1.2),
    ],
)
def test_a_sample_tells_the_distinct_values_however_uneven(con, tmp_path, draw, factor):
    keys = draw(np.random.default_rng(0), 1_000_000) * 1_000_003
    pq.write_table(pa.table({"key": keys}), tmp_path / "keys.parquet")
    con.register("keys", tmp_path / "keys.parquet")
    assert 1 / factor < estimate(con, "SELECT DISTINCT key FROM keys") / len(set(keys)) < factor


@pytest.mark.parametrize("key", ["kind || '/' || left(text, 2)", "unnest(split(text, ' '))"])
def test_pieces_of_unique_strings_are_expected_to_repeat(con, key):
    texts = [f"{n % 7} {n % 11} {n % 13} {n % 17} {n % 19}" for n in range(50_000)]
    con.register("notes", pa.table({"kind": ["a", "b"] * 25_000, "text": texts}))
    assert estimate(con, f"SELECT DISTINCT {key} FROM notes") < 1000


def test_analyze_reports_what_it_found_and_is_forgotten_when_the_files_change(log, tmp_path):
    errors = "FROM log WHERE level = 'error'"
    assert estimate(log, errors) < 10
    assert log.sql("ANALYZE log (level, MILLIS)").fetchall() == [
        ("log", "level", 6000, 0, 2),
        ("log", "millis", 6000, 500, 5500),
    ]
    assert estimate(log, errors) == ROWS
    (tmp_path / "11.parquet").unlink()
    assert estimate(log, errors) < 10


def test_analyze_takes_all_tables_even_empty_ones(con):
    con.register("none", pa.table({"n": pa.array([], pa.int32())}))
    con.register("nulls", pa.table({"s": pa.array([None], pa.string())}))
    assert con.sql("ANALYZE").fetchall() == [("none", "n", 0, 0, 0), ("nulls", "s", 1, 1, 0)]
    assert con.sql("FROM none, nulls WHERE n = 1 AND s < 'a'").fetchall() == []
    with pytest.raises(engine.Error, match='column "m" does not exist'):
        con.sql("ANALYZE none (m)")


def build_side(con):
    return re.findall(r"table=\[\[(\w+)", con.explain("FROM big JOIN small USING (k)"))[-1]


@pytest.fixture
def two_tables(con):
    con.register("big", pa.table({"k": range(1000)}))
    con.register("small", pa.table({"k": range(10)}))
    assert build_side(con) == "small"
    return con


def test_a_provider_changes_estimates_and_plans(two_tables):
    class Informed(StatisticsProvider):
        def rows(self, rel):
            return 50_000 if not rel.inputs and rel.table.name == "small" else None

        def distinct(self, table, field):
            return 7

        def selectivity(self, table, conjuncts):
            return 0.5

    two_tables.planner.statistics += [StatisticsProvider(), Informed()]
    assert build_side(two_tables) == "big"
    assert estimate(two_tables, "SELECT DISTINCT k FROM big") == 7
    assert estimate(two_tables, "FROM big WHERE k = 1") == 500


def test_a_cost_function_changes_plans(two_tables):
    def cost(rel, load):
        return (
            1e9 / load.estimator.rows(rel.build)
            if isinstance(rel, HashJoinPrel)
            else work_of(rel, load)
        )

    two_tables.planner.cost = cost
    assert build_side(two_tables) == "big"


def test_the_row_factor_scales_the_estimate_of_a_join(two_tables):
    two_tables.sql("SET planner.join.row_count_estimate_factor = 3")
    assert estimate(two_tables, "FROM big JOIN small USING (k)") == 30


@pytest.fixture
def reads(monkeypatch):
    """The files from which data has been read."""
    files, read = set(), FileSplit.read

    def spy(split, fields):
        files.update(member.name for member, _ in split._pieces)
        return read(split, fields)

    monkeypatch.setattr(FileSplit, "read", spy)
    return files


def test_without_statistics_planning_reads_no_data(log, reads):
    sql = "SELECT host, count(*) FROM log WHERE level = 'error' GROUP BY host"
    log.sql("SET planner.statistics.use = false")
    log.explain(sql)
    assert not reads
    log.sql("RESET planner.statistics.use")
    log.explain(sql)
    assert reads


def test_a_count_from_metadata_reads_no_data(db, reads):
    db.setup("CREATE TABLE t AS SELECT nullif(range % 4, 0) AS n FROM range(100)")
    assert db.check("SELECT count(*), count(n) FROM t").num_rows == 1
    assert not reads


def test_a_count_without_the_statistic_scans(log):
    assert "DirectScan" not in log.explain("SELECT count(millis) FROM log")
    assert log.sql("SELECT count(millis) FROM log").fetchall() == [(5500,)]


def test_files_of_excluded_partitions_are_never_read(con, tmp_path, reads):
    for year in ("2023", "2024"):
        (tmp_path / year).mkdir()
        pq.write_table(pa.table({"n": [1, 2]}), tmp_path / year / "part.parquet")
    con.register("t", tmp_path)
    assert con.sql("SELECT n FROM t WHERE dir0 = '2024' AND n > 1").fetchall() == [(2,)]
    assert reads == {str(tmp_path / "2024" / "part.parquet")}


def test_a_filter_counts_only_among_the_keys_that_a_join_can_match(db):
    db.setup("""
        CREATE TABLE days AS SELECT i AS day, i // 100 AS year FROM range(9000) r(i)
            ORDER BY hash(i);
        CREATE TABLE sales AS SELECT 4000 + i % 300 AS day, i % 2 AS shop FROM range(3000) r(i)""")
    joined = "FROM sales JOIN days USING (day) WHERE year = 41"
    assert estimate(db.con, joined) == pytest.approx(1000, rel=0.1)
    assert estimate(db.con, f"SELECT DISTINCT shop, year {joined}") == 2


def test_rows_without_a_match_are_not_judged_by_the_nulls_of_their_table(two_tables):
    assert (
        estimate(two_tables, "FROM big LEFT JOIN small ON big.k = small.k WHERE small.k IS NULL")
        > 100
    )
