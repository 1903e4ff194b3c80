"""Find and cover the frames of a window."""

import math
from typing import Any

from engine.kernels.intrinsics import u32, u64
from engine.kernels.jit import Array, inline, kernel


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


@kernel("in i8, in i4, in i4, out i4, out i4")
def least_rows(words: Array, starts: Array, stops: Array, queue: Array, out: Array) -> None:
    """The first row with the least word of each frame, where frames only move forward.

    The queue has the rows that no later row undercuts, so their words ascend.
    """
    head = tail = row = 0
    for frame in range(len(starts)):
        while row < stops[frame]:
            while tail > head and words[u32(queue[u64(tail - 1)])] > words[u64(row)]:
                tail -= 1
            queue[u64(tail)] = row
            tail, row = tail + 1, row + 1
        while head < tail and queue[u64(head)] < starts[frame]:
            head += 1
        out[frame] = queue[u64(head)] if head < tail else 0


@inline
def _first_from(rows: Any, low: Any, high: Any, row: Any) -> Any:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
    return low


@kernel("in i4, in i4, in i4, in i4, i8, out i8, out f8, out i8, out f8")
def tally(
    values: Array,
    rows: Array,
    offsets: Array,
    ends: Array,
    per_frame: int,
    winners: Array,
    weights: Array,
    best: Array,
    weight: Array,
) -> None:
    """For each frame, its `best` value as `count << 32 | ~first row`, and the sum of n log2 n over
    the counts of its values.

    `rows` lists each value's rows from its offset on, and a frame is `per_frame` starts and stops.
    `winners` and `weights` are zeroed trees over the values. Only the values of the rows that an
    end has passed since the last frame are counted anew.
    """
    leaves = len(winners) // 2
    for frame in range(len(best)):
        own = frame * per_frame
        for end in range(own, own + per_frame):
            before = ends[end - per_frame] if frame else ends[0]
            for row in range(min(before, ends[end]), max(before, ends[end])):
                value, count, first = values[row], 0, 0
                for span in range(own, own + per_frame, 2):
                    low = _first_from(rows, offsets[value] + 0, offsets[value + 1] + 0, ends[span])
                    high = _first_from(rows, low, offsets[value + 1] + 0, ends[span + 1])
                    first = rows[low] if high > low and not count else first
                    count += high - low
                node = leaves + value
                winners[node] = count << 32 | ~first & 0xFFFFFFFF
                weights[node] = count * math.log2(max(count, 1))
                while node := node >> 1:
                    winners[node] = max(winners[2 * node], winners[2 * node + 1])
                    weights[node] = weights[2 * node] + weights[2 * node + 1]
        best[frame], weight[frame] = winners[1], weights[1]
