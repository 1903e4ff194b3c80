"""A worker's memory: what operators reserve, and a cache of decoded columns in the rest."""

from __future__ import annotations

import contextlib
import re
import threading
from collections import OrderedDict
from collections.abc import Hashable
from pathlib import Path

import psutil

from engine.columns.vector import Vector
from engine.errors import OutOfMemoryError, SettingError

_SHARE_OF_MACHINE = 0.5
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class MemoryBudget:
    """Reservations come first: the cache gives way to them, least recently used first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.reserved = self.cached = 0
        self._cache: OrderedDict[Hashable, tuple[Vector, int]] = OrderedDict()
        self._lock = threading.Lock()

    def try_reserve(self, size: int) -> bool:
        with self._lock:
            if self.reserved + size > self.limit:
                return False
            self.reserved += size
            self._evict()
            return True

    def release(self, size: int) -> None:
        with self._lock:
            self.reserved -= size

    def recall(self, key: Hashable) -> Vector | None:
        with self._lock:
            if key not in self._cache:
                return None
            self._cache.move_to_end(key)
            return self._cache[key][0]

    def remember(self, key: Hashable, vector: Vector) -> None:
        size = vector.nbytes
        with self._lock:
            if key not in self._cache:
                self._cache[key] = vector, size
                self.cached += size
                self._evict()

    def _evict(self) -> None:
        while self._cache and self.reserved + self.cached > self.limit:
            _, (_, size) = self._cache.popitem(last=False)
            self.cached -= size


class Reservation:
    """The part of a budget that one operator holds."""

    def __init__(self, budget: MemoryBudget, holder: str) -> None:
        self._budget, self._holder = budget, holder
        self.size = self.peak = 0

    def grow(self, size: int) -> None:
        if not self._budget.try_reserve(size):
            raise OutOfMemoryError(
                f"{self._holder} needs more than the memory limit of {self._budget.limit:,} bytes",
                hint="raise memory_limit, or use more workers",
            )
        self.size += size
        self.peak = max(self.peak, self.size)

    def shrink(self, size: int) -> None:
        self._budget.release(size)
        self.size -= size


def parse_size(size: str | int) -> int:
    """A number of bytes, or a size such as "2GB" or "512 MiB"."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower())
    if not match or not float(match[1]):
        raise SettingError(f"{size!r} is not a size", hint='write it like "2GB" or "512MiB"')
    power = "_kmgt".index(match[2] or "_")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def default_limit(workers: int) -> int:
    """Each worker's part of half the machine or container. The rest is for Ray and the driver."""
    total = psutil.virtual_memory().total
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return int(total * _SHARE_OF_MACHINE / max(workers, 1))
