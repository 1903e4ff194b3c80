"""Arithmetic on counted types that is never wrong: compute exactly, then check the range.

The operands' bounds choose the width. While the result provably fits 64 bits, NumPy computes it
at the least width that holds it, with no check per row.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from engine.columns import widths
from engine.columns.vector import Numbers, Vector, constant
from engine.columns.widths import WIDE, Bounds
from engine.errors import DataError
from engine.kernels import wide
from engine.kernels.jit import Array
from engine.types import HUGEINT, SqlType

Comparison = Callable[[Any, Any], Any]


def add(type: SqlType, left: Vector, right: Vector) -> Vector:
    (a, b), (c, d) = left.bounds, right.bounds
    return _calculate(type, np.add, wide.ADD, left, right, (a + c, b + d))


def subtract(type: SqlType, left: Vector, right: Vector) -> Vector:
    (a, b), (c, d) = left.bounds, right.bounds
    return _calculate(type, np.subtract, wide.SUBTRACT, left, right, (a - d, b - c))


def multiply(type: SqlType, left: Vector, right: Vector) -> Vector:
    corners = [a * b for a in left.bounds for b in right.bounds]
    return _calculate(type, np.multiply, wide.MULTIPLY, left, right, (min(corners), max(corners)))


def divide(type: SqlType, left: Vector, right: Vector) -> Vector:
    """The quotient, truncated towards zero."""
    _refuse_zero(right)
    size = magnitude(left)
    if _are_natural(left, right):
        return _calculate(type, np.floor_divide, wide.DIVIDE, left, right, (0, size))
    return _calculate(type, _truncated_quotient, wide.DIVIDE, left, right, (-size, size))


def remainder(type: SqlType, left: Vector, right: Vector) -> Vector:
    """What `divide` leaves; it has the sign of `left`."""
    _refuse_zero(right)
    size = max(magnitude(left), magnitude(right))
    if widths.width_for(-size, size) is WIDE:
        return subtract(type, left, multiply(HUGEINT, divide(HUGEINT, left, right), right))
    most = max(magnitude(right) - 1, 0)
    bounds = (-most if left.bounds[0] < 0 else 0, most)
    function = _natural_remainder if _are_natural(left, right) else np.fmod
    return Numbers(type, _apply(function, left, right, (-size, size)), None, bounds)


def rescale(type: SqlType, vector: Vector, digits: int) -> Vector:
    """Multiply by 10^digits; for negative `digits`, halves round away from zero."""
    if digits == 0:
        return checked(type, vector.values, vector.bounds)
    factor = whole(10 ** abs(digits), len(vector))
    if digits > 0:
        return multiply(type, vector, factor)
    half = whole(10**-digits // 2, len(vector))
    carry = divide(HUGEINT, remainder(HUGEINT, vector, factor), half)
    return add(type, divide(HUGEINT, vector, factor), carry)


def compare(comparison: Comparison, left: Vector, right: Vector) -> Array:
    """Apply one of `operator`'s six comparisons."""
    a, b = left.operand, right.operand
    if widths.is_wide(a) or widths.is_wide(b):
        a, b = widths.common_width(a, b)
        tied = a["high"] == b["high"]
        mask = np.asarray(
            comparison(a["high"], b["high"]) & ~tied | comparison(a["low"], b["low"]) & tied
        )
    else:
        # NumPy compares with a Python integer at the array's own width.
        mask = comparison(a, b.item()) if len(b) == 1 else comparison(a, b)
    return _spread(mask, len(left))


def to_floats(vector: Vector) -> Array:
    """The whole numbers that the vector holds, unscaled, as doubles."""
    values = vector.values
    if not widths.is_wide(values):
        return values.astype(np.float64)
    low = values["low"].view(np.int64)
    floats: Array = (values["high"].astype(np.float64) + (low < 0)) * 2.0**64 + low
    return floats


def whole(value: int, length: int) -> Vector:
    return constant(HUGEINT, value, length)


def magnitude(vector: Vector) -> int:
    low, high = vector.bounds
    return max(-low, high)


def checked(type: SqlType, values: Array, bounds: Bounds | None = None) -> Vector:
    """`values` as a vector of `type`, which must be able to hold them."""
    least, most = type.limits
    if bounds is None or bounds[0] < least or bounds[1] > most or widths.is_wide(values):
        values, bounds = widths.shrink(values)
        if bounds[0] < least or bounds[1] > most:
            raise overflow(type)
    return Numbers(type, values, None, bounds)


def overflow(type: SqlType) -> DataError:
    return DataError(f"overflow: a value is out of range for {type}", hint="cast to a wider type")


def _calculate(
    type: SqlType, narrow: Any, operation: int, left: Vector, right: Vector, bounds: Bounds
) -> Vector:
    reach = max(-bounds[0], bounds[1], magnitude(left), magnitude(right))
    if widths.width_for(-reach, reach) is not WIDE:
        return checked(type, _apply(narrow, left, right, (-reach, reach)), bounds)
    a, b = (widths.resize(side.values, WIDE).view(np.int64) for side in (left, right))
    out, overflows = np.empty(len(left), WIDE), np.empty(len(left), np.bool_)
    wide.calculate(operation, a, b, out.view(np.int64), overflows)
    if overflows.any():
        raise overflow(type)
    return checked(type, out)


def _apply(function: Any, left: Vector, right: Vector, reach: Bounds) -> Array:
    dtype = widths.width_for(*reach)
    a, b = (
        widths.resize(side, dtype) if len(side) == 1 or side.itemsize > dtype.itemsize else side
        for side in (left.operand, right.operand)
    )
    return _spread(function(a, b, dtype=dtype), len(left))


def _are_natural(*vectors: Vector) -> bool:
    """Whether rounding down is rounding towards zero."""
    return all(vector.bounds[0] >= 0 for vector in vectors)


def _truncated_quotient(left: Array, right: Array, dtype: np.dtype[Any]) -> Array:
    return np.asarray(np.floor_divide(left - np.fmod(left, right, dtype=dtype), right, dtype=dtype))


def _natural_remainder(left: Array, right: Array, dtype: np.dtype[Any]) -> Array:
    """NumPy divides by one number in vector steps, but takes remainders one by one."""
    if len(right) != 1:
        return np.asarray(np.fmod(left, right, dtype=dtype))
    return np.asarray(left - np.floor_divide(left, right, dtype=dtype) * right)


def _refuse_zero(divisor: Vector) -> None:
    low, high = divisor.bounds
    if low <= 0 <= high and compare(operator.eq, divisor, whole(0, len(divisor))).any():
        raise DataError("division by zero")


def _spread(values: Array, length: int) -> Array:
    return values if len(values) == length else np.repeat(values, length)
