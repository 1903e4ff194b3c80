"""Whole numbers at the width that their values need: 8, 16, 32, 64 or 128 bits."""

from typing import Any

import numpy as np

from engine.kernels.jit import Array

Bounds = tuple[int, int]

# The layout of Arrow's decimal128.
WIDE = np.dtype([("low", "<u8"), ("high", "<i8")])
_NARROW = [(np.dtype(f"i{size}"), 2 ** (8 * size - 1)) for size in (1, 2, 4, 8)]


def width_for(low: int, high: int) -> np.dtype[Any]:
    for dtype, limit in _NARROW:
        if -limit <= low and high < limit:
            return dtype
    return WIDE


def is_wide(values: Array) -> bool:
    return values.itemsize == WIDE.itemsize


def whole_number(value: int) -> Array:
    """An array of one value."""
    dtype = width_for(value, value)
    return np.array([(value % 2**64, value >> 64) if dtype is WIDE else value], dtype)


def number_at(values: Array, row: int) -> int:
    value = values[row]
    return (int(value["high"]) << 64) + int(value["low"]) if is_wide(values) else int(value)


def bounds_of(values: Array) -> Bounds:
    if not len(values):
        return 0, 0
    if not is_wide(values):
        return int(values.min()), int(values.max())
    low, high = values["low"], values["high"]
    least, most = int(high.min()), int(high.max())
    return (
        (least << 64) + int(low[high == least].min()),
        (most << 64) + int(low[high == most].max()),
    )


def resize(values: Array, dtype: np.dtype[Any]) -> Array:
    """The same numbers at another width, in which they must fit."""
    if values.dtype == dtype:
        return values
    if is_wide(values):
        return values["low"].view(np.int64).astype(dtype)
    if dtype != WIDE:
        return values.astype(dtype)
    wide = np.empty(len(values), WIDE)
    wide["low"] = values
    wide["high"] = 0 if values.dtype.kind == "u" else values.astype(np.int64) >> 63
    return wide


def fits_64_bits(wide: Array) -> Array:
    fits: Array = wide["high"] == wide["low"].view(np.int64) >> 63
    return fits


def shrink(values: Array) -> tuple[Array, Bounds]:
    """The same numbers at the least width that holds them, and their bounds."""
    if is_wide(values) and fits_64_bits(values).all():
        values = resize(values, np.dtype(np.int64))
    bounds = bounds_of(values)
    return resize(values, width_for(*bounds)), bounds


def limbs(values: Array, dtype: type[np.integer[Any]]) -> Array:
    """The numbers in 32-bit pieces: a row for each place, the lowest first."""
    values = at_least(values, 8)
    return values.view(dtype).reshape(len(values), values.itemsize // 4).T


def common_width(*arrays: Array) -> list[Array]:
    widest = max((array.dtype for array in arrays), key=lambda dtype: dtype.itemsize)
    return [resize(array, widest) for array in arrays]


def at_least(values: Array, size: int) -> Array:
    """Widen to `size` bytes, for a kernel that is not compiled for less."""
    return values if values.itemsize >= size else values.astype(f"i{size}")
