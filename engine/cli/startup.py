"""Make a process that runs one command start and end sooner."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class _WithoutPandas(PathFinder):
    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if fullname == "pandas" else super().find_spec(fullname, path, target)


def hide_pandas() -> None:
    """No command needs it, and pyarrow imports it, where it can, at its first Python value."""
    sys.meta_path[:] = [_WithoutPandas if each is PathFinder else each for each in sys.meta_path]
