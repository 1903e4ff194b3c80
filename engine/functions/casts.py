"""Casts. Each gives NULL for a value that it cannot convert; CAST turns that into an error."""

import operator
from collections.abc import Callable

import numpy as np

from engine import types
from engine.columns import exact, nested, widths
from engine.columns.combine import concat
from engine.columns.rows import true_rows
from engine.columns.vector import Numbers, Vector, booleans, constant
from engine.errors import DataError, UnsupportedError
from engine.functions.calendar import Moments, longs, ticks_per_day
from engine.functions.coerce import TIMELINE
from engine.functions.infinity import around_infinity
from engine.kernels.jit import Array
from engine.types import SqlType

Caster = Callable[[Vector, SqlType], Vector]
TypeTest = Callable[[SqlType], bool]

_SPLITTER = 2.0**27 + 1
_CASTERS: list[tuple[TypeTest, TypeTest, Caster]] = []


def cast_vector(vector: Vector, target: SqlType, lenient: bool = False) -> Vector:
    source = vector.type
    if source is target:
        return vector
    convert = caster_for(source, target)
    if not len(vector):
        return concat(target, [])
    with np.errstate(all="ignore"):
        if source.is_nested and target.is_nested:
            return _between_nested(vector, target, lenient)
        result = around_infinity(lambda finite: convert(finite, target), target, [vector])
    valid = vector.valid
    if not lenient and (converted := result.valid) is not None:
        failed = ~converted if valid is None else valid & ~converted
        if failed.any():
            value = cast_vector(vector.take(true_rows(failed)[:1]), types.VARCHAR).item(0)
            raise DataError(f"cannot convert '{value:.200}' from {source} to {target}")
    return result.masked(valid)


def caster_for(source: SqlType, target: SqlType) -> Caster:
    for takes, gives, convert in _CASTERS:
        if takes(source) and gives(target):
            return convert
    if source is types.VARCHAR:
        raise UnsupportedError(f"a cast from {source} to {target} is not supported")
    # As in DuckDB, a cast that makes no sense fails only for a value that is not NULL.
    return _from_null


def caster(takes: TypeTest, gives: TypeTest) -> Callable[[Caster], Caster]:
    def declare(convert: Caster) -> Caster:
        _CASTERS.append((takes, gives, convert))
        return convert

    return declare


def one_of(*wanted: SqlType) -> TypeTest:
    return lambda type: type in wanted


def named(name: str) -> TypeTest:
    return lambda type: type.name == name


is_exact: TypeTest = operator.attrgetter("is_exact")
is_float: TypeTest = operator.attrgetter("is_float")
is_numeric: TypeTest = operator.attrgetter("is_numeric")


@caster(one_of(types.NULL), lambda _: True)
def _from_null(vector: Vector, target: SqlType) -> Vector:
    return constant(target, None, len(vector))


@caster(is_exact, is_exact)
def _between_exact(vector: Vector, target: SqlType) -> Vector:
    digits = target.scale - vector.type.scale
    if digits < 0:
        vector, digits = exact.rescale(types.HUGEINT, vector, digits), 0
    return narrowed(vector, target, digits)


def narrowed(vector: Vector, target: SqlType, digits: int = 0) -> Vector:
    """The whole numbers that a vector holds, times 10^digits; NULL where `target` has no room."""
    low, high = -(-target.limits[0] // 10**digits), target.limits[1] // 10**digits
    if low <= vector.bounds[0] and vector.bounds[1] <= high:
        return exact.rescale(target, vector, digits)
    fits = exact.compare(operator.ge, vector, exact.whole(low, len(vector)))
    fits &= exact.compare(operator.le, vector, exact.whole(high, len(vector)))
    kept = Numbers(vector.type, np.where(fits, vector.values, np.zeros(1, vector.values.dtype)))
    return exact.rescale(target, kept, digits).masked(fits)


@caster(is_exact, is_float)
def _exact_to_float(vector: Vector, target: SqlType) -> Vector:
    floats, scale = exact.to_floats(vector), vector.type.scale
    if scale and (exact.magnitude(vector) > 2**53 or float(10**scale) != 10**scale):
        floats = _nearest_quotient(vector.values, floats, 10**scale)
    elif scale:
        floats /= 10**scale
    return Numbers(target, floats.astype(f"f{target.arrow.byte_width}", copy=False))


def _nearest_quotient(values: Array, floats: Array, unit: int) -> Array:
    """The quotient of the doubles, corrected by what rounding to doubles has lost."""
    limbs = widths.limbs(values, np.int32)
    lost = -floats
    for place in reversed(range(len(limbs))):
        carry = limbs[place - 1] < 0 if place else 0
        lost += (limbs[place].astype(np.float64) + carry) * 2.0 ** (32 * place)
    divisor = np.array(float(unit))
    quotient = floats / divisor
    rest = floats - quotient * divisor - product_error(quotient, divisor)
    return np.asarray(quotient + (rest + lost - quotient * (unit - int(divisor))) / divisor)


@caster(is_float, is_float)
def _between_floats(vector: Vector, target: SqlType) -> Vector:
    if target is types.DOUBLE:
        return Numbers(target, vector.values.astype(np.float64, copy=False))
    floats = vector.values.astype(np.float32)
    return Numbers(target, floats, np.isfinite(floats) | ~np.isfinite(vector.values))


@caster(is_float, is_exact)
def _float_to_exact(vector: Vector, target: SqlType) -> Vector:
    """To an integer, halves go to the even neighbour; to a decimal, away from zero."""
    scaled = vector.values.astype(np.float64) * 10.0**target.scale
    rounded = round_half_away(scaled) if target.is_decimal else np.rint(scaled)
    if np.abs(rounded).max() < 2.0**63:
        return narrowed(Numbers(types.BIGINT, rounded.astype(np.int64)), target)
    fits = np.abs(rounded) < 2.0**127
    size = np.where(fits, np.abs(rounded), 0.0)
    wide = np.empty(len(size), widths.WIDE)
    wide["high"], wide["low"] = np.divmod(size, 2.0**64)
    signs = Numbers(types.TINYINT, np.where(rounded < 0, -1, 1))
    whole = exact.multiply(types.HUGEINT, exact.checked(types.HUGEINT, wide), signs)
    return narrowed(whole, target).masked(fits)


@caster(one_of(types.BOOLEAN), is_numeric)
def _from_boolean(vector: Vector, target: SqlType) -> Vector:
    numbers = Numbers(types.TINYINT, vector.values.view(np.int8))
    return caster_for(types.TINYINT, target)(numbers, target)


@caster(is_numeric, one_of(types.BOOLEAN))
def _to_boolean(vector: Vector, target: SqlType) -> Vector:
    return booleans((vector.values if vector.type.is_float else exact.to_floats(vector)) != 0)


@caster(one_of(*TIMELINE), one_of(*TIMELINE))
def _along_timeline(vector: Vector, target: SqlType) -> Vector:
    """A timestamp with a zone is seen in UTC."""
    have, want = ticks_per_day(vector.type), ticks_per_day(target)
    if target is types.DATE:
        return exact.checked(target, longs(vector) // have)
    if want < have:
        return exact.rescale(target, vector, -3)
    factor = exact.whole(want // have, len(vector))
    return narrowed(exact.multiply(types.HUGEINT, vector, factor), target)


@caster(one_of(types.TIMESTAMP, types.TIMESTAMP_NS), one_of(types.TIME))
def _time_of_day(vector: Vector, target: SqlType) -> Vector:
    return Numbers(target, Moments(cast_vector(vector, types.TIMESTAMP)).micros)


def _between_nested(vector: Vector, target: SqlType, lenient: bool) -> Vector:
    """Each part is cast by itself. Fields go by name, unless one side has no names."""
    source = vector.type
    if source.name != target.name:
        raise DataError(f"cannot convert {source} to {target}")
    if target.name != "STRUCT":
        offsets, elements = nested.list_parts(vector)
        elements = cast_vector(elements, nested.element_type(target), lenient)
        return nested.lists(target, offsets, elements, vector.valid)
    parts = nested.struct_parts(vector)
    if not (source.is_tuple or target.is_tuple):
        given = {name.lower(): part for (name, _), part in zip(source.fields, parts, strict=True)}
        if not any(name.lower() in given for name, _ in target.fields):
            raise DataError(f"cannot convert {source} to {target}: they share no field")
        absent = constant(types.NULL, None, len(vector))
        parts = [given.get(name.lower(), absent) for name, _ in target.fields]
    if len(parts) != len(target.fields):
        raise DataError(f"cannot convert {source} to {target}: their sizes differ")
    pairs = zip(parts, target.fields, strict=True)
    fields = [cast_vector(part, type, lenient) for part, (_, type) in pairs]
    return nested.structs(target, fields, vector.valid)


def round_half_away(values: Array) -> Array:
    # With 0.5 itself, the sum for the greatest float below 0.5 would round up to 1.
    almost_half = np.nextafter(values.dtype.type(0.5), values.dtype.type(0))
    rounded: Array = np.trunc(values + np.copysign(almost_half, values))
    return rounded


def product_error(left: Array, right: Array) -> Array:
    """The exact product less the rounded one, by Dekker's splitting into halves."""
    a, b = (side * _SPLITTER - (side * _SPLITTER - side) for side in (left, right))
    return np.asarray(
        a * b - left * right + a * (right - b) + (left - a) * b + (left - a) * (right - b)
    )
