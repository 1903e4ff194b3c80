"""Which casts happen unasked, and at what type values meet. The rules are DuckDB's."""

import functools
from collections.abc import Sequence

from engine import types
from engine.plan.expr import Call, Expr, Literal
from engine.types import MAX_PRECISION, SqlType

# Where several overloads would do, the one whose parameters come first here is taken.
_PREFERENCE = ["BIGINT", "INTEGER", "HUGEINT", "DOUBLE", "DECIMAL", "TIMESTAMP", "VARCHAR"]
TIMELINE = (types.DATE, types.TIMESTAMP, types.TIMESTAMP_NS, types.TIMESTAMPTZ)


def cast(expr: Expr, type: SqlType) -> Expr:
    if expr.type is type:
        return expr
    if isinstance(expr, Literal) and (expr.value is None or _fits(expr, type)):
        return Literal(expr.value, type)
    return Call("cast", (expr,), type)


def implicit_cost(expr: Expr, target: SqlType) -> int | None:
    """How reluctantly `expr` becomes a `target` without being asked; None if it does not."""
    if expr.type is target:
        return 0
    rank = _PREFERENCE.index(target.name) if target.name in _PREFERENCE else len(_PREFERENCE)
    if expr.type is types.NULL or is_text_literal(expr) or _fits(expr, target):
        return 10 + rank
    return 100 + rank if widens(expr.type, target) else None


def widens(source: SqlType, target: SqlType) -> bool:
    if source.is_integer and target.is_integer:
        return target.limits[0] <= source.limits[0] and source.limits[1] <= target.limits[1]
    if source.is_exact:
        return target.is_decimal or target.is_float
    if source in TIMELINE and target in TIMELINE[TIMELINE.index(source) + 1 :]:
        return True
    if source.is_nested and target.is_nested:
        return wider(source, target) is target
    if source is types.TIMESTAMP_NS and target is types.TIMESTAMP:
        return True
    return source is types.FLOAT and target is types.DOUBLE


def ordering_type(exprs: Sequence[Expr]) -> SqlType | None:
    """The type at which `exprs` are compared: it gives up leading digits rather than round."""
    common = common_type(exprs)
    if common is None or not common.is_decimal:
        return common
    return types.decimal(common.precision, max(expr.type.scale for expr in exprs))


def common_type(exprs: Sequence[Expr], equality: bool = False) -> SqlType | None:
    """The type at which `exprs` meet. Literals adapt to the rest where they can; in a test for
    `equality`, so do all strings and booleans."""
    typed = [expr for expr in exprs if expr.type is not types.NULL]
    if equality:
        typed = [expr for expr in typed if expr.type is not types.VARCHAR] or typed
        if any(expr.type.is_numeric for expr in typed):
            typed = [expr for expr in typed if expr.type is not types.BOOLEAN]
        return ordering_type(typed)
    firm = [expr for expr in typed if not is_text_literal(expr) and not _is_integer_literal(expr)]
    common: SqlType | None = types.NULL
    for expr in firm + [expr for expr in typed if _is_integer_literal(expr)]:
        if common is not None and not _fits(expr, common):
            common = wider(common, expr.type)
    return types.VARCHAR if common is types.NULL and typed else common


@functools.cache
def wider(left: SqlType, right: SqlType) -> SqlType | None:
    """The least type that holds both."""
    if left is right or types.NULL in (left, right):
        return right if left is types.NULL else left
    if left.is_integer and right.is_integer:
        return next(each for each in types.INTEGERS if widens(left, each) and widens(right, each))
    if left.is_exact and right.is_exact:
        scale = max(left.scale, right.scale)
        digits = max(left.precision - left.scale, right.precision - right.scale)
        if digits + scale > MAX_PRECISION and left.is_decimal and right.is_decimal:
            scale = MAX_PRECISION - digits
        return types.decimal(min(digits + scale, MAX_PRECISION), scale)
    if types.BOOLEAN in (left, right) and (left.is_integer or right.is_integer):
        return right if left is types.BOOLEAN else left
    if left in TIMELINE and right in TIMELINE:
        return max(left, right, key=TIMELINE.index)
    if left.is_nested or right.is_nested:
        return _wider_nested(left, right) if left.name == right.name else None
    return right if widens(left, right) else left if widens(right, left) else None


def _wider_nested(left: SqlType, right: SqlType) -> SqlType | None:
    """Structs meet in one that has the fields of both."""
    if left.is_tuple or right.is_tuple:
        if len(left.fields) != len(right.fields):
            return None
        pairs = zip(left.fields, right.fields, strict=True)
        fields = [(name or other, wider(a, b)) for (name, a), (other, b) in pairs]
    else:
        rest = {name.lower(): (name, type) for name, type in right.fields}
        fields = [(n, wider(type, rest.pop(n.lower(), (n, type))[1])) for n, type in left.fields]
        fields += rest.values()
    met = [(name, type) for name, type in fields if type is not None]
    return left.with_fields(*met) if len(met) == len(fields) else None


def is_text_literal(expr: Expr) -> bool:
    return isinstance(expr, Literal) and expr.type is types.VARCHAR


def _is_integer_literal(expr: Expr) -> bool:
    return isinstance(expr, Literal) and expr.type.is_integer and expr.value is not None


def _fits(expr: Expr, type: SqlType) -> bool:
    if not (isinstance(expr, Literal) and _is_integer_literal(expr) and type.is_integer):
        return False
    return bool(type.limits[0] <= expr.value <= type.limits[1])
