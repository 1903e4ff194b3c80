"""What the executor's tests share: queries over TPC-H, and ways to watch them run."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from engine.plan.profile import SPILLED_BYTES
from engine.validate.compare import difference

# Tiny tables take the plans of large ones.
SPREAD_OUT = {"planner.slice_target": 1, "exec.partitions": 6}
HASHED = {**SPREAD_OUT, "planner.enable_broadcast_join": False}

QUERIES = (
    """SELECT c_mktsegment, count(*), sum(l_extendedprice * (1 - l_discount))
       FROM lineitem JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
       WHERE o_orderdate < DATE '1996-01-01' GROUP BY c_mktsegment""",
    """SELECT l_partkey, count(DISTINCT l_suppkey), max(l_comment) FROM lineitem GROUP BY 1""",
    """SELECT o_orderkey, o_comment FROM orders
       WHERE o_custkey NOT IN (SELECT c_custkey FROM customer WHERE c_acctbal < 0)""",
    """SELECT p_brand, count(l_orderkey) FROM part LEFT JOIN lineitem
       ON l_partkey = p_partkey AND l_quantity > p_size GROUP BY p_brand""",
    """SELECT l_orderkey, l_linenumber, l_comment FROM lineitem
       ORDER BY l_shipdate, l_orderkey, l_linenumber""",
)
# It runs for hours, in tasks that never wait.
ENDLESS = """SELECT sum(a.l_partkey * b.l_suppkey % (c.l_orderkey + 1))
             FROM lineitem a, lineitem b, lineitem c"""


@contextlib.contextmanager
def settings(con, values):
    before = con.session.settings
    for name, value in values.items():
        con.sql(f"SET {name} = {value}")
    try:
        yield
    finally:
        con.session.settings = before


def checked(con, oracle, sql, values=SPREAD_OUT):
    """Assert that a query gives the rows of `oracle`, a function of its text; give its profile."""
    with settings(con, values):
        result = con.sql(sql)
    ordered = "ORDER BY" in sql.rpartition(")")[2]
    assert difference(oracle(sql), result.to_arrow(), ordered=ordered) is None, sql
    return result.profile


@contextlib.contextmanager
def running_endlessly(con):
    """Gives the future of a query whose tasks keep every worker busy."""
    with settings(con, HASHED), ThreadPoolExecutor(1) as thread:
        result = con.sql(ENDLESS)
        future = thread.submit(result.to_arrow)
        try:
            wait_until(lambda: 1 in result.profile.progress and result.profile.progress[1].running)
            yield future
        finally:
            con.cancel()


def spilled(profile):
    steps = (step for task in profile.tasks for step in task.steps.values())
    return sum(step.counters.get(SPILLED_BYTES, 0) for step in steps)


def events(profile, kind):
    return [event.text for event in profile.events if event.kind == kind]


def wait_until(condition):
    """The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
