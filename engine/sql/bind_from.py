"""Bind FROM: tables, subqueries, VALUES and joins."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from sqlglot import exp

from engine.errors import BindError, Error
from engine.functions.evaluate import fold
from engine.plan.expr import Column, Expr, Literal
from engine.plan.logical import Join, JoinKind, Scan, Values, conjuncts_of, filtered
from engine.plan.table import Table
from engine.sql.bind_expr import ExprBinder, unify
from engine.sql.bind_files import file_table
from engine.sql.scope import Named, Relation, Scope
from engine.sql.syntax import consume, name_of, span_of, unsupported

_JOIN_KINDS = {
    ("", ""): JoinKind.INNER,
    ("", "INNER"): JoinKind.INNER,
    ("", "CROSS"): JoinKind.INNER,
    ("", "SEMI"): JoinKind.SEMI,
    ("", "ANTI"): JoinKind.ANTI,
    **{
        (side, kind): JoinKind[side] for side in ("LEFT", "RIGHT", "FULL") for kind in ("", "OUTER")
    },
}


def bind_from(first: exp.Expr, joins: Sequence[exp.Join], scope: Scope) -> Relation:
    # JOIN binds more tightly than a comma, though sqlglot lists both alike.
    items = [_item(first, scope)]
    for join in joins:
        right = _item(join.this, scope)
        if any(value for key, value in join.args.items() if key != "this"):
            items[-1] = _join(items[-1], right, join, scope)
        else:
            items.append(right)
    relation = items[0]
    for item in items[1:]:
        relation = Relation(
            Join(relation.rel, item.rel, JoinKind.INNER), relation.names + item.names
        )
    return relation


def bind_values(node: exp.Values, scope: Scope) -> Relation:
    bind = ExprBinder(scope, "VALUES")
    rows = [[bind(each) for each in row.expressions] for row in node.expressions]
    if len({len(row) for row in rows}) > 1:
        raise BindError("the rows of VALUES differ in length", span=span_of(node))
    if any(value.columns for row in rows for value in row):
        raise unsupported("a column or subquery in VALUES", node)
    columns = [unify(values, "VALUES") for values in zip(*rows, strict=True)]
    outputs = tuple(Column(f"col{n}", values[0].type) for n, values in enumerate(columns))
    constants = tuple(tuple(map(_constant, row)) for row in zip(*columns, strict=True))
    return Relation(Values(outputs, constants), tuple(Named(None, c.name, c) for c in outputs))


def renamed(relation: Relation, alias: exp.TableAlias | None, default: str | None) -> Relation:
    """A relation under its alias, which may rename the first few columns too."""
    table = name_of(alias) if alias and alias.this else default
    given = [name_of(column) for column in alias.columns] if alias else []
    if len(given) > len(relation.columns):
        raise BindError(f'"{table}" has {len(relation.names)} columns, not {len(given)}')
    names = (
        Named(table, name or each.name, each.column, each.hidden)
        for each, name in itertools.zip_longest(relation.names, given)
    )
    return Relation(relation.rel, tuple(names), relation.order)


def _item(node: exp.Expr, scope: Scope) -> Relation:
    alias = node.args.get("alias")
    try:
        if isinstance(node, exp.Table) and (table := file_table(node, scope)):
            relation = renamed(scan_of(table), alias, table.name)
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            consume(node, "this", "alias", "joins")
            relation = renamed(_table(node.name, scope), alias, node.name)
        elif isinstance(node, exp.Values):
            relation = renamed(bind_values(node, scope), alias, None)
        elif isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table):
            consume(node, "this", "joins")
            relation = _item(node.this, scope)
        elif isinstance(node, exp.Subquery):
            relation = renamed(scope.bind_query(node, scope), alias, "unnamed_subquery")
        else:
            raise unsupported(f"{(node.this or node).key.upper()} in FROM", node)
    except Error as error:
        error.span = error.span or span_of(node.this or node)
        raise
    for join in node.args.get("joins") or ():
        relation = _join(relation, _item(join.this, scope), join, scope)
    return relation


def _table(name: str, scope: Scope) -> Relation:
    if cte := scope.ctes.get(name.lower()):
        relation = scope.bind_query(cte.definition.this, cte.scope)
        return renamed(relation, cte.definition.args["alias"], None)
    return scan_of(scope.catalog.table(name))


def scan_of(table: Table) -> Relation:
    outputs = tuple(Column(field.name, field.type) for field in table.fields)
    names = tuple(
        Named(table.name, c.name, c, f.hidden) for c, f in zip(outputs, table.fields, strict=True)
    )
    return Relation(Scan(table, table.fields, outputs), names)


def _join(left: Relation, right: Relation, node: exp.Join, scope: Scope) -> Relation:
    consume(node, "this", "on", "side", "kind")
    kind = _JOIN_KINDS.get((node.side, node.kind))
    if kind is None:
        raise unsupported(f"{node.side} {node.kind} JOIN".strip(), node)
    names = left.names + right.names
    bind = ExprBinder(scope.nested(names), "ON")
    conjuncts = conjuncts_of([bind.condition(node.args["on"])] if node.args.get("on") else [])
    if not bind.subqueries:
        return Relation(
            Join(left.rel, right.rel, kind, conjuncts), names if kind.emits_pairs else left.names
        )
    if kind is not JoinKind.INNER:
        raise unsupported("a subquery in the ON of an outer join", node)
    product = bind.subqueries.join_to(Join(left.rel, right.rel, kind))
    return Relation(filtered(product, conjuncts), names)


def _constant(expr: Expr) -> Literal:
    return expr if isinstance(expr, Literal) else fold(expr)
