"""Prove from its types that some arithmetic cannot overflow."""

import math
from fractions import Fraction

from engine import types
from engine.plan.expr import Call, Expr, Literal


def cannot_fail(expr: Expr) -> bool:
    """True only for columns, constants, and arithmetic that is NULL if any operand is."""
    return not isinstance(expr, Call) or _magnitude(expr) is not None


def _magnitude(expr: Expr) -> Fraction | float | None:
    """No value is further from zero than this. None if computing it might raise."""
    type = expr.type
    if not (type.is_integer or type.is_decimal or type is types.DOUBLE):
        return None
    unit = 10**type.scale if type.is_decimal else 1
    low, high = (-math.inf, math.inf) if type.is_float else (Fraction(n, unit) for n in type.limits)
    if not isinstance(expr, Call):
        if isinstance(expr, Literal) and not type.is_float:
            return Fraction(abs(expr.value or 0), unit)
        return max(-low, high)
    operands = [each for each in map(_magnitude, expr.args) if each is not None]
    if len(operands) < len(expr.args) or expr.name not in ("+", "-", "*", "/", "cast"):
        return None
    if type.is_float:
        return math.inf
    reach = math.prod(operands) if expr.name == "*" else sum(operands)
    # A cast to fewer decimal places may round up.
    reach += Fraction(1, unit) if expr.name == "cast" else 0
    return reach if reach <= min(-low, high) else None
