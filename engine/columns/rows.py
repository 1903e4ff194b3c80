"""Lists of row numbers, which are always 32-bit."""

import numpy as np

from engine.kernels import selection, writing
from engine.kernels.jit import Array

_FEW_BUCKETS = 4
_BY_WIDTH = {1: np.int8, 2: np.int16, 4: np.int32, 8: np.int64}


def blank_rows(count: int) -> Array:
    return np.empty(count, np.int32)


def all_rows(count: int) -> Array:
    return np.arange(count, dtype=np.int32)


def true_rows(mask: Array) -> Array:
    rows = blank_rows(int(np.count_nonzero(mask)))
    if len(rows):
        selection.true_rows(mask.view(np.uint8), rows)
    return rows


def gather(values: Array, rows: Array) -> Array:
    """`values[rows]`, without NumPy's bounds checks and its copy of the row numbers."""
    plain = _BY_WIDTH.get(values.itemsize)
    if plain is None:
        return values.take(rows)
    out = np.empty(len(rows), plain)
    selection.gather(values.view(plain), rows, out)
    return out.view(values.dtype)


def gather_strings(offsets: Array, data: Array, rows: Array) -> tuple[Array, Array]:
    """The offsets and bytes of the strings at `rows`."""
    starts, targets = gather(offsets, rows), np.zeros(len(rows) + 1, np.int64)
    sizes = gather(offsets[1:], rows) - starts
    np.cumsum(sizes, out=targets[1:])
    out = np.empty(targets[-1], np.uint8)
    writing.copy_ranges(data, starts, sizes, targets, out)
    return targets, out


def sort_by_bucket(buckets: Array, count: int) -> tuple[Array, Array]:
    """The rows, bucket by bucket, and the `count + 1` places between which the buckets lie."""
    if 0 < count <= _FEW_BUCKETS:
        # Counting would make each row wait for the last one in its bucket.
        members = [true_rows(buckets == bucket) for bucket in range(count)]
        return np.concatenate(members), np.cumsum([0, *map(len, members)], dtype=np.int32)
    starts, rows = np.zeros(count + 2, np.int32), blank_rows(len(buckets))
    selection.sort_by_bucket(buckets, starts, rows)
    return rows, starts[:-1]
