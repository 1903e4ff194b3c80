"""Shared subplans and recursion."""

from collections.abc import Iterator

from engine.optimizer.context import Context, Search
from engine.optimizer.estimate import Estimator, domain_of, rows_of
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import Column
from engine.plan.logical import Values
from engine.plan.rel import Rel
from engine.plan.sharing import (
    RecursiveUnion,
    RecursiveUnionPrel,
    SharedScan,
    SharedScanPrel,
    Spool,
    SpoolPrel,
    With,
    WithPrel,
    WorkTable,
    WorkTablePrel,
    work_tables_read,
)
from engine.plan.traits import ANY, RANDOM, SINGLETON

_GUESSED_ROUNDS = 10
_GUESSED_WORK_ROWS = 100


@rule(Pattern(With))
def with_prule(search: Search, rel: With) -> Iterator[Rel]:
    producer = search.require(rel.producer, ANY)
    for body in search.placements(rel.body):
        yield WithPrel(body, producer, *rel.attributes)


@rule(Pattern(SharedScan))
def shared_scan_prule(search: Search, scan: SharedScan) -> Iterator[Rel]:
    """All readers of a share choose alike, so that they can read the same blocks."""
    distribution = SINGLETON if search.is_small(scan) else RANDOM
    yield SharedScanPrel(scan.share.id, scan.share.name, scan.places, scan.outputs, distribution)


@rule(Pattern(RecursiveUnion))
def spool_invariants(_: Context, union: RecursiveUnion) -> Iterator[Rel]:
    """What does not read the work table need not run in every round."""

    def spooled(rel: Rel) -> Rel:
        if work_tables_read(rel):
            return rel.with_inputs([spooled(input) for input in rel.inputs])
        return rel if isinstance(rel, Spool | Values) else Spool(rel)

    anchor, step = union.branches
    if work_tables_read(step) and (changed := spooled(step)) is not step:
        yield union.with_inputs([anchor, changed])


@rule(Pattern(RecursiveUnion))
def recursive_union_prule(search: Search, union: RecursiveUnion) -> Iterator[Rel]:
    branches = tuple(search.require(branch, SINGLETON) for branch in union.branches)
    yield RecursiveUnionPrel(branches, *union.attributes)


@rule(Pattern(WorkTable))
def work_table_prule(_: Search, table: WorkTable) -> Iterator[Rel]:
    yield WorkTablePrel(table.id, table.outputs)


@rule(Pattern(Spool))
def spool_prule(search: Search, spool: Spool) -> Iterator[Rel]:
    yield SpoolPrel(search.require(spool.input, SINGLETON))


@rows_of.register
def _(rel: With, estimator: Estimator) -> float:
    return estimator.rows(rel.body)


@rows_of.register
def _(scan: SharedScan, estimator: Estimator) -> float:
    return estimator.rows(scan.share.rel)


@domain_of.register
def _(scan: SharedScan, column: Column, estimator: Estimator) -> float:
    source = scan.share.columns[scan.places[scan.outputs.index(column)]]
    return min(estimator.rows(scan.share.rel), estimator.domain(source))


@rows_of.register
def _(union: RecursiveUnion, estimator: Estimator) -> float:
    anchor, step = map(estimator.rows, union.branches)
    return anchor + _GUESSED_ROUNDS * step


@rows_of.register
def _(table: WorkTable, estimator: Estimator) -> float:
    return _GUESSED_WORK_ROWS
