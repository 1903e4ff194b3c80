"""The process that holds the embedded Ray cluster; the one place that uses Ray's private API.

No public option starts Ray without its dashboard process, which queries cloud metadata addresses.
This runs as a script, prints the cluster's address, and ends the cluster when its standard input
closes: that is, when the driver ends, however it ends.
"""

from __future__ import annotations

import contextlib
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
_AGENT_PORTS = (
    "metrics_agent_port",
    "metrics_export_port",
    "dashboard_agent_listen_port",
    "runtime_env_agent_port",
)


class _QuietNode(Node):  # type: ignore[misc]
    def start_api_server(self, *args: Any, **kwargs: Any) -> None:
        """There is no dashboard."""


def start_node(folder: str, cores: int) -> Node:
    # Looking for accelerators can query a metadata address too, and Tephra uses none.
    for manager in get_all_accelerator_managers():
        manager.get_current_node_num_accelerators = staticmethod(lambda: 0)
    parameters = RayParams(
        node_ip_address=LOOPBACK,
        num_cpus=cores,
        temp_dir=folder,
        no_monitor=True,
        include_dashboard=False,
        include_log_monitor=False,
        _system_config={"enable_worker_prestart": False, "prestart_worker_first_driver": False},
        **dict(zip(_AGENT_PORTS, _free_ports(len(_AGENT_PORTS)), strict=True)),
    )
    return _QuietNode(parameters, head=True, shutdown_at_exit=False, spawn_reaper=False)


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _end_descendants() -> None:
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(psutil.Process().children(), timeout=5)


def main() -> None:
    options = json.loads(sys.argv[1])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Ray's processes inherit the standard output, which is for the address alone.
    with os.fdopen(os.dup(1), "w") as reply:
        os.dup2(2, 1)
        try:
            node = start_node(os.path.join(options["folder"], "r"), options["cores"])
            print(node.gcs_address, file=reply, flush=True)
            sys.stdin.read()
        finally:
            _end_descendants()
            shutil.rmtree(options["folder"], ignore_errors=True)


if __name__ == "__main__":
    main()
