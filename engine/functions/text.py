"""Strings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.columns.rows import true_rows
from engine.columns.vector import (
    Constant,
    Vector,
    buffer_bits,
    buffer_values,
    string_parts,
    strings,
)
from engine.errors import UnsupportedError
from engine.functions.registry import Lenient, Signature, scalar
from engine.functions.strings import joined
from engine.kernels import text
from engine.kernels.jit import Array
from engine.plan.expr import Expr
from engine.types import BIGINT, BLOB, BOOLEAN, VARCHAR, SqlType

_SWEEP_BYTES = 4096
_TO_THE_END = 2**32


@scalar("like", args=(VARCHAR, VARCHAR), returns=BOOLEAN)
def like(value: Vector, pattern: Vector) -> Array:
    """Whether the whole string fits the pattern: `%` is any text, and `_` one character."""
    if not isinstance(pattern, Constant):
        raise UnsupportedError("LIKE with a pattern that varies by row is not supported")
    spelled = pattern.item(0) or ""
    if "_" in spelled or "%" not in spelled:
        return buffer_bits(pc.match_like(value.array, spelled.replace("\\", "\\\\")), 1)
    return _has_in_order(value, [np.frombuffer(p.encode(), np.uint8) for p in spelled.split("%")])


def _has_in_order(value: Vector, pieces: list[Array]) -> Array:
    """Whether each string starts with the first piece, ends with the last, and has the rest
    between them."""
    offsets, data = string_parts(value)
    prefix, *middle, suffix = pieces
    starts, ends = offsets[:-1], offsets[1:]
    middle = [piece for piece in middle if len(piece)]
    if middle and not len(prefix):
        found = np.full(len(starts), -1, np.int64)
        text.find_in_all(data, offsets, middle[0], np.empty(_SWEEP_BYTES, np.uint8), found)
        rows = true_rows(found >= 0)
        starts = found[rows] + len(middle.pop(0))
    else:
        fits = np.empty(len(starts), np.bool_)
        text.starts_with(data, starts, ends, prefix, fits)
        rows = true_rows(fits)
        starts = starts[rows] + len(prefix)
    for piece in middle:
        found = np.empty(len(rows), np.int64)
        text.find_in_each(data, starts, ends[rows], piece, found)
        rows, starts = rows[found >= 0], found[found >= 0] + len(piece)
    fits = np.empty(len(rows), np.bool_)
    text.starts_with(data, np.maximum(starts, ends[rows] - len(suffix)), ends[rows], suffix, fits)
    matches = np.zeros(len(value), np.bool_)
    matches[rows] = fits
    return matches


@scalar("substring", "substr", args=(VARCHAR, BIGINT), returns=VARCHAR)
@scalar("substring", "substr", args=(VARCHAR, BIGINT, BIGINT), returns=VARCHAR)
def substring(value: Vector, start: Vector, count: Vector | None = None) -> Vector:
    """`count` characters from `start`. A negative start counts from the end, and a negative count
    takes the characters before the start."""
    position = start.values.astype(np.int64).clip(-_TO_THE_END, _TO_THE_END)
    size = _TO_THE_END if count is None else count.values.astype(np.int64)
    first = position - 1
    if (position < 0).any():
        lengths = buffer_values(length(value), np.dtype(np.int64))
        first = np.where(position < 0, lengths + position, first)
    other = first + np.clip(size, -_TO_THE_END, _TO_THE_END)
    skips = np.minimum(first, other).clip(0)
    offsets, data = string_parts(value)
    out_offsets, out = np.empty_like(offsets), np.empty(offsets[-1] - offsets[0], np.uint8)
    text.slice_characters(offsets, data, skips, np.maximum(first, other) - skips, out_offsets, out)
    return strings(VARCHAR, out_offsets, out[: out_offsets[-1]])


@scalar("length", args=(VARCHAR,), returns=BIGINT)
def length(value: Vector) -> pa.Array:
    """The number of characters."""
    return pc.utf8_length(value.array)


@scalar("lower", args=(VARCHAR,), returns=VARCHAR)
def lower(value: Vector) -> pa.Array:
    """In lower case."""
    return pc.utf8_lower(value.array)


@scalar("upper", args=(VARCHAR,), returns=VARCHAR)
def upper(value: Vector) -> pa.Array:
    """In upper case."""
    return pc.utf8_upper(value.array)


def _as_text(args: Sequence[Expr]) -> Signature | None:
    return Lenient((VARCHAR,) * len(args), VARCHAR) if args else None


def _two_strings(args: Sequence[Expr]) -> Signature | None:
    type = BLOB if all(arg.type is BLOB for arg in args) else VARCHAR
    return Lenient((type, type), type) if len(args) == 2 else None


@scalar("||", typer=_two_strings)
def concatenate(_type: SqlType, left: Vector, right: Vector) -> Vector:
    return joined(left, right)


@scalar("concat", typer=_as_text, strict=False)
def concat(_type: SqlType, *values: Vector) -> Vector:
    """The arguments as text, end to end, without the NULLs. Of lists, `list_concat`."""
    return joined(*values, skip_nulls=True)
