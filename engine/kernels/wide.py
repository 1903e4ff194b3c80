"""Checked arithmetic on 128-bit integers, each a low and a high word."""

from typing import Any

from engine.kernels.intrinsics import i64, u64, wide_add, wide_divide, wide_multiply, wide_subtract
from engine.kernels.jit import Array, inline, kernel

ADD, SUBTRACT, MULTIPLY, DIVIDE = range(4)


@inline
def _is_small(numbers: Any, row: Any) -> Any:
    low, high = numbers[2 * row], numbers[2 * row + 1]
    return high == low >> 62 and high == low >> 63


@inline
def _divide_by_small(left: Any, divisor: Any, out: Any, row: Any) -> None:
    """Long division in 32-bit digits, each of which a double guesses to within one. LLVM's
    division, a bit at a time, takes twenty times as long."""
    low, high, size = u64(left[2 * row]), u64(left[2 * row + 1]), u64(abs(divisor))
    negative = i64(high) < 0
    if negative:
        low, high = ~low + u64(1), ~high + u64(low == 0)
    upper, lower, rest = high // size, u64(0), high % size
    for digit in (low >> u64(32), low & u64(0xFFFFFFFF)):
        guess = u64((rest * 4294967296.0 + digit) / size)
        error = i64((rest << u64(32) | digit) - guess * size)
        step = i64(error >= i64(size)) - i64(error < 0)
        lower, rest = (lower << u64(32)) + guess + u64(step), u64(error - step * i64(size))
    if negative != (divisor < 0):
        lower, upper = ~lower + u64(1), ~upper + u64(lower == 0)
    out[2 * row], out[2 * row + 1] = i64(lower), i64(upper)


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
        elif _is_small(right, row) and right[2 * row] != -1:
            _divide_by_small(left, right[2 * row], out, row)
            overflows[row] = False
        else:
            overflows[row] = wide_divide(left, right, out, row)
