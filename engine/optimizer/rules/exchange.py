"""Enforcers: the only source of a distribution or an order that a plan lacks by nature."""

from collections.abc import Iterator

from engine.optimizer.context import Search
from engine.plan.physical import (
    BroadcastExchange,
    HashToMergeExchange,
    HashToRandomExchange,
    SingleMergeExchange,
    SortPrel,
    UnionExchange,
)
from engine.plan.rel import Rel
from engine.plan.traits import ANY, RANDOM, Placement


def enforce_distribution(search: Search, wanted: Rel) -> Iterator[Rel]:
    distribution, order = wanted.traits.distribution, wanted.traits.collation
    match distribution.placement:
        case Placement.SINGLETON if order:
            yield SingleMergeExchange(search.require(wanted, RANDOM, order), order)
        case Placement.SINGLETON:
            yield UnionExchange(search.require(wanted, RANDOM))
        case Placement.HASH if order:
            sorted_runs = search.require(wanted, RANDOM, order)
            yield HashToMergeExchange(sorted_runs, distribution.keys, order)
        case Placement.HASH:
            yield HashToRandomExchange(search.require(wanted, ANY), distribution.keys)
        case Placement.BROADCAST if not order:
            yield BroadcastExchange(search.require(wanted, ANY))


def enforce_collation(search: Search, wanted: Rel) -> Iterator[Rel]:
    if order := wanted.traits.collation:
        yield SortPrel(search.require(wanted, wanted.traits.distribution), order)
