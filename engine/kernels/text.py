"""Loops over UTF-8 strings, laid out as Arrow does: offsets into one array of bytes."""

from typing import Any

from engine.kernels.intrinsics import (
    LOOKAHEAD,
    load_word,
    prefetch,
    same_bytes,
    trailing_zeros,
    u32,
    u64,
)
from engine.kernels.jit import Array, inline, kernel

_PERCENT, _UNDERSCORE = b"%_"
_LOW_BITS = u64(0x0101010101010101)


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
        if i + 2 * LOOKAHEAD < len(rows):
            prefetch(other_offsets, other_rows[u64(i + 2 * LOOKAHEAD)])
            soon = u32(other_rows[u64(i + LOOKAHEAD)])
            prefetch(other_data, other_offsets[soon])
            prefetch(other_data, other_offsets[soon + u32(1)])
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
        found[row] = _find(data, starts[row], ends[row], needle, 0, len(needle))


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
def _next_character(data: Any, place: Any, end: Any) -> Any:
    place += 1
    while place < end and data[u64(place)] & 0xC0 == 0x80:
        place += 1
    return place


@inline
def _operand(offsets: Any, row: Any) -> Any:
    """The range of a row's string, in a column where one string may stand for all."""
    place = u64(min(row, len(offsets) - 2))
    return offsets[place], offsets[place + u64(1)]


@kernel("in u1, in i8, in i8, in i8, out i8")
def skip_characters(data: Array, starts: Array, ends: Array, counts: Array, out: Array) -> None:
    """One count may stand for all."""
    for row in range(len(out)):
        place, count = starts[row], counts[min(row, len(counts) - 1)]
        while count > 0 and place < ends[row]:
            place, count = _next_character(data, place, ends[row]), count - 1
        out[row] = place


@inline
def _find_byte(data: Any, place: Any, end: Any, byte: Any) -> Any:
    """Its next place, or one at or past `end`. Eight bytes are tested at once."""
    while place < end and place + 8 <= len(data):
        differences = load_word(data, place) ^ (_LOW_BITS * u64(byte))
        zeros = (differences - _LOW_BITS) & ~differences & (_LOW_BITS << u64(7))
        if zeros:
            return place + (trailing_zeros(zeros) >> 3)
        place += 8
    while place < end and data[u64(place)] != byte:
        place += 1
    return place


@inline
def _find(data: Any, place: Any, end: Any, needles: Any, start: Any, size: Any) -> Any:
    while True:
        place = _find_byte(data, place, end, needles[u64(start)])
        if place + size > end:
            return -1
        if size == 1 or same_bytes(data, place, needles, start, size):
            return place
        place += 1


@kernel("in i8, in u1, in i8, in u1, out i8")
def find_own(offsets: Array, data: Array, bounds: Array, needles: Array, found: Array) -> None:
    """Where each row's own needle first lies in `data`, or -1."""
    for row in range(len(found)):
        start, stop = _operand(bounds, row)
        place, end = offsets[row], offsets[row + 1]
        found[row] = (
            _find(data, place, end, needles, start, stop - start) if stop > start else place
        )


@kernel("in i8, in u1, in i8, in u1, i8, out i8, out i8, out i8")
def split(
    offsets: Array,
    data: Array,
    bounds: Array,
    separators: Array,
    most: int,
    firsts: Array,
    starts: Array,
    ends: Array,
) -> None:
    """The ranges of each string's first `most` pieces. An empty separator parts all characters."""
    count = firsts[0] = 0
    for row in range(len(firsts) - 1):
        start, stop = _operand(bounds, row)
        place, end = offsets[row], offsets[row + 1]
        for _ in range(most):
            if stop > start:
                found = _find(data, place, end, separators, start, stop - start)
            else:
                found = _next_character(data, place, end)
                found = found if found < end else -1
            starts[u64(count)], ends[u64(count)] = place, end if found < 0 else found
            count += 1
            if found < 0:
                break
            place = found + stop - start
        firsts[row + 1] = count


@kernel("in i8, in u1, in i8, in u1, i8, out b1")
def like(
    offsets: Array, data: Array, bounds: Array, patterns: Array, escape: int, out: Array
) -> bool:
    """False if a pattern ends in its escape. Only the latest `%` is ever tried again."""
    for row in range(len(out)):
        at, stop = _operand(bounds, row)
        place, end = offsets[row], offsets[row + 1]
        retry_at, retry_place = -1, 0
        while place < end and retry_at != stop:
            symbol = patterns[u64(at)] if at < stop else -2
            escaped = symbol == escape
            if escaped and at + 1 == stop:
                return False
            if symbol == _PERCENT and not escaped:
                at += 1
                retry_at, retry_place = at, place
            elif symbol == _UNDERSCORE and not escaped:
                at, place = at + 1, _next_character(data, place, end)
            elif at < stop and patterns[u64(at + escaped)] == data[u64(place)]:
                at, place = at + 1 + escaped, place + 1
            elif retry_at >= 0:
                retry_place = _next_character(data, retry_place, end)
                at, place = retry_at, retry_place
            else:
                break
        while at < stop and patterns[u64(at)] == _PERCENT and escape != _PERCENT:
            at += 1
        out[row] = at == stop and (place == end or retry_at == stop)
    return True


@kernel("in i8, in i4, in i8, in i4, out i8, out i8")
def edit_distance(
    offsets: Array, data: Array, bounds: Array, others: Array, costs: Array, out: Array
) -> None:
    """`costs` is scratch space, longer than any of the others."""
    for row in range(len(out)):
        start, stop = _operand(bounds, row)
        for column in range(stop - start + 1):
            costs[column] = column
        for place in range(offsets[row], offsets[row + 1]):
            diagonal = costs[0]
            costs[0] += 1
            for column in range(stop - start):
                changed = diagonal + (data[place] != others[start + column])
                diagonal = costs[column + 1]
                costs[column + 1] = min(changed, min(diagonal, costs[column]) + 1)
        out[row] = costs[stop - start]
