"""What names mean at a point in a query."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from sqlglot import exp

from engine.catalog.tables import Catalog
from engine.errors import BindError, did_you_mean
from engine.plan.expr import Column, Expr, SortKey
from engine.plan.rel import Rel
from engine.plan.traits import Collation


class Named(NamedTuple):
    table: str | None
    name: str
    column: Column
    hidden: bool = False
    """It is not part of `*`, and a name without a table prefers any other column."""
    merged: bool = False
    """USING has hidden it behind another column. It is still part of `table.*`."""


@dataclass(frozen=True)
class Relation:
    """A bound query or FROM item. `rel` may have more columns than are named, such as `order`'s."""

    rel: Rel
    names: tuple[Named, ...]
    order: Collation = ()

    @staticmethod
    def of(rel: Rel, columns: Sequence[Column]) -> Relation:
        return Relation(rel, tuple(Named(None, column.name, column) for column in columns))

    @property
    def visible(self) -> list[Named]:
        return [each for each in self.names if not each.hidden]

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(each.column for each in self.visible)

    def copied(self, rel: Rel, counterparts: Mapping[Column, Column]) -> Relation:
        """The same names and order for `rel`, which has other columns."""
        names = tuple(each._replace(column=counterparts[each.column]) for each in self.names)
        order = tuple(SortKey(counterparts[key.column], key.direction) for key in self.order)
        return Relation(rel, names, order)


class Clause(Protocol):
    """What a subquery may ask of the clause that it stands in."""

    def alias(self, name: str) -> Expr | None: ...

    def aggregate(self, node: exp.Expr) -> Expr: ...


@dataclass(frozen=True)
class Scope:
    catalog: Catalog
    parameter: Callable[[exp.Expr], Expr]
    bind_query: Callable[[exp.Expr, Scope], Relation]
    """Queries nest in expressions and in FROM; this is how those binders come back up."""
    ctes: Mapping[str, Callable[[], Relation]] = field(default_factory=dict)
    """Each gives its rows under new columns at every call."""
    names: Sequence[Named] = ()
    outer: Scope | None = None
    clause: Clause | None = None
    """For the subqueries in this scope, the clause that they stand in."""
    views: tuple[str, ...] = ()
    """The views whose definitions are being bound."""

    def nested(self, names: Sequence[Named] = ()) -> Scope:
        """The scope of a query inside this one."""
        return replace(self, names=names, outer=self, clause=None)

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def own_column(self, table: str | None, name: str) -> Named | None:
        found = self._by_name.get(name.lower(), [])
        if table is None:
            found = [each for each in found if not each.hidden] or found
            # The column of a USING has no table, and comes first.
            found = [each for each in found if each.table is None] or found
        else:
            found = [each for each in found if (each.table or "").lower() == table.lower()]
            found = [each for each in found if each.merged] or found
        if len(found) > 1:
            options = dict.fromkeys(f'"{each.table}.{each.name}"' for each in found if each.table)
            hint = f"write {' or '.join(options)}" if len(options) > 1 else "add a table alias"
            raise BindError(f'column "{name}" is ambiguous', hint=hint)
        return found[0] if found else None

    def columns_of(self, table: str) -> list[Named]:
        """What `table.*` stands for."""
        own = [each for each in self.names if (each.table or "").lower() == table.lower()]
        return [each for each in own if each.merged or not each.hidden]

    def unknown(self, table: str | None, name: str) -> BindError:
        visible = [each for scope in self.outwards() for each in scope.names]
        tables = {each.table.lower() for each in visible if each.table}
        if table is not None and table.lower() not in tables:
            return BindError(f'table "{table}" is not in FROM', hint=did_you_mean(table, tables))
        hint = did_you_mean(name, (each.name for each in visible))
        return BindError(f'column "{name}" does not exist', hint=hint)

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Named]]:
        found = defaultdict(list)
        for each in self.names:
            found[each.name.lower()].append(each)
        return found
