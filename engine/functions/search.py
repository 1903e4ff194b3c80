"""Find text in text: LIKE, positions, splitting and replacing."""

import functools

import numpy as np
import pyarrow.compute as pc

from engine import types
from engine.columns import nested
from engine.columns.keys import equal_strings
from engine.columns.rows import all_rows, true_rows
from engine.columns.vector import Boxed, Constant, Vector, booleans, constant, string_parts
from engine.errors import DataError
from engine.functions.comparison import null_mask
from engine.functions.registry import per_value, scalar
from engine.functions.strings import choose, cut, is_ascii, join_lists, operand_parts, texts
from engine.functions.text import length, lower, size
from engine.kernels import text
from engine.kernels.jit import Array
from engine.types import BIGINT, BOOLEAN, VARCHAR

_SWEEP_BYTES = 4096
_ALL = 2**62
_TWO, _THREE = (VARCHAR,) * 2, (VARCHAR,) * 3


@scalar("like", args=_TWO, returns=BOOLEAN)
def like(value: Vector, pattern: Vector) -> Vector:
    """Whether the whole string fits the pattern: `%` is any text, and `_` one character."""
    spelled = pattern.item(0) if isinstance(pattern, Constant) else ""
    if "_" in spelled or "%" not in spelled:
        return like_escaped(value, pattern, "")
    pieces = [np.frombuffer(piece.encode(), np.uint8) for piece in spelled.split("%")]
    return booleans(_has_in_order(value, pieces))


@scalar("like_escape", args=_THREE, returns=BOOLEAN)
@per_value(2)
def like_escaped(value: Vector, pattern: Vector, escape: str) -> Vector:
    """`LIKE ... ESCAPE`."""
    if len(escape.encode()) > 1:
        raise DataError("the ESCAPE of LIKE must be one ASCII character, or none")
    out, mark = np.empty(len(value), np.bool_), ord(escape) if escape else -1
    if not text.like(*string_parts(value), *operand_parts(pattern), mark, out):
        raise DataError("a LIKE pattern must not end with its ESCAPE character")
    return booleans(out)


@scalar("ilike", args=_TWO, returns=BOOLEAN)
@scalar("ilike_escape", args=_THREE, returns=BOOLEAN)
def like_in_any_case(value: Vector, pattern: Vector, *escape: Vector) -> Vector:
    """`ILIKE`: as `LIKE`, whatever the letter case."""
    pattern = _lowered(pattern)
    return (like_escaped if escape else like)(lower(value), pattern, *map(_lowered, escape))


def _lowered(value: Vector) -> Vector:
    return Constant(lower(value.one), len(value)) if isinstance(value, Constant) else lower(value)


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


def _find(value: Vector, needle: Vector) -> Array:
    """Where in the column's bytes each row first has its needle, or -1."""
    (offsets, data), (bounds, needles) = string_parts(value), operand_parts(needle)
    found = np.full(len(value), -1, np.int64)
    if len(bounds) == 2 and bounds[1] > bounds[0]:
        sought = needles[bounds[0] : bounds[1]]
        text.find_in_all(data, offsets, sought, np.empty(_SWEEP_BYTES, np.uint8), found)
    else:
        text.find_own(offsets, data, bounds, needles, found)
    return found


@scalar("contains", args=_TWO, returns=BOOLEAN)
def contains(value: Vector, needle: Vector) -> Array:
    """Whether a string has another in it."""
    return _find(value, needle) >= 0


@scalar("strpos", "instr", "position", args=_TWO, returns=BIGINT)
def position(value: Vector, needle: Vector) -> Array:
    """Where the second first occurs in the first, from 1; 0 if it does not."""
    (offsets, data), found = string_parts(value), _find(value, needle)
    starts, ends = offsets[:-1], np.maximum(found, offsets[:-1])
    before = ends - starts if is_ascii(value) else length(cut(VARCHAR, data, starts, ends))
    return np.asarray(before + (found >= 0))


def _has_at_edge(at_end: bool, value: Vector, edge: Vector) -> Array:
    offsets, data = string_parts(value)
    starts, ends, sizes = (
        offsets[:-1],
        offsets[1:],
        size(edge.one if isinstance(edge, Constant) else edge),
    )
    if at_end:
        starts = np.maximum(starts, ends - sizes)
    if isinstance(edge, Constant):
        fits = np.empty(len(value), np.bool_)
        text.starts_with(data, starts, ends, np.frombuffer(edge.item(0).encode(), np.uint8), fits)
        return fits
    rows = all_rows(len(value))
    return equal_strings(
        cut(VARCHAR, data, starts, np.minimum(ends, starts + sizes)), rows, edge, rows
    )


for _names, _edge in (("starts_with prefix ^@", "starts"), ("ends_with suffix", "ends")):
    _doc = f"Whether the first {_edge} with the second."
    scalar(*_names.split(), args=_TWO, returns=BOOLEAN, doc=_doc)(
        functools.partial(_has_at_edge, _edge == "ends")
    )


def _pieces(
    value: Vector, separator: Vector, most: int = _ALL
) -> tuple[Array, Array, Array, Array]:
    """The offsets of each row's pieces, the bytes, and the pieces' starts and ends in those."""
    offsets, data = string_parts(value)
    room = min(most * len(value), int(offsets[-1] - offsets[0]) + len(value))
    firsts, starts, ends = (
        np.empty_like(offsets),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
    )
    text.split(offsets, data, *operand_parts(separator), most, firsts, starts, ends)
    return firsts, data, starts[: firsts[-1]], ends[: firsts[-1]]


@scalar(
    "string_split",
    "str_split",
    "split",
    "string_to_array",
    args=_TWO,
    returns=types.list_of(VARCHAR),
    strict=False,
)
def split(value: Vector, separator: Vector) -> Vector:
    """The pieces between the separators, as a list."""
    firsts, data, starts, ends = _pieces(value, separator)
    whole, blank = null_mask(separator), (size(separator) == 0) & (size(value) == 0)
    if (whole | blank).any():
        sizes = np.where(whole, 1, np.diff(firsts) * ~blank)
        ends[firsts[:-1][whole]] = string_parts(value)[0][1:][whole]
        kept, firsts = nested.spans(firsts[:-1], sizes), nested.offsets_of(sizes)
        starts, ends = starts[kept], ends[kept]
    pieces = cut(VARCHAR, data, starts, ends)
    return nested.lists(types.list_of(VARCHAR), firsts, pieces, value.valid)


@scalar("split_part", args=(*_TWO, BIGINT), returns=VARCHAR)
def split_part(value: Vector, separator: Vector, number: Vector) -> Vector:
    """The nth piece, from the end if n is negative; empty if there is none."""
    wanted = number.operand.astype(np.int64).clip(-_ALL, _ALL)
    most = max(int(wanted.max()), 1) if wanted.min() >= 0 else _ALL
    firsts, data, starts, ends = _pieces(value, separator, most)
    places = firsts[:-1] + wanted - 1
    if wanted.min() < 0:
        places = np.where(wanted < 0, firsts[1:] + wanted, places)
    exists = (places >= firsts[:-1]) & (places < firsts[1:])
    places *= exists
    return cut(VARCHAR, data, starts[places] * exists, ends[places] * exists)


@scalar("replace", args=_THREE, returns=VARCHAR)
def replace(value: Vector, old: Vector, new: Vector) -> Vector:
    """Every occurrence of the second replaced by the third."""
    firsts, data, starts, ends = _pieces(value, old)
    replaced = join_lists(firsts, cut(VARCHAR, data, starts, ends), new)
    return choose(size(old) == 0, value, replaced)


@scalar("translate", args=_THREE, returns=VARCHAR)
@per_value(1, 2)
def translate(value: Vector, old: str, new: str) -> Vector:
    """Each character of the second replaced by its match in the third, or dropped."""
    firsts, data, starts, ends = _pieces(value, constant(VARCHAR, ""))
    characters = cut(VARCHAR, data, starts, ends)
    places = pc.index_in(characters.array, texts(old).array)
    replacements = texts([new[place : place + 1] for place in range(len(old))]).array.take(places)
    return join_lists(firsts, Boxed(VARCHAR, pc.coalesce(replacements, characters.array)), "")


@scalar("levenshtein", "editdist3", args=_TWO, returns=BIGINT)
def edit_distance(value: Vector, other: Vector) -> Array:
    """How many characters must be added, dropped or changed to turn one string into the other."""
    costs, out = np.empty(size(other).max() + 1, np.int64), np.empty(len(value), np.int64)
    text.edit_distance(*_code_points(value), *_code_points(other), costs, out)
    return out


@scalar("hamming", "mismatches", args=_TWO, returns=BIGINT)
def mismatches(value: Vector, other: Vector) -> Array:
    """In how many places two strings of one length differ."""
    (offsets, points), (bounds, others) = _code_points(value), _code_points(other)
    if (offsets != bounds).any() or not np.diff(offsets).all():
        raise DataError("hamming takes strings of the same length, above zero")
    return np.diff(nested.offsets_of(points != others)[offsets])


def _code_points(value: Vector) -> tuple[Array, Array]:
    offsets, data = string_parts(value)
    data = data[offsets[0] : offsets[-1]]
    points = (
        data
        if is_ascii(value)
        else np.frombuffer(data.tobytes().decode().encode("utf-32-le"), "<i4")
    )
    return nested.offsets_of(length(value)), points.astype(np.int32)
