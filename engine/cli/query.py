"""`tephra query`."""

from __future__ import annotations

from pathlib import Path

from engine.cli.interpreter import Interpreter, Stopped
from engine.cli.output import Output, destination
from engine.connection import Connection


def run(
    con: Connection, sql: str, format: str, path: Path | None, max_rows: int | None, timer: bool
) -> int:
    """Returns the exit status."""
    try:
        with destination(path) as stream:
            Interpreter(con, Output(stream, format, max_rows), bails=True, timed=timer).run(sql)
    except Stopped:
        return 1
    return 0
