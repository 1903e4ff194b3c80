"""Fold each row's value into the accumulator of its group."""

from __future__ import annotations

from engine.kernels.intrinsics import i64, sum_overflows, u32
from engine.kernels.jit import Array, kernel


@kernel("in i4, out i8")
def count(groups: Array, counts: Array) -> None:
    for group in groups:
        counts[u32(group)] += 1


@kernel("in i4, in T, out i8", T="i1 i2 i4 i8")
def add_integers(groups: Array, values: Array, sums: Array) -> None:
    """For values whose bounds rule out an overflow."""
    for row in range(len(groups)):
        sums[u32(groups[row])] += values[row]


@kernel("in i4, in i8, out i8, out i8")
def add_with_carry(groups: Array, values: Array, sums: Array, carries: Array) -> None:
    """Each group's exact total is its sum plus 2^64 times its carry."""
    for row in range(len(groups)):
        group, value = u32(groups[row]), i64(values[row])
        if sum_overflows(sums[group], value):
            carries[group] += 1 if value > 0 else -1
        sums[group] += value


@kernel("in i4, in f8, out f8")
def add_floats(groups: Array, values: Array, sums: Array) -> None:
    for row in range(len(groups)):
        sums[u32(groups[row])] += values[row]


@kernel("in i4, in T, b1, out i4", T="i4 i8")
def extreme_rows(groups: Array, words: Array, greatest: bool, best: Array) -> None:
    """Move `best`, which starts at any row of each group, to its least or greatest word."""
    for row in range(len(groups)):
        group = u32(groups[row])
        leader = words[u32(best[group])]
        if words[row] > leader if greatest else words[row] < leader:
            best[group] = row
