"""The fields of dates and times, and cutting and counting in their units."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from engine.columns import exact, widths
from engine.columns.batch import Batch
from engine.columns.rows import gather
from engine.columns.vector import Numbers, Vector
from engine.errors import BindError, DataError, UnsupportedError, did_you_mean
from engine.functions.calendar import (
    DAY,
    DAY_NAMES,
    HOUR,
    MINUTE,
    MONTH_NAMES,
    SECOND,
    Moments,
    first_days,
    interval_parts,
    intervals,
    longs,
    ticks_per_day,
    timestamps,
    truncated,
)
from engine.functions.casts import cast_vector
from engine.functions.evaluate import Evaluator, constant_value
from engine.functions.infinity import infinite_signs
from engine.functions.parsing import UNIT_LENGTHS, UNIT_NAMES
from engine.functions.registry import Signature, call, is_volatile, macro, per_value, scalar
from engine.functions.strings import texts
from engine.functions.temporal import TIMESTAMPS, shifted
from engine.kernels.jit import Array
from engine.plan.expr import Column, Expr
from engine.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    INTERVAL,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    VARCHAR,
    SqlType,
)

_DATED = (DATE, *TIMESTAMPS)
_JULIAN_DAY_OF_1970 = 2_440_588
# Buckets start on the first Monday of 2000, or for months on its first day.
_FIRST_MONDAY, _FIRST_MONTH = 10_959 * DAY, 12 * 2000


def _ordinal(years: Array, length: int) -> Array:
    return np.where(years > 0, (years - 1) // length + 1, truncated(years, length) - 1)


def _year_and_week(at: Moments) -> Array:
    return np.asarray(100 * at.thursday.year + np.where(at.thursday.year > 0, at.week, -at.week))


_OF_DATES: dict[str, tuple[Callable[[Moments], Array], str]] = {
    "year": (lambda at: at.year, "The year."),
    "month": (lambda at: at.month, "The month, from 1 to 12."),
    "day dayofmonth": (lambda at: at.day, "The day of the month."),
    "quarter": (lambda at: (at.month + 2) // 3, "The quarter, from 1 to 4."),
    "decade": (lambda at: truncated(at.year, 10), "The year divided by ten."),
    "century": (lambda at: _ordinal(at.year, 100), "The century."),
    "millennium": (lambda at: _ordinal(at.year, 1000), "The millennium."),
    "era": (lambda at: (at.year > 0).view(np.int8), "1 from the year 1 on, and 0 before."),
    "dayofweek weekday": (lambda at: at.weekday, "From 0 on Sunday to 6 on Saturday."),
    "isodow": (lambda at: at.days - at.monday + 1, "From 1 on Monday to 7 on Sunday."),
    "dayofyear": (lambda at: at.day_of_year, "The day of the year, from 1."),
    "week weekofyear": (lambda at: at.week, "The ISO week."),
    "isoyear": (lambda at: at.thursday.year, "The year of the ISO week."),
    "yearweek": (_year_and_week, "The ISO year and week, as in 202153."),
    "timezone timezone_hour timezone_minute": (
        lambda at: np.zeros_like(at.days),
        "The offset of the session's zone, UTC.",
    ),
}
_OF_CLOCKS = {
    "hour": (HOUR, 2**62, "The hour."),
    "minute": (MINUTE, HOUR, "The minute."),
    "second": (SECOND, MINUTE, "The whole seconds."),
    "millisecond": (1000, MINUTE, "The seconds, in milliseconds."),
    "microsecond": (1, MINUTE, "The seconds, in microseconds."),
}
_OF_INTERVALS: dict[str, Callable[[Array, Array], Array]] = {
    "year": lambda months, _: truncated(months, 12),
    "month": lambda months, _: np.fmod(months, 12),
    "day": lambda _, days: days,
    "quarter": lambda months, _: truncated(np.fmod(months, 12), 3) + 1,
    "decade": lambda months, _: truncated(months, 120),
    "century": lambda months, _: truncated(months, 1200),
    "millennium": lambda months, _: truncated(months, 12_000),
}
_PART_NAMES = {
    **{name: name for names in _OF_DATES for name in names.split()},
    **UNIT_NAMES,
    "dow": "dayofweek",
    "doy": "dayofyear",
    "epoch": "epoch",
    "julian": "julian",
    "jd": "julian",
}
# Where a part is used as a unit, these mean days.
_DAY_PARTS = ("dayofweek", "weekday", "isodow", "dayofyear", "julian")


def _field(read: Callable[[Moments], Array], moment: Vector) -> Array:
    """Timestamps are many, but mostly fall on few days, which are looked up."""
    first, last = (bound // ticks_per_day(moment.type) for bound in moment.bounds)
    if 4 * (last - first + 1) > len(moment):
        return read(Moments(moment))
    table = widths.shrink(read(Moments(Numbers(DATE, np.arange(first, last + 1)))))[0]
    return gather(table, np.subtract(Moments(moment).days, first, dtype=np.int32, casting="unsafe"))


def _clock_field(unit: int, within: int, moment: Vector) -> Array:
    if moment.type is INTERVAL:
        return truncated(np.fmod(interval_parts(moment)[2], within), unit)
    return Moments(moment).clock(unit, within)


def _interval_field(read: Callable[[Array, Array], Array], interval: Vector) -> Array:
    return read(*interval_parts(interval)[:2])


def _since_epoch(unit: int, moment: Vector) -> Vector:
    """In units of so many nanoseconds."""
    if moment.type is INTERVAL:
        months, days, micros = interval_parts(moment)
        moment = timestamps(TIMESTAMP, 30 * months + days, micros)
    tick = 1000 * DAY // ticks_per_day(moment.type)
    if tick >= unit:
        return exact.multiply(BIGINT, moment, exact.whole(tick // unit, len(moment)))
    if moment.type is TIME:
        return Numbers(BIGINT, longs(moment) // (unit // tick))
    return exact.rescale(BIGINT, moment, 1 - len(str(unit // tick)))


def epoch(moment: Vector) -> Array:
    """The seconds since 1970 began, or in an interval."""
    if moment.type is INTERVAL:
        months, days, micros = interval_parts(moment)
        days = 365.25 * truncated(months, 12) + 30 * np.fmod(months, 12) + days
        return np.asarray(days * (DAY // SECOND) + micros / SECOND)
    if moment.type is DATE:
        return longs(moment) * float(DAY // SECOND)
    return np.asarray(truncated(longs(moment), ticks_per_day(moment.type) // DAY) / SECOND)


def julian(moment: Vector) -> Array:
    """The Julian day, with the time as its fraction."""
    at = Moments(moment)
    return np.asarray(at.micros / DAY + (at.days + _JULIAN_DAY_OF_1970))


def day_name(moment: Vector) -> Vector:
    """The English name of the weekday."""
    return texts(DAY_NAMES).take(Moments(moment).weekday.astype(np.uint8))


def month_name(moment: Vector) -> Vector:
    """The English name of the month."""
    return texts(MONTH_NAMES).take((Moments(moment).month - 1).astype(np.uint8))


def last_day(moment: Vector) -> Array:
    """The last day of the month."""
    return first_days(Moments(moment).months + 1) - 1


def days_in_month(moment: Vector) -> Array:
    """The number of days in the month."""
    return np.asarray(last_day(moment) + 1 - first_days(Moments(moment).months))


def nanosecond(moment: Vector) -> Array:
    """The seconds, in nanoseconds."""
    nanos = moment.values["nanos"] if moment.type is INTERVAL else Moments(moment).nanos
    return np.asarray(np.fmod(nanos, 1000 * MINUTE))


def _of_moment(args: Sequence[Expr]) -> Signature | None:
    return (
        Signature((args[0].type,), BOOLEAN) if len(args) == 1 and args[0].type in _DATED else None
    )


@scalar("isinf", typer=_of_moment, cheap=True)
def _is_infinite(_type: SqlType, moment: Vector) -> Array:
    signs = infinite_signs(moment)
    return np.zeros(len(moment), np.bool_) if signs is None else signs != 0


@scalar("isfinite", typer=_of_moment, cheap=True)
def _is_finite(type: SqlType, moment: Vector) -> Array:
    return ~_is_infinite(type, moment)


for _type in _DATED:
    for _names, (_read, _doc) in _OF_DATES.items():
        scalar(*_names.split(), args=(_type,), returns=BIGINT, doc=_doc)(
            functools.partial(_field, _read)
        )
    scalar("days_in_month", args=(_type,), returns=BIGINT)(days_in_month)
    scalar("julian", args=(_type,), returns=DOUBLE)(julian)
    scalar("dayname", args=(_type,), returns=VARCHAR)(day_name)
    scalar("monthname", args=(_type,), returns=VARCHAR)(month_name)
    scalar("last_day", args=(_type,), returns=DATE)(last_day)
for _name, _read_interval in _OF_INTERVALS.items():
    scalar(_name, args=(INTERVAL,), returns=BIGINT)(
        functools.partial(_interval_field, _read_interval)
    )
for _type in (*_DATED, TIME, INTERVAL):
    scalar("nanosecond", args=(_type,), returns=BIGINT)(nanosecond)
    scalar("epoch", args=(_type,), returns=DOUBLE)(epoch)
    for _name, (_unit, _within, _doc) in _OF_CLOCKS.items():
        scalar(_name, args=(_type,), returns=BIGINT, doc=_doc)(
            functools.partial(_clock_field, _unit, _within)
        )
    for _name, _unit, _word in (("ms", 10**6, "milli"), ("us", 1000, "micro"), ("ns", 1, "nano")):
        _doc = f"The {_word}seconds since 1970 began."
        scalar(f"epoch_{_name}", args=(_type,), returns=BIGINT, doc=_doc)(
            functools.partial(_since_epoch, _unit)
        )


def _part(name: str) -> str:
    if name.lower() not in _PART_NAMES:
        raise DataError(f'"{name}" is not a part of a date', hint=did_you_mean(name, _PART_NAMES))
    return _PART_NAMES[name.lower()]


def _unit_length(name: str) -> tuple[int, int, int]:
    part = _part(name)
    unit = "day" if part in _DAY_PARTS else {"epoch": "second", "yearweek": "week"}.get(part, part)
    if unit not in UNIT_LENGTHS:
        raise DataError(f'"{name}" is not a unit of time')
    return UNIT_LENGTHS[unit]


@macro("date_part", "datepart")
def named_part(name: Expr, moment: Expr) -> Expr | None:
    """Also `EXTRACT`: the field with this name, such as 'year', 'dow' or 'epoch'."""
    if name.type.is_nested:
        raise UnsupportedError("date_part with a list of parts is not supported")
    if name.columns or is_volatile(name):
        return None
    spelled = constant_value(name, VARCHAR, "the part")
    return None if spelled is None else call(_part(spelled), moment)


@per_value(0)
def _varying_part(name: str, moment: Vector) -> Vector:
    column = Column("moment", moment.type)
    try:
        part = call(_part(name), column)
    except BindError:
        raise DataError(f'{moment.type} has no part "{name}"') from None
    return cast_vector(Evaluator(Batch(len(moment), {column: moment}))(part), DOUBLE)


@per_value(0)
def _truncate(name: str, moment: Vector) -> Vector:
    """The start of the year, week, hour or other unit in which a moment lies."""
    type, at = TIMESTAMPTZ if moment.type is TIMESTAMPTZ else TIMESTAMP, Moments(moment)
    if _part(name) == "isoyear":
        return timestamps(type, at.monday - 7 * (at.week - 1))
    months, days, micros = _unit_length(name)
    if months > 12:
        return timestamps(type, first_days(truncated(at.year, months // 12) * months))
    if months:
        return timestamps(type, _field(lambda on: first_days(on.months // months * months), moment))
    if days or moment.type is DATE:
        return timestamps(type, at.monday if days == 7 else at.days)
    return Numbers(type, longs(moment) // micros * micros)


@scalar("date_trunc", "datetrunc", args=(VARCHAR, INTERVAL), returns=INTERVAL)
@per_value(0)
def _truncate_interval(name: str, interval: Vector) -> Vector:
    parts, units = list(interval_parts(interval)), _unit_length(name)
    place = next(place for place, unit in enumerate(units) if unit)
    parts[place] = truncated(parts[place], units[place]) * units[place]
    return intervals(*(part * (n <= place) for n, part in enumerate(parts)))


@per_value(0)
def _boundaries_between(name: str, start: Vector, end: Vector) -> Vector:
    """How many boundaries of a unit lie between two moments."""
    before, after = Moments(start), Moments(end)
    if _part(name) == "isoyear":
        return Numbers(BIGINT, after.thursday.year - before.thursday.year)
    if _part(name) == "yearweek" and start.type is TIMESTAMPTZ:
        return Numbers(BIGINT, (after.monday - before.monday) // 7)
    months, days, micros = _length_for(name, start)
    if months > 12:
        counts = [truncated(at.year, months // 12) for at in (before, after)]
    elif months:
        counts = [at.months // months for at in (before, after)]
    elif days:
        return Numbers(BIGINT, truncated(after.days - before.days, days))
    else:
        counts = [longs(_since_epoch(1000, moment)) // micros for moment in (start, end)]
    return exact.subtract(BIGINT, Numbers(BIGINT, counts[1]), Numbers(BIGINT, counts[0]))


@per_value(0)
def _units_between(name: str, start: Vector, end: Vector) -> Vector:
    """How many whole units lie between two moments."""
    months, days, micros = _length_for(name, start)
    if not months:
        return Numbers(
            BIGINT, truncated(longs(exact.subtract(BIGINT, end, start)), days * DAY + micros)
        )
    sign, origin, goal = _in_order(start, end)
    heading: Array | int = 1
    if start.type is TIMESTAMPTZ:
        # With a zone, DuckDB counts from the start, also backwards; without, from the earlier.
        origin, goal, heading = Moments(start), Moments(end), sign
    day = np.minimum(origin.day, first_days(goal.months + 1) - first_days(goal.months))
    short = heading * ((goal.day - day) * DAY + goal.micros - origin.micros) < 0
    return Numbers(BIGINT, sign * ((heading * (goal.months - origin.months) - short) // months))


def _length_for(name: str, moment: Vector) -> tuple[int, int, int]:
    length = _unit_length(name)
    if moment.type is TIME and not length[2]:
        raise DataError(f'TIME has no part "{name}"')
    return length


def _in_order(start: Vector, end: Vector) -> tuple[Array, Moments, Moments]:
    a, b = longs(start), longs(end)
    before, after = (Moments(Numbers(TIMESTAMP, pick(a, b))) for pick in (np.minimum, np.maximum))
    return np.where(a > b, -1, 1), before, after


@scalar("age", args=(TIMESTAMP, TIMESTAMP), returns=INTERVAL)
@scalar("age", args=(TIMESTAMPTZ, TIMESTAMPTZ), returns=INTERVAL)
def age(end: Vector, start: Vector) -> Vector:
    """The first less the second, in months, days and time."""
    sign, before, after = _in_order(start, end)
    carry, micros = np.divmod(after.micros - before.micros, DAY)
    days = after.day - before.day + carry
    borrowed = (days < 0) * (first_days(before.months + 1) - first_days(before.months))
    months = after.months - before.months - (days < 0)
    return intervals(sign * months, sign * (days + borrowed), sign * micros)


@per_value(0)
def _bucket(width: tuple[int, int, int], moment: Vector, anchor: Vector | None = None) -> Vector:
    """The start of the bucket, of the given width, in which a moment lies. A third argument is an
    offset or an origin."""
    months, days, nanos = width
    type, moment = moment.type, cast_vector(moment, TIMESTAMP)
    if min(months, micros := days * DAY + nanos // 1000) < 0 or bool(months) == bool(micros):
        raise DataError(
            "a bucket's width must be positive, and either in months or in days and time"
        )
    if anchor is not None and anchor.type is INTERVAL:
        start = shifted(1, _bucket(width, shifted(-1, moment, anchor)), anchor)
    elif months:
        origin = _FIRST_MONTH if anchor is None else Moments(anchor).months
        count = (Moments(moment).months - origin) // months
        start = timestamps(TIMESTAMP, first_days(count * months + origin))
    else:
        origin = _FIRST_MONDAY if anchor is None else longs(cast_vector(anchor, TIMESTAMP))
        start = Numbers(TIMESTAMP, (longs(moment) - origin) // micros * micros + origin)
    return cast_vector(start, type)


for _type in (*_DATED, TIME, INTERVAL):
    scalar("date_part", "datepart", args=(VARCHAR, _type), returns=DOUBLE)(_varying_part)
for _type in (DATE, TIMESTAMP, TIMESTAMPTZ):
    _result = TIMESTAMP if _type is DATE else _type
    scalar("date_trunc", "datetrunc", args=(VARCHAR, _type), returns=_result)(_truncate)
    for _anchor in ((), (INTERVAL,), (_type,)):
        scalar("time_bucket", args=(INTERVAL, _type, *_anchor), returns=_type)(_bucket)
for _type in (DATE, TIMESTAMP, TIMESTAMPTZ, TIME):
    scalar("date_diff", "datediff", args=(VARCHAR, _type, _type), returns=BIGINT)(
        _boundaries_between
    )
for _type in (TIMESTAMP, TIMESTAMPTZ, TIME):
    scalar("date_sub", "datesub", args=(VARCHAR, _type, _type), returns=BIGINT)(_units_between)
