"""Declare aggregate functions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from engine.columns.vector import Vector
from engine.functions.registry import Signature, Typer, choose
from engine.plan.expr import Expr


class AggregateBuilder(Protocol):
    """Adds an aggregate over the same rows to the query, and returns its result."""

    def __call__(self, name: str, *args: Expr) -> Expr: ...


@dataclass(frozen=True)
class AggregateFunction:
    """One overload of an aggregate. It has a `reduce` or else an `expand`."""

    typer: Typer
    doc: str
    reduce: Callable[..., Vector] | None = None
    """Takes the result type, the `Groups` and the arguments; returns a value for each group."""
    merge: str | None = None
    """The aggregate that combines results for parts of a group. None: it needs the whole group."""
    skips_nulls: bool = True
    """Rows with a NULL argument never reach `reduce`."""
    ordered: bool = False
    """The order of the rows matters."""
    expand: Callable[..., Expr] | None = None
    """Takes an `AggregateBuilder` and the arguments; returns an expression of other aggregates."""


AGGREGATES: dict[str, list[AggregateFunction]] = defaultdict(list)


def aggregate[F: Callable[..., Any]](
    *names: str, typer: Typer, merge: str | None, skips_nulls: bool = True, ordered: bool = False
) -> Callable[[F], F]:
    """Declare an aggregate that is computed directly."""

    def declare(reduce: F) -> F:
        function = AggregateFunction(
            typer, reduce.__doc__ or "", reduce, merge, skips_nulls, ordered
        )
        for name in names:
            AGGREGATES[name].append(function)
        return reduce

    return declare


def derived_aggregate[F: Callable[..., Any]](
    *names: str, typer: Typer, ordered: bool = False
) -> Callable[[F], F]:
    """Declare an aggregate in terms of others, from which it inherits running in phases."""

    def declare(expand: F) -> F:
        for name in names:
            AGGREGATES[name].append(
                AggregateFunction(typer, expand.__doc__ or "", ordered=ordered, expand=expand)
            )
        return expand

    return declare


def choose_aggregate(name: str, args: Sequence[Expr]) -> tuple[AggregateFunction, Signature]:
    return choose(name, AGGREGATES[name], args)
