"""CREATE, REFRESH and DROP, of materialized views and of lattices."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from engine.plan.logical import Screen
from engine.sql.statement import Source, Statement, statement
from engine.sql.statements.words import Words


@dataclass(frozen=True)
class CreateMaterialization(Statement):
    name: str
    is_lattice: bool
    define: Callable[[], Screen]
    """Binds the query anew."""
    tiles: tuple[tuple[str, ...], ...]
    if_not_exists: bool


@dataclass(frozen=True)
class RefreshMaterialization(Statement):
    name: str
    is_lattice: bool


@dataclass(frozen=True)
class DropMaterialization(Statement):
    name: str
    is_lattice: bool
    if_exists: bool


def _bind_create(kind: str, source: Source) -> Statement:
    is_lattice = kind == "LATTICE"
    words = Words(source, f"CREATE {kind} name {'[TILES (key, ...), ...] ' * is_lattice}AS query")
    if_not_exists = words.accept("IF", "NOT", "EXISTS")
    name, tiles = words.name(), []
    if is_lattice and words.accept("TILES"):
        tiles.append(words.names())
        while words.accept(","):
            tiles.append(words.names())
    words.expect("AS")
    return CreateMaterialization(name, is_lattice, words.rest.query, tuple(tiles), if_not_exists)


def _bind_refresh(kind: str, source: Source) -> Statement:
    words = Words(source, f"REFRESH {kind} name")
    name = words.name()
    words.end()
    return RefreshMaterialization(name, kind == "LATTICE")


def _bind_drop(kind: str, source: Source) -> Statement:
    words = Words(source, f"DROP {kind} [IF EXISTS] name")
    if_exists, name = words.accept("IF", "EXISTS"), words.name()
    words.end()
    return DropMaterialization(name, kind == "LATTICE", if_exists)


for _kind in ("MATERIALIZED VIEW", "LATTICE"):
    statement(f"CREATE {_kind}")(functools.partial(_bind_create, _kind))
    statement(f"REFRESH {_kind}")(functools.partial(_bind_refresh, _kind))
    statement(f"DROP {_kind}")(functools.partial(_bind_drop, _kind))
