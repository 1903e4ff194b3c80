"""Bind literals, casts, operators and function calls."""

from __future__ import annotations

from sqlglot import exp

from engine import types
from engine.functions.aggregate_registry import AGGREGATES
from engine.functions.registry import call
from engine.functions.resolve import resolve
from engine.plan.expr import NOT_DISTINCT, Call, Expr, Literal, predicate
from engine.sql import literals
from engine.sql.bind_expr import ExprBinder, binds, explicit_cast
from engine.sql.syntax import consume, name_of

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "//",
    exp.Mod: "%",
    exp.DPipe: "||",
    exp.NullSafeEQ: NOT_DISTINCT,
}


@binds(exp.Literal)
def _literal(_: ExprBinder, node: exp.Literal) -> Expr:
    return Literal(node.this, types.VARCHAR) if node.is_string else literals.number(node.this)


@binds(exp.Null, exp.Boolean)
def _keyword(_: ExprBinder, node: exp.Expr) -> Expr:
    return (
        Literal(None, types.NULL)
        if isinstance(node, exp.Null)
        else Literal(node.this, types.BOOLEAN)
    )


@binds(exp.Interval)
def _interval(_: ExprBinder, node: exp.Interval) -> Expr:
    return literals.interval(node)


@binds(exp.Cast, exp.TryCast)
def _cast(bind: ExprBinder, node: exp.Cast) -> Expr:
    consume(node, "this", "to", "safe")
    result = explicit_cast(value := bind(node.this), literals.bind_type(node.to))
    lenient = isinstance(node, exp.TryCast) and isinstance(result, Call) and result is not value
    return Call("try_cast", (value,), result.type) if lenient else result


@binds(exp.Neg)
def _negation(bind: ExprBinder, node: exp.Neg) -> Expr:
    if isinstance(node.this, exp.Literal) and node.this.is_number:
        return literals.number("-" + node.this.this)
    return call("-", bind(node.this))


@binds(*_OPERATORS)
def _operator(bind: ExprBinder, node: exp.Binary) -> Expr:
    return call(_OPERATORS[type(node)], bind(node.left), bind(node.right))


@binds(exp.Like)
def _like(bind: ExprBinder, node: exp.Like) -> Expr:
    consume(node, "this", "expression", "negate")
    matches = call("like", bind(node.this), bind(node.expression))
    return predicate("not", matches) if node.args.get("negate") else matches


@binds(exp.Extract)
def _extract(bind: ExprBinder, node: exp.Extract) -> Expr:
    return call(node.name.lower(), bind(node.expression))


@binds(exp.Substring)
def _substring(bind: ExprBinder, node: exp.Substring) -> Expr:
    consume(node, "this", "start", "length")
    given = (node.this, node.args.get("start"), node.args.get("length"))
    return call("substring", *(bind(each) for each in given if each is not None))


@binds(exp.Anonymous)
def _function(bind: ExprBinder, node: exp.Anonymous) -> Expr:
    name = name_of(node).lower()
    if name in AGGREGATES:
        return bind.aggregate(node, None)
    args = [bind(arg) for arg in node.expressions]
    if function := bind.scope.catalog.functions.get(name):
        return function.call(args)
    return resolve(name, args)
