"""What names mean at a point in a query."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from engine.catalog.tables import Catalog
from engine.errors import BindError, did_you_mean
from engine.plan.expr import Column, Expr
from engine.plan.rel import Rel
from engine.plan.traits import Collation


class Named(NamedTuple):
    table: str | None
    name: str
    column: Column
    hidden: bool = False
    """It is not part of `*`, and a name without a table prefers any other column."""


@dataclass(frozen=True)
class Relation:
    """A bound query or FROM item. `rel` may have more columns than are named, such as `order`'s."""

    rel: Rel
    names: tuple[Named, ...]
    order: Collation = ()

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(each.column for each in self.names if not each.hidden)


class Cte(NamedTuple):
    definition: exp.CTE
    scope: Scope


@dataclass(frozen=True)
class Scope:
    catalog: Catalog
    parameter: Callable[[exp.Expr], Expr]
    bind_query: Callable[[exp.Expr, Scope], Relation]
    """Queries nest in expressions and in FROM; this is how those binders come back up."""
    ctes: Mapping[str, Cte] = field(default_factory=dict)
    names: Sequence[Named] = ()
    outer: Scope | None = None

    def nested(self, names: Sequence[Named]) -> Scope:
        """The scope of a query inside this one."""
        return replace(self, names=names, outer=self)

    def own_column(self, table: str | None, name: str) -> Column | None:
        found = [
            each
            for each in self.names
            if each.name.lower() == name.lower()
            and (table is None or (each.table or "").lower() == table.lower())
        ]
        if table is None:
            found = [each for each in found if not each.hidden] or found
        if len({each.table for each in found}) > 1:
            options = " or ".join(f'"{each.table}.{each.name}"' for each in found if each.table)
            raise BindError(f'column "{name}" is ambiguous', hint=f"write {options}")
        return found[0].column if found else None

    def column(self, table: str | None, name: str) -> Column:
        """The column of this query or, failing that, of the nearest enclosing one."""
        scope: Scope | None = self
        visible: list[Named] = []
        while scope is not None:
            if column := scope.own_column(table, name):
                return column
            visible += scope.names
            scope = scope.outer
        tables = {each.table.lower() for each in visible if each.table}
        if table is not None and table.lower() not in tables:
            raise BindError(f'table "{table}" is not in FROM', hint=did_you_mean(table, tables))
        hint = did_you_mean(name, (each.name for each in visible))
        raise BindError(f'column "{name}" does not exist', hint=hint)
