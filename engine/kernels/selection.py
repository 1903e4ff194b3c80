"""Pick rows, and fetch the values at them."""

from engine.kernels.intrinsics import load_word, trailing_zeros, u32, u64
from engine.kernels.jit import Array, kernel


@kernel("in T, in I, out T", T="i1 i2 i4 i8", I="u1 i4")
def gather(values: Array, rows: Array, out: Array) -> None:
    for i in range(len(rows)):
        out[i] = values[u32(rows[i])]


@kernel("in u1, out i4")
def true_rows(mask: Array, out: Array) -> None:
    """List the rows at which `mask` is 1."""
    found = 0
    whole = len(mask) & ~63
    for start in range(0, whole, 64):
        bits = u64(0)
        for byte in range(8):
            # The product collects the low bits of eight bytes in its top byte.
            packed = (load_word(mask, start + 8 * byte) * u64(0x0102040810204080)) >> u64(56)
            bits |= packed << u64(8 * byte)
        while bits:
            out[u64(found)] = start + trailing_zeros(bits)
            found += 1
            bits &= bits - u64(1)
    for row in range(whole, len(mask)):
        if mask[row]:
            out[found] = row
            found += 1


@kernel("in i4, out i4, out i4")
def sort_by_bucket(buckets: Array, starts: Array, rows: Array) -> None:
    """List the rows bucket by bucket. `starts`, zeroed and two longer than the number of
    buckets, receives where each bucket begins."""
    for bucket in buckets:
        starts[u32(bucket + 2)] += 1
    for i in range(2, len(starts)):
        starts[i] += starts[i - 1]
    for row in range(len(buckets)):
        cursor = u32(buckets[row] + 1)
        rows[u32(starts[cursor])] = row
        starts[cursor] += 1
