"""MD5, as RFC 1321 defines it."""

from __future__ import annotations

import numpy as np

from engine.kernels.intrinsics import u32, u64
from engine.kernels.jit import Array, kernel

_SINES = (np.abs(np.sin(np.arange(1, 65))) * 2**32).astype(np.uint32)
_TURNS = np.array([7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21], np.uint32)
START = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476], np.uint32)


@kernel("in i8, in u1, out u4, out u4")
def md5(offsets: Array, data: Array, words: Array, states: Array) -> None:
    """`words` is scratch space for a block. Each row's four `states` begin as `START`."""
    for row in range(len(offsets) - 1):
        start, size = offsets[row], offsets[row + 1] - offsets[row]
        for block in range(0, size + 9, 64):
            for word in range(16):
                words[word] = 0
            for place in range(min(64, size + 1 - block)):
                byte = u32(data[u64(start + block + place)] if block + place < size else 0x80)
                words[u64(place >> 2)] |= byte << u32(8 * (place & 3))
            if block + 64 >= size + 9:
                words[14], words[15] = u32(size << 3), u32(size >> 29)
            at = 4 * row
            a, b, c, d = states[at], states[at + 1], states[at + 2], states[at + 3]
            for step in range(64):
                if step < 16:
                    mixed, word = d ^ (b & (c ^ d)), step
                elif step < 32:
                    mixed, word = c ^ (d & (b ^ c)), 5 * step + 1
                elif step < 48:
                    mixed, word = b ^ c ^ d, 3 * step + 5
                else:
                    mixed, word = c ^ (b | ~d), 7 * step
                total = u32(a + mixed + _SINES[step] + words[word & 15])
                turn = _TURNS[step >> 4 << 2 | step & 3]
                a, b, c, d = d, u32(b + u32(total << turn | total >> u32(32 - turn))), b, c
            states[at] += a
            states[at + 1] += b
            states[at + 2] += c
            states[at + 3] += d
