"""Rounding."""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from engine import types
from engine.columns import exact
from engine.columns.rows import true_rows
from engine.columns.vector import Numbers, Vector
from engine.functions.casts import product_error, round_half_away
from engine.functions.evaluate import constant_value
from engine.functions.registry import Signature, per_value, scalar
from engine.kernels.jit import Array
from engine.plan.expr import Expr
from engine.types import BIGINT, DOUBLE, HUGEINT, INTEGER, MAX_PRECISION, TINYINT, SqlType

# From a truncated quotient, what is left over and the divisor: the rows to move away from zero.
Rounder = Callable[[Vector, Vector, int], Array]


def signs(vector: Vector) -> Array:
    zero = exact.whole(0, len(vector))
    above, below = (exact.compare(test, vector, zero) for test in (operator.gt, operator.lt))
    return above.view(np.int8) - below.view(np.int8)


def _to_whole(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 1:
        return None
    type = args[0].type
    return _to_digits(args) if type.is_decimal or type.is_float else Signature((DOUBLE,), DOUBLE)


def _to_digits(args: Sequence[Expr], carries: bool = True) -> Signature | None:
    if len(args) not in (1, 2):
        return None
    type = result = args[0].type
    if type.is_decimal:
        digits = constant_value(args[1], INTEGER, "a DECIMAL's digits") if args[1:] else 0
        grows = carries and not type.scale and -type.precision <= (digits or 0) < 0
        result = types.decimal(
            min(type.precision + grows, MAX_PRECISION), min(max(digits or 0, 0), type.scale)
        )
    elif not type.is_numeric or type.name.startswith("U"):
        type = result = HUGEINT if type is types.UBIGINT else BIGINT
    return Signature((type, INTEGER)[: len(args)], result)


def _round(
    on_floats: Callable[[Array], Array],
    on_exact: Rounder,
    type: SqlType,
    value: Vector,
    digits: Vector | None = None,
) -> Vector:
    if not type.is_float:
        return _round_exact(0 if digits is None else digits, on_exact, type, value)
    if digits is None:
        return Numbers(type, on_floats(value.values))
    floats, places = value.values.astype(np.float64, copy=False), digits.operand.astype(np.float64)
    up, down = 10.0 ** places.clip(0), 10.0 ** (-places).clip(0)
    scaled = floats * up
    if (
        on_floats is not np.trunc
        and (ties := true_rows(np.abs(scaled - np.rint(scaled)) == 0.5)).size
    ):
        # 2.675 is held as a little less, and only its product with 100 is a half.
        error = product_error(floats[ties], np.broadcast_to(up, len(floats))[ties])
        scaled[ties] += np.sign(error) / 4
    rounded = on_floats(scaled) / up
    if (places < 0).any():
        rounded = np.where(places < 0, on_floats(floats / down) * down, rounded)
    if not (finite := np.isfinite(rounded)).all():
        rounded = np.where(finite, rounded, np.where((places < 0) & np.isfinite(floats), 0, floats))
    return Numbers(type, rounded.astype(value.values.dtype, copy=False))


@per_value(0)
def _round_exact(digits: int, away: Rounder, type: SqlType, value: Vector) -> Vector:
    dropped, rows = value.type.scale - digits, len(value)
    if dropped <= 0:
        return value
    if dropped > MAX_PRECISION:
        return Numbers(type, np.zeros(rows, np.int8))
    unit = exact.whole(10**dropped, rows)
    kept = exact.divide(HUGEINT, value, unit)
    rest = exact.subtract(HUGEINT, value, exact.multiply(HUGEINT, kept, unit))
    step = Numbers(TINYINT, signs(rest) * away(kept, rest, 10**dropped), None, (-1, 1))
    return exact.rescale(type, exact.add(HUGEINT, kept, step), max(-digits, 0))


def _beyond(rest: Vector, limit: int) -> Array:
    above = exact.compare(operator.gt, rest, exact.whole(limit, len(rest)))
    return np.asarray(above | exact.compare(operator.lt, rest, exact.whole(-limit, len(rest))))


def _half_even(kept: Vector, rest: Vector, unit: int) -> Array:
    odd = signs(exact.remainder(HUGEINT, kept, exact.whole(2, len(kept)))) != 0
    return np.asarray(_beyond(rest, unit // 2) | _beyond(rest, unit // 2 - 1) & odd)


scalar("round", typer=_to_digits, doc="To so many digits, or none; halves go away from zero.")(
    functools.partial(_round, round_half_away, lambda _, rest, unit: _beyond(rest, unit // 2 - 1))
)
scalar("round_even", "roundbankers", typer=_to_digits, doc="As `round`; halves go to even.")(
    functools.partial(_round, np.rint, _half_even)
)
_truncating = functools.partial(_to_digits, carries=False)
scalar("trunc", typer=_truncating, doc="To so many digits, or none, towards zero.")(
    functools.partial(_round, np.trunc, lambda kept, _, __: np.zeros(len(kept), np.bool_))
)


@scalar("ceil", "ceiling", typer=_to_whole)
def ceiling(type: SqlType, value: Vector) -> Vector:
    """The next whole number up."""
    return _round(np.ceil, lambda _, rest, __: signs(rest) > 0, type, value)


@scalar("floor", typer=_to_whole)
def floor(type: SqlType, value: Vector) -> Vector:
    """The next whole number down."""
    return _round(np.floor, lambda _, rest, __: signs(rest) < 0, type, value)


@scalar("even", args=(DOUBLE,), returns=DOUBLE)
def even(value: Vector) -> Array:
    """The next even number away from zero."""
    return np.asarray(np.copysign(np.ceil(np.ceil(np.abs(value.values)) / 2) * 2, value.values))


def _sign_of(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 1:
        return None
    return Signature((args[0].type if args[0].type.is_numeric else DOUBLE,), TINYINT)


@scalar("sign", typer=_sign_of, cheap=True)
def sign(_type: SqlType, value: Vector) -> Array:
    """-1, 0 or 1."""
    if not value.type.is_float:
        return signs(value)
    return (value.values > 0).view(np.int8) - (value.values < 0).view(np.int8)
