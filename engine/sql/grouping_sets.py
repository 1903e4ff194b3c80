"""GROUPING SETS, ROLLUP and CUBE: one aggregation, over a copy of the rows for each set."""

import itertools
import math
from collections.abc import Callable, Sequence

from sqlglot import exp

from engine import types
from engine.errors import BindError
from engine.functions.aggregate_registry import choose_aggregate
from engine.functions.aggregates import merging_call
from engine.plan.expr import TRUE, AggregateCall, Column, Expr, Literal, expressions_in, substitute
from engine.plan.logical import Aggregate, UnionAll, Values, extend
from engine.plan.multiply import Expand
from engine.plan.rel import Rel
from engine.sql.syntax import consume, span_of

MAX_GROUPING_SETS = 4096

KeySet = tuple[Expr, ...]


def grouping_sets[Key](clause: exp.Group, bind: Callable[[exp.Expr], Key]) -> list[tuple[Key, ...]]:
    """The sets that GROUP BY stands for. A plain list of keys is one."""
    consume(clause, "expressions", "grouping_sets", "all")

    def keys(node: exp.Expr) -> tuple[Key, ...]:
        if isinstance(node, exp.Tuple):
            return tuple(key for each in node.expressions for key in keys(each))
        return (bind(node),)

    def sets(node: exp.Expr) -> list[tuple[Key, ...]]:
        if isinstance(node, exp.GroupingSets):
            return [found for each in node.expressions for found in sets(each)]
        if isinstance(node, exp.Cube):
            return product([[keys(each), ()] for each in node.expressions])
        if isinstance(node, exp.Rollup):
            parts = [keys(each) for each in node.expressions]
            return [sum(parts[:count], ()) for count in range(len(parts), -1, -1)]
        return [keys(node)]

    def product(factors: list[list[tuple[Key, ...]]]) -> list[tuple[Key, ...]]:
        if math.prod(map(len, factors)) > MAX_GROUPING_SETS:
            message = f"GROUP BY has more than {MAX_GROUPING_SETS} grouping sets"
            raise BindError(message, span=span_of(clause))
        return [tuple(itertools.chain(*each)) for each in itertools.product(*factors)]

    items = [*clause.expressions, *(clause.args.get("grouping_sets") or ())]
    return product([sets(item) for item in items])


def aggregate_by_sets(
    rel: Rel,
    sets: Sequence[Sequence[Column]],
    outputs: dict[Column, Column],
    groupings: dict[Column, Sequence[Column]],
    calls: Sequence[AggregateCall],
) -> Rel:
    """`outputs` has the result's column for each key, and `groupings` the keys of each GROUPING."""
    partials = [call.replace(output=call.output.fresh()) for call in calls]
    merges = [merging_call(c, p.output) for c, p in zip(calls, partials, strict=True)]
    if outputs and None not in merges:
        # The finest groups are far fewer than the rows, and all the others follow from them.
        rel, calls = Aggregate(rel, tuple(outputs), tuple(partials)), list(filter(None, merges))
    keys = (Column("$set", types.INTEGER), *groupings, *outputs.values())
    variants: list[KeySet] = [
        (
            Literal(number, types.INTEGER),
            *(_grouping(arguments, each) for arguments in groupings.values()),
            *(key if key in each else Literal(None, key.type) for key in outputs),
        )
        for number, each in enumerate(sets)
    ]
    totals = [variant for variant, each in zip(variants, sets, strict=True) if not each]
    if not totals:
        return Aggregate(Expand(rel, tuple(variants), keys), keys, tuple(calls))
    return _with_totals(rel, variants, totals, keys, calls)


def _with_totals(
    rel: Rel,
    variants: list[KeySet],
    totals: list[KeySet],
    keys: tuple[Column, ...],
    calls: Sequence[AggregateCall],
) -> Rel:
    """An empty set has a group even without rows. A row of NULLs that no call counts makes it."""
    real = Column("$real", types.BOOLEAN)
    calls = [c if _skips_nulls(c) else c.replace(filter=c.filter or real) for c in calls]
    defined = {call.output for call in calls}
    read = [c for c in dict.fromkeys(expressions_in(tuple(calls))) if isinstance(c, Column)]
    read = [column for column in read if column not in defined]
    expand = Expand(extend(rel, [(real, TRUE)]), tuple(variants), tuple(k.fresh() for k in keys))
    nulls = tuple(Literal(None, column.type) for column in read)
    rows = tuple(
        (*(each for each in total if isinstance(each, Literal)), *nulls) for total in totals
    )
    values = Values(tuple(column.fresh() for column in (*keys, *read)), rows)
    united = {column: column.fresh() for column in read}
    sources = (*expand.outputs, *read), values.outputs
    union = UnionAll((expand, values), sources, (*keys, *united.values()))
    return Aggregate(union, keys, tuple(calls)).with_expressions(lambda e: substitute(e, united))


def _skips_nulls(call: AggregateCall) -> bool:
    return bool(call.args) and choose_aggregate(call.name, call.args)[0].skips_nulls


def _grouping(arguments: Sequence[Column], keys: Sequence[Column]) -> Literal:
    """A bit for each argument, the first one highest: 1 if the set leaves it out."""
    bits = sum(2**place for place, each in enumerate(reversed(arguments)) if each not in keys)
    return Literal(bits, types.BIGINT)
