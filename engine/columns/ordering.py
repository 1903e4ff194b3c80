"""Sort rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from engine.columns import widths
from engine.columns.keys import Digits
from engine.columns.rows import all_rows, gather
from engine.columns.vector import Coded, Constant, Vector, buffer_values
from engine.columns.words import as_counted
from engine.kernels.jit import Array


class Direction(NamedTuple):
    descending: bool = False
    nulls_first: bool = False


def ordinals(vector: Vector) -> Array:
    """An integer for each row that orders it among the vector's other rows, NULLs aside."""
    if isinstance(vector, Constant):
        return np.zeros(len(vector), np.int8)
    if isinstance(vector, Coded) and vector.saves_work:
        return gather(ordinals(vector.dictionary), vector.codes)
    if vector.type.is_bytes:
        return buffer_values(pc.rank(vector.array, tiebreaker="dense"), np.dtype(np.int64))
    values = as_counted(vector).values
    if widths.is_wide(values):
        order = np.lexsort((values["low"], values["high"]))
        return _dense_ranks(values[order], order)
    return values


def sort_rows(keys: Sequence[Vector], directions: Sequence[Direction], rows: int) -> Array:
    """The row numbers in the order of `keys`. Ties keep their order."""
    if rows < 2:
        return all_rows(rows)
    # Keys are packed into one word above the row number, because NumPy sorts plain words fastest.
    row_bits = (rows - 1).bit_length()
    room = 1 << (63 - row_bits)
    words, span = np.zeros(rows, np.int64), 1
    for key, direction in zip(keys, directions, strict=True):
        digits = _sort_digits(key, direction, room)
        if span * digits.span > room:
            words, span = _ranked(words)
            if span == rows:
                break
        if span * digits.span > 2**62:
            ranks, count = _ranked(digits.values)
            digits = Digits(ranks, 0, count)
        words = words * digits.span + digits.values
        span *= digits.span
    if span > room:
        words, span = _ranked(words)
    words = (words << row_bits) | all_rows(rows)
    words.sort()
    return np.asarray(words & ((1 << row_bits) - 1), np.int32)


def _sort_digits(key: Vector, direction: Direction, room: int) -> Digits:
    """Digits from zero that ascend in the wanted direction, with NULLs in their place."""
    values = widths.at_least(ordinals(key), 8)
    low, high = widths.bounds_of(values)
    if high - low + 2 > room:
        values, count = _ranked(values)
        low, high = 0, count - 1
    values, span = high - values if direction.descending else values - low, high - low + 1
    if key.valid is None:
        return Digits(values, 0, span)
    if direction.nulls_first:
        return Digits(np.where(key.valid, values + 1, 0), 0, span + 1)
    return Digits(np.where(key.valid, values, span), 0, span + 1)


def _ranked(words: Array) -> tuple[Array, int]:
    order = words.argsort()
    ranks = _dense_ranks(words[order], order)
    return ranks, int(ranks[order[-1]]) + 1


def _dense_ranks(ordered: Array, order: Array) -> Array:
    ranks = np.zeros(len(order), np.int64)
    ranks[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1])
    return ranks


def contenders(key: Vector, direction: Direction, count: int) -> Array:
    """A mask of the rows that may be among the first `count`, judged by the first key alone."""
    digits = _sort_digits(key, direction, 2**62).values
    mask: Array = digits <= np.partition(digits, count - 1)[count - 1]
    return mask
