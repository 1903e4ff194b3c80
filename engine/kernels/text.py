"""Loops over UTF-8 strings, laid out as Arrow does: offsets into one array of bytes."""

from __future__ import annotations

from typing import Any

from engine.kernels.intrinsics import load_word, same_bytes, trailing_zeros, u32, u64
from engine.kernels.jit import Array, inline, kernel


@kernel("in i8, in u1, in i4, in i8, in u1, in i4, out b1")
def equal_at(
    offsets: Array,
    data: Array,
    rows: Array,
    other_offsets: Array,
    other_data: Array,
    other_rows: Array,
    out: Array,
) -> None:
    for i in range(len(rows)):
        row, other = u32(rows[i]), u32(other_rows[i])
        start, other_start = offsets[row], other_offsets[other]
        length = offsets[row + u32(1)] - start
        out[i] = length == other_offsets[other + u32(1)] - other_start and same_bytes(
            data, start, other_data, other_start, length
        )


@kernel("in u1, in i8, in i8, in u1, out b1")
def starts_with(data: Array, starts: Array, ends: Array, prefix: Array, out: Array) -> None:
    for row in range(len(out)):
        fits = ends[row] - starts[row] >= len(prefix)
        out[row] = fits and same_bytes(data, starts[row], prefix, 0, len(prefix))


@kernel("in u1, in i8, in i8, in u1, out i8")
def find_in_each(data: Array, starts: Array, ends: Array, needle: Array, found: Array) -> None:
    """Where the needle first lies within each range of `data`, or -1."""
    for row in range(len(found)):
        found[row] = -1
        for place in range(starts[row], ends[row] - len(needle) + 1):
            if data[u64(place)] == needle[0] and same_bytes(data, place, needle, 0, len(needle)):
                found[row] = place
                break


@kernel("in u1, in i8, in u1, out u1, out i8")
def find_in_all(data: Array, offsets: Array, needle: Array, hits: Array, found: Array) -> None:
    """As `find_in_each` on adjacent strings, in one sweep that SIMD can run.

    `hits` is scratch space, a multiple of eight long; `found` starts as -1.
    """
    size, row = len(needle), 0
    middle = size // 2
    first, centre, last = needle[0], needle[middle], needle[size - 1]
    stop = offsets[-1] - size + 1
    for block in range(offsets[0], stop, len(hits)):
        count = min(len(hits), stop - block)
        heads, centres, tails = data[block:], data[block + middle :], data[block + size - 1 :]
        for i in range(count):
            hits[i] = (heads[i] == first) & (centres[i] == centre) & (tails[i] == last)
        for i in range(count, len(hits)):
            hits[i] = 0
        for i in range(0, count, 8):
            candidates = load_word(hits, i)
            while candidates:
                place = block + i + (trailing_zeros(candidates) >> 3)
                candidates &= candidates - u64(1)
                if same_bytes(data, place, needle, 0, size):
                    while offsets[u64(row + 1)] <= place:
                        row += 1
                    if found[row] < 0 and place + size <= offsets[row + 1]:
                        found[row] = place


@inline
def _skip_characters(data: Any, place: Any, end: Any, count: Any) -> Any:
    while count > 0 and place < end:
        place += 1
        while place < end and data[u64(place)] & 0xC0 == 0x80:
            place += 1
        count -= 1
    return place


@kernel("in i8, in u1, in i8, in i8, out i8, out u1")
def slice_characters(
    offsets: Array, data: Array, skips: Array, counts: Array, out_offsets: Array, out: Array
) -> None:
    """From each string, drop `skips` characters and copy up to `counts`."""
    size = out_offsets[0] = 0
    for row in range(len(skips)):
        start = _skip_characters(data, offsets[row], offsets[row + 1], skips[row])
        for place in range(start, _skip_characters(data, start, offsets[row + 1], counts[row])):
            out[u64(size)] = data[u64(place)]
            size += 1
        out_offsets[row + 1] = size
