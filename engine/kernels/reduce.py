"""Fold each row's value into the accumulator of its group."""

from typing import Any

import numpy as np

from engine.kernels.intrinsics import STACK_CELLS, u32, u64, zeros_on_stack
from engine.kernels.jit import Array, inline, kernel

# With few groups, each addition would wait for the one before it in the same group. So rows take
# turns among several copies of the accumulators.
_LANES = 8
_FEW_GROUPS = STACK_CELLS // _LANES
_ONE = np.ones(1, np.int8)


@inline
def _accumulate(groups: Any, values: Any, stride: Any, totals: Any) -> None:
    done = 0
    if len(totals) <= _FEW_GROUPS:
        lanes = zeros_on_stack(totals)
        done = len(groups) - len(groups) % _LANES
        for start in range(0, done, _LANES):
            for lane in range(_LANES):
                row = u64(start + lane)
                lanes[u32(groups[row] * _LANES + lane)] += values[row * u64(stride)]
        for place in range(len(totals) * _LANES):
            totals[place // _LANES] += lanes[place]
    for rest in range(done, len(groups)):
        totals[u32(groups[u64(rest)])] += values[u64(rest * stride)]


@kernel("in i4, out i8")
def count(groups: Array, counts: Array) -> None:
    _accumulate(groups, _ONE, 0, counts)


@kernel("in i4, in T, out i8", T="i1 i2 i4 i8")
def add_integers(groups: Array, values: Array, sums: Array) -> None:
    """For values whose bounds rule out an overflow."""
    _accumulate(groups, values, 1, sums)


@kernel("in T", T="i1 i2 i4 i8")
def total(values: Array) -> int:
    """As `add_integers`, for one group. NumPy would widen the values before it added them."""
    result = 0
    for row in range(len(values)):
        result += values[row]
    return result


@kernel("in i4, in f8, out f8")
def add_floats(groups: Array, values: Array, sums: Array) -> None:
    _accumulate(groups, values, 1, sums)


@kernel("in i4, in T, out T", T="i4 i8")
def keep_least(groups: Array, words: Array, least: Array) -> None:
    for row in range(len(groups)):
        group = u32(groups[row])
        least[group] = min(least[group], words[row])
