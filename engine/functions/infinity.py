"""The dates 'infinity' and '-infinity': the greatest number of the type, and its negative."""

from collections.abc import Callable, Sequence

import numpy as np

from engine import types
from engine.columns.combine import interleave
from engine.columns.rows import true_rows
from engine.columns.vector import Numbers, Vector, constant
from engine.functions.coerce import TIMELINE
from engine.kernels.jit import Array
from engine.types import SqlType


def infinite_signs(vector: Vector) -> Array | None:
    """1, -1 or, for a finite row, 0. None says that all are finite."""
    if vector.type not in TIMELINE:
        return None
    (low, high), end = vector.bounds, vector.type.limits[1]
    if -end < low and high < end:
        return None
    signs = (vector.values == end).astype(np.int8) - (vector.values == -end)
    return signs if signs.any() else None


def infinities(type: SqlType, signs: Array) -> Vector:
    """As dates, timestamps or text. No other type has them, and gets NULL."""
    if type in TIMELINE:
        return Numbers(type, signs.astype(np.int64) * type.limits[1])
    if type is not types.VARCHAR:
        return constant(type, None, len(signs))
    spellings = (signs > 0, "infinity"), (signs < 0, "-infinity")
    parts = [(true_rows(rows), constant(type, text, int(rows.sum()))) for rows, text in spellings]
    return interleave(type, len(signs), parts)


def around_infinity(
    run: Callable[..., Vector], type: SqlType, args: Sequence[Vector], passes: bool = True
) -> Vector:
    """Run a function on the rows whose arguments are finite. The others stay infinite if the
    function `passes` them, and else are NULL."""
    found = [signs for signs in map(infinite_signs, args) if signs is not None]
    if not found:
        return run(*args)
    infinite = np.logical_or.reduce(found)
    rows, rest = true_rows(~infinite), true_rows(infinite)
    parts = [(rest, infinities(type, found[0][rest]))] if passes else []
    if len(rows):
        parts.append((rows, run(*(arg.take(rows) for arg in args))))
    return interleave(type, len(infinite), parts)
