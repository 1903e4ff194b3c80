"""Casts from VARCHAR."""

import contextlib
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns import exact, nested
from engine.columns.combine import interleave
from engine.columns.convert import from_arrow
from engine.columns.rows import true_rows
from engine.columns.vector import (
    Boxed,
    Numbers,
    Vector,
    booleans,
    buffer_bits,
    string_parts,
    strings,
)
from engine.errors import UnsupportedError
from engine.functions import zones
from engine.functions.calendar import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    dates_of,
    interval_fits,
    intervals,
    longs,
    ticks_per_day,
    total_ticks,
)
from engine.functions.casts import cast_vector, caster, is_exact, is_float, narrowed, one_of
from engine.functions.registry import per_value
from engine.functions.strings import MARK, cut, split_at_marks, texts
from engine.kernels import reading
from engine.kernels.jit import Array
from engine.types import BIGINT, DOUBLE, HUGEINT, VARCHAR, SqlType

_TEXT = one_of(VARCHAR)
_DIGITS = r"\d+(_\d+)*"
_FLOAT = rf"(?i)^[-+]?(inf(inity)?|nan|({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})(e[-+]?{_DIGITS})?)$"
_AMOUNT = r"-?\d+(?:\.\d*)?"
_CLOCK = r"-?\d+:(?:[0-5]?\d(?::(?:[0-5]?\d(?:\.\d*)?)?)?)?"
_INTERVAL = rf"^\s*@?(?:\s*{_AMOUNT}|(?:\s*{_AMOUNT}\s*[a-z]+)*(?:\s*{_CLOCK})?)(?:\s+ago)?\s*$"
_TERM = r"(?P<sign>-?)(?P<whole>\d+)(?P<fraction>\.\d*|)\s*(?P<unit>[a-z]*)"

# The length of each unit in months, days and microseconds, and its other names.
_UNITS = {
    "millennium": ((12_000, 0, 0), "mil mils millennia millenniums millenium"),
    "century": ((1200, 0, 0), "c cent centuries"),
    "decade": ((120, 0, 0), "dec decs decades"),
    "year": ((12, 0, 0), "y yr yrs years"),
    "quarter": ((3, 0, 0), "quarters"),
    "month": ((1, 0, 0), "mon mons months"),
    "week": ((0, 7, 0), "w weeks weekofyear"),
    "day": ((0, 1, 0), "d days dayofmonth"),
    "hour": ((0, 0, HOUR), "h hr hrs hours"),
    "minute": ((0, 0, MINUTE), "m min mins minutes"),
    "second": ((0, 0, SECOND), "s sec secs seconds"),
    "millisecond": ((0, 0, 1000), "ms msec msecs msecond mseconds milliseconds"),
    "microsecond": ((0, 0, 1), "us usec usecs usecond useconds microseconds"),
}
UNIT_LENGTHS = {unit: length for unit, (length, _) in _UNITS.items()}
UNIT_NAMES = {name: unit for unit, (_, names) in _UNITS.items() for name in (unit, *names.split())}


def matches(vector: Vector, pattern: str) -> Array:
    return buffer_bits(pc.match_substring_regex(vector.array, pattern), 1)


@caster(_TEXT, one_of(types.BOOLEAN))
def _boolean(vector: Vector, _: SqlType) -> Vector:
    true = matches(vector, "(?i)^(t|true|y|yes|1)$")
    return booleans(true, true | matches(vector, "(?i)^(f|false|n|no|0)$"))


@caster(_TEXT, is_exact)
def _exact(vector: Vector, target: SqlType) -> Vector:
    rows = len(vector)
    limbs, valid = np.zeros((reading.LIMBS, rows), np.int64), np.empty(rows, np.bool_)
    offsets, data = string_parts(vector)
    room = -1 if target.is_integer else target.precision - target.scale
    reading.read_exact(offsets, data, target.scale, room, limbs.ravel(), valid)
    if target.limits[0] == 0 and ord("-") in data:
        valid &= ~matches(vector, r"^\s*-0*(\.\d|[1-9])")
    base = 10**reading.LIMB_DIGITS
    if not limbs[1:].any():
        return narrowed(Numbers(BIGINT, limbs[0]), target).masked(valid)
    # Compared limb by limb, since the whole may not fit 128 bits.
    negative, order = (limbs < 0).any(axis=0), np.zeros(rows, np.int64)
    for place, limb in enumerate(np.abs(limbs)):
        below, above = (abs(limit) // base**place % base for limit in HUGEINT.limits)
        excess = limb - np.where(negative, below, above)
        order = np.where(excess != 0, excess, order)
    valid &= order <= 0
    total = exact.whole(0, rows)
    for limb in limbs[::-1]:
        shifted = exact.multiply(HUGEINT, total, exact.whole(base, rows))
        total = exact.add(HUGEINT, shifted, Numbers(BIGINT, limb * valid))
    return narrowed(total, target).masked(valid)


@caster(_TEXT, is_float)
def _float(vector: Vector, target: SqlType) -> Vector:
    # Arrow reads plain numbers, but gives up on all at the first that is not.
    with contextlib.suppress(pa.ArrowInvalid):
        return from_arrow(vector.array, target)
    trimmed = Boxed(VARCHAR, pc.ascii_trim_whitespace(vector.array))
    numbers = trimmed.masked(matches(trimmed, _FLOAT)).array
    return from_arrow(pc.replace_substring(pc.ascii_ltrim(numbers, "+"), "_", ""), target)


@caster(_TEXT, lambda type: type.is_temporal)
def _moment(vector: Vector, target: SqlType) -> Vector:
    moments = _in_digits(vector, target)
    if (valid := moments.valid) is None or valid.all():
        return moments
    rows, rest = true_rows(valid), true_rows(~valid)
    words = vector.take(rest)
    signs = matches(words, r"(?i)^\s*inf(inity)?\s*$").astype(np.int8)
    signs -= matches(words, r"(?i)^\s*-inf(inity)?\s*$")
    known = (signs != 0) & (target is not types.TIME) | matches(words, r"(?i)^\s*epoch\s*$")
    named = Numbers(target, signs * np.int64(target.limits[1]) * known, known)
    return interleave(target, len(valid), [(rows, moments.take(rows)), (rest, named)])


def _in_digits(vector: Vector, target: SqlType) -> Vector:
    offsets, data = string_parts(vector)
    table = np.zeros((reading.FORM + 1, len(vector)), np.int64)
    reading.read_moments(offsets, data, table.ravel())
    year, month, day, nanos, offset, zone, form = table
    days, valid = dates_of(year, month, day)
    valid &= form == reading.DATED
    if target is types.TIME:
        valid &= np.abs(days) <= 2**63 // DAY
        # With a date, 24:00 is the start of the next day.
        micros = np.where(valid, nanos // 1000 % DAY, nanos // 1000)
        return Numbers(target, micros.clip(0), valid | (form == reading.CLOCK_ONLY) & (zone == 0))
    if target is types.DATE:
        return Numbers(target, days, valid)
    ticks = nanos if target is types.TIMESTAMP_NS else nanos // 1000
    has_zone = target is types.TIMESTAMPTZ
    total = total_ticks(ticks_per_day(target), days, ticks - has_zone * offset * SECOND)
    moments = narrowed(total, target)
    # The day's start must fit too, and the greatest number stands for infinity.
    valid &= (days > -(2**63) // ticks_per_day(target)) & (longs(moments) < target.limits[1])
    valid &= True if moments.valid is None else moments.valid
    if has_zone and zone.any():
        names = cut(VARCHAR, data, zone, np.where(zone > 0, offsets[1:], 0))
        moments = _in_zone(names, moments)
    return moments.masked(valid)


@per_value(0)
def _in_zone(name: str, moments: Vector) -> Vector:
    name = name.strip() or "UTC"
    if not zones.is_zone(name):
        return moments.masked(np.zeros(len(moments), np.bool_))
    return zones.from_local(name, moments)


@caster(_TEXT, one_of(types.INTERVAL))
def _interval(vector: Vector, _: SqlType) -> Vector:
    lowered = Boxed(VARCHAR, pc.ascii_lower(vector.array.fill_null("")))
    valid = matches(lowered, _INTERVAL) & matches(lowered, r"\d")
    text = lowered.array
    for pattern, replacement in (
        (r"(-?)(\d+):(\d*):?(\d*\.?\d{0,6})\d*", r"\1\2h \10\3m \10\4s"),
        (r"\s+ago\s*$|@", ""),
        (r"([a-z])\s*([-\d])", r"\1,\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    terms = pc.split_pattern(text, ",")
    sign, whole, fraction, unit = (
        from_arrow(field.fill_null(""), VARCHAR)
        for field in pc.extract_regex(terms.flatten(), _TERM).flatten()
    )
    count = cast_vector(whole, BIGINT, lenient=True)
    fractions = cast_vector(fraction, DOUBLE, lenient=True)
    share = fractions.values if fractions.valid is None else fractions.values * fractions.valid
    lengths = _unit_lengths(unit)
    known = lengths.any(axis=0) & (count.values * lengths.max(axis=0).astype(float) < 2.0**62)
    known &= True if count.valid is None else count.valid
    parts = count.values * known * lengths + _spilled(np.nan_to_num(share), lengths)
    parts *= 1 - 2 * np.diff(string_parts(sign)[0])
    starts = np.asarray(terms.offsets)[:-1]
    totals = np.add.reduceat(parts, starts, axis=1) * (1 - 2 * matches(lowered, r"ago\s*$"))
    valid &= np.logical_and.reduceat(known, starts) & interval_fits(*totals)
    return intervals(*(totals * valid)).masked(valid)


def _unit_lengths(names: Vector) -> Array:
    """Rows of months, days and microseconds, all 0 for a name that is no unit."""
    units = {**UNIT_NAMES, "": "second"}
    lengths = np.array([*(UNIT_LENGTHS[unit] for unit in units.values()), (0, 0, 0)])
    places = pc.index_in(names.array, texts(list(units)).array).fill_null(len(units))
    return np.asarray(lengths[np.asarray(places)].T)


def _spilled(share: Array, lengths: Array) -> Array:
    """A fraction of a unit: of years in months, of quarters in days, and else in microseconds."""
    months, days, micros = share * lengths
    months = np.where(lengths[0] >= 12, np.floor(months + 0.5), months)
    days = days + np.fmod(months, 1) * 30
    days = np.where(lengths[0] == 3, np.floor(days + 0.5), days)
    micros = np.floor(micros * (lengths[2] > 1) + np.fmod(days, 1) * DAY + 0.5)
    return np.array([months, days, micros]).astype(np.int64)


@caster(_TEXT, one_of(types.BLOB))
def _blob(vector: Vector, target: SqlType) -> Vector:
    valid = matches(vector, r"^(\\x[[:xdigit:]]{2}|[\x00-\x5b\x5d-\x7f])*$")
    offsets, data = string_parts(vector.masked(valid))
    escapes = np.flatnonzero(data[: offsets[-1]] == ord("\\"))
    escapes = escapes[escapes >= offsets[0]]
    out, kept = data.copy(), np.ones(len(data), np.bool_)
    out[escapes] = 16 * hex_values()[data[escapes + 2]] + hex_values()[data[escapes + 3]]
    kept[escapes[:, None] + [1, 2, 3]] = False
    return strings(target, nested.offsets_of(kept)[offsets], out[kept]).masked(valid)


@functools.cache
def hex_values() -> Array:
    values = np.zeros(256, np.uint8)
    values[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
    return values


@caster(_TEXT, lambda type: type.name == "LIST" and not type.fields[0][1].is_nested)
def _list(vector: Vector, target: SqlType) -> Vector:
    """Elements that cannot be read make the whole list NULL."""
    item = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^][{}(),'"\\]*?)"""
    valid = matches(vector, rf"(?s)^\s*\[\s*{item}(?:\s*,\s*{item})*\s*\]\s*$")
    if (matches(vector, r"(?s)^\s*\[.*\]\s*$") & ~valid).any():
        raise UnsupportedError(f"a cast to {target} of text with inner brackets is not supported")
    rows = true_rows(valid & ~matches(vector, r"^\s*\[\s*\]\s*$"))
    text = pc.replace_substring_regex(vector.take(rows).array, r"(?s)^\s*\[(.*)\]\s*$", r"\1,")
    marked = pc.replace_substring_regex(text, rf"(?s)\s*({item})\s*,", b"\\1" + MARK)
    bounds, pieces = split_at_marks(marked)
    raw = pieces.take(nested.spans(bounds[:-1], np.diff(bounds) - 1))
    bare = pc.replace_substring_regex(raw.array, r"""(?s)^['"](.*).$""", r"\1")
    bare = Boxed(VARCHAR, pc.replace_substring_regex(bare, r"(?s)\\(.)", r"\1"))
    present = ~matches(raw, "(?i)^null$")
    elements = cast_vector(bare.masked(present), target.fields[0][1], lenient=True)
    sizes = np.zeros(len(vector), np.int64)
    sizes[rows] = np.diff(bounds) - 1
    offsets = nested.offsets_of(sizes)
    if elements.valid is not None:
        valid[nested.owners(offsets)[present & ~elements.valid]] = False
    return nested.lists(target, offsets, elements, valid)
