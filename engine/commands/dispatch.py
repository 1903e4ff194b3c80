"""Run a bound statement."""

import functools

from engine.result import Result
from engine.session import Session
from engine.sql.statement import Statement


@functools.singledispatch
def run(statement: Statement, session: Session) -> Result | None:
    """Each kind of statement registers what it does. One that has no rows returns None."""
    raise AssertionError(f"{type(statement).__name__} has no command")
