"""Stand-ins for values: integers that are equal, and ordered, just as SQL says the values are."""

from __future__ import annotations

import numpy as np

from engine import types
from engine.columns import exact, widths
from engine.columns.rows import blank_rows, gather
from engine.columns.vector import Coded, Constant, Numbers, Vector, string_parts
from engine.errors import UnsupportedError
from engine.kernels import hashing
from engine.kernels.jit import Array

_NANOS_PER_DAY = 86_400 * 10**9
_NULL_WORD = np.int64(0x4E554C4C)


def as_counted(vector: Vector) -> Vector:
    """A fixed-width vector as whole numbers. NaN is one value, the greatest; zero has no sign."""
    type = vector.type
    if type.is_counted:
        return vector
    if type is types.BOOLEAN or type is types.NULL:
        return Numbers(types.TINYINT, vector.values.view(np.int8), vector.valid, (0, 1))
    if type.is_float:
        floats = vector.values.astype(np.float64) + 0.0
        floats[np.isnan(floats)] = np.nan
        bits = floats.view(np.int64)
        return Numbers(types.BIGINT, bits ^ ((bits >> 63) & np.int64(2**63 - 1)), vector.valid)
    if type is types.INTERVAL:
        parts = vector.values
        days = Numbers(types.BIGINT, parts["months"].astype(np.int64) * 30 + parts["days"])
        nanos = exact.multiply(types.HUGEINT, days, exact.whole(_NANOS_PER_DAY, len(days)))
        rest = Numbers(types.BIGINT, parts["nanos"].copy())
        return exact.add(types.HUGEINT, nanos, rest).masked(vector.valid)
    raise UnsupportedError(f"comparing, grouping or sorting {type} values is not supported")


def hash_strings(vector: Vector, seed: int = 0) -> Array:
    hashes = np.empty(len(vector), np.int64)
    hashing.hash_bytes(*string_parts(vector), seed, hashes)
    return hashes


def partition_rows(keys: list[Vector], partitions: int, seed: int = 0) -> Array:
    """Each row's partition. Equal keys get the same one, in any batch and on any worker."""
    hashes = np.full(len(keys[0]), seed, np.int64)
    for key in keys:
        hashing.mix_in(widths.at_least(_hash_words(key), 4), hashes)
    out = blank_rows(len(hashes))
    hashing.partition_of(hashes, partitions, out)
    return out


def _hash_words(vector: Vector) -> Array:
    if isinstance(vector, Constant):
        vector = vector.spread()
    if isinstance(vector, Coded) and vector.saves_work:
        return gather(_hash_words(vector.dictionary), vector.codes)
    words = hash_strings(vector) if vector.type.is_bytes else as_counted(vector).values
    if widths.is_wide(words):
        # The low half alone, so that a number hashes alike at every width.
        words = widths.resize(words, np.dtype(np.int64))
    return words if vector.valid is None else np.where(vector.valid, words, _NULL_WORD)
