"""Powers, logarithms, trigonometry and number theory. Floats follow IEEE 754 and never raise."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from engine.columns import exact
from engine.columns.batch import Batch
from engine.columns.combine import concat, interleave
from engine.columns.rows import all_rows, true_rows
from engine.columns.vector import Numbers, Vector
from engine.errors import DataError
from engine.functions.arithmetic import exact_distance
from engine.functions.registry import macro, scalar
from engine.functions.rounding import signs
from engine.kernels import special
from engine.kernels.jit import Array
from engine.plan.expr import Expr, Literal
from engine.types import BIGINT, BOOLEAN, DOUBLE, HUGEINT, INTEGER, TINYINT, SqlType

_LAST_FACTORIAL = 33


def _gamma(logarithm: bool, values: Array) -> Array:
    out = np.empty(len(values))
    special.gamma(values, logarithm, out)
    return out


_OF_ONE: dict[str, tuple[Callable[..., Any], str]] = {
    "sqrt": (np.sqrt, "The square root."),
    "cbrt": (np.cbrt, "The cube root."),
    "exp": (np.exp, "e to a power."),
    "ln": (np.log, "The natural logarithm."),
    "log2": (np.log2, "The logarithm to base 2."),
    "log10": (np.log10, "The logarithm to base 10."),
    "log": (np.log10, "The logarithm to base 10."),
    "sin": (np.sin, "The sine."),
    "cos": (np.cos, "The cosine."),
    "tan": (np.tan, "The tangent."),
    "cot": (lambda x: 1 / np.tan(x), "The cotangent."),
    "asin": (np.arcsin, "The inverse sine."),
    "acos": (np.arccos, "The inverse cosine."),
    "atan": (np.arctan, "The inverse tangent."),
    "sinh": (np.sinh, "The hyperbolic sine."),
    "cosh": (np.cosh, "The hyperbolic cosine."),
    "tanh": (np.tanh, "The hyperbolic tangent."),
    "asinh": (np.arcsinh, "The inverse hyperbolic sine."),
    "acosh": (np.arccosh, "The inverse hyperbolic cosine."),
    "atanh": (np.arctanh, "The inverse hyperbolic tangent."),
    "degrees": (np.degrees, "Radians in degrees."),
    "radians": (np.radians, "Degrees in radians."),
    "gamma": (functools.partial(_gamma, False), "The gamma function."),
    "lgamma": (functools.partial(_gamma, True), "The logarithm of the gamma function."),
}
_OF_TWO: dict[str, tuple[Callable[..., Any], str]] = {
    "pow power ** ^": (np.power, "x to the power of y."),
    "log": (lambda base, x: np.log10(x) / np.log10(base), "The logarithm of y to base x."),
    "atan2": (np.arctan2, "The angle of the point (y, x)."),
    "nextafter": (np.nextafter, "The next float after x, towards y."),
    "fdiv": (lambda x, y: np.floor(x / y), "The quotient, rounded down."),
    "fmod": (np.mod, "The remainder, with the divisor's sign."),
}
_TESTS: dict[str, tuple[Callable[..., Any], str]] = {
    "isnan": (np.isnan, "Whether it is NaN."),
    "isinf": (np.isinf, "Whether it is infinite."),
    "isfinite": (np.isfinite, "Whether it is neither infinite nor NaN."),
    "signbit": (np.signbit, "Whether its sign is minus, as that of -0.0 is."),
}


def _of_one(function: Callable[..., Array], x: Vector) -> Array:
    return function(x.values)


def _of_two(function: Callable[..., Array], x: Vector, y: Vector) -> Array:
    return function(x.operand, y.operand)


for _table, _arity, _type in ((_OF_ONE, 1, DOUBLE), (_OF_TWO, 2, DOUBLE), (_TESTS, 1, BOOLEAN)):
    for _names, (_function, _doc) in _table.items():
        scalar(*_names.split(), args=(DOUBLE,) * _arity, returns=_type, doc=_doc)(
            functools.partial(_of_one if _arity == 1 else _of_two, _function)
        )


@macro("pi")
def pi() -> Expr:
    """3.14159..."""
    return Literal(math.pi, DOUBLE)


@scalar("random", returns=DOUBLE, volatile=True)
def random(batch: Batch) -> Array:
    """A number from 0 up to 1, another in each row."""
    return np.random.default_rng().random(batch.rows)


@scalar("factorial", args=(INTEGER,), returns=HUGEINT)
def factorial(count: Vector) -> Vector:
    """The product of the numbers up to it."""
    if count.values.min() < 0:
        raise DataError("a negative number has no factorial")
    if count.values.max() > _LAST_FACTORIAL:
        raise exact.overflow(HUGEINT)
    table = [exact.whole(math.factorial(n), 1) for n in range(_LAST_FACTORIAL + 1)]
    return concat(HUGEINT, table).take(count.values.astype(np.int32))


def _gcd(type: SqlType, left: Vector, right: Vector) -> Vector:
    if max(exact.magnitude(left), exact.magnitude(right)) < 2**63:
        return Numbers(type, np.gcd(left.values, right.values, dtype=np.int64))
    length, rows, parts = len(left), all_rows(len(left)), []
    while len(rows):
        going = signs(right) != 0
        ended, rest = true_rows(~going), true_rows(going)
        parts.append((rows[ended], left.take(ended)))
        rows, left, right = rows[rest], left.take(rest), right.take(rest)
        if len(rows):
            left, right = right, exact.remainder(HUGEINT, left, right)
    return exact_distance(type, interleave(HUGEINT, length, parts))


def _lcm(type: SqlType, left: Vector, right: Vector) -> Vector:
    divisor = _gcd(HUGEINT, left, right)
    divisor = exact.add(HUGEINT, divisor, Numbers(TINYINT, (signs(divisor) == 0).view(np.int8)))
    return exact_distance(type, exact.multiply(type, left, exact.divide(HUGEINT, right, divisor)))


for _type in (BIGINT, HUGEINT):
    for _name, _words, _run in (
        ("gcd", "greatest common divisor", _gcd),
        ("lcm", "least common multiple", _lcm),
    ):
        _alias, _doc = _words.replace(" ", "_"), f"The {_words}."
        scalar(_name, _alias, args=(_type, _type), returns=_type, doc=_doc)(
            functools.partial(_run, _type)
        )
