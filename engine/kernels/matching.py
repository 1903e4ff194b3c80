"""Pair probe rows with the build rows that have their key."""

from engine.kernels.intrinsics import u32, u64
from engine.kernels.jit import Array, kernel


@kernel("in i4, in i4, in i4, in i4, out i8, out i4, out i4")
def next_pairs(
    rows: Array,
    starts: Array,
    stops: Array,
    members: Array,
    cursor: Array,
    probe_rows: Array,
    build_rows: Array,
) -> int:
    """Pair each of `rows` with `members` from its start to its stop, until the outputs fill.

    `cursor` holds where to go on: a place in `rows`, and how many of its pairs are already out.
    """
    place, skip = cursor[0], cursor[1]
    found = 0
    while place < len(rows):
        start, end = starts[u64(place)] + skip, stops[u64(place)] + 0
        stop = min(end, start + len(probe_rows) - found)
        for member in range(start, stop):
            probe_rows[u64(found)], build_rows[u64(found)] = rows[u64(place)], members[u64(member)]
            found += 1
        if stop < end:
            skip += stop - start
            break
        place, skip = place + 1, 0
    cursor[0], cursor[1] = place, skip
    return found


@kernel("in i4, out b1")
def mark(rows: Array, flags: Array) -> int:
    """Set the flags of `rows`; return how many were set already."""
    repeats = 0
    for row in rows:
        repeats += flags[u32(row)]
        flags[u32(row)] = True
    return repeats
