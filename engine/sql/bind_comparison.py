"""Bind comparisons: of values and of rows, with one, with a list, or with ANY or ALL of many."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from engine.errors import BindError
from engine.functions.registry import call
from engine.functions.resolve import resolve
from engine.plan.expr import NEGATED, Expr, connect, predicate
from engine.plan.logical import one_row
from engine.sql.bind_expr import ExprBinder, binds, unify
from engine.sql.scope import Relation
from engine.sql.syntax import consume, name_of, unsupported, without_parentheses
from engine.sql.table_functions import unnested

_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}


@binds(*_COMPARISONS)
def _comparison(bind: ExprBinder, node: exp.Binary) -> Expr:
    name = _COMPARISONS[type(node)]
    if isinstance(node.right, exp.Any):
        return _any(bind, name, node.left, node.right.this)
    if isinstance(node.right, exp.All):
        return predicate("not", _any(bind, NEGATED[name], node.left, node.right.this))
    left, right = _fields(node.left), _fields(node.right)
    if left and right:
        return _compare_rows(name, list(map(bind, left)), list(map(bind, right)))
    return call(name, bind(node.left), bind(node.right))


@binds(exp.In)
def _in(bind: ExprBinder, node: exp.In) -> Expr:
    consume(node, "this", "expressions", "query", "field")
    items = node.expressions
    if many := node.args.get("query") or (len(items) == 1 and _is_query(items[0]) and items[0]):
        return _any(bind, "=", node.this, many)
    if container := node.args.get("field"):
        return resolve("contains", [bind(container), bind(node.this)])
    if not items:
        raise BindError("IN needs at least one value")
    if (fields := _fields(node.this)) and all(map(_fields, items)):
        row = list(map(bind, fields))
        return connect("or", (_compare_rows("=", row, [*map(bind, _fields(e))]) for e in items))
    value, *candidates = unify([bind(each) for each in (node.this, *items)], "IN", equality=True)
    return connect("or", (call("=", value, each) for each in candidates))


def _any(bind: ExprBinder, comparison: str, left: exp.Expr, many: exp.Expr) -> Expr:
    many = without_parentheses(many)
    if _is_query(many):
        relation = bind.query(many)
    else:
        unnest = unnested(one_row(), [bind(many)])
        relation = Relation.of(unnest, unnest.elements)
    fields = _fields(left) if len(relation.columns) > 1 else []
    if fields and comparison != "=":
        raise unsupported("a comparison other than = of a row with ANY or ALL", left)
    return bind.subqueries.any(comparison, [bind(each) for each in fields or [left]], relation)


def _compare_rows(name: str, left: Sequence[Expr], right: Sequence[Expr]) -> Expr:
    """The first pair that differs decides."""
    if len(left) != len(right):
        raise BindError(f"cannot compare rows of {len(left)} and {len(right)} values")
    *leading, last = zip(left, right, strict=True)
    if name in ("=", "<>"):
        tests = (call(name, *pair) for pair in (*leading, last))
        return connect("and" if name == "=" else "or", tests)
    result: Expr = call(name, *last)
    for pair in reversed(leading):
        result = connect("or", [call(name[0], *pair), connect("and", [call("=", *pair), result])])
    return result


def _fields(node: exp.Expr) -> list[exp.Expr]:
    """The values of a row that is written out; none for any other expression."""
    node = without_parentheses(node)
    is_call = isinstance(node, exp.Anonymous) and name_of(node).lower() == "row"
    return node.expressions if is_call or isinstance(node, exp.Tuple) else []


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query | exp.Values)
