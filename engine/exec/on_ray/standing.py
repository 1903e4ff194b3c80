"""The cluster of `tephra cluster start`, which outlives that command and serves any client."""

import contextlib
import json
import os
import shutil
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import platformdirs
import psutil
from filelock import FileLock

from engine.errors import ClusterError
from engine.exec.on_ray.embedded import EmbeddedCluster

_STOPPING_SECONDS = 20


@dataclass(frozen=True)
class StandingCluster:
    address: str
    token: str
    folder: str
    workers: int
    pid: int
    """That of its launcher."""

    @property
    def launcher(self) -> psutil.Process | None:
        """None if it has ended, even if another process has its number by now."""
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if any(json.dumps(self.folder) in argument for argument in process.cmdline()):
                return process
        return None


def find() -> StandingCluster | None:
    try:
        cluster = StandingCluster(**json.loads(_record().read_text()))
    except FileNotFoundError:
        return None
    return cluster if cluster.launcher else None


def start(nodes: int, workers: int) -> StandingCluster:
    with _locked():
        if running := find():
            raise ClusterError(
                f"a cluster is running already, at {running.address}", hint="tephra cluster stop"
            )
        embedded = EmbeddedCluster(nodes, workers, standing=True)
        try:
            address = embedded.wait_for_nodes(nodes)
            cluster = StandingCluster(
                address, embedded.token, embedded.folder, workers, embedded.pid
            )
            # It holds the token, so it must be private from the start, and appear whole.
            draft = _record().with_suffix(".draft")
            with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                json.dump(asdict(cluster), file)
            draft.replace(_record())
        except BaseException:
            embedded.stop()
            raise
        return cluster


def stop() -> StandingCluster | None:
    """Returns the cluster that it has stopped, if there was one."""
    with _locked():
        cluster = find()
        if cluster and (launcher := cluster.launcher):
            launcher.terminate()
            # It is not this process's child, and nobody may come to collect it.
            deadline = time.monotonic() + _STOPPING_SECONDS
            while cluster.launcher and time.monotonic() < deadline:
                time.sleep(0.05)
            shutil.rmtree(cluster.folder, ignore_errors=True)
        _record().unlink(missing_ok=True)
        return cluster


def _record() -> Path:
    folder = os.environ.get("TEPHRA_STATE_DIR") or platformdirs.user_state_dir("tephra")
    return Path(folder, "cluster.json")


def _locked() -> FileLock:
    _record().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(_record().with_suffix(".lock"))
