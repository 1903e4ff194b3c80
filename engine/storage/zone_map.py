"""Rule out row groups by the least and greatest value that their footers record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine import types
from engine.kernels.jit import Array
from engine.plan.expr import Call, Expr, Literal
from engine.types import SqlType

# The bounds of a column in one row group; None if they are not known.
Zone = tuple[Any, Any] | None


def zone_of(chunk: Any, type: SqlType) -> Zone:
    """The bounds of a column chunk, in the form in which literals hold values."""
    statistics = chunk.statistics
    if statistics is None or not statistics.has_min_max:
        return None
    low, high = statistics.min_raw, statistics.max_raw
    if type is types.VARCHAR:
        # The greatest string may have been cut short, and old writers compared signed bytes.
        return (low.decode(), high.decode() + "\x80") if (low + high).isascii() else None
    if type.is_decimal and isinstance(low, bytes):
        return int.from_bytes(low, signed=True), int.from_bytes(high, signed=True)
    # Floats are left out: their bounds omit NaN, which is greater than all else.
    if type is types.DATE or (type.is_exact and type.limits[0] < 0):
        return low, high
    return None


def may_hold(conjunct: Expr, zones_of: Callable[[Expr], Sequence[Zone] | None]) -> Array | None:
    """For each row group, whether `conjunct` can be TRUE in it; None if that cannot be told."""
    match conjunct:
        case Call("and" | "or" as name, args):
            parts = [may_hold(arg, zones_of) for arg in args]
            known = [part for part in parts if part is not None]
            if not known or (name == "or" and len(known) < len(parts)):
                return None
            return np.asarray(np.all(known, axis=0) if name == "and" else np.any(known, axis=0))
        case Call("=" | "<" | "<=" | ">" | ">=" | "in" as name, (column, *others)):
            values = [other.value for other in others if isinstance(other, Literal)]
            if len(values) < len(others) or None in values or (zones := zones_of(column)) is None:
                return None
            least, most = min(values), max(values)
            return np.array([zone is None or _overlaps(name, least, most, *zone) for zone in zones])
    return None


def _overlaps(comparison: str, least: Any, most: Any, low: Any, high: Any) -> bool:
    match comparison:
        case "<":
            return bool(low < most)
        case "<=":
            return bool(low <= most)
        case ">":
            return bool(high > least)
        case ">=":
            return bool(high >= least)
    return bool(low <= most and least <= high)
