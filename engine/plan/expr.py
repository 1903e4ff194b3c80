"""Typed scalar expressions. Every cast in them is explicit."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from engine import types
from engine.columns.ordering import Direction
from engine.columns.vector import Vector, constant
from engine.plan.node import Node, node
from engine.types import SqlType

NOT_DISTINCT = "is not distinct from"
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
NEGATED = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Expr:
    type: SqlType

    @property
    def columns(self) -> frozenset[Column]:
        """The columns that the expression reads."""
        return frozenset()

    @property
    def size(self) -> int:
        """How many parts it has when written out."""
        return 1


class Column(Expr):
    """One column of one plan. It equals only itself: the name is for people."""

    def __init__(self, name: str, type: SqlType) -> None:
        self.name, self.type = name, type

    def __repr__(self) -> str:
        return self.name

    @property
    def columns(self) -> frozenset[Column]:
        return frozenset((self,))

    def fresh(self) -> Column:
        return Column(self.name, self.type)


@node
class Literal(Node, Expr):
    """A constant. A counted type's value is its whole number: 1.50 is 150, a date is days."""

    value: Any
    type: SqlType

    def __eq__(self, other: object) -> bool:
        # Python holds 0.0 == -0.0 and NaN != NaN; as constants, it is the other way round.
        return isinstance(other, Literal) and self._spelling == other._spelling

    def __hash__(self) -> int:
        return hash(self._spelling)

    @functools.cached_property
    def _spelling(self) -> tuple[Any, SqlType]:
        return repr(self.value) if self.type.is_float else self.value, self.type

    @functools.cached_property
    def vector(self) -> Vector:
        return constant(self.type, self.value).one


@node
class Call(Node, Expr):
    """A function or operator, applied to arguments of just the types that it takes.

    `and`, `or`, `case`, `coalesce`, `in`, `cast` and `try_cast` are calls too. The arguments of
    `case` are conditions and results in turn, and last the result if no condition holds.
    """

    name: str
    args: tuple[Expr, ...]
    type: SqlType

    @functools.cached_property
    def columns(self) -> frozenset[Column]:
        return columns_of(self.args)

    @functools.cached_property
    def size(self) -> int:
        return 1 + sum([arg.size for arg in self.args])


@node
class SortKey(Node):
    column: Column
    direction: Direction = Direction()


@node
class AggregateCall(Node):
    """An aggregate function over a group's rows; with a `filter`, over those where it is TRUE."""

    output: Column
    name: str
    args: tuple[Column, ...]
    distinct: bool = False
    filter: Column | None = None
    order: tuple[SortKey, ...] = ()


TRUE = Literal(True, types.BOOLEAN)
FALSE = Literal(False, types.BOOLEAN)


def predicate(name: str, *args: Expr) -> Call:
    return Call(name, args, types.BOOLEAN)


def is_call(expr: Expr, *names: str) -> bool:
    return isinstance(expr, Call) and expr.name in names


def operands(name: str, expr: Expr) -> tuple[Expr, ...]:
    """What `expr` joins with the connective `name`; itself, if it is no such call."""
    return expr.args if isinstance(expr, Call) and expr.name == name else (expr,)


def connect(name: str, parts: Iterable[Expr]) -> Expr:
    """`parts` joined by `and` or `or`, flat and without repeats."""
    flat = tuple(dict.fromkeys(each for part in parts for each in operands(name, part)))
    if not flat:
        return TRUE if name == "and" else FALSE
    return flat[0] if len(flat) == 1 else predicate(name, *flat)


def columns_of(exprs: Iterable[Expr]) -> frozenset[Column]:
    return frozenset().union(*[expr.columns for expr in exprs])


def walk(expr: Expr) -> Iterator[Expr]:
    """`expr` and all that it contains, in reading order."""
    pending = [expr]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Call):
            pending.extend(reversed(part.args))


def substitute(expr: Expr, replacements: Mapping[Column, Expr]) -> Expr:
    if isinstance(expr, Column):
        return replacements.get(expr, expr)
    if isinstance(expr, Call) and not expr.columns.isdisjoint(replacements):
        return Call(
            expr.name, tuple([substitute(arg, replacements) for arg in expr.args]), expr.type
        )
    return expr


def map_expressions[T](value: T, change: Callable[[Expr], Expr]) -> T:
    """A copy of a plan node's field with `change` applied to each outermost expression in it."""
    result: Any = value
    if isinstance(value, Expr):
        result = change(value)
    elif type(value) is tuple:
        result = tuple([map_expressions(item, change) for item in result])
    elif isinstance(value, Node):
        result = type(value)(*map_expressions(value.field_values, change))
    return result  # type: ignore[no-any-return]


def expressions_in(value: Any) -> Iterator[Expr]:
    """The outermost expressions in a plan node's field."""
    if isinstance(value, Expr):
        yield value
    elif type(value) is tuple:
        for item in value:
            yield from expressions_in(item)
    elif isinstance(value, Node):
        yield from expressions_in(value.field_values)
