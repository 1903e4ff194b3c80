"""What range and generate_series compute."""

import operator

import numpy as np

from engine.columns import exact
from engine.columns.vector import Numbers, Vector
from engine.errors import DataError
from engine.functions.registry import Signature, scalar
from engine.types import BIGINT, BOOLEAN, HUGEINT, SqlType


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


@scalar("$ticks", typer=lambda args: Signature((args[0].type,), BIGINT), cheap=True)
def ticks(type: SqlType, moment: Vector) -> Vector:
    return Numbers(type, moment.values)


@scalar(
    "$from_ticks", typer=lambda args: Signature((BIGINT, args[1].type), args[1].type), strict=False
)
def from_ticks(type: SqlType, ticks: Vector, _like: Vector) -> Vector:
    return Numbers(type, ticks.values, ticks.valid)
