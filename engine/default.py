"""The connection behind `engine.sql`, for when one is enough."""

import atexit
import threading
from typing import Any

from engine.connection import Connection, connect
from engine.result import Result
from engine.sql.statement import Parameters

_lock = threading.Lock()
_connection: Connection | None = None


def default_connection() -> Connection:
    """The connection that `engine.sql` uses. It opens on first need, and again if it is closed."""
    global _connection
    with _lock:
        if _connection is None or _connection.session.closed:
            _connection = connect()
            atexit.register(_connection.close)
        return _connection


def sql(sql: str, parameters: Parameters = ()) -> Result:
    """Run statements on the default connection, and return the last one's result."""
    return default_connection().sql(sql, parameters)


def register(name: str, source: Any, **options: Any) -> None:
    """Name a file, a folder, a glob, a URL or Arrow data on the default connection."""
    default_connection().register(name, source, **options)
