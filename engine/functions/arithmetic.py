"""The arithmetic operators. Exact types raise on overflow; floats follow IEEE 754."""

import operator
from collections.abc import Sequence

import numpy as np

from engine import types
from engine.columns import exact
from engine.columns.vector import Numbers, Vector
from engine.errors import DataError
from engine.functions.coerce import common_type, wider
from engine.functions.registry import Signature, call, macro, scalar
from engine.kernels.jit import Array
from engine.plan.expr import Expr, Literal
from engine.types import MAX_PRECISION, SqlType

# DuckDB keeps a product in 64 bits, and checks for overflow, if its operands were.
_NARROW_PRECISION = 18


def numeric(args: Sequence[Expr], arity: int = 2) -> Signature | None:
    """The arguments and the result have the arguments' common type."""
    if len(args) != arity or any(arg.type in (types.BOOLEAN, types.VARCHAR) for arg in args):
        return None
    common = common_type(args)
    if common is types.NULL:
        common = types.BIGINT
    if common and common.is_integer and all(arg.type not in (common, types.NULL) for arg in args):
        # A signed and an unsigned type meet in the widest that is not slow.
        common = wider(common, types.BIGINT)
    return Signature((common,) * arity, common) if common and common.is_numeric else None


def unary(args: Sequence[Expr]) -> Signature | None:
    return numeric(args, arity=1)


def _additive(args: Sequence[Expr]) -> Signature | None:
    signature = numeric(args)
    if signature is None or not signature.returns.is_decimal:
        return signature
    scale = max(arg.type.scale for arg in args)
    digits = max(arg.type.precision - arg.type.scale for arg in args)
    result = types.decimal(min(digits + scale + 1, MAX_PRECISION), scale)
    return Signature(tuple(a.type if _has_scale(a, scale) else result for a in args), result)


def _multiplicative(args: Sequence[Expr]) -> Signature | None:
    signature = numeric(args)
    if signature is None or not signature.returns.is_decimal:
        return signature
    parameters = tuple(arg.type if arg.type.is_exact else signature.returns for arg in args)
    scale = sum(type.scale for type in parameters)
    if scale > MAX_PRECISION:
        return None
    precision = sum(type.precision for type in parameters)
    narrow = max(arg.type.precision for arg in args) <= _NARROW_PRECISION > scale
    limit = _NARROW_PRECISION if narrow else MAX_PRECISION
    return Signature(parameters, types.decimal(min(precision, limit), scale))


def _fractional(args: Sequence[Expr]) -> Signature | None:
    signature = numeric(args)
    if signature is None or signature.returns.is_float:
        return signature
    return Signature((types.DOUBLE, types.DOUBLE), types.DOUBLE)


def _integral(args: Sequence[Expr]) -> Signature | None:
    signature = numeric(args)
    return _fractional(args) if signature and signature.returns.is_decimal else signature


@macro("%", "mod")
def _remainder_beyond_decimals(left: Expr, right: Expr) -> Expr | None:
    given = left.type, right.type
    digits = max(type.precision - type.scale for type in given) + max(t.scale for t in given)
    is_beyond = all(type.is_exact for type in given) and digits > MAX_PRECISION
    return call("$remainder", left, right) if is_beyond else None


@scalar("$remainder", args=(types.DOUBLE, types.DOUBLE), returns=types.DOUBLE)
def _checked_remainder(left: Vector, right: Vector) -> Array:
    return np.asarray(np.fmod(left.operand, divisor(right)))


def divisor(value: Vector) -> Array:
    if not value.operand.all():
        raise DataError("division by zero")
    return value.values


@macro("+", "-", "*", "%")
def _decimal_with_null(left: Expr, right: Expr) -> Expr | None:
    given = left.type, right.type
    is_null = types.NULL in given and any(type.is_decimal for type in given)
    return Literal(None, types.NULL) if is_null else None


def _has_scale(arg: Expr, scale: int) -> bool:
    return arg.type.is_exact and arg.type.scale == scale


@scalar("+", typer=_additive, cheap=True)
def add(type: SqlType, left: Vector, right: Vector) -> Vector | Array:
    return left.operand + right.operand if type.is_float else exact.add(type, left, right)


@scalar("-", typer=_additive, cheap=True)
def subtract(type: SqlType, left: Vector, right: Vector) -> Vector | Array:
    return left.operand - right.operand if type.is_float else exact.subtract(type, left, right)


@scalar("*", typer=_multiplicative, cheap=True)
def multiply(type: SqlType, left: Vector, right: Vector) -> Vector | Array:
    return left.operand * right.operand if type.is_float else exact.multiply(type, left, right)


@scalar("/", typer=_fractional, cheap=True)
def divide(_type: SqlType, left: Vector, right: Vector) -> Array:
    """The quotient as a float, also of integers: 7 / 2 is 3.5, and 7 / 0 is infinity."""
    return left.operand / right.operand


@scalar("//", typer=_integral)
def divide_whole(type: SqlType, left: Vector, right: Vector) -> Vector | Array:
    """The quotient of integers, truncated towards zero."""
    return left.operand / divisor(right) if type.is_float else exact.divide(type, left, right)


@scalar("%", "mod", typer=numeric)
def remainder(type: SqlType, left: Vector, right: Vector) -> Vector | Array:
    """The remainder, with the sign of the dividend."""
    if type.is_float:
        rest: Array = np.fmod(left.operand, right.operand)
        return rest
    return exact.remainder(type, left, right)


@scalar("-", typer=unary, cheap=True)
def negative(type: SqlType, value: Vector) -> Vector | Array:
    return (
        -value.values if type.is_float else exact.subtract(type, exact.whole(0, len(value)), value)
    )


@scalar("abs", typer=unary, cheap=True)
def absolute(type: SqlType, value: Vector) -> Vector | Array:
    """The distance from zero."""
    return np.abs(value.values) if type.is_float else exact_distance(type, value)


def exact_distance(type: SqlType, value: Vector) -> Vector:
    below = exact.compare(operator.lt, value, exact.whole(0, len(value)))
    return exact.multiply(type, value, Numbers(types.TINYINT, 1 - 2 * below.view(np.int8)))
