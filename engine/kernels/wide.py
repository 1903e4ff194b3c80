"""Checked arithmetic on 128-bit integers, each a low and a high word."""

from __future__ import annotations

from typing import Any

from engine.kernels.intrinsics import wide_add, wide_divide, wide_multiply, wide_subtract
from engine.kernels.jit import Array, inline, kernel

ADD, SUBTRACT, MULTIPLY, DIVIDE = range(4)


@inline
def _is_small(numbers: Any, row: Any) -> Any:
    low, high = numbers[2 * row], numbers[2 * row + 1]
    return high == low >> 62 and high == low >> 63


@kernel("i8, in i8, in i8, out i8, out b1")
def calculate(operation: int, left: Array, right: Array, out: Array, overflows: Array) -> None:
    """Division truncates, and its divisors must not be zero."""
    for row in range(len(overflows)):
        if operation == ADD:
            overflows[row] = wide_add(left, right, out, row)
        elif operation == SUBTRACT:
            overflows[row] = wide_subtract(left, right, out, row)
        elif operation == MULTIPLY:
            overflows[row] = wide_multiply(left, right, out, row)
        elif _is_small(left, row) and _is_small(right, row):
            # The processor's own division is fifty times as fast.
            dividend, divisor = left[2 * row], right[2 * row]
            quotient = abs(dividend) // abs(divisor)
            out[2 * row] = quotient if (dividend < 0) == (divisor < 0) else -quotient
            out[2 * row + 1], overflows[row] = out[2 * row] >> 63, False
        else:
            overflows[row] = wide_divide(left, right, out, row)
