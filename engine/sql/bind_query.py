"""Bind a query: its CTEs, its body, and its ORDER BY and LIMIT."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

import engine.sql.bind_function  # noqa: F401
from engine import types
from engine.errors import BindError
from engine.functions.coerce import cast, wider
from engine.functions.evaluate import fold
from engine.plan.expr import Column, SortKey
from engine.plan.logical import Aggregate, Limit, UnionAll, as_columns
from engine.sql.bind_expr import ExprBinder, explicit_cast
from engine.sql.bind_from import bind_values
from engine.sql.bind_select import bind_select, direction_of, order_items, position_in
from engine.sql.scope import Cte, Named, Relation, Scope
from engine.sql.syntax import consume, name_of, span_of, unsupported

_MODIFIERS = ("with_", "order", "limit", "offset")


def bind_query(node: exp.Expr, scope: Scope) -> Relation:
    if clause := node.args.get("with_"):
        scope = _with(clause, scope)
    if isinstance(node, exp.Select):
        return _limited(bind_select(node, scope), node, scope)
    if isinstance(node, exp.Subquery):
        consume(node, "this", "alias", "joins", *_MODIFIERS)
        relation = bind_query(node.this, scope)
    elif isinstance(node, exp.Union):
        relation = _union(node, scope)
    elif isinstance(node, exp.Values):
        relation = bind_values(node, scope)
    else:
        raise unsupported(node.key.upper(), node)
    return _limited(_ordered(relation, node), node, scope)


def _with(clause: exp.With, scope: Scope) -> Scope:
    consume(clause, "expressions")
    for cte in clause.expressions:
        consume(cte, "this", "alias", "materialized")
        scope = replace(
            scope, ctes={**scope.ctes, name_of(cte.args["alias"]).lower(): Cte(cte, scope)}
        )
    return scope


def _union(node: exp.Union, scope: Scope) -> Relation:
    consume(node, "this", "expression", "distinct", *_MODIFIERS)
    left, right = bind_query(node.this, scope), bind_query(node.expression, scope)
    if len(left.columns) != len(right.columns):
        counts = f"{len(left.columns)} and {len(right.columns)}"
        raise BindError(f"the sides of UNION have {counts} columns", span=span_of(node.expression))
    outputs = tuple(
        Column(each.name, wider(each.column.type, other.type) or types.VARCHAR)
        for each, other in zip(left.names, right.columns, strict=True)
    )
    branches, sources = zip(
        *(
            as_columns(side.rel, map(cast, side.columns, (output.type for output in outputs)))
            for side in (left, right)
        ),
        strict=True,
    )
    union = UnionAll(branches, sources, outputs)
    names = tuple(Named(None, output.name, output) for output in outputs)
    return Relation(Aggregate(union, outputs) if node.args.get("distinct") else union, names)


def _ordered(relation: Relation, node: exp.Expr) -> Relation:
    """ORDER BY over a query that is already whole: it can name only that query's columns."""
    keys = []
    for item in order_items(node):
        position = position_in(item.this, [each.name for each in relation.names])
        if position is None:
            raise unsupported("ORDER BY a value that the query does not select", item)
        keys.append(SortKey(relation.columns[position], direction_of(item)))
    return replace(relation, order=tuple(keys)) if keys else relation


def _limited(relation: Relation, node: exp.Expr, scope: Scope) -> Relation:
    fetch, offset = (_row_count(node.args.get(key), scope) for key in ("limit", "offset"))
    if fetch is None and not offset:
        return relation
    return replace(relation, rel=Limit(relation.rel, relation.order, offset or 0, fetch))


def _row_count(clause: exp.Expr | None, scope: Scope) -> int | None:
    if clause is None:
        return None
    consume(clause, "expression")
    value = ExprBinder(scope, "LIMIT")(clause.expression)
    if value.columns:
        raise unsupported("a LIMIT or OFFSET that is not constant", clause)
    count: int | None = fold(explicit_cast(value, types.BIGINT)).value
    if count is not None and count < 0:
        raise BindError("LIMIT and OFFSET cannot be negative", span=span_of(clause))
    return count
