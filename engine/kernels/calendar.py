"""Between days since 1970 and the Gregorian calendar, which repeats every 400 years."""

from engine.kernels.intrinsics import i64, u64
from engine.kernels.jit import Array, kernel

_CYCLE_DAYS = 146_097
# Counting starts on a 1 March, so that a leap day ends its year, and so early that no number is
# negative.
_CYCLES_BACK = 20_000
_DAYS_BACK = 719_468 + _CYCLES_BACK * _CYCLE_DAYS


@kernel("in i8, out i8, out i8, out i8")
def split_days(dates: Array, years: Array, months: Array, days: Array) -> None:
    for row in range(len(dates)):
        quarters = u64(4 * (dates[row] + _DAYS_BACK) + 3)
        century = quarters // u64(_CYCLE_DAYS)
        quarters = quarters % u64(_CYCLE_DAYS) | u64(3)
        fifths = quarters % u64(1461) // u64(4) * u64(5) + u64(2)
        month = i64(fifths // u64(153)) + 3
        year = i64(century * u64(100) + quarters // u64(1461)) - 400 * _CYCLES_BACK
        years[row] = year + (month > 12)
        months[row] = month - 12 * (month > 12)
        days[row] = i64(fifths % u64(153) // u64(5)) + 1


@kernel("in i8, out i8")
def first_days(months: Array, dates: Array) -> None:
    """The date on which each month begins. Months count from January of the year 0."""
    for row in range(len(dates)):
        count = u64(months[row] - 2 + 4800 * _CYCLES_BACK)
        year, month = count // u64(12), count % u64(12)
        leaps = year // u64(4) - year // u64(100) + year // u64(400)
        dates[row] = i64(year * u64(365) + leaps + (month * u64(153) + u64(2)) // u64(5))
        dates[row] -= _DAYS_BACK
