"""MD5, as RFC 1321 defines it."""

from typing import Any

import numpy as np

from engine.kernels.intrinsics import u32, u64
from engine.kernels.jit import Array, inline, kernel

_SINES = (np.abs(np.sin(np.arange(1, 65))) * 2**32).astype(np.uint32)
_TURNS = np.array([7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21], np.uint32)
START = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476], np.uint32)
# Each step waits for the last, so it is taken for many strings at once, in vector instructions.
_LANES = 64
SCRATCH_WORDS = 20 * _LANES


@inline
def _take_steps(lanes: Any, count: Any) -> None:
    for step in range(64):
        stage, sine, turn = step >> 4, _SINES[step], _TURNS[step >> 4 << 2 | step & 3]
        word = u64(((step, 5 * step + 1, 3 * step + 5, 7 * step)[stage] & 15) * _LANES)
        at_a, at_b = u64((16 + (-step & 3)) * _LANES), u64((16 + (1 - step & 3)) * _LANES)
        at_c, at_d = u64((16 + (2 - step & 3)) * _LANES), u64((16 + (3 - step & 3)) * _LANES)
        for lane in range(u64(count)):
            b, c, d = lanes[at_b + lane], lanes[at_c + lane], lanes[at_d + lane]
            if stage < 2:
                mixed = c ^ (d & (b ^ c)) if stage else d ^ (b & (c ^ d))
            else:
                mixed = b ^ c ^ d if stage == 2 else c ^ (b | ~d)
            total = u32(lanes[at_a + lane] + mixed + sine + lanes[word + lane])
            lanes[at_a + lane] = b + u32(total << (turn & 31) | total >> (32 - turn & 31))


@kernel("in i8, in u1, out u4, out u4")
def md5(offsets: Array, data: Array, lanes: Array, states: Array) -> None:
    """Each row's four `states` begin as `START`. `lanes` is scratch space for a block's 16 words
    and then four states, each of them for all lanes in a row."""
    for first in range(0, len(offsets) - 1, _LANES):
        count, block, unfinished = min(_LANES, len(offsets) - 1 - first), 0, True
        while unfinished:
            for place in range(16 * _LANES):
                lanes[place] = 0
            for lane in range(count):
                start, size = (
                    offsets[first + lane],
                    offsets[first + lane + 1] - offsets[first + lane],
                )
                for place in range(min(64, size + 1 - block)):
                    byte = u32(data[u64(start + block + place)] if block + place < size else 0x80)
                    lanes[u64((place >> 2) * _LANES + lane)] |= byte << u32(8 * (place & 3))
                if block + 64 >= size + 9:
                    lanes[14 * _LANES + lane], lanes[15 * _LANES + lane] = size << 3, size >> 29
                for place in range(4):
                    lanes[(16 + place) * _LANES + lane] = states[4 * (first + lane) + place]
            _take_steps(lanes, count)
            unfinished = False
            for lane in range(count):
                left = offsets[first + lane + 1] - offsets[first + lane] + 9 - block
                unfinished |= left > 64
                for place in range(4 * (left > 0)):
                    states[4 * (first + lane) + place] += lanes[(16 + place) * _LANES + lane]
            block += 64
