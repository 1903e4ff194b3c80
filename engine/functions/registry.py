"""Declare scalar functions, and choose the overload that fits a call."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from engine.columns.combine import interleave
from engine.columns.grouping import group_rows
from engine.columns.rows import sort_by_bucket
from engine.columns.vector import Constant, Numbers, Vector
from engine.errors import BindError, DataError, Error, UnsupportedError
from engine.functions.coerce import TIMELINE, cast, implicit_cost
from engine.kernels.jit import Array
from engine.plan.expr import Call, Expr, walk
from engine.types import BIGINT, INTERVAL, SqlType

# Arguments that DuckDB's function of the same name takes, and Tephra's does not.
_LACKING_FORMS = re.compile(
    r"""
    (array_cat|array_concat|list_cat|list_concat|row)\(\)|array_length\(.*\[\],\ \w*INT\w*\)
    |char(acter)?_length\(.*\[\]\)|dayofmonth\(INTERVAL\)|decode\(BLOB,\ VARCHAR\)
    |histogram\(.*,\ .*\[\]\)|make_date\(STRUCT.*|make_timestamptz\(\w*INT\w*\)
    |repeat\((BLOB|.*\[\]),\ \w*INT\w*\)|reservoir_quantile\(.*,\ .*,\ \w*INT\w*\)
    |time_bucket\(INTERVAL,\ TIME\b.*|timezone(_hour|_minute)?\(TIME\)
    """,
    re.VERBOSE,
)
_FORCED_COST = 1000


class Signature(NamedTuple):
    parameters: tuple[SqlType, ...]
    returns: SqlType

    def cast_arguments(self, args: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(map(cast, args, self.parameters, strict=True))


# Works out a generic function's signature for some arguments; None if it does not take them.
Typer = Callable[[Sequence[Expr]], Signature | None]


class Lenient(Signature):
    """A signature whose arguments are cast even where a cast usually has to be asked for."""


class Overload(Protocol):
    @property
    def typer(self) -> Typer: ...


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
    on_calendar: bool
    """It computes with dates or timestamps, and is never given infinite ones."""


SCALARS: dict[str, list[Scalar]] = defaultdict(list)
# Functions that are rewritten into others. Each takes the arguments, and gives None to decline.
MACROS: dict[str, list[Callable[..., Expr | None]]] = defaultdict(list)


def scalar[F: Callable[..., Any]](
    *names: str,
    args: tuple[SqlType, ...] = (),
    returns: SqlType | None = None,
    typer: Typer | None = None,
    strict: bool = True,
    cheap: bool = False,
    volatile: bool = False,
    doc: str | None = None,
) -> Callable[[F], F]:
    """Declare an overload, by `args` and `returns` or else by a `typer`.

    The function gets its arguments already cast. With a `typer`, the result type comes first. A
    volatile one gets the batch, and its arguments as expressions.
    """

    def declare(function: F) -> F:
        run = function if typer else _ignoring_type(function)
        types_of = typer or fixed(args, returns)
        on_calendar = any(type in TIMELINE for type in args)
        for name in names:
            SCALARS[name].append(
                Scalar(
                    run, types_of, doc or _doc_of(function), strict, cheap, volatile, on_calendar
                )
            )
        return function

    return declare


def macro[F: Callable[..., Any]](*names: str) -> Callable[[F], F]:
    """Declare a function in terms of others. It is tried before any overload of the same name."""

    def declare(expand: F) -> F:
        for name in names:
            MACROS[name].append(expand)
        return expand

    return declare


def per_value(*places: int) -> Callable[[Callable[..., Any]], Callable[..., Vector]]:
    """Let a function take the arguments at `places`, such as a pattern, as Python values.

    Should they vary, it runs once for each distinct combination, on the rows that have it. It
    must return a vector.
    """

    def decorate(function: Callable[..., Vector]) -> Callable[..., Vector]:
        def once(args: Sequence[Any], rows: Array | None) -> Vector:
            given = list(args)
            for place, arg in enumerate(args):
                if isinstance(arg, Vector) and place in places:
                    given[place] = arg.item(0 if rows is None else int(rows[0]))
                    if given[place] is None:
                        raise DataError("an argument that must have a value is NULL")
                elif isinstance(arg, Vector) and rows is not None:
                    given[place] = arg.take(rows)
            return function(*given)

        @functools.wraps(function)
        def run(*args: Any) -> Vector:
            keys = [arg for n, arg in enumerate(args) if n in places and isinstance(arg, Vector)]
            if all(isinstance(key, Constant) for key in keys):
                return once(args, None)
            # A month equals thirty days, but is not the same argument.
            months = [key.values["months"].copy() for key in keys if key.type is INTERVAL]
            keys += [Numbers(BIGINT, each) for each in months]
            groups = group_rows(keys, len(keys[0]))
            rows, starts = sort_by_bucket(groups.ids, groups.count)
            parts = [(each, once(args, each)) for each in np.split(rows, starts[1:-1])]
            return interleave(parts[0][1].type, len(rows), parts)

        return run

    return decorate


def fixed(parameters: tuple[SqlType, ...], returns: SqlType | None) -> Typer:
    assert returns is not None
    signature = Signature(parameters, returns)
    return lambda args: signature if len(args) == len(parameters) else None


def call(name: str, *args: Expr) -> Call:
    """A call of the best overload, with its arguments cast."""
    assert name in SCALARS, name
    _, signature = choose(name, SCALARS[name], args)
    return Call(name, signature.cast_arguments(args), signature.returns)


@functools.lru_cache(maxsize=4096)
def overload_of(call: Call) -> Scalar:
    return choose(call.name, SCALARS[call.name], call.args)[0]


def choose[Chosen: Overload](
    name: str, overloads: Iterable[Chosen], args: Sequence[Expr]
) -> tuple[Chosen, Signature]:
    """The overload that needs the cheapest casts; among equals, the first declared."""
    best: tuple[int, Chosen, Signature] | None = None
    for overload in overloads:
        if (signature := overload.typer(args)) is None:
            continue
        costs = list(map(implicit_cost, args, signature.parameters, strict=True))
        if isinstance(signature, Lenient):
            costs = [_FORCED_COST if cost is None else cost for cost in costs]
        if None not in costs and (cost := sum(filter(None, costs))) < (best[0] if best else 10**9):
            best = cost, overload, signature
            if not cost:
                break
    if best is None:
        raise refusal(name, args)
    return best[1], best[2]


def refusal(name: str, args: Sequence[Expr]) -> Error:
    given = ", ".join(str(arg.type) for arg in args)
    if _LACKING_FORMS.fullmatch(f"{name}({given})"):
        return UnsupportedError(f'"{name}" is not supported for ({given})')
    return BindError(f'"{name}" does not take ({given})', hint="add a cast")


def is_volatile(expr: Expr) -> bool:
    calls = (each for each in walk(expr) if isinstance(each, Call))
    return any(overload.volatile for each in calls for overload in SCALARS.get(each.name, ()))


def _ignoring_type(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(lambda _type, *vectors: function(*vectors))


def _doc_of(function: Callable[..., Any]) -> str:
    return "" if isinstance(function, functools.partial) else function.__doc__ or ""
