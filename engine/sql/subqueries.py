"""A subquery in an expression becomes a column, which a dependent join supplies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from engine import types
from engine.errors import BindError
from engine.functions.registry import call
from engine.plan.expr import NEGATED, Call, Column, Expr, predicate
from engine.plan.logical import Join, JoinKind, Mark, as_columns
from engine.plan.rel import Rel
from engine.sql.scope import Relation, Scope


@dataclass(frozen=True)
class _Pending:
    rel: Rel
    mark: Column | None = None
    comparison: Call | None = None


class Subqueries:
    """The subqueries of one clause, from when they are bound until they are joined."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._pending: list[_Pending] = []

    def __bool__(self) -> bool:
        return bool(self._pending)

    @property
    def columns(self) -> frozenset[Column]:
        """The columns that joining the subqueries will add."""
        added = ((each.mark,) if each.mark else each.rel.columns for each in self._pending)
        return frozenset(column for columns in added for column in columns)

    def scalar(self, query: exp.Expr) -> Expr:
        relation = self._one_column(query)
        self._pending.append(_Pending(relation.rel))
        return relation.columns[0]

    def exists(self, query: exp.Expr) -> Expr:
        return self._mark(self._scope.bind_query(query, self._scope).rel, None)

    def any(self, comparison: str, value: Expr, query: exp.Expr) -> Expr:
        relation = self._one_column(query)
        return self._mark(relation.rel, call(comparison, value, relation.columns[0]))

    def all(self, comparison: str, value: Expr, query: exp.Expr) -> Expr:
        return predicate("not", self.any(NEGATED[comparison], value, query))

    def join_to(self, rel: Rel, adapt: Callable[[Expr], Expr] = lambda expr: expr) -> Rel:
        """`rel` with a column for each subquery. `adapt` rewrites the values compared with them."""
        for pending in self._pending:
            right, test = pending.rel, pending.comparison
            if test is not None:
                rel, (value,) = as_columns(rel, [adapt(test.args[0])])
                right, (candidate,) = as_columns(right, [test.args[1]])
                test = predicate(test.name, value, candidate)
            if pending.mark is None:
                rel = Join(rel, right, JoinKind.SINGLE)
            else:
                rel = Join(rel, right, JoinKind.MARK, (), Mark(pending.mark, test))
        self._pending.clear()
        return rel

    def _mark(self, rel: Rel, comparison: Call | None) -> Column:
        mark = Column("$mark", types.BOOLEAN)
        self._pending.append(_Pending(rel, mark, comparison))
        return mark

    def _one_column(self, query: exp.Expr) -> Relation:
        relation = self._scope.bind_query(query, self._scope)
        if len(relation.columns) != 1:
            raise BindError(f"the subquery has {len(relation.columns)} columns, and must have one")
        return relation
