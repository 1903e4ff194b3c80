"""What logical and physical plan nodes have in common."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

from engine.plan.expr import Column, Expr, columns_of, expressions_in, map_expressions
from engine.plan.node import Node
from engine.plan.traits import NONE, Traits


class Rel(Node):
    """A relation. Its inputs are its first `arity` fields; it finds columns by identity."""

    arity: ClassVar[int] = 1

    @property
    def inputs(self) -> tuple[Rel, ...]:
        return self.field_values[: self.arity]

    @property
    def attributes(self) -> tuple[Any, ...]:
        """The fields that are not inputs."""
        return self.field_values[self.arity :]

    def rebuilt(self, inputs: Sequence[Rel], attributes: Sequence[Any]) -> Self:
        return type(self)(*inputs, *attributes)

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        """By default, those of the inputs and then those that the node defines."""
        return (*(column for input in self.inputs for column in input.columns), *self.defines)

    @functools.cached_property
    def column_set(self) -> frozenset[Column]:
        return frozenset(self.columns)

    @property
    def defines(self) -> tuple[Column, ...]:
        """The columns that come into being here."""
        return ()

    @functools.cached_property
    def uses(self) -> frozenset[Column]:
        """The columns that this node reads: from its inputs or, if correlated, from outside."""
        return columns_of(expressions_in(self.attributes)).difference(self.defines)

    @functools.cached_property
    def outer_columns(self) -> frozenset[Column]:
        """The columns of enclosing queries that this tree reads."""
        read = self.uses.union(*(input.outer_columns for input in self.inputs))
        return read.difference(*(input.column_set for input in self.inputs))

    @functools.cached_property
    def traits(self) -> Traits:
        return Traits(NONE)

    def with_inputs(self, inputs: Sequence[Rel]) -> Self:
        if all(new is old for new, old in zip(inputs, self.inputs, strict=True)):
            return self
        return self.rebuilt(inputs, self.attributes)

    def with_expressions(self, change: Callable[[Expr], Expr]) -> Self:
        attributes = map_expressions(self.attributes, change)
        return self if attributes == self.attributes else self.rebuilt(self.inputs, attributes)

    def walk(self) -> Iterator[Rel]:
        """This node and all below it, parents first."""
        pending: list[Rel] = [self]
        while pending:
            yield (rel := pending.pop())
            pending.extend(reversed(rel.inputs))


class ManyInputs(Rel):
    """A relation whose first field is a tuple of inputs."""

    @property
    def inputs(self) -> tuple[Rel, ...]:
        inputs: tuple[Rel, ...] = self.field_values[0]
        return inputs

    def rebuilt(self, inputs: Sequence[Rel], attributes: Sequence[Any]) -> Self:
        return type(self)(*[tuple(inputs), *attributes])
