"""Read strings a few bytes at a time, as integers that sort as those bytes do."""

from engine.kernels.intrinsics import prefetch, short_word, u32, u64
from engine.kernels.jit import Array, kernel

_LOOKAHEAD = 8


@kernel("in i8, in u1, in i4, i8, i8, out i8")
def bytes_at(offsets: Array, data: Array, rows: Array, skip: int, count: int, out: Array) -> None:
    """Up to seven bytes of each string, after the first `skip`. Zeros pad a short one."""
    for i in range(len(rows)):
        if i + _LOOKAHEAD < len(rows):
            prefetch(data, offsets[u32(rows[i + _LOOKAHEAD])] + skip)
        row = u32(rows[i])
        start = offsets[row] + skip
        present = max(min(offsets[row + u32(1)] - start, count), 0)
        out[i] = short_word(data, start, present) << u64(8 * (count - present))
