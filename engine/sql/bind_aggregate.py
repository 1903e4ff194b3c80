"""Bind the clauses that see groups: the select list, HAVING and ORDER BY."""

from __future__ import annotations

from sqlglot import exp

from engine.errors import BindError
from engine.functions.aggregate_registry import choose_aggregate
from engine.functions.coerce import cast
from engine.plan.expr import AggregateCall, Call, Column, Expr
from engine.plan.logical import Aggregate, as_columns
from engine.plan.rel import Rel
from engine.sql.bind_expr import ExprBinder
from engine.sql.scope import Scope
from engine.sql.syntax import consume, name_of, unsupported

_Request = tuple[str, tuple[Expr, ...], bool, Expr | None]


class GroupBinder(ExprBinder):
    """Binds expressions as if over the rows, with a column in place of each aggregate. Once all
    are bound, `group` makes the Aggregate, and `over_groups` moves an expression above it."""

    def __init__(self, scope: Scope, aliases: dict[str, exp.Expr]) -> None:
        super().__init__(scope, "SELECT", aliases)
        self.over_rows = ExprBinder(scope, "GROUP BY or another aggregate", aliases)
        self._requests: dict[_Request, Column] = {}
        self._keys: dict[Expr, Column] = {}
        self._lost: frozenset[Column] = frozenset()

    @property
    def has_aggregates(self) -> bool:
        return bool(self._requests)

    def aggregate(self, node: exp.Anonymous, filter: exp.Expr | None) -> Expr:
        name, given = name_of(node).lower(), node.expressions
        distinct = bool(given) and isinstance(given[0], exp.Distinct)
        if distinct:
            consume(given[0], "expressions")
            given = given[0].expressions
        if name == "count" and len(given) == 1 and isinstance(given[0], exp.Star):
            given = []
        args = [self.over_rows(arg) for arg in given]
        condition = self.over_rows.condition(filter) if filter else None
        self._refuse_outer_aggregate(args, node)

        def request(name: str, *args: Expr) -> Expr:
            function, (parameters, returns) = choose_aggregate(name, args)
            args = tuple(map(cast, args, parameters))
            if function.expand:
                return function.expand(request, *args)
            return self._requests.setdefault(
                (name, args, distinct, condition), Column(name, returns)
            )

        return request(name, *args)

    def group(self, rel: Rel, keys: list[Expr]) -> Rel:
        rel = self.over_rows.subqueries.join_to(rel)
        self._lost = rel.column_set
        read = [each for _, args, _, test in self._requests for each in (*args, test) if each]
        rel, columns = as_columns(rel, keys + read)
        column_for = dict(zip(keys + read, columns, strict=True))
        self._keys = {key: column_for[key] for key in keys}
        calls = (
            AggregateCall(
                output,
                name,
                tuple(column_for[a] for a in args),
                distinct,
                column_for[test] if test else None,
            )
            for (name, args, distinct, test), output in self._requests.items()
        )
        return Aggregate(rel, tuple(self._keys.values()), tuple(calls))

    def over_groups(self, expr: Expr) -> Expr:
        if expr in self._keys:
            return self._keys[expr]
        if isinstance(expr, Call):
            return Call(expr.name, tuple(map(self.over_groups, expr.args)), expr.type)
        if expr in self._lost:
            raise BindError(
                f'column "{expr}" must be in GROUP BY or inside an aggregate',
                hint="add it to GROUP BY, or take its min or max",
            )
        return expr

    def _refuse_outer_aggregate(self, args: list[Expr], node: exp.Expr) -> None:
        outer: set[Column] = set()
        scope = self.scope.outer
        while scope is not None:
            outer.update(each.column for each in scope.names)
            scope = scope.outer
        read = {column for arg in args for column in arg.columns}
        if read and read <= outer:
            raise unsupported("an aggregate of an outer query's columns", node)
