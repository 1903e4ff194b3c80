"""Bind WITH. A CTE is bound once, when it is first read."""

import functools
from dataclasses import replace

from sqlglot import exp

from engine.errors import BindError
from engine.plan.expr import Column
from engine.plan.logical import duplicate
from engine.plan.sharing import (
    RecursiveUnion,
    Share,
    WorkTable,
    is_self_contained,
    new_id,
    work_tables_read,
)
from engine.sql.bind_from import column_aliases, renamed
from engine.sql.scope import Relation, Scope
from engine.sql.set_operations import check_widths, conformed
from engine.sql.syntax import consume, name_of, span_of


def bind_with(clause: exp.With, scope: Scope) -> Scope:
    consume(clause, "expressions", "recursive")
    defined = set()
    for node in clause.expressions:
        consume(node, "this", "alias", "materialized")
        consume(node.args["alias"], "this", "columns")
        cte = _Cte(node, scope, bool(clause.args.get("recursive")))
        if cte.name.lower() in defined:
            raise BindError(f'two CTEs are named "{cte.name}"', span=span_of(node.args["alias"]))
        defined.add(cte.name.lower())
        scope = replace(scope, ctes={**scope.ctes, cte.name.lower(): cte.read})
    return scope


class _Cte:
    def __init__(self, node: exp.CTE, scope: Scope, may_recurse: bool) -> None:
        self.name = name_of(node.args["alias"])
        self._node, self._scope, self._may_recurse = node, scope, may_recurse

    def read(self) -> Relation:
        relation, share = self._relation, self._share
        if share is None:
            return relation.copied(*duplicate(relation.rel))
        fresh = {column: column.fresh() for column in share.columns}
        return relation.copied(share.read_as(tuple(fresh.values())), fresh)

    @functools.cached_property
    def _share(self) -> Share | None:
        relation = self._relation
        if not is_self_contained(relation.rel):
            return None
        columns = dict.fromkeys((*relation.columns, *(key.column for key in relation.order)))
        return Share(self.name, relation.rel, tuple(columns), self._node.args.get("materialized"))

    @functools.cached_property
    def _relation(self) -> Relation:
        query = self._node.this
        while isinstance(query, exp.Subquery) and sum(map(bool, query.args.values())) == 1:
            query = query.this
        recursive = self._may_recurse and isinstance(query, exp.Union) and self._recursive(query)
        return self._named(recursive or self._scope.bind_query(query, self._scope))

    def _named(self, relation: Relation) -> Relation:
        # DuckDB lets a CTE have more names than columns.
        given = column_aliases(self._node.args["alias"])[: len(relation.columns)]
        return renamed(relation, self.name, given)

    def _recursive(self, union: exp.Union) -> Relation | None:
        """None if the second side turns out not to read the CTE."""
        name, scope, id = self.name.lower(), self._scope, new_id()
        if not any(name_of(each).lower() == name for each in union.expression.find_all(exp.Table)):
            return None
        if clause := union.args.get("with_"):
            scope = bind_with(clause, scope)
        anchor = self._named(scope.bind_query(union.this, scope))
        outputs = tuple(Column(each.name, each.column.type) for each in anchor.visible)

        def work_table() -> Relation:
            columns = tuple(column.fresh() for column in outputs)
            return Relation.of(WorkTable(id, columns), columns)

        step = scope.bind_query(
            union.expression, replace(scope, ctes={**scope.ctes, name: work_table})
        )
        if id not in work_tables_read(step.rel):
            return None
        if any(union.args.get(key) for key in ("order", "limit", "offset")):
            raise BindError("a recursive CTE cannot have ORDER BY or LIMIT", span=span_of(union))
        consume(union, "this", "expression", "distinct", "with_")
        check_widths(len(outputs), len(step.columns), union, union.expression)
        branches = tuple(conformed(side.rel, side.columns, outputs) for side in (anchor, step))
        sources, distinct = tuple(b.columns for b in branches), bool(union.args.get("distinct"))
        return Relation.of(RecursiveUnion(branches, sources, outputs, id, distinct), outputs)
