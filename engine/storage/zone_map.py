"""Rule out chunks by what their paths and their statistics say."""

import bisect
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from engine.kernels.jit import Array
from engine.plan.expr import Call, Expr, Literal
from engine.storage.content import Zone


class Evidence(Protocol):
    """What is known of some chunks."""

    @property
    def rows(self) -> Sequence[int]: ...

    def zones(self, column: Expr) -> Sequence[Zone] | None: ...

    def by_path(self, condition: Expr) -> Array | None:
        """Where a condition can be TRUE, if it reads nothing but the paths."""


def may_hold(condition: Expr, evidence: Evidence) -> Array | None:
    """For each chunk, whether `condition` can be TRUE in it; None if that cannot be told."""
    if (decided := evidence.by_path(condition)) is not None:
        return decided
    match condition:
        case Call("and" | "or" as name, args):
            parts = [may_hold(arg, evidence) for arg in args]
            known = [part for part in parts if part is not None]
            if not known or (name == "or" and len(known) < len(parts)):
                return None
            return np.asarray(np.all(known, axis=0) if name == "and" else np.any(known, axis=0))
        case Call("is null", (column,)) if zones := evidence.zones(column):
            return np.array([zone.nulls != 0 for zone in zones])
        case Call("not", (Call("is null", (column,)),)) if zones := evidence.zones(column):
            return _has_values(zones, evidence.rows)
        case Call("=" | "<" | "<=" | ">" | ">=" | "in" as name, (column, *others)):
            if column.type.is_nested or not all(isinstance(each, Literal) for each in others):
                return None
            if not (zones := evidence.zones(column)):
                return None
            possible = _has_values(zones, evidence.rows)
            values = [each.value for each in others if isinstance(each, Literal)]
            values = [v.encode() if isinstance(v, str) else v for v in values if v is not None]
            # Bounds leave out NaN, which is greater than all else.
            if column.type.is_float and (name in (">", ">=") or np.isnan(values).any()):
                return possible
            if values and any(zone.low is not None for zone in zones):
                values.sort()
                possible &= [zone.low is None or _overlaps(name, values, zone) for zone in zones]
            return possible
    return None


def _has_values(zones: Sequence[Zone], rows: Sequence[int]) -> Array:
    return np.array([zone.nulls != count for zone, count in zip(zones, rows, strict=True)])


def _overlaps(comparison: str, values: list[Any], zone: Zone) -> bool:
    match comparison:
        case "<":
            return bool(zone.low < values[0])
        case "<=":
            return bool(zone.low <= values[0])
        case ">":
            return bool(zone.high > values[0])
        case ">=":
            return bool(zone.high >= values[0])
    place = bisect.bisect_left(values, zone.low)
    return place < len(values) and bool(values[place] <= zone.high)
