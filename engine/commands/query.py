"""Queries."""

from __future__ import annotations

from engine.commands.dispatch import run
from engine.result import Result
from engine.session import Session
from engine.sql.statements.query import Query


@run.register
def _(statement: Query, session: Session) -> Result:
    return session.execute(session.optimize(statement.plan).fragments)
