"""Functions that choose among their arguments."""

import functools
from collections.abc import Sequence

from engine.columns.batch import Batch
from engine.columns.combine import choose
from engine.columns.vector import Vector, both
from engine.errors import DataError
from engine.functions.casts import cast_vector
from engine.functions.coerce import cast, common_type
from engine.functions.comparison import compare, null_mask
from engine.functions.evaluate import Evaluator
from engine.functions.registry import Lenient, Signature, macro, scalar
from engine.plan.expr import Call, Expr, Literal
from engine.types import BOOLEAN, NULL, VARCHAR, SqlType


def all_alike(args: Sequence[Expr]) -> Signature | None:
    common = common_type(args) if args else None
    return Lenient((common,) * len(args), common) if common else None


@macro("coalesce")
def coalesce(first: Expr, *others: Expr) -> Expr | None:
    """The first argument that is not NULL. Those after it are not computed."""
    type = common_type([first, *others])
    return (
        Call("coalesce", tuple(cast(arg, type) for arg in (first, *others)), type) if type else None
    )


@macro("ifnull")
def if_null(value: Expr, otherwise: Expr) -> Expr | None:
    """`coalesce` of two arguments."""
    return coalesce(value, otherwise)


@macro("if")
def if_then(condition: Expr, then: Expr, otherwise: Expr) -> Expr | None:
    """A CASE with one condition."""
    type = common_type([then, otherwise])
    if type is None:
        return None
    return Call("case", (cast(condition, BOOLEAN), cast(then, type), cast(otherwise, type)), type)


def _first_as_it_is(args: Sequence[Expr]) -> Signature | None:
    common = common_type(args, equality=True) if len(args) == 2 else None
    return Lenient((args[0].type, common), args[0].type) if common else None


@scalar("nullif", typer=_first_as_it_is, strict=False, cheap=True)
def null_if(_type: SqlType, value: Vector, other: Vector) -> Vector:
    """NULL if the two are equal, and else the first."""
    equal = compare("=", cast_vector(value, other.type), other)
    return value.masked(~equal | null_mask(other))


def _extreme(name: str, _type: SqlType, *values: Vector) -> Vector:
    def better(best: Vector, other: Vector) -> Vector:
        wins = compare(name, other, best)
        if both(best.valid, other.valid) is not None:
            wins = (wins | null_mask(best)) & ~null_mask(other)
        return choose(wins, other, best)

    return functools.reduce(better, values)


for _name, _test in (("least", "<"), ("greatest", ">")):
    _doc = f"The {_name} argument that is not NULL."
    scalar(_name, typer=all_alike, strict=False, doc=_doc)(functools.partial(_extreme, _test))


@macro("typeof")
def type_of(value: Expr) -> Expr:
    """The name of the type."""
    name = '"NULL"' if value.type is NULL else str(value.type)
    return Call("cast", (Literal(name, VARCHAR),), VARCHAR)


@scalar("error", args=(VARCHAR,), returns=NULL, volatile=True)
def error(batch: Batch, message: Expr) -> Vector:
    """Fails the query with a message."""
    raise DataError(str(Evaluator(batch)(message).item(0)))
