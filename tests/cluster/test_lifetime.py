"""How clusters start and end, seen from outside the programs that use them."""

import json
import os
import socket
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import engine
from engine.exec.on_ray import standing
from tests.support.cluster import wait_until

ROOT = str(Path(engine.__file__).parents[1])
QUERY = "SELECT count(DISTINCT l_orderkey) AS orders FROM lineitem"
ASKING = f"""
import json, os, signal, sys, ray, engine

def ask(**options):
    con = engine.connect(workers=1, **options)
    con.register_dir(sys.argv[1])
    con.sql("SET planner.slice_target = 1; SET exec.partitions = 2")
    result = con.sql("{QUERY}")
    assert result.fetchall() == [(15000,)] and len(result.profile.tasks) > 1
    return con
"""
TWICE = """
from engine.exec.on_ray.link import RAY

hooks = sys.excepthook, signal.getsignal(signal.SIGTERM)
for _ in range(2):
    with ask():
        assert hooks == (sys.excepthook, signal.getsignal(signal.SIGTERM))
        print(RAY.embedded.folder, flush=True)
        input()
    print("closed", flush=True)
    input()
"""
WITH_ITS_OWN_RAY = """
from engine.exec.on_ray.link import RAY

ray.init(sys.argv[2], _node_ip_address="127.0.0.1")
ask().close()
assert RAY.embedded is None and ray.get(ray.put(7)) == 7
"""


@pytest.fixture
def environment(tmp_path):
    """With a home of its own, in which nothing may appear."""
    cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    (home := tmp_path / "home").mkdir()
    changes = {"HOME": str(home), "XDG_CACHE_HOME": cache, "PYTHONPATH": ROOT}
    yield os.environ | changes | {"TEPHRA_STATE_DIR": str(tmp_path / "state")}
    assert not list(home.iterdir())


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_nothing_is_left_after_closing_or_after_the_driver_is_killed(tpch, environment):
    command = [sys.executable, "-c", ASKING + TWICE, tpch]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as driver:

        def open_cluster():
            folder = Path(driver.stdout.readline().strip())
            processes = psutil.Process(driver.pid).children(recursive=True)
            assert folder.name.startswith("tephra-") and len(processes) > 3
            logs = (path for path in folder.glob("*/session_2*/logs/*") if path.is_file())
            assert 0 < sum(path.stat().st_size for path in logs) < 2**20
            return folder, processes

        folder, processes = open_cluster()
        print(file=driver.stdin, flush=True)
        assert driver.stdout.readline() == "closed\n"
        assert not folder.exists()
        wait_until(lambda: all(map(is_gone, processes)))

        print(file=driver.stdin, flush=True)
        folder, processes = open_cluster()
        driver.kill()
    wait_until(lambda: all(map(is_gone, processes)) and not folder.exists())


def test_a_standing_cluster_serves_several_clients(tpch, environment, tmp_path):
    def run(*arguments, **changes):
        command = [sys.executable, "-P", *map(str, arguments)]
        options = {"env": environment | changes, "cwd": tmp_path, "text": True}
        return subprocess.run(command, capture_output=True, **options)

    def tephra(*arguments):
        return run("-m", "engine", *arguments)

    # Workers must not import what happens to lie in the current folder.
    (tmp_path / "engine.py").write_text("raise SystemExit('the wrong engine')")
    record = tmp_path / "state" / "cluster.json"
    try:
        assert "started a cluster" in tephra("cluster", "start", "--workers", 1).stdout
        assert stat.S_IMODE(record.stat().st_mode) == 0o600
        cluster = json.loads(record.read_text())
        processes = psutil.Process(cluster["pid"]).children(recursive=True)
        assert "node 0: alive" in tephra("cluster", "status").stdout

        spread = ("--set", "planner.slice_target=1", "--set", "exec.partitions=2")
        data = os.path.relpath(tpch, tmp_path)
        assert (
            "15000" in tephra("query", "--address", "local", "--data", data, *spread, QUERY).stdout
        )

        access = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": cluster["token"]}
        access["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        (tmp_path / "engine.py").unlink()
        program = run("-c", ASKING + WITH_ITS_OWN_RAY, tpch, cluster["address"], **access)
        assert program.returncode == 0, program.stderr
    finally:
        stopped = tephra("cluster", "stop")
    assert "stopped" in stopped.stdout and not Path(cluster["folder"]).exists()
    wait_until(lambda: all(map(is_gone, processes)))


def test_a_stale_record_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TEPHRA_STATE_DIR", str(tmp_path))
    record = {"address": "", "token": "", "folder": str(tmp_path), "workers": 1, "pid": os.getpid()}
    (tmp_path / "cluster.json").write_text(json.dumps(record))
    with pytest.raises(engine.ClusterError, match="no local cluster is running"):
        engine.connect(address="local").sql("SELECT 1")
    assert standing.stop() is None and tmp_path.exists()


def test_an_address_with_no_cluster_is_refused():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        con = engine.connect(address=f"127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(engine.ClusterError, match="cannot reach a cluster"):
            con.sql("SELECT 1")
