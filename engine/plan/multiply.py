"""Nodes that make several rows of one."""

import functools

from engine.plan.expr import Column, Expr
from engine.plan.node import node
from engine.plan.physical import Prel
from engine.plan.rel import Defining, Rel
from engine.plan.traits import RANDOM, Traits, physical


@node
class Repeat(Rel):
    """Each row `count` times, with its copies numbered from 0."""

    input: Rel
    count: Expr
    number: Column

    @property
    def defines(self) -> tuple[Column, ...]:
        return (self.number,)


@node
class Unnest(Rel):
    """Each row once for each place in the longest of its `lists`, numbered from 0."""

    input: Rel
    lists: tuple[Column, ...]
    elements: tuple[Column, ...]
    number: Column

    @property
    def defines(self) -> tuple[Column, ...]:
        return (*self.elements, self.number)


@node
class Expand(Defining):
    """Each row once for each variant, which gives `outputs` their values: grouping sets."""

    input: Rel
    variants: tuple[tuple[Expr, ...], ...]
    outputs: tuple[Column, ...]


@node
class RepeatPrel(Prel, Repeat):
    shared: bool = False
    """Every task has every row, and makes its own share of the copies."""

    @functools.cached_property
    def traits(self) -> Traits:
        return physical(RANDOM) if self.shared else self.input.traits


@node
class UnnestPrel(Prel, Unnest):
    pass


@node
class ExpandPrel(Prel, Expand):
    @functools.cached_property
    def traits(self) -> Traits:
        return physical(self.input.traits.distribution)
