"""Checked arithmetic on 128-bit integers, each a low and a high word."""

from __future__ import annotations

from engine.kernels.intrinsics import wide_add, wide_divide, wide_multiply, wide_subtract
from engine.kernels.jit import Array, kernel

ADD, SUBTRACT, MULTIPLY, DIVIDE = range(4)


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
        else:
            overflows[row] = wide_divide(left, right, out, row)
