"""`tephra query`."""

from pathlib import Path

from engine.cli.interpreter import Interpreter, Stopped
from engine.cli.output import Output, destination
from engine.connection import Connection
from engine.errors import Error


def run(
    con: Connection, sql: str, format: str, path: Path | None, max_rows: int | None, timer: bool
) -> int:
    """Returns the exit status."""
    con.session.cluster.is_short_lived = True
    try:
        with destination(path) as stream:
            output = Output(stream, format, max_rows)
            Interpreter(con, output, bails=True, timed=timer).run(sql)
            if path and not output.results:
                raise Error(f"there is no query whose result could be written to {path}")
    except Stopped:
        return 1
    return 0
