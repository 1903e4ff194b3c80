"""Measure, cut and join strings. Positions and lengths count characters."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.columns import nested
from engine.columns.pasting import Ranges, pasted
from engine.columns.vector import Boxed, Constant, Vector, buffer_values, string_parts
from engine.errors import DataError
from engine.functions.calendar import longs
from engine.functions.coerce import cast
from engine.functions.comparison import null_mask
from engine.functions.registry import Lenient, Signature, call, macro, per_value, scalar
from engine.functions.strings import (
    MARK,
    cut,
    is_ascii,
    join_lists,
    joined,
    split_at_marks,
)
from engine.kernels import text
from engine.kernels.jit import Array
from engine.plan.expr import Call, Expr
from engine.types import BIGINT, BLOB, INTEGER, VARCHAR, SqlType, list_of

_LONGEST = 2**32
_SPACES = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_MARKS = r"[\pM\x{1F3FB}-\x{1F3FF}\x{E0020}-\x{E007F}]*"
_FLAG = r"[\x{1F1E6}-\x{1F1FF}]{2}"
_GRAPHEME = rf"(?s)\r\n|[\x00-\x1f]|{_FLAG}|.{_MARKS}(?:\x{{200D}}\p{{So}}?{_MARKS})*"


@scalar("length", "len", "char_length", "character_length", args=(VARCHAR,), returns=BIGINT)
def length(value: Vector) -> Array:
    """The number of characters."""
    if is_ascii(value):
        return size(value)
    return buffer_values(pc.utf8_length(value.array), np.dtype(np.int64))


@scalar("strlen", args=(VARCHAR,), returns=BIGINT)
@scalar("octet_length", args=(BLOB,), returns=BIGINT)
def size(value: Vector) -> Array:
    """The number of bytes."""
    if isinstance(value, Constant):
        return np.repeat(size(value.one), len(value))
    return np.diff(string_parts(value)[0])


@scalar("bit_length", args=(VARCHAR,), returns=BIGINT)
def bit_length(value: Vector) -> Array:
    """The number of bits."""
    return 8 * size(value)


@scalar("lower", "lcase", args=(VARCHAR,), returns=VARCHAR)
def lower(value: Vector) -> Vector:
    """In lower case."""
    return Boxed(VARCHAR, (pc.ascii_lower if is_ascii(value) else pc.utf8_lower)(value.array))


@scalar("upper", "ucase", args=(VARCHAR,), returns=VARCHAR)
def upper(value: Vector) -> Vector:
    """In upper case."""
    return Boxed(VARCHAR, (pc.ascii_upper if is_ascii(value) else pc.utf8_upper)(value.array))


def characters(value: Vector, first: Array, stop: Array) -> Vector:
    """From `first` up to `stop`, counted from 0. Either may be out of range, or one for all."""
    offsets, data = string_parts(value)
    first = first.clip(0)
    counts, ends = (stop - first).clip(0), offsets[1:]
    if is_ascii(value):
        starts = np.minimum(offsets[:-1] + first, ends) if first.any() else offsets[:-1]
        return cut(VARCHAR, data, starts, np.minimum(starts + counts, ends))
    starts, stops = np.empty((2, len(value)), np.int64)
    text.skip_characters(data, offsets[:-1], ends, first, starts)
    text.skip_characters(data, starts, ends, counts, stops)
    return cut(VARCHAR, data, starts, stops)


def counts_of(vector: Vector) -> Array:
    """Positions or lengths, one for all if constant, and small enough to add."""
    return vector.operand.astype(np.int64).clip(-_LONGEST, _LONGEST)


def from_either_end(value: Vector, places: Array, origin: int = 0) -> Array:
    """Places counted from 0, given ones that count from `origin` or, if negative, from the end."""
    if (places < 0).any():
        return np.where(places < 0, length(value) + places, places - origin)
    return places - origin


@scalar("substring", "substr", args=(VARCHAR, BIGINT), returns=VARCHAR)
@scalar("substring", "substr", args=(VARCHAR, BIGINT, BIGINT), returns=VARCHAR)
def substring(value: Vector, start: Vector, count: Vector | None = None) -> Vector:
    """`count` characters from `start`. A negative start counts from the end, and a negative count
    takes the characters before the start."""
    for vector in (start,) if count is None else (start, count):
        if not -_LONGEST <= vector.operand.min() <= vector.operand.max() < _LONGEST:
            raise DataError("the start or length of a substring is out of range")
    first = from_either_end(value, counts_of(start), origin=1)
    other = first + (2 * _LONGEST if count is None else counts_of(count))
    return characters(value, np.minimum(first, other), np.maximum(first, other))


@scalar("left", args=(VARCHAR, BIGINT), returns=VARCHAR)
def left(value: Vector, count: Vector) -> Vector:
    """The first n characters; for a negative n, all but the last."""
    return characters(value, np.zeros(1, np.int64), from_either_end(value, counts_of(count)))


@scalar("right", args=(VARCHAR, BIGINT), returns=VARCHAR)
def right(value: Vector, count: Vector) -> Vector:
    """The last n characters; for a negative n, all but the first."""
    counts, lengths = counts_of(count), length(value)
    return characters(value, np.where(counts < 0, -counts, lengths - counts), lengths)


@scalar("overlay", args=(VARCHAR, VARCHAR, BIGINT), returns=VARCHAR)
@scalar("overlay", args=(VARCHAR, VARCHAR, BIGINT, BIGINT), returns=VARCHAR)
def overlay(value: Vector, new: Vector, start: Vector, count: Vector | None = None) -> Vector:
    """The second in place of `count` characters from `start`."""
    first = counts_of(start) - 1
    rest = first + (
        length(new) if count is None else np.where(longs(count) < 0, length(new), counts_of(count))
    )
    before = characters(value, np.zeros(1, np.int64), first)
    return joined(before, new, characters(value, rest, length(value)))


@per_value(2)
def _trim(name: str, value: Vector, unwanted: str = _SPACES) -> Vector:
    if is_ascii(value):
        name, unwanted = f"ascii_{name}", "".join(filter(str.isascii, unwanted))
    else:
        name = f"utf8_{name}"
    return Boxed(VARCHAR, getattr(pc, name)(value.array, unwanted))


for _name, _where in (("trim", "both ends"), ("ltrim", "the start"), ("rtrim", "the end")):
    for _args in ((VARCHAR,), (VARCHAR, VARCHAR)):
        _doc = f"Without spaces, or the given characters, at {_where}."
        scalar(_name, args=_args, returns=VARCHAR, doc=_doc)(functools.partial(_trim, _name))


@scalar("repeat", args=(VARCHAR, BIGINT), returns=VARCHAR)
def repeat(value: Vector, count: Vector) -> Vector:
    """The string so many times."""
    return _repeated(value, longs(count))


def _repeated(value: Vector, counts: Array) -> Vector:
    sizes = size(value)
    counts = counts.clip(0) * (sizes > 0)
    if (sizes * counts.astype(np.float64)).sum() >= 2**31:
        raise DataError("the strings of one batch would take more than 2 GiB")
    times = pa.Array.from_buffers(pa.int64(), len(counts), [None, pa.py_buffer(counts)])
    return Boxed(VARCHAR, pc.binary_repeat(value.array, times))


def _pad(at_end: bool, value: Vector, width: Vector, filler: Vector) -> Vector:
    start, each = np.zeros(1, np.int64), length(filler)
    missing = (counts_of(width) - length(value)).clip(0)
    if (missing[each == 0] > 0).any():
        raise DataError("a string cannot be padded with an empty one")
    padding = characters(_repeated(filler, -(-missing // each.clip(1))), start, missing)
    kept = characters(value, start, counts_of(width))
    return joined(kept, padding) if at_end else joined(padding, kept)


for _name, _where in (("lpad", "start"), ("rpad", "end")):
    _doc = f"Cut to a length, or filled up to it at the {_where}."
    scalar(_name, args=(VARCHAR, INTEGER, VARCHAR), returns=VARCHAR, doc=_doc)(
        functools.partial(_pad, _where == "end")
    )


@scalar("reverse", args=(VARCHAR,), returns=VARCHAR)
def reverse(value: Vector) -> Vector:
    """Back to front. Accents stay on their letters."""
    if is_ascii(value):
        return Boxed(VARCHAR, pc.ascii_reverse(value.array))
    offsets, graphemes = split_at_marks(
        pc.replace_substring_regex(value.array, _GRAPHEME, b"\\0" + MARK)
    )
    backwards = graphemes.take(nested.spans(offsets[1:] - 1, np.diff(offsets), -1))
    return join_lists(offsets, backwards, "")


@scalar("nfc_normalize", args=(VARCHAR,), returns=VARCHAR)
def normalize(value: Vector) -> pa.Array:
    """In Unicode's composed form."""
    return pc.utf8_normalize(value.array, "NFC")


@scalar("strip_accents", args=(VARCHAR,), returns=VARCHAR)
def strip_accents(value: Vector) -> pa.Array:
    """Without accents."""
    bare = pc.replace_substring_regex(pc.utf8_normalize(value.array, "NFD"), r"\pM", "")
    return pc.utf8_normalize(bare, "NFC")


def _as_text(args: Sequence[Expr], least: int = 1) -> Signature | None:
    return Lenient((VARCHAR,) * len(args), VARCHAR) if len(args) >= least else None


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


@macro("concat_ws")
def _with_lists(separator: Expr, *values: Expr) -> Expr | None:
    if not any(value.type.name == "LIST" for value in values):
        return None
    texts = (
        Call("cast", (v,), list_of(VARCHAR))
        if v.type.name == "LIST"
        else call("list_value", cast(v, VARCHAR))
        for v in values
    )
    whole = call("array_to_string", call("list_concat", *texts), separator)
    return call("concat_ws", separator, whole)


@scalar("concat_ws", typer=functools.partial(_as_text, least=2), strict=False)
def concat_with_separator(_type: SqlType, separator: Vector, *values: Vector) -> Vector:
    """As `concat`, with the first argument between the others, or between a list's elements."""
    pieces, started, between = [], np.zeros(len(separator), np.bool_), Ranges.of(separator)
    for value in values:
        present = ~null_mask(value)
        if started.any():
            pieces.append(between.only(started & present))
        pieces.append(Ranges.of(value))
        started |= present
    return pasted(VARCHAR, *pieces).masked(separator.valid)
