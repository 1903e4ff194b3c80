"""Bind scalar expressions."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from sqlglot import exp

from engine import types
from engine.errors import BindError, Error
from engine.functions.aggregate_registry import AGGREGATES
from engine.functions.casts import caster_for
from engine.functions.coerce import cast, common_type
from engine.functions.registry import call, is_volatile
from engine.functions.resolve import function_names, resolve
from engine.functions.window_functions import WINDOW_FUNCTIONS
from engine.plan.expr import (
    NOT_DISTINCT,
    AggregateCall,
    Call,
    Column,
    Expr,
    Literal,
    connect,
    predicate,
)
from engine.plan.logical import Aggregate
from engine.sql.invocation import Invocation, Ordering, Request, direction_of, invocation_of
from engine.sql.scope import Relation, Scope
from engine.sql.subqueries import Subqueries
from engine.sql.syntax import consume, name_of, span_of, unsupported

MAX_ALIAS_SIZE = 50_000

_BINDERS: dict[type[exp.Expr], Callable[[ExprBinder, Any], Expr]] = {}


class ExprBinder:
    """Binds the expressions of one clause, and collects the subqueries in them."""

    def __init__(
        self,
        scope: Scope,
        clause: str,
        aliases: dict[str, exp.Expr] | None = None,
        subqueries: Subqueries | None = None,
    ) -> None:
        self.scope, self.clause = scope, clause
        self.aliases = {} if aliases is None else aliases
        self.subqueries = subqueries or Subqueries()
        self._bound_aliases: dict[str, Expr] = {}
        self._variables: Mapping[str, Expr] = {}

    def __call__(self, node: exp.Expr) -> Expr:
        try:
            if isinstance(node, exp.Anonymous | exp.Array) and (special := self._special(node)):
                return special
            if type(node) not in _BINDERS:
                raise unsupported(node.key.upper(), node)
            return _BINDERS[type(node)](self, node)
        except Error as error:
            error.span = error.span or span_of(node)
            raise

    def condition(self, node: exp.Expr) -> Expr:
        return explicit_cast(self(node), types.BOOLEAN)

    def with_variables(self, variables: Mapping[str, Expr]) -> Self:
        """This binder for the body of a lambda, whose parameters come before all other names."""
        inner = copy.copy(self)
        inner._variables = {**self._variables, **variables}
        return inner

    def ordering(self, items: Sequence[exp.Ordered]) -> Ordering:
        return tuple((self(item.this), direction_of(item)) for item in items)

    def request(self, found: Invocation) -> Request:
        test = self.condition(found.filter) if found.filter else None
        args = tuple(map(self, found.args))
        return Request(found.name, args, found.distinct, test, self.ordering(found.order))

    def query(self, node: exp.Expr) -> Relation:
        return self.scope.bind_query(node, replace(self.scope, clause=self))

    def column(self, node: exp.Column) -> Expr:
        """A column of FROM, else an alias of the select list, else the same of an outer query.
        Further names pick fields of a struct."""
        path = [name_of(part) for part in node.parts]
        if len(path) > 2 and path[0].lower() == "main":
            path.pop(0)
        first, *rest = path
        if variable := self._variables.get(first.lower()):
            return _field(variable, rest)
        for scope in self.scope.outwards():
            clause = self if scope is self.scope else scope.clause
            if rest and (named := scope.own_column(first, rest[0])):
                return _field(named.column, rest[1:])
            named = scope.own_column(None, first)
            value = named.column if named else clause and clause.alias(first)
            if value and (not rest or value.type.is_nested):
                return _field(value, rest)
            if not rest and (row := scope.columns_of(first)):
                type = types.struct_of(*((each.name, each.column.type) for each in row))
                return cast(resolve("row", [each.column for each in row]), type)
        raise self.scope.unknown(*((first, rest[0]) if rest else (None, first)))

    def alias(self, name: str) -> Expr | None:
        name = name.lower()
        if name in self.aliases and name not in self._bound_aliases:
            definition = self.aliases[name]
            with self.hiding(name):
                self._bound_aliases[name] = self(definition)
            if self._bound_aliases[name].size > MAX_ALIAS_SIZE:
                message = f'written out, "{name}" has more than {MAX_ALIAS_SIZE:,} parts'
                raise BindError(message, hint="compute some of the aliases in a subquery")
            if is_volatile(self._bound_aliases[name]):
                message = f'"{name}" would have another value each time that it is used'
                raise BindError(message, hint="compute it in a subquery")
        return self._bound_aliases[name] if name in self.aliases else None

    @contextlib.contextmanager
    def hiding(self, alias: str) -> Iterator[None]:
        """An alias cannot be used in its own definition."""
        definition = self.aliases.pop(alias, None)
        try:
            yield
        finally:
            if definition is not None:
                self.aliases[alias] = definition

    def aggregate(self, node: exp.Expr) -> Expr:
        """An aggregate belongs to the innermost query whose columns it reads."""
        found = invocation_of(node)
        check_aggregate(found)
        inside = ExprBinder(self.scope, "another aggregate", self.aliases, self.subqueries)
        request = inside.request(found)
        read = self.subqueries.reads(request.reads)
        owners = (s for s in self.scope.outwards() if any(e.column in read for e in s.names))
        owner = next(owners, self.scope)
        if owner is self.scope:
            return self.own_aggregate(request)
        if owner.clause is None:
            raise BindError("an aggregate in FROM cannot be of the columns beside it")
        return owner.clause.aggregate(node)

    def own_aggregate(self, request: Request) -> Expr:
        raise BindError(f"an aggregate is not allowed in {self.clause}")

    def grouping(self, node: exp.Anonymous) -> Expr:
        raise BindError(f"GROUPING is not allowed in {self.clause}")

    def window(self, node: exp.Window) -> Expr:
        raise BindError(f"a window function is not allowed in {self.clause}")

    def unnest(self, node: exp.Anonymous) -> Expr:
        raise BindError(f"UNNEST is not allowed in {self.clause}")

    def _special(self, node: exp.Anonymous | exp.Array) -> Expr | None:
        """What looks like a scalar function and is none."""
        if isinstance(node, exp.Array):
            return _listed(self, node.expressions[0]) if _is_bare_query(node.expressions) else None
        name = name_of(node).lower()
        if name in AGGREGATES:
            return self.aggregate(node)
        if name in ("grouping", "grouping_id"):
            return self.grouping(node)
        if name in WINDOW_FUNCTIONS:
            raise BindError(f'"{name}" is a window function', hint="add OVER (...)")
        return self.unnest(node) if name in ("unnest", "unlist") else None


def binds[F: Callable[..., Expr]](*kinds: type[exp.Expr]) -> Callable[[F], F]:
    def declare(bind: F) -> F:
        _BINDERS.update(dict.fromkeys(kinds, bind))
        return bind

    return declare


def check_aggregate(found: Invocation) -> None:
    if found.name not in AGGREGATES:
        if found.name not in function_names():
            # This says whether the function is misspelt or is one that Tephra lacks.
            resolve(found.name, [])
        raise BindError(f'"{found.name}" is not an aggregate')
    if found.ignore_nulls:
        raise BindError("IGNORE NULLS does not apply to an aggregate")


def explicit_cast(expr: Expr, type: types.SqlType) -> Expr:
    if expr.type is not type:
        caster_for(expr.type, type)
    return cast(expr, type)


def unify(exprs: Sequence[Expr], construct: str, equality: bool = False) -> list[Expr]:
    """The expressions, cast to their common type."""
    common = common_type(exprs, equality)
    if common is None:
        found = " and ".join(dict.fromkeys(str(expr.type) for expr in exprs))
        raise BindError(f"{construct} cannot mix {found}", hint="add a cast")
    return [cast(expr, common) for expr in exprs]


@binds(exp.Column)
def _column(bind: ExprBinder, node: exp.Column) -> Expr:
    consume(node, "this", "table", "db", "catalog")
    if not isinstance(node.this, exp.Identifier):
        raise BindError("* is not allowed here")
    return bind.column(node)


def field_of(struct: Expr, name: str) -> Expr:
    return resolve("struct_extract", [struct, Literal(name, types.VARCHAR)])


def _field(value: Expr, path: Sequence[str]) -> Expr:
    for name in path:
        value = field_of(value, name)
    return value


@binds(exp.PositionalColumn)
def _numbered_column(bind: ExprBinder, node: exp.PositionalColumn) -> Expr:
    columns = [each.column for each in bind.scope.names if not each.hidden]
    if not 1 <= int(node.name) <= len(columns):
        raise BindError(f"FROM has no column #{node.name}")
    return columns[int(node.name) - 1]


@binds(exp.Star)
def _star(bind: ExprBinder, node: exp.Star) -> Expr:
    raise BindError("* is not allowed here")


@binds(exp.Paren, exp.Alias)
def _wrapped(bind: ExprBinder, node: exp.Expr) -> Expr:
    return bind(node.this)


@binds(exp.Placeholder)
def _parameter(bind: ExprBinder, node: exp.Placeholder) -> Expr:
    return bind.scope.parameter(node)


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


@binds(exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
def _aggregate(bind: ExprBinder, node: exp.Expr) -> Expr:
    return bind.aggregate(node)


@binds(exp.Window)
def _window(bind: ExprBinder, node: exp.Window) -> Expr:
    return bind.window(node)


@binds(exp.Subquery, exp.Select, exp.Union, exp.Intersect, exp.Except, exp.Values)
def _scalar_subquery(bind: ExprBinder, node: exp.Expr) -> Expr:
    return bind.subqueries.scalar(bind.query(node))


def _is_bare_query(nodes: list[exp.Expr]) -> bool:
    return len(nodes) == 1 and isinstance(nodes[0], exp.Select | exp.SetOperation)


def _listed(bind: ExprBinder, query: exp.Expr) -> Expr:
    """ARRAY(query)."""
    relation = bind.query(query)
    if len(relation.columns) != 1:
        raise BindError("the query of ARRAY must have one column")
    output = Column("list", types.list_of(relation.columns[0].type))
    listing = AggregateCall(output, "list", relation.columns, order=relation.order)
    items = bind.subqueries.scalar(Relation.of(Aggregate(relation.rel, (), (listing,)), [output]))
    return Call("coalesce", (items, cast(resolve("list_value", []), output.type)), output.type)


@binds(exp.Exists)
def _exists(bind: ExprBinder, node: exp.Exists) -> Expr:
    return bind.subqueries.exists(bind.query(node.this))
