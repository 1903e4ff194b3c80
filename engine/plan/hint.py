"""Hints: what the writer of a query asks of the optimizer."""

from __future__ import annotations

import enum
from typing import NamedTuple

from engine.plan.expr import Column
from engine.plan.node import node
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


class Hint(NamedTuple):
    """A hint is tied to columns. Every rewrite keeps those, so none has to pass the hint on."""

    kind: HintKind
    columns: frozenset[Column]
    """Those of the table, of the aggregation or of the whole FROM clause that it is about."""
    others: frozenset[Column] = frozenset()
    """For a table, those of the other tables in its FROM clause."""


@node
class Hinted(Rel):
    """Carries a SELECT's hints to the optimizer, which takes them off before all else."""

    input: Rel
    hints: tuple[Hint, ...]


def take_hints(root: Rel) -> tuple[Rel, list[Hint]]:
    """The tree without its hints, and those."""

    def bare(rel: Rel) -> Rel:
        if isinstance(rel, Hinted):
            return bare(rel.input)
        return rel.with_inputs([bare(input) for input in rel.inputs])

    hints = [hint for rel in root.walk() if isinstance(rel, Hinted) for hint in rel.hints]
    return bare(root) if hints else root, hints
