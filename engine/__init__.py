"""Tephra: distributed SQL over Parquet, on Ray."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from engine.errors import (
    BindError,
    ClusterError,
    DataError,
    Error,
    OutOfMemoryError,
    ParseError,
    PlanError,
    SettingError,
    StorageError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from engine.connection import Connection, connect
    from engine.result import Result

__all__ = [
    "BindError",
    "ClusterError",
    "Connection",
    "DataError",
    "Error",
    "OutOfMemoryError",
    "ParseError",
    "PlanError",
    "Result",
    "SettingError",
    "StorageError",
    "UnsupportedError",
    "connect",
]

# Loaded on first use, so that `tephra --help` and the workers import only what they need.
_HOMES = {
    "connect": "engine.connection",
    "Connection": "engine.connection",
    "Result": "engine.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
