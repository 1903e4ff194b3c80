"""ORDER BY, and LIMIT and OFFSET, which count in one task."""

from collections.abc import Iterator

from engine.optimizer.context import Search
from engine.optimizer.rewrite.drill_logical import Sort
from engine.optimizer.rule import Pattern, Stage, rule
from engine.plan.logical import Aggregate, Limit
from engine.plan.physical import (
    FirstDistinctPrel,
    LimitPrel,
    SingleMergeExchange,
    TopNPrel,
    UnionExchange,
)
from engine.plan.rel import Rel
from engine.plan.traits import RANDOM, SINGLETON
from engine.settings.planner import ENABLE_HASHAGG, ENABLE_MULTIPHASE_AGG, ENABLE_TOPN

_DISTINCT = Pattern(Aggregate, where=lambda aggregate: bool(aggregate.keys) and not aggregate.calls)
# FirstDistinct does not spill.
_MOST_FIRST_DISTINCT = 1000


@rule(Pattern(Sort), stage=Stage.SUBSTITUTE, prunes_old=True)
def sort_remove(_: Search, sort: Sort) -> Iterator[Rel]:
    """Order is a trait. The consumer requires it, and an enforcer sorts only what lacks it."""
    yield sort.input


@rule(Pattern(Limit))
def limit_prule(search: Search, limit: Limit) -> Iterator[Rel]:
    yield LimitPrel(search.require(limit.input, SINGLETON, limit.order), limit.offset, limit.fetch)


@rule(Pattern(Limit, where=lambda limit: not limit.order))
def limit_exchange_transpose(search: Search, limit: Limit) -> Iterator[Rel]:
    """No task need send more rows than all of them together may."""
    if limit.fetch is not None:
        each = LimitPrel(search.require(limit.input, RANDOM), 0, limit.offset + limit.fetch)
        yield LimitPrel(UnionExchange(each), limit.offset, limit.fetch)


@rule(
    Pattern(Limit, _DISTINCT, where=lambda limit: not limit.order),
    ENABLE_HASHAGG,
    ENABLE_MULTIPHASE_AGG,
)
def push_limit_to_distinct(search: Search, limit: Limit, distinct: Aggregate) -> Iterator[Rel]:
    """A task that has found enough different rows by itself need not read on."""
    if (
        limit.fetch is None
        or search.is_small(distinct.input)
        or search.hints.on_aggregate(distinct)
    ):
        return
    if (count := limit.offset + limit.fetch) <= _MOST_FIRST_DISTINCT:
        for distribution in search.distributions(distinct.input):
            input = search.require(distinct.input, distribution)
            first = FirstDistinctPrel(input, distinct.keys, count)
            if distribution != SINGLETON:
                first = FirstDistinctPrel(UnionExchange(first), distinct.keys, count)
            yield LimitPrel(first, limit.offset, limit.fetch)


@rule(Pattern(Limit, where=lambda limit: bool(limit.order)), ENABLE_TOPN)
def push_limit_to_top_n(search: Search, limit: Limit) -> Iterator[Rel]:
    """Each task keeps only its best rows. The offset applies once, after they meet."""
    if limit.fetch is None:
        return
    for distribution in search.distributions(limit.input):
        input = search.require(limit.input, distribution)
        best: Rel = TopNPrel(input, limit.order, limit.offset + limit.fetch)
        if distribution != SINGLETON:
            best = SingleMergeExchange(best, limit.order)
        yield LimitPrel(best, limit.offset, limit.fetch)
