"""The process that holds a Ray cluster of Tephra's own, through Ray's private API.

No public option starts Ray without its dashboard process, which queries cloud metadata addresses.
This runs as a script. It answers each line of its standard input with the cluster's address, once
it has as many nodes as the line says. It ends the cluster when its input closes: that is, when the
driver ends, however it ends. A standing cluster waits for SIGTERM instead.
"""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import socket
import sys
from typing import Any

import psutil
from ray._private.accelerators import get_all_accelerator_managers
from ray._private.node import Node
from ray._private.parameter import RayParams

LOOPBACK = "127.0.0.1"
_PR_SET_CHILD_SUBREAPER = 36
_AGENT_PORTS = (
    "metrics_agent_port",
    "metrics_export_port",
    "dashboard_agent_listen_port",
    "runtime_env_agent_port",
)
_CONFIG = {
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    # Nothing reads these, and each task would pay for them.
    "enable_metrics_collection": False,
    "event_stats": False,
    # Once a day. With -1, which is meant for never, the control server logs without pause.
    "event_stats_print_interval_ms": 86_400_000,
    "task_events_report_interval_ms": 0,
    # By default, blocks are freed once a second. Until then, new ones take untouched pages, which
    # are ten times slower to fill.
    "free_objects_period_milliseconds": 0,
    # By default, a dead node goes unnoticed for 16 s.
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 3,
}


class _QuietNode(Node):  # type: ignore[misc]
    def start_api_server(self, *args: Any, **kwargs: Any) -> None:
        """There is no dashboard."""


def start_node(folder: str, cores: int, store_bytes: int, head: Node | None) -> Node:
    # Looking for accelerators can query a metadata address too, and Tephra uses none.
    for manager in get_all_accelerator_managers():
        manager.get_current_node_num_accelerators = staticmethod(lambda: 0)
    parameters = RayParams(
        node_ip_address=LOOPBACK,
        num_cpus=cores,
        object_store_memory=store_bytes,
        temp_dir=folder,
        no_monitor=True,
        include_dashboard=False,
        include_log_monitor=False,
        **({"gcs_address": head.gcs_address, "webui": ""} if head else {"_system_config": _CONFIG}),
        **dict(zip(_AGENT_PORTS, _free_ports(len(_AGENT_PORTS)), strict=True)),
    )
    return _QuietNode(parameters, head=not head, shutdown_at_exit=False, spawn_reaper=False)


def is_alive(node: Node) -> bool:
    return bool(node.all_processes["raylet"][0].process.poll() is None)


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _adopt_orphans() -> None:
    """On Linux, the processes of a dead node stay this one's descendants, and so end with it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _end_descendants() -> None:
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(psutil.Process().children(), timeout=5)


def main() -> None:
    options = json.loads(sys.argv[1])
    folder, nodes = os.path.join(options["folder"], "r"), list[Node]()
    _adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Ray's processes inherit the standard output, which is for the address alone.
    with os.fdopen(os.dup(1), "w") as reply:
        os.dup2(2, 1)
        try:
            for line in sys.stdin:
                while sum(map(is_alive, nodes)) < int(line):
                    head = nodes[0] if nodes else None
                    nodes.append(start_node(folder, options["cores"], options["store_bytes"], head))
                print(nodes[0].gcs_address, file=reply, flush=True)
            while options["standing"]:
                signal.pause()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            _end_descendants()
            shutil.rmtree(options["folder"], ignore_errors=True)


if __name__ == "__main__":
    main()
