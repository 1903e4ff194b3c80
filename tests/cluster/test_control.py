import weakref

import pytest

import engine
from engine.exchange.sender import Sender
from tests.support.cluster import (
    ENDLESS,
    HASHED,
    QUERIES,
    checked,
    running_endlessly,
    settings,
    wait_until,
)


def has_stopped(con):
    return not con.session.cluster._driver.budget.reserved


def test_cancel_stops_the_tasks_while_a_short_query_passes_them(local, oracle):
    with running_endlessly(local) as long:
        checked(local, oracle, QUERIES[0])
    with pytest.raises(engine.CancelledError, match="cancelled"):
        long.result()
    wait_until(lambda: has_stopped(local))
    checked(local, oracle, QUERIES[0])


@pytest.mark.parametrize("values", [{}, HASHED])
def test_timeout(local, values):
    expired = pytest.raises(engine.CancelledError, match=r"timed out after 0\.05 s")
    with settings(local, {**values, "exec.timeout": 0.05}), expired:
        local.sql(ENDLESS).to_arrow()
    wait_until(lambda: has_stopped(local))


def test_closing_stops_a_running_query(local):
    with running_endlessly(local) as long:
        local.close()
        assert isinstance(long.exception(), engine.CancelledError)


def test_progress_counts_each_fragments_tasks(local, oracle):
    profile = checked(local, oracle, QUERIES[0], HASHED)
    for fragment, progress in profile.progress.items():
        tasks = sum(task.fragment == fragment for task in profile.tasks)
        assert (progress.tasks, progress.finished, progress.running) == (tasks, tasks, ())


def test_a_scan_runs_only_a_little_ahead_of_its_reader(local, monkeypatch):
    monkeypatch.setattr("engine.exec.scheduling.placement._STREAMED_ROWS_PER_TASK", 1000)
    with settings(local, {**HASHED, "exec.partitions": 2}):
        result = local.sql("SELECT l_orderkey FROM lineitem")
    batches = result.batches()
    rows = len(next(batches))
    progress = result.profile.progress[1]
    assert progress.finished + len(progress.running) < progress.tasks
    assert rows + sum(map(len, batches)) == 60175


def test_blocks_are_freed_when_their_readers_finish(local, monkeypatch):
    sent, start = [], Sender.__init__

    def watched(self, fragment, boundaries):
        start(self, fragment, boundaries)
        sent.extend((fragment.id, weakref.ref(block)) for block in self.outputs)

    monkeypatch.setattr(Sender, "__init__", watched)
    with settings(local, HASHED):
        batches = local.sql(f"{QUERIES[0]} ORDER BY 1").batches()
    next(batches)
    assert max(fragment for fragment, _ in sent) > 2
    wait_until(lambda: not any(block() for fragment, block in sent if fragment > 1))
    del batches
    wait_until(lambda: not any(block() for _, block in sent))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": -1}, "workers must be a whole number"),
        ({"workers": "2"}, "workers must be a whole number"),
        ({"nodes": 0}, "nodes must be a whole number"),
        ({"nodes": 3, "workers": 2}, "each node needs a worker"),
        ({"address": "ray://127.0.0.1:10001"}, "not the address of a cluster"),
        ({"address": "127.0.0.1:99999"}, "not the address of a cluster"),
        ({"address": "local", "nodes": 2}, "joins a running cluster"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(engine.SettingError, match=message):
        engine.connect(**options)
