"""Lineage, on threads that play nodes and lose their blocks. Real faults are in test_on_ray.py."""

import random
from collections import Counter
from concurrent.futures import Future

import pytest

import engine
from engine.exec.pool import Attempt, LocalPool, Lost
from tests.support.cluster import HASHED, QUERIES, checked, events, settings

WORKERS = 3


class FailingPool(LocalPool):
    """Each worker is a node. `fails` is asked after every task for a worker to kill."""

    can_fail = True

    def __init__(self, worker, fails):
        super().__init__(WORKERS, worker)
        self.fails, self.lives, self.runs = fails, [0] * WORKERS, Counter()
        self.frozen, self.lagging = set(), set()

    @property
    def nodes(self):
        return list(range(WORKERS))

    def is_responsive(self, worker):
        return worker not in self.frozen

    def submit(self, worker, query, task, inputs):
        self.runs[task.fragment.id, task.partition] += 1
        origin = worker, self.lives[worker]
        if worker in self.lagging:
            return Attempt(Future(), [], lambda: None, origin)
        attempt = super().submit(worker, query, task, inputs)
        for cell in attempt.outputs:
            cell.origin = origin
        attempt.done.needs = [origin, *(cell.origin for each in inputs.values() for cell in each)]
        return attempt._replace(origin=origin)

    def outcome(self, attempt):
        profile = super().outcome(attempt)
        profile.node = attempt.origin[0]
        if (victim := self.fails(profile)) is not None:
            self.lives[victim] += 1
        self.require(attempt.done.needs)
        return profile

    def fetch(self, handle, interrupt):
        self.require([handle.origin])
        return handle.block

    def secure(self, outputs, origin, stowed, interrupt):
        self.require([origin])
        for cell in outputs:
            cell.origin = None
        return outputs

    def has_lost(self, origin, stowed):
        return origin is not None and self.lives[origin[0]] != origin[1]

    def require(self, origins):
        if any(self.has_lost(origin, False) for origin in origins):
            raise Lost("its node died")


@pytest.fixture
def failing(local):
    def install(fails=lambda profile: None):
        cluster = local.session.cluster
        cluster._local_pool = FailingPool(cluster._driver, fails)
        return cluster._local_pool

    return install


def at_random(seed, most=3):
    chance, kills = random.Random(seed), iter(range(most))

    def fails(_):
        if chance.random() < 0.15 and next(kills, None) is not None:
            return chance.randrange(WORKERS)
        return None

    return fails


PATIENT = {**HASHED, "exec.max_attempts": 10}


@pytest.mark.parametrize("sql", QUERIES, ids=range(len(QUERIES)))
def test_answers_survive_lost_nodes(local, oracle, failing, sql):
    retries = 0
    for seed in range(4):
        failing(at_random(seed))
        retries += len(events(checked(local, oracle, sql, PATIENT), "retry"))
    assert retries


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ("SELECT o_orderkey AS id, floor(random() * 500) AS k FROM orders", 15000),
        ("SELECT o_orderkey AS id, o_custkey AS k FROM orders ORDER BY random() LIMIT 999", 999),
    ],
)
def test_reruns_neither_lose_nor_double_random_rows(local, failing, rows, count):
    sql = f"SELECT count(*), count(DISTINCT id) FROM ({rows}) FULL JOIN nation ON k = n_nationkey"
    for seed in range(12):
        failing(at_random(seed))
        with settings(local, PATIENT):
            assert local.sql(f"{sql} WHERE id > 0 OR k > n_nationkey").fetchall() == [
                (count, count)
            ]


def test_only_lost_work_is_repeated(local, oracle, failing):
    kills = iter([2])
    pool = failing(lambda profile: next(kills, None) if profile.fragment == 1 else None)
    values = {**HASHED, "exec.adaptive": False, "planner.enable_multiphase_agg": False}
    profile = checked(local, oracle, "SELECT l_partkey, count(*) FROM lineitem GROUP BY 1", values)
    scans = {task.partition: task.worker for task in profile.tasks if task.fragment == 2}
    assert {n: pool.runs[2, n] for n in scans} == {n: 1 + (w == 2) for n, w in scans.items()}


def test_retries_are_bounded(local, failing):
    failing(lambda profile: profile.node)
    with settings(local, HASHED), pytest.raises(engine.ClusterError, match="lost 5 times"):
        local.sql(QUERIES[0]).to_arrow()


def test_an_error_in_the_query_is_not_retried(local, failing):
    pool = failing()
    with settings(local, HASHED), pytest.raises(engine.DataError):
        local.sql("SELECT sum(l_comment::INTEGER) FROM lineitem").to_arrow()
    assert set(pool.runs.values()) == {1}


def test_a_straggler_gets_a_second_copy(local, oracle, failing):
    failing().lagging.add(1)
    values = {**HASHED, "exec.partitions": 3, "exec.straggler_seconds": 0.01}
    profile = checked(local, oracle, "SELECT sum(l_tax) FROM lineitem", values)
    assert "task 1 got a second copy: worker 1 is slow" in events(profile, "straggler")


def test_a_worker_that_does_not_answer_gets_no_tasks(local, oracle, failing):
    failing().frozen.add(0)
    assert {task.worker for task in checked(local, oracle, QUERIES[0]).tasks} == {None, 1, 2}


def test_a_task_goes_to_the_node_that_holds_its_input(local, oracle, failing):
    failing()
    sql = """SELECT sum(k) FROM (SELECT l_partkey AS k FROM lineitem
             WHERE l_orderkey % 60000 > 59000 LIMIT 9999)"""
    tasks = checked(local, oracle, f"{sql} JOIN part ON k = p_partkey", HASHED).tasks
    limit = next(task for task in tasks if len(task.rows_sent) > 1 and task.rows_received)
    reader = next(task for task in tasks if task.rows_sent == [limit.rows_received])
    assert limit.node == reader.node != 0
