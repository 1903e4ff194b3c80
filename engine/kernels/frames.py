"""Find and cover the frames of a window."""

from __future__ import annotations

from engine.kernels.jit import Array, kernel


@kernel("in i8, in i8, in i4, in i4, b1, out i4")
def search(
    keys: Array, wanted: Array, starts: Array, stops: Array, after: bool, out: Array
) -> None:
    """Between each start and stop, the first key that reaches, or is `after`, the wanted one."""
    for row in range(len(wanted)):
        low, high, value = starts[row], stops[row], wanted[row]
        # Frames mostly move a little from row to row, so look near the last answer first.
        if row and low < out[row - 1] <= high:
            near = out[row - 1]
            if keys[near - 1] < value or (after and keys[near - 1] == value):
                low = near
                if low + 4 < high and keys[low + 4] > value:
                    high = low + 4
        while low < high:
            middle = (low + high) >> 1
            if keys[middle] < value or (after and keys[middle] == value):
                low = middle + 1
            else:
                high = middle
        out[row] = low


@kernel("in i4, in i4, i8, in i8, out i4, out i4")
def cover(
    starts: Array, stops: Array, per_frame: int, levels: Array, frames: Array, nodes: Array
) -> int:
    """List the nodes of a segment tree that make up each range, from left to right.

    `levels` has the first node of each level. A frame is `per_frame` ranges in a row.
    """
    count = 0
    for place in range(len(starts)):
        start, stop, frame, level = starts[place] + 0, stops[place] + 0, place // per_frame, 0
        while start + (1 << level) <= stop:
            frames[count], nodes[count] = frame, levels[level] + (start >> level)
            taken = (start >> level) & 1
            count, start, level = count + taken, start + (taken << level), level + 1
        while level:
            level -= 1
            frames[count], nodes[count] = frame, levels[level] + (start >> level)
            taken = ((stop - start) >> level) & 1
            count, start = count + taken, start + (taken << level)
    return count
