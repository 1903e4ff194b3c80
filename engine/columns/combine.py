"""Make one vector of several."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from engine.columns import widths
from engine.columns.rows import all_rows, blank_rows, true_rows
from engine.columns.vector import (
    Boxed,
    Coded,
    Constant,
    Lookup,
    Numbers,
    Vector,
    constant,
    is_boxed,
)
from engine.kernels.jit import Array
from engine.types import SqlType


def concat(type: SqlType, parts: Sequence[Vector]) -> Vector:
    """The parts, end to end."""
    parts = [part for part in parts if len(part)]
    if not parts:
        return constant(type, None).one.slice(0, 0)
    if len(parts) == 1:
        return parts[0]
    if isinstance(first := parts[0], Constant):
        if all(isinstance(part, Constant) and _is_same(part.one, first.one) for part in parts):
            return Constant(first.one, sum(map(len, parts)))
    return _concat_boxed(type, parts) if is_boxed(type) else _concat_numbers(type, parts)


def interleave(type: SqlType, length: int, parts: Sequence[tuple[Array, Vector]]) -> Vector:
    """A vector that has each part's values at that part's rows, and NULL in all other rows."""
    pool = [constant(type, None).one]
    sources, size = np.zeros(length, np.int32), 1
    for rows, vector in parts:
        if isinstance(vector, Constant):
            sources[rows] = size
            pool.append(vector.one)
        else:
            sources[rows] = all_rows(len(rows)) + size
            pool.append(vector)
        size += len(pool[-1])
    if sum(len(rows) for rows, _ in parts) == length:
        return concat(type, pool[1:]).take(sources - 1)
    return concat(type, pool).take(sources)


def choose(mask: Array, chosen: Vector, other: Vector) -> Vector:
    """`chosen` where `mask` is true, and `other` elsewhere."""
    if isinstance(other, Constant) and other.item(0) is None and not is_boxed(other.type):
        return chosen.masked(mask)
    if is_boxed(other.type) or widths.is_wide(chosen.operand) or widths.is_wide(other.operand):
        rows = true_rows(mask), true_rows(~mask)
        parts = [(each, side.take(each)) for each, side in zip(rows, (chosen, other), strict=True)]
        return interleave(other.type, len(mask), parts)
    valid = None
    if chosen.valid is not None or other.valid is not None:
        valid = (mask & _present(chosen)) | (~mask & _present(other))
    # Blending bits has no branch to mispredict, as `np.where` has.
    a, b = widths.common_width(chosen.operand, other.operand)
    bits = np.dtype(f"i{a.itemsize}")
    blend = (a.view(bits) ^ b.view(bits)) * mask ^ b.view(bits)
    return Numbers(other.type, blend.view(a.dtype), valid)


def _is_same(one: Vector, other: Vector) -> bool:
    # Unlike `==`, the spelling tells the two zeros apart.
    return one is other or (not one.type.is_nested and repr(one.item(0)) == repr(other.item(0)))


def _present(vector: Vector) -> Array:
    return np.ones(len(vector), np.bool_) if vector.valid is None else vector.valid


def _concat_numbers(type: SqlType, parts: Sequence[Vector]) -> Vector:
    flat = [part.flat() for part in parts]
    arrays = [part.values for part in flat]
    valid = None
    if any(part.valid is not None for part in flat):
        valid = np.concatenate([_present(part) for part in flat])
    if any(map(widths.is_wide, arrays)):
        arrays = widths.common_width(*arrays)
    return Numbers(type, np.concatenate(arrays), valid)


def _without_copies(sources: list[Vector]) -> list[Vector]:
    """Each task of a broadcast join sends its own copy of the same dictionary."""
    if not (isinstance(first := sources[0], Lookup) and first.type.is_bytes):
        return sources
    others = {each for each in sources if isinstance(each, Lookup)} - {first}
    copies = {each for each in others if each.array.equals(first.array)}
    return [first if each in copies else each for each in sources]


def _concat_boxed(type: SqlType, parts: Sequence[Vector]) -> Vector:
    parts = [part.spread() if isinstance(part, Constant) else part for part in parts]
    sources = _without_copies([p.dictionary if isinstance(p, Coded) else p for p in parts])
    dictionaries = {id(source): source for source in sources}
    rows = sum(map(len, parts))
    if len(dictionaries) > 1 and 2 * sum(map(len, dictionaries.values())) > rows:
        return Boxed(type, pa.concat_arrays([part.array for part in parts]))
    starts, size = {}, 0
    for key, dictionary in dictionaries.items():
        starts[key], size = size, size + len(dictionary)
    codes, done = blank_rows(rows), 0
    for part, source in zip(parts, sources, strict=True):
        own = part.codes if isinstance(part, Coded) else all_rows(len(part))
        np.add(own, np.int32(starts[id(source)]), out=codes[done : done + len(part)])
        done += len(part)
    if len(dictionaries) == 1:
        return sources[0].take(codes)
    arrays = [dictionary.array for dictionary in dictionaries.values()]
    return Coded(codes, Boxed(type, pa.concat_arrays(arrays)))
