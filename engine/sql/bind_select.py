"""Bind one SELECT, clause by clause, in the order in which they take effect."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from engine.columns.ordering import Direction
from engine.errors import BindError
from engine.plan.expr import Column, Expr, SortKey
from engine.plan.logical import Aggregate, Project, conjuncts_of, filtered, one_row
from engine.plan.rel import Rel
from engine.sql.bind_aggregate import GroupBinder
from engine.sql.bind_expr import ExprBinder
from engine.sql.bind_from import bind_from
from engine.sql.column_names import column_name
from engine.sql.scope import Named, Relation, Scope
from engine.sql.syntax import consume, span_of, unsupported, without_parentheses

_CLAUSES = ("expressions", "from_", "joins", "where", "group", "having", "distinct", "order")


class _Item(NamedTuple):
    """An entry of the select list: some syntax, or a column that `*` stands for."""

    name: str
    source: exp.Expr | Column

    def bound(self, bind: ExprBinder) -> Expr:
        return self.source if isinstance(self.source, Column) else bind(self.source)


def bind_select(node: exp.Select, outer: Scope) -> Relation:
    consume(node, *_CLAUSES, "with_", "limit", "offset")
    source = Relation(one_row(), ())
    if clause := node.args.get("from_"):
        source = bind_from(clause.this, node.args.get("joins") or (), outer)
    scope = outer.nested(source.names)
    items = [item for each in node.expressions for item in _items(each, scope)]
    aliases = {
        each.alias.lower(): each.this for each in node.expressions if isinstance(each, exp.Alias)
    }
    rel = source.rel
    if clause := node.args.get("where"):
        rel = _where(rel, clause.this, ExprBinder(scope, "WHERE", aliases))

    bind = GroupBinder(scope, aliases)
    keys = _group_keys(node.args.get("group"), items, bind.over_rows)
    selected = [item.bound(bind) for item in items]
    having = [bind.condition(clause.this)] if (clause := node.args.get("having")) else []
    order = [
        (_sort_value(each.this, items, selected, bind), direction_of(each))
        for each in order_items(node)
    ]
    if keys is not None or having or bind.has_aggregates:
        rel = bind.group(rel, keys or [])
    elif not order and not node.args.get("distinct"):
        order = [(key.column, key.direction) for key in source.order]
    joined = bind.subqueries.join_to(rel, bind.over_groups)
    for column in joined.outer_columns:
        bind.over_groups(column)
    rel = filtered(joined, map(bind.over_groups, having))

    column_for: dict[Expr, Column] = {}
    named = [(item.name, expr) for item, expr in zip(items, selected, strict=True)]
    projected = []
    for name, expr in named + [("$sort", expr) for expr, _ in order]:
        if expr not in column_for:
            value = bind.over_groups(expr)
            passes = isinstance(value, Column) and value in rel.column_set and value.name != "$f"
            column_for[expr] = (
                value if isinstance(value, Column) and passes else Column(name, expr.type)
            )
            projected.append((column_for[expr], value))
    rel = Project(rel, tuple(dict.fromkeys(projected)))
    if distinct := node.args.get("distinct"):
        consume(distinct)
        if not set(column_for) <= set(selected):
            raise unsupported(
                "ORDER BY a value that SELECT DISTINCT leaves out", node.args["order"]
            )
        rel = Aggregate(rel, rel.columns)
    names = tuple(Named(None, name, column_for[expr]) for name, expr in named)
    return Relation(rel, names, tuple(SortKey(column_for[e], direction) for e, direction in order))


def order_items(query: exp.Expr) -> list[exp.Ordered]:
    clause = query.args.get("order")
    if clause is None:
        return []
    consume(clause, "expressions")
    return list(clause.expressions)


def direction_of(item: exp.Ordered) -> Direction:
    consume(item, "this", "desc", "nulls_first")
    return Direction(bool(item.args.get("desc")), bool(item.args.get("nulls_first")))


def position_in(node: exp.Expr, names: list[str]) -> int | None:
    """The place in a select list to which a number or a bare name refers."""
    node = without_parentheses(node)
    if isinstance(node, exp.Literal) and node.is_int:
        if not 1 <= int(node.name) <= len(names):
            raise BindError(
                f"there is no column {node.name} in the select list", span=span_of(node)
            )
        return int(node.name) - 1
    lowered = [name.lower() for name in names]
    if isinstance(node, exp.Column) and not node.table and node.name.lower() in lowered:
        return lowered.index(node.name.lower())
    return None


def _items(node: exp.Expr, scope: Scope) -> Iterator[_Item]:
    star = node.this if isinstance(node, exp.Column) else node
    if not isinstance(star, exp.Star):
        yield _Item(column_name(node), node)
        return
    consume(star)
    if isinstance(node, exp.Column):
        names = [each for each in scope.names if (each.table or "").lower() == node.table.lower()]
    else:
        names = [each for each in scope.names if not each.hidden]
    if not names:
        raise BindError(f'"{node.sql()}" matches no column', span=span_of(node))
    yield from (_Item(each.name, each.column) for each in names)


def _where(rel: Rel, condition: exp.Expr, bind: ExprBinder) -> Rel:
    """Conjuncts without subqueries come first, so that the subqueries see fewer rows."""
    conjuncts = conjuncts_of([bind.condition(condition)])
    joined = bind.subqueries.columns
    rel = filtered(rel, (each for each in conjuncts if not each.columns & joined))
    return filtered(
        bind.subqueries.join_to(rel), (each for each in conjuncts if each.columns & joined)
    )


def _group_keys(
    clause: exp.Group | None, items: list[_Item], bind: ExprBinder
) -> list[Expr] | None:
    if clause is None:
        return None
    consume(clause, "expressions")
    keys = []
    for node in clause.expressions:
        position = position_in(node, [item.name for item in items]) if node.is_int else None
        keys.append(bind(node) if position is None else items[position].bound(bind))
    return keys


def _sort_value(node: exp.Expr, items: list[_Item], selected: list[Expr], bind: ExprBinder) -> Expr:
    position = position_in(node, [item.name for item in items])
    return bind(node) if position is None else selected[position]
