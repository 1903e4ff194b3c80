"""A connection's materialized views and lattices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from engine.errors import BindError, Error
from engine.optimizer.views.block import Block
from engine.plan.logical import Project, Scan, Screen
from engine.plan.rel import Rel
from engine.plan.sharing import SharedScan
from engine.plan.table import Table


@dataclass(frozen=True)
class Tile:
    """The stored rows of a block. The table has a field for each output, and then each measure."""

    block: Block
    table: Table
    optional: Mapping[Scan, Scan] = field(default_factory=dict)
    """Dimensions whose join neither adds nor drops rows, each with the table that it joins."""


@dataclass(frozen=True)
class Materialization:
    name: str
    define: Callable[[], Screen]
    """Binds the definition, over the tables as they are now."""
    sources: set[Table]
    """The tables as they were. One whose files change becomes another object."""
    tiles: Sequence[Tile]
    table: Table | None = None
    """For a view, what its name stands for."""
    groupings: Sequence[Sequence[str]] = ()
    """For a lattice, the keys of each tile."""


class Materializations:
    """Override `candidates` to choose which tiles a query is compared with."""

    def __init__(self) -> None:
        self.by_name: dict[str, Materialization] = {}

    def candidates(self, query: Block) -> list[tuple[Materialization, Tile]]:
        tables = {scan.table for scan in query.scans}
        return [
            (owner, tile)
            for owner in self.by_name.values()
            for tile in owner.tiles
            if (tile.block.measures is None) == (query.measures is None)
            and all(scan.table in tables or scan in tile.optional for scan in tile.block.scans)
        ]

    def is_fresh(self, materialization: Materialization) -> bool:
        try:
            return self._current(materialization) is None
        except Error:
            return False

    def without_stale_views(self, rel: Rel) -> Rel:
        """The tree, with its definition in place of each view whose sources have changed."""
        if not self.by_name:
            return rel
        if not isinstance(rel, Scan):
            return rel.with_inputs([self.without_stale_views(input) for input in rel.inputs])
        if (view := self._view_of(rel.table)) is None or (current := self._current(view)) is None:
            return rel
        if [column.type for column in current.outputs] != [each.type for each in rel.table.fields]:
            raise BindError(
                f'the columns under materialized view "{view.name}" have changed',
                hint=f"run REFRESH MATERIALIZED VIEW {view.name}",
            )
        source = dict(zip(rel.table.fields, current.outputs, strict=True))
        items = zip(rel.outputs, map(source.__getitem__, rel.fields), strict=True)
        return Project(self.without_stale_views(current.input), tuple(items))

    def _view_of(self, table: Table) -> Materialization | None:
        return next((each for each in self.by_name.values() if each.table is table), None)

    def _current(self, view: Materialization, within: Sequence[str] = ()) -> Screen | None:
        """The definition, unless the stored rows are still its result."""
        if view.name in within:
            raise BindError(f'materialized view "{view.name}" is defined in terms of itself')
        try:
            definition = view.define()
        except Error as error:
            message = f'materialized view "{view.name}" has lost its source: {error.message}'
            raise BindError(message) from None
        tables = tables_of(definition)
        inner = filter(None, map(self._view_of, tables))
        stale = [each for each in inner if self._current(each, (*within, view.name))]
        return definition if stale or tables != view.sources else None


def tables_of(root: Rel) -> set[Table]:
    tables, trees = set(), [root]
    for tree in trees:
        for rel in tree.walk():
            if isinstance(rel, Scan):
                tables.add(rel.table)
            elif isinstance(rel, SharedScan) and rel.share.rel not in trees:
                trees.append(rel.share.rel)
    return tables
