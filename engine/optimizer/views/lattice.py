"""A lattice is a star join with measures. Each tile holds them for some of its keys."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.errors import BindError, did_you_mean
from engine.optimizer.views.block import Block, block_of
from engine.plan.expr import Call, Column, Expr, substitute
from engine.plan.logical import Aggregate, Project, Scan, Screen
from engine.plan.rel import Rel


class Dimension(NamedTuple):
    scan: Scan
    keys: tuple[Column, ...]
    parent: Scan
    """The table that it is joined to: the fact table, or another dimension."""


def tile_of(lattice: Rel, names: Sequence[str] | None) -> tuple[Aggregate, Block]:
    """The lattice's aggregation by the keys of these names; with None, by all."""
    assert isinstance(lattice, Screen)
    star, shown = lattice.input, list[Expr](lattice.outputs)
    while isinstance(star, Project):
        definitions = dict(star.items)
        star, shown = star.input, [substitute(expr, definitions) for expr in shown]
    if isinstance(star, Aggregate) and names is not None:
        keys = {
            name.lower(): expr
            for name, expr in zip(lattice.names, shown, strict=True)
            if expr in star.keys
        }
        for name in names:
            if name.lower() not in keys:
                message = f'the lattice selects no key "{name}"'
                raise BindError(message, hint=did_you_mean(name, keys))
        star = star.replace(keys=tuple(dict.fromkeys(keys[name.lower()] for name in names)))
    if not (isinstance(star, Aggregate) and star.calls and (block := block_of(star))):
        raise BindError(
            "a lattice must aggregate inner joins of tables",
            hint="write SELECT keys, aggregates FROM facts JOIN dimension ON ... GROUP BY keys",
        )
    return star, block


def dimensions_of(block: Block) -> list[Dimension]:
    """Outwards from the first table. There are none unless the conditions are all equalities
    that hang each further table on one earlier table."""
    home = {column: scan for scan in block.scans for column in scan.outputs}
    links: dict[Scan, dict[Scan, list[Column]]] = {scan: {} for scan in block.scans}
    for conjunct in block.conjuncts:
        match conjunct:
            case Call("=", (Column() as a, Column() as b)) if home[a] is not home[b]:
                links[home[a]].setdefault(home[b], []).append(b)
                links[home[b]].setdefault(home[a], []).append(a)
            case _:
                return []
    reached, dimensions = [block.scans[0]], []
    for parent in reached:
        for scan, keys in links[parent].items():
            if scan not in reached:
                reached.append(scan)
                dimensions.append(Dimension(scan, tuple(dict.fromkeys(keys)), parent))
    is_tree = sum(map(len, links.values())) == 2 * len(dimensions)
    return dimensions if is_tree and len(reached) == len(block.scans) else []
