"""Operators that have one way to run."""

from collections.abc import Iterator

from engine.optimizer.context import Search
from engine.optimizer.rule import Pattern, Stage, rule
from engine.optimizer.volcano.memo import inputs_of
from engine.plan.expr import Column, columns_of
from engine.plan.logical import Aggregate, Filter, Project, Scan, Screen, UnionAll, Values
from engine.plan.physical import (
    FilterPrel,
    ProjectPrel,
    RoundRobinExchange,
    ScanPrel,
    ScreenPrel,
    UnionAllPrel,
    ValuesPrel,
)
from engine.plan.rel import Rel
from engine.plan.traits import RANDOM, SINGLETON


@rule(Pattern(Scan))
def scan_prule(search: Search, scan: Scan) -> Iterator[Rel]:
    distribution = SINGLETON if search.is_small(scan) else RANDOM
    yield ScanPrel(scan.table, scan.fields, scan.outputs, distribution)


@rule(Pattern(Values))
def values_prule(_: Search, values: Values) -> Iterator[Rel]:
    yield ValuesPrel(values.outputs, values.rows)


@rule(Pattern(Filter, where=lambda filter: columns_of(filter.conjuncts) <= filter.column_set))
def filter_prule(search: Search, filter: Filter) -> Iterator[Rel]:
    """A filter that reads columns from outside is left to its Correlate."""
    for input in search.placements(filter.input):
        yield FilterPrel(input, filter.conjuncts)


@rule(Pattern(Project))
def project_prule(search: Search, project: Project) -> Iterator[Rel]:
    """It asks only for the traits that it can pass on, so the others cost no further search."""
    read = {expr: expr for _, expr in project.items if isinstance(expr, Column)}
    for traits in dict.fromkeys(each.through(read) for each in search.delivered(project.input)):
        yield ProjectPrel(search.planner.require(project.input, traits), project.items)


def _leads_to_aggregate(rel: Rel) -> bool:
    if rel.pattern_class not in (Filter, Project):
        return False
    [below] = (input.set.original for input in inputs_of(rel))
    return isinstance(below, Aggregate) or _leads_to_aggregate(below)


@rule(Pattern(Rel, where=_leads_to_aggregate), stage=Stage.PASS_THROUGH)
def pass_through_to_aggregate(search: Search, wanted: Rel, rel: Filter | Project) -> Iterator[Rel]:
    """Hand on what is wanted. An aggregation moves and sorts rows anyway, and may provide it."""
    items = rel.items if isinstance(rel, Project) else tuple((c, c) for c in rel.columns)
    sources = {column: expr for column, expr in items if isinstance(expr, Column)}
    traits = wanted.traits.through(sources)
    if (traits.distribution.keys or traits.collation) and rel.uses <= rel.input.column_set:
        input = search.planner.require(rel.input, traits)
        node = (
            ProjectPrel(input, items)
            if isinstance(rel, Project)
            else FilterPrel(input, rel.conjuncts)
        )
        if node.traits.satisfies(wanted.traits):
            yield node


@rule(Pattern(UnionAll))
def union_all_prule(search: Search, union: UnionAll) -> Iterator[Rel]:
    """Each task runs its share of every branch in turn."""
    if all(search.fits_one_task(branch) for branch in union.branches):
        branches = tuple(search.require(branch, SINGLETON) for branch in union.branches)
        yield UnionAllPrel(branches, union.sources, union.outputs)
    spread = [any(d.is_partitioned for d in search.distributions(b)) for b in union.branches]
    if any(spread):
        # A branch that is meant for one task would give its rows once in each.
        branches = tuple(
            search.require(branch, RANDOM)
            if is_spread
            else RoundRobinExchange(search.require(branch, SINGLETON))
            for branch, is_spread in zip(union.branches, spread, strict=True)
        )
        yield UnionAllPrel(branches, union.sources, union.outputs)


@rule(Pattern(Screen))
def screen_prule(search: Search, screen: Screen) -> Iterator[Rel]:
    input = search.require(screen.input, SINGLETON, screen.order)
    yield ScreenPrel(input, screen.outputs, screen.names, screen.order)
