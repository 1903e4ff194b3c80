"""One embedded cluster of two nodes. The faults come last, and the dead node last of all."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import engine
from engine.exec.on_ray.faults import kill_node, process_of
from engine.exec.on_ray.link import RAY
from engine.validate.compare import difference
from tests.support.cluster import (
    HASHED,
    QUERIES,
    checked,
    events,
    running_endlessly,
    settings,
    wait_until,
)


@pytest.fixture(scope="module")
def con(tpch):
    # So little memory that some output is stowed, and dies with its worker.
    with engine.connect(nodes=2, workers=2, memory_limit="2MB") as con:
        con.register_dir(tpch)
        con.sql("SET exec.timeout = 90")
        yield con


@pytest.fixture
def pool(con):
    pool = con.session.cluster.pool()
    wait_until(lambda: pool.survey() or all(pool.pids))
    return pool


@pytest.mark.parametrize("values", [{}, HASHED], ids=["default", "hashed"])
@pytest.mark.parametrize("sql", QUERIES, ids=range(len(QUERIES)))
def test_answers_equal_duckdbs(con, oracle, sql, values):
    checked(con, oracle, sql, values)


def test_workers_are_on_separate_nodes(con, pool, oracle):
    assert process_of(pool, 0).ppid() != process_of(pool, 1).ppid()
    tasks = checked(con, oracle, QUERIES[0]).tasks
    assert {(task.worker, task.node) for task in tasks} == {(None, 0), (0, 0), (1, 1)}


def test_trivial_fragments_run_in_the_driver(con, oracle):
    sql = """SELECT n_name, count(*) FROM lineitem JOIN supplier ON l_suppkey = s_suppkey
             JOIN nation ON s_nationkey = n_nationkey WHERE n_regionkey = 1 GROUP BY n_name"""

    def fragments_in_the_driver(adaptive):
        values = {"planner.slice_target": 10_000, "exec.adaptive": adaptive}
        tasks = checked(con, oracle, sql, values | {"planner.enable_eager_agg": False}).tasks
        assert {task.worker for task in tasks} == {None, 0, 1}
        return {task.fragment for task in tasks if task.worker is None}

    assert fragments_in_the_driver(False) == {0} < fragments_in_the_driver(True)


def test_a_split_returns_to_the_worker_that_has_it_cached(con, oracle):
    for _ in range(2):
        profile = checked(con, oracle, "SELECT sum(l_linenumber * l_tax) FROM lineitem")
    counters = [step.counters for task in profile.tasks for step in task.steps.values()]
    assert any("cache hits" in each for each in counters)
    assert not any("columns decoded" in each for each in counters)


def test_every_socket_is_on_loopback(pool):
    processes = psutil.Process(RAY.embedded.pid).children(recursive=True)
    sockets = [each for process in processes for each in process.net_connections("inet")]
    hosts = {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_a_wrong_token_is_refused(pool):
    script = "import sys, ray; print(len(ray._raylet.GcsClient(sys.argv[1]).get_all_node_info(5)))"
    command = [sys.executable, "-c", script, RAY.embedded.wait_for_nodes(1)]

    def knock(token):
        environment = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert knock(RAY.embedded.token).stdout == "2\n"
    refused = knock("0" * 64)
    assert refused.returncode and "Authentication" in refused.stderr


def test_files_and_token_are_private(pool):
    assert stat.S_IMODE(Path(RAY.embedded.folder).stat().st_mode) == 0o700
    assert RAY.embedded.token not in str(os.environ)
    for process in psutil.Process().children(recursive=True):
        assert RAY.embedded.token not in " ".join(process.cmdline())


def test_an_error_arrives_as_itself_and_is_not_retried(con):
    with settings(con, HASHED), pytest.raises(engine.DataError) as caught:
        con.sql("SELECT sum(l_comment::INTEGER) FROM lineitem").to_arrow()
    assert type(caught.value) is engine.DataError
    assert not con.session.cluster.latest.events


def test_cancel_stops_the_workers_while_a_short_query_passes(con, pool, oracle):
    with running_endlessly(con) as long:
        checked(con, oracle, QUERIES[0])
    assert isinstance(long.exception(), engine.CancelledError)
    for worker in range(pool.size):
        wait_until(lambda worker=worker: process_of(pool, worker).cpu_percent(0.1) < 20)


def test_threads_share_a_connection(con, oracle):
    with settings(con, HASHED), ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda sql: con.sql(sql).to_arrow(), QUERIES[:4]))
    for sql, answer in zip(QUERIES, answers, strict=False):
        assert difference(oracle(sql), answer) is None


def test_another_cluster_cannot_be_joined_meanwhile(pool):
    with pytest.raises(engine.ClusterError, match="already connected"):
        engine.connect(address="127.0.0.1:1").sql("SELECT 1")


def striking(monkeypatch, pool, fault):
    """Let `fault` happen just before worker 1 gets its first task that reads blocks."""
    submit, faults = pool.submit, [fault]

    def submit_after_fault(worker, query, task, inputs):
        if worker == 1 and sum(map(len, inputs.values())) > 1 and faults:
            faults.pop()()
        return submit(worker, query, task, inputs)

    monkeypatch.setattr(pool, "submit", submit_after_fault)


def test_a_frozen_workers_tasks_are_copied(con, pool, oracle, monkeypatch):
    process = process_of(pool, 1)
    striking(monkeypatch, pool, process.suspend)
    try:
        profile = checked(con, oracle, "SELECT l_tax, count(*) FROM lineitem GROUP BY 1", HASHED)
    finally:
        process.resume()
    assert events(profile, "straggler")


def test_a_killed_worker_is_replaced(con, pool, oracle, monkeypatch):
    process = process_of(pool, 1)
    striking(monkeypatch, pool, process.kill)
    profile = checked(con, oracle, QUERIES[1], {**HASHED, "planner.enable_multiphase_agg": False})
    assert any(task.stowed for task in profile.tasks) and events(profile, "retry")
    wait_until(lambda: pool.pids[1] not in (None, process.pid))


def test_a_killed_nodes_blocks_are_made_again(con, pool, oracle, monkeypatch):
    def kill():
        kill_node(pool, 1)
        wait_until(lambda: pool.survey() or pool.nodes == [0, 0])

    striking(monkeypatch, pool, kill)
    # Only large blocks lie on their node; Ray hands small ones to the driver.
    values = {**HASHED, "exec.partitions": 2, "exec.straggler_seconds": 0}
    sql = "SELECT l_comment, o_comment FROM lineitem FULL JOIN orders ON o_orderkey = l_partkey"
    profile = checked(con, oracle, sql, values)
    assert any("lost its blocks" in text for text in events(profile, "retry"))
