"""Put operators in the shape that the physical rules and the executor expect."""

from __future__ import annotations

from collections.abc import Iterator

from engine.functions.aggregates import merging_call
from engine.functions.evaluate import is_plain_test
from engine.optimizer.context import Context
from engine.optimizer.estimate import equated
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import Call, Column, Expr
from engine.plan.logical import Aggregate, Filter, Join, as_columns, keep
from engine.plan.rel import Rel


@rule(Pattern(Join))
def join_push_expressions(_: Context, join: Join) -> Iterator[Rel]:
    """Compute join keys below the join, so that an exchange can hash them."""
    inputs = [join.left, join.right]

    def on_columns(conjunct: Expr) -> Expr:
        sides = equated(conjunct)
        if not sides or all(isinstance(side, Column) for side in sides):
            return conjunct
        homes = [_home(side, join) for side in sides]
        if set(homes) != {0, 1}:
            return conjunct
        columns: list[Expr] = []
        for side, home in zip(sides, homes, strict=True):
            inputs[home], (column,) = as_columns(inputs[home], [side])
            columns.append(column)
        assert isinstance(conjunct, Call)
        return conjunct.replace(args=tuple(columns))

    conjuncts = tuple(map(on_columns, join.conjuncts))
    if conjuncts != join.conjuncts:
        yield keep(Join(inputs[0], inputs[1], join.kind, conjuncts, join.mark), join.columns)


@rule(Pattern(Aggregate))
def aggregate_expand_distinct(_: Context, aggregate: Aggregate) -> Iterator[Rel]:
    """Remove duplicates by grouping first, so that DISTINCT aggregates run in phases too."""
    distinct = [call for call in aggregate.calls if call.distinct]
    if len({call.args for call in distinct}) != 1 or any(c.filter or c.order for c in distinct):
        return
    below, above = [], []
    for call in aggregate.calls:
        if call.distinct:
            above.append(call.replace(distinct=False))
            continue
        below.append(call.replace(output=call.output.fresh()))
        if (merge := merging_call(call, below[-1].output)) is None:
            return
        above.append(merge)
    keys = tuple(dict.fromkeys(aggregate.keys + distinct[0].args))
    yield Aggregate(Aggregate(aggregate.input, keys, tuple(below)), aggregate.keys, tuple(above))


@rule(Pattern(Filter))
def filter_plain_tests_first(_: Context, filter: Filter) -> Iterator[Rel]:
    """The others keep their order, since one may guard the next against an error."""
    conjuncts = tuple(sorted(filter.conjuncts, key=lambda conjunct: not is_plain_test(conjunct)))
    if conjuncts != filter.conjuncts:
        yield Filter(filter.input, conjuncts)


def _home(expr: Expr, join: Join) -> int:
    """Which input has all that `expr` reads: 0, 1, or -1 for neither."""
    homes = (n for n, input in enumerate(join.inputs) if expr.columns <= input.column_set)
    return next(homes, -1) if expr.columns else -1
