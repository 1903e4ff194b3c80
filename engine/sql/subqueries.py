"""A subquery in an expression becomes a column, which a dependent join supplies."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from engine import types
from engine.errors import BindError
from engine.functions.registry import call
from engine.plan.expr import Call, Column, Expr, columns_of, connect, predicate
from engine.plan.logical import Join, JoinKind, Mark, as_columns, keep
from engine.plan.rel import Rel
from engine.sql.scope import Relation

# Rewrites an expression over the rows of FROM into one over the rows that a clause sees.
Adapter = Callable[[Expr], Expr]


class _Pending(NamedTuple):
    rel: Rel
    is_mark: bool = False
    comparisons: tuple[Call, ...] = ()
    """Each has a value of the outer query, and then one of the subquery."""

    @property
    def reads(self) -> frozenset[Column]:
        return self.rel.outer_columns | columns_of(each.args[0] for each in self.comparisons)


class Subqueries:
    """The subqueries of one SELECT or ON, from when they are bound until they are joined."""

    def __init__(self) -> None:
        self._pending: dict[Column, _Pending] = {}

    def scalar(self, relation: Relation) -> Expr:
        _check_width(relation, 1)
        return self._add(relation.columns[0], _Pending(relation.rel))

    def exists(self, relation: Relation) -> Expr:
        return self._add(Column("$mark", types.BOOLEAN), _Pending(relation.rel, True))

    def any(self, comparison: str, values: Sequence[Expr], relation: Relation) -> Expr:
        """Whether, for some row, each of `values` compares so with the row's column."""
        _check_width(relation, len(values))
        pairs = zip(values, relation.columns, strict=True)
        comparisons = tuple(call(comparison, *pair) for pair in pairs)
        return self._add(Column("$mark", types.BOOLEAN), _Pending(relation.rel, True, comparisons))

    def are_in(self, expr: Expr) -> bool:
        return any(column in self._pending for column in expr.columns)

    def reads(self, exprs: Iterable[Expr]) -> frozenset[Column]:
        """The columns that `exprs` depend on, also through their subqueries."""
        read = columns_of(exprs)
        inner = (self.reads(self._pending[c].reads) for c in read if c in self._pending)
        return frozenset(c for c in read if c not in self._pending).union(*inner)

    def join_to(self, rel: Rel, exprs: Iterable[Expr], adapt: Adapter = lambda expr: expr) -> Rel:
        """`rel` with a column for each subquery that `exprs` read."""
        read = columns_of(exprs)
        for column in [each for each in self._pending if each in read]:
            if pending := self._pending.pop(column, None):
                rel = _joined(self.join_to(rel, pending.reads, adapt), column, pending, adapt)
        return rel

    def _add(self, column: Column, pending: _Pending) -> Column:
        self._pending[column] = pending
        return column


def _joined(rel: Rel, column: Column, pending: _Pending, adapt: Adapter) -> Rel:
    right = _adapted(pending.rel, pending.rel.outer_columns, adapt)
    if not pending.is_mark:
        return Join(rel, keep(right, [column]), JoinKind.SINGLE)
    rel, values = as_columns(rel, (adapt(each.args[0]) for each in pending.comparisons))
    right, candidates = as_columns(right, (each.args[1] for each in pending.comparisons))
    names = (each.name for each in pending.comparisons)
    tests = list(map(predicate, names, values, candidates, strict=True))
    return Join(
        rel, right, JoinKind.MARK, (), Mark(column, connect("and", tests) if tests else None)
    )


def _adapted(rel: Rel, outer: frozenset[Column], adapt: Adapter) -> Rel:
    """A subquery, with `adapt` applied to the expressions that read only outer columns."""

    def adapted(expr: Expr) -> Expr:
        if expr.columns.isdisjoint(outer):
            return expr
        if expr.columns <= outer:
            return adapt(expr)
        assert isinstance(expr, Call)
        return expr.replace(args=tuple(map(adapted, expr.args)))

    if rel.outer_columns.isdisjoint(outer):
        return rel
    inputs = [_adapted(input, outer, adapt) for input in rel.inputs]
    return rel.with_inputs(inputs).with_expressions(adapted)


def _check_width(relation: Relation, wanted: int) -> None:
    if len(relation.columns) != wanted:
        raise BindError(f"the subquery has {len(relation.columns)} columns, and must have {wanted}")
