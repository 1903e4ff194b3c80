"""A call of an aggregate or a window function, with the clauses that only those can have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlglot import exp

from engine.columns.ordering import Direction
from engine.errors import BindError
from engine.functions.aggregate_registry import choose_aggregate
from engine.plan.expr import AggregateCall, Column, Expr, SortKey
from engine.sql.syntax import consume, name_of
from engine.types import SqlType

Ordering = tuple[tuple[Expr, Direction], ...]

_WITHIN_GROUP = {"percentile_cont": "quantile_cont", "percentile_disc": "quantile_disc"}


class Request(NamedTuple):
    """An invocation, bound."""

    name: str
    args: tuple[Expr, ...]
    distinct: bool = False
    filter: Expr | None = None
    order: Ordering = ()

    @property
    def reads(self) -> list[Expr]:
        return [*self.args, *filter(None, [self.filter]), *(value for value, _ in self.order)]

    def call(self, output: Column, column_for: Mapping[Expr, Column]) -> AggregateCall:
        args = tuple(column_for[arg] for arg in self.args)
        test = column_for[self.filter] if self.filter else None
        order = sort_keys(self.order, column_for)
        return AggregateCall(output, self.name, args, self.distinct, test, order)

    def expanded(self, compute: Callable[[Request, SqlType], Expr]) -> Expr:
        """This aggregate in terms of those that run directly, for which `compute` gives values."""

        def request(name: str, *args: Expr) -> Expr:
            function, signature = choose_aggregate(name, args)
            args = signature.cast_arguments(args)
            if function.expand:
                return function.expand(request, *args)
            order = self.order if function.ordered else ()
            return compute(self._replace(name=name, args=args, order=order), signature.returns)

        return request(self.name, *self.args)


@dataclass(frozen=True)
class Invocation:
    name: str
    args: tuple[exp.Expr, ...]
    distinct: bool = False
    filter: exp.Expr | None = None
    order: tuple[exp.Ordered, ...] = ()
    ignore_nulls: bool = False


def invocation_of(node: exp.Expr) -> Invocation:
    if isinstance(node, exp.Filter):
        return replace(invocation_of(node.this), filter=node.expression.this)
    if isinstance(node, exp.IgnoreNulls | exp.RespectNulls):
        return replace(invocation_of(node.this), ignore_nulls=isinstance(node, exp.IgnoreNulls))
    if isinstance(node, exp.WithinGroup):
        return _within_group(invocation_of(node.this), node.expression.expressions)
    if not isinstance(node, exp.Anonymous):
        raise BindError("OVER, FILTER and WITHIN GROUP apply only to the call of an aggregate")
    found = Invocation(name_of(node).lower(), ())
    args = list(node.expressions)
    # sqlglot hangs what follows the arguments on the last of them.
    while args and isinstance(last := args[-1], exp.Order | exp.IgnoreNulls | exp.RespectNulls):
        if isinstance(last, exp.Order):
            found = replace(found, order=tuple(last.expressions))
        else:
            found = replace(found, ignore_nulls=isinstance(last, exp.IgnoreNulls))
        args[-1:] = [last.this] if last.this else []
    if args and isinstance(args[0], exp.Distinct):
        consume(args[0], "expressions")
        found, args = replace(found, distinct=True), [*args[0].expressions, *args[1:]]
    if found.name in ("count", "count_star") and all(map(_is_plain_star, args)):
        if found.distinct:
            raise BindError("count(DISTINCT *) is not allowed")
        found, args = replace(found, name="count"), []
    return replace(found, args=tuple(args))


def direction_of(item: exp.Ordered) -> Direction:
    consume(item, "this", "desc", "nulls_first")
    return Direction(bool(item.args.get("desc")), bool(item.args.get("nulls_first")))


def sort_keys(order: Ordering, column_for: Mapping[Expr, Column]) -> tuple[SortKey, ...]:
    return tuple(SortKey(column_for[value], direction) for value, direction in order)


def _is_plain_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) and not any(node.args.values())


def _within_group(found: Invocation, order: list[exp.Ordered]) -> Invocation:
    if found.order or found.distinct:
        raise BindError("WITHIN GROUP cannot be combined with DISTINCT or another ORDER BY")
    if found.name != "mode" and found.name not in _WITHIN_GROUP:
        return replace(found, order=tuple(order))
    if len(order) != 1:
        raise BindError(f"{found.name} takes one value in WITHIN GROUP")
    args = found.args
    if direction_of(order[0]).descending:
        # As in DuckDB, a negative fraction counts from the greatest value.
        args = tuple(exp.Neg(this=arg.copy()) for arg in args)
    return Invocation(_WITHIN_GROUP.get(found.name, found.name), (order[0].this, *args))
