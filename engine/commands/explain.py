"""EXPLAIN."""

from __future__ import annotations

import pyarrow as pa

from engine.commands.dispatch import run
from engine.plan.explain import explain
from engine.plan.logical import Screen
from engine.result import Result
from engine.session import Session
from engine.sql.statements.explain import Explain


@run.register
def _(statement: Explain, session: Session) -> Result:
    return Result.of(pa.table({"plan": [plan_text(session, statement.plan, analyze=False)]}))


def plan_text(session: Session, query: Screen, analyze: bool) -> str:
    return explain(session.optimize(query).fragments)
