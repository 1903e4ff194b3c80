"""Queries."""

from engine.collector import collector_paused
from engine.commands.dispatch import run
from engine.result import Result
from engine.session import Session
from engine.sql.statements.query import Query


@run.register
def _(statement: Query, session: Session) -> Result:
    with collector_paused():
        fragments = session.optimize(statement.plan).fragments
    return session.execute(fragments)
