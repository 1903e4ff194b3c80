"""Hash values, and turn hashes into partitions."""

from engine.kernels.intrinsics import i64, load_word, mix, short_word, u64
from engine.kernels.jit import Array, kernel


@kernel("in T, out i8", T="i4 i8")
def mix_in(words: Array, hashes: Array) -> None:
    """Fold one more key column into each row's hash. The width of `words` makes no difference."""
    for row in range(len(words)):
        hashes[row] = mix(hashes[row] * 31 + i64(words[row]))


@kernel("in i8, in u1, i8, out i8")
def hash_bytes(offsets: Array, data: Array, seed: int, hashes: Array) -> None:
    for row in range(len(hashes)):
        start, end = offsets[row], offsets[row + 1]
        state = mix(seed + end - start)
        if end - start >= 8:
            for position in range(start, end - 8, 8):
                state = mix(state ^ load_word(data, position))
            last = load_word(data, end - 8)
        else:
            last = short_word(data, start, end - start)
        hashes[row] = mix(state ^ last)


@kernel("in i8, i8, out i4")
def partition_of(hashes: Array, partitions: int, out: Array) -> None:
    for row in range(len(hashes)):
        out[row] = ((u64(hashes[row]) >> u64(32)) * u64(partitions)) >> u64(32)
