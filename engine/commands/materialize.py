"""Compute and keep the rows of materialized views and lattices."""

from collections.abc import Callable, Sequence

from engine import types
from engine.commands.dispatch import run
from engine.commands.internal import rows_of, screen_of
from engine.errors import BindError, did_you_mean
from engine.optimizer.phases import normalize
from engine.optimizer.views.block import Block, block_of
from engine.optimizer.views.lattice import Dimension, dimensions_of, tile_of
from engine.optimizer.views.materialization import Materialization, Tile, tables_of
from engine.plan.expr import AggregateCall, Column
from engine.plan.logical import Aggregate, Filter, Project, Scan, Screen
from engine.plan.rel import Rel
from engine.plan.table import Field, Table
from engine.session import Session
from engine.sql.statements.materialize import (
    CreateMaterialization,
    DropMaterialization,
    RefreshMaterialization,
)
from engine.storage.arrow_table import ArrowTable


@run.register
def _(statement: CreateMaterialization, session: Session) -> None:
    name = statement.name
    if name in session.catalog or name.lower() in session.extensions.materializations.by_name:
        if not statement.if_not_exists:
            raise BindError(f'"{name}" already exists', hint="drop it first")
    elif statement.is_lattice:
        _keep(session, _lattice(session, name, statement.define, statement.tiles))
    else:
        _keep(session, _view(session, name, statement.define))


@run.register
def _(statement: RefreshMaterialization, session: Session) -> None:
    old = _find(session, statement.name, statement.is_lattice)
    # It must not be computed from itself.
    del session.extensions.materializations.by_name[old.name.lower()]
    try:
        if statement.is_lattice:
            _keep(session, _lattice(session, old.name, old.define, old.groupings))
        else:
            _keep(session, _view(session, old.name, old.define))
    finally:
        session.extensions.materializations.by_name.setdefault(old.name.lower(), old)


@run.register
def _(statement: DropMaterialization, session: Session) -> None:
    by_name = session.extensions.materializations.by_name
    if statement.name.lower() in by_name or not statement.if_exists:
        old = _find(session, statement.name, statement.is_lattice)
        del by_name[old.name.lower()]
        catalog = session.catalog
        if old.name in catalog.names and catalog.table(old.name) is old.table:
            catalog.unregister(old.name)


def _find(session: Session, name: str, is_lattice: bool) -> Materialization:
    by_name = session.extensions.materializations.by_name
    of_kind = {key: each for key, each in by_name.items() if (each.table is None) == is_lattice}
    if name.lower() not in of_kind:
        kind = "lattice" if is_lattice else "materialized view"
        raise BindError(f'{kind} "{name}" does not exist', hint=did_you_mean(name, of_kind))
    return of_kind[name.lower()]


def _keep(session: Session, materialization: Materialization) -> None:
    session.extensions.materializations.by_name[materialization.name.lower()] = materialization
    if materialization.table:
        session.catalog.register(materialization.name, materialization.table)


def _view(session: Session, name: str, define: Callable[[], Screen]) -> Materialization:
    """Of an aggregation, the plain results are kept too: a sum and a count serve more queries
    than their average, and all groups more than those that pass HAVING."""
    query, views = define(), session.extensions.materializations
    normal = normalize(query, views)
    below = normal.inputs[0]
    while isinstance(below, Project | Filter):
        below = below.input
    table, tiles = _store(session, name, query), []
    if isinstance(below, Aggregate) and (block := block_of(below)):
        is_whole = below is normal.inputs[0] and below.columns == query.outputs
        stored = table if is_whole else _store(session, name, screen_of(below, below.columns))
        tiles.append(Tile(block, stored))
    elif (block := block_of(normal.inputs[0])) and len(set(query.outputs)) == len(query.outputs):
        outputs = {column: block.outputs[column] for column in query.outputs}
        tiles.append(Tile(block._replace(outputs=outputs), table))
    return Materialization(name, define, tables_of(query), tiles, table)


def _lattice(
    session: Session, name: str, define: Callable[[], Screen], groupings: Sequence[Sequence[str]]
) -> Materialization:
    query = define()
    normal = normalize(query, session.extensions.materializations)
    wanted = [tile_of(normal, keys) for keys in groupings] or [tile_of(normal, None)]
    optional, tiles = _lossless_dimensions(session, *wanted[0]), []
    for aggregate, block in wanted:
        label = f"{name}({', '.join(key.name for key in aggregate.keys)})"
        table = _store(session, label, screen_of(aggregate, aggregate.columns))
        tiles.append(Tile(block, table, optional))
    return Materialization(name, define, tables_of(query), tiles, groupings=groupings)


def _lossless_dimensions(session: Session, star: Aggregate, block: Block) -> dict[Scan, Scan]:
    """If no dimension repeats a key and no fact is lost, each fact has one row of each."""

    def count(rel: Rel) -> int:
        total = Column("count", types.BIGINT)
        counted = Aggregate(rel, (), (AggregateCall(total, "count", ()),))
        return int(rows_of(session, screen_of(counted, [total]))[0][0].as_py())

    def is_unique(dimension: Dimension) -> bool:
        return count(Aggregate(dimension.scan, dimension.keys)) == dimension.scan.table.rows

    dimensions = dimensions_of(block)
    if dimensions and all(map(is_unique, dimensions)):
        if count(star.input) == dimensions[0].parent.table.rows:
            return {dimension.scan: dimension.parent for dimension in dimensions}
    return {}


def _store(session: Session, name: str, query: Screen) -> Table:
    table = ArrowTable(name, rows_of(session, query))
    # Arrow has one type for some that SQL tells apart.
    pairs = zip(table.fields, query.outputs, strict=True)
    table.fields = tuple(Field(field.name, column.type) for field, column in pairs)
    return table
