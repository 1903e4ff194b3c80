"""Keep Python's garbage collector away from objects that are about to die."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Syntax trees and the memo are full of cycles, and garbage as soon as their phase ends. If
    they lived through a collection they would count as old, and bring on full ones that take longer
    than most queries."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
