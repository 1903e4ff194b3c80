"""Build strings. Each row has a cursor into one array of bytes, and each pass adds a piece."""

from engine.kernels.intrinsics import LOOKAHEAD, load_word, prefetch, store_word, u64
from engine.kernels.jit import Array, kernel


@kernel("in i8, i8, out i8, out u1")
def append_digits(values: Array, width: int, cursors: Array, out: Array) -> None:
    """At least `width` digits; nothing for a negative value."""
    least = u64(10 ** min(width, 18))
    for row in range(len(cursors)):
        if values[row] >= 0:
            value, count, limit = u64(values[row]), min(width, 18), least
            while value >= limit:
                count += 1
                limit *= u64(10)
            start = cursors[row]
            cursors[row] = start + max(count, width)
            place = u64(cursors[row])
            while place > u64(start):
                place -= u64(1)
                out[place] = u64(48) + value % u64(10)
                value //= u64(10)


@kernel("in i8, in u1, in u1, out i8, out u1")
def append_words(offsets: Array, data: Array, choices: Array, cursors: Array, out: Array) -> None:
    for row in range(len(cursors)):
        cursor, choice = cursors[row], u64(choices[row])
        for place in range(offsets[choice], offsets[choice + u64(1)]):
            out[u64(cursor)] = data[u64(place)]
            cursor += 1
        cursors[row] = cursor


@kernel("in u1, in i8, in i8, in i8, out u1")
def copy_ranges(data: Array, starts: Array, sizes: Array, targets: Array, out: Array) -> None:
    for row in range(len(starts)):
        if row + LOOKAHEAD < len(starts):
            prefetch(data, starts[u64(row + LOOKAHEAD)])
        source, size, target = starts[row], sizes[row], targets[row]
        if size >= 8:
            done = 0
            while done < size - 8:
                store_word(out, target + done, load_word(data, source + done))
                done += 8
            store_word(out, target + size - 8, load_word(data, source + size - 8))
        else:
            for step in range(u64(size & 7)):
                out[u64(target) + step] = data[u64(source) + step]
