"""Bind a query: its CTEs, its body, and its ORDER BY and LIMIT."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from engine import types
from engine.errors import BindError, ParseError
from engine.functions.evaluate import fold
from engine.functions.registry import call
from engine.plan.expr import TRUE, AggregateCall, Call, Column, Expr, Literal, SortKey
from engine.plan.logical import Limit, Values, as_columns, filtered
from engine.plan.window import Window, WindowCall
from engine.sql import bind_comparison, bind_function  # noqa: F401
from engine.sql.bind_expr import ExprBinder, explicit_cast
from engine.sql.bind_from import bind_from, bind_values
from engine.sql.bind_select import bind_select, is_all, order_items
from engine.sql.bind_window import numbered
from engine.sql.bind_with import bind_with
from engine.sql.invocation import direction_of
from engine.sql.scope import Relation, Scope
from engine.sql.select_list import position_in
from engine.sql.set_operations import MODIFIERS, bind_set_operation
from engine.sql.syntax import consume, span_of, unsupported
from engine.types import BIGINT, DOUBLE

_DESCRIPTION = ("column_name", "column_type", "null", "key", "default", "extra")


def bind_query(node: exp.Expr, scope: Scope) -> Relation:
    if clause := node.args.get("with_"):
        scope = bind_with(clause, scope)
    if isinstance(node, exp.Select):
        return _limited(bind_select(node, scope), node, scope)
    if isinstance(node, exp.Subquery):
        consume(node, "this", "alias", "joins", *MODIFIERS)
        relation = bind_query(node.this, scope)
    elif isinstance(node, exp.SetOperation):
        relation = bind_set_operation(node, scope)
    elif isinstance(node, exp.Values):
        consume(node, "expressions", "alias", "joins", *MODIFIERS)
        relation = bind_values(node, scope)
    elif isinstance(node, exp.Describe):
        consume(node, "this")
        relation = _described(bind_query(node.this, scope))
    elif isinstance(node, exp.Table):
        relation = bind_from(node, (), scope)
        relation = replace(relation, names=tuple(relation.visible))
    elif isinstance(node, exp.Condition | exp.Alias):
        raise ParseError("syntax error: this is not a statement", span=span_of(node))
    else:
        raise unsupported(node.key.upper(), node)
    return _limited(_ordered(relation, node, scope), node, scope)


def text_rows(names: tuple[str, ...], rows: list[tuple[str | None, ...]]) -> Relation:
    columns = tuple(Column(name, types.VARCHAR) for name in names)
    values = tuple(tuple(Literal(each, types.VARCHAR) for each in row) for row in rows)
    return Relation.of(Values(columns, values), columns)


def _described(relation: Relation) -> Relation:
    types_of = ((each.name, str(each.column.type)) for each in relation.visible)
    return text_rows(_DESCRIPTION, [(*each, "YES", None, None, None) for each in types_of])


def _ordered(relation: Relation, node: exp.Expr, scope: Scope) -> Relation:
    """ORDER BY over a query that is already whole: it can name only that query's columns."""
    items, columns = order_items(node), relation.columns
    if not items:
        return relation
    names = tuple(relation.visible) if isinstance(node, exp.SetOperation) else relation.names
    if len(items) == 1 and is_all(items[0].this):
        order = tuple(SortKey(column, direction_of(items[0])) for column in columns)
        return Relation(relation.rel, names, order)
    bind, values = ExprBinder(scope.nested(relation.names), "ORDER BY"), []
    for item in items:
        position = position_in(item.this, [each.name for each in relation.visible])
        if position is None:
            position = next(_places_of(item.this, node), None)
        values.append(bind(item.this) if position is None else columns[position])
    rel, keys = as_columns(bind.subqueries.join_to(relation.rel, values), values)
    return Relation(rel, names, tuple(map(SortKey, keys, map(direction_of, items), strict=True)))


def _places_of(value: exp.Expr, query: exp.Expr) -> Iterator[int]:
    """Where the sides of a set operation select `value`, or something under that name."""
    if isinstance(query, exp.SetOperation | exp.Subquery) and not query.args.get("by_name"):
        for side in filter(None, (query.this, query.expression)):
            yield from _places_of(value, side)
    elif isinstance(query, exp.Select) and not query.is_star:
        for place, entry in enumerate(query.expressions):
            named = (
                isinstance(value, exp.Column) and value.name.lower() == entry.output_name.lower()
            )
            if named or value == entry.unalias():
                yield place


def _limited(relation: Relation, node: exp.Expr, scope: Scope) -> Relation:
    limit, offset = node.args.get("limit"), node.args.get("offset")
    if not (limit or offset):
        return relation
    options = limit and limit.args.get("limit_options")
    if options:
        consume(options, "percent", "rows")
    bind, percent = (
        ExprBinder(scope.nested(), "LIMIT"),
        bool(options and options.args.get("percent")),
    )
    fetch, skip = _amount(limit, bind, DOUBLE if percent else BIGINT), _amount(offset, bind, BIGINT)
    if isinstance(fetch, Literal) and isinstance(skip, Literal) and not (percent and fetch.value):
        count = None if fetch.value is None else int(fetch.value)
        return replace(relation, rel=Limit(relation.rel, relation.order, skip.value or 0, count))
    rel, number = numbered(bind.subqueries.join_to(relation.rel, [fetch, skip]), (), relation.order)
    if percent:
        total = Column("$rows", BIGINT)
        rel = Window(rel, (), (), (WindowCall(AggregateCall(total, "count", ())),))
        fetch = call("*", call("/", fetch, Literal(100.0, DOUBLE)), total)
    place = call("-", number, Call("coalesce", (skip, Literal(0, BIGINT)), BIGINT))
    within = Call("coalesce", (call("<=", place, fetch), TRUE), types.BOOLEAN)
    return replace(relation, rel=filtered(rel, [call(">", place, Literal(0, BIGINT)), within]))


def _amount(clause: exp.Expr | None, bind: ExprBinder, type: types.SqlType) -> Expr:
    """The value of LIMIT, FETCH or OFFSET; NULL if there is none."""
    if clause is None or (clause.expression and is_all(clause.expression)):
        return Literal(None, type)
    consume(clause, "expression", "count", "direction", "limit_options")
    given = clause.expression or clause.args.get("count") or exp.Literal.number(1)
    value = explicit_cast(bind(given), type)
    if value.columns:
        return value
    amount = fold(value)
    if amount.value is not None and not 0 <= amount.value <= (100 if type is DOUBLE else 2**62):
        raise BindError(f"{clause.key.upper()} is out of range", span=span_of(clause))
    return amount
