"""Join and leave a Ray cluster as its driver."""

import logging
import os
import signal
import socket
import sys
import threading

import ray
from ray._private import ray_constants, worker
from ray.job_config import JobConfig

from engine.errors import ClusterError
from engine.exec.on_ray.pool import RayPool

__all__ = ["RayPool", "connect", "disconnect", "processors_by_node"]

_KNOCK_SECONDS = 5


def connect(address: str, is_own: bool) -> None:
    """Join a cluster, and leave the program's hooks as they were. One of Tephra's own clusters is
    on loopback."""
    _knock(address)
    # The program may have imported Ray, or used it, before the environment was set.
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.env_bool(
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, not ray_constants.IS_WINDOWS_OR_OSX
    )
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    ray._raylet.Config.initialize("")
    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()
    excepthook, on_sigterm = sys.excepthook, signal.getsignal(signal.SIGTERM)
    place = {"_node_ip_address": "127.0.0.1"} if is_own else {}
    # Ray would print news of dead nodes into the program's standard output.
    listener, worker.listen_error_messages = worker.listen_error_messages, lambda *_: None
    try:
        ray.init(
            address,
            job_config=_job(is_own),
            logging_level=logging.ERROR,
            log_to_driver=False,
            **place,
        )
    except Exception as error:
        ray.shutdown()
        raise ClusterError(f"cannot join the cluster at {address}: {error}") from None
    finally:
        sys.excepthook, worker.listen_error_messages = excepthook, listener
        if threading.current_thread() is threading.main_thread() and on_sigterm is not None:
            signal.signal(signal.SIGTERM, on_sigterm)


def disconnect() -> None:
    ray.shutdown()


def processors_by_node() -> list[int | None]:
    """None for a node that has died."""
    return [int(each["Resources"].get("CPU", 0)) if each["Alive"] else None for each in ray.nodes()]


def _job(is_own: bool) -> JobConfig:
    """Unless it is told of a "client job", Ray has workers import from the current folder first,
    whatever lies there. On this machine, they are to import just as the driver does."""
    paths = [os.path.abspath(path) for path in sys.path]
    if is_own:
        # Ray puts each in front of the last.
        return JobConfig(_client_job=True, _py_driver_sys_path=paths[::-1])
    return JobConfig(_client_job=os.getcwd() not in paths)


def _knock(address: str) -> None:
    """Ray would retry a wrong address for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _KNOCK_SECONDS).close()
    except OSError as error:
        raise ClusterError(f"cannot reach a cluster at {address}: {error}") from None
