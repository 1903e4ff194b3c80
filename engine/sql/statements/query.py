"""Queries: every statement that no other binder claims."""

from dataclasses import dataclass

from engine.plan.logical import Screen
from engine.sql.statement import Source, Statement, statement


@dataclass(frozen=True)
class Query(Statement):
    plan: Screen


@statement("")
def bind(source: Source) -> Statement:
    return Query(source.query())
