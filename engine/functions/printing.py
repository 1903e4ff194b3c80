"""Casts to VARCHAR."""

import operator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns import exact, nested, widths
from engine.columns.combine import interleave
from engine.columns.convert import from_arrow
from engine.columns.rows import true_rows
from engine.columns.vector import Boxed, Numbers, Vector, buffer_bits, constant, string_parts
from engine.functions.calendar import HOUR, MINUTE, SECOND, Moments, interval_parts, truncated
from engine.functions.casts import cast_vector, caster, is_exact, is_float, named, one_of
from engine.functions.strings import Writer, choose, join_lists, joined, texts, unpadded
from engine.kernels.jit import Array
from engine.types import HUGEINT, VARCHAR, SqlType

_TEXT = one_of(VARCHAR)
_LIMB = 18
_NEEDS_QUOTES = r"""(?i)^$|^null$|^[\s\v]|[\s\v]$|[][{}(),:='"\\]"""
_BYTES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in "\\'\"" else f"\\x{byte:02X}"
    for byte in range(256)
]


@caster(one_of(types.BOOLEAN), _TEXT)
def _boolean(vector: Vector, _: SqlType) -> Vector:
    return texts(["false", "true"]).take(vector.values.view(np.uint8))


@caster(is_exact, _TEXT)
def _exact(vector: Vector, _: SqlType) -> Vector:
    rows, scale = len(vector), vector.type.scale
    out = Writer(rows).text("-", exact.compare(operator.lt, vector, exact.whole(0, rows)))
    whole, fraction = _split(vector, scale)
    if vector.type.precision > scale:
        top, rest = _split(whole, 2 * _LIMB)
        high, low = _split(rest, _LIMB)
        started = np.zeros(rows, np.bool_)
        for limb in (top, high, low):
            size = np.abs(limb.values.astype(np.int64))
            if started.any():
                out.digits(size, _LIMB, started)
            if limb is low or size.any():
                out.digits(size, 1, ~started & ((size > 0) | (limb is low)))
            started = started | (size > 0)
    if scale:
        out.text(".")
    while scale:
        width = (scale - 1) % _LIMB + 1
        scale -= width
        limb, fraction = _split(fraction, scale)
        out.digits(np.abs(limb.values.astype(np.int64)), width)
    return out.done()


def _split(vector: Vector, digits: int) -> tuple[Vector, Vector]:
    """All but the last so many digits, and those."""
    zero, unit = exact.whole(0, len(vector)), exact.whole(10**digits, len(vector))
    if not digits:
        return vector, zero
    if exact.magnitude(vector) < 10**digits:
        return zero, vector
    head = exact.divide(HUGEINT, vector, unit)
    tail = exact.subtract(HUGEINT, vector, exact.multiply(HUGEINT, head, unit))
    return Numbers(HUGEINT, widths.shrink(head.values)[0]), tail


@caster(is_float, _TEXT)
def _float(vector: Vector, _: SqlType) -> Vector:
    """The fewest digits that read back as the same number, laid out as Python does."""
    shortest = Numbers(vector.type, vector.values).array.cast(pa.large_string())
    values = vector.values
    if vector.type is types.FLOAT:
        values = np.copysign(from_arrow(shortest, types.DOUBLE).values, values)
    text: Vector = Boxed(VARCHAR, shortest)
    if (whole := values == np.trunc(values)).any():
        text = joined(text, texts(["", ".0"]).take(whole.view(np.uint8)))
    # Arrow, which is faster, lays out only this range alike.
    alike = (np.abs(values) >= 1e-4) & (np.abs(values) < 1e10) | (values == 0)
    if alike.all():
        return text
    same, others = true_rows(alike), true_rows(~alike)
    padded = values[others].astype("S32")
    padded[np.isnan(values[others]) & np.signbit(values[others])] = b"-nan"
    parts = [(same, text.take(same)), (others, unpadded(padded))]
    return interleave(VARCHAR, len(values), parts)


@caster(operator.attrgetter("is_temporal"), _TEXT)
def _moment(vector: Vector, _: SqlType) -> Vector:
    type, at, out = vector.type, Moments(vector), Writer(len(vector))
    if type is not types.TIME:
        out.digits(np.where(at.year > 0, at.year, 1 - at.year), 4).text("-").digits(at.month, 2)
        out.text("-").digits(at.day, 2).text(" (BC)", at.year <= 0)
    if type is not types.DATE:
        _write_clock(out if type is types.TIME else out.text(" "), at.nanos)
    return (out.text("+00") if type is types.TIMESTAMPTZ else out).done()


@caster(one_of(types.INTERVAL), _TEXT)
def _interval(vector: Vector, _: SqlType) -> Vector:
    months, days, micros = interval_parts(vector)
    out, started = Writer(len(vector)), np.zeros(len(vector), np.bool_)
    for count, unit in (
        (truncated(months, 12), " year"),
        (np.fmod(months, 12), " month"),
        (days, " day"),
    ):
        shown = count != 0
        out.text(" ", shown & started).text("-", count < 0).digits(np.abs(count), when=shown)
        out.text(unit, shown).text("s", np.abs(count) > 1)
        started = started | shown
    shown = (micros != 0) | ~started
    _write_clock(out.text(" ", shown & started).text("-", micros < 0), np.abs(micros) * 1000, shown)
    return out.done()


def _write_clock(out: Writer, nanos: Array, when: Array | None = None) -> None:
    for unit in (HOUR, MINUTE, SECOND):
        count = nanos // (1000 * unit)
        nanos = nanos - count * (1000 * unit)
        (out if unit == HOUR else out.text(":", when)).digits(count, 2, when)
    out.fraction(nanos, 9)


@caster(one_of(types.BLOB), _TEXT)
def _blob(vector: Vector, _: SqlType) -> Vector:
    return spell_bytes(vector, _BYTES)


def spell_bytes(vector: Vector, spellings: list[str]) -> Vector:
    """Each byte replaced by its spelling."""
    offsets, data = string_parts(vector)
    spelled = texts(spellings).take(data[offsets[0] : offsets[-1]])
    return join_lists(offsets - offsets[0], spelled, "")


@caster(named("LIST"), _TEXT)
def _list(vector: Vector, _: SqlType) -> Vector:
    offsets, elements = nested.list_parts(vector)
    return joined("[", join_lists(offsets, _inside(elements), ", "), "]")


@caster(named("MAP"), _TEXT)
def _map(vector: Vector, _: SqlType) -> Vector:
    offsets, entries = nested.list_parts(vector)
    keys, values = map(_inside, nested.struct_parts(entries))
    return joined("{", join_lists(offsets, joined(keys, "=", values), ", "), "}")


@caster(named("STRUCT"), _TEXT)
def _struct(vector: Vector, _: SqlType) -> Vector:
    pieces: list[Vector | str] = []
    for (name, _type), field in zip(vector.type.fields, nested.struct_parts(vector), strict=True):
        label = name.replace("\\", "\\\\").replace("'", "\\'")
        pieces += [", ", f"'{label}': " if name else "", _inside(field)]
    if vector.type.is_tuple:
        return joined("(", *pieces[1:], ",)" if len(vector.type.fields) == 1 else ")")
    return joined("{", *pieces[1:], "}")


def _inside(vector: Vector) -> Vector:
    """Values as they appear in a nested one: quoted where they could be misread."""
    text = cast_vector(vector, VARCHAR)
    if not (vector.type.is_nested or vector.type.is_numeric):
        doubtful = buffer_bits(pc.match_substring_regex(text.array, _NEEDS_QUOTES), 1)
        if doubtful.any():
            escaped = pc.replace_substring_regex(text.array, r"['\\]", r"\\\0")
            text = choose(doubtful, joined("'", Boxed(VARCHAR, escaped), "'"), text)
    valid = vector.valid
    return text if valid is None else choose(~valid, constant(VARCHAR, "NULL"), text)
