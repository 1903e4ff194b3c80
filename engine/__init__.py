"""Tephra: distributed SQL over Parquet, on Ray.

`connect` opens a connection, and `sql` runs a query on a default one.
"""

import importlib
from typing import TYPE_CHECKING, Any

from engine.errors import (
    BindError,
    CancelledError,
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
    from engine import dbapi
    from engine.connection import Connection, connect
    from engine.default import default_connection, register, sql
    from engine.result import Result
    from engine.storage.notices import StorageWarning

__all__ = [
    "BindError",
    "CancelledError",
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
    "StorageWarning",
    "UnsupportedError",
    "connect",
    "dbapi",
    "default_connection",
    "register",
    "sql",
]

# Loaded on first use, so that `tephra --help` and the workers import only what they need.
_HOMES = {
    "connect": "engine.connection",
    "Connection": "engine.connection",
    "default_connection": "engine.default",
    "register": "engine.default",
    "Result": "engine.result",
    "sql": "engine.default",
    "StorageWarning": "engine.storage.notices",
}

# The function `sql` has the name of a subpackage, which claims that name when first imported.
importlib.import_module("engine.sql")
del globals()["sql"]


def __getattr__(name: str) -> Any:
    if name == "dbapi":
        return importlib.import_module("engine.dbapi")
    if name not in _HOMES:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
