"""Give equal keys equal numbers, counting from zero, and look keys up again."""

from typing import Any

from engine.kernels.intrinsics import LOOKAHEAD, count_ones, i64, mix, prefetch, u32, u64
from engine.kernels.jit import Array, inline, kernel


@kernel("out i8, in T, i8, i8", T="i4 i8")
def append_digit(packed: Array, digits: Array, low: int, span: int) -> None:
    """Extend each packed key by a digit in base `span`. A digit out of range makes it -1."""
    for row in range(len(packed)):
        digit = i64(digits[row]) - low
        fits = (u64(digit) < u64(span)) & (packed[row] >= 0)
        packed[row] = packed[row] * span + digit if fits else -1


@kernel("in T, out i4, out i4", T="i4 i8")
def number_runs(keys: Array, ids: Array, firsts: Array) -> int:
    """Number sorted keys; return how many differ, or -1 if they are not sorted."""
    current = 0
    ids[0] = firsts[0] = 0
    for row in range(1, len(keys)):
        key, previous = keys[u64(row)], keys[u64(row - 1)]
        if key < previous:
            return -1
        firsts[u64(current + 1)] = row
        current += key != previous
        ids[u64(row)] = current
    return current + 1


@kernel("in T, i8, out i4, out i4, out i4", T="i2 i4 i8")
def number_directly(keys: Array, low: int, slots: Array, ids: Array, firsts: Array) -> int:
    """Number keys through `slots`, a zeroed array with a place for every possible key."""
    count = 0
    for row in range(len(keys)):
        slot = u64(keys[row] - low)
        if slots[slot] == 0:
            firsts[count] = row
            count += 1
            slots[slot] = count
        ids[row] = slots[slot] - 1
    return count


@kernel("in K, i8, in T, i8, out i8", K="i4 i8", T="i4 i8")
def determines(keys: Array, low: int, values: Array, least: int, seen: Array) -> bool:
    """Whether equal keys have equal values. `seen` is zeroed, with a place for every key."""
    for row in range(len(keys)):
        slot, value = u64(keys[row] - low), values[row] - least + 1
        if (seen[slot] != 0) & (seen[slot] != value):
            return False
        seen[slot] = value
    return True


@kernel("in i4, out i4")
def first_rows(ids: Array, firsts: Array) -> None:
    for row in range(len(ids) - 1, -1, -1):
        firsts[u32(ids[u64(row)])] = row


# A bitmap has a bit for each possible key; a key's number is the count of set bits before its own.


@kernel("in T, i8, out u8", T="i4 i8")
def set_bits(keys: Array, low: int, bits: Array) -> None:
    for key in keys:
        place = u64(key - low)
        bits[place >> u64(6)] |= u64(1) << (place & u64(63))


@kernel("in u8, out i4")
def count_bits(bits: Array, before: Array) -> int:
    total = 0
    for word in range(len(bits)):
        before[word] = total
        total += count_ones(bits[word])
    return total


@kernel("in T, i8, i8, in u8, out i4", T="i2 i4 i8")
def rows_in_bitmap(keys: Array, low: int, span: int, bits: Array, rows: Array) -> int:
    """List the rows whose key has its bit set. The bit at `span` must be there, and clear."""
    found = u64(0)
    for row in range(len(keys)):
        place = min(u64(keys[row] - low), u64(span))
        rows[found] = row
        found += (bits[place >> u64(6)] >> (place & u64(63))) & u64(1)
    return int(i64(found))


@kernel("in T, i8, in u8, in i4, out i4", T="i4 i8")
def rank_in_bitmap(keys: Array, low: int, bits: Array, before: Array, ids: Array) -> None:
    for row in range(len(keys)):
        place = u64(keys[row] - low)
        word = place >> u64(6)
        ids[row] = before[word] + count_ones(bits[word] & ((u64(1) << (place & u64(63))) - u64(1)))


# A hash table is a flat array of pairs: a key, and its number plus one. Zero marks a free slot.


@inline
def _home(key: Any, table: Any) -> Any:
    """Keys lie in the same order in a table of any size, so one that grows is written from start
    to end. The high half of the hash is left to choose partitions."""
    return (u64(u32(mix(key))) * u64(len(table) // 2) >> u64(32)) << u64(1)


@inline
def _next(slot: Any, table: Any) -> Any:
    return slot + u64(2) if slot + u64(2) < u64(len(table)) else u64(0)


@inline
def _slot(keys: Any, row: Any, table: Any) -> Any:
    """Where `keys[row]` is in the table, or else where it belongs."""
    if row + LOOKAHEAD < len(keys):
        prefetch(table, _home(keys[u64(row + LOOKAHEAD)], table))
    key = keys[u64(row)]
    slot = _home(key, table)
    while table[slot + u64(1)] != 0 and table[slot] != key:
        slot = _next(slot, table)
    return slot


@kernel("in i8, i8, out i8, i8, out i4")
def insert_keys(keys: Array, row: int, table: Array, count: int, ids: Array) -> tuple[int, int]:
    """Number keys from `row` on until the table is half full; return the next row and count."""
    while row < len(keys) and count < len(table) // 4:
        slot = _slot(keys, row, table)
        if table[slot + u64(1)] == 0:
            count += 1
            table[slot], table[slot + u64(1)] = keys[row], count
        ids[u64(row)] = table[slot + u64(1)] - 1
        row += 1
    return row, count


@kernel("in i8, out i8")
def move_keys(old: Array, table: Array) -> None:
    for source in range(0, len(old), 2):
        if old[source + 1] != 0:
            slot = _home(old[source], table)
            while table[slot + u64(1)] != 0:
                slot = _next(slot, table)
            table[slot], table[slot + u64(1)] = old[source], old[source + 1]


@kernel("in i8, in i8, out i4, out i4")
def find_keys(keys: Array, table: Array, rows: Array, ids: Array) -> int:
    """List the rows whose key is in the table, and those keys' numbers."""
    found = 0
    for row in range(len(keys)):
        number = table[_slot(keys, row, table) + u64(1)]
        rows[u64(found)], ids[u64(found)] = row, number - 1
        found += number != 0
    return found
