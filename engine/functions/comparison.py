"""Comparisons and logic."""

import functools
import operator
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from engine.columns import exact
from engine.columns.vector import Constant, Vector, both, buffer_bits
from engine.columns.words import as_bytes, as_counted
from engine.functions.coerce import common_type, ordering_type
from engine.functions.registry import Lenient, Signature, scalar
from engine.kernels.jit import Array
from engine.plan.expr import NOT_DISTINCT, Expr, Literal
from engine.types import BOOLEAN, SqlType

_COMPARISONS = {
    "=": (operator.eq, pc.equal),
    "<>": (operator.ne, pc.not_equal),
    "<": (operator.lt, pc.less),
    "<=": (operator.le, pc.less_equal),
    ">": (operator.gt, pc.greater),
    ">=": (operator.ge, pc.greater_equal),
}


def comparable(args: Sequence[Expr], equality: bool = True) -> Signature | None:
    common = common_type(args, equality) if equality else ordering_type(args)
    if len(args) != 2 or common is None:
        return None
    # Exact numbers of one scale compare as they are, so a column keeps its statistics and hash.
    parameters = (
        arg.type
        if arg.type.is_exact
        and common.is_exact
        and arg.type.scale == common.scale
        and not isinstance(arg, Literal)
        else common
        for arg in args
    )
    return Lenient(tuple(parameters), BOOLEAN)


def compare(name: str, left: Vector, right: Vector) -> Array:
    """NaN equals itself and is greater than all other numbers. Strings compare by their bytes."""
    on_numbers, on_strings = _COMPARISONS[name]
    if left.type.is_nested:
        left, right = as_bytes(left), as_bytes(right)
    if left.type.is_bytes:
        other = right.one.array[0] if isinstance(right, Constant) else right.array
        return buffer_bits(on_strings(left.array, other), 1)
    if left.type.is_float:
        a, b = left.values, right.operand
        if not (np.isnan(a).any() or np.isnan(b).any()):
            mask: Array = on_numbers(a, b)
            return mask
    return exact.compare(on_numbers, as_counted(left), as_counted(right))


def _compare(name: str, _type: SqlType, left: Vector, right: Vector) -> Array:
    return compare(name, left, right)


for _name in _COMPARISONS:
    _typer = functools.partial(comparable, equality=_name in ("=", "<>"))
    scalar(_name, typer=_typer, cheap=True)(functools.partial(_compare, _name))


@scalar(NOT_DISTINCT, typer=comparable, strict=False, cheap=True)
def not_distinct(_type: SqlType, left: Vector, right: Vector) -> Array:
    """As `=`, but NULL equals NULL and differs from all else."""
    equal, valid = compare("=", left, right), both(left.valid, right.valid)
    return equal if valid is None else (equal & valid) | (null_mask(left) & null_mask(right))


def _any_value(args: Sequence[Expr]) -> Signature | None:
    return Signature((args[0].type,), BOOLEAN) if len(args) == 1 else None


@scalar("is null", typer=_any_value, strict=False, cheap=True)
def is_null(_type: SqlType, value: Vector) -> Array:
    return null_mask(value)


@scalar("not", args=(BOOLEAN,), returns=BOOLEAN, cheap=True)
def negate(value: Vector) -> Array:
    return ~value.values


def null_mask(vector: Vector) -> Array:
    valid = vector.valid
    return np.zeros(len(vector), np.bool_) if valid is None else ~valid
