"""Dates, timestamps and intervals."""

from __future__ import annotations

import numpy as np

from engine.columns import exact
from engine.columns.vector import Numbers, Vector
from engine.functions.casts import MICROS_PER_DAY
from engine.functions.registry import scalar
from engine.kernels.jit import Array
from engine.types import BIGINT, DATE, INTEGER, INTERVAL, TIMESTAMP


@scalar("year", args=(DATE,), returns=BIGINT)
def year(date: Vector) -> Array:
    """The year."""
    return np.asarray(_months(date.values) // 12 + 1970)


@scalar("month", args=(DATE,), returns=BIGINT)
def month(date: Vector) -> Array:
    """The month, from 1 to 12."""
    return np.asarray(_months(date.values) % 12 + 1)


@scalar("day", args=(DATE,), returns=BIGINT)
def day(date: Vector) -> Array:
    """The day of the month."""
    return np.asarray(date.values - _first_day(_months(date.values)) + 1)


@scalar("+", args=(DATE, INTEGER), returns=DATE, cheap=True)
def add_days(date: Vector, days: Vector) -> Vector:
    return exact.add(DATE, date, days)


@scalar("-", args=(DATE, INTEGER), returns=DATE, cheap=True)
def subtract_days(date: Vector, days: Vector) -> Vector:
    return exact.subtract(DATE, date, days)


@scalar("-", args=(DATE, DATE), returns=BIGINT, cheap=True)
def days_between(end: Vector, start: Vector) -> Vector:
    return exact.subtract(BIGINT, end, start)


@scalar("+", args=(TIMESTAMP, INTERVAL), returns=TIMESTAMP)
def add_interval(timestamp: Vector, interval: Vector) -> Vector:
    return _shift(timestamp, interval, 1)


@scalar("-", args=(TIMESTAMP, INTERVAL), returns=TIMESTAMP)
def subtract_interval(timestamp: Vector, interval: Vector) -> Vector:
    return _shift(timestamp, interval, -1)


def _shift(timestamp: Vector, interval: Vector, sign: int) -> Vector:
    """Months move first, and the 31st becomes the last day of a shorter month."""
    parts = interval.operand
    days, micros = np.divmod(timestamp.values.astype(np.int64), MICROS_PER_DAY)
    months = _months(days)
    target = months + sign * parts["months"].astype(np.int64)
    days = np.minimum(_first_day(target) + days - _first_day(months), _first_day(target + 1) - 1)
    whole_days = Numbers(BIGINT, days + sign * parts["days"].astype(np.int64))
    midnight = exact.multiply(TIMESTAMP, whole_days, exact.whole(MICROS_PER_DAY, len(days)))
    return exact.add(TIMESTAMP, midnight, Numbers(BIGINT, micros + sign * (parts["nanos"] // 1000)))


def _months(days: Array) -> Array:
    """Months since January 1970."""
    return days.astype("datetime64[D]").astype("datetime64[M]").view(np.int64)


def _first_day(months: Array) -> Array:
    return months.view("datetime64[M]").astype("datetime64[D]").view(np.int64)
