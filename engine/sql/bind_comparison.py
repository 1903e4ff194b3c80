"""Bind comparisons: of values and of rows, with one, with a list, or with ANY or ALL of many."""

from sqlglot import exp

from engine.errors import BindError
from engine.functions.registry import call
from engine.functions.resolve import resolve
from engine.plan.expr import NEGATED, Expr, connect, predicate
from engine.plan.logical import as_columns, one_row
from engine.sql.bind_expr import ExprBinder, binds, unify
from engine.sql.scope import Relation
from engine.sql.syntax import consume, name_of, without_parentheses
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
    match _quantified(node.right):
        case "any" | "some", many:
            return _any(bind, name, node.left, many)
        case "all", many:
            return predicate("not", _any(bind, NEGATED[name], node.left, many))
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
    value, *candidates = unify([bind(each) for each in (node.this, *items)], "IN", equality=True)
    return connect("or", (call("=", value, each) for each in candidates))


def _quantified(node: exp.Expr) -> tuple[str, exp.Expr]:
    """sqlglot takes ALL for a function unless SELECT follows at once."""
    if isinstance(node, exp.Anonymous) and len(node.expressions) == 1:
        return name_of(node).lower(), node.expressions[0]
    return node.key, node.this


def _any(bind: ExprBinder, comparison: str, left: exp.Expr, many: exp.Expr) -> Expr:
    many = without_parentheses(many)
    if _is_query(many):
        relation = bind.query(many)
    else:
        unnest = unnested(one_row(), [bind(many)])
        relation = Relation.of(unnest, unnest.elements)
    fields = _fields(left) if len(relation.columns) > 1 else []
    if fields and comparison != "=":
        rel, row = as_columns(relation.rel, [resolve("row", relation.columns)])
        relation, fields = Relation.of(rel, row), []
    return bind.subqueries.any(comparison, [bind(each) for each in fields or [left]], relation)


def _fields(node: exp.Expr) -> list[exp.Expr]:
    """The values of a row that is written out; none for any other expression."""
    node = without_parentheses(node)
    is_call = isinstance(node, exp.Anonymous) and name_of(node).lower() == "row"
    return node.expressions if is_call or isinstance(node, exp.Tuple) else []


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query | exp.Values)
