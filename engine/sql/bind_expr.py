"""Bind scalar expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sqlglot import exp

from engine import types
from engine.errors import BindError, Error
from engine.functions.aggregate_registry import AGGREGATES
from engine.functions.casts import caster_for
from engine.functions.coerce import cast, common_type
from engine.functions.registry import call
from engine.plan.expr import NOT_DISTINCT, Call, Expr, connect, predicate
from engine.sql.scope import Scope
from engine.sql.subqueries import Subqueries
from engine.sql.syntax import consume, name_of, span_of, unsupported

F = TypeVar("F", bound=Callable[..., Expr])

_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_BINDERS: dict[type[exp.Expr], Callable[[ExprBinder, Any], Expr]] = {}


class ExprBinder:
    """Binds the expressions of one clause, and collects the subqueries in them."""

    def __init__(
        self, scope: Scope, clause: str, aliases: dict[str, exp.Expr] | None = None
    ) -> None:
        self.scope, self.clause, self.aliases = scope, clause, aliases or {}
        self.subqueries = Subqueries(scope)

    def __call__(self, node: exp.Expr) -> Expr:
        try:
            if type(node) not in _BINDERS:
                raise unsupported(node.key.upper(), node)
            return _BINDERS[type(node)](self, node)
        except Error as error:
            error.span = error.span or span_of(node)
            raise

    def condition(self, node: exp.Expr) -> Expr:
        return explicit_cast(self(node), types.BOOLEAN)

    def column(self, table: str | None, name: str) -> Expr:
        """A column of FROM, else an alias of the select list, else an outer query's column."""
        if table is None and name.lower() in self.aliases and not self.scope.own_column(None, name):
            return self.alias(name.lower())
        return self.scope.column(table, name)

    def alias(self, name: str) -> Expr:
        definition = self.aliases.pop(name)
        try:
            return self(definition)
        finally:
            self.aliases[name] = definition

    def aggregate(self, node: exp.Anonymous, filter: exp.Expr | None) -> Expr:
        raise BindError(f"an aggregate is not allowed in {self.clause}")


def binds(*kinds: type[exp.Expr]) -> Callable[[F], F]:
    def declare(bind: F) -> F:
        _BINDERS.update(dict.fromkeys(kinds, bind))
        return bind

    return declare


def explicit_cast(expr: Expr, type: types.SqlType) -> Expr:
    if expr.type is not type:
        caster_for(expr.type, type)
    return cast(expr, type)


def unify(exprs: Sequence[Expr], construct: str) -> list[Expr]:
    """The expressions, cast to their common type."""
    common = common_type(exprs)
    if common is None:
        found = " and ".join(dict.fromkeys(str(expr.type) for expr in exprs))
        raise BindError(f"{construct} cannot mix {found}", hint="add a cast")
    return [cast(expr, common) for expr in exprs]


@binds(exp.Column)
def _column(bind: ExprBinder, node: exp.Column) -> Expr:
    consume(node, "this", "table")
    if not isinstance(node.this, exp.Identifier):
        raise BindError("* is not allowed here")
    return bind.column(node.table or None, node.name)


@binds(exp.Paren, exp.Alias)
def _wrapped(bind: ExprBinder, node: exp.Expr) -> Expr:
    return bind(node.this)


@binds(exp.Placeholder)
def _parameter(bind: ExprBinder, node: exp.Placeholder) -> Expr:
    return bind.scope.parameter(node)


@binds(*_COMPARISONS)
def _comparison(bind: ExprBinder, node: exp.Binary) -> Expr:
    name, left = _COMPARISONS[type(node)], bind(node.left)
    if isinstance(node.right, exp.Any):
        return bind.subqueries.any(name, left, node.right.this)
    if isinstance(node.right, exp.All):
        return bind.subqueries.all(name, left, node.right.this)
    return call(name, left, bind(node.right))


@binds(exp.NullSafeNEQ)
def _distinct_from(bind: ExprBinder, node: exp.Binary) -> Expr:
    return predicate("not", call(NOT_DISTINCT, bind(node.left), bind(node.right)))


@binds(exp.And, exp.Or)
def _connective(bind: ExprBinder, node: exp.Connector) -> Expr:
    return connect(node.key, map(bind.condition, node.flatten(unnest=False)))


@binds(exp.Not)
def _not(bind: ExprBinder, node: exp.Not) -> Expr:
    return predicate("not", bind.condition(node.this))


@binds(exp.Is)
def _is(bind: ExprBinder, node: exp.Is) -> Expr:
    consume(node, "this", "expression")
    if isinstance(node.expression, exp.Null):
        return call("is null", bind(node.this))
    return call(NOT_DISTINCT, bind.condition(node.this), bind.condition(node.expression))


@binds(exp.Between)
def _between(bind: ExprBinder, node: exp.Between) -> Expr:
    consume(node, "this", "low", "high")
    value, low, high = bind(node.this), bind(node.args["low"]), bind(node.args["high"])
    return connect("and", [call(">=", value, low), call("<=", value, high)])


@binds(exp.In)
def _in(bind: ExprBinder, node: exp.In) -> Expr:
    consume(node, "this", "expressions", "query")
    if query := node.args.get("query"):
        return bind.subqueries.any("=", bind(node.this), query)
    value, *items = unify([bind(each) for each in (node.this, *node.expressions)], "IN")
    return connect("or", (call("=", value, item) for item in items))


@binds(exp.Case)
def _case(bind: ExprBinder, node: exp.Case) -> Expr:
    whens, default = node.args["ifs"], node.args.get("default") or exp.Null()
    if node.this:
        subject = bind(node.this)
        conditions: list[Expr] = [call("=", subject, bind(when.this)) for when in whens]
    else:
        conditions = [bind.condition(when.this) for when in whens]
    *results, otherwise = unify(
        [*(bind(when.args["true"]) for when in whens), bind(default)], "CASE"
    )
    branches = (each for pair in zip(conditions, results, strict=True) for each in pair)
    return Call("case", (*branches, otherwise), otherwise.type)


@binds(exp.Filter)
def _filtered_aggregate(bind: ExprBinder, node: exp.Filter) -> Expr:
    if not isinstance(node.this, exp.Anonymous) or name_of(node.this).lower() not in AGGREGATES:
        raise BindError("FILTER applies only to an aggregate")
    return bind.aggregate(node.this, node.expression.this)


@binds(exp.Subquery, exp.Select)
def _scalar_subquery(bind: ExprBinder, node: exp.Expr) -> Expr:
    return bind.subqueries.scalar(node)


@binds(exp.Exists)
def _exists(bind: ExprBinder, node: exp.Exists) -> Expr:
    return bind.subqueries.exists(node.this)
