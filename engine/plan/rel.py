"""What logical and physical plan nodes have in common."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

from engine.plan.expr import Column, Expr, columns_of, expressions_in, map_expressions
from engine.plan.node import Node, derived, node
from engine.plan.traits import NONE, Traits


class Rel(Node):
    """A relation. Its inputs are its first `arity` fields; it finds columns by identity."""

    arity: ClassVar[int] = 1
    pattern_class: ClassVar[type[Rel]]
    """The class by which patterns know the node: its own, unless it stands in for another."""

    def __init_subclass__(cls, stands_for: type[Rel] | None = None) -> None:
        cls.pattern_class = stands_for or cls

    @classmethod
    def own_rules(cls) -> Iterable[Any]:
        """The rules that a planner takes on when it first meets a node of this class."""
        return ()

    @derived
    def inputs(self) -> tuple[Rel, ...]:
        return self.field_values[: self.arity]

    @property
    def attributes(self) -> tuple[Any, ...]:
        """The fields that are not inputs."""
        return self.field_values[self.arity :]

    def rebuilt(self, inputs: Sequence[Rel], attributes: Sequence[Any]) -> Self:
        return type(self)(*inputs, *attributes)

    @derived
    def columns(self) -> tuple[Column, ...]:
        """By default, those of the inputs and then those that the node defines."""
        return (*[column for input in self.inputs for column in input.columns], *self.defines)

    @derived
    def column_set(self) -> frozenset[Column]:
        return frozenset(self.columns)

    @property
    def defines(self) -> tuple[Column, ...]:
        """The columns that come into being here."""
        return ()

    @derived
    def uses(self) -> frozenset[Column]:
        """The columns that this node reads: from its inputs or, if correlated, from outside."""
        return columns_of(expressions_in(self.attributes)).difference(self.defines)

    @derived
    def outer_columns(self) -> frozenset[Column]:
        """The columns of enclosing queries that this tree reads."""
        read = self.uses.union(*(input.outer_columns for input in self.inputs))
        return read.difference(*(input.column_set for input in self.inputs))

    @derived
    def traits(self) -> Traits:
        return Traits(NONE)

    def with_inputs(self, inputs: Sequence[Rel]) -> Self:
        if all(map(operator.is_, inputs, self.inputs, strict=True)):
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

    @derived
    def inputs(self) -> tuple[Rel, ...]:
        inputs: tuple[Rel, ...] = self.field_values[0]
        return inputs

    def rebuilt(self, inputs: Sequence[Rel], attributes: Sequence[Any]) -> Self:
        return type(self)(*[tuple(inputs), *attributes])


class Defining(Rel):
    """A node whose `outputs` field has the columns that it defines."""

    outputs: tuple[Column, ...]

    @property
    def defines(self) -> tuple[Column, ...]:
        return self.outputs


@node
class Alternatives(ManyInputs):
    """Expressions that give the same rows, the likeliest first. The search chooses among them."""

    choices: tuple[Rel, ...]

    @derived
    def columns(self) -> tuple[Column, ...]:
        return self.choices[0].columns


def first_choices(rel: Rel) -> Rel:
    """The tree with only the first of any alternatives."""
    if isinstance(rel, Alternatives):
        return first_choices(rel.choices[0])
    return rel.with_inputs([first_choices(input) for input in rel.inputs])
