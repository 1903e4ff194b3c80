"""Rows that are computed once and read several times: shared subplans, and recursion."""

import functools
import itertools
from dataclasses import dataclass, field

from engine.plan.expr import Column
from engine.plan.node import node
from engine.plan.physical import Prel
from engine.plan.rel import Defining, ManyInputs, Rel
from engine.plan.traits import SINGLETON, Distribution, Traits, physical

new_id = itertools.count().__next__


@dataclass(frozen=True, eq=False, repr=False)
class Share:
    """A subplan that may have several readers. It reads no column of an enclosing query."""

    name: str
    rel: Rel
    columns: tuple[Column, ...]
    materialized: bool | None = None
    """What the query asked for, if it did."""
    id: int = field(default_factory=new_id)
    """Greater than that of any share which the query defines before it."""

    def __repr__(self) -> str:
        return self.name

    def read_as(self, outputs: tuple[Column, ...]) -> SharedScan:
        return SharedScan(self, tuple(range(len(outputs))), outputs)


@node
class SharedScan(Defining):
    """Some columns of a share; `outputs[i]` holds its column number `places[i]`."""

    arity = 0
    share: Share
    places: tuple[int, ...]
    outputs: tuple[Column, ...]


@node
class With(Rel):
    """The rows of `body`, which reads a share. `sources[i]` supplies its column `places[i]`."""

    arity = 2
    body: Rel
    producer: Rel
    id: int
    places: tuple[int, ...]
    sources: tuple[Column, ...]

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.body.columns


@node
class RecursiveUnion(ManyInputs, Defining):
    """The rows of the first branch, and then of the second, again and again, until it has none.
    Each time, the second finds the rows that were added last in the work table `id`."""

    branches: tuple[Rel, ...]
    sources: tuple[tuple[Column, ...], ...]
    outputs: tuple[Column, ...]
    id: int
    distinct: bool

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.outputs


@node
class WorkTable(Defining):
    arity = 0
    id: int
    outputs: tuple[Column, ...]


@node
class Spool(Rel):
    """A part of a recursion that gives the same rows in every round, and so runs once."""

    input: Rel


@node
class SharedScanPrel(Prel, Defining):
    arity = 0
    id: int
    name: str
    places: tuple[int, ...]
    outputs: tuple[Column, ...]
    distribution: Distribution

    @functools.cached_property
    def traits(self) -> Traits:
        return physical(self.distribution)


@node
class WithPrel(Prel, With):
    pass


@node
class RecursiveUnionPrel(Prel, RecursiveUnion):
    @functools.cached_property
    def traits(self) -> Traits:
        return physical(SINGLETON)


@node
class WorkTablePrel(Prel, WorkTable):
    @functools.cached_property
    def traits(self) -> Traits:
        return physical(SINGLETON)


@node
class SpoolPrel(Prel, Spool):
    pass


def work_tables_read(rel: Rel) -> set[int]:
    """The work tables that `rel` reads of recursions around it."""
    nodes = list(rel.walk())
    read = {each.id for each in nodes if isinstance(each, WorkTable)}
    return read - {each.id for each in nodes if isinstance(each, RecursiveUnion)}


def is_self_contained(rel: Rel) -> bool:
    return not rel.outer_columns and not work_tables_read(rel)
