"""Hints: what the writer of a query asks of the optimizer."""

import enum

from engine.plan.expr import Column
from engine.plan.node import Node, derived, node
from engine.plan.rel import Rel


class HintKind(enum.Enum):
    BROADCAST = enum.auto()
    SHUFFLE_HASH = enum.auto()
    MERGE_JOIN = enum.auto()
    NESTED_LOOP = enum.auto()
    HASH_AGG = enum.auto()
    STREAM_AGG = enum.auto()
    JOIN_ORDER = enum.auto()

    @property
    def names_tables(self) -> bool:
        return self not in (HintKind.HASH_AGG, HintKind.STREAM_AGG, HintKind.JOIN_ORDER)


@node
class Hint(Node):
    """A hint is tied to columns. Every rewrite keeps those, so none has to pass the hint on."""

    kind: HintKind
    columns: tuple[Column, ...]
    """Those of the table, of the aggregation or of the whole FROM clause that it is about."""
    others: tuple[Column, ...] = ()
    """For a table, those of the other tables in its FROM clause."""


@node
class Hinted(Rel):
    """Carries a SELECT's hints to the optimizer, which takes them off before all else."""

    input: Rel
    hints: tuple[Hint, ...]

    @derived
    def uses(self) -> frozenset[Column]:
        return frozenset()
