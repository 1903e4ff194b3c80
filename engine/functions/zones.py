"""Time zones. Arrow's own conversions refuse gaps and overlaps, and end summer time in 2038."""

import bisect
import datetime
import functools
import itertools
import zoneinfo

import numpy as np

from engine.columns import exact
from engine.columns.vector import Numbers, Vector
from engine.errors import DataError, did_you_mean
from engine.functions.calendar import SECOND, longs
from engine.functions.registry import per_value, scalar
from engine.kernels.jit import Array
from engine.types import BIGINT, TIMESTAMP, TIMESTAMPTZ, VARCHAR

_DAY = 86_400
_CYCLE = 146_097 * _DAY
_STRETCH = 1024 * _DAY
# No zone changed before 1800, and from 2100 on each repeats with the calendar.
_FIRST, _REPEATING = -170 * 365 * _DAY, 131 * 365 * _DAY


@scalar("timezone", args=(VARCHAR, TIMESTAMP), returns=TIMESTAMPTZ)
@per_value(0)
def from_local(zone: str, local: Vector) -> Vector:
    """Also `AT TIME ZONE`: the instant at which a zone's clocks show a timestamp, or what they
    show at an instant."""
    return exact.subtract(TIMESTAMPTZ, local, _offsets(zone, local, local=True))


@scalar("timezone", args=(VARCHAR, TIMESTAMPTZ), returns=TIMESTAMP)
@per_value(0)
def to_local(zone: str, instant: Vector) -> Vector:
    return exact.add(TIMESTAMP, instant, _offsets(zone, instant, local=False))


def is_zone(name: str) -> bool:
    return name.lower() in _zone_names()


def _offsets(name: str, moments: Vector, local: bool) -> Vector:
    """A skipped local time is read with the earlier offset, and a repeated one with the later."""
    if not is_zone(name):
        hint = did_you_mean(name, _zone_names().values())
        raise DataError(f'the time zone "{name}" does not exist', hint=hint)
    zone = zoneinfo.ZoneInfo(_zone_names()[name.lower()])
    seconds = np.maximum(longs(moments) // SECOND, _FIRST)
    if seconds.max() >= _REPEATING + _CYCLE:
        seconds -= np.maximum(seconds - _REPEATING, 0) // _CYCLE * _CYCLE
    first, last = (int(seconds.min()) - _DAY) // _STRETCH, (int(seconds.max()) + _DAY) // _STRETCH
    changes = [each for stretch in range(first, last + 1) for each in _changes(zone, stretch)]
    offsets = np.array([_offset(zone, each) for each in (first * _STRETCH, *changes)])
    starts: Array = np.array(changes, np.int64) + (offsets[1:] if local else 0)
    return Numbers(BIGINT, (offsets * SECOND)[starts.searchsorted(seconds, "right")])


@functools.lru_cache(maxsize=4096)
def _changes(zone: zoneinfo.ZoneInfo, stretch: int) -> list[int]:
    """The seconds at which the offset changes. `zoneinfo` tells them only by being asked."""
    days = range(stretch * _STRETCH, (stretch + 1) * _STRETCH + 1, _DAY)
    return [
        day + bisect.bisect(range(day, day + _DAY), False, key=lambda at: _offset(zone, at) != old)
        for (day, old), (_, new) in itertools.pairwise((day, _offset(zone, day)) for day in days)
        if old != new
    ]


def _offset(zone: zoneinfo.ZoneInfo, second: int) -> int:
    offset = datetime.datetime.fromtimestamp(second, zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}
