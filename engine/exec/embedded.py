"""Start and stop the embedded cluster. Ray itself is imported only by others, and later."""

from __future__ import annotations

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from engine.errors import ClusterError

# Socket paths allow 103 bytes on macOS, and Ray adds up to 64 to this folder.
_LONGEST_FOLDER = 37

# Ray reads these once, as it is imported.
_RAY_ENVIRONMENT = {
    # Without it, even an explicit 127.0.0.1 turns into the machine's outward address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    # Given a token, Ray writes none into the home folder. One process can use only one.
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}

# Handing each large array back to the kernel would cost a page fault for every page of the next.
_WORKER_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


class EmbeddedCluster:
    """A Ray cluster on loopback, whose files are private and which ends with this process."""

    def __init__(self, cores: int) -> None:
        self.environment = _RAY_ENVIRONMENT
        # Ray opens its own folder to everyone, so that lies inside a private one.
        short = len(tempfile.gettempdir()) + len("/tephra-12345678") <= _LONGEST_FOLDER
        folder = tempfile.mkdtemp(prefix="tephra-", dir=None if short else "/tmp")
        launcher = Path(__file__).with_name("launcher.py")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
        # Workers must import this very copy of the package, installed or not.
        paths = filter(None, (str(launcher.parents[2]), os.environ.get("PYTHONPATH")))
        inherited["PYTHONPATH"] = os.pathsep.join(paths)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", launcher, json.dumps({"folder": folder, "cores": cores})],
            env=_WORKER_ENVIRONMENT | inherited | _RAY_ENVIRONMENT | {"RAY_TMPDIR": folder},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            # Ctrl-C in the terminal is for the query.
            start_new_session=True,
        )

    def wait_for_address(self) -> str:
        assert self._process.stdout is not None
        if address := self._process.stdout.readline().strip():
            return address
        self._log.seek(0)
        cause = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise ClusterError(f"the embedded cluster did not start: {cause}", hint="try workers=0")

    def stop(self) -> None:
        assert self._process.stdin is not None and self._process.stdout is not None
        self._process.stdin.close()
        self._process.wait()
        self._process.stdout.close()
        self._log.close()
