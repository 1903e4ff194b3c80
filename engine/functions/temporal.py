"""Arithmetic on dates, times, timestamps and intervals, and making them from numbers."""

import functools

import numpy as np

from engine.columns import exact
from engine.columns.vector import Constant, Numbers, Vector
from engine.errors import DataError
from engine.functions.arithmetic import divisor
from engine.functions.calendar import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Moments,
    dates_of,
    first_days,
    interval_parts,
    intervals,
    longs,
    modulo,
    ticks_per_day,
    timestamps,
    total_ticks,
    truncated,
)
from engine.functions.casts import cast_vector, round_half_away
from engine.functions.parsing import UNIT_LENGTHS
from engine.functions.registry import call, macro, scalar
from engine.kernels.jit import Array
from engine.plan.expr import Expr
from engine.types import (
    BIGINT,
    DATE,
    DOUBLE,
    INTEGER,
    INTERVAL,
    TIME,
    TIMESTAMP,
    TIMESTAMP_NS,
    TIMESTAMPTZ,
    SqlType,
)

TIMESTAMPS = (TIMESTAMP, TIMESTAMP_NS, TIMESTAMPTZ)
_DAYS_PER_MONTH = 30


@scalar("+", args=(DATE, INTEGER), returns=DATE, cheap=True)
@scalar("+", args=(INTEGER, DATE), returns=DATE, cheap=True)
def add_days(left: Vector, right: Vector) -> Vector:
    return exact.add(DATE, left, right)


@scalar("-", args=(DATE, INTEGER), returns=DATE, cheap=True)
def subtract_days(date: Vector, days: Vector) -> Vector:
    return exact.subtract(DATE, date, days)


@scalar("-", args=(DATE, DATE), returns=BIGINT, cheap=True)
def days_between(end: Vector, start: Vector) -> Vector:
    return exact.subtract(BIGINT, end, start)


@scalar("+", args=(DATE, TIME), returns=TIMESTAMP, cheap=True)
@scalar("+", args=(TIME, DATE), returns=TIMESTAMP, cheap=True)
def at_time(left: Vector, right: Vector) -> Vector:
    date, time = (left, right) if left.type is DATE else (right, left)
    return timestamps(TIMESTAMP, longs(date), longs(time))


def shifted(sign: int, moment: Vector, interval: Vector) -> Vector:
    """Months move first, and the 31st becomes the last day of a shorter month."""
    amount = interval.one if isinstance(interval, Constant) else interval
    months, days, micros = (sign * part for part in interval_parts(amount))
    type, at, per_day = moment.type, Moments(moment), ticks_per_day(moment.type)
    if type is TIME:
        return Numbers(TIME, modulo(at.micros + micros, DAY))
    if type is DATE:
        return shifted(sign, cast_vector(moment, TIMESTAMP), interval)
    if months.any():
        target = at.months + months
        days = days + np.minimum(first_days(target) + at.day, first_days(target + 1)) - 1 - at.days
    step = total_ticks(per_day, days, np.broadcast_to(micros * (per_day // DAY), len(days)))
    return exact.add(
        type, moment, step if len(step) == len(moment) else Constant(step, len(moment))
    )


for _type in (DATE, *TIMESTAMPS, TIME):
    _result = TIMESTAMP if _type is DATE else _type
    scalar("+", args=(_type, INTERVAL), returns=_result)(functools.partial(shifted, 1))
    scalar("+", args=(INTERVAL, _type), returns=_result)(lambda a, b: shifted(1, b, a))
    scalar("-", args=(_type, INTERVAL), returns=_result)(functools.partial(shifted, -1))


@macro("date_add")
def date_add(moment: Expr, amount: Expr) -> Expr:
    """The same as `+`."""
    return call("+", moment, amount)


@scalar("-", args=(TIMESTAMP, TIMESTAMP), returns=INTERVAL)
@scalar("-", args=(TIMESTAMPTZ, TIMESTAMPTZ), returns=INTERVAL)
def time_between(end: Vector, start: Vector) -> Vector:
    return days_and_time(longs(exact.subtract(BIGINT, end, start)))


def days_and_time(micros: Array) -> Vector:
    days = truncated(micros, DAY)
    return intervals(0, days, micros - days * DAY)


@scalar("+", args=(INTERVAL, INTERVAL), returns=INTERVAL)
def add_intervals(left: Vector, right: Vector) -> Vector:
    return intervals(*map(np.add, interval_parts(left), interval_parts(right), strict=True))


@scalar("-", args=(INTERVAL, INTERVAL), returns=INTERVAL)
def subtract_intervals(left: Vector, right: Vector) -> Vector:
    return intervals(*map(np.subtract, interval_parts(left), interval_parts(right), strict=True))


@scalar("-", args=(INTERVAL,), returns=INTERVAL)
def negate_interval(value: Vector) -> Vector:
    return intervals(*map(np.negative, interval_parts(value)))


@scalar("*", args=(INTERVAL, BIGINT), returns=INTERVAL)
@scalar("*", args=(BIGINT, INTERVAL), returns=INTERVAL)
@scalar("*", args=(INTERVAL, DOUBLE), returns=INTERVAL)
@scalar("*", args=(DOUBLE, INTERVAL), returns=INTERVAL)
def multiply_interval(left: Vector, right: Vector) -> Vector:
    interval, factor = (left, right) if left.type is INTERVAL else (right, left)
    parts = interval_parts(interval)
    if factor.type is DOUBLE:
        return _spilled(*(part * factor.values for part in parts))
    return intervals(*(longs(exact.multiply(BIGINT, Numbers(BIGINT, p), factor)) for p in parts))


@scalar("/", args=(INTERVAL, DOUBLE), returns=INTERVAL)
def divide_interval(interval: Vector, by: Vector) -> Vector:
    return _spilled(*(part / divisor(by) for part in interval_parts(interval)))


def _spilled(months: Array, days: Array, micros: Array) -> Vector:
    """A fraction of a month becomes days, and one of a day becomes time."""
    extra = np.round(np.fmod(months, 1) * _DAYS_PER_MONTH, 6)
    seconds = np.round((np.fmod(days, 1) + np.fmod(extra, 1)) * (DAY // SECOND), 6)
    carry = np.trunc(seconds / (DAY // SECOND))
    micros = np.rint(micros + (seconds - carry * (DAY // SECOND)) * SECOND)
    return intervals(np.trunc(months), np.trunc(days) + np.trunc(extra) + carry, micros)


def _to_interval(length: tuple[int, int, int], count: Vector) -> Vector:
    if count.type is DOUBLE:
        return intervals(0, 0, np.rint(count.values * length[2]))
    parts = (exact.multiply(BIGINT, count, exact.whole(part, len(count))) for part in length)
    return intervals(*map(longs, parts))


FRACTIONAL_UNITS = ("second", "millisecond")
INTERVAL_MAKERS = {
    unit: {"millennium": "to_millennia", "century": "to_centuries"}.get(unit, f"to_{unit}s")
    for unit in UNIT_LENGTHS
}
for _unit, _name in INTERVAL_MAKERS.items():
    _type = DOUBLE if _unit in FRACTIONAL_UNITS else BIGINT
    scalar(_name, args=(_type,), returns=INTERVAL, doc=f"An interval of so many {_name[3:]}.")(
        functools.partial(_to_interval, UNIT_LENGTHS[_unit])
    )


@scalar("make_date", args=(BIGINT,) * 3, returns=DATE)
def make_date(year: Vector, month: Vector, day: Vector) -> Vector:
    """The date of a year, month and day."""
    days, exists = dates_of(longs(year), longs(month), longs(day))
    if not exists.all():
        fields = (str(field.item(int(exists.argmin()))) for field in (year, month, day))
        raise DataError(f"the date {'-'.join(fields)} does not exist")
    return Numbers(DATE, days)


@scalar("make_time", args=(BIGINT, BIGINT, DOUBLE), returns=TIME)
def make_time(hour: Vector, minute: Vector, second: Vector) -> Vector:
    """The time of an hour, minute and second."""
    hours, minutes, seconds = longs(hour), longs(minute), second.values
    micros = hours * HOUR + minutes * MINUTE + round_half_away(seconds * SECOND).astype(np.int64)
    exists = (hours >= 0) & (hours <= 24) & (minutes >= 0) & (minutes < 60)
    if not (exists & (seconds >= 0) & (seconds < 61) & (micros <= DAY)).all():
        raise DataError("an hour, minute or second is out of range")
    return Numbers(TIME, micros)


@scalar("make_timestamp", args=(*(BIGINT,) * 5, DOUBLE), returns=TIMESTAMP)
@scalar("make_timestamptz", args=(*(BIGINT,) * 5, DOUBLE), returns=TIMESTAMPTZ)
def make_timestamp(
    year: Vector, month: Vector, day: Vector, hour: Vector, minute: Vector, second: Vector
) -> Array:
    """The timestamp of a year, month, day, hour, minute and second."""
    return at_time(make_date(year, month, day), make_time(hour, minute, second)).values


def _from_epoch(type: SqlType, ticks: int, count: Vector) -> Vector:
    return exact.multiply(type, count, exact.whole(ticks, len(count)))


for _name, _from, _type, _ticks, _unit in (
    ("make_date", INTEGER, DATE, 1, "days"),
    ("make_timestamp", BIGINT, TIMESTAMP, 1, "microseconds"),
    ("make_timestamp_ms", BIGINT, TIMESTAMP, 1000, "milliseconds"),
    ("epoch_ms", BIGINT, TIMESTAMP, 1000, "milliseconds"),
    ("make_timestamp_ns", BIGINT, TIMESTAMP_NS, 1, "nanoseconds"),
):
    scalar(
        _name, args=(_from,), returns=_type, doc=f"The moment so many {_unit} after 1970 began."
    )(functools.partial(_from_epoch, _type, _ticks))


@scalar("to_timestamp", args=(DOUBLE,), returns=TIMESTAMPTZ)
def to_timestamp(seconds: Vector) -> Array:
    """The instant so many seconds after 1970 began."""
    return cast_vector(Numbers(DOUBLE, seconds.values * SECOND), BIGINT).values
