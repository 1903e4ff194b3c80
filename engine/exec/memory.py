"""A worker's memory: what operators reserve, and a cache of decoded columns in the rest."""

import contextlib
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path

import psutil

from engine.columns.vector import Vector
from engine.errors import OutOfMemoryError, SettingError

_SHARE_OF_MACHINE = 0.5
_LEAST_SHARE = 32
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class MemoryBudget:
    """Reservations come first: the cache gives way to them, least recently used first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.reserved = self.cached = 0
        self._cache: OrderedDict[Hashable, tuple[Vector, int]] = OrderedDict()
        # The garbage collector can release an abandoned query's memory at any point.
        self._lock = threading.RLock()

    def reserve(self, size: int) -> None:
        with self._lock:
            self.reserved += size
            self._evict()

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
    """The part of a budget that one operator holds, and where it spills the rest."""

    def __init__(
        self,
        budget: MemoryBudget,
        holder: str,
        spill_folder: str = "",
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        self._budget, self._holder = budget, holder
        self.spill_folder, self.checkpoint = spill_folder, checkpoint
        self.size = self.peak = self.spilled = 0

    @property
    def allowance(self) -> int:
        """Half of what the others leave: the rest is for working copies and later operators.
        It never falls to nothing, so every operator makes progress."""
        limit = self._budget.limit
        return max((limit - self._budget.reserved + self.size) // 2, limit // _LEAST_SHARE)

    def try_grow(self, size: int) -> bool:
        """Reserve `size` more bytes, if the allowance has room for them."""
        if fits := self.size + size <= self.allowance:
            self.overdraw(size)
        return fits

    def grow(self, size: int) -> None:
        """Reserve bytes that cannot be spilled. Other queries' memory never makes this fail."""
        if self.size + size > self._budget.limit:
            raise OutOfMemoryError(
                f"{self._holder} needs more than the memory limit of {self._budget.limit:,} bytes",
                hint="raise memory_limit, or use more workers",
            )
        self.overdraw(size)

    def overdraw(self, size: int) -> None:
        """Count bytes that are in memory already, for an operator that spills if it must."""
        self._budget.reserve(size)
        self.size += size
        self.peak = max(self.peak, self.size)

    def shrink(self, size: int) -> None:
        size = min(size, self.size)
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
    return int(machine_memory() * _SHARE_OF_MACHINE / max(workers, 1))


def machine_memory() -> int:
    total = psutil.virtual_memory().total
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total
