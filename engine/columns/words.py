"""Stand-ins for values: integers that are equal, and ordered, just as SQL says the values are."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns import exact, nested, widths
from engine.columns.pasting import Ranges, pasted
from engine.columns.rows import blank_rows, gather
from engine.columns.vector import (
    Boxed,
    Coded,
    Constant,
    Numbers,
    Vector,
    constant,
    string_parts,
    strings,
)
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
        # A file may hold signalling NaNs.
        with np.errstate(invalid="ignore"):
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
    raise AssertionError(f"{type} has no fixed width")


def as_bytes(vector: Vector) -> Vector:
    """Nested values as blobs. A NULL inside one equals another, and is greater than all else."""
    if isinstance(vector, Constant):
        return Constant(as_bytes(vector.one), len(vector))
    if isinstance(vector, Coded) and vector.saves_work:
        return as_bytes(vector.dictionary).take(vector.codes)
    return _spelled(vector).masked(vector.valid)


def _spelled(vector: Vector) -> Vector:
    """Bytes of which none is the start of another, so that they keep their order when joined."""
    type, rows, valid = vector.type, len(vector), vector.valid

    def same(data: bytes) -> Ranges:
        return Ranges.of(constant(types.BLOB, data, rows))

    if type.name == "STRUCT":
        pieces = [Ranges.of(_spelled(field)) for field in nested.struct_parts(vector)]
    elif type.is_nested:
        firsts, elements = nested.list_parts(vector)
        offsets, data = string_parts(_spelled(elements))
        pieces = [Ranges.of(strings(types.BLOB, offsets[firsts], data)), same(b"\0")]
    elif type.is_bytes:
        escaped = pc.replace_substring(vector.array.view(pa.large_binary()), b"\0", b"\0\1")
        pieces = [Ranges.of(Boxed(types.BLOB, escaped)), same(b"\0\0")]
    else:
        return _spelled_number(vector)
    nulls = [] if valid is None else [same(b"\2").only(~valid)]
    return pasted(types.BLOB, *nulls, *(each.only(valid) for each in (same(b"\1"), *pieces)))


def _spelled_number(vector: Vector) -> Vector:
    """Big-endian, with the sign bit flipped, at a width that depends on the type alone."""
    values, type = as_counted(vector).values, vector.type
    if type is types.INTERVAL or (type.is_counted and type.limits[1] >= 2**63):
        wide = widths.resize(values, widths.WIDE)
        halves = [wide["high"], wide["low"].view(np.int64)]
    else:
        halves = [widths.resize(values, np.dtype(np.int64))]
    cells = np.empty(len(values), [("tag", "u1"), ("words", ">i8", len(halves))])
    cells["tag"] = 1
    cells["words"] = np.stack([halves[0] ^ -(2**63), *halves[1:]], axis=1)
    if (valid := vector.valid) is not None:
        cells[~valid] = 2, 0
    return strings(types.BLOB, np.arange(len(cells) + 1) * cells.itemsize, cells.view(np.uint8))


def hash_strings(vector: Vector, seed: int = 0) -> Array:
    hashes = np.empty(len(vector), np.int64)
    hashing.hash_bytes(*string_parts(vector), seed, hashes)
    return hashes


def partition_rows(keys: list[Vector], partitions: int, seed: int = 0) -> Array:
    """Each row's partition. Equal keys get the same one, in any batch and on any worker."""
    out = blank_rows(len(keys[0]))
    hashing.partition_of(hash_rows(keys, seed), partitions, out)
    return out


def hash_rows(keys: Sequence[Vector], seed: int = 0) -> Array:
    hashes = np.full(len(keys[0]), seed, np.int64)
    for key in keys:
        hashing.mix_in(widths.at_least(hash_words(key), 4), hashes)
    return hashes


def hash_words(vector: Vector) -> Array:
    if isinstance(vector, Constant):
        vector = vector.spread()
    if isinstance(vector, Coded) and vector.keeps_dictionary:
        return gather(vector.of_dictionary(hash_words), vector.codes)
    if vector.type.is_nested:
        vector = as_bytes(vector)
    words = hash_strings(vector) if vector.type.is_bytes else as_counted(vector).values
    if widths.is_wide(words):
        # The low half alone, so that a number hashes alike at every width.
        words = widths.resize(words, np.dtype(np.int64))
    return words if vector.valid is None else np.where(vector.valid, words, _NULL_WORD)
