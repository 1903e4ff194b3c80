"""EXPLAIN, in Drill's forms and with ANALYZE."""

import enum
from dataclasses import dataclass

from engine.plan.logical import Screen
from engine.sql.statement import Source, Statement, statement


class Detail(enum.Enum):
    """What EXPLAIN prints, and the words that ask for it."""

    PHYSICAL = "WITH IMPLEMENTATION"
    LOGICAL = "WITHOUT IMPLEMENTATION"
    ALL_ATTRIBUTES = "INCLUDING ALL ATTRIBUTES"
    ANALYZE = "ANALYZE"


@dataclass(frozen=True)
class Explain(Statement):
    plan: Screen
    details: frozenset[Detail]


@statement("EXPLAIN", "EXPLAIN PLAN")
def bind(source: Source) -> Statement:
    details = set()
    while detail := next((each for each in Detail if source.after(*each.value.split())), None):
        details.add(detail)
        source = source.part(len(detail.value.split()))
    return Explain((source.after("FOR") or source).query(), frozenset(details))
