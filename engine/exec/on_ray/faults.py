"""Break the embedded cluster on purpose, for the demo and the tests."""

import contextlib

import psutil

from engine.errors import ClusterError
from engine.exec.on_ray.link import RAY
from engine.exec.pool import Pool


def process_of(pool: Pool, worker: int) -> psutil.Process:
    """A worker's process, to kill or suspend. Only one that this process started is given out."""
    process = psutil.Process(pool.pids[worker]) if RAY.embedded and pool.pids[worker] else None
    if process is None or psutil.Process() not in process.parents():
        raise ClusterError(f"worker {worker} is not running on the embedded cluster")
    return process


def kill_node(pool: Pool, worker: int) -> None:
    """Kill the node of a worker, with its object store and all of its workers."""
    raylet = process_of(pool, worker).parent()
    if raylet is None or not pool.nodes[worker]:
        raise ClusterError(f"worker {worker} shares its node with the driver")
    for process in (raylet, *raylet.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
