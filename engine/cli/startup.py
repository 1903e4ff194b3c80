"""Set up a process that runs one command."""

import atexit
import gc
import os
import signal
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _WithoutPandas(PathFinder):
    """No command needs it, and pyarrow imports it, where it can, at its first Python value."""

    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if fullname == "pandas" else super().find_spec(fullname, path, target)


def prepare() -> None:
    sys.meta_path[:] = [_WithoutPandas if each is PathFinder else each for each in sys.meta_path]
    # Nearly all objects come from imports and live to the end, so collecting finds little.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Nothing uses NumPy's linear algebra, whose threads would spin as they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Unwinding removes files that are half written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
