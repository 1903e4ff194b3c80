"""The calendar and the clock, on arrays of days and microseconds since 1970."""

import functools

import numpy as np

from engine import types
from engine.columns import exact
from engine.columns.vector import INTERVAL_PARTS, Boxed, Numbers, Vector, arrow_array
from engine.kernels import calendar
from engine.kernels.jit import Array
from engine.types import BIGINT, HUGEINT, INTERVAL, SqlType

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
DAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_LAST_YEAR = 5_881_580


class Moments:
    """The fields of dates, times or timestamps, each computed when it is first read."""

    def __init__(self, vector: Vector) -> None:
        self.type, self._ticks = vector.type, longs(vector)
        self._ticks_per_day = ticks_per_day(vector.type)

    @functools.cached_property
    def days(self) -> Array:
        if self.type is types.TIME:
            return np.zeros_like(self._ticks)
        return self._ticks // self._ticks_per_day

    @functools.cached_property
    def nanos(self) -> Array:
        """Since midnight."""
        return np.asarray(
            (self._ticks - self.days * self._ticks_per_day) * (1000 * DAY // self._ticks_per_day)
        )

    @functools.cached_property
    def micros(self) -> Array:
        """Since midnight."""
        return self.nanos // 1000

    @functools.cached_property
    def _civil(self) -> Array:
        fields = np.empty((3, len(self._ticks)), np.int64)
        calendar.split_days(self.days, *fields)
        return fields

    @property
    def year(self) -> Array:
        return np.asarray(self._civil[0])

    @property
    def month(self) -> Array:
        return np.asarray(self._civil[1])

    @property
    def day(self) -> Array:
        return np.asarray(self._civil[2])

    @property
    def months(self) -> Array:
        """Since January of the year 0."""
        return np.asarray(12 * self.year + self.month - 1)

    @property
    def weekday(self) -> Array:
        """Sunday is 0."""
        return modulo(self.days + 4, 7)

    @property
    def monday(self) -> Array:
        return self.days - modulo(self.days + 3, 7)

    @property
    def day_of_year(self) -> Array:
        return np.asarray(self.days - first_days(12 * self.year) + 1)

    @functools.cached_property
    def thursday(self) -> Moments:
        """An ISO week belongs to the year of its Thursday."""
        return Moments(Numbers(types.DATE, self.monday + 3))

    @property
    def week(self) -> Array:
        return np.asarray((self.thursday.day_of_year + 6) // 7)

    def clock(self, unit: int, within: int) -> Array:
        return modulo(self.micros, within) // unit


def ticks_per_day(type: SqlType) -> int:
    return 1 if type is types.DATE else 1000 * DAY if type is types.TIMESTAMP_NS else DAY


def longs(vector: Vector) -> Array:
    return vector.values.astype(np.int64, copy=False)


def modulo(values: Array, divisor: int) -> Array:
    # NumPy vectorises division by a constant, but not the remainder.
    return np.asarray(values - values // divisor * divisor)


def truncated(values: Array, divisor: int | Array) -> Array:
    """The quotient by a positive divisor, rounded towards zero."""
    return np.asarray(np.sign(values) * (np.abs(values) // divisor))


def first_days(months: Array) -> Array:
    dates = np.empty(len(months), np.int64)
    calendar.first_days(months, dates)
    return dates


def dates_of(year: Array, month: Array, day: Array) -> tuple[Array, Array]:
    """The dates, and a mask of those that exist."""
    months = 12 * year + month - 1
    dates = first_days(months) + day - 1
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (dates < first_days(months + 1))
    exists &= (np.abs(year) <= _LAST_YEAR) & (np.abs(dates) < 2**31 - 1)
    return dates * exists, exists


def timestamps(type: SqlType, days: Array, ticks: Array | None = None) -> Vector:
    """So many ticks after the start of each day."""
    return exact.checked(type, total_ticks(ticks_per_day(type), days, ticks).values)


def total_ticks(per_day: int, days: Array, ticks: Array | None) -> Vector:
    total = exact.multiply(HUGEINT, Numbers(BIGINT, days), exact.whole(per_day, len(days)))
    return total if ticks is None else exact.add(HUGEINT, total, Numbers(BIGINT, ticks))


def interval_parts(vector: Vector) -> tuple[Array, Array, Array]:
    """Months, days and microseconds."""
    parts = vector.values
    return parts["months"].astype(np.int64), parts["days"].astype(np.int64), parts["nanos"] // 1000


def intervals(months: Array | int, days: Array | int, micros: Array | int) -> Vector:
    if not np.all(interval_fits(months, days, micros)):
        raise exact.overflow(INTERVAL)
    parts = np.empty(np.broadcast(months, days, micros).size, INTERVAL_PARTS)
    parts["months"], parts["days"], parts["nanos"] = months, days, micros
    parts["nanos"] *= 1000
    return Boxed(INTERVAL, arrow_array(INTERVAL.arrow, len(parts), None, parts))


def interval_fits(months: Array | int, days: Array | int, micros: Array | int) -> Array:
    """Arrow counts an interval's time in nanoseconds, which end at 292 years."""
    limit = 2**63 // 1000
    fits = (months >= -(2**31)) & (months < 2**31) & (days >= -(2**31)) & (days < 2**31)
    return np.asarray(fits & (micros > -limit) & (micros < limit))
