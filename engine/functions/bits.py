"""Operators on the bits of integers, in two's complement."""

import functools
from collections.abc import Sequence

import numpy as np

from engine import types
from engine.columns import exact, widths
from engine.columns.combine import concat
from engine.columns.vector import Numbers, Vector
from engine.errors import DataError
from engine.functions.arithmetic import numeric
from engine.functions.registry import Signature, scalar
from engine.functions.rounding import signs
from engine.kernels.jit import Array
from engine.plan.expr import Expr
from engine.types import HUGEINT, TINYINT, SqlType


def integers(args: Sequence[Expr], arity: int = 2) -> Signature | None:
    signature = numeric(args, arity)
    return signature if signature and signature.returns.is_integer else None


def _bitwise(combine: np.ufunc, type: SqlType, left: Vector, right: Vector) -> Vector:
    a, b = widths.common_width(left.values, right.values)
    return exact.checked(type, combine(a.view(np.uint8), b.view(np.uint8)).view(a.dtype))


scalar("&", typer=integers, cheap=True)(functools.partial(_bitwise, np.bitwise_and))
scalar("|", typer=integers, cheap=True)(functools.partial(_bitwise, np.bitwise_or))
scalar("xor", typer=integers, cheap=True, doc="The bits that are set in just one of two integers.")(
    functools.partial(_bitwise, np.bitwise_xor)
)


@scalar("~", typer=functools.partial(integers, arity=1), cheap=True)
def invert(type: SqlType, value: Vector) -> Vector:
    return exact.subtract(type, exact.whole(sum(type.limits), len(value)), value)


@scalar("<<", typer=integers)
def shift_left(type: SqlType, value: Vector, count: Vector) -> Vector:
    if (signs(value) < 0).any() or (signs(count) < 0).any():
        raise DataError("a shift to the left takes no negative number")
    places = exact.to_floats(count)
    if ((places > 126) & (signs(value) != 0)).any():
        raise exact.overflow(type)
    return exact.multiply(type, value, _powers_of_two(places))


@scalar(">>", typer=integers)
def shift_right(type: SqlType, value: Vector, count: Vector) -> Vector:
    places = exact.to_floats(count)
    within = (places >= 0) & (places < _bit_width(type))
    if not widths.is_wide(value.values):
        return Numbers(type, (value.values >> places.clip(0, 63).astype(np.int8)) * within)
    # Division truncates where a shift rounds down; on the complement the two agree.
    negative = Numbers(TINYINT, (signs(value) < 0).view(np.int8))
    shifted = exact.divide(HUGEINT, exact.add(HUGEINT, value, negative), _powers_of_two(places))
    shifted = exact.divide(HUGEINT, shifted, _powers_of_two(places - 126))
    shifted = exact.subtract(HUGEINT, shifted, negative)
    return exact.multiply(type, shifted, Numbers(TINYINT, within.view(np.int8)))


def _powers_of_two(places: Array) -> Vector:
    exponents = places.clip(0, 126).astype(np.uint8)
    table = [exact.whole(2**n, 1) for n in range(int(exponents.max()) + 1)]
    return concat(HUGEINT, table).take(exponents)


def _bit_width(type: SqlType) -> int:
    return (type.limits[1] - type.limits[0]).bit_length()


def _counted_bits(args: Sequence[Expr]) -> Signature | None:
    if (signature := integers(args, 1)) is None:
        return None
    type = signature.returns
    return Signature((type,), types.SMALLINT if type in (HUGEINT, types.UBIGINT) else TINYINT)


@scalar("bit_count", typer=_counted_bits)
def bit_count(_type: SqlType, value: Vector) -> Array:
    """How many bits are set."""
    wide = widths.resize(value.values, widths.WIDE)
    ones = np.bitwise_count(wide.view(np.uint64)).reshape(-1, 2).sum(axis=1, dtype=np.int16)
    return np.asarray(ones - (wide["high"] < 0) * (128 - _bit_width(value.type)))
