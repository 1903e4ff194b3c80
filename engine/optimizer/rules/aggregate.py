"""Aggregation, in one phase or in two."""

from __future__ import annotations

from collections.abc import Iterator

from engine.functions.aggregates import merging_call
from engine.optimizer.context import Search
from engine.optimizer.rule import Pattern, rule
from engine.plan.logical import Aggregate
from engine.plan.physical import AggPrel, HashAggPrel, Phase, StreamAggPrel
from engine.plan.rel import Rel
from engine.plan.traits import RANDOM, SINGLETON, Distribution, hashed
from engine.settings.planner import ENABLE_HASHAGG, ENABLE_MULTIPHASE_AGG

_KEYED = Pattern(Aggregate, where=lambda aggregate: bool(aggregate.keys))
_KEYLESS = Pattern(Aggregate, where=lambda aggregate: not aggregate.keys)


@rule(_KEYED, ENABLE_HASHAGG)
def hash_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    """Aggregate once, where each group's rows are together."""
    input, keys = aggregate.input, aggregate.keys
    options = [each for each in search.distributions(input) if each.gathers(keys)]
    options.append(SINGLETON if search.is_small(input) else hashed(keys))
    for distribution in dict.fromkeys(options):
        yield HashAggPrel(search.require(input, distribution), keys, aggregate.calls)


@rule(_KEYED, ENABLE_HASHAGG, ENABLE_MULTIPHASE_AGG)
def two_phase_hash_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    """Aggregate where the rows are, send one row a group, and merge."""
    yield from _two_phases(search, aggregate, HashAggPrel, hashed(aggregate.keys))


@rule(_KEYLESS)
def stream_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    yield StreamAggPrel(search.require(aggregate.input, SINGLETON), (), aggregate.calls)


@rule(_KEYLESS, ENABLE_MULTIPHASE_AGG)
def two_phase_stream_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    yield from _two_phases(search, aggregate, StreamAggPrel, SINGLETON)


def _two_phases(
    search: Search, aggregate: Aggregate, operator: type[AggPrel], meeting: Distribution
) -> Iterator[Rel]:
    partials = tuple(call.replace(output=call.output.fresh()) for call in aggregate.calls)
    merges = [merging_call(c, p.output) for c, p in zip(aggregate.calls, partials, strict=True)]
    if None in merges:
        return
    first = operator(
        search.require(aggregate.input, RANDOM), aggregate.keys, partials, Phase.PARTIAL
    )
    merged = tuple(filter(None, merges))
    yield operator(search.require(first, meeting), aggregate.keys, merged, Phase.FINAL)
