"""The length of a series."""

from __future__ import annotations

import operator

import numpy as np

from engine.columns import exact
from engine.columns.vector import Numbers, Vector
from engine.errors import DataError
from engine.functions.registry import scalar
from engine.types import BIGINT, BOOLEAN, HUGEINT


@scalar("$series_length", args=(BIGINT, BIGINT, BIGINT, BOOLEAN), returns=BIGINT)
def series_length(start: Vector, stop: Vector, step: Vector, inclusive: Vector) -> Vector:
    if exact.compare(operator.eq, step, exact.whole(0, len(step))).any():
        raise DataError("the step of a series cannot be zero")
    # The series goes one unit further if its end is part of it.
    shortfall = Numbers(BIGINT, np.sign(step.values) * ~inclusive.values)
    reach = exact.subtract(
        HUGEINT, exact.add(HUGEINT, stop, step), exact.add(HUGEINT, start, shortfall)
    )
    return exact.divide(BIGINT, reach, step)
