"""Declare scalar functions, and choose the overload that fits a call."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from engine.errors import BindError, did_you_mean
from engine.functions.coerce import cast, implicit_cost
from engine.plan.expr import Call, Expr, walk
from engine.types import SqlType

F = TypeVar("F", bound=Callable[..., Any])


class Signature(NamedTuple):
    parameters: tuple[SqlType, ...]
    returns: SqlType


# Works out a generic function's signature for some arguments; None if it does not take them.
Typer = Callable[[Sequence[Expr]], Signature | None]


class Overload(Protocol):
    @property
    def typer(self) -> Typer: ...


Chosen = TypeVar("Chosen", bound=Overload)


@dataclass(frozen=True)
class Scalar:
    """One overload of a function.

    `run` takes the result type and a vector for each argument. It returns a vector, a NumPy array
    or an Arrow array.
    """

    run: Callable[..., Any]
    typer: Typer
    doc: str
    strict: bool
    """A NULL argument gives NULL. `run` may ignore NULLs, and even raise on what they hold."""
    cheap: bool
    """It costs about as much as copying its arguments."""
    volatile: bool
    """It may give different results for the same arguments."""


SCALARS: dict[str, list[Scalar]] = defaultdict(list)


def scalar(
    *names: str,
    args: tuple[SqlType, ...] = (),
    returns: SqlType | None = None,
    typer: Typer | None = None,
    strict: bool = True,
    cheap: bool = False,
    volatile: bool = False,
) -> Callable[[F], F]:
    """Declare an overload, by `args` and `returns` or else by a `typer`.

    The function gets its arguments already cast. With a `typer`, the result type comes first.
    """

    def declare(function: F) -> F:
        run = function if typer else lambda _type, *vectors: function(*vectors)
        types_of = typer or fixed(args, returns)
        for name in names:
            SCALARS[name].append(
                Scalar(run, types_of, function.__doc__ or "", strict, cheap, volatile)
            )
        return function

    return declare


def fixed(parameters: tuple[SqlType, ...], returns: SqlType | None) -> Typer:
    assert returns is not None
    signature = Signature(parameters, returns)
    return lambda args: signature if len(args) == len(parameters) else None


def call(name: str, *args: Expr) -> Call:
    """A call of the best overload, with its arguments cast."""
    if name not in SCALARS:
        raise BindError(f'function "{name}" does not exist', hint=did_you_mean(name, SCALARS))
    _, (parameters, returns) = choose(name, SCALARS[name], args)
    return Call(name, tuple(map(cast, args, parameters)), returns)


@functools.lru_cache(maxsize=4096)
def overload_of(call: Call) -> Scalar:
    return choose(call.name, SCALARS[call.name], call.args)[0]


def choose(
    name: str, overloads: Iterable[Chosen], args: Sequence[Expr]
) -> tuple[Chosen, Signature]:
    """The overload that needs the cheapest casts; among equals, the first declared."""
    best: tuple[int, Chosen, Signature] | None = None
    for overload in overloads:
        if (signature := overload.typer(args)) is None:
            continue
        costs = list(map(implicit_cost, args, signature.parameters))
        if None not in costs and (cost := sum(filter(None, costs))) < (best[0] if best else 10**9):
            best = cost, overload, signature
    if best is None:
        given = ", ".join(str(arg.type) for arg in args)
        raise BindError(f'"{name}" does not take ({given})', hint="add a cast")
    return best[1], best[2]


def is_volatile(expr: Expr) -> bool:
    calls = (each for each in walk(expr) if isinstance(each, Call))
    return any(overload.volatile for each in calls for overload in SCALARS.get(each.name, ()))
