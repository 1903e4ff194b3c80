"""Casts. Each gives NULL for a value that it cannot convert; CAST turns that into an error."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns import exact, widths
from engine.columns.convert import from_arrow
from engine.columns.vector import Numbers, Vector, booleans, constant
from engine.errors import DataError, UnsupportedError
from engine.kernels.jit import Array
from engine.types import SqlType

Caster = Callable[[Vector, SqlType], Vector]
TypeTest = Callable[[SqlType], bool]

MICROS_PER_DAY = 86_400 * 10**6
_CASTERS: list[tuple[TypeTest, TypeTest, Caster]] = []


def cast_vector(vector: Vector, target: SqlType, lenient: bool = False) -> Vector:
    with np.errstate(all="ignore"):
        result = caster_for(vector.type, target)(vector, target)
    if not lenient and (converted := result.valid) is not None:
        failed = ~converted if vector.valid is None else vector.valid & ~converted
        if failed.any():
            value = vector.array[int(failed.argmax())]
            raise DataError(f"cannot convert '{value}' from {vector.type} to {target}")
    return result


def caster_for(source: SqlType, target: SqlType) -> Caster:
    for takes, gives, convert in _CASTERS:
        if takes(source) and gives(target):
            return convert
    raise UnsupportedError(f"a cast from {source} to {target} is not supported")


def caster(takes: TypeTest, gives: TypeTest) -> Callable[[Caster], Caster]:
    def declare(convert: Caster) -> Caster:
        _CASTERS.append((takes, gives, convert))
        return convert

    return declare


def one_of(*wanted: SqlType) -> TypeTest:
    return lambda type: type in wanted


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
    low, high = -(-target.limits[0] // 10**digits), target.limits[1] // 10**digits
    if low <= vector.bounds[0] and vector.bounds[1] <= high:
        return exact.rescale(target, vector, digits)
    fits = exact.compare(operator.ge, vector, exact.whole(low, len(vector)))
    fits &= exact.compare(operator.le, vector, exact.whole(high, len(vector)))
    kept = Numbers(vector.type, np.where(fits, vector.values, np.zeros(1, vector.values.dtype)))
    return exact.rescale(target, kept, digits).masked(fits)


@caster(is_exact, is_float)
def _exact_to_float(vector: Vector, target: SqlType) -> Vector:
    floats = exact.to_floats(vector)
    if vector.type.scale:
        floats /= 10.0**vector.type.scale
    return _between_floats(Numbers(types.DOUBLE, floats), target)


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
    fits = np.abs(rounded) < 2.0**127
    size = np.where(fits, np.abs(rounded), 0.0)
    wide = np.empty(len(size), widths.WIDE)
    wide["high"], wide["low"] = np.divmod(size, 2.0**64)
    signs = Numbers(types.TINYINT, np.where(rounded < 0, -1, 1))
    whole = exact.multiply(types.HUGEINT, exact.checked(types.HUGEINT, wide), signs)
    unscaled = types.decimal(target.precision, 0) if target.is_decimal else target
    result = _between_exact(whole, unscaled).masked(fits)
    return Numbers(target, result.values, result.valid)


@caster(one_of(types.BOOLEAN), is_numeric)
def _from_boolean(vector: Vector, target: SqlType) -> Vector:
    numbers = Numbers(types.TINYINT, vector.values.view(np.int8))
    return caster_for(types.TINYINT, target)(numbers, target)


@caster(is_numeric, one_of(types.BOOLEAN))
def _to_boolean(vector: Vector, target: SqlType) -> Vector:
    return booleans((vector.values if vector.type.is_float else exact.to_floats(vector)) != 0)


@caster(one_of(types.DATE), one_of(types.TIMESTAMP))
def _date_to_timestamp(vector: Vector, target: SqlType) -> Vector:
    return exact.multiply(target, vector, exact.whole(MICROS_PER_DAY, len(vector)))


@caster(one_of(types.TIMESTAMP), one_of(types.DATE))
def _timestamp_to_date(vector: Vector, target: SqlType) -> Vector:
    return exact.checked(target, vector.values // np.int64(MICROS_PER_DAY))


@caster(lambda type: type.is_integer or type in (types.DATE, types.BOOLEAN), one_of(types.VARCHAR))
def _to_text(vector: Vector, target: SqlType) -> Vector:
    return from_arrow(vector.array.cast(pa.large_string()), target)


@caster(one_of(types.VARCHAR), one_of(types.DATE, types.TIMESTAMP))
def _parse_iso(vector: Vector, target: SqlType) -> Vector:
    try:
        return from_arrow(pc.utf8_trim_whitespace(vector.array).cast(target.arrow), target)
    except pa.ArrowInvalid as error:
        raise UnsupportedError(f"only ISO 8601 text can be cast to {target}: {error}") from None


def round_half_away(values: Array) -> Array:
    whole = np.trunc(values)
    rounded: Array = whole + np.where(np.abs(values - whole) >= 0.5, np.sign(values), 0)
    return rounded
