"""An outer join need not pad rows with NULLs that a condition above it will drop."""

from collections.abc import Iterable, Iterator

from engine.functions.registry import SCALARS, overload_of
from engine.optimizer.context import Context
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import Call, Column, Expr
from engine.plan.logical import Filter, Join, JoinKind, Project
from engine.plan.rel import Rel

Columns = frozenset[Column]


@rule(Pattern(Join))
def join_drops_padding(_: Context, join: Join) -> Iterator[Rel]:
    """A padded row that cannot match is of no use on a side whose unmatched rows are dropped."""
    needed, left, right = needed_for_true(join.conjuncts), join.left, join.right
    if not join.kind.keeps_unmatched_left:
        left = without_padding(left, needed)
    if not join.kind.keeps_unmatched_right:
        right = without_padding(right, needed)
    if left is not join.left or right is not join.right:
        yield join.replace(left=left, right=right)


def without_padding(rel: Rel, needed: Columns) -> Rel:
    """`rel`, for a reader that drops each row with a NULL in one of the `needed` columns."""
    if not (needed := needed & rel.column_set) or not isinstance(rel, Filter | Project | Join):
        return rel
    if isinstance(rel, Project):
        needed = _union(_needed_for_value(expr) for column, expr in rel.items if column in needed)
    inputs = list(rel.inputs)
    # A scalar subquery must keep the second row that makes it fail.
    for side in range(1 if isinstance(rel, Join) and rel.kind is JoinKind.SINGLE else len(inputs)):
        inputs[side] = without_padding(inputs[side], needed)
    if isinstance(rel, Join) and (kind := tightened(rel, needed)) is not rel.kind:
        rel = rel.replace(kind=kind)
    unchanged = all(new is old for new, old in zip(inputs, rel.inputs, strict=True))
    return rel if unchanged else rel.with_inputs(inputs)


def tightened(join: Join, needed: Columns) -> JoinKind:
    """The join's kind, given that rows with a NULL in one of the `needed` columns are dropped."""
    if join.kind not in (JoinKind.LEFT, JoinKind.RIGHT, JoinKind.FULL):
        return join.kind
    keeps_left = join.kind.keeps_unmatched_left and needed.isdisjoint(join.right.column_set)
    keeps_right = join.kind.keeps_unmatched_right and needed.isdisjoint(join.left.column_set)
    if keeps_left:
        return JoinKind.FULL if keeps_right else JoinKind.LEFT
    return JoinKind.RIGHT if keeps_right else JoinKind.INNER


def needed_for_true(conjuncts: Iterable[Expr]) -> Columns:
    """Columns in which a NULL keeps some conjunct from being TRUE."""
    return _union(_needed_for_value(_without_null_test(each)) for each in conjuncts)


def _without_null_test(conjunct: Expr) -> Expr:
    match conjunct:
        case Call("not", (Call("is null", (operand,)),)):
            return operand
    return conjunct


def _needed_for_value(expr: Expr) -> Columns:
    """Columns in which a NULL makes `expr` NULL."""
    if not isinstance(expr, Call):
        return expr.columns
    if expr.name in ("cast", "try_cast", "in") or (
        expr.name in SCALARS and overload_of(expr).strict
    ):
        return _union(map(_needed_for_value, expr.args))
    return frozenset()


def _union(sets: Iterable[Columns]) -> Columns:
    return frozenset().union(*sets)
