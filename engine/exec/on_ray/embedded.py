"""Start and stop the embedded cluster. Ray itself is imported only by others, and later."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from engine.errors import ClusterError
from engine.exec.memory import machine_memory

# Socket paths allow 103 bytes on macOS, and Ray adds up to 64 to this folder.
_LONGEST_FOLDER = 37

_STORE_SHARE = 0.3
_LEAST_STORE_BYTES = 80 << 20

_WORKER_ENVIRONMENT = {
    # Each further arena of the allocator would hold on to free memory of its own.
    "MALLOC_ARENA_MAX": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def environment_for(token: str) -> dict[str, str]:
    """What a process needs to join one of Tephra's own clusters. Ray reads it as it is imported."""
    return {
        # Without it, even an explicit 127.0.0.1 turns into the machine's outward address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        # Given a token, Ray writes none into the home folder.
        "RAY_AUTH_TOKEN": token,
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }


class EmbeddedCluster:
    """A Ray cluster on loopback, whose files are private. Unless it is `standing`, it ends with
    this process."""

    def __init__(self, nodes: int, workers: int, standing: bool = False) -> None:
        self.token = secrets.token_hex(32)
        # Ray opens its own folder to everyone, so that lies inside a private one.
        short = len(tempfile.gettempdir()) + len("/tephra-12345678") <= _LONGEST_FOLDER
        self.folder = tempfile.mkdtemp(prefix="tephra-", dir=None if short else "/tmp")
        launcher = Path(__file__).with_name("launcher.py")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
        # Workers must import this very copy of the package, installed or not.
        paths = filter(None, (str(launcher.parents[3]), os.environ.get("PYTHONPATH")))
        inherited |= {"PYTHONPATH": os.pathsep.join(paths), "RAY_TMPDIR": self.folder}
        options = {
            "folder": self.folder,
            "cores": -(-workers // nodes),
            "store_bytes": max(_store_bytes() // nodes, _LEAST_STORE_BYTES),
            "standing": standing,
        }
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", launcher, json.dumps(options)],
            env=_WORKER_ENVIRONMENT | inherited | environment_for(self.token),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            # Ctrl-C in the terminal is for the query.
            start_new_session=True,
        )
        self.pid = self._process.pid
        self._unanswered = 0
        self._ask(nodes)

    def wait_for_nodes(self, count: int) -> str:
        """Grow to `count` live nodes, if there are fewer, and return the cluster's address."""
        assert self._process.stdout is not None
        self._ask(count)
        while self._unanswered:
            address = self._process.stdout.readline().decode().strip()
            self._unanswered -= 1
        if address:
            return address
        self._log.seek(0)
        cause = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise ClusterError(f"the embedded cluster did not start: {cause}", hint="try workers=0")

    def stop(self) -> None:
        assert self._process.stdin is not None and self._process.stdout is not None
        # Closing its input would not do: a child that the program has forked holds that open too.
        self._process.terminate()
        self._process.wait()
        self._process.stdin.close()
        self._process.stdout.close()
        self._log.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _ask(self, nodes: int) -> None:
        assert self._process.stdin is not None
        self._unanswered += 1
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(b"%d\n" % nodes)


def _store_bytes() -> int:
    """Ray refuses a store that is larger than the shared memory, which containers keep small."""
    room = psutil.disk_usage("/dev/shm").free * 0.9 if sys.platform == "linux" else 2 << 30
    return int(min(machine_memory() * _STORE_SHARE, room))
