"""The normal form in which a query and a view are compared: tables, conditions and outputs."""

from typing import NamedTuple

from engine.functions.registry import is_volatile
from engine.plan.expr import Column, Expr, substitute
from engine.plan.logical import Aggregate, Filter, Join, JoinKind, Project, Scan
from engine.plan.rel import Rel


class Measure(NamedTuple):
    """An aggregate call, over expressions."""

    name: str
    args: tuple[Expr, ...]
    distinct: bool
    filter: Expr | None


class Block(NamedTuple):
    """Inner joins of tables, filtered and perhaps grouped. All expressions read the scans."""

    scans: tuple[Scan, ...]
    conjuncts: tuple[Expr, ...]
    outputs: dict[Column, Expr]
    """If it is grouped, the keys."""
    measures: dict[Column, Measure] | None = None


def block_of(rel: Rel) -> Block | None:
    if type(rel) is not Aggregate:
        return _ungrouped(rel)
    if (input := _ungrouped(rel.input)) is None or any(call.order for call in rel.calls):
        return None
    known = input.outputs
    measures = {
        call.output: Measure(
            call.name,
            tuple(known[arg] for arg in call.args),
            call.distinct,
            known[call.filter] if call.filter else None,
        )
        for call in rel.calls
    }
    return input._replace(outputs={key: known[key] for key in rel.keys}, measures=measures)


def _ungrouped(rel: Rel) -> Block | None:
    if type(rel) is Scan:
        is_whole = rel.table is rel.table.whole
        return Block((rel,), (), {column: column for column in rel.outputs}) if is_whole else None
    if not (type(rel) in (Filter, Project) or (type(rel) is Join and rel.kind is JoinKind.INNER)):
        return None
    below = list(filter(None, map(_ungrouped, rel.inputs)))
    if len(below) < len(rel.inputs):
        return None
    known = {column: expr for block in below for column, expr in block.outputs.items()}
    conjuncts = [conjunct for block in below for conjunct in block.conjuncts]
    if isinstance(rel, Filter | Join):
        conjuncts += [substitute(conjunct, known) for conjunct in rel.conjuncts]
    elif isinstance(rel, Project):
        known = {column: substitute(expr, known) for column, expr in rel.items}
    if any(map(is_volatile, (*conjuncts, *known.values()))):
        return None
    return Block(tuple(scan for block in below for scan in block.scans), tuple(conjuncts), known)
