"""ASOF JOIN: sort both sides' rows together, and let each left row look back to a right one."""

from collections.abc import Sequence

from engine.columns.ordering import Direction
from engine.errors import BindError, UnsupportedError
from engine.functions.registry import call
from engine.plan.expr import (
    MIRRORED,
    NOT_DISTINCT,
    AggregateCall,
    Call,
    Column,
    Expr,
    Literal,
    SortKey,
    predicate,
)
from engine.plan.logical import Join, JoinKind, UnionAll, as_columns, filtered
from engine.plan.rel import Rel
from engine.plan.window import Frame, Unit, Window, WindowCall
from engine.sql.bind_expr import unify
from engine.types import BIGINT, BOOLEAN


def asof_join(join: Join) -> tuple[Rel, dict[Column, Column]]:
    """An INNER or LEFT join in which a row has only its nearest match, and the new columns."""
    tests = [_from_the_left(conjunct, join) for conjunct in join.conjuncts]
    if sum(test.name[0] in "<>" for test in tests) != 1:
        raise BindError("ASOF JOIN needs exactly one inequality")
    *keys, nearest = sorted(tests, key=lambda test: test.name[0] in "<>")
    ours, theirs = zip(*(unify(test.args, "ASOF JOIN") for test in (*keys, nearest)), strict=True)
    strict = (test.args[1] for test in tests if test.name != NOT_DISTINCT)
    right = filtered(join.right, map(_has_value, strict))

    def padded(side: Rel, values: Sequence[Expr], is_right: bool) -> tuple[Rel, tuple[Column, ...]]:
        own = (c if c in side.column_set else Literal(None, c.type) for c in join.columns)
        return as_columns(side, [*own, *values, Literal(is_right, BOOLEAN)])

    branches = padded(join.left, ours, False), padded(right, theirs, True)
    united = {column: column.fresh() for column in join.columns}
    *partition, moment, is_right = extra = tuple(c.fresh() for c in branches[0][1][len(united) :])
    rel: Rel = UnionAll(
        tuple(b for b, _ in branches), tuple(c for _, c in branches), (*united.values(), *extra)
    )
    # Among equal moments, right rows come first if they match. Nothing comes before a NULL.
    order = (
        SortKey(moment, Direction(descending=nearest.name[0] == "<", nulls_first=True)),
        SortKey(is_right, Direction(descending=nearest.name.endswith("="))),
    )

    def window(rel: Rel, *calls: AggregateCall) -> Rel:
        return Window(
            rel, tuple(partition), order, tuple(WindowCall(c, Frame(Unit.ROWS)) for c in calls)
        )

    place, last_right = Column("$place", BIGINT), Column("$last_right", BIGINT)
    rel = window(rel, AggregateCall(place, "row_number", ()))
    rel = window(rel, AggregateCall(last_right, "max", (place,), filter=is_right))
    rel, (distance,) = as_columns(rel, [call("-", place, last_right)])
    found = {column: column.fresh() for column in join.right.columns}
    rel = window(rel, *(AggregateCall(found[c], "lag", (united[c], distance)) for c in found))
    matched = [_has_value(distance)] if join.kind is JoinKind.INNER else []
    return filtered(rel, [predicate("not", is_right), *matched]), united | found


def _from_the_left(conjunct: Expr, join: Join) -> Call:
    """A comparison, written with the left side's value first."""
    if isinstance(conjunct, Call) and conjunct.name in ("=", NOT_DISTINCT, "<", "<=", ">", ">="):
        mirrored = predicate(MIRRORED.get(conjunct.name, conjunct.name), *conjunct.args[::-1])
        for test in (conjunct, mirrored):
            if all(a.columns <= s.column_set for a, s in zip(test.args, join.inputs, strict=True)):
                return test
    raise UnsupportedError(
        "ASOF JOIN is supported only with comparisons of one side with the other"
    )


def _has_value(value: Expr) -> Expr:
    return predicate("not", predicate("is null", value))
