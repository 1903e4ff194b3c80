import statistics

import pytest

import engine
from engine.optimizer.estimate import StatisticsProvider
from engine.plan.logical import Filter
from tests.support.cluster import HASHED, SPREAD_OUT, checked, events, settings
from tests.support.database import Database

# Half of `fact` has the key 7. In `lump` those rows lie together, so that one task reads them.
TABLES = """
    CREATE TABLE fact AS
    SELECT range AS id, CASE WHEN range % 2 = 0 THEN 7 ELSE range % 4001 END AS k FROM range(40000);
    CREATE TABLE lump AS
    SELECT range AS id, CASE WHEN range < 13000 THEN 7 ELSE range % 4001 END AS k FROM range(26000);
    CREATE TABLE dim AS SELECT range AS k, range % 5 AS kind FROM range(3000);
    CREATE TABLE even AS SELECT range AS k, range % 5 AS kind FROM range(40000);
"""
EIGHT = {**HASHED, "exec.partitions": 8}
AS_WRITTEN = {"planner.enable_join_optimization": False, "planner.enable_hashjoin_swap": False}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with engine.connect(workers=0) as con:
        db = Database(con, tmp_path_factory.mktemp("adaptive")).setup(TABLES)

        def run(sql, values):
            return checked(con, lambda sql: db.duckdb.sql(sql).to_arrow_table(), sql, values)

        run.con = con
        yield run


def changes(profile):
    return " ".join(events(profile, "adaptive"))


def join_inputs(profile):
    tasks = [task for task in profile.tasks if task.worker is not None and task.rows_received]
    return [task.rows_received for task in tasks if task.fragment == tasks[0].fragment]


@pytest.mark.parametrize("table", ["fact", "lump"])
def test_no_task_of_a_skewed_join_gets_more_than_twice_the_mean(run, table):
    sql = f"SELECT id, kind FROM {table} JOIN dim USING (k)"
    plain = join_inputs(run(sql, {**EIGHT, "exec.adaptive": False}))
    assert max(plain) > 4 * statistics.mean(plain)
    split = join_inputs(run(sql, EIGHT))
    assert max(split) <= 2 * statistics.mean(split)


@pytest.mark.parametrize("order", [{}, AS_WRITTEN])
@pytest.mark.parametrize(
    ("sql", "splits"),
    [
        ("SELECT id, kind FROM dim JOIN fact USING (k)", True),
        ("SELECT id, kind FROM fact LEFT JOIN dim USING (k)", True),
        ("SELECT id FROM fact f WHERE NOT EXISTS (FROM dim WHERE k = f.k AND kind > f.id)", True),
        ("SELECT kind, count(*) FROM fact JOIN dim USING (k) GROUP BY kind", True),
        ("SELECT id, kind FROM dim LEFT JOIN fact USING (k)", False),
        ("SELECT id, kind FROM fact FULL JOIN dim USING (k)", False),
        ("SELECT k FROM dim d WHERE EXISTS (FROM fact WHERE k = d.k AND id > kind)", False),
    ],
)
def test_a_side_is_split_only_if_the_other_may_be_copied(run, sql, splits, order):
    assert ("split hot" in changes(run(sql, EIGHT | order))) == splits


def test_a_group_that_relies_on_the_hash_stays_together(run):
    sql = "SELECT k, count(*) FROM fact JOIN dim USING (k) GROUP BY k"
    run(sql, {**EIGHT, "planner.enable_multiphase_agg": False})


def test_small_partitions_are_merged(run):
    sql = "SELECT kind, count(*) FROM even GROUP BY kind"
    values = {"planner.slice_target": 10_000, "exec.partitions": 16}
    values["planner.enable_multiphase_agg"] = False
    profile = run(sql.replace("kind", "k"), values)
    assert "merged 16 small partitions" in changes(profile)
    assert not changes(run(sql, {**values, "exec.adaptive": False}))


def test_tasks_that_make_their_own_rows_are_not_merged(run):
    run("SELECT sum(range) FROM range(100000)", {"exec.partitions": 3})


class Misjudging(StatisticsProvider):
    def __init__(self, rows):
        self._rows = rows

    def rows(self, rel):
        return self._rows if isinstance(rel, Filter) else None


@pytest.fixture
def misjudge(run, monkeypatch):
    """Make the optimizer believe that every filter passes so many rows."""
    return lambda rows: monkeypatch.setattr(run.con.planner, "statistics", [Misjudging(rows)])


@pytest.mark.parametrize("kind", ["JOIN", "LEFT JOIN"])
def test_a_hashed_join_becomes_a_broadcast(run, misjudge, kind):
    misjudge(40_000)
    sql = f"SELECT id, kind FROM fact {kind} (FROM even WHERE k % 1000 = 7) USING (k)"
    values = {**SPREAD_OUT, **AS_WRITTEN, "planner.broadcast_threshold": 1000}
    assert "became a broadcast: 40 rows" in changes(run(sql, values))
    assert "broadcast" not in changes(run(sql, values | HASHED))
    assert "broadcast" not in changes(run(sql.replace(kind, "FULL JOIN"), values))
    with settings(run.con, values):
        assert "became a broadcast" in run.con.explain(sql, analyze=True)


@pytest.mark.parametrize("kind", ["JOIN", "LEFT JOIN"])
def test_an_oversized_broadcast_becomes_a_hashed_join(run, misjudge, kind):
    misjudge(10)
    sql = f"""SELECT e.kind, dim.kind, count(*) FROM fact
              {kind} (FROM even WHERE k % 3 = 1) e USING (k) JOIN dim ON dim.k = id GROUP BY ALL"""
    values = {**SPREAD_OUT, **AS_WRITTEN, "planner.broadcast_threshold": 5000}
    assert "became a hashed join: 13,333 rows" in changes(run(sql, values))
    with settings(run.con, values):
        assert "became a hashed join" in run.con.explain(sql, analyze=True)
