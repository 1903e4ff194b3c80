"""EXPLAIN."""

from __future__ import annotations

from dataclasses import dataclass

from engine.plan.logical import Screen
from engine.sql.statement import Source, Statement, statement


@dataclass(frozen=True)
class Explain(Statement):
    plan: Screen


@statement("EXPLAIN", "EXPLAIN PLAN FOR")
def bind(source: Source) -> Statement:
    return Explain(source.query())
